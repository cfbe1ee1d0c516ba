"""Treat a command of ours as Hermes treats one of the terminal tool's."""

import json
import logging
import os
import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress

from . import needs

UNCONFINED_TOOLS = frozenset({"terminal", "execute_code", "browser_exec"})
"""Hermes' tools that run the model's code on the host."""
SEARCH_TOOL = "search_files"
FILE_TOOLS = {"read_file": False, SEARCH_TOOL: False, "write_file": True, "patch": True}
"""Each with whether it writes."""
EDITOR_PLATFORM = "acp"
INSTRUCTION_FOLDERS = (".hermes",)
PRINTS_SETTINGS = "env"
MASK = re.compile(r"«redacted[^»\n]{0,40}»|\[REDACTED PRIVATE KEY\]|\S{6}\.\.\.\S{4}|\*{3,}")
"""What Hermes shows in a secret's place."""

_SHELL_PART = re.compile(
    r"""(?P<quoted>\\[^\n]|'[^']*'?|"(?:[^"\\]|\\.)*+"?)"""
    r"|(?P<ignored>\\\n|(?<![^\s;|&(])#[^\n]*)"
    r"|(?P<end>(?<![<>])[;|&)\n]+| \d?>|\Z)",
    re.DOTALL,
)
_PATCHED_FILE = re.compile(
    r"\*\*\*\s*(?:(?:Update|Add|Delete)\s+File:(.+)|Move\s+File:(?:\s*+(.+?)|\s++)->(.+))"
)


def files_named(tool: str, args: Mapping[str, object], task_id: str) -> list[tuple[str, bool]]:
    """The resolved paths in a call of one of Hermes' file tools, each with whether it is to be written."""
    if tool not in FILE_TOOLS:
        return []
    lines = str(args.get("patch") or "").split("\n") if (tool, args.get("mode")) == ("patch", "patch") else ()
    headers = filter(None, map(_PATCHED_FILE.match, lines))
    names = [args.get("path"), *(name.strip() for header in headers for name in header.groups() if name)]
    paths = (needs.RESOLVE_PATH(str(name), task_id or "default") for name in names if name)
    return [(os.path.realpath(path), FILE_TOOLS[tool]) for path in paths]


def may_write(tool: str, args: Mapping[str, object]) -> bool:
    """Whether a call of a tool that is not ours can change the project."""
    if tool == "lsp":
        applies = str(args.get("apply") or False).strip().lower() not in ("false", "no", "off", "0")
        return applies or "undo" in str(args.get("action")).lower()
    return tool in UNCONFINED_TOOLS or FILE_TOOLS.get(tool, False)


def in_words(tool: str, args: Mapping[str, object], task_id: str) -> str:
    """A call, for the log of what the agent did. It is empty for one that only reads."""
    if text := args.get({"terminal": "command", "execute_code": "code"}.get(tool, "")):
        return str(text) if tool == "terminal" else f"{tool} {text}"
    if tool == "lsp" and may_write(tool, args):
        return shlex.join([tool, *(f"{name}={value}" for name, value in args.items())])
    written = [path for path, writes in files_named(tool, args, task_id) if writes]
    return shlex.join([tool, *written]) if written else ""


def outcome(result: object) -> tuple[int, str]:
    """The exit code and the error in a result of one of Hermes' tools."""
    with suppress(ValueError, TypeError, AttributeError):
        fields = json.JSONDecoder().raw_decode(str(result))[0]
        error = str(fields.get("error") or "")
        return int(fields.get("exit_code", bool(error))), error
    return 0, ""


def may_go_unasked(command: str) -> bool:
    """False for what Hermes' never-run list or the deny rules forbid, and where those can't be consulted."""
    block = needs.ALWAYS_BLOCKED.find()
    return bool(block) and not block(command, sudo_guard=True)


def workdir(tool: str, args: Mapping[str, object]) -> str | None:
    """Where the model wants this one command to run. Hermes drops it for a background job."""
    return str(args.get("workdir") or "") or None if tool == "terminal" else None


def denial(command: str) -> str | None:
    """Why the operator's `approvals.deny` forbids a command. It asks nobody."""
    match, approvals = needs.DENY_RULE.get(), needs.CONFIG().get("approvals")
    # Hermes 0.19 copies its whole configuration to find that there are no rules.
    rule = match(command) if approvals and approvals.get("deny") else None
    return rule and f"It matches the rule {rule!r} in approvals.deny. Do not retry or rephrase it."


def objection(command: str, backend: str) -> str | None:
    """Why Hermes' dangerous-command guard rejects a command, after asking the user if it must."""
    verdict = needs.COMMAND_GUARD(command, backend, approval_callback=needs.APPROVAL_CALLBACK())
    return None if verdict["approved"] is True else str(verdict.get("message") or "It was not approved.")


def redactor(command: str) -> Callable[[str], str]:
    """What the terminal tool does to this command's output. Escapes can split a secret, so they go first."""
    strip, redact = needs.STRIP_ESCAPES.get(), needs.REDACT_OUTPUT.get()
    return lambda output: str(redact(strip(output), command))


def file_redactor(*paths: str) -> Callable[[str], str]:
    """What the terminal tool would show of a file with these paths. Some, as `.env`, have more masked."""
    # Hermes splits the command by itself, and can miss a name in a folder with odd characters.
    return redactor(shlex.join(["cat", *map(os.path.basename, paths), *paths]))


def masks_settings(redact: Callable[[str], str]) -> bool:
    """Whether it also masks a value that only its name shows to be a secret, as after `PRINTS_SETTINGS`."""
    setting = f"API_TOKEN={'a1B2' * 8}\n"
    return redact(setting) != setting


def is_unreadable(path: str) -> bool:
    """Whether read_file would refuse it."""
    return bool(needs.READ_DENIED(path))


def as_here_document(command: str, stdin: str) -> str:
    """As the terminal tool would be given it. The guard knows `python3 <<`, and nothing of a tool's stdin."""

    def with_input(part: re.Match[str]) -> str:
        if part["end"] is not None:
            # Any command of a list may read it. All go on one line, so that none is taken for the document.
            return " <<'EOF'" + part["end"].replace("\n", "; ")
        quoted = part["quoted"] or ""
        runs_a_command = quoted.startswith('"') and "$(" in quoted
        return quoted.replace(")", " <<'EOF')") if runs_a_command else quoted

    return f"{_SHELL_PART.sub(with_input, command.strip())}\n{stdin}\nEOF"


def record_result(command: str, cwd: str, session_id: str, exit_code: int, output: str) -> None:
    """Let a test run count for `verify_on_stop`. The command has run, so this never raises."""
    try:
        if record := needs.RECORD_VERIFICATION.find():
            record(command=command, cwd=cwd, session_id=session_id, exit_code=exit_code, output=output)
    except Exception:
        logging.getLogger(__name__).exception("Hermes could not be told of a command's result")


def instruction_names() -> tuple[str, ...]:
    """Patterns for the names of the files whose change Hermes asks the user about. Hermes 0.19 has none."""
    if not needs.INSTRUCTION_NAMES.applies:
        return ()
    enabled, extra = needs.INSTRUCTION_SETTINGS()
    return (*sorted(needs.INSTRUCTION_NAMES.get()), *extra) if enabled else ()
