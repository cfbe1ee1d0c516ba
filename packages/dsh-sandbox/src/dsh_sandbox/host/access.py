"""Refuse a call that would give a platform a power that the operator withheld. The same in each dsh package.

Hermes turns a new plugin's toolset on everywhere, so being offered to the model proves no consent.
"""

import os
import re
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING, Any

from . import hermes, needs

if TYPE_CHECKING:
    from .._common.doctor import Check

# Here the operator is at the keyboard, and chooses the toolsets for each run.
_LOCAL_PLATFORMS = frozenset({"cli", "local", "tui", "desktop", "acp"})
CONFINED_BACKEND = "sandbox"
"""The terminal back end of dsh-sandbox. It works on this machine."""
_HERE = ("local", CONFINED_BACKEND)
_MAX_REMEMBERED = 2048
_ISOLATED = (
    "With plugins.isolation set to host, this plugin runs outside Hermes' process, where Hermes' approvals, "
    "its platform rules and the user's stop do not reach it."
)
_END_ISOLATION = "hermes config set plugins.isolation in_process"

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
        if _is_isolated():
            return f"{_ISOLATED} The operator can run `{_END_ISOLATION}` and restart Hermes."
        platform = platform_of(task_id, session_id)
        if platform is None:
            return "Hermes did not say which platform this call comes from. Send a new message and try again."
        if platform not in {name.lower() for name in platforms} and _withheld(toolset, platform):
            return (
                f"The operator has not given the {toolset} toolset to the platform {platform}, so this tool "
                f"is off there too. The operator can allow it by adding {platform} to {where}.platforms."
            )
        if not allow_host and (backend := terminal_backend(task_id)) not in _HERE:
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


def checks(toolset: str, *, platforms: Collection[str], allow_host: bool, where: str) -> Iterator["Check"]:
    """For `doctor`: a setting of Hermes' under which every call would be refused."""
    from .._common.doctor import Check

    if not hermes.is_installed():
        return
    if (mode := needs.ISOLATION_MODE.find()) and mode(hermes.config()) == "host":
        yield Check("isolation", False, f"{_ISOLATED} So every call is refused.", _END_ISOLATION)
    if not platforms and _is_disabled(toolset):
        cause = f"agent.disabled_toolsets removes the {toolset} toolset, so every call is refused."
        yield Check("access", False, cause, f"Name the platforms that may use it in {where}.platforms.")
    if not allow_host and (backend := configured_backend()) not in _HERE:
        cause = f"The terminal backend is {backend}, so every call on this machine is refused."
        yield Check("access", False, cause, f"hermes config set {where}.allow_host true")


def configured_backend() -> str:
    """What config.yaml says. Hermes 0.19 heeds that only once a chat has started."""
    return str((hermes.config().get("terminal") or {}).get("backend") or "local").strip().lower()


def is_confined(task_id: str) -> bool:
    """Whether the operator has put this task's terminal into dsh-sandbox, so that nothing may run outside."""
    return terminal_backend(task_id) == CONFINED_BACKEND


def terminal_backend(task_id: str) -> str:
    """Where the terminal tool runs this task's commands: "local", "docker", "ssh" and so on."""
    # Either one being elsewhere means that the operator keeps the agent off this machine.
    for backend in (needs.TASK_OVERRIDES(task_id).get("env_type"), needs.TERMINAL_SETTINGS()["env_type"]):
        if backend and (name := str(backend).strip().lower()) != "local":
            return name
    return "local"


def heartbeat(label: str) -> Callable[[], bool]:
    """A function to call often, on the tool call's own thread, which is true once the user has said stop.

    It also tells Hermes that the call is alive. Cron and the gateway end a silent one as idle.
    """
    is_interrupted, touch = needs.INTERRUPTED.get(), needs.ACTIVITY.get()
    state = dict.fromkeys(("start", "last_touch"), time.monotonic())

    def interrupted() -> bool:
        touch(state, label)
        return bool(is_interrupted())

    return interrupted


def _is_isolated() -> bool:
    return needs.ISOLATION_MARK.applies and os.environ.get(needs.ISOLATION_MARK.get()) == "1"


def _is_disabled(toolset: str) -> bool:
    """Whether `agent.disabled_toolsets` removes the toolset, by its name or as part of a larger one."""
    disabled = (hermes.config().get("agent") or {}).get("disabled_toolsets") or []
    if isinstance(disabled, str):
        # `hermes config set` stores a list as its text.
        disabled = re.findall(r"[\w.:*-]+", disabled)
    tools = set(needs.TOOLS_IN(toolset, include_registry=False))
    for name in (str(each).strip() for each in disabled):
        # Disabling a platform's bundle or a posture leaves Hermes' core tools on.
        keeps_core = name.startswith("hermes-") or (needs.TOOLSET(name) or {}).get("posture")
        if not keeps_core and tools <= set(needs.TOOLS_IN(name)):
            return True
    return False


def _withheld(toolset: str, platform: str) -> bool:
    if _is_disabled(toolset):
        return True
    return platform not in _LOCAL_PLATFORMS and toolset not in needs.PLATFORM_TOOLSETS(
        hermes.config(), platform
    )


def platform_of(*ids: str) -> str | None:
    """The platform of the task or conversation with one of these ids; None if Hermes has not said."""
    if bound := str(needs.SESSION_VARIABLE("HERMES_SESSION_PLATFORM", "")):
        return bound.lower()
    with _lock:
        for key in ids:
            if key in _platform_by_id:
                _platform_by_id.move_to_end(key)
                return _platform_by_id[key]
    return None if needs.SERVES_MANY() else "cli"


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
    if platform := platform_of(parent_session_id):
        _remember(platform, child_session_id, child_subagent_id)
