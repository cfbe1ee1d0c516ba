"""Where a tool call comes from: its profile, its directory, its conversation and its model."""

import os
from contextlib import closing

from .._common import profile
from . import access, hermes, needs, writes

# Hermes' limit for the smallest context window that it accepts.
_SMALLEST_RESULT_LIMIT = 39_321


def homes() -> tuple[str, str]:
    """The active profile's folder, then the folder that holds every profile."""
    return str(hermes.home()), str(needs.PROFILES_ROOT() if hermes.is_installed() else profile.homes()[1])


def has_managed_config() -> bool:
    """Whether an administrator's configuration may overrule config.yaml."""
    return bool(os.environ.get("HERMES_MANAGED_DIR")) or os.path.exists("/etc/hermes")


def current_directory(task_id: str) -> str:
    """Where the agent is, after any `cd` in the terminal. Under `chat -q`, 0.22's file tools miss it."""
    task, key, folder = task_id or "default", needs.TERMINAL_KEY.find(), needs.TERMINAL_FOLDER.find()
    here = str(needs.RESOLVE_PATH((key and folder and folder(key(default="") or task)) or ".", task))
    # With a terminal elsewhere, the agent's directory is another machine's.
    is_here = os.path.isdir(here) or access.terminal_backend(task) in ("local", access.CONFINED_BACKEND)
    return here if is_here else os.getcwd()


def move_to(folder: str, task_id: str) -> None:
    """Let the terminal's next command start there."""
    if (key := needs.TERMINAL_KEY.find()) and (record := needs.MOVE_TERMINAL.find()):
        record(key(default="") or task_id, folder)
    move_file_tools(folder, task_id)


def move_file_tools(folder: str, task_id: str) -> None:
    """They look for the folder under the task's id, and the terminal keeps it under another key."""
    if task_id and (record := needs.MOVE_TERMINAL.find()):
        record(task_id, folder)


def result_limit() -> int:
    """The longest result that is sure to reach the calling agent's model whole."""
    window = getattr(getattr(writes.calling_agent(), "context_compressor", None), "context_length", None)
    budget = needs.RESULT_BUDGET.find()
    return int(budget(window).default_result_size) if budget and window else _SMALLEST_RESULT_LIMIT


def earlier_ids(session_id: str) -> list[str]:
    """The ids that this conversation had before compression gave it a new one."""
    path, database = hermes.home() / "state.db", needs.SESSIONS.find()
    if not database or not path.exists():
        return []
    earlier: list[str] = []
    with closing(database(path, read_only=True)) as sessions:
        session = sessions.get_session(session_id)
        while session and (parent := session.get("parent_session_id")) and parent not in earlier:
            session = sessions.get_session(parent)
            if not session or session.get("end_reason") != "compression":
                break
            earlier.append(parent)
    return earlier
