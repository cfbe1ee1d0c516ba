"""Background jobs, which outlive the connection.

Each has a folder, and a keeper process that is its parent. The keeper writes the log and listens at a named
pipe. No process id is stored: a job runs if its pipe has a reader, and it is killed by asking its keeper.
"""

from __future__ import annotations

import json
import os
import select
import signal
import sys
import time
from contextlib import suppress

from .commands import NO_BASH, Output, detach, exit_code, folder_of, signal_all, start_bash, started_by
from .protocol import Failure, locate, portable, send_data

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VERSION = 1
STORE = "~/.local/state/dsh-sandbox/jobs"
PART_BYTES = 4 << 20
"""The log is kept in parts, named by where they start. The first part stays, and the last two."""
KEPT_JOBS = 50
GRACE_SECONDS = 3


def start(job: dict[str, Any]) -> dict[str, Any]:
    cwd, store = folder_of(job), locate(STORE, None)
    os.makedirs(store, 0o700, exist_ok=True)
    prune(store)
    name = f"j{os.urandom(4).hex()}"  # With the letter, nothing takes it for a number.
    # Under its own name, a folder always has a record and a pipe with a reader.
    draft, folder = os.path.join(store, f".{name}"), os.path.join(store, name)
    os.mkdir(draft, 0o700)
    record = {
        "version": VERSION,
        "command": job["command"],
        "prints_settings": job["prints_settings"],
        "workdir": portable(cwd),
        "started": time.time(),
        "machine": os.uname().nodename,
    }
    save(f"{draft}/job.json", record)
    os.mkfifo(f"{draft}/control", 0o600)
    control = os.open(f"{draft}/control", os.O_RDWR)
    os.rename(draft, folder)
    if os.fork() == 0:
        try:
            detach()
            keep(job, folder, control)
        finally:
            os._exit(0)
    os.close(control)
    return {"job": name}


def save(path: str, value: object) -> None:
    with open(f"{path}.new", "w") as file:
        json.dump(value, file)
    os.replace(f"{path}.new", path)


class Log:
    def __init__(self, folder: str) -> None:
        self._folder, self._size = folder, 0

    def write(self, data: bytes) -> None:
        while data:
            start = self._size - self._size % PART_BYTES
            room = start + PART_BYTES - self._size
            # On a full disk the output is lost, and the job goes on.
            with suppress(OSError):
                if start == self._size > 2 * PART_BYTES:
                    os.unlink(f"{self._folder}/log.{start - 2 * PART_BYTES}")
            with suppress(OSError), open(f"{self._folder}/log.{start}", "ab") as file:
                file.write(data[:room])
            self._size += len(data[:room])
            data = data[room:]


def keep(job: dict[str, Any], folder: str, control: int) -> None:
    """Bash is waited for only at the end, so that its id stays its own for as long as it is signalled."""
    output, log = Output(), Log(folder)
    child = start_bash(job, output, output)
    sources: list[Any] = [control, output]
    deadline, pause = None, 0.05
    while deadline is None or (time.monotonic() < deadline and (output in sources or started_by(child))):
        ready = select.select(sources, [], [], 0.05 if deadline else None if output in sources else pause)[0]
        if control in ready:
            sources.remove(control)
            deadline = time.monotonic() + GRACE_SECONDS
            signal_all(child, signal.SIGTERM)
        if output in ready:
            data = output.read()
            if data is None:
                sources.remove(output)
            else:
                log.write(data)
        if output not in sources and deadline is None:
            if started_by(child):  # As after `nohup job > log 2>&1 &`.
                pause = min(2 * pause, 1)
                continue
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                break
    else:
        signal_all(child, signal.SIGKILL)
        status = os.waitpid(child, 0)[1]
    if not output.has_begun and deadline is None:
        log.write(NO_BASH.encode())
    code = exit_code(status) if output.has_begun or deadline else 126
    ending = {"state": "killed" if deadline else "exited", "exit_code": code, "ended": time.time()}
    save(f"{folder}/end.json", ending)


