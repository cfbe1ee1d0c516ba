"""The tables of git's settings: which are harmless, which name a program, and which hold a secret. No I/O."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple


class Setting(NamedTuple):
    key: str
    """As git lists it: the section and the name are in lower case."""
    value: str


def _any_of(keys: str) -> Callable[[str], object]:
    """In `keys`, a dot is a dot, and * is any subsection or name. It is compiled on first use."""
    pattern = "|".join(keys.replace(".", r"\.").replace("*", ".+").split())
    return partial(re.fullmatch, pattern, flags=re.DOTALL)


_PREFERENCES = """
    user.(name|email) (author|committer).(name|email) init.defaultbranch (advice|color|column|status).*
    core.(autocrlf|eol|safecrlf|filemode|ignorecase|quotepath|abbrev|whitespace|commentchar|symlinks)
    branch.(autosetupmerge|autosetuprebase|sort) checkout.(defaultremote|guess) pull.(rebase|ff)
    push.(default|autosetupremote|followtags|recursesubmodules) fetch.(prune|prunetags|recursesubmodules)
    merge.(ff|conflictstyle|log|renames|renormalize|autostash) rerere.(enabled|autoupdate)
    rebase.(autostash|autosquash|updaterefs|forkpoint|rebasemerges) diff.(algorithm|renames|submodule)
    commit.(cleanup|verbose) submodule.recurse tag.sort log.(date|decorate) gc.auto maintenance.auto
    lfs.(fetchinclude|fetchexclude|locksverify|concurrenttransfers)
"""
# A command may set these in a repository of the host's.
_HARMLESS = _any_of(
    _PREFERENCES
    + """
    remote.*.(fetch|push|tagopt|prune|mirror|promisor|partialclonefilter|gh-resolved)
    branch.*.(merge|rebase|description|vscode-merge-base|gh-merge-base|github-pr-(owner-number|base-branch))
    submodule.active submodule.*.(active|branch|ignore|shallow|fetchrecursesubmodules)
    core.(repositoryformatversion|logallrefupdates|sparsecheckout|sparsecheckoutcone) index.sparse
    extensions.worktreeconfig lfs.repositoryformatversion lfs.*.(access|locksverify) (commit|tag).gpgsign
    """
)
# And these, with such a value. An address must not be an option, or name a transport helper.
_ADDRESS = r"(https?|ssh|git|file)://[^-].*|(?!-|[\w+.-]*::|[\w+.-]*://).+"
_HARMLESS_VALUES = {
    _any_of("remote.*.(url|pushurl) remote.pushdefault branch.*.(remote|pushremote)"): _ADDRESS,
    _any_of("submodule.*.url lfs.url"): _ADDRESS,
    _any_of("submodule.*.update"): "checkout|rebase|merge|none",
    _any_of(
        "filter.lfs.(clean|smudge|process|required)"
    ): "git-lfs ((clean|smudge) -- %f|filter-process)|true",
}
# What `git init` and `git clone` write besides.
_STOCK = _any_of("core.(bare|worktree) extensions.(objectformat|refstorage)")
# The part of the user's own configuration that a command gets. What it names runs confined.
_CARRIED_OVER = _any_of(
    _PREFERENCES
    + """
    safe.directory core.(excludesfile|attributesfile|hookspath) protocol(.*)?.allow url.*.(push)?insteadof
    filter.*.(clean|smudge|process|required) merge.*.(name|driver|recursive) diff.*.(textconv|xfuncname)
    gc(.*)?.(reflogexpire(unreachable)?|(worktree)?pruneexpire) remote.pushdefault
    apply.whitespace am.threeway merge.directoryrenames
    """
)
_PROGRAMS = _any_of(
    """
    core.(fsmonitor|sshcommand|editor|pager|askpass|gitproxy|alternaterefscommand) sequence.editor pager.*
    filter.*.(clean|smudge|process) diff.external diff.*.(textconv|command) merge.*.driver hook.*.command
    (difftool|mergetool).*.(cmd|path) credential(.*)?.helper gpg(.*)?.program interactive.difffilter
    remote.*.(uploadpack|receivepack) submodule.*.update trailer.*.(cmd|command) alias.*
    lfs.customtransfer.*.path lfs.extension.*.(clean|smudge)
    """
)
_INCLUDES = _any_of("include.path includeif.*.path")
_SECRET = re.compile(r"(extraheader|token|pass(word)?|secret|key|cookie)$(?<!signingkey)(?<!askpass)")
_LOGIN = re.compile(r"(?<=://)[^/\s:]*:[^/\s]*@|(?:(?<=https://)|(?<=http://))[^/\s]*@")


def is_harmless(setting: Setting) -> bool:
    return bool(_HARMLESS(setting.key)) or any(
        keys(setting.key) and re.fullmatch(values, setting.value) for keys, values in _HARMLESS_VALUES.items()
    )


def is_stock(setting: Setting) -> bool:
    return is_harmless(setting) or bool(_STOCK(setting.key))


def is_carried_over(setting: Setting) -> bool:
    plain_alias = setting.key.startswith("alias.") and not setting.value.startswith("!")
    return (plain_alias or bool(_CARRIED_OVER(setting.key))) and without_secret(setting) == setting


def names_a_program(setting: Setting) -> bool:
    return bool(_PROGRAMS(setting.key))


def is_include(setting: Setting) -> bool:
    return bool(_INCLUDES(setting.key))


def without_secret(setting: Setting) -> Setting | None:
    """An address loses its login. None if nothing of the setting can be shown."""
    key, value = setting
    inline_helper = key.endswith(".helper") and value.startswith("!")
    if inline_helper or _SECRET.search(key) or _LOGIN.search(key):
        return None
    return Setting(key, _LOGIN.sub("", value))


def without_secret_lines(text: str) -> str:
    """For a file that git can't read, and that a command may be asked to mend."""
    kept = []
    for line in text.split("\n"):
        shown = _LOGIN.sub("", line)
        name, _, value = shown.partition("=")
        # The fault may be a missing `=`, as in `token: x`, so any word may be the name.
        words = re.findall(r"[\w-]+", name.lower())
        if all(without_secret(Setting(f".{word}", value.strip(' \t"'))) for word in words):
            kept.append(shown)
    return "\n".join(kept)


def parse(listed: str) -> Setting:
    """One entry of `git config --list --null`. A key with no value is true."""
    key, has_value, value = listed.partition("\n")
    return Setting(key, value if has_value else "true")


def as_file(settings: Iterable[Setting]) -> str:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    lines, last = [], None
    for key, value in settings:
        heading, _, name = key.rpartition(".")
        section, dot, subsection = heading.partition(".")
        if heading != last:
            lines.append(f"[{section} {quoted(subsection)}]\n" if dot else f"[{section}]\n")
        lines.append(f"\t{name} = {quoted(value)}\n")
        last = heading
    return "".join(lines)
