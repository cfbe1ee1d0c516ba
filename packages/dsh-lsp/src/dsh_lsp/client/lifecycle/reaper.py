"""End what has been idle for too long, from a thread that lasts only while there is something to end."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import Generic, Protocol, TypeVar

_Key = TypeVar("_Key")


class _Lent(Protocol):
    taken: bool
    expires: float


class Reaper(Generic[_Key]):
    def __init__(
        self, changed: threading.Condition, entries: Mapping[_Key, _Lent], remove: Callable[[_Key], None]
    ) -> None:
        """`changed` guards the entries, and is held while one is removed."""
        self._changed, self._entries, self._remove = changed, entries, remove
        self._is_running = False

    def wake(self) -> None:
        """Call with the condition held, after an entry is given back. It also wakes all else that waits."""
        if self._entries and not self._is_running:
            self._is_running = True
            threading.Thread(target=self._reap, name="dsh-lsp reaper", daemon=True).start()
        self._changed.notify_all()

    def _reap(self) -> None:
        with self._changed:
            while self._entries:
                now = time.monotonic()
                waits = {key: each.expires - now for key, each in self._entries.items() if not each.taken}
                if expired := [key for key, wait in waits.items() if wait <= 0]:
                    self._remove(expired[0])
                else:
                    self._changed.wait(min(waits.values(), default=None))
            self._is_running = False
