"""Find the user's private files that lie outside HOME's dot-entries: moved by a variable, or linked to."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from ..request import Machine
from . import known_paths
from .links import holds_a_home, in_dot_entry
from .paths import is_system, resolve, within

_MAX_ENTRIES = 1000


def moved(names: Iterable[str], machine: Machine) -> Iterator[str]:
    """Where these paths of HOME lie instead, for those that an XDG variable has moved."""
    for variable, usual in known_paths.MOVED_FOLDERS.items():
        if (folder := machine.environ.get(variable, "")).startswith("/"):
            below = (name.removeprefix(usual) for name in names if within(name, usual))
            yield from (os.path.normpath(folder + name) for name in below)


def kept_elsewhere(machine: Machine, workspace: str) -> Iterator[str]:
    """The moved folders, and what the symlinks in hidden folders lead to."""
    for path in moved(known_paths.MOVED_FOLDERS.values(), machine):
        real = resolve(path)
        if (
            real
            and real != workspace
            and not holds_a_home(real, machine)
            and real not in known_paths.SYSTEM_FOLDERS
        ):
            yield real
    for name, folder in _hidden_folders(machine):
        links = _links(folder, known_paths.LINK_DEPTHS.get(name, 1))
        links += [folder] * (name in known_paths.CREDENTIAL_FOLDERS and os.path.islink(folder))
        for real in filter(None, map(resolve, links)):
            # Someone who works on their dotfiles must see them, apart from the credentials.
            needed = name not in known_paths.CREDENTIAL_FOLDERS and (
                within(real, workspace) or within(workspace, real)
            )
            needed = needed and not holds_a_home(workspace, machine)
            if not (needed or is_system(real) or holds_a_home(real, machine) or in_dot_entry(real, machine)):
                yield real


def _hidden_folders(machine: Machine) -> Iterator[tuple[str, str]]:
    """Each with its usual name in HOME."""
    for home in machine.homes:
        with suppress(OSError), os.scandir(home) as entries:
            present = {entry.name for entry in entries if entry.name[0] == "." and entry.is_dir()}
            deeper = [name for name in known_paths.LINK_DEPTHS if name.partition("/")[0] in present]
            for name in present.union(deeper).difference(known_paths.TOOLCHAINS):
                if (folder := f"{home}/{name}") not in machine.hermes_homes:
                    yield name, folder
    if not known_paths.MOVED_FOLDERS.keys().isdisjoint(machine.environ):
        yield from ((name, folder) for name in known_paths.LINK_DEPTHS for folder in moved([name], machine))


def _links(folder: str, depth: int) -> list[str]:
    links: list[str] = []
    if depth:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in islice(entries, _MAX_ENTRIES):
                if entry.is_symlink():
                    links.append(entry.path)
                elif depth > 1 and entry.is_dir():
                    links += _links(entry.path, depth - 1)
    return links
