"""The rules that every mode starts from: the host read-only, and its secrets out of sight."""

import os
import re
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from ...settings import Settings, ssh_control_folder
from ..request import Machine, Scope
from . import caching, dotfiles, known_paths
from .caching import Caches
from .links import genuine, holds_a_home
from .paths import holds_something, is_system, resolve, within
from .rules import Draft, Intent

# Each visible entry of HOME costs a mount. Past this many, the dot-entries are masked instead.
_MAX_ENTRIES_BOUND = 200
_REMEMBER_SECONDS = 10
_TOKEN = re.compile(r"\b(token|secret-key)\s*=|://[^/\s:]*:[^/\s]*@")


def base_rules(
    scope: Scope, machine: Machine, settings: Settings, git_files: Sequence[str], caches: Caches | None
) -> Draft:
    """Later steps overrule earlier ones."""
    files, workspace = Draft(), scope.workspace
    # 1. Temporary folders are private, and each home shows only what has no dot.
    for folder in known_paths.PRIVATE_FOLDERS:
        files.put(Intent.PRIVATE, folder)
    for home in machine.homes:
        _cover_home(files, home)
    for path in dotfiles.kept_elsewhere(machine, workspace):
        files.hide(path)
    for home in machine.homes[:1]:
        for name in known_paths.SCRATCH:
            files.put(Intent.PRIVATE, os.path.join(home, name))
    # 2. Toolchains and package caches come back,
    for path in genuine((*_toolchains(machine), *git_files), machine, settings.writable):
        files.show(path)
    if caches:
        own = [] if holds_a_home(workspace, machine) else [workspace]
        caching.add_rules(files, machine, caches, [*own, *map(os.path.realpath, settings.writable)])
    # 3. without their credentials, and without Hermes' own folders,
    for path in (*_credentials(machine), *machine.hermes_homes, machine.state_folder, ssh_control_folder()):
        files.hide(path)
    for path in _system_secrets() if os.getuid() == 0 else ():
        if os.path.isfile(path):
            files.put(Intent.DENY, path)
        else:
            files.hide(path)
    # 4. of which only the skills, the user's attachments and the Kanban task's workspace come back.
    for home in machine.hermes_homes[:1]:
        for name in known_paths.HERMES_SHOWN:
            # A mount takes time, and most of these are empty.
            if scope.lasting or holds_something(os.path.join(home, name)):
                files.show(os.path.join(home, name))
        for name in known_paths.HERMES_HIDDEN:
            files.hide(os.path.join(home, name))
    for path in kanban_workspace(machine):
        files.show(path)
    # 5. The operator has the last word: the deeper path wins, and on the same path `hide` does.
    wishes = [(path, False) for path in exposed(machine, settings)] + [(path, True) for path in settings.hide]
    for path, hidden in sorted(wishes, key=lambda wish: (os.path.realpath(wish[0]), wish[1])):
        (files.hide if hidden else files.show)(path)
    return files


def kanban_workspace(machine: Machine) -> tuple[str, ...]:
    """The current Kanban task's workspace, if there is one and showing it would not open a whole home."""
    named = genuine([machine.environ.get("HERMES_KANBAN_WORKSPACE", "")], machine)
    return tuple(path for path in map(os.path.realpath, named) if not holds_a_home(path, machine))


def exposed(machine: Machine, settings: Settings) -> list[str]:
    return genuine(settings.expose, machine, settings.writable)


def is_secret(path: str, machine: Machine, settings: Settings, *, but_for_hermes: bool = False) -> bool:
    """Whether a resolved path lies in what is hidden by name, and not merely for being a dot-entry."""
    hermes = () if but_for_hermes else machine.hermes_homes
    named = (
        *_credentials(machine),
        *hermes,
        machine.state_folder,
        machine.shared_state_folder,
        *settings.hide,
    )
    return any(within(path, os.path.realpath(each)) for each in named)


def _cover_home(files: Draft, home: str) -> None:
    try:
        with os.scandir(home) as listing:
            entries = list(listing)
    except OSError:
        files.put(Intent.EMPTY, home)
        return
    plain = [entry for entry in entries if not _is_private(entry.name)]
    if home == "/" or home in known_paths.PRIVATE_FOLDERS:
        pass  # Containers have such homes, and their own rule stands.
    elif len(plain) > _MAX_ENTRIES_BOUND:
        files.show(home)
    else:
        files.put(Intent.EMPTY, home)
        for entry in plain:
            if entry.is_symlink():
                files.put(Intent.LINK, entry.path, os.readlink(entry.path))
            elif os.access(entry.path, os.F_OK):  # A dead network mount would stop bubblewrap.
                files.put(Intent.SHOW, entry.path)
    for entry in entries:
        if not _is_private(entry.name):
            continue
        if not entry.is_symlink():
            files.put(Intent.HIDE, entry.path)
        # Dotfile managers keep the real thing elsewhere.
        elif os.path.exists(real := os.path.realpath(entry.path)) and not (
            is_system(real) or within(home, real)
        ):
            files.put(Intent.HIDE, real)


