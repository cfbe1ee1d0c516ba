"""Pause programs that only wait to be needed, such as language servers, so that none runs unguarded."""

import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_QUIET_SHARE = 0.05
"""Of one core. Above it they are still at work, as on an index."""
_RETRY_SECONDS = 10
_PARENT, _TIMES = 1, slice(11, 15)  # Fields of /proc/PID/stat, counted from after the name.


class Standby:
    def __init__(self, first_pid: Callable[[], int], is_busy: Callable[[], bool]) -> None:
        self._first_pid, self._is_busy = first_pid, is_busy
        self._freezer: subprocess.Popen[bytes] | None = None
        self._sample: tuple[float, float] | None = None
        self._next_try = 0.0

    def pause(self, jobs: int) -> bool:
        if self._freezer and self._freezer.poll() is None:
            return True
        before, (running, used) = self._sample, self._census()
        self.resume()
        self._sample = (now := time.monotonic(), used)
        is_quiet = before and abs(used - before[1]) <= (now - before[0]) * _QUIET_SHARE
        if running != jobs or not is_quiet or now < self._next_try:
            return False
        self._freezer = subprocess.Popen(
            [sys.executable, "-I", "-S", str(Path(__file__).with_name("freezer.py")), str(self._first_pid())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            cwd="/",
            env={},
            start_new_session=True,
        )
        if self._freezer.stdout and self._freezer.stdout.readline() and not self._is_busy():
            return True
        self.resume()
        self._next_try = now + _RETRY_SECONDS
        return False

    def resume(self) -> None:
        freezer, self._freezer, self._sample = self._freezer, None, None
        if freezer:
            with freezer:
                freezer.kill()

    def _census(self) -> tuple[int, float]:
        """How many jobs there are, and the CPU seconds that the sandbox has used."""
        table, parents, ticks = f"/proc/{self._first_pid()}/root/proc", {}, 0
        with suppress(OSError):
            for pid in filter(str.isdigit, os.listdir(table)):
                with suppress(OSError, IndexError):
                    fields = Path(table, pid, "stat").read_bytes().rpartition(b")")[2].split()
                    parents[int(pid)] = int(fields[_PARENT])
                    ticks += sum(map(int, fields[_TIMES]))
        children = Counter(parents.values())
        # One that has no child only waits for a job.
        keepers = sum(pid in children for pid, parent in parents.items() if parents.get(parent) == 1)
        return keepers + children[1] - 1, ticks / os.sysconf("SC_CLK_TCK")
