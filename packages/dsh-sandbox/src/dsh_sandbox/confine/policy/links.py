"""Tell the symlinks that the user made from those that an earlier command could have planted."""

import os
from collections.abc import Iterable

from ..request import Machine
from .paths import is_system, resolve, upwards, within, within_any


def genuine(paths: Iterable[str], machine: Machine, opened: Iterable[str] = ()) -> list[str]:
    """The paths that exist, without those that an earlier command could have pointed at a secret.

    `opened` are the folders that the operator has made writable, wherever they lie.
    """
    opened = tuple(map(os.path.realpath, opened))
    return [
        path
        for path in paths
        if path.startswith("/")
        and (real := resolve(path))
        and (real == path or not _crosses_a_planted_link(os.path.normpath(path), machine, opened))
    ]


def _crosses_a_planted_link(path: str, machine: Machine, opened: tuple[str, ...]) -> bool:
    for link in filter(os.path.islink, upwards(path)):
        folder = os.path.realpath(os.path.dirname(link))
        closed = is_system(folder) or in_dot_entry(folder, machine) or holds_a_home(folder, machine)
        if (not closed or within_any(folder, opened)) and not within(os.path.realpath(link), folder):
            return True
        target = os.path.normpath(os.path.join(folder, os.readlink(link)))
        if _crosses_a_planted_link(target, machine, opened):
            return True
    return False


def in_dot_entry(path: str, machine: Machine) -> bool:
    return any(path.startswith(os.path.join(home, ".")) for home in machine.homes)


def holds_a_home(path: str, machine: Machine) -> bool:
    return any(within(home, path) for home in (*machine.homes, *machine.hermes_homes))
