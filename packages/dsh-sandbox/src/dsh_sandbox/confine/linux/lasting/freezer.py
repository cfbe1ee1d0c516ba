"""Holds a sandbox's jobs still until it is killed. It runs as a script outside, given the first process.

It traces them, because a process that was only sent SIGSTOP can arrange its own SIGCONT. It prints one line
when it has done what it can. Whether that was enough is for the job server to say.
"""

import ctypes
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

_SEIZE, _INTERRUPT = 0x4206, 0x4207
_THREADS_TOO = 0x40000000
_OURS = 3
"""Generations: the first process, the job server, and each job's keeper."""
_ROUNDS, _ROUND_SECONDS = 10, 0.01


def threads_of_jobs(first: int) -> Iterator[int]:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            children.setdefault(int(file.read().rpartition(b")")[2].split()[1]), []).append(int(name))
    pending = [(first, 0)]
    while pending:
        pid, depth = pending.pop()
        pending += [(child, depth + 1) for child in children.pop(pid, ())]
        with suppress(OSError):
            yield from map(int, os.listdir(f"/proc/{pid}/task") if depth >= _OURS else ())


def freeze(first: int) -> None:
    ptrace, seen = ctypes.CDLL(None).ptrace, set[int]()
    for _ in range(_ROUNDS):
        if not (new := set(threads_of_jobs(first)) - seen):
            break
        for thread in new:
            if ptrace(_SEIZE, thread, None, None) == 0:
                ptrace(_INTERRUPT, thread, None, None)
        seen |= new
        time.sleep(_ROUND_SECONDS)


if __name__ == "__main__":
    freeze(int(sys.argv[1]))
    os.write(1, b"\n")
    # A traced process that is killed stays until its tracer has heard of it.
    with suppress(ChildProcessError):
        while True:
            os.waitpid(-1, _THREADS_TOO)
