"""Move a child process's output until it ends, the time is up, or the user says stop."""

import os
import selectors
import time
from collections.abc import Callable, Mapping
from enum import Enum, auto

Sink = Callable[[bytes], object]

_TICK_SECONDS = 0.05


class Stop(Enum):
    TIMEOUT = auto()
    INTERRUPT = auto()
    TOO_MANY_PROCESSES = auto()


ShouldStop = Callable[[], Stop | None]


def stopper(timeout: float | None, interrupted: Callable[[], bool]) -> ShouldStop:
    """A question to ask now and then; its clock starts now."""
    deadline = None if timeout is None else time.monotonic() + timeout

    def should_stop() -> Stop | None:
        if interrupted():
            return Stop.INTERRUPT
        return Stop.TIMEOUT if deadline is not None and time.monotonic() >= deadline else None

    return should_stop


def pump(
    sinks: Mapping[int, Sink],
    should_stop: ShouldStop,
    *,
    done: Callable[[], bool] = lambda: False,
    feed: tuple[int, bytes | memoryview] | None = None,
    bell: int | None = None,
    tick: float | None = _TICK_SECONDS,
) -> Stop | None:
    """Copy each descriptor to its sink until all are at their end, until `done`, or until `bell` can be read.

    `feed` is a descriptor and the bytes to write to it meanwhile. `should_stop` is asked at each `tick`.
    """
    unread = set(sinks) if bell is None else {*sinks, bell}
    with selectors.PollSelector() as selector:
        for descriptor in unread:
            selector.register(descriptor, selectors.EVENT_READ)
        if feed:
            os.set_blocking(feed[0], False)
            selector.register(feed[0], selectors.EVENT_WRITE)
        unsent = memoryview(feed[1] if feed else b"")
        while unread and not done():
            if stop := should_stop():
                return stop
            for key, _ in selector.select(tick):
                if key.fd == bell:
                    return None
                if key.fd not in sinks:
                    unsent = _send(key.fd, unsent)
                    if not unsent:
                        selector.unregister(key.fd)
                elif data := os.read(key.fd, 1 << 16):
                    sinks[key.fd](data)
                else:
                    selector.unregister(key.fd)
                    unread.remove(key.fd)
    return None


def _send(descriptor: int, data: memoryview) -> memoryview:
    try:
        return data[os.write(descriptor, data) :]
    except BrokenPipeError:
        return data[:0]  # The reader is gone, and its output says why.
