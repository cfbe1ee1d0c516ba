"""Carry one job to a host's far end, and its answer back."""

import binascii
import json
import math
import os
import selectors
import signal
import subprocess
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import SandboxError
from ..output import Capture
from ..streams import Sink, Stop, pump, stopper
from . import ssh
from .hosts import Host

_MAX_LINE_BYTES = 32 << 20
_GRACE_SECONDS = 3


class Replies:
    """Picks the far end's lines out of a stream that login scripts may print into too."""

    def __init__(self, mark: str, sinks: Mapping[str, Sink]) -> None:
        self._prefix = f"{mark} ".encode()
        self._sinks = sinks
        self._unfinished = bytearray()
        self.greeted = False
        self.answer: dict[str, Any] | None = None

    def write(self, data: bytes) -> None:
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._take(bytes(self._unfinished) + end)
            self._unfinished.clear()
        if len(self._unfinished) < _MAX_LINE_BYTES:
            self._unfinished += rest

    def _take(self, line: bytes) -> None:
        if not line.startswith(self._prefix):
            return
        kind, _, payload = line.removeprefix(self._prefix).partition(b" ")
        if kind == b"hello":
            self.greeted = True
        elif kind == b"answer":
            self.answer = json.loads(payload)
        else:
            self._sinks[kind.decode()](binascii.a2b_base64(payload))


class _Attempt(NamedTuple):
    replies: Replies
    stop: Stop | None
    exit_code: int


@cache
def _far_end() -> bytes:
    return Path(__file__).with_name("far_end.py").read_bytes()


def perform(
    host: Host,
    job: Mapping[str, object],
    timeout: float,
    *,
    interrupted: Callable[[], bool] = lambda: False,
    sinks: Mapping[str, Sink] | None = None,
    complaints: Capture | None = None,
) -> dict[str, Any]:
    """The far end's answer. `timeout` includes connecting; `complaints` receives what ssh itself says."""
    should_stop = stopper(timeout, interrupted)
    complaints = complaints or Capture(2000)
    control = ssh.control_path(host)
    line = json.dumps({**job, "workdir": host.workdir, "seconds": math.ceil(timeout) + _GRACE_SECONDS})
    shared = control if control and os.path.exists(control) else None

    def attempt() -> _Attempt:
        return _attempt(host, control, f"{line}\n".encode(), should_stop, sinks or {}, complaints)

    replies, stop, exit_code = attempt()
    if shared and not replies.greeted and (stop is Stop.TIMEOUT or (not stop and exit_code == 255)):
        # The shared connection is dead or stuck. The job was never sent, so it is safe to try again.
        Path(shared).unlink(missing_ok=True)
        if not stop:
            replies, stop, exit_code = attempt()

    answer = replies.answer
    if answer is not None and "error" not in answer:
        return answer
    if stop:
        raise _stopped(host, stop, timeout, replies)
    if answer is not None:
        raise SandboxError(answer["code"], f"On {host.alias}: {answer['error']:.2000}")
    if replies.greeted:
        message = f"The connection to {host.alias} was lost midway. Check what was done before trying again."
        raise SandboxError("REMOTE_DISCONNECTED", message)
    raise ssh.diagnose(host, exit_code, complaints.last(4000))


def _stopped(host: Host, stop: Stop, timeout: float, replies: Replies) -> SandboxError:
    if stop is Stop.INTERRUPT:
        return SandboxError("REMOTE_INTERRUPTED", "The user stopped the call.")
    if not replies.greeted:
        message = f"{host.alias} did not answer within {timeout:g} s, and nothing ran. Check that it is up."
    else:
        fate = "was killed" if replies.answer else "will be killed there, though the host no longer answers,"
        message = (
            f"The job on {host.alias} {fate} after {timeout:g} s. "
            f"The host's command_timeout, {host.command_timeout} s, is the most that a call can have."
        )
    return SandboxError("REMOTE_TIMEOUT", message)


def _attempt(
    host: Host,
    control: str | None,
    job: bytes,
    should_stop: Callable[[], Stop | None],
    sinks: Mapping[str, Sink],
    complaints: Capture,
) -> _Attempt:
    mark = os.urandom(12).hex()
    replies = Replies(mark, sinks)
    # All that the login shell sees, and it means the same to sh, csh and fish.
    loader = f"python3 -I -S -c 'import sys; exec(sys.stdin.buffer.read({len(_far_end())}))' {mark}"
    pipe = subprocess.PIPE
    # In a session of its own, ssh has no terminal at which to ask for a password.
    with subprocess.Popen(
        ssh.command(host, control, loader), stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    ) as process:
        assert process.stdin and process.stdout and process.stderr  # noqa: PT018
        streams = {process.stdout.fileno(): replies.write, process.stderr.fileno(): complaints.write}

        def listen(
            until: Callable[[], bool], limit: Callable[[], Stop | None], send: bytes = b""
        ) -> Stop | None:
            feed = (process.stdin.fileno(), send) if send and process.stdin else None
            # A jump host's ssh can hold the pipes open after ours has ended.
            return pump(streams, limit, done=lambda: until() or _ended(process, streams), feed=feed)

        try:
            stop = listen(lambda: replies.greeted, should_stop, _far_end())
            if replies.greeted and not stop:
                stop = listen(lambda: replies.answer is not None, should_stop, job)
                process.stdin.close()  # Tells the far end to kill whatever still runs.
                listen(lambda: replies.answer is not None, stopper(_GRACE_SECONDS, lambda: False))
            elif not stop:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE_SECONDS)
        finally:
            if process.poll() is None:
                # Once greeted, the group may hold the jump host's ssh, which the shared connection needs.
                (os.kill if replies.greeted else os.killpg)(process.pid, signal.SIGKILL)
    return _Attempt(replies, stop, process.returncode)


def _ended(process: "subprocess.Popen[bytes]", streams: Mapping[int, Sink]) -> bool:
    if process.poll() is None:
        return False
    with selectors.PollSelector() as waiting:
        for descriptor in streams:
            waiting.register(descriptor, selectors.EVENT_READ)
        unread = {key.fd: os.read(key.fd, 1 << 16) for key, _ in waiting.select(0)}
    for descriptor, data in unread.items():
        streams[descriptor](data)
    return not any(unread.values())
