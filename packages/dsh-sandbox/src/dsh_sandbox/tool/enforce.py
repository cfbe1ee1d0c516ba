"""Hermes' hooks that keep its own tools within the boundary: the switch, and three settings.

Those are `enforce`, `enforce_files` and `hold`.
"""

import json
import logging
import os
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from .._common.settings import plugin_section
from ..host import access, answers, commands, deferral, hermes, outside, provider, tool_calls
from ..host.long_results import files_named

if TYPE_CHECKING:
    from ..settings import Settings

_FILE_TOOLS = frozenset({*commands.FILE_TOOLS, *outside.PICTURE_ARGUMENTS})
_JUDGED = frozenset({*commands.UNCONFINED_TOOLS, *outside.ROUTES, *_FILE_TOOLS})
_Arguments = Mapping[str, object]
CANNOT_HOLD = (
    "The operator wants every change held for review (the dsh-sandbox setting hold), and only the confined "
    "terminal can hold one, so nothing may be written. Tell the user to run `dsh-sandbox doctor`."
)


class _Garbled(Exception):
    """A setting that is wrong, misplaced or in an unreadable file was most likely meant to be on."""


def spare_the_index() -> None:
    """Hermes runs `git status` on the host as a conversation starts, which would rewrite `.git/index`."""
    try:
        section = plugin_section(hermes.config(), "dsh-sandbox")
    except Exception:  # The plugin must load even so, or its hooks would refuse nothing.
        logging.getLogger(__name__).exception("The setting hold could not be read")
        return
    if isinstance(section, Mapping) and section.get("hold"):
        os.environ["GIT_OPTIONAL_LOCKS"] = "0"


def before_tool_call(
    tool_name: str = "", args: _Arguments | None = None, task_id: str = "", session_id: str = "", **_: object
) -> object:
    if tool_name not in _JUDGED and not commands.may_write(tool_name, args or {}):
        return None
    try:
        message = _why_blocked(tool_name, args or {}, task_id, session_id)
    except Exception as error:  # noqa: BLE001 - Hermes 0.19 would log it, and run the tool
        message = _undecided(tool_name, error)
    return message and {"action": "block", "message": message}


def around_tool(
    tool_name: str,
    args: _Arguments,
    next_call: Callable[[_Arguments], object],
    task_id: str = "",
    **_: object,
) -> object:
    if tool_name == commands.SEARCH_TOOL:
        try:
            if not access.is_confined(task_id) and _settings("enforce_files").enforce_files:
                from .outside import files

                return files.search_inside(args, task_id)
        except Exception as error:  # noqa: BLE001 - Hermes would log it, and run the tool
            return json.dumps({"error": _undecided(tool_name, error)}, ensure_ascii=False)
    elif tool_name in ("write_file", "lsp") and commands.may_write(tool_name, args):
        _prepare_held_edit(task_id)
    return _readable_inside(tool_name, next_call(args), task_id)


def _prepare_held_edit(task_id: str) -> None:
    try:
        if provider.can_hold(task_id) and _settings(None).hold:
            from . import terminal

            terminal.before_held_edit()
    except Exception:
        logging.getLogger(__name__).exception("A held edit could not be prepared")


def _readable_inside(tool: str, result: object, task_id: str) -> object:
    if isinstance(result, str) and (paths := files_named(tool, result)) and access.is_confined(task_id):
        from .outside import long_results

        return long_results.with_copies_inside(result, paths)
    return result


def after_reply(
    response_text: str = "", session_id: str = "", platform: str = "", **more: object
) -> str | None:
    """Withhold hidden attachments, and say what is held. Hermes takes the change of only one hook."""
    if answers.is_adding() or not access.is_confined(""):
        return None
    cleaned = None
    if "/" in response_text and platform not in outside.SENDS_NO_FILES:
        from .outside import replies

        cleaned = replies.without_hidden_files(response_text, session_id)
    try:
        if line := _what_is_held(session_id):
            event = more | {"session_id": session_id, "platform": platform}
            return answers.with_note(cleaned or response_text, line, event)
    except Exception:
        logging.getLogger(__name__).exception("The held changes could not be counted")
    return cleaned


def _what_is_held(session_id: str) -> str | None:
    if tool_calls.is_subagent(session_id) or not _settings(None).hold:
        return None
    from ..terminal import held
    from .lasting import current_settings, session_of

    return held.summary(session_of(session_id, "", current_settings()).boundary)


def _undecided(tool: str, error: Exception) -> str:
    if isinstance(error, _Garbled):
        return f"{tool} is off until the dsh-sandbox setting {error}"
    return (
        f"dsh-sandbox could not tell whether its setting enforce, or the boundary, allows {tool} "
        f"({error!s:.300}). The operator can run `dsh-sandbox doctor`."
    )


def _settings(needed: str | None) -> "Settings":
    from .. import settings

    chosen, problems = settings.read(hermes.config(), hermes.config_slips(settings.PLUGIN, settings.NAMES))
    for problem in problems if needed else ():
        if problem.key == needed or (
            not problem.key and re.search(rf"\b{needed}".encode(), hermes.config_file().read_bytes())
        ):
            raise _Garbled(f"{needed} is corrected. {problem.message}")
    return chosen


def _why_blocked(tool: str, args: _Arguments, task_id: str, session_id: str) -> str | None:
    if commands.may_write(tool, args) and not provider.can_hold(task_id) and _settings("hold").hold:
        return CANNOT_HOLD
    runs_code = tool in commands.UNCONFINED_TOOLS
    if access.is_confined(task_id):
        if tool not in outside.ROUTES:
            return None
        from .outside import tools

        chosen = _settings("enforce" if runs_code else None)
        if tool in chosen.allow_unconfined:
            return _use_the_sandbox(tool, task_id, session_id) if runs_code and chosen.enforce else None
        return tools.why_blocked(tool, args, session_id, task_id)
    if runs_code and _settings("enforce").enforce:
        return _use_the_sandbox(tool, task_id, session_id)
    if tool in _FILE_TOOLS and _settings("enforce_files").enforce_files:
        from .outside import files

        return files.why_blocked(tool, args, session_id, task_id)
    return None


def _use_the_sandbox(tool: str, task_id: str, session_id: str) -> str:
    call = deferral.how_to_call("sandbox", {"cmd": "...", "session": True})
    message = (
        f"The operator has turned {tool} off (the dsh-sandbox setting enforce). Use the sandbox tool: "
        f"{call}. That is bash, in which the directory, variables and background jobs last."
    )
    if access.platform_of(task_id, session_id) == commands.EDITOR_PLATFORM:
        message += (
            " Hermes may offer an editor (ACP) session no plugin tool. If you lack it, no command can run "
            "here: tell the user to use `hermes chat`, or to turn enforce off."
        )
    return message
