"""Find the calling conversation's boundary and lasting sandbox, for the terminal and the tools alike."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from .. import settings
from ..confine.obstacles import Hint, Obstacle
from ..confine.request import Machine
from ..host import deferral, hermes, provider, session, tool_calls
from ..terminal import door, sessions, wording
from ..terminal.boundary import Boundary, Place, boundary_of, place_of
from ..terminal.session import Session
from .calls import guarded_files


def current_settings() -> settings.Settings:
    return settings.load(hermes.config(), hermes.config_slips(settings.PLUGIN, settings.NAMES))


def session_of(session_id: str, task_id: str, chosen: settings.Settings) -> Session:
    """No sandbox starts until it is used."""
    conversation, machine = tool_calls.conversation_of(session_id), Machine.current(session.homes())

    def boundary(place: Place | None) -> Boundary:
        place = place or place_of(provider.starting_folder(), machine, chosen)
        return replace(boundary_of(place, conversation, machine, chosen), guarded=guarded_files(task_id))

    door.open_door()
    return sessions.session_of(str(hermes.home()), conversation, boundary)


def hint_text(session: Session, hints: Iterable[Hint | None], refused_hosts: Sequence[str]) -> str:
    """These hints, after the notices that the conversation has not had yet."""
    found = [*session.take_notices(), *filter(None, hints)]
    if not session.boundary.settings.allow_network:
        asking = (Obstacle.HOST_REFUSED, Obstacle.HOST_NOT_ALLOWED)
        found = [Hint(Obstacle.NETWORK_FORBIDDEN) if each.obstacle in asking else each for each in found]
    return wording.text(found, refused_hosts, partial(deferral.how_to_call, "sandbox")) if found else ""


def refusals(hints: Iterable[Hint | None], refused_hosts: Iterable[str]) -> list[str]:
    """What the sandbox kept a command from doing, in a few words for the user."""
    return list(dict.fromkeys([*refused_hosts, *filter(None, map(wording.for_the_log, filter(None, hints)))]))
