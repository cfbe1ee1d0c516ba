"""Read and replace one file."""

from __future__ import annotations

import binascii
import fcntl
import os
import stat
import sys
from contextlib import suppress

from .protocol import Failure, send_data, within_roots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any


def regular_file(job: dict[str, Any]) -> str:
    path = within_roots(job["path"], job)
    if os.path.lexists(path) and not stat.S_ISREG(os.lstat(path).st_mode):
        raise Failure("REMOTE_FILE", f"{path} is not a regular file. Look at it with remote_terminal.")
    return path


def read(job: dict[str, Any]) -> dict[str, Any]:
    path, room = regular_file(job), job["max_bytes"]
    lines: list[bytes] = []
    total, at_line_start, start = 0, True, 0
    with open(path, "rb") as file:
        if b"\0" in file.read(8192):
            raise Failure(
                "REMOTE_FILE", f"{path} is binary, not UTF-8 text. Look at it with remote_terminal."
            )
        file.seek(0)
        for piece in iter(lambda: file.readline(job["max_bytes"]), b""):
            if at_line_start:
                total += 1
                if room > 0 and 0 <= total - job["offset"] < job["limit"]:
                    start = start if lines else file.tell() - len(piece)
                    lines.append(piece)
                    room -= len(piece)
            at_line_start = piece.endswith(b"\n")
        answer = {"path": path, "lines": [line.decode(errors="replace") for line in lines], "total": total}
        if job.get("margin"):
            first = max(0, start - job["margin"])
            for key, at, size in (
                ("before", first, start - first),
                ("after", start + sum(map(len, lines)), job["margin"]),
            ):
                answer[key] = os.pread(file.fileno(), size, at).decode(errors="replace")
    return answer


def fetch(job: dict[str, Any]) -> dict[str, Any]:
    """Send the file's bytes, unless it is missing or too large. Its digest is for `write`."""
    path = regular_file(job)
    if not os.path.exists(path):
        return {"path": path, "size": None}
    with open(path, "rb") as file:
        data = file.read(job["max_bytes"] + 1)
    if len(data) <= job["max_bytes"]:
        send_data("data", data)
    return {"path": path, "size": len(data), "digest": digest(data)}


def digest(data: bytes) -> str:
    import hashlib  # Slow to import, and most calls need none.

    return hashlib.sha256(data).hexdigest()


def write(job: dict[str, Any]) -> dict[str, Any]:
    path = regular_file(job)
    data = job["content"].encode() if "content" in job else binascii.a2b_base64(job["base64"])
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    old = os.stat(path) if os.path.exists(path) else None
    draft = os.path.join(folder, f".dsh-{sys.argv[1]}")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            take_the_place(file, old)
        lock(folder)
        if "digest" in job and not has_digest(path, job["digest"]):
            message = f"{path} changed meanwhile, so nothing was written. Read it again, and retry."
            raise Failure("REMOTE_CHANGED", message)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise
    return {"path": path, "bytes": len(data)}


def take_the_place(draft: IO[bytes], old: os.stat_result | None) -> None:
    """Give it the old file's owner and mode, and put it on the disk, so that a crash can't lose both."""
    draft.flush()
    if old:
        keep_owner(draft.fileno(), old)
        os.fchmod(draft.fileno(), stat.S_IMODE(old.st_mode))
    os.fsync(draft.fileno())


def lock(folder: str) -> None:
    """Until this process ends, so that two calls can't both find a file unchanged."""
    with suppress(OSError):  # NFS locks no folder.
        fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)


def has_digest(path: str, expected: str) -> bool:
    try:
        with open(path, "rb") as file:
            return digest(file.read()) == expected
    except FileNotFoundError:
        return False


def keep_owner(descriptor: int, old: os.stat_result) -> None:
    """Only root can keep the owner, and only a member the group."""
    for owner in (old.st_uid, -1):
        try:
            return os.fchown(descriptor, owner, old.st_gid)
        except OSError:
            continue
    return None


JOBS = {"read": read, "fetch": fetch, "write": write}
