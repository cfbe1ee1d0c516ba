"""Make the folders that the mounts of a project's caches need."""

import os
import stat
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from ..folders import remove
from .mounts import Kind, Mount


def prepare(mounts: Sequence[Mount], cleanup: ExitStack) -> list[Mount]:
    """Each overlay gets a work folder of its own, because a second mount would empty the first one's."""
    ready = []
    for mount in mounts:
        if mount.kind is Kind.CACHE and mount.text:
            with suppress(FileExistsError):
                os.mkdir(mount.text)
            for inner in mounts:
                if inner.path.startswith(f"{mount.path}/"):
                    _clear_the_way(mount.text, inner.path[len(mount.path) + 1 :].split("/"))
            os.chmod(mount.text, 0o755)
            if mount.layers:
                work = f"{os.path.dirname(mount.text)}/work-{os.urandom(8).hex()}"
                os.mkdir(work, 0o700)
                cleanup.callback(remove, Path(work))
                mount = mount._replace(work=work)
        ready.append(mount)
    return ready


def _clear_the_way(folder: str, names: Sequence[str]) -> None:
    """An earlier command may have left a symlink where bubblewrap is to make a mount point."""
    with ExitStack() as cleanup, suppress(OSError):
        handle = None
        for name in (folder, *names):
            if not stat.S_ISDIR(os.lstat(name, dir_fd=handle).st_mode):
                os.unlink(name, dir_fd=handle)
                break
            handle = os.open(name, os.O_PATH | os.O_NOFOLLOW | os.O_DIRECTORY, dir_fd=handle)
            cleanup.callback(os.close, handle)
            os.chmod(f"/proc/self/fd/{handle}", 0o755)
