"""Change the mounts of a sandbox that is running, which bubblewrap can't do.

Only a process with one thread can enter a namespace, so this file is also run as a script. It follows no
symlink in the sandbox, where a command may be swapping folders meanwhile.
"""

import ctypes
import errno
import fcntl
import marshal
import os
import stat
import sys

TYPE_CHECKING = False  # Importing typing would double the script's time.
if TYPE_CHECKING:
    from collections.abc import Sequence

    Step = tuple[str, str, str, bool]
    """An action, its path, a file's content or a link's target, and whether it may make its mount point."""

LOCK = "lock"
"""Make what is there read-only."""
PIN = "pin"
"""Mount what is there on itself, so that it can't be renamed."""
SHOW, SHARE = "show", "share"
"""Bring the host's path in, read-only or writable."""
TEXT, PROGRAM, SYMLINK, DENY, EMPTY = "text", "program", "symlink", "deny", "empty"
"""Mount a thing of ours over what is there."""
UNMOUNT, DELETE = "unmount", "delete"
REFRESH = "refresh"
"""Make an overlay forget what it has seen of the layer below."""

_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442
_NS_GET_USERNS, _NS_GET_PARENT, _NEW_MOUNT_NAMESPACE = 0xB701, 0xB702, 0x20000
_EMPTY_PATH, _RECURSIVE, _CLONE, _BOTH_EMPTY_PATHS = 0x1000, 0x8000, 1, 0x44
_READ_ONLY, _NO_SUID, _NO_DEVICES, _REMOUNT, _DETACH_NO_FOLLOW = 1, 2, 4, 32, 10
_PRIVATE = 1 << 18
# Covered in this process alone. No source lies there.
_SCRATCH = "/proc"

_libc = ctypes.CDLL(None, use_errno=True)


def apply(first_pid: int, steps: "Sequence[Step]") -> dict[str, str]:
    """Returns each path at which a step failed, with the cause. A path that is gone is no failure."""
    import subprocess

    if not steps:
        return {}
    done = subprocess.run(
        [sys.executable, "-I", "-S", __file__, str(first_pid)],
        input=marshal.dumps([tuple(step) for step in steps]),
        capture_output=True,
        cwd="/",
        env={},
    )
    if done.returncode:
        return {step[1]: done.stderr.decode(errors="replace").strip()[-200:] for step in steps}
    failures: dict[str, str] = marshal.loads(done.stdout)
    return failures


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _syscall(*arguments: int | bytes) -> int:
    return _checked(_libc.syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)))


def _open(path: str, start: int | None = None) -> int:
    handle = os.open("/", os.O_PATH) if start is None else os.dup(start)
    for name in filter(None, path.split("/")):
        try:
            inner = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=handle)
        finally:
            os.close(handle)
        handle = inner
    return handle


def _clone(path: str, add: int = 0, remove: int = 0) -> int:
    """A mount of the path that is attached nowhere yet."""
    handle = _open(path)
    try:
        tree = _syscall(_OPEN_TREE, handle, b"", _CLONE | _EMPTY_PATH | _RECURSIVE)
    finally:
        os.close(handle)
    change = b"".join(each.to_bytes(8, sys.byteorder) for each in (add, remove, _PRIVATE, 0))
    _syscall(_MOUNT_SETATTR, tree, b"", _EMPTY_PATH | (0 if remove else _RECURSIVE), change, len(change))
    return tree


def _source(action: str, path: str, text: str, scratch: str) -> int:
    closed = _READ_ONLY | _NO_SUID | _NO_DEVICES
    if action in (SHOW, SHARE):
        return _clone(path, closed if action == SHOW else closed - _READ_ONLY)
    if action == DENY:
        return _clone(os.devnull, closed)
    if action == SYMLINK:
        os.symlink(text, scratch)
    elif action == EMPTY:
        os.mkdir(scratch, 0o555)
    else:
        with open(scratch, "wb") as file:
            file.write(os.fsencode(text))
        os.chmod(scratch, 0o555 if action == PROGRAM else 0o444)
    return _clone(scratch, closed)


def _make_mount_point(path: str, is_folder: bool) -> None:
    """In a private folder, even one that is read-only for commands."""
    missing: list[str] = []
    while not os.path.lexists(path):
        path, name = os.path.split(path)
        missing.insert(0, name)
    if missing:
        handle = _clone(path, remove=_READ_ONLY)
        for depth, name in enumerate(missing, 1):
            if is_folder or depth < len(missing):
                os.mkdir(name, 0o755, dir_fd=handle)
            else:
                os.mknod(name, stat.S_IFREG | 0o444, dir_fd=handle)
            # The clone lives as long as its first descriptor, which is therefore left open.
            handle = _open(name, handle)


def _take(step: "Step", source: int | None) -> None:
    action, path, _, may_create = step
    if action in (UNMOUNT, DELETE):
        folder, name = os.path.split(path)
        os.fchdir(handle := _open(folder))
        os.close(handle)
        while not _libc.umount2(os.fsencode(name), _DETACH_NO_FOLLOW):
            pass
        if action == DELETE:
            os.unlink(name, dir_fd=_clone(folder, remove=_READ_ONLY))
    elif action == REFRESH:
        _checked(_libc.mount(None, os.fsencode(path), None, _REMOUNT | _NO_SUID | _NO_DEVICES, None))
    else:
        if source is None:
            source = _clone(path, _READ_ONLY if action == LOCK else 0)
        if may_create:
            _make_mount_point(path, stat.S_ISDIR(os.fstat(source).st_mode))
        _syscall(_MOVE_MOUNT, source, b"", handle := _open(path), b"", _BOTH_EMPTY_PATHS)
        os.close(handle)
        os.close(source)


def _outermost_owner(mount_namespace: int) -> int:
    """With an old bubblewrap there are two user namespaces, and only the outer may refresh an overlay."""
    owner, ours = fcntl.ioctl(mount_namespace, _NS_GET_USERNS), os.stat("/proc/self/ns/user")
    while not os.path.samestat(os.fstat(parent := fcntl.ioctl(owner, _NS_GET_PARENT)), ours):
        owner = parent
    return owner


def _main(pid: str) -> dict[str, str]:
    import resource

    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    steps: list[Step] = marshal.loads(sys.stdin.buffer.read())
    inside, failures, sources = os.open(f"/proc/{pid}/ns/mnt", os.O_RDONLY), {}, {}
    # In the sandbox's user namespace we may copy the host's mounts, and make the sources from those.
    _checked(_libc.setns(_outermost_owner(inside), 0))
    _checked(_libc.unshare(_NEW_MOUNT_NAMESPACE))
    _checked(_libc.mount(b"tmpfs", os.fsencode(_SCRATCH), b"tmpfs", 0, None))

    def note(error: OSError, path: str) -> None:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR) or os.path.lexists(path):
            failures[path] = str(error.strerror)

    for number, (action, path, text, _) in enumerate(steps):
        try:
            own = action not in (LOCK, PIN, UNMOUNT, DELETE, REFRESH)
            sources[number] = _source(action, path, text, f"{_SCRATCH}/{number}") if own else None
        except OSError as error:
            note(error, path)
    _checked(_libc.setns(inside, 0))  # From here on, Python must load nothing more.
    for number, source in sources.items():
        try:
            _take(steps[number], source)
        except OSError as error:
            note(error, steps[number][1])
    return failures


if __name__ == "__main__":
    try:
        os.write(1, marshal.dumps(_main(sys.argv[1])))
    except OSError as fault:
        os.write(2, os.fsencode(str(fault)))
        os._exit(1)
    os._exit(0)
