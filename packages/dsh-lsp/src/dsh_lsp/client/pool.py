"""At most so many servers, each lent to one query at a time, and stopped when idle."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ..catalog.servers import Server
from ..deadline import Deadline
from ..project.workspace import Workspace
from ..settings import Settings
from .supervisor import Supervisor

_Key = tuple[tuple[str, ...], Workspace]


@dataclass(slots=True)
class _Seat:
    supervisor: Supervisor
    taken: bool = False
    expires: float = 0.0


class Pool:
    def __init__(self) -> None:
        self._seats: dict[_Key, _Seat] = {}
        """Least recently used first."""
        self._changed = threading.Condition()
        self._reaping = False

    @contextmanager
    def lease(
        self, candidates: Sequence[Server], workspace: Workspace, settings: Settings, deadline: Deadline
    ) -> Iterator[Supervisor]:
        key = (tuple(server.name for server in candidates), workspace)
        with self._changed:
            if not deadline.wait(self._changed, lambda: self._make_room(key, settings.max_servers)):
                raise deadline.timeout("Other queries did not leave a server free")
            seat = self._seats.pop(key, None)
            if seat and seat.supervisor.candidates != candidates:
                seat.supervisor.close()
                seat = None
            self._seats[key] = seat = seat or _Seat(Supervisor(candidates, workspace))
            seat.taken = True
        try:
            yield seat.supervisor
        finally:
            try:
                seat.supervisor.end_query()
            finally:
                self._give_back(key, seat, settings.idle_seconds)

    def running(self) -> list[tuple[str, str]]:
        """The name and the root of each live server."""
        with self._changed:
            sessions = [(seat.supervisor.session, key[1].root) for key, seat in self._seats.items()]
        return [(each.server.name, root) for each, root in sessions if each and not each.connection.failure]

    def close(self) -> None:
        with self._changed:
            for key in list(self._seats):
                self._remove(key)
            self._changed.notify_all()

    def _make_room(self, key: _Key, capacity: int) -> bool:
        """Whether the seat for `key` can be taken now, having stopped idle servers if need be."""
        if key in self._seats:
            return not self._seats[key].taken
        idle = [each for each, seat in self._seats.items() if not seat.taken]
        while len(self._seats) >= capacity and idle:
            self._remove(idle.pop(0))
        return len(self._seats) < capacity

    def _remove(self, key: _Key) -> None:
        self._seats.pop(key).supervisor.close()

    def _give_back(self, key: _Key, seat: _Seat, idle_seconds: int) -> None:
        with self._changed:
            seat.taken = False
            seat.expires = time.monotonic() + idle_seconds
            if not seat.supervisor.session or self._seats.get(key) is not seat:
                seat.supervisor.close()
                if self._seats.get(key) is seat:
                    del self._seats[key]
            if self._seats and not self._reaping:
                self._reaping = True
                threading.Thread(target=self._reap, name="dsh-lsp reaper", daemon=True).start()
            self._changed.notify_all()

    def _reap(self) -> None:
        with self._changed:
            while self._seats:
                now = time.monotonic()
                waits = {key: seat.expires - now for key, seat in self._seats.items() if not seat.taken}
                if expired := [key for key, wait in waits.items() if wait <= 0]:
                    self._remove(expired[0])
                else:
                    self._changed.wait(min(waits.values(), default=None))
            self._reaping = False
