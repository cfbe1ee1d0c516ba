"""Does one job on a remote host. Sent there for each call, it must run on a bare Python 3.8.

It prints a greeting, reads one line of JSON, and answers in lines of `MARK KIND PAYLOAD`. The mark sets
them apart from whatever login scripts print. If its input ends, the caller has given up.

Arguments: MARK
"""

from __future__ import annotations

import binascii
import json
import os
import select
import signal
import stat
import sys

TYPE_CHECKING = False  # Importing `typing` would slow every call.
if TYPE_CHECKING:
    from typing import Any


class Failure(Exception):
    """Its arguments are an error code and a message."""


def send(kind: str, payload: bytes = b"") -> None:
    sys.stdout.buffer.write(f"\n{sys.argv[1]} {kind} ".encode() + payload + b"\n")
    sys.stdout.buffer.flush()


def locate(path: str, workdir: str | None) -> str:
    # The caller's text is Unicode whatever the locale is here.
    path, workdir = (os.fsdecode(text.encode()) for text in (path, workdir or "~"))
    return os.path.realpath(os.path.join(os.path.expanduser(workdir), os.path.expanduser(path)))


def confined(job: dict[str, Any]) -> str:
    path = locate(job["path"], job["workdir"])
    if not any(path.startswith(locate(root, None) + "/") for root in job["roots"]):
        raise Failure(
            "REMOTE_DENIED", f"The path leads outside {', '.join(job['roots'])}. Name a file in there."
        )
    if os.path.lexists(path) and not stat.S_ISREG(os.lstat(path).st_mode):
        raise Failure("REMOTE_FILE", f"{path} is not a regular file. Look at it with remote_terminal.")
    return path


def read(job: dict[str, Any]) -> dict[str, Any]:
    path, room = confined(job), job["max_bytes"]
    lines: list[bytes] = []
    total, at_line_start = 0, True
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
                    lines.append(piece)
                    room -= len(piece)
            at_line_start = piece.endswith(b"\n")
    return {"path": path, "lines": [line.decode(errors="replace") for line in lines], "total": total}


def write(job: dict[str, Any]) -> dict[str, Any]:
    path, data = confined(job), job["content"].encode()
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    old = os.stat(path) if os.path.exists(path) else None
    draft = os.path.join(folder, f".dsh-{sys.argv[1]}")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if old:
                keep_owner(descriptor, old)
                os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
            os.fsync(descriptor)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise
    return {"path": path, "bytes": len(data)}


def keep_owner(descriptor: int, old: os.stat_result) -> None:
    """Only root can keep the owner, and only a member the group."""
    for owner in (old.st_uid, -1):
        try:
            return os.fchown(descriptor, owner, old.st_gid)
        except OSError:
            continue
    return None


def quote(text: bytes) -> bytes:
    return b"'" + text.replace(b"'", b"'\\''") + b"'"


def start_bash(script: bytes) -> tuple[int, dict[int, str]]:
    """The process id, which is also the group's, and the kind of output on each pipe."""
    (out, inner_out), (err, inner_err) = os.pipe(), os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            os.setsid()
            for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (inner_out, 1), (inner_err, 2)):
                os.dup2(source, target)
            for number in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            os.execvp("bash", [b"bash", b"-lc", script])
        finally:
            os._exit(127)
    os.close(inner_out)
    os.close(inner_err)
    return pid, {out: "stdout", err: "stderr"}


def run(job: dict[str, Any]) -> dict[str, Any]:
    folder = locate(job["cwd"] or ".", job["workdir"])
    if not os.path.isdir(folder):
        raise Failure("REMOTE_BAD_ARGS", f"workdir must be a folder on the host, and {folder} is not one.")
    # What the profile prints comes before the mark. In a subshell, `exit` runs no logout script.
    mark = sys.argv[1].encode()
    script = b"printf %s; printf %s >&2; (cd %s && eval %s)"
    pid, pipes = start_bash(script % (mark, mark, quote(os.fsencode(folder)), quote(job["command"].encode())))
    try:
        status = relay(pid, pipes, mark)
    except BaseException:
        kill_group(pid)
        raise
    return {"exit_code": 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)}


def relay(pid: int, pipes: dict[int, str], mark: bytes) -> int:
    """Pass the output on until bash ends. A job left in the background is not waited for."""
    before_mark = dict.fromkeys(pipes, b"")
    status = None
    while status is None:
        ready = select.select([0, *pipes], [], [], 0.05 if pipes else 0.001)[0]
        if 0 in ready:
            raise Failure("REMOTE_INTERRUPTED", "The caller has gone.")
        ended, wait_status = os.waitpid(pid, os.WNOHANG)
        if ended:
            status, ready = wait_status, select.select(list(pipes), [], [], 0)[0]
        for pipe in ready:
            data = os.read(pipe, 1 << 20)  # As much as a pipe can hold.
            if not data:
                del pipes[pipe]
            elif pipe in before_mark:
                noise, found, data = (before_mark.pop(pipe) + data).partition(mark)
                if not found:
                    before_mark[pipe] = noise[-len(mark) :]
            if data:
                send(pipes[pipe], binascii.b2a_base64(data, newline=False))
    if len(before_mark) == 2:
        raise Failure(
            "REMOTE_UNSUPPORTED", "`bash -l` is missing, or its profile ends it. Mend that on the host."
        )
    return status


def kill_group(pid: int) -> None:
    for kill in (os.kill, os.killpg):  # The group exists only once the child has made it.
        try:
            kill(pid, signal.SIGKILL)
        except OSError:
            continue


def give_up(number: int, frame: object) -> None:
    raise Failure("REMOTE_TIMEOUT", "The time ran out on the host.")


def main() -> None:
    send("hello")
    line = sys.stdin.buffer.readline()
    if not line.endswith(b"\n"):
        return  # The connection broke before the whole job had arrived.
    job = json.loads(line)
    for number in (signal.SIGALRM, signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, give_up)
    # For when the network is cut, and no end of input ever arrives.
    signal.alarm(job["seconds"])
    try:
        answer = {"run": run, "read": read, "write": write}[job["do"]](job)
    except Failure as failure:
        answer = {"code": failure.args[0], "error": failure.args[1]}
    except OSError as error:
        answer = {"code": "REMOTE_FILE", "error": f"{error}. Check the path and its permissions."}
    send("answer", json.dumps(answer).encode())


if __name__ == "__main__":
    main()
