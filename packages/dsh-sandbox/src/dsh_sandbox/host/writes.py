"""Treat a write of ours as Hermes treats one by write_file. The same in each dsh package.

Ask `refusal`, call `checkpoint`, write, then call `record`. Paths are absolute.
"""

import logging
from collections.abc import Collection
from typing import Any

from . import needs
from .need import Need

_log = logging.getLogger(__name__)


def refusal(paths: Collection[str], task_id: str) -> str | None:
    """Why these files may not be changed, or None. Where Hermes would ask the person first, this asks."""
    try:
        return (
            next(filter(None, (prohibition(path, task_id) for path in paths)), None)
            or _rule(needs.ASK_FOR_INSTRUCTIONS, list(paths), task_id)
            or _rule(needs.ASK_FOR_SSH_CONFIG, list(paths), task_id)
        )
    except Exception as error:  # noqa: BLE001 - whatever went wrong, the write must not go ahead
        return f"Hermes' write rules could not be checked ({error}). Run this plugin's doctor command."


def prohibition(path: str, task_id: str) -> str | None:
    """The rules that no answer from the person lifts. It asks nobody, and raises if a rule is missing."""
    return (
        _rule(needs.WRITE_DENIED, path)
        or _rule(needs.SENSITIVE_PATH, path, task_id)
        or _rule(needs.OTHER_PROFILE, path, task_id)
    )


def text_prohibition(path: str, task_id: str) -> str | None:
    """As `prohibition`, for a tool that writes text, which would ruin a document or a database."""
    return prohibition(path, task_id) or _rule(needs.BINARY_DOCUMENT, path, task_id)


def needs_consent(path: str, task_id: str) -> bool:
    """Whether `refusal` would ask the person about this file. It asks nobody, and raises as above."""
    return bool(_rule(needs.IS_INSTRUCTIONS, path, task_id) or _rule(needs.IS_SSH_CONFIG, path))


def checkpoint(paths: Collection[str], reason: str) -> None:
    """Where checkpoints are on, save the projects that hold these files or folders, for /rollback."""
    if checkpoints := _checkpoints():
        for folder in {checkpoints.get_working_dir_for_path(path) for path in paths}:
            checkpoints.ensure_checkpoint(folder, reason)


def record(paths: Collection[str], task_id: str, session_id: str) -> None:
    """Tell Hermes that the agent changed these files. The write is done, so this never raises.

    Without it /rollback would keep them as the person's own edits, and earlier tests would still count.
    """
    try:
        if note := getattr(_checkpoints(), "record_agent_write", None):
            for path in paths:
                note(path)
        getattr(calling_agent(), needs.AGENTS_WRITES, set[str]()).update(paths)
        if mark := needs.MARK_UNVERIFIED.find():
            mark(task_id, list(paths), session_id=session_id or None)
    except Exception:  # noqa: BLE001 - the files have changed, and the result must say so
        _log.exception("Hermes could not be told which files changed")


def calling_agent() -> Any:
    """The agent whose tool call this thread is serving, or None."""
    if (active := needs.ACTIVE_AGENT.find()) and (agent := active()):
        return agent
    # Before each call Hermes gives the thread a heartbeat, which is a method of the agent.
    heartbeat = needs.AGENT_HEARTBEAT.find()
    return getattr(heartbeat and heartbeat(), "__self__", None)


def _checkpoints() -> Any:
    # Only the agent's own manager knows of --checkpoints, and of what this turn has already saved.
    manager = getattr(calling_agent(), needs.AGENTS_CHECKPOINTS, None)
    return manager if manager and manager.enabled else None


def _rule(need: Need, *arguments: object) -> str | None:
    verdict: str | None = need(*arguments) if need.applies or need.find() else None
    return verdict
