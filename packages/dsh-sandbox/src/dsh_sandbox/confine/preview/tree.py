"""Read and change a folder without ever following a symlink in it, whatever the modes in it forbid."""

import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BufferedReader
from typing import NamedTuple

ROOT = "."
TO_CHANGE_A_FOLDER = stat.S_IWUSR | stat.S_IXUSR

_OPAQUE, _ORIGIN = "user.overlay.opaque", "user.overlay.origin"
# What changed within one tick of the kernel's clock can change again and keep its time stamp.
_TICK_NS = 20_000_000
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


def outline(status: os.stat_result) -> State | None:
    """The state without its content."""
    if stat.S_ISCHR(status.st_mode) and status.st_rdev == 0:
        return None
    return State(_KINDS.get(stat.S_IFMT(status.st_mode), "device"), stat.S_IMODE(status.st_mode))


def is_folder(state: State | None) -> bool:
    return state is not None and state.kind == "folder"


def parent(path: str) -> str:
    return os.path.dirname(path) or ROOT


def lineage(path: str) -> Iterator[str]:
    """A relative path, then each folder above it, without the root."""
    while path != ROOT:
        yield path
        path = parent(path)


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

    def stamp(self, path: str) -> tuple[int, ...] | None:
        """Quickly, something that changes whenever the path does. It is new each time if that is in doubt."""
        try:
            status = os.lstat(f"{self.root}/{path}")
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:
            return (time.time_ns(),)
        now = time.time_ns()
        return (status.st_ino, status.st_ctime_ns) if now - status.st_ctime_ns > _TICK_NS else (now,)

    def state(self, path: str) -> State | None:
        """None also for an overlay's mark of a deletion."""
        try:
            with self.held(path) as handle:
                status = os.fstat(handle)
                state = outline(status)
                if state and state.kind == "link":
                    return state._replace(content=os.readlink("", dir_fd=handle))
            if state and state.kind == "file":
                with self.reading(path) as file:
                    return state._replace(content=hashlib.file_digest(file, "sha256").hexdigest())
        except (FileNotFoundError, NotADirectoryError):
            return None
        return state

    def read(self, path: str) -> bytes | None:
        """None if it is not a file."""
        try:
            with self.reading(path) as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None

    @contextmanager
    def reading(self, path: str) -> Iterator[BufferedReader]:
        with self.held(path, stat.S_IRUSR) as handle:
            if not stat.S_ISREG(os.fstat(handle).st_mode):
                raise FileNotFoundError(f"{path} is no longer a file")
            with open(by_descriptor(handle), "rb") as file:
                yield file

    def entries(self, folder: str) -> dict[str, os.stat_result]:
        """Empty if it is not a folder. A running job or the user can remove anything meanwhile."""
        found = {}
        with (
            suppress(FileNotFoundError, NotADirectoryError),
            self.held(folder, stat.S_IRUSR | stat.S_IXUSR) as handle,
        ):
            listing = os.open(".", os.O_RDONLY | os.O_DIRECTORY, dir_fd=handle)
            try:
                for name in os.listdir(listing):
                    with suppress(FileNotFoundError):
                        found[child(folder, name)] = os.lstat(name, dir_fd=listing)
            finally:
                os.close(listing)
        return found

    def below(
        self, folder: str, skip: Callable[[str], bool] = lambda path: False
    ) -> Iterator[tuple[str, os.stat_result]]:
        """Everything in a folder, each folder before its contents."""
        pending = [folder]
        while pending:
            for path, status in self.entries(pending.pop()).items():
                if not skip(path):
                    yield path, status
                    if stat.S_ISDIR(status.st_mode):
                        pending.append(path)

    @contextmanager
    def beside(self, path: str) -> Iterator[tuple[int, str]]:
        """A handle on the folder that has this path, in which it can be changed, and its name there."""
        with self.held(parent(path), TO_CHANGE_A_FOLDER) as folder:
            yield folder, os.path.basename(path)

    def unlink(self, path: str) -> None:
        with suppress(FileNotFoundError), self.beside(path) as (folder, name):
            os.unlink(name, dir_fd=folder)

    def attribute(self, path: str, name: str) -> bytes | None:
        with suppress(FileNotFoundError, NotADirectoryError), self.held(path, stat.S_IRUSR) as handle:
            if not stat.S_ISLNK(os.fstat(handle).st_mode) and name in os.listxattr(by_descriptor(handle)):
                return os.getxattr(by_descriptor(handle), name)
        return None

    def chmod(self, path: str, mode: int) -> None:
        with self.held(path) as handle:
            os.chmod(by_descriptor(handle), mode)


class Layer(Tree):
    """An overlay's upper layer."""

    def is_opaque(self, folder: str) -> bool:
        """Whether it hides all that the host has in that folder."""
        return self.attribute(folder, _OPAQUE) == b"y"

    def set_opaque(self, folder: str, opaque: bool) -> None:
        if opaque != self.is_opaque(folder):
            with self.held(folder, stat.S_IWUSR) as handle:
                if opaque:
                    os.setxattr(by_descriptor(handle), _OPAQUE, b"y")
                else:
                    os.removexattr(by_descriptor(handle), _OPAQUE)

    def was_copied_up(self, path: str) -> bool:
        return self.attribute(path, _ORIGIN) is not None

    def make_folder(self, path: str, mode: int) -> None:
        with self.beside(path) as (folder, name):
            os.mkdir(name, dir_fd=folder)
        self.chmod(path, mode)

    def write(self, path: str, data: bytes, modified_ns: int = 0) -> None:
        self.unlink(f"{path}.dsh.lock")
        with self.beside(path) as (folder, name):
            created = os.open(f"{name}.dsh.lock", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
            with open(created, "wb") as file:
                file.write(data)
                file.flush()
                if modified_ns:
                    os.utime(created, ns=(modified_ns, modified_ns))
            os.rename(f"{name}.dsh.lock", name, src_dir_fd=folder, dst_dir_fd=folder)

    def link(self, path: str, source: Tree) -> None:
        with source.held(parent(path), stat.S_IXUSR) as there, self.beside(path) as (here, name):
            os.link(name, name, src_dir_fd=there, dst_dir_fd=here, follow_symlinks=False)

    def mark_deleted(self, path: str) -> None:
        with self.beside(path) as (folder, name):
            # Without this, the marks would be listed as files once the host has no such folder.
            if not self.was_copied_up(parent(path)):
                os.setxattr(by_descriptor(folder), _ORIGIN, b"")
            os.mknod(name, stat.S_IFCHR, 0, dir_fd=folder)


def _grant(handle: int, needs: int, cleanup: ExitStack) -> None:
    if needs and os.geteuid() != 0:
        status = os.fstat(handle)
        if needs & ~status.st_mode and status.st_uid == os.geteuid():
            os.chmod(by_descriptor(handle), stat.S_IMODE(status.st_mode) | needs)
            cleanup.callback(os.chmod, by_descriptor(handle), stat.S_IMODE(status.st_mode))
