"""Read and change a folder without ever following a symlink in it, whatever the modes in it forbid."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader
from typing import NamedTuple

ROOT = "."

_KINDS = {
    stat.S_IFREG: "file",
    stat.S_IFDIR: "folder",
    stat.S_IFLNK: "link",
    stat.S_IFIFO: "pipe",
    stat.S_IFSOCK: "socket",
}


class State(NamedTuple):
    """All that counts as a change. Time stamps do not."""

    kind: str
    mode: int
    content: str = ""
    """A file's digest, or a link's target."""


def is_folder(state: State | None) -> bool:
    return state is not None and state.kind == "folder"


def parent(path: str) -> str:
    return os.path.dirname(path) or ROOT


def child(folder: str, name: str) -> str:
    return name if folder == ROOT else f"{folder}/{name}"


def by_descriptor(descriptor: int) -> str:
    return f"/proc/self/fd/{descriptor}"


class Tree:
    """Paths are relative to the root, which is a resolved path."""

    def __init__(self, root: str) -> None:
        self.root = root

    @contextmanager
    def held(self, path: str, needs: int = 0) -> Iterator[int]:
        """A handle on the path itself, with the owner's permission bits `needs` granted for the while."""
        names = [self.root] if path == ROOT else [self.root, *path.split("/")]
        with ExitStack() as cleanup:
            handle = None
            for depth, name in enumerate(names, 1):
                last = depth == len(names)
                flags = os.O_PATH | os.O_NOFOLLOW | (0 if last else os.O_DIRECTORY)
                handle = os.open(name, flags, dir_fd=handle)
                cleanup.callback(os.close, handle)
                _grant(handle, needs if last else stat.S_IXUSR, cleanup)
            assert handle is not None
            yield handle

    def status(self, path: str) -> os.stat_result | None:
        try:
            with self.held(path) as handle:
                return os.fstat(handle)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def state(self, path: str) -> State | None:
        if (status := self.status(path)) is None:
            return None
        kind, mode = _KINDS.get(stat.S_IFMT(status.st_mode), "device"), stat.S_IMODE(status.st_mode)
        if kind == "link":
            with self.held(path) as handle:
                return State(kind, mode, os.readlink("", dir_fd=handle))
        if kind == "file":
            with self.reading(path) as file:
                return State(kind, mode, hashlib.file_digest(file, "sha256").hexdigest())
        return State(kind, mode)

    @contextmanager
    def reading(self, path: str) -> Iterator[BufferedReader]:
        with self.held(path, stat.S_IRUSR) as handle:
            if not stat.S_ISREG(os.fstat(handle).st_mode):
                raise FileNotFoundError(f"{path} is no longer a file")
            with open(by_descriptor(handle), "rb") as file:
                yield file

    def entries(self, folder: str) -> dict[str, os.stat_result]:
        with self.held(folder, stat.S_IRUSR | stat.S_IXUSR) as handle:
            listing = os.open(".", os.O_RDONLY | os.O_DIRECTORY, dir_fd=handle)
            try:
                return {child(folder, name): os.lstat(name, dir_fd=listing) for name in os.listdir(listing)}
            finally:
                os.close(listing)

    def below(self, folder: str) -> Iterator[tuple[str, os.stat_result]]:
        """Everything in a folder, each folder before its contents."""
        pending = [folder]
        while pending:
            for path, status in self.entries(pending.pop()).items():
                yield path, status
                if stat.S_ISDIR(status.st_mode):
                    pending.append(path)

    def attribute(self, path: str, name: str) -> bytes | None:
        with self.held(path, stat.S_IRUSR) as handle:
            present = not stat.S_ISLNK(os.fstat(handle).st_mode) and name in os.listxattr(
                by_descriptor(handle)
            )
            return os.getxattr(by_descriptor(handle), name) if present else None


def _grant(handle: int, needs: int, cleanup: ExitStack) -> None:
    if needs and os.geteuid() != 0:
        status = os.fstat(handle)
        if needs & ~status.st_mode and status.st_uid == os.geteuid():
            os.chmod(by_descriptor(handle), stat.S_IMODE(status.st_mode) | needs)
            cleanup.callback(os.chmod, by_descriptor(handle), stat.S_IMODE(status.st_mode))
