"""Tell which files changed since the last look, by any means and however quickly."""

import os
import stat
import time
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeVar

from ..text import read_bytes
from .watcher import changes_beneath

_SECOND = 1_000_000_000
_Value = TypeVar("_Value")


class Stamp(NamedTuple):
    modified: int
    changed: int
    """The inode's change time, which `touch -r` and `cp -p` cannot set back."""
    size: int
    inode: int
    links: int = 1

    def is_recent(self, now: int) -> bool:
        """Whether a further write could still get this same stamp, as file systems' clocks are coarse."""
        tick = _SECOND // 20 if self.changed % _SECOND else 3 * _SECOND
        return now - self.changed < tick


def stamp(path: str) -> Stamp | None:
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return None


def stamp_of(status: os.stat_result) -> Stamp:
    return Stamp(status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino, status.st_nlink)


def until_changed(read: Callable[[str], _Value]) -> Callable[[str], _Value]:
    """Remember what a function makes of a file or a folder, for as long as its stamp stays the same."""

    @lru_cache(maxsize=512)
    def remembered(path: str, _stamp: Stamp | None) -> _Value:
        return read(path)

    def current(path: str) -> _Value:
        try:
            seen = stamp_of(status := os.stat(path))
        except OSError:
            return remembered(path, None)
        is_merged = stat.S_ISDIR(status.st_mode) and changes_beneath(path, status.st_dev)
        return read(path) if is_merged or seen.is_recent(time.time_ns()) else remembered(path, seen)

    return current


@until_changed
def names_in(folder: str) -> tuple[str, ...]:
    """Empty if there is no such folder."""
    try:
        return tuple(sorted(os.listdir(folder)))
    except OSError:
        return ()


class Witnesses:
    """The few files, present or not, from which something was worked out."""

    def __init__(self, paths: Iterable[str], since: int | None = None) -> None:
        """`since` is when the work began, if that was before now."""
        began = since or time.time_ns()
        self._stamps = {path: stamp(path) for path in paths}
        self._trusted = not self.is_recent(began)

    def is_recent(self, now: int) -> bool:
        return any(each and each.is_recent(now) for each in self._stamps.values())

    def hold(self) -> bool:
        """Whether they are surely as they were."""
        return self._trusted and all(stamp(path) == seen for path, seen in self._stamps.items())


@dataclass(slots=True)
class Changes:
    created: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    new_folders: list[str] = field(default_factory=list)
    """Those that held none of the files before, outermost first."""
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

    def predates(self, moment: int) -> bool:
        """Whether every file was surely as it is from that moment on."""
        return not any(each.is_recent(moment) for each in self._stamps.values())

    def hard_linked(self) -> list[str]:
        """The files that can be written under another name, which no watch of their folder hears of."""
        return [path for path, each in self._stamps.items() if each.links > 1]

    def holds_for(self, paths: Iterable[str]) -> bool:
        """Whether these files are as they were."""
        return all(stamp(path) == self._stamps.get(path) and not self._was_rewritten(path) for path in paths)

    def changes_since(self, earlier: "Snapshot") -> Changes:
        changes = Changes(deleted=[path for path in earlier._stamps if path not in self._stamps])
        for path, current in self._stamps.items():
            previous = earlier._stamps.get(path)
            if previous is None:
                changes.created.append(path)
            elif previous != current or earlier._was_rewritten(path):
                changes.edited.append(path)
                changes.backdated |= current.modified <= previous.modified
        if changes.created:
            changes.new_folders = sorted(_folders_of(changes.created) - _folders_of(earlier._stamps))
        return changes

    def _was_rewritten(self, path: str) -> bool:
        return path in self._checksums and self._checksums[path] != _checksum(path)


def _folders_of(paths: Iterable[str]) -> set[str]:
    folders = {""}
    for path in paths:
        while (path := path.rpartition("/")[0]) not in folders:
            folders.add(path)
    return folders


def _checksum(path: str) -> int | None:
    try:
        return zlib.crc32(read_bytes(path))
    except (OSError, ValueError):
        return None
