"""Carry one job to a host's far end, and its answer back."""

import binascii
import json
import math
import os
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ..errors import SandboxError
from ..output import Capture
from ..streams import ShouldStop, Sink, Stop, pump, stopper
from . import ssh
from .connection import Connection, connection_to, has_ended
from .hosts import Host
from .program import program_for

_MAX_LINE_BYTES = 32 << 20
_GRACE_SECONDS = 3
_MAX_TRIES = 3
_MAX_CONNECTIONS = 4
_PATIENCE_SECONDS = 5
"""How long a call waits for a free session before it turns to the next connection."""


class Replies:
    """Picks the far end's lines out of a stream that login scripts may print into too."""

    def __init__(self, mark: str, sinks: Mapping[str, Sink]) -> None:
        self._prefix = f"{mark} ".encode()
        self._sinks = sinks
        self._unfinished = bytearray()
        self.greeted = False
        self.wants_payload = False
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
        elif kind == b"ready":
            self.wants_payload = True
        elif kind == b"answer":
            self.answer = json.loads(payload)
        else:
            self._sinks[kind.decode()](binascii.a2b_base64(payload))


class _Attempt(NamedTuple):
    replies: Replies
    stop: Stop | None
    exit_code: int = 255
    is_full: bool = False


class _Order(NamedTuple):
    program: bytes
    job: bytes
    payload: bytes | memoryview
    sinks: Mapping[str, Sink]


def perform(
    host: Host,
    job: Mapping[str, object],
    timeout: float,
    *,
    interrupted: Callable[[], bool] = lambda: False,
    sinks: Mapping[str, Sink] | None = None,
    complaints: Capture | None = None,
    payload: bytes | memoryview = b"",
) -> dict[str, Any]:
    """The far end's answer. `timeout` includes connecting; `complaints` receives what ssh itself says.

    `payload` is sent once the far end asks for it.
    """
    should_stop = stopper(timeout, interrupted)
    complaints = complaints or Capture(2000)
    line = json.dumps({**job, "workdir": host.workdir, "seconds": math.ceil(timeout) + _GRACE_SECONDS})
    order = _Order(program_for(str(job["do"])), f"{line}\n".encode(), payload, sinks or {})
    with connection_to(host) as connection:
        replies, stop, exit_code, _ = _deliver(connection, order, should_stop, complaints)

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


def _deliver(first: Connection, order: _Order, should_stop: ShouldStop, complaints: Capture) -> _Attempt:
    """Until the far end has greeted us the job is not sent, so it is safe to try again."""
    started, failures = time.monotonic(), 0
    connection = first
    while True:
        if stop := connection.open(should_stop, complaints):
            return _Attempt(Replies("", {}), stop)
        attempt = _attempt(connection.control, order, should_stop, complaints)
        if attempt.stop is Stop.TIMEOUT and not attempt.replies.greeted:
            connection.forget()  # It may be stuck.
        if attempt.replies.greeted or attempt.stop or attempt.exit_code != 255:
            return attempt
        failures += not attempt.is_full
        if failures == _MAX_TRIES:
            return attempt
        time.sleep(0.1)
        if attempt.is_full:
            number = int((time.monotonic() - started) / _PATIENCE_SECONDS) % _MAX_CONNECTIONS
            connection = first.another(number) if number else first


def _attempt(control: str, order: _Order, should_stop: ShouldStop, complaints: Capture) -> _Attempt:
    mark = os.urandom(12).hex()
    replies, said = Replies(mark, order.sinks), Capture(2000)
    # All that the login shell sees, and it means the same to sh, csh and fish.
    loader = f"python3 -I -S -c 'import sys; exec(sys.stdin.buffer.read({len(order.program)}))' {mark}"
    pipe = subprocess.PIPE
    with subprocess.Popen(
        ssh.session_command(control, loader), stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    ) as process:
        assert process.stdin and process.stdout and process.stderr  # noqa: PT018
        streams = {process.stdout.fileno(): replies.write, process.stderr.fileno(): said.write}

        def listen(
            until: Callable[[], bool], limit: ShouldStop, send: bytes | memoryview = b""
        ) -> Stop | None:
            feed = (process.stdin.fileno(), send) if send and process.stdin else None
            # The shared connection can hold the pipes open after our ssh has ended.
            return pump(streams, limit, done=lambda: until() or has_ended(process, streams), feed=feed)

        def answered() -> bool:
            return replies.answer is not None

        try:
            stop = listen(lambda: replies.greeted, should_stop, order.program)
            if replies.greeted and not stop:
                stop = listen(lambda: answered() or replies.wants_payload, should_stop, order.job)
                stop = stop or listen(answered, should_stop, order.payload)
                process.stdin.close()  # Tells the far end to kill whatever still runs.
                listen(answered, stopper(_GRACE_SECONDS, lambda: False))
            elif not stop:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE_SECONDS)
        finally:
            process.kill()
    complaints.write(said.last(4000).encode())
    return _Attempt(replies, stop, process.returncode, ssh.is_full(said.last(4000)))
