"""Everything that this package needs from Hermes. No other module imports it."""

import importlib.util
import inspect
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any


def config() -> Mapping[str, Any]:
    """The active profile's config.yaml. Hermes caches it, so it must not be changed."""
    from hermes_cli.config import load_config_readonly

    loaded: Mapping[str, Any] = load_config_readonly()
    return loaded


def hermes_homes() -> tuple[str, ...]:
    """The active profile's folder, then the folder that holds every profile."""
    from hermes_constants import get_default_hermes_root, get_hermes_home

    return str(get_hermes_home()), str(get_default_hermes_root())


def current_directory(task_id: str) -> str:
    """Where the agent is, after any `cd` in the terminal tool."""
    from tools.file_tools import _resolve_path_for_task

    return str(_resolve_path_for_task(".", task_id or "default"))


def interrupted() -> bool:
    from tools.interrupt import is_interrupted

    return bool(is_interrupted())


def command_objection(command: str, backend: str) -> str | None:
    """Why Hermes' dangerous-command guard rejects a command, after asking the user if it must."""
    from tools.approval import check_all_command_guards
    from tools.terminal_tool import _get_approval_callback

    verdict = check_all_command_guards(command, backend, approval_callback=_get_approval_callback())
    return None if verdict["approved"] is True else str(verdict.get("message") or "It was not approved.")


def redactor(command: str) -> Callable[[str], str]:
    """What the terminal tool does to the secrets in this command's output."""
    from agent.redact import redact_terminal_output

    return lambda output: str(redact_terminal_output(output, command))


def result_limit() -> int | None:
    """The longest result that reaches the calling agent's model whole; None if that is unknown."""
    try:
        from tools.budget_config import budget_for_context_window
    except ImportError:
        return None
    # A handler is not given its agent, but is called by it, and only the agent knows its model's window.
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if "agent" in frame.f_code.co_varnames:
            compressor = getattr(frame.f_locals.get("agent"), "context_compressor", None)
            if window := getattr(compressor, "context_length", None):
                return int(budget_for_context_window(window).default_result_size)
    return None


def earlier_session_ids(session_id: str) -> list[str]:
    """The ids that this conversation had before compression gave it a new one."""
    from hermes_state import SessionDB

    path = Path(hermes_homes()[0], "state.db")
    if not path.exists():
        return []
    earlier: list[str] = []
    with closing(SessionDB(path, read_only=True)) as sessions:
        session = sessions.get_session(session_id)
        while session and (parent := session.get("parent_session_id")) and parent not in earlier:
            session = sessions.get_session(parent)
            if not session or session.get("end_reason") != "compression":
                break
            earlier.append(parent)
    return earlier


def config_of(hermes_home: str) -> Mapping[str, Any]:
    """The config.yaml of a profile that need not be this process's own."""
    from hermes_constants import reset_hermes_home_override, set_hermes_home_override

    token = set_hermes_home_override(hermes_home)
    try:
        return config()
    finally:
        reset_hermes_home_override(token)


def missing_parts() -> list[str] | None:
    """What the functions above need and this Hermes lacks; None if there is no Hermes here."""
    if not importlib.util.find_spec("hermes_cli"):
        return None
    needed = {
        "agent.redact": "redact_terminal_output",
        "gateway.session_context": "session_context_engaged",
        "hermes_cli.tools_config": "_get_platform_tools",
        "tools.approval": "check_all_command_guards",
        "tools.budget_config": "budget_for_context_window",
        "tools.file_tools": "_resolve_path_for_task",
        "tools.interrupt": "is_interrupted",
        "tools.terminal_tool": "_get_approval_callback",
    }
    missing = []
    for module, name in needed.items():
        try:
            getattr(importlib.import_module(module), name)
        except (ImportError, AttributeError):
            missing.append(f"{module}.{name}")
    return missing
