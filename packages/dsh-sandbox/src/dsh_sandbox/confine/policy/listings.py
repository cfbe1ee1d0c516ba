"""List folders quickly, keeping only the names that can matter, and remember the listings."""

import fnmatch
import os
import re
import threading
import time
from collections import OrderedDict
from collections.abc import Mapping
from typing import NamedTuple

from . import known_paths

Stamp = tuple[int, int]

_NOTABLE = known_paths.GIT_PARTS.union(
    known_paths.BARE_REPOSITORY,
    known_paths.NOTED,
    *known_paths.EDITOR_FOLDERS.values(),
    *known_paths.NOTED_FOLDERS.values(),
)
_BEGINNINGS = (".", *known_paths.KEY_BEGINNINGS)
_ENDINGS = known_paths.SECRET_ENDINGS
# Nearly every name can be passed over by its first letter and its last three.
_INITIALS = frozenset(name[0] for name in _BEGINNINGS)
_TAILS = frozenset(name[-3:] for name in (*_NOTABLE, *_ENDINGS))
# A folder that changed this recently could change again without getting a new time stamp.
_SETTLED_NS = 2_000_000_000
_MAX_REMEMBERED_ROOTS = 16
_MAX_REMEMBERED_FOLDERS = 100_000


class Listing(NamedTuple):
    stamp: Stamp | None
    folders: tuple[str, ...]
    notable: tuple[str, ...]
    candidates: tuple[str, ...]
    """The files that the lister's patterns match."""


# With the last listings at hand, a search costs one stat for each folder and nothing for a file.
_remembered: OrderedDict[object, dict[str, Listing]] = OrderedDict()
_lock = threading.Lock()


def are_current(listings: Mapping[str, Listing]) -> bool:
    try:
        for folder, listing in listings.items():
            status = os.lstat(folder)
            if listing.stamp != (status.st_ino, status.st_ctime_ns):
                return False
    except OSError:
        return False
    return bool(listings)


class Lister:
    """For one search. Every file is a candidate in a folder that has one of the names `whole_folders`."""

    def __init__(
        self, root: str, patterns: tuple[str, ...] = (), whole_folders: tuple[str, ...] = ()
    ) -> None:
        self._key = (root, patterns, whole_folders)
        self._matches = patterns and re.compile("|".join(map(fnmatch.translate, patterns)), re.I).match
        self._whole_folders = tuple(f"/{name}" for name in whole_folders)
        self._settled = time.time_ns() - _SETTLED_NS
        self._counting_devices: set[int] = set()
        self.seen: dict[str, Listing] = {}
        with _lock:
            self._known = _remembered.pop(self._key, {})

    def list(self, folder: str) -> Listing:
        status = os.lstat(folder)
        stamp = (status.st_ino, status.st_ctime_ns)
        listing = self._known.get(folder)
        if not listing or listing.stamp != stamp:
            listing = self._read(folder, status, stamp if status.st_ctime_ns < self._settled else None)
        self.seen[folder] = listing
        return listing

    def _read(self, folder: str, status: os.stat_result, stamp: Stamp | None) -> Listing:
        if not status.st_mode & 0o100 and status.st_uid == os.getuid():
            raise PermissionError(folder)  # It can't be entered, so nothing in it can be mounted on.
        # Most file systems count a folder's subfolders among its links, and most folders have none.
        if status.st_nlink == 2 and status.st_dev in self._counting_devices:
            names = files = os.listdir(folder)
            folders: tuple[str, ...] = ()
        else:
            entries = [*os.scandir(folder)]
            folders = tuple([entry.name for entry in entries if entry.is_dir(follow_symlinks=False)])
            names = [entry.name for entry in entries]
            files = [*set(names).difference(folders)]
            if folders and status.st_nlink == 2 + len(folders):
                self._counting_devices.add(status.st_dev)
        notable = [
            name
            for name in names
            if (name[0] in _INITIALS and name.startswith(_BEGINNINGS))
            or (name[-3:] in _TAILS and (name in _NOTABLE or name.endswith(_ENDINGS)))
        ]
        if not folder.endswith(self._whole_folders):
            files = [*filter(self._matches, files)] if self._matches else []
        return Listing(stamp, folders, tuple(notable), tuple(files))

    def remember(self) -> None:
        with _lock:
            _remembered[self._key] = self.seen
            while (
                len(_remembered) > _MAX_REMEMBERED_ROOTS
                or sum(map(len, _remembered.values())) > _MAX_REMEMBERED_FOLDERS
            ):
                _remembered.popitem(last=False)
