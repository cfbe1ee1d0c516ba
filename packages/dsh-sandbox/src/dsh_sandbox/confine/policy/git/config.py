"""Git's configuration: the user's part that a command gets, and the files that a repository's would run."""

import os
import shlex
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from ...request import Machine
from . import keys
from .ask import ask
from .keys import Setting
from .repository import Repository

_LOCATING_VARIABLES = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL")
_REMEMBER_SECONDS = 60
_LISTS = {"core.excludesfile": "ignore", "core.attributesfile": "attributes"}


class _Entry(NamedTuple):
    scope: str
    file: str
    setting: Setting


class UserConfig(NamedTuple):
    settings: tuple[Setting, ...] = ()
    """The user's name, preferences and filters. The rest can hold tokens."""
    files: tuple[str, ...] = ()
    """The files that they name."""


def user_config(machine: Machine, repository: Repository | None) -> UserConfig:
    """Asked in the repository, because the name can depend on it."""
    entries = _effective(machine, repository)
    # A repository's own configuration must not choose which files come into sight.
    carried = [
        each.setting for each in entries if each.scope == "global" and keys.is_carried_over(each.setting)
    ]
    if moved := machine.environ.get("XDG_CONFIG_HOME"):
        carried[:0] = [Setting(key, f"{moved}/git/{name}") for key, name in _LISTS.items()]
    named = {key: os.path.expanduser(value) for key, value in carried if key in _LISTS}
    files = tuple(os.path.abspath(path) for path in named.values() if os.path.isfile(path))
    return UserConfig((*carried, *_strict_filters(entries)), files)


def _strict_filters(entries: tuple[_Entry, ...]) -> Iterator[Setting]:
    """Git passes over a filter that can't run, and stores or checks out the wrong bytes."""
    present = {each.setting.key for each in entries}
    own = {each.setting.key for each in entries if each.scope != "system"}
    for name in sorted({key.rpartition(".")[0] for key in own if key.startswith("filter.")}):
        yield Setting(f"{name}.required", "true")
        for step in ("clean", "smudge"):
            if present.isdisjoint((f"{name}.{step}", f"{name}.process")):
                yield Setting(f"{name}.{step}", "cat")


def settings_in(text: bytes) -> list[Setting] | None:
    """Those of one file, without what it includes. None if git can't read it."""
    listing = ask("config", "--file", "-", "--no-includes", "--list", "--null", stdin=text) if text else b""
    return None if listing is None else [keys.parse(each) for each in os.fsdecode(listing).split("\0")[:-1]]


def without_secrets(text: bytes) -> bytes:
    if (settings := settings_in(text)) is None:
        return os.fsencode(keys.without_secret_lines(os.fsdecode(text)))
    shown = [keys.without_secret(each) for each in settings]
    return text if shown == settings else os.fsencode(keys.as_file(filter(None, shown)))


def executed_paths(machine: Machine, repository: Repository) -> set[str]:
    """The hook folders, programs and included files that git would use here. Some may not exist."""
    base = repository.top or repository.folder

    def placed(path: str, folder: str = base) -> str:
        home = machine.environ.get("HOME", "/")
        return os.path.normpath(os.path.join(folder, home + path[1:] if path.startswith("~/") else path))

    paths, hook_folders = set(), {f"{repository.common}/hooks"}
    for _, file, setting in _effective(machine, repository):
        paths.add(file)
        if setting.key == "core.hookspath" and setting.value:
            hook_folders.add(placed(setting.value))
        elif keys.is_include(setting):
            paths.add(placed(setting.value, os.path.dirname(file)))
        elif keys.names_a_program(setting):
            for position, word in enumerate(_words(setting.value)):
                path = placed(word)
                # An argument is a script for the program, unless an alias merely reads it.
                script = position < 3 and not setting.key.startswith("alias.") and os.path.isfile(path)
                runnable = os.path.isfile(path) and os.access(path, os.X_OK)
                if script or runnable or (position == 0 and "/" in word and not os.path.isdir(path)):
                    paths.add(path)
    for folder in hook_folders:
        with suppress(OSError), os.scandir(folder) as hooks:
            paths.update(os.path.realpath(hook.path) for hook in hooks if hook.is_symlink())
    return paths | hook_folders


def _words(command: str) -> list[str]:
    command = command.removeprefix("!")
    try:
        return shlex.split(command)
    except ValueError:
        return command.split()


def _effective(machine: Machine, repository: Repository | None) -> tuple[_Entry, ...]:
    """Git is asked again when a file that it read, or would now read, has changed."""
    variables = tuple(
        (name, machine.environ[name]) for name in _LOCATING_VARIABLES if name in machine.environ
    )
    home = machine.environ.get("HOME", "/")
    files = [f"{home}/.gitconfig", f"{machine.environ.get('XDG_CONFIG_HOME', f'{home}/.config')}/git/config"]
    folder = repository.folder if repository and repository.is_readable() else None
    if repository and folder:
        files += [f"{repository.common}/config", f"{folder}/config.worktree", f"{folder}/HEAD"]
    age = (int(time.monotonic() // _REMEMBER_SECONDS), *map(_edited, files))
    entries = _ask_git(variables, folder, age)
    included = [
        os.path.join(os.path.dirname(each.file), os.path.expanduser(each.setting.value))
        for each in entries
        if each.setting.key.startswith("include")
    ]
    return _ask_git(variables, folder, (*age, *map(_edited, included))) if included else entries


def _edited(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size


@lru_cache(maxsize=1024)
def _ask_git(variables: tuple[tuple[str, str], ...], folder: str | None, _age: object) -> tuple[_Entry, ...]:
    where = [f"--git-dir={folder}"] if folder else []
    listing = ask(
        *where, "config", "--list", "--show-scope", "--show-origin", "--null", variables=dict(variables)
    )
    if listing is None and folder:
        return _ask_git(variables, None, _age)
    fields = os.fsdecode(listing or b"").split("\0")
    return tuple(
        _Entry(scope, os.path.normpath(origin.removeprefix("file:")), keys.parse(listed))
        for scope, origin, listed in zip(fields[::3], fields[1::3], fields[2::3], strict=False)
        if origin.startswith("file:")
    )
