"""The rules that put a project's own caches where the package managers look for the user's."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from ..request import Machine
from . import known_paths
from .links import genuine, holds_a_home
from .paths import holds_something, is_system, resolve, within, within_any
from .rules import Draft, Intent, Rule


@dataclass(frozen=True, slots=True)
class Caches:
    folder: str
    """The project's. It has one subfolder for each cache, so that no command can replace one by a link."""
    keep: bool
    """Whether writes last."""
    downloads: bool
    """Whether even an empty cache is worth a mount."""
    layered: bool = True
    """Whether this machine can lay one folder over another."""


def add_rules(files: Draft, machine: Machine, caches: Caches, real_folders: Sequence[str]) -> None:
    """`real_folders` are those in which a command must find the host's own files, such as its workspace."""
    for home in machine.homes[:1]:
        for path in _places(home, machine):
            if not within_any(path, real_folders) and (rule := _rule(files, machine, caches, path)):
                if rule.intent is Intent.WARM_CACHE:
                    files.show(path)  # It may be reached through a symlink.
                files.add(rule)
        # Left to itself, pnpm would take the workspace's mount for another disk, and make a store there.
        store = os.path.join(home, known_paths.PNPM_STORE)
        if caches.keep or caches.downloads:
            files.put(Intent.FILE, os.path.join(home, ".config/pnpm/rc"), f"store-dir={store}\n")


def _places(home: str, machine: Machine) -> Iterator[str]:
    """Each cache, after those that hold it."""
    for name in known_paths.CACHES:
        variable, _, below = known_paths.MOVED_CACHES.get(name, "").partition("/")
        moved = machine.environ.get(variable, "").split(":")[0]
        yield os.path.normpath(os.path.join(moved, below)) if moved.startswith("/") else f"{home}/{name}"
    if (modules := machine.environ.get("GOMODCACHE", "")).startswith("/"):
        yield os.path.normpath(modules)
    yield from (path for name in known_paths.WARM_CACHES if os.path.isdir(path := f"{home}/{name}"))
    # Java takes its home from the account, whatever HOME says.
    for account in machine.homes[1:]:
        yield from (f"{account}/{name}" for name in known_paths.JAVA_CACHES)
        warm = (
            f"{account}/{name}"
            for name in known_paths.WARM_CACHES
            if name.startswith(known_paths.JAVA_CACHES)
        )
        yield from filter(os.path.isdir, warm)


def _rule(files: Draft, machine: Machine, caches: Caches, path: str) -> Rule | None:
    name = path.removeprefix(f"{machine.homes[0]}/")
    cold = os.path.dirname(path) in machine.homes and os.path.basename(path) in known_paths.COLD_CACHES
    host = None if cold else resolve(path)
    if not host and files.shows(above := os.path.dirname(path)):
        # A mount needs a folder to stand on, and none is made on the host.
        host = resolve(path := above)
        name = os.path.dirname(name)
    if host and (not genuine([path], machine) or not os.path.isdir(host) or _is_too_wide(host, machine)):
        return None
    own = os.path.join(caches.folder, quote(name, safe=""))
    if host and (not caches.layered or (not os.path.isdir(own) and _began_cold(files, path))):
        return None
    layers: tuple[str, ...] = (host,) if host else ()
    if caches.keep:
        return Rule(Intent.WARM_CACHE if host else Intent.CACHE, host or path, own, layers)
    if caches.layered and _was_filled(own, path):
        layers += (own,)
    if layers:
        return Rule(Intent.WARM_CACHE if host else Intent.CACHE, host or path, "", layers)
    return Rule(Intent.PRIVATE, path) if caches.downloads else None


def _was_filled(own: str, path: str) -> bool:
    """Whether the project's cache for a path has more than the mount points of the user's caches in it."""
    name = os.path.basename(path)
    with suppress(OSError), os.scandir(own) as entries:
        return any(
            f"{name}/{each.name}" not in known_paths.WARM_CACHES
            or not os.path.isdir(f"{path}/{each.name}")
            or holds_something(each.path)
            for each in entries
        )
    return False


def _is_too_wide(host: str, machine: Machine) -> bool:
    shared = host in known_paths.SYSTEM_FOLDERS or (is_system(host) and host.count("/") < 3)
    return shared or holds_a_home(host, machine) or any(within(host, each) for each in machine.hermes_homes)


def _began_cold(files: Draft, path: str) -> bool:
    """Whether the project filled this part of a cache before the host had one, which must not cover it."""
    around = files.rule(os.path.dirname(path))
    own = around.text or (around.layers[-1] if around.layers else "")
    return around.intent is Intent.CACHE and holds_something(own + path.removeprefix(around.path))