def tell_keeper(folder: str, word: bytes = b"") -> bool:
    """Whether the keeper lives."""
    try:
        with open(os.open(f"{folder}/control", os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as pipe:
            pipe.write(word)
    except OSError:
        return False
    return True


def describe(folder: str) -> dict[str, Any]:
    name = os.path.basename(folder)
    try:
        with open(f"{folder}/job.json") as file:
            record = json.load(file)
    except (FileNotFoundError, ValueError):
        message = f"There is no job {name}. Leave job out to list them."
        raise Failure("REMOTE_UNKNOWN_JOB", message) from None
    if record["version"] > VERSION:
        raise Failure("REMOTE_UNSUPPORTED", f"A newer dsh-sandbox started the job {name}. Update this one.")
    # Asked first, since a keeper records the end before it goes.
    state = "running" if tell_keeper(folder) else "lost"
    if state == "lost" and record["machine"] != os.uname().nodename:
        state = "elsewhere"  # Machines can share a home, but not a pipe.
    found = {**record, "job": name, "state": state, "ended": time.time() if state == "running" else None}
    with suppress(FileNotFoundError, ValueError), open(f"{folder}/end.json") as file:
        found.update(json.load(file))
    return found


def all_in(store: str) -> list[dict[str, Any]]:
    """The newest first, and none that a newer version started."""
    found = []
    for name in os.listdir(store) if os.path.isdir(store) else ():
        with suppress(Failure, OSError):
            found += [describe(os.path.join(store, name))] if name[0] != "." else []
    return sorted(found, key=lambda each: -each["started"])


def prune(store: str) -> None:
    over = [each for each in all_in(store) if each["state"] not in ("running", "elsewhere")]
    for each in sorted(over, key=lambda each: -(each["ended"] or each["started"]))[KEPT_JOBS:]:
        folder = os.path.join(store, each["job"])
        with suppress(OSError):
            for name in os.listdir(folder):
                os.unlink(os.path.join(folder, name))
            os.rmdir(folder)


def list_jobs(job: dict[str, Any]) -> dict[str, Any]:
    return {"jobs": all_in(locate(STORE, None))}


def look(job: dict[str, Any]) -> dict[str, Any]:
    """Kill the job or wait for it, if asked to, and then send a window of its log."""
    folder = os.path.join(locate(STORE, None), job["job"])
    describe(folder)
    deadline = time.monotonic() + job["wait"]
    if job["kill"] and tell_keeper(folder, b"k"):
        deadline += GRACE_SECONDS + 2
    while time.monotonic() < deadline and tell_keeper(folder):
        if select.select([sys.stdin], [], [], 0.02)[0]:
            raise Failure("REMOTE_INTERRUPTED", "The caller has gone.")
    return {**describe(folder), **send_window(folder, job["offset"], job["bytes"], job["margin"])}


def send_window(folder: str, offset: int | None, count: int, margin: int) -> dict[str, Any]:
    """So many bytes from `offset` on, or else the last ones, with a margin on each side."""
    parts = {}
    for name in os.listdir(folder):
        with suppress(FileNotFoundError):
            if name.startswith("log."):
                parts[int(name[4:])] = os.open(f"{folder}/{name}", os.O_RDONLY)
    ends = {start: start + os.fstat(part).st_size for start, part in parts.items()}
    size = max(ends.values(), default=0)
    wanted = max(0, size - count) if offset is None else min(offset, size)
    # Where that part is gone, go on with the next.
    at = min((max(start, wanted) for start in parts if ends[start] > wanted), default=size)
    first = at
    for start in sorted(parts, reverse=True):
        if start <= first <= ends[start]:
            first = max(start, at - margin)
    end = first
    for start in sorted(parts):
        if start <= end < ends[start]:
            data = os.pread(parts[start], min(ends[start], at + count + margin) - end, end - start)
            send_data("data", data)
            end += len(data)
    return {"size": size, "offset": at, "window_start": first}


JOBS = {"start": start, "list_jobs": list_jobs, "look": look}
