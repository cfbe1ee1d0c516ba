"""Read folders, and a large tree on a second processor too, from the end that the search comes to last.

The search reads whatever the second process has not reached, or has changed since, so that one may fail or
fall behind. Python's threads can't share such work, so this file is also run as a script.
"""

import marshal
import os
import sys
import time

TYPE_CHECKING = False  # Importing typing would double the script's start.
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

Stamp = tuple[int, int]
Listing = tuple[Stamp | None, tuple[str, ...], tuple[str, ...], tuple[str, ...]]
"""A folder's stamp if it is settled, its subfolders, its notable names, and its candidates."""

# A folder that changed this recently could change again without getting a new time stamp.
SETTLED_NS = 2_000_000_000
_BATCH = 64
_PIPE_BYTES = 1 << 20
_LENGTH_BYTES = 8

_started_early: "dict[str, ReadAhead]" = {}


class Reader:
    """Lists one folder, in either process. `policy.listings.Lister` says what a candidate is."""

    def __init__(
        self, notable: "Callable[[list[str]], list[str]]", pattern: str = "", *whole_folders: str
    ) -> None:
        self._notable, self._matches = notable, None
        if pattern:
            import re

            self._matches = re.compile(pattern, re.I).match
        self._whole_folders = tuple(f"/{name}" for name in whole_folders)
        self._settled = time.time_ns() - SETTLED_NS
        self._counting_devices: set[int] = set()

    def read(self, folder: str, status: os.stat_result) -> Listing:
        if not status.st_mode & 0o100 and status.st_uid == os.getuid():
            raise PermissionError(folder)  # It can't be entered, so nothing in it can be mounted on.
        # Most file systems count a folder's subfolders among its links, and most folders have none.
        if status.st_nlink == 2 and status.st_dev in self._counting_devices:
            names = os.listdir(folder)
            folders: tuple[str, ...] = ()
        else:
            entries = [*os.scandir(folder)]
            folders = tuple([entry.name for entry in entries if entry.is_dir(follow_symlinks=False)])
            names = [entry.name for entry in entries]
            if folders and status.st_nlink == 2 + len(folders):
                self._counting_devices.add(status.st_dev)
        candidates: tuple[str, ...] = ()
        if folder.endswith(self._whole_folders):
            candidates = tuple(set(names).difference(folders))
        elif self._matches:
            candidates = tuple(set(filter(self._matches, names)).difference(folders))
        stamp = (status.st_ino, status.st_ctime_ns) if status.st_ctime_ns < self._settled else None
        return stamp, folders, tuple(self._notable(names)), candidates


class ReadAhead:
    """The second process. Close it. `wanted` are the last arguments of its `Reader`."""

    def __init__(self, root: str, *wanted: str) -> None:
        import subprocess

        self._unparsed = bytearray()
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-Xutf8", __file__, root, str(SETTLED_NS), *wanted],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd="/",
            env={},
        )
        assert self._process.stdout
        self._pipe = self._process.stdout
        os.set_blocking(self._pipe.fileno(), False)

    def receive(self) -> dict[str, Listing]:
        """The folders that it has listed since the last time. It never waits."""
        data, listings = self._unparsed, {}
        data += self._pipe.read(_PIPE_BYTES) or b""
        while len(data) >= (end := _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES])):
            listings.update(marshal.loads(data[_LENGTH_BYTES:end]))
            del data[:end]
        return listings

    def close(self) -> None:
        with self._process:
            self._process.kill()


def start(root: str, *wanted: str) -> ReadAhead | None:
    """None where it would not help, or can't start."""
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) == 1:
        return None
    # In another encoding, the folders that it names would not be found here, and so not be searched.
    if sys.getfilesystemencoding() != "utf-8":
        return None
    try:
        return ReadAhead(root, *wanted)
    except OSError:
        return None


def start_early(root: str) -> None:
    """For a search that is about to come, and will `take` it."""
    if ahead := start(root):
        _started_early[root] = ahead


def end_early_ones() -> None:
    """Those that no search has taken."""
    while _started_early:
        _started_early.popitem()[1].close()


def take(root: str) -> ReadAhead | None:
    return _started_early.pop(root, None)


def _walk(root: str, reader: Reader) -> "Iterator[tuple[str, Listing]]":
    """It stays on one file system, since it does not know which others the search leaves out."""
    pending, device = [root], os.lstat(root).st_dev
    while pending:
        try:
            status = os.lstat(folder := pending.pop())
            if status.st_dev != device:
                continue
            fields = reader.read(folder, status)
        except OSError:
            continue
        if below := fields[1]:
            pending += [f"{folder}/{name}" for name in reversed(below)]
        yield folder, fields


def _main(root: str, wanted: list[str]) -> None:
    import fcntl
    from itertools import islice

    # Alone, since its package takes longer to import than most trees take to list.
    sys.path.append(f"{os.path.dirname(__file__)}/policy")
    listings = _walk(root, Reader(__import__("known_paths").notable, *wanted))
    fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    while batch := dict(islice(listings, _BATCH)):
        data = marshal.dumps(batch)
        sys.stdout.buffer.write(len(data).to_bytes(_LENGTH_BYTES) + data)


if __name__ == "__main__":
    SETTLED_NS = int(sys.argv[2])
    _main(sys.argv[1], sys.argv[3:])
