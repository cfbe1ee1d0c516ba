"""This process's sessions, one for each conversation."""

import atexit
import threading
from collections import OrderedDict
from collections.abc import Callable

from .boundary import Boundary, Place
from .session import Session

_MAX_IDLE = 256

_sessions: OrderedDict[tuple[str, str], Session] = OrderedDict()
_lock = threading.Lock()


def session_of(profile: str, conversation: str, boundary: Callable[[Place | None], Boundary]) -> Session:
    """`boundary` is given the place where the conversation began, if it has, and returns its limits now."""
    key = (profile, conversation)
    with _lock:
        session = _sessions.get(key)
    current = boundary(session.boundary.place if session else None)
    with _lock:
        session = _sessions.setdefault(key, session or Session(conversation, current))
        session.boundary = current
        _sessions.move_to_end(key)
        for idle in [key for key, each in _sessions.items() if not each.is_running][:-_MAX_IDLE]:
            del _sessions[idle]
    return session


def everyone() -> list[Session]:
    """The one that was used last comes first."""
    with _lock:
        return list(reversed(_sessions.values()))


def end(profile: str, conversation: str) -> None:
    with _lock:
        session = _sessions.get((profile, conversation))
    if session:
        session.close("its conversation was closed")


@atexit.register
def end_all() -> None:
    for session in everyone():
        session.close("Hermes ended")
    with _lock:
        _sessions.clear()
