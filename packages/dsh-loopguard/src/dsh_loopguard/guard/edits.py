"""Tell from a call's name and arguments whether it changes something, and what. No I/O."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from os.path import normpath

from ..host.results import parse_object


class Effect(Enum):
    NONE = "none"
    CHANGE = "change"
    """Moves, installs, clicks or sends something."""
    EDIT = "edit"
    """Writes text that the call spells out."""


@dataclass(frozen=True, slots=True)
class Edit:
    """Digests of a file's name and of its text before and after."""

    file: int
    before: int | None
    """None when the whole file is replaced."""
    after: int


_VERBS = {
    verb: effect
    for effect, verbs in {
        Effect.NONE: "describe fetch find get list query read search show view",
        Effect.EDIT: "append edit insert modify patch replace write",
        Effect.CHANGE: "add apply cancel click close commit copy create delete deploy drag fill install kill "
        "manage merge mkdir move post press publish push put remove rename reset restart revert save scroll "
        "select send set submit type undo update upload upsert",
    }.items()
    for verb in verbs.split()
}
_SCRIPT_KEYS = ("command", "cmd", "code", "script")
_PATH_KEYS = ("path", "file_path", "filepath", "file", "filename")
_CONTENT_KEYS = ("content", "contents", "file_text", "text")
_OLD_AND_NEW_KEYS = (
    ("old_string", "new_string"),
    ("old_str", "new_str"),
    ("old_text", "new_text"),
    ("oldText", "newText"),
    ("old", "new"),
)
_SCANNED_CHARS = 20_000

# These take effect even if a later part of the same script fails.
_WRITES_TEXT = re.compile(
    r"\s>>?\s*(?!/dev/)['\"]?[\w~$/.-]*[A-Za-z]|sed\s+(?:-\w+\s+){0,8}-\w*i|perl\s+-\w*i|tee\s"
    r"|\.write(?:_text|_bytes|lines)?\(|write_file\(|patch\("
)
_CHANGES_STATE = re.compile(
    r"(?:^|[;&|(\n]|sudo|xargs|-exec)[ \t]*+(?:cp|mv|rm|rmdir|mkdir|touch|chmod|chown|ln|patch|kill|pkill|tar"
    r"|unzip"
    r"|cd|export|source|git\s+(?:add|am|apply|checkout|cherry-pick|clean|commit|merge|mv|pull|push|rebase"
    r"|reset"
    r"|restore|revert|rm|stash|switch))\s"
    r"|\s(?:install|uninstall|upgrade|restart|migrate|--fix|--write|-delete|-X\s*(?:POST|PUT|PATCH|DELETE))\b"
)
_LEADING_CD = re.compile(r"\s*(?:(?:cd|export|source)\s[^;&\n]*(?:&&|;|\n)\s*)+")
_SED = re.compile(r"sed\s+-i\s+(['\"])s([/|#])((?:\\.|(?!\2).)*+)\2((?:\\.|(?!\2).)*+)\2g?\1\s+([^\s;&|]+)")
_ECHO = re.compile(r"(?:echo|printf)\s++([^\n>;&|]++)(?:>\s*+(?!/dev/)([^\s;&|>]+))?")
_HEREDOC = re.compile(r"cat\s+(?:>\s*([^\s>]+)\s+)?<<-?\s*['\"]?(\w+)['\"]?(?:\s*>\s*([^\s>]+))?\n")
_PATCHED_FILE = re.compile(r"^(?:\*\*\* Update File: |\+\+\+ (?:b/)?)(.+)$", re.MULTILINE)


def script_of(args: Mapping[str, object]) -> str:
    """The shell command or program that the call runs, if any."""
    return _first_text(args, _SCRIPT_KEYS)[:_SCANNED_CHARS]


def effect_of(tool: str, args: Mapping[str, object], failed: bool) -> Effect:
    script = script_of(args)
    if _WRITES_TEXT.search(script):
        return Effect.EDIT
    if failed:
        return Effect.NONE
    action = _first_text(args, ("action", "operation", "command"))
    if action.isidentifier() and (effect := _effect_in_name(action)) is not Effect.NONE:
        return effect
    if not script:
        return _effect_in_name(tool)
    preamble = _LEADING_CD.match(script)
    return (
        Effect.CHANGE if _CHANGES_STATE.search(script[preamble.end() if preamble else 0 :]) else Effect.NONE
    )


@lru_cache(maxsize=512)
def _effect_in_name(name: str) -> Effect:
    """Judged by the first verb: `mcp_git_create_branch` changes something, `getCommit` does not."""
    words = map(str.lower, re.findall(r"[A-Z]?[a-z]+", name))
    return next((_VERBS[word] for word in words if word in _VERBS), Effect.NONE)


def edits_of(args: Mapping[str, object]) -> tuple[Edit, ...]:
    """The edits that a changing call spells out."""
    return tuple(
        _edit(file, before, after)
        for file, before, after in (*_edits_in_arguments(args), *_edits_in_script(script_of(args)))
        if file and before != after
    )


def version_read(tool: str, args: Mapping[str, object], result: object) -> tuple[Edit, ...]:
    """A file that was read whole, as if just written. It shows which later write is a step back."""
    if tool != "read_file" or not isinstance(result, str) or len(result) > _SCANNED_CHARS:
        return ()
    fields = parse_object(result) or {}
    if "content" not in fields or fields.get("truncated") or args.get("offset", 1) != 1:
        return ()
    numbered_lines = _first_text(fields, ("content",)).split("\n")
    text = "\n".join([line.partition("|")[2] for line in numbered_lines])
    return (_edit(_first_text(args, _PATH_KEYS), None, text),)


def _edit(file: str, before: str | None, after: str) -> Edit:
    name = hash(normpath(file.strip("'\"")))
    return Edit(name, None, hash(after.rstrip())) if before is None else Edit(name, hash(before), hash(after))


def _edits_in_arguments(args: Mapping[str, object]) -> Iterator[tuple[str, str | None, str]]:
    path, several = _first_text(args, _PATH_KEYS), args.get("edits")
    for edit in several[:50] if isinstance(several, list) else [args]:
        for old, new in _OLD_AND_NEW_KEYS:
            if isinstance(edit, Mapping) and isinstance(edit.get(old), str):
                yield path, str(edit[old]), _first_text(edit, (new,))
    if content := _first_text(args, _CONTENT_KEYS):
        yield path, None, content
    _, *files_and_hunks = _PATCHED_FILE.split(_first_text(args, ("patch", "diff"))[:_SCANNED_CHARS])
    for file, hunks in zip(files_and_hunks[::2], files_and_hunks[1::2], strict=True):
        removed, added = (re.findall(rf"^{sign}(?!-- )(.*)", hunks, re.MULTILINE) for sign in ("-", r"\+"))
        yield file.strip(), "\n".join(removed), "\n".join(added)


def _edits_in_script(script: str) -> Iterator[tuple[str, str | None, str]]:
    if heredoc := _HEREDOC.search(script):
        body = re.split(rf"(?m)^\t*{heredoc[2]}$", script[heredoc.end() :], maxsplit=1)[0]
        yield heredoc[1] or heredoc[3] or "", None, body
        return
    for sed in _SED.finditer(script[:2000]):
        yield sed[5], sed[3], sed[4]
    for echo in _ECHO.finditer(script[:2000]):
        yield echo[2] or "", None, echo[1]


def _first_text(args: Mapping[str, object], keys: tuple[str, ...]) -> str:
    for key in keys:
        if isinstance(value := args.get(key), str):
            return value
    return ""
