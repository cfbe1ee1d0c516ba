"""List folders quickly, keeping only the names that can matter, and remember the listings."""

import fnmatch
import os
import threading
from collections import OrderedDict
from collections.abc import Mapping

from .. import read_ahead
from ..read_ahead import Listing
from . import known_paths

Stamp = read_ahead.Stamp

# A second process is worth its start after so many folders had to be read.
_READ_ALONE = 1000
_READ_AT_A_TIME = 32
_MAX_REMEMBERED_ROOTS = 16
_MAX_REMEMBERED_FOLDERS = 100_000


# With the last listings at hand, a search costs one stat for each folder and nothing for a file.
_remembered: OrderedDict[object, dict[str, Listing]] = OrderedDict()
_lock = threading.Lock()


def are_current(listings: Mapping[str, Listing]) -> bool:
    try:
        for folder, listing in listings.items():
            status = os.lstat(folder)
            if listing[0] != (status.st_ino, status.st_ctime_ns):
                return False
    except OSError:
        return False
    return bool(listings)


class Lister:
    """For one search; close it. Every file is a candidate in a folder named in `whole_folders`."""

    def __init__(
        self, root: str, patterns: tuple[str, ...] = (), whole_folders: tuple[str, ...] = ()
    ) -> None:
        self._key = (root, patterns, whole_folders)
        self._wanted = ("|".join(map(fnmatch.translate, patterns)), *whole_folders)
        self._reader = read_ahead.Reader(known_paths.notable, *self._wanted)
        self._root, self._read_so_far = root, 0
        self._ahead = None if patterns or whole_folders else read_ahead.take(root)
        self.seen: dict[str, Listing] = {}
        with _lock:
            self._known = _remembered.pop(self._key, {})

    def list(self, folder: str) -> Listing:
        """A listing that was remembered or read ahead counts only if the folder has not changed since."""
        status = os.lstat(folder)
        listing = self._known.get(folder)
        if not listing or listing[0] != (status.st_ino, status.st_ctime_ns):
            listing = self._read(folder, status)
        self.seen[folder] = listing
        return listing

    def _read(self, folder: str, status: os.stat_result) -> Listing:
        if self._ahead and not self._read_so_far % _READ_AT_A_TIME:
            self._known.update(self._ahead.receive())
        elif not self._ahead and self._read_so_far == _READ_ALONE:
            self._ahead = read_ahead.start(self._root, *self._wanted)
        self._read_so_far += 1
        return self._reader.read(folder, status)

    def close(self) -> None:
        if self._ahead:
            self._ahead.close()

    def remember(self) -> None:
        with _lock:
            _remembered[self._key] = self.seen
            while (
                len(_remembered) > _MAX_REMEMBERED_ROOTS
                or sum(map(len, _remembered.values())) > _MAX_REMEMBERED_FOLDERS
            ):
                _remembered.popitem(last=False)
