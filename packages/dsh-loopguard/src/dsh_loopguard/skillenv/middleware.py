"""Apply a conversation's environment to its requests and its skill tools.

Hermes carries on unfiltered when middleware raises, so every failure is handled here, and hides.
"""

import json
import logging
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._common.errors import to_json
from ..errors import LoopguardError
from ..host import catalog, skills
from ..host.database import Lineage
from . import access, starting_name, state_folder
from .choices import Choices, Selection
from .environments import Environment, spellings
from .store import Store

log = logging.getLogger(__name__)


def open_choices() -> Choices:
    return Choices(Store(state_folder()), Lineage.here(), starting_name())


def filter_request(request: dict[str, Any], session_id: str) -> dict[str, Any]:
    try:
        choices = open_choices()
        selection = choices.selection(session_id)
        if selection.environment is None:
            return request
        if fresh := catalog.invoked_skills(request) - selection.invoked:
            choices.note_invoked(session_id, fresh)
        shown = selection.environment.offered
        return catalog.with_system_text(request, lambda text: catalog.narrowed(text, shown))
    except Exception as failure:  # noqa: BLE001
        reason = _explained(failure)
        return catalog.with_system_text(request, lambda text: catalog.hidden(text, str(reason)))


def filter_tool(
    tool: str, args: dict[str, Any], run: Callable[[dict[str, Any]], str], session_id: str
) -> str:
    try:
        selection = open_choices().selection(session_id)
        if selection.environment is not None:
            return to_json(_narrowed(tool, args, run, selection, selection.environment))
    except Exception as failure:  # noqa: BLE001
        return to_json(_explained(failure).as_result())
    return run(args)


def _narrowed(
    tool: str,
    args: dict[str, Any],
    run: Callable[[dict[str, Any]], str],
    selection: Selection,
    environment: Environment,
) -> dict[str, Any]:
    if tool == "skills_list":
        return skills.narrowed_list(json.loads(run(args)), environment.offered, args.get("category"))
    name, file_path = str(args.get("name") or ""), str(args.get("file_path") or "")
    if name.removeprefix(f"{catalog.GUIDE_CATEGORY}/") == catalog.GUIDE_NAME:
        guide = Path(__file__).with_name("guide.md").read_text(encoding="utf-8")
        return {"success": True, "name": catalog.GUIDE_NAME, "content": guide}
    installed = skills.installed()
    allowed = access.viewable(installed, environment.offered, selection.invoked)
    if name in environment.shown and not spellings(name) & allowed:
        gone = f"The skill {name!r} is in this environment but no longer installed. Tell the user."
        return LoopguardError("HEV_UNKNOWN_SKILL", gone).as_result()
    if access.may_view(installed, allowed, name, file_path):
        result = json.loads(run(args))
        # A file's result repeats the alias that was asked for; a skill's gives its real name.
        if not result.get("success") or "file" in result or result["name"] in allowed:
            return skills.narrowed_view(result, allowed)
    add = shlex.join(["/hev", "skill", "add", name[:100], environment.name])
    return LoopguardError(
        "HEV_DENIED",
        f"{name!r:.100} is not in this conversation's skill environment. "
        f"If it is installed, the user can add it with: {add}",
    ).as_result()


def _explained(failure: Exception) -> LoopguardError:
    if isinstance(failure, LoopguardError):
        log.warning("Skills are hidden: %s", failure)
        return failure
    log.error("Skills are hidden: filtering them failed", exc_info=failure)
    return LoopguardError(
        "HEV_FAILED",
        f"Filtering skills failed ({type(failure).__name__}: {failure}). "
        "Run `hermes dsh-loopguard doctor`, or leave the environment with `/hev env quit`.",
    )
