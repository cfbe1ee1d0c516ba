"""Compile the list of refused system calls to a seccomp filter. No I/O."""

import errno
import struct
from functools import cache

# Each machine's audit identifier; the order is that of the numbers in the tables below.
_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}

_REFUSED = {
    # The kernel's key rings are shared with the host.
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    # Other processes' memory.
    "ptrace": (101, 117),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "pidfd_getfd": (438, 438),
    # Mounts and namespaces.
    "mount": (165, 40),
    "umount2": (166, 39),
    "pivot_root": (155, 41),
    "chroot": (161, 51),
    "setns": (308, 268),
    "open_tree": (428, 428),
    "move_mount": (429, 429),
    "fsopen": (430, 430),
    "fsconfig": (431, 431),
    "fsmount": (432, 432),
    "fspick": (433, 433),
    "mount_setattr": (442, 442),
    "open_by_handle_at": (304, 265),
    # Large parts of the kernel that no ordinary job needs.
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "syslog": (103, 116),
    "acct": (163, 89),
    "quotactl": (179, 60),
    "init_module": (175, 105),
    "finit_module": (313, 273),
    "delete_module": (176, 106),
    "kexec_load": (246, 104),
    "kexec_file_load": (320, 294),
    "reboot": (169, 142),
    "swapon": (167, 224),
    "swapoff": (168, 225),
}
# A filter cannot see what these are asked to do. Callers fall back when told that they don't exist.
_ABSENT = {
    "clone3": (435, 435),
    "io_uring_setup": (425, 425),
    "io_uring_enter": (426, 426),
    "io_uring_register": (427, 427),
}
_OTHERS = {
    "clone": (56, 220),
    "unshare": (272, 97),
    "ioctl": (16, 29),
    "socket": (41, 198),
    "prlimit64": (302, 261),
    "exit_group": (231, 94),
}

_CLONE_NEWUSER = 0x10000000
_TYPING_IOCTLS = (0x5412, 0x541C)  # TIOCSTI, TIOCLINUX
_SOCKET_FAMILIES = (1, 2, 10, 16)  # Unix, IPv4, IPv6, netlink. VSOCK, for one, ignores network namespaces.
_X32_BIT = 0x40000000

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24  # offsets in seccomp_data


def _step(code: int, value: int, *, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", code, skip_if_true, skip_if_false, value)


def _fail(error: int) -> bytes:
    return _step(_RETURN, 0x00050000 | error)


_ALLOW = _step(_RETURN, 0x7FFF0000)


def _when(test: int, value: int, *steps: bytes) -> bytes:
    body = b"".join(steps)
    return _step(test, value, skip_if_false=len(body) // len(_ALLOW)) + body


def supports(machine: str) -> bool:
    return machine in _ARCHITECTURES


def number(name: str, machine: str) -> int:
    return (_REFUSED | _ABSENT | _OTHERS)[name][list(_ARCHITECTURES).index(machine)]


@cache
def compile_filter(machine: str) -> bytes:
    def on(name: str, *steps: bytes) -> bytes:
        return _when(_IF_EQUAL, number(name, machine), *steps)

    refuse = _fail(errno.EPERM)
    no_new_user = (_step(_LOAD, _FIRST_ARGUMENT), _when(_IF_ANY_BIT, _CLONE_NEWUSER, refuse), _ALLOW)
    no_typing = [_when(_IF_EQUAL, request, refuse) for request in _TYPING_IOCTLS]
    known_families = [_when(_IF_EQUAL, family, _ALLOW) for family in _SOCKET_FAMILIES]
    return b"".join(
        [
            # The 32-bit calling conventions have other numbers, and would slip past the list.
            _step(_LOAD, _ARCHITECTURE),
            _step(_IF_EQUAL, _ARCHITECTURES[machine], skip_if_true=1),
            _fail(errno.ENOSYS),
            _step(_LOAD, _NUMBER),
            _when(_IF_AT_LEAST, _X32_BIT, _fail(errno.ENOSYS)),
            *(on(name, refuse) for name in _REFUSED),
            *(on(name, _fail(errno.ENOSYS)) for name in _ABSENT),
            on("clone", *no_new_user),
            on("unshare", *no_new_user),
            on("ioctl", _step(_LOAD, _SECOND_ARGUMENT), *no_typing, _ALLOW),
            on("socket", _step(_LOAD, _FIRST_ARGUMENT), *known_families, _fail(errno.EAFNOSUPPORT)),
            _ALLOW,
        ]
    )
