"""Read and write single files in folders where a command may have left any symlink, pipe or mode."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from ..policy.protected_files import files_in
from ..policy.repositories import MAX_WATCHED_BYTES


class Version(NamedTuple):
    mode: int
    """With the file's type. 0 for what is neither a symlink nor a small file that can be read."""
    text: str = ""
    """The content, or a link's target, as `os.fsdecode` gives it."""

    @property
    def content(self) -> bytes:
        return os.fsencode(self.text)

    @property
    def git_mode(self) -> str:
        return "120000" if stat.S_ISLNK(self.mode) else "100755" if self.mode & stat.S_IXUSR else "100644"

    @property
    def digest(self) -> str:
        return hashlib.sha256(os.fsencode(f"{self.mode and self.git_mode} {self.text}")).hexdigest()


OTHER = Version(0)


@contextmanager
def folder_of(path: str, *, make: bool = False) -> Iterator[int]:
    """A handle on the folder that holds a path, reached through no symlink. `make` clears the way to it."""
    with ExitStack() as cleanup:
        handle = os.open("/", os.O_PATH)
        cleanup.callback(os.close, handle)
        for name in path.split("/")[1:-1]:
            if make and not _is_folder(name, handle):
                _open_up(handle, stat.S_IRWXU, cleanup)
                _move_aside(name, handle)
                os.mkdir(name, dir_fd=handle)
            handle = os.open(name, os.O_PATH | os.O_NOFOLLOW | os.O_DIRECTORY, dir_fd=handle)
            cleanup.callback(os.close, handle)
            _open_up(handle, stat.S_IXUSR, cleanup)
        _open_up(handle, stat.S_IRWXU if make else 0, cleanup)
        yield handle


def _open_up(handle: int, needs: int, cleanup: ExitStack) -> None:
    status, path = os.fstat(handle), f"/proc/self/fd/{handle}"
    if needs & ~status.st_mode and status.st_uid == os.geteuid() != 0:
        os.chmod(path, stat.S_IMODE(status.st_mode) | needs)
        cleanup.callback(os.chmod, path, stat.S_IMODE(status.st_mode))


def _is_folder(name: str, handle: int) -> bool:
    with suppress(FileNotFoundError):
        return stat.S_ISDIR(os.lstat(name, dir_fd=handle).st_mode)
    return False


def _move_aside(name: str, handle: int) -> None:
    with suppress(FileNotFoundError):
        os.rename(name, f"{name:.200}.refused-{os.urandom(4).hex()}", src_dir_fd=handle, dst_dir_fd=handle)


def read(path: str) -> Version | None:
    """None if nothing is there."""
    try:
        with folder_of(path) as handle:
            name = os.path.basename(path)
            status = os.lstat(name, dir_fd=handle)
            if stat.S_ISLNK(status.st_mode):
                return Version(status.st_mode, os.readlink(name, dir_fd=handle))
            if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_WATCHED_BYTES:
                return OTHER
            with open(
                os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=handle), "rb"
            ) as file:
                return Version(status.st_mode, os.fsdecode(file.read(MAX_WATCHED_BYTES + 1)))
    except FileNotFoundError:
        return None
    except OSError:
        return OTHER if os.path.lexists(path) else None


def read_all(path: str) -> dict[str, Version]:
    """The file at a path, or those below it."""
    if (version := read(path)) is None:
        return {}
    if version != OTHER or os.path.realpath(path) != path:
        return {path: version}
    return {each: found for each in files_in(path) if (found := read(each))}


def write(path: str, version: Version | None) -> None:
    """Make a path hold this version, or nothing. What can't be read as a version is moved aside."""
    name, draft = os.path.basename(path), f".dsh-sandbox-{os.urandom(4).hex()}"
    with folder_of(path, make=True) as handle:
        if read(path) == OTHER:
            _move_aside(name, handle)
        if version is None:
            with suppress(FileNotFoundError):
                os.unlink(name, dir_fd=handle)
            return
        if stat.S_ISLNK(version.mode):
            os.symlink(version.text, draft, dir_fd=handle)
        else:
            with open(
                os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=handle), "wb"
            ) as file:
                file.write(version.content)
                os.fchmod(file.fileno(), stat.S_IMODE(version.mode))
        os.rename(draft, name, src_dir_fd=handle, dst_dir_fd=handle)
