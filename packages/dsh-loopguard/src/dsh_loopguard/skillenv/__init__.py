"""Skill environments: a named allowlist of skills that one conversation opts into.

Where filtering fails, it hides the skills. It knows nothing of the guard or of loops.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..host import conversation, hermes
from ..settings import current_settings

STARTING_VARIABLE = "DSH_SKILL_ENV"


def state_folder() -> Path:
    return hermes.home() / "state" / "skill-envs"


def starting_name() -> str:
    return os.environ.get(STARTING_VARIABLE, "").strip()


def register(ctx: Any) -> None:
    conversation.track(ctx)
    ctx.register_command("hev", _slash, "Choose the skills that this conversation sees", "[COMMAND]")
    # Not llm_request: with any of those, Hermes copies each request of every conversation twice.
    ctx.register_middleware("llm_execution", _around_model)
    ctx.register_middleware("tool_execution", _around_tool)
    ctx.register_hook("subagent_start", _on_subagent)
    if current_settings().skill_envs.agent_tools:
        from . import tool

        tool.register(ctx)


def _in_use() -> bool:
    return bool(starting_name()) or os.path.lexists(state_folder())


def _slash(raw_args: str) -> str:
    from .slash import slash

    return slash(raw_args)


def _around_model(
    request: dict[str, Any], next_call: Callable[..., Any], session_id: str = "", **_: Any
) -> Any:
    if _in_use():
        from .middleware import filter_request

        request = filter_request(request, session_id)
    return next_call(request)


def _around_tool(
    tool_name: str, args: dict[str, Any], next_call: Callable[..., Any], session_id: str = "", **_: Any
) -> Any:
    if tool_name not in ("skills_list", "skill_view") or not _in_use():
        return next_call(args)
    from .middleware import filter_tool

    return filter_tool(tool_name, args, next_call, session_id)


def _on_subagent(parent_session_id: str = "", child_session_id: str = "", **_: Any) -> None:
    if _in_use():
        from ..host.database import note_subagent

        note_subagent(child_session_id, parent_session_id)
