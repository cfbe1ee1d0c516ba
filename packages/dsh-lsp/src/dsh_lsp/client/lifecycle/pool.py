"""At most so many servers, each lent to one query at a time, and stopped when idle."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ...catalog.servers import Server
from ...deadline import Deadline
from ...project.workspace import Workspace
from ...settings import Settings
from .reaper import Reaper
from .supervisor import Supervisor

_Key = tuple[tuple[str, ...], Workspace]


@dataclass(slots=True)
class _Slot:
    supervisor: Supervisor
    taken: bool = False
    expires: float = 0.0


class Pool:
    def __init__(self) -> None:
        self._slots: dict[_Key, _Slot] = {}
        """Least recently used first."""
        self._changed = threading.Condition()
        self._reaper = Reaper(self._changed, self._slots, self._remove)

    @contextmanager
    def lease(
        self, candidates: Sequence[Server], workspace: Workspace, settings: Settings, deadline: Deadline
    ) -> Iterator[Supervisor]:
        key = (tuple(server.name for server in candidates), workspace)
        with self._changed:
            if not deadline.wait(self._changed, lambda: self._make_room(key, settings.max_servers)):
                raise deadline.timeout("Other queries did not leave a server free")
            slot = self._slots.pop(key, None)
            if slot and slot.supervisor.candidates != candidates:
                slot.supervisor.close()
                slot = None
            self._slots[key] = slot = slot or _Slot(Supervisor(candidates, workspace))
            slot.taken = True
        try:
            yield slot.supervisor
        finally:
            try:
                slot.supervisor.end_query()
            finally:
                self._give_back(key, slot, settings.idle_seconds)

    def running(self) -> list[tuple[str, str]]:
        """The name and the root of each live server."""
        with self._changed:
            sessions = [(slot.supervisor.session, key[1].root) for key, slot in self._slots.items()]
        return [(each.server.name, root) for each, root in sessions if each and not each.connection.failure]

    def close(self) -> None:
        with self._changed:
            for key in list(self._slots):
                self._remove(key)
            self._changed.notify_all()

    def _make_room(self, key: _Key, capacity: int) -> bool:
        """Whether the slot for `key` can be taken now, having stopped idle servers if need be."""
        if key in self._slots:
            return not self._slots[key].taken
        idle = [each for each, slot in self._slots.items() if not slot.taken]
        while len(self._slots) >= capacity and idle:
            self._remove(idle.pop(0))
        return len(self._slots) < capacity

    def _remove(self, key: _Key) -> None:
        self._slots.pop(key).supervisor.close()

    def _give_back(self, key: _Key, slot: _Slot, idle_seconds: int) -> None:
        with self._changed:
            slot.taken = False
            slot.expires = time.monotonic() + idle_seconds
            if not slot.supervisor.session or self._slots.get(key) is not slot:
                slot.supervisor.close()
                if self._slots.get(key) is slot:
                    del self._slots[key]
            self._reaper.wake()
