"""The setting `enforce_files`: without a confined terminal, hold Hermes' file tools to the same boundary."""

import re
from collections.abc import Mapping

from ...host import commands, deferral, outside, search, session
from .. import terminal
from .paths import View

_REMOTE = re.compile(r"https?://|data:")


def why_blocked(tool: str, args: Mapping[str, object], session_id: str, task_id: str) -> str | None:
    view = View(session_id, task_id)
    for path, writes in [*commands.files_named(tool, args, task_id), *_pictures(tool, args)]:
        if writes:
            reason = view.why_unwritable(path)
        else:
            reason = view.why_unreadable(path, but_for=(*outside.SCREENSHOTS, *outside.LONG_RESULTS))
        if reason:
            inside = deferral.how_to_call("sandbox", {"cmd": "...", "session": True})
            advice = f"Tell the user if you need it. For scratch files in /tmp, use {inside}."
            return f"{tool} was refused by the dsh-sandbox setting enforce_files: {reason:.1000}. {advice}"
    return None


def search_inside(args: Mapping[str, object], task_id: str) -> str:
    return search.search_files(args, terminal.execute, session.current_directory(task_id), task_id)


def _pictures(tool: str, args: Mapping[str, object]) -> list[tuple[str, bool]]:
    arguments = outside.PICTURE_ARGUMENTS.get(tool)
    sources = [text for _, text in outside.texts(args, arguments)] if arguments else []
    return [(re.sub(r"(?i)^file://", "", each), False) for each in sources if not _REMOTE.match(each)]
