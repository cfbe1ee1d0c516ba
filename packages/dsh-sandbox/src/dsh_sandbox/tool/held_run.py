"""The `sandbox` tool while changes are held. It sees the held project, and never writes to the host's."""

import os
from dataclasses import replace

from ..confine import run
from ..confine.backend import Streams
from ..confine.request import Machine, Mode, Request
from ..errors import Denied
from ..host import deferral, provider, session
from ..terminal.boundary import Boundary
from . import lasting
from .arguments import Action, SandboxCall
from .calls import Call
from .enforce import CANNOT_HOLD

_READS = (Action.CHECK, Action.DIFF, Action.ALLOW)


def adapted(call: Call, given: SandboxCall) -> SandboxCall:
    """The call as it can be served: one that writes goes to the lasting sandbox. Or else it is refused."""
    if given.action in _READS:
        return given
    if not provider.can_hold(call.task_id):
        if given.action not in (Action.RUN, Action.DISCARD) or given.session or given.mode is Mode.WRITE:
            raise Denied(CANNOT_HOLD)
        return given
    if given.action is not Action.RUN:
        raise Denied("Changes are held for the user to review. Only they apply, discard or undo them.")
    if given.preview or given.mode is Mode.PREVIEW:
        raise Denied('All changes are held already. Leave out preview, and use mode "rw-workspace".')
    if given.session or given.mode is not Mode.WRITE:
        return given
    boundary = lasting.session_of(call.session_id, call.task_id, call.settings).boundary
    here = session.current_directory(call.task_id)
    if _asks_for_less(given, boundary, here):
        route = deferral.how_to_call("sandbox", {"cmd": "...", "session": True})
        raise Denied(
            "While changes are held, a command that writes gets the whole project and all allowed domains, "
            f"and this call asks for less. If that will do, use the terminal, or {route}."
        )
    return replace(given, session=True, workspace=None, cwd=given.cwd or here, network=False)


def read_only(call: Call, request: Request, machine: Machine, streams: Streams) -> run.Outcome:
    """In a sandbox of its own, which shows the held changes over the project."""
    conversation = lasting.session_of(call.session_id, call.task_id, lasting.current_settings())
    if not conversation.boundary.holds:
        return run.execute(request, machine, call.settings, streams)
    with conversation.step():
        overlay = replace(conversation.overlay(), read_only=True)
        on_it = replace(request, workspace=conversation.boundary.place.project, mode=Mode.PREVIEW)
        outcome = run.execute(on_it, machine, call.settings, streams, overlay=overlay)
        conversation.log(
            request.command_line,
            outcome.exit_code,
            outcome.contacted,
            lasting.refusals(outcome.obstacles, outcome.refused),
        )
    return outcome


def _asks_for_less(given: SandboxCall, boundary: Boundary, here: str) -> bool:
    named = given.workspace and os.path.realpath(os.path.join(here, os.path.expanduser(given.workspace)))
    allowed = set(boundary.settings.allowed_domains or ())
    asked = set(given.domains) or (allowed if given.network else set())
    return bool(named and named != boundary.place.project) or not allowed <= asked
