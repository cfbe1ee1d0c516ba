"""A Landlock ruleset that closes every Unix socket made outside the sandbox.

A read-only mount does not stop `connect`. The ruleset is made here and enforced by the sandbox's first
process, because a process under Landlock can no longer mount.
"""

import ctypes
import os
import struct
from functools import cache

_CREATE_RULESET, _ADD_RULE = 444, 445
_ASK_VERSION = 1
_PATH_BENEATH = 1
_REFER, _RESOLVE_UNIX = 1 << 13, 1 << 16
_SCOPE_ABSTRACT_SOCKETS = 1
_FIRST_VERSION_WITH_SOCKETS = 9


@cache
def libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _syscall(*arguments: int | bytes | None) -> int:
    result = int(libc().syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def closes_sockets() -> bool:
    try:
        return _syscall(_CREATE_RULESET, None, 0, _ASK_VERSION) >= _FIRST_VERSION_WITH_SOCKETS
    except OSError:
        return False


def open_ruleset() -> int:
    """A descriptor that the caller must close."""
    handled = struct.pack("=QQQ", _REFER | _RESOLVE_UNIX, 0, _SCOPE_ABSTRACT_SOCKETS)
    root = os.open("/", os.O_PATH)
    try:
        ruleset = _syscall(_CREATE_RULESET, handled, len(handled), 0)
        # Any ruleset forbids moving a file to another folder, unless it says otherwise.
        _syscall(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", _REFER, root), 0)
    finally:
        os.close(root)
    return ruleset
