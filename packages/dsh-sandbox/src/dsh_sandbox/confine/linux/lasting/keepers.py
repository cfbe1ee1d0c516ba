"""Give each job to a keeper in the sandbox: the one that was last free, or else a new one."""

import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress


class Keepers:
    def __init__(self, start: Callable[[int], None]) -> None:
        """`start` starts a keeper that takes its jobs from this descriptor."""
        self._start, self._lock = start, threading.Lock()
        self._free: socket.socket | None = None
        self._is_closed = False

    def hand_over(self, descriptors: Sequence[int]) -> socket.socket:
        """Returns the keeper that has them, for the caller to close or to give back."""
        with self._lock:
            keeper, self._free = self._free, None
        if keeper:
            with suppress(OSError):  # It has stopped waiting, or was killed.
                socket.send_fds(keeper, [b"J"], descriptors)
                return keeper
            keeper.close()
        with ExitStack() as on_failure:
            keeper, inner = socket.socketpair()
            on_failure.enter_context(keeper)
            with inner:
                socket.send_fds(keeper, [b"J"], descriptors)
                self._start(inner.fileno())
            on_failure.pop_all()
        return keeper

    def give_back(self, keeper: socket.socket) -> None:
        """Nothing of its job may be left."""
        with self._lock:
            if self._free or self._is_closed:
                keeper.close()
            else:
                self._free = keeper

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._free:
                self._free.close()