def _is_private(name: str) -> bool:
    return name[0] == "." or name in known_paths.HIDDEN_WITHOUT_DOT


def _toolchains(machine: Machine) -> Iterator[str]:
    yield from known_paths.SYSTEM_TOOLCHAINS
    for home in machine.homes:
        yield from (f"{home}/{name}" for name in known_paths.TOOLCHAINS)
    yield from dotfiles.moved(known_paths.TOOLCHAINS, machine)
    moved = list(dotfiles.moved(known_paths.MOVED_FOLDERS.values(), machine))
    too_wide = {
        *moved,
        *known_paths.PRIVATE_FOLDERS,
        *(f"{home}/{name}" for home in machine.homes for name in known_paths.SCRATCH),
    }
    out_of_sight = (
        *(f"{home}/." for home in machine.homes),
        *(f"{folder}/" for folder in (*known_paths.PRIVATE_FOLDERS, *moved)),
    )
    on_path = dict.fromkeys(machine.environ.get("PATH", "").split(":"))
    needed = [path for folder in on_path if folder.startswith(out_of_sight) for path in _installation(folder)]
    needed += [machine.environ.get(name, "") for name in known_paths.TOOLCHAIN_VARIABLES]
    for path in needed:
        real = path.startswith(out_of_sight) and resolve(path)
        if real and real not in too_wide and not holds_a_home(real, machine):
            yield path


def _installation(programs: str) -> list[str]:
    """A folder on PATH, with what its programs need beside it."""
    prefix, name = os.path.split(os.path.normpath(programs))
    beside = ("lib", "lib64", "libexec", "pyvenv.cfg") if name == "bin" else ()
    return [programs, *(os.path.join(prefix, sibling) for sibling in beside)]


def login_paths(machine: Machine) -> tuple[str, ...]:
    """Wherever the user may have credentials, now or later."""
    configs = _in_each_home(known_paths.MAYBE_CREDENTIALS, machine)
    return (*_credential_files(machine), *configs, *_named_by_variables(machine))


def _credentials(machine: Machine) -> Iterator[str]:
    yield from _credential_files(machine)
    yield from filter(_holds_token, _in_each_home(known_paths.MAYBE_CREDENTIALS, machine))
    for path in _named_by_variables(machine):
        real = os.path.realpath(path)
        if os.path.isfile(real) or (os.path.isdir(real) and not holds_a_home(real, machine)):
            yield path


def _credential_files(machine: Machine) -> list[str]:
    moved = dotfiles.moved(known_paths.CREDENTIALS, machine)
    return [known_paths.MANAGED_HERMES, *moved, *_in_each_home(known_paths.CREDENTIALS, machine)]


def _in_each_home(names: Sequence[str], machine: Machine) -> Iterator[str]:
    """Cargo's own home counts as one."""
    yield from (f"{home}/{name}" for home in machine.homes for name in names)
    if cargo := machine.environ.get("CARGO_HOME"):
        yield from (cargo + name.removeprefix(".cargo") for name in names if within(name, ".cargo"))


def _named_by_variables(machine: Machine) -> Iterator[str]:
    for name in known_paths.CREDENTIAL_VARIABLES:
        yield from filter(os.path.isabs, machine.environ.get(name, "").split(":"))


def _system_secrets() -> tuple[str, ...]:
    """What root may read in the system's configuration, and other users may not."""
    folder = os.path.realpath(known_paths.SYSTEM_CONFIG)
    return _closed_to_others(folder, (os.stat(folder).st_ctime_ns, time.monotonic() // _REMEMBER_SECONDS))


@lru_cache(maxsize=1)
def _closed_to_others(root: str, _freshness: object) -> tuple[str, ...]:
    found = [os.path.join(root, name) for name in known_paths.SYSTEM_KEY_FOLDERS]
    groups, pending = {os.getgid(), *os.getgroups()}, [root]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_symlink() or entry.path in found:
                    continue
                with suppress(FileNotFoundError):
                    status, is_folder = entry.stat(), entry.is_dir()
                    needed = stat.S_IROTH | (stat.S_IXOTH if is_folder else 0)
                    if status.st_mode & needed == needed:
                        pending += [entry.path] * is_folder
                    # Each costs a mount, which an empty file or another user's does not need.
                    elif (is_folder or status.st_size) and (status.st_uid == 0 or status.st_gid in groups):
                        found.append(entry.path)
    return tuple(found)


def _holds_token(path: str) -> bool:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return bool(_TOKEN.search(file.read()))
    except OSError:
        return False
