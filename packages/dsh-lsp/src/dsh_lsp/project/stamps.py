"""Tell which files changed since the last look, by any means and however quickly."""

import os
import time
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from .text import read_bytes

_SECOND = 1_000_000_000


class Stamp(NamedTuple):
    modified: int
    changed: int
    """The inode's change time, which `touch -r` and `cp -p` cannot set back."""
    size: int
    inode: int

    def is_recent(self, now: int) -> bool:
        """Whether a further write could still get this same stamp, as file systems' clocks are coarse."""
        tick = _SECOND // 20 if self.changed % _SECOND else 3 * _SECOND
        return now - self.changed < tick


def stamp(path: str) -> Stamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return Stamp(status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)


@dataclass(slots=True)
class Changes:
    created: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    backdated: bool = False
    """An edit did not advance a modification time, which fools caches inside servers."""

    @property
    def paths(self) -> list[str]:
        return self.created + self.edited + self.deleted


class Snapshot:
    def __init__(self, paths: Iterable[str] = ()) -> None:
        self._stamps: dict[str, Stamp] = {}
        self._checksums: dict[str, int | None] = {}
        """For files too recent for their stamps to be trusted."""
        self.add(paths)

    def __contains__(self, path: str) -> bool:
        return path in self._stamps

    def add(self, paths: Iterable[str]) -> None:
        now = time.time_ns()
        for path in paths:
            if current := stamp(path):
                self._stamps[path] = current
                if current.is_recent(now):
                    self._checksums[path] = _checksum(path)

    def changes_since(self, earlier: "Snapshot") -> Changes:
        changes = Changes(deleted=[path for path in earlier._stamps if path not in self._stamps])
        for path, current in self._stamps.items():
            previous = earlier._stamps.get(path)
            if previous is None:
                changes.created.append(path)
            elif previous != current or earlier._was_rewritten(path):
                changes.edited.append(path)
                changes.backdated |= current.modified <= previous.modified
        return changes

    def _was_rewritten(self, path: str) -> bool:
        return path in self._checksums and self._checksums[path] != _checksum(path)


def _checksum(path: str) -> int | None:
    try:
        return zlib.crc32(read_bytes(path))
    except (OSError, ValueError):
        return None
