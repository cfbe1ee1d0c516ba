"""Carry out a write's steps, or take them back from whatever point they reached.

A file is swapped with its new version, and only then compared with what it should have held. So no save
can slip in between the look and the write. What is swapped out waits in one staging folder until the end.
"""

import contextlib
import ctypes
import errno
import os
import shutil
from collections.abc import Sequence

from ..project.text import read_bytes
from .steps import Folder, Move, Step, Write, outcome, relocated

_AT_FDCWD, _RENAME_NOREPLACE, _RENAME_EXCHANGE = -100, 1, 2
_renameat2 = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)


class Changed(ValueError):
    def __init__(self, path: str) -> None:
        super().__init__(f"{path} has changed since it was read")


def perform(steps: Sequence[Step], staging: str) -> None:
    """Raises OSError or ValueError, after which the caller must `take_back`."""
    os.mkdir(staging, 0o700)
    _write_new(f"{staging}/.gitignore", b"*\n")
    slots = [(step, f"{staging}/{number}") for number, step in enumerate(steps)]
    for step, slot in slots:
        if isinstance(step, Write) and step.after is not None:
            _write_new(slot, step.after)
    for step, slot in slots:
        match step:
            case Write():
                _write(step, slot)
            case Move(path, to):
                _move(path, to)
            case Folder(path, exists_after):
                _set_folder(path, exists_after)
    # An editor that had a file open writes to the version that was swapped out.
    for step, slot in slots:
        if isinstance(step, Write) and step.before is not None and content(slot) != step.before:
            raise Changed(step.path)


def is_complete(steps: Sequence[Step], staging: str) -> bool:
    """Whether every file is as the steps would leave it, and no save lies in the staging folder."""
    for number, step in enumerate(steps):
        if isinstance(step, Write) and content(f"{staging}/{number}") not in (None, step.before, step.after):
            return False
        if isinstance(step, Move) and not os.path.lexists(relocated(step.to, _moves(steps[number + 1 :]))):
            return False
    return all(content(path) == data for path, data in outcome(steps).items())


def _moves(steps: Sequence[Step]) -> list[Move]:
    return [step for step in steps if isinstance(step, Move)]


def take_back(steps: Sequence[Step], staging: str) -> list[str]:
    """Goes by what is on disk, so it can be interrupted and run again. Raises OSError.

    Returns the files that someone has saved over our version. They are left as they are.
    """
    saved: list[str] = []
    if not os.path.isdir(staging):
        os.mkdir(staging, 0o700)
    for number, step in reversed(list(enumerate(steps))):
        match step:
            case Write() if not _unwrite(step, f"{staging}/{number}"):
                saved.append(step.path)
            case Move(path, to) if os.path.lexists(to) and not os.path.lexists(path):
                _move(to, path)
            case Folder(path, exists_after):
                _set_folder(path, not exists_after)
    return saved


def clear(staging: str) -> None:
    shutil.rmtree(staging, ignore_errors=True)


def content(path: str) -> bytes | None:
    """None unless there is a file that could be source."""
    try:
        return read_bytes(path)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def _write(step: Write, slot: str) -> None:
    if step.before is None:
        if step.mode is not None:
            os.chmod(slot, step.mode)
        _move(slot, step.path)
        return
    if content(step.path) != step.before:
        raise Changed(step.path)
    if not os.stat(step.path).st_mode & 0o222 or not os.access(step.path, os.W_OK):
        raise ValueError(f"{step.path} is read-only")
    if step.after is None:
        _move(step.path, slot)
    else:
        _copy_status(step.path, slot)
        _swap(slot, step.path)


def _unwrite(step: Write, slot: str) -> bool:
    now, aside = content(step.path), content(slot)
    if now != step.after:
        was_written = aside == step.before and (now is not None or step.before is not None)
        return now == step.before or not was_written
    if step.before is None:
        if aside is None:
            _move(step.path, slot)
        return True
    if step.after is None:
        if os.path.lexists(slot):
            _move(slot, step.path)
        return True
    if aside is None or aside == step.after:
        # The old version is gone from the staging folder, but the journal has it too.
        _write_new(f"{slot}.part", step.before)
        _copy_status(step.path, f"{slot}.part")
        os.replace(f"{slot}.part", slot)
    _swap(slot, step.path)
    if content(slot) == step.after:
        return True
    _swap(slot, step.path)
    return False


def _set_folder(path: str, exists: bool) -> None:
    if exists:
        os.makedirs(path, exist_ok=True)
        return
    # Left behind, its compiled files would keep the folder, and Python would import that as a package.
    with contextlib.suppress(OSError):
        if os.listdir(path) == ["__pycache__"]:
            shutil.rmtree(f"{path}/__pycache__")
        os.rmdir(path)


def _write_new(path: str, data: bytes) -> None:
    with open(path, "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _copy_status(path: str, copy: str) -> None:
    status = os.stat(path)
    # Only root may give a file away. Owner before mode: changing the owner clears the setuid bits.
    with contextlib.suppress(PermissionError):
        os.chown(copy, status.st_uid, status.st_gid)
    shutil.copystat(path, copy)
    os.utime(copy)


def _move(path: str, to: str) -> None:
    if os.path.lexists(to):
        raise FileExistsError(errno.EEXIST, "It already exists", to)
    if not _rename(path, to, _RENAME_NOREPLACE):
        os.rename(path, to)


def _swap(slot: str, path: str) -> None:
    if not _rename(slot, path, _RENAME_EXCHANGE):
        # In two steps. Between them, a save that replaces the file would be missed.
        with contextlib.suppress(FileNotFoundError):
            os.unlink(f"{slot}.old")
        try:
            os.link(path, f"{slot}.old")
        except OSError:
            shutil.copy2(path, f"{slot}.old")
        os.replace(slot, path)
        os.replace(f"{slot}.old", slot)


def _rename(path: str, to: str, flag: int) -> bool:
    """False where the system or the file system has no such rename."""
    if _renameat2 and _renameat2(_AT_FDCWD, os.fsencode(path), _AT_FDCWD, os.fsencode(to), flag) == 0:
        return True
    number = ctypes.get_errno() if _renameat2 else errno.ENOSYS
    if number not in (errno.ENOSYS, errno.EINVAL, errno.EOPNOTSUPP):
        raise OSError(number, os.strerror(number), to)
    return False
