"""Refuse a call that would give a platform a power that the operator withheld. The same in each dsh package.

Hermes turns a new plugin's toolset on everywhere, so being offered to the model proves no consent.
"""

import threading
from collections import OrderedDict
from collections.abc import Collection
from typing import Any

from . import host

# Here the operator is at the keyboard, and chooses the toolsets for each run.
_LOCAL_PLATFORMS = frozenset({"cli", "local", "tui", "desktop", "acp"})
_MAX_REMEMBERED = 2048

# Hermes' platform variable is empty in cron jobs and in subagents' threads, so hooks fill the gap.
_platform_by_id: OrderedDict[str, str] = OrderedDict()
_lock = threading.Lock()


def watch(ctx: Any) -> None:
    """Register the hooks that learn each conversation's platform."""
    ctx.register_hook("pre_llm_call", _on_turn)
    ctx.register_hook("subagent_start", _on_subagent)


def refusal(
    toolset: str,
    *,
    session_id: str,
    task_id: str,
    platforms: Collection[str],
    allow_host: bool,
    where: str,
) -> str | None:
    """Why a tool as powerful as Hermes' `toolset` may not serve this call, or None if it may.

    `platforms` and `allow_host` are the operator's exceptions, and `where` is their place in config.yaml.
    """
    try:
        platform = _platform(task_id, session_id)
        if platform is None:
            return "Hermes did not say which platform this call comes from. Send a new message and try again."
        if platform not in {name.lower() for name in platforms} and _withheld(toolset, platform):
            return (
                f"The operator has not given the {toolset} toolset to the platform {platform}, so this tool "
                f"is off there too. The operator can allow it by adding {platform} to {where}.platforms."
            )
        if not allow_host and (backend := host.terminal_backend(task_id)) != "local":
            return (
                f"This tool works on Hermes' own machine, but the terminal backend is {backend}. "
                f"The operator can allow it by setting {where}.allow_host to true."
            )
    except Exception as error:  # noqa: BLE001 - whatever went wrong, the call must not go ahead
        return (
            f"Hermes' rules for this platform could not be read ({type(error).__name__}: {error}). "
            "Check config.yaml, and that this plugin supports the installed Hermes."
        )
    return None


def _withheld(toolset: str, platform: str) -> bool:
    if host.toolset_disabled(toolset):
        return True
    return platform not in _LOCAL_PLATFORMS and toolset not in host.platform_toolsets(platform)


def _platform(*ids: str) -> str | None:
    if bound := host.session_platform():
        return bound.lower()
    with _lock:
        for key in ids:
            if key in _platform_by_id:
                _platform_by_id.move_to_end(key)
                return _platform_by_id[key]
    return None if host.serves_many_conversations() else "cli"


def _remember(platform: str, *ids: str) -> None:
    with _lock:
        for key in filter(None, ids):
            _platform_by_id[key] = platform
            _platform_by_id.move_to_end(key)
        while len(_platform_by_id) > _MAX_REMEMBERED:
            _platform_by_id.popitem(last=False)


def _on_turn(session_id: str = "", task_id: str = "", platform: str = "", **_: object) -> None:
    if platform and platform != "subagent":
        _remember(platform.lower(), session_id, task_id)


def _on_subagent(
    parent_session_id: str = "", child_session_id: str = "", child_subagent_id: str = "", **_: object
) -> None:
    if platform := _platform(parent_session_id):
        _remember(platform, child_session_id, child_subagent_id)
