"""Write files that must be whole after a crash, and rename without ever destroying one."""

import ctypes
import errno
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

# Beyond this, syncing the whole file system is quicker than syncing each file.
FEW_TO_SYNC = 100
_NO_REPLACE, _EXCHANGE = 1, 2


def write_synced(path: Path, text: str) -> None:
    draft = path.with_suffix(".new")
    with open(draft, "w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync(path.parent)


def sync(path: Path | str, *, whole_file_system: bool = False) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if not whole_file_system:
            os.fsync(descriptor)
        elif ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise _last_error()
    finally:
        os.close(descriptor)


def sync_all(paths: Sequence[Path]) -> None:
    """They are on one file system."""
    many = len(paths) > FEW_TO_SYNC
    for path in paths[:1] if many else paths:
        sync(path, whole_file_system=many)


def append_line(path: Path, value: object) -> None:
    """The line break comes first, so a line that was cut short does not spoil the next."""
    with open(path, "a", encoding="utf-8") as file:
        file.write(f"\n{json.dumps(value)}")


def read_lines(path: Path) -> Iterator[Any]:
    with suppress(FileNotFoundError), open(path, "rb") as file:
        for line in file:
            with suppress(ValueError):
                yield json.loads(line)


def rename_to_free_name(folder: int, old: str, new: str) -> None:
    """Raises FileExistsError if the name is taken."""
    if not _rename(folder, old, new, _NO_REPLACE):
        with suppress(FileNotFoundError):
            os.lstat(new, dir_fd=folder)
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
        os.rename(old, new, src_dir_fd=folder, dst_dir_fd=folder)


def exchange(folder: int, one: str, other: str) -> bool:
    """False if the file system can't, as NFS."""
    return _rename(folder, one, other, _EXCHANGE)


def _rename(folder: int, old: str, new: str, flags: int) -> bool:
    call = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)  # musl may lack it.
    if call and call(folder, os.fsencode(old), folder, os.fsencode(new), flags) == 0:
        return True
    if call and ctypes.get_errno() not in (errno.EINVAL, errno.ENOSYS):
        raise _last_error()
    return False


def _last_error() -> OSError:
    return OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
