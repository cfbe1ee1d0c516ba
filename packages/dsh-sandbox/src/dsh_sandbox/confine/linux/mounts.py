"""Reduce a policy's rules to the fewest mounts that carry them out."""

import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from ...errors import Denied
from ..policy import Intent, Rule, Rules
from ..policy.paths import resolve, upwards, within_any
from ..policy.rules import Draft

# A comment in most of the formats that hold secrets.
_PLACEHOLDER = "# Hidden by dsh-sandbox.\n"
_MAX_MOUNTS = 2500  # bubblewrap takes 9,000 arguments


class Kind(Enum):
    READ_ONLY_BIND = auto()
    BIND = auto()
    OVERLAY = auto()
    CACHE = auto()
    TMPFS = auto()
    READ_ONLY_TMPFS = auto()
    PLACEHOLDER = auto()
    """A read-only file of ours over one of the host's."""
    NULL_DEVICE = auto()
    """Can't be opened, and is cheaper to mount than a placeholder."""
    SYMLINK = auto()
    FILE = auto()


_KINDS = {
    Intent.SHOW: Kind.READ_ONLY_BIND,
    Intent.READ: Kind.READ_ONLY_BIND,
    Intent.WRITE: Kind.BIND,
    Intent.HOLD: Kind.OVERLAY,
    Intent.CACHE: Kind.CACHE,
    Intent.WARM_CACHE: Kind.CACHE,
    Intent.PRIVATE: Kind.TMPFS,
    Intent.EMPTY: Kind.READ_ONLY_TMPFS,
    Intent.LINK: Kind.SYMLINK,
    Intent.FILE: Kind.FILE,
}
_BINDS = (Kind.READ_ONLY_BIND, Kind.BIND, Kind.PLACEHOLDER, Kind.NULL_DEVICE)


class Mount(NamedTuple):
    kind: Kind
    path: str
    text: str = ""
    """A link's target, the content of a file or placeholder, or the folder that keeps a cache's writes."""
    layers: tuple[str, ...] = ()
    """What a cache shows beneath its writes, lowest first."""
    executable: bool = False
    work: str = ""
    """The work folder of a cache's overlay."""

    @property
    def shows_the_host(self) -> bool:
        return self.kind in (Kind.READ_ONLY_BIND, Kind.BIND, Kind.OVERLAY) or self.path in self.layers


def mounts_for(rules: Rules, programs: Iterable[str] = (), sockets: Iterable[str] = ()) -> list[Mount]:
    """Each mount after the folders above it, without the root.

    The first process needs to see `programs`. `sockets` are masked, where Landlock can't close them.
    """
    wanted = Draft(rules)
    for path in programs:
        wanted.show(path)
        # The first process runs before the confinement is complete, so no command may have changed it.
        real = resolve(path) or path
        if any(rules.rule(folder).intent is Intent.WARM_CACHE for folder in upwards(real)):
            wanted.put(Intent.READ, real)
    for path in filter(wanted.shows, sockets):
        if not within_any(path, ("/dev", "/proc")):
            wanted.put(Intent.HIDE, path)
    made = {"/": Mount(Kind.READ_ONLY_BIND, "/")}
    for rule in list(wanted)[1:]:
        above = rule.path
        while not (around := made.get(above)):
            above = above.rpartition("/")[0] or "/"
        if around.kind is not Kind.SYMLINK and (kind := _kind(rule, in_sight=around.shows_the_host)):
            text = _PLACEHOLDER if kind is Kind.PLACEHOLDER and rule.intent is Intent.HIDE else rule.text
            made[rule.path] = Mount(kind, rule.path, text, rule.layers, rule.executable)
    if len(made) > _MAX_MOUNTS:
        raise Denied(
            f"Protecting this workspace takes over {_MAX_MOUNTS:,} mounts. Name a smaller workspace, "
            "with fewer repositories in it."
        )
    return list(made.values())[1:]


def binds_first(mounts: Sequence[Mount]) -> list[Mount]:
    """As far as their folders allow. For each bind, bubblewrap reads the table of all mounts so far."""
    early = {folder for mount in mounts if mount.kind in _BINDS for folder in upwards(mount.path)}
    return sorted(mounts, key=lambda mount: mount.path not in early)


def _kind(rule: Rule, *, in_sight: bool) -> Kind | None:
    """None if the rule already holds. `in_sight` says whether the folder around it is the host's."""
    if not in_sight:
        return _KINDS.get(rule.intent)
    match rule.intent:
        case Intent.SHOW | Intent.LINK:
            return None
        case Intent.DENY:
            return Kind.NULL_DEVICE
        case Intent.HIDE:
            return Kind.READ_ONLY_TMPFS if os.path.isdir(rule.path) else Kind.PLACEHOLDER
        case Intent.CACHE:
            return Kind.CACHE if os.path.isdir(rule.path) and not os.path.islink(rule.path) else None
        case Intent.PRIVATE | Intent.FILE:
            # On the host's own folders, a mount needs something of its kind to stand on.
            if os.path.islink(rule.path) or not os.path.exists(rule.path):
                return None
            return Kind.TMPFS if os.path.isdir(rule.path) else Kind.PLACEHOLDER
        case _:
            return _KINDS[rule.intent]


def host_sockets() -> set[str]:
    """The Unix sockets that host processes have bound to an absolute path at this moment."""
    with open("/proc/net/unix", encoding="utf-8", errors="surrogateescape") as table:
        named = {row[7] for line in table if len(row := line.rstrip("\n").split(None, 7)) == 8}
    candidates = {path for path in named if path.startswith("/")}
    # ssh, among others, binds a temporary name and then moves it within its folder.
    for folder in {os.path.dirname(path) for path in candidates if not os.path.exists(path)}:
        with suppress(OSError):
            candidates.update(os.path.join(folder, name) for name in os.listdir(folder))
    return {os.path.realpath(path) for path in candidates if _is_socket(path)}


def _is_socket(path: str) -> bool:
    try:
        return stat.S_ISSOCK(os.stat(path).st_mode)
    except OSError:
        return False
