"""What the sandbox must know about git: who the user is, and where a repository keeps its parts."""

import os
import re
import stat
import subprocess
import time
from dataclasses import dataclass
from functools import lru_cache

from ..request import Machine
from .paths import system_program

# The rest of a global configuration can hold tokens, or name programs that are hidden.
_CARRIED_OVER = r"^(user\.(name|email)|init\.defaultbranch|core\.(autocrlf|excludesfile)|safe\.directory)$"
_LOCATING_VARIABLES = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL")
_REMEMBER_SECONDS = 60
_PATH_SETTING = re.compile(
    r'^\s*(?:\[[^\]\n]*\]\s*)?(hookspath|path)\s*=\s*("[^"\n]*"|[^#;\n]*)', re.I | re.M
)


@dataclass(frozen=True, slots=True)
class Identity:
    config: str = ""
    """A .gitconfig with the user's name, e-mail and a few harmless preferences."""
    files: tuple[str, ...] = ()
    """The files that it names."""


def identity(machine: Machine, cwd: str) -> Identity:
    """Asked in `cwd`, because the name can depend on the repository."""
    variables = tuple(
        (name, machine.environ[name]) for name in _LOCATING_VARIABLES if name in machine.environ
    )
    try:
        edited = os.stat(os.path.join(machine.environ.get("HOME", "/"), ".gitconfig")).st_mtime_ns
    except OSError:
        edited = 0
    return _ask_git(variables, cwd, (edited, int(time.monotonic() // _REMEMBER_SECONDS)))


@lru_cache(maxsize=32)
def _ask_git(variables: tuple[tuple[str, str], ...], cwd: str, _freshness: object) -> Identity:
    if not (git := system_program("git")):
        return Identity()
    try:
        listing = subprocess.run(
            [git, "config", "--show-scope", "--null", "--get-regexp", _CARRIED_OVER],
            env=dict(variables),
            cwd=cwd if os.path.isdir(cwd) else "/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=5,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return Identity()
    fields = os.fsdecode(listing).split("\0")
    config, files = "", []
    for scope, setting in zip(fields[::2], fields[1::2], strict=False):
        # A repository's own configuration must not choose which files come into sight.
        if scope == "global":
            key, _, value = setting.partition("\n")
            section, name = key.split(".")
            escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
            config += f'[{section}]\n\t{name} = "{escaped}"\n'
            if name == "excludesfile" and os.path.isfile(path := os.path.expanduser(value)):
                files.append(os.path.abspath(path))
    return Identity(config, tuple(files))


def main_repository(worktree: str) -> str | None:
    """The git folder that a linked worktree commits to, if that folder names the worktree too.

    A command can write any `.git` file, but not the link back from a repository outside its workspace.
    """
    link = os.path.join(worktree, ".git")
    pointer = _read(link).strip()
    if not pointer.startswith("gitdir: ") or os.path.islink(link):
        return None
    own = os.path.realpath(os.path.join(worktree, pointer.removeprefix("gitdir: ")))
    back_link = os.path.realpath(os.path.join(own, _read(os.path.join(own, "gitdir")).strip()))
    worktrees = os.path.dirname(own)
    main = os.path.dirname(worktrees)
    genuine = os.path.basename(worktrees) == "worktrees" and os.path.isdir(os.path.join(main, "objects"))
    return main if genuine and back_link == link else None


def configured_paths(git_folder: str) -> list[str]:
    """The hook folder and the included files that a repository's configuration names."""
    paths = []
    for key, value in _PATH_SETTING.findall(_read(os.path.join(git_folder, "config"))):
        base = os.path.dirname(git_folder) if key.lower() == "hookspath" else git_folder
        if path := value.strip().strip('"'):
            paths.append(os.path.normpath(os.path.join(base, os.path.expanduser(path))))
    return paths


def _read(path: str) -> str:
    """The start of a regular file. A command may have left a pipe in its place, which would never end."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError:
        return ""
    try:
        regular = stat.S_ISREG(os.fstat(descriptor).st_mode)
        return os.fsdecode(os.read(descriptor, 1 << 18)).replace("\0", "") if regular else ""
    finally:
        os.close(descriptor)
