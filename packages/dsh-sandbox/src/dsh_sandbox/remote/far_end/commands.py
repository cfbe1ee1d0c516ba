"""Run a command in a login shell, and pass its output on."""

from __future__ import annotations

import os
import select
import signal
import sys
from contextlib import suppress

from .protocol import ENDING_SIGNALS, Failure, locate, send_data

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NO_BASH = "`bash -l` is missing, or its profile ends it. Mend that on the host."
PIPE_BYTES = 1 << 20


class Output:
    """One of bash's pipes, without what the profile prints before the mark."""

    def __init__(self) -> None:
        self.pipe, self.inner = os.pipe()
        self.has_begun = False
        self._noise = b""

    def fileno(self) -> int:
        return self.pipe

    def read(self) -> bytes | None:
        """None at its end."""
        data, mark = os.read(self.pipe, PIPE_BYTES), sys.argv[1].encode()
        if not data or self.has_begun:
            return data or None
        noise, found, data = (self._noise + data).partition(mark)
        self._noise, self.has_begun = noise[-len(mark) :], bool(found)
        return data


def quote(text: bytes) -> bytes:
    return b"'" + text.replace(b"'", b"'\\''") + b"'"


def folder_of(job: dict[str, Any]) -> str:
    folder = locate(job["cwd"] or ".", job["workdir"])
    if not os.path.isdir(folder):
        raise Failure("REMOTE_BAD_ARGS", f"workdir must be a folder on the host, and {folder} is not one.")
    return folder


def input_of(job: dict[str, Any]) -> int:
    if not job.get("stdin"):
        return os.open(os.devnull, os.O_RDONLY)
    import tempfile  # Slow to import, and most calls need none.

    with tempfile.TemporaryFile() as file:
        file.write(job["stdin"].encode())
        file.seek(0)
        return os.dup(file.fileno())


def start_bash(job: dict[str, Any], out: Output, err: Output) -> int:
    """The process id, which is also that of its group and its session."""
    mark, stdin = sys.argv[1].encode(), input_of(job)
    # The profile must not read the command's input. In a subshell, `exit` runs no logout script.
    script = b"printf %s; %s (cd %s && eval %s) <&61 61<&-" % (
        mark,
        b"" if err is out else b"printf %s >&2;" % mark,
        quote(os.fsencode(folder_of(job))),
        quote(job["command"].encode()),
    )
    pid = os.fork()
    if pid == 0:
        try:
            os.setsid()
            for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (out.inner, 1), (err.inner, 2)):
                os.dup2(source, target)
            os.set_inheritable(os.dup2(stdin, 61), True)
            for number in (signal.SIGPIPE, signal.SIGXFSZ, *ENDING_SIGNALS):
                signal.signal(number, signal.SIG_DFL)
            os.execvp("bash", [b"bash", b"-lc", script])
        finally:
            os._exit(127)
    for descriptor in {stdin, out.inner, err.inner}:
        os.close(descriptor)
    return pid


def exit_code(status: int) -> int:
    return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def run(job: dict[str, Any]) -> dict[str, Any]:
    out, err = Output(), Output()
    pid, pipes = start_bash(job, out, err), {out: "stdout", err: "stderr"}
    status = None
    try:
        while status is None:
            ready = select.select([sys.stdin, *pipes], [], [], 0.05 if pipes else 0.001)[0]
            if sys.stdin in ready:
                raise Failure("REMOTE_INTERRUPTED", "The caller has gone.")
            ended, wait_status = os.waitpid(pid, os.WNOHANG)
            status = wait_status if ended else None
            relay(pipes)
    finally:
        if status is None:
            signal_all(pid, signal.SIGKILL)
    if not (out.has_begun or err.has_begun):
        raise Failure("REMOTE_UNSUPPORTED", NO_BASH)
    relay(pipes)
    if pipes:
        discard(list(pipes))
    return {"exit_code": exit_code(status)}


def relay(pipes: dict[Output, str]) -> None:
    """Pass on what is there now, and forget the pipes that have ended."""
    for pipe in select.select(list(pipes), [], [], 0)[0]:
        data = pipe.read()
        if data is None:
            del pipes[pipe]
        elif data:
            send_data(pipes[pipe], data)


def discard(pipes: list[Output]) -> None:
    """What a command left running with `&` would die of SIGPIPE, so a process stays to read its output."""
    if os.fork() == 0:
        try:
            detach()
            while pipes:
                ready = select.select(pipes, [], [])[0]
                pipes = [pipe for pipe in pipes if pipe not in ready or pipe.read() is not None]
        finally:
            os._exit(0)


def detach() -> None:
    """Leave the connection, so that neither waits for the other."""
    os.setsid()
    os.chdir("/")
    for number in ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nothing, descriptor)
    os.close(nothing)


def signal_all(child: int, number: int) -> None:
    """Signal bash and all in its session. Until `child` is waited for, no other process can have its id."""
    for kill in (os.kill, os.killpg):  # The group exists only once the child has made it.
        with suppress(OSError):
            kill(child, number)
    # `timeout` and shells with job control make groups of their own.
    for pid in started_by(child):
        with suppress(OSError):
            if os.getpgid(pid) != child:
                os.kill(pid, number)


def started_by(child: int) -> list[int]:
    """The others that live in its session, where /proc tells."""
    found = []
    for name in os.listdir("/proc") if os.path.isdir("/proc") else ():
        with suppress(OSError, ValueError):
            if os.getsid(int(name)) == child != int(name) and not is_zombie(name):
                found.append(int(name))
    return found


def is_zombie(pid: str) -> bool:
    """In a container, there may be nothing to reap an orphan."""
    with open(f"/proc/{pid}/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()[0] == b"Z"


JOBS = {"run": run}
