"""With a confined terminal, refuse the calls of Hermes' other tools that would get round it."""

import os
import re
from collections.abc import Iterator, Mapping

from ... import settings
from ...host import outside, session
from ...host.outside import Route, Use
from .paths import View

_WEB = re.compile(r"https?://|about:blank$", re.IGNORECASE)
_NEVER = {
    Use.RUNS: "it would run outside the sandbox",
    Use.WRITES: "Hermes would write that file outside the sandbox",
    Use.MOVES_THE_PROJECT: "only a person chooses the project",
}


def why_blocked(tool: str, args: Mapping[str, object], session_id: str, task_id: str) -> str | None:
    view = View(session_id, task_id)
    for route in outside.ROUTES.get(tool, ()):
        for argument, value in _uses(route, args):
            if reason := _objection(route.use, value, view, task_id):
                subject = f"{tool} with this {argument}" if argument else tool
                return (
                    f"{subject} is off while the terminal is confined, because {reason:.1000}. "
                    f"The operator can list {tool} in {settings.WHERE}.allow_unconfined."
                )
    return None


def _uses(route: Route, args: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    if not route.arguments and route.use is not Use.ATTACHES:
        return iter([("", "")])
    found = outside.texts(args, route.arguments)
    return ((name, text) for name, text in found if not route.only or text.lower() in route.only)


def _objection(use: Use, value: str, view: View, task_id: str) -> str | None:
    match use:
        case Use.RUNS_SKILLS if outside.skills_run_commands():
            return "skills.inline_shell would run a skill's commands outside the sandbox"
        case Use.OPENS if not _WEB.match(value):
            return "only a URL that starts with http:// or https:// can't open the host's files"
        case Use.ASSIGNS if not outside.confines_its_terminal(value):
            return f"the profile {value} does not set terminal.backend to sandbox"
        case Use.ASSIGNS if view.boundary.settings.hold and not outside.holds_changes(value):
            return f"the profile {value} does not set hold, so its changes would not be held"
        case Use.WORKS_IN:
            return view.why_no_project(value)
        case Use.READS if not _WEB.match(value) and not value.startswith("data:image/"):
            # Some tools start from the agent's folder, and some from Hermes' own.
            starts = (session.current_directory(task_id), os.getcwd())
            paths = [os.path.join(start, os.path.expanduser(value)) for start in starts]
            return _first_hidden(paths[:1] + list(filter(os.path.lexists, paths[1:])), view)
        case Use.ATTACHES:
            return _first_hidden(outside.attachments(value)[0], view)
    return _NEVER.get(use)


def _first_hidden(paths: list[str], view: View) -> str | None:
    return next(
        filter(None, (view.why_unreadable(path, but_for=outside.SCREENSHOTS) for path in paths)), None
    )
