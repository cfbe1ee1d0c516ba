"""A program in the sandbox, spoken to through pipes. Nothing that it does can block or swamp the caller."""

import os
import select
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

_POLL_MILLISECONDS = 50
_MAX_MESSAGE_BYTES = 1 << 26
_KEPT_COMPLAINT = 2000
_LAST_WORDS_SECONDS = 2


class Ended(Exception):
    """The message is the last thing that it wrote to its error stream."""


class Visit:
    """The program ends with the process that this starts, and that one ends with the sandbox."""

    def __init__(self, words: Sequence[str], env: Mapping[str, str]) -> None:
        pipe = subprocess.PIPE
        self._process = process = subprocess.Popen(
            words, cwd="/", env=env, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True
        )
        assert process.stdin and process.stdout and process.stderr  # noqa: PT018
        self._input, self._output, self._errors = (
            each.fileno() for each in (process.stdin, process.stdout, process.stderr)
        )
        os.set_blocking(self._input, False)
        self._unsent, self._received, self._complaint = b"", bytearray(), b""

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, data: bytes) -> None:
        """It is written while `receive` waits."""
        self._unsent += data

    def receive(self, end: bytes, waiting: Callable[[], None]) -> bytes:
        """What comes before `end`. `waiting` is called often, and gives up by raising."""
        searched = 0
        while (length := self._received.find(end, searched)) < 0:
            searched = max(0, len(self._received) - len(end))
            if searched > _MAX_MESSAGE_BYTES:
                raise Ended("it sent too much")
            waiting()
            self._exchange()
        message = bytes(self._received[:length])
        del self._received[: length + len(end)]
        return message

    def finish(self, seconds: float) -> None:
        """End its input, and wait so long for it to end."""
        assert self._process.stdin
        self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)

    def close(self) -> None:
        with self._process:
            self._process.kill()

    def _exchange(self) -> None:
        if self._unsent:
            with suppress(BlockingIOError, BrokenPipeError):
                self._unsent = self._unsent[os.write(self._input, self._unsent) :]
        events = select.poll()
        events.register(self._output, select.POLLIN)
        events.register(self._errors, select.POLLIN)
        if self._unsent:
            events.register(self._input, select.POLLOUT)
        ready = dict(events.poll(_POLL_MILLISECONDS))
        if self._errors in ready:
            self._take_complaint()
        if self._output in ready:
            if not (data := os.read(self._output, 1 << 16)):
                raise Ended(self._last_words())
            self._received += data

    def _take_complaint(self) -> bool:
        data = os.read(self._errors, 1 << 16)
        self._complaint = (self._complaint + data)[-_KEPT_COMPLAINT:]
        return bool(data)

    def _last_words(self) -> str:
        events, until = select.poll(), time.monotonic() + _LAST_WORDS_SECONDS
        events.register(self._errors, select.POLLIN)
        while time.monotonic() < until and events.poll(_POLL_MILLISECONDS) and self._take_complaint():
            pass
        return self._complaint.decode(errors="replace").strip().rpartition("\n")[2] or "it was killed"
