"""Lock, measure and remove the folders in which commands have written."""

import fcntl
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .policy.paths import system_program


@contextmanager
def locked(folder: Path, how: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Among threads and processes. With LOCK_NB, raises BlockingIOError if another has the lock."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        try:
            yield
        finally:
            # Closing is not enough while another thread's child holds a copy between fork and exec.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
    finally:
        os.close(descriptor)


def disk_use(folder: Path) -> int:
    total, pending = 0, [str(folder)]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                status, is_folder = entry.stat(follow_symlinks=False), entry.is_dir(follow_symlinks=False)
                total += status.st_blocks * 512 // (1 if is_folder else status.st_nlink)
                pending += [entry.path] * is_folder
    return total


def remove(folder: Path) -> None:
    """A folder of ours with all in it, also an overlay's work folder."""
    with suppress(OSError):
        os.rmdir(folder / "work")  # The kernel makes it with mode 000.
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        # A command can leave folders with any mode, nested to any depth.
        for program, *options in (("chmod", "-R", "u+rwX"), ("rm", "-rf")):
            subprocess.run([system_program(program) or program, *options, folder], capture_output=True)
