"""Check a sandbox's mounts from outside, before its command may start.

While bubblewrap follows the paths, another command in the same workspace can swap a folder for a symlink,
and so have a secret mounted in, or a protection mounted beside its target.
"""

import os
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from ...errors import Unavailable
from ..policy import Policy
from ..policy.paths import within_any
from .mounts import Kind, Mount

_ESCAPE = re.compile(rb"\\([0-7]{3})")


def verify_mounts(policy: Policy, mounts: Sequence[Mount], first_pid: int) -> None:
    roots = (policy.workspace, *policy.writable)
    checked = [m for m in mounts if m.kind not in (Kind.SYMLINK, Kind.FILE) and within_any(m.path, roots)]
    # Where a root is the right folder, it is mounted. A path in it can be the right file without that.
    in_doubt = {mount.path for mount in checked if mount.path not in roots or mount.kind is Kind.OVERLAY}
    devices = mount_points(first_pid) if in_doubt else {}
    overlays = [devices.get(mount.path) for mount in checked if mount.kind is Kind.OVERLAY]
    for mount in checked:
        absent = mount.path in in_doubt and mount.path not in devices
        from_host = mount.kind in (Kind.READ_ONLY_BIND, Kind.BIND) and devices.get(mount.path) not in overlays
        if absent or (from_host and not _is_same_file(mount.path, first_pid)):
            raise Unavailable(f"{mount.path} changed while the sandbox was being set up.", "Try again.")


def mount_points(pid: int) -> Mapping[str, bytes]:
    """The device at each of a process's mount points."""
    return _parse_mounts(Path(f"/proc/{pid}/mountinfo").read_bytes())


@lru_cache(maxsize=8)  # A lasting sandbox's table is read before each command, and seldom changes.
def _parse_mounts(table: bytes) -> dict[str, bytes]:
    rows = [line.split(b" ") for line in table.split(b"\n") if line]
    return {os.fsdecode(_ESCAPE.sub(lambda octal: bytes([int(octal[1], 8)]), row[4])): row[2] for row in rows}


def _is_same_file(path: str, pid: int) -> bool:
    try:
        descriptor = os.open(path, os.O_PATH)
        try:
            through_no_link = os.readlink(f"/proc/self/fd/{descriptor}") == path
            return through_no_link and os.path.samestat(
                os.fstat(descriptor), os.stat(f"/proc/{pid}/root{path}")
            )
        finally:
            os.close(descriptor)
    except OSError:
        return False
