"""Mount symlinks over files in a sandbox that is set up, which bubblewrap can't do.

Only a process with one thread can enter a namespace, so this file is also run as a script.
Arguments: PID LINK PATH [LINK PATH]...
"""

import ctypes
import fcntl
import os
import sys

TYPE_CHECKING = False  # Importing typing would double the script's time.
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..policy.model import ConfigCopy

_OPEN_TREE, _MOVE_MOUNT = 428, 429
_NS_GET_USERNS = 0xB701
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _OPEN_TREE_CLONE, _MOVE_MOUNT_F_EMPTY_PATH = -100, 0x100, 1, 4


def mount(copies: "Sequence[ConfigCopy]", first_pid: int) -> None:
    """Where this fails, the files stay read-only, as bubblewrap mounted them."""
    import subprocess

    if pairs := [path for each in copies for path in (each.link, each.path)]:
        script = [sys.executable, "-I", "-S", __file__, str(first_pid), *pairs]
        subprocess.run(script, stdin=subprocess.DEVNULL, capture_output=True, cwd="/", env={})


def _main(pid: str, *pairs: str) -> int:
    libc = ctypes.CDLL(None)

    def call(*arguments: int | bytes) -> int:
        return int(
            libc.syscall(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments))
        )

    mounts = os.open(f"/proc/{pid}/ns/mnt", os.O_RDONLY)
    if libc.setns(fcntl.ioctl(mounts, _NS_GET_USERNS), 0) or libc.setns(mounts, 0):
        return 1
    for link, path in zip(pairs[::2], pairs[1::2], strict=True):
        tree = call(_OPEN_TREE, _AT_FDCWD, os.fsencode(link), _OPEN_TREE_CLONE | _AT_SYMLINK_NOFOLLOW)
        if call(_MOVE_MOUNT, tree, b"", _AT_FDCWD, os.fsencode(path), _MOVE_MOUNT_F_EMPTY_PATH):
            return 1
        os.close(tree)
    return 0


if __name__ == "__main__":
    # At once, since Python must load nothing more from the sandbox's files.
    os._exit(_main(*sys.argv[1:]))
