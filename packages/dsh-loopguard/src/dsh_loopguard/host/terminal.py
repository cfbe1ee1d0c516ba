"""Run commands and show their output under Hermes' rules, and name the commands that start Hermes and us."""

import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..errors import LoopguardError
from . import hermes, needs, sandbox
from .variables import variable

WITHHELD = "[withheld, since Hermes' masking of secrets can't be loaded; see `hermes dsh-loopguard doctor`]"


def redact(text: str) -> str:
    """Hermes' masking of secrets, even where the user has turned it off for tool output."""
    try:
        return str(needs.MASK_SECRETS(text, force=True)) if hermes.is_installed() else text
    except ImportError:
        return WITHHELD


def is_forbidden_to_agents(command: str) -> bool:
    """In a program that an agent started: whether Hermes would refuse the command without asking."""
    return bool(os.environ.get("HERMES_SESSION_ID")) and hermes.is_installed() and is_forbidden(command)


def is_forbidden(command: str) -> bool:
    return bool(needs.NEVER_RUN(command)[0]) or needs.MATCH_DENY_RULE(command) is not None


def is_local() -> bool:
    return bool(needs.TERMINAL_SETTINGS()["env_type"] == "local")


def write_roots() -> list[Path]:
    """The only folders in which Hermes lets an agent write files, or none if it sets no such bound."""
    value = variable("HERMES_WRITE_SAFE_ROOT") or ""
    return [Path(root).expanduser().resolve() for root in value.split(os.pathsep) if root]


def agent_folder(task_id: str) -> Path:
    """Where the agent's next command will run."""
    if not hermes.is_installed():
        return Path.cwd()
    moved_to = needs.AGENT_FOLDER.find() and needs.AGENT_FOLDER(needs.SESSION_KEY(default="") or task_id)
    start = starting_folder() if sandbox.is_on() else needs.TERMINAL_SETTINGS()["cwd"]
    return Path(moved_to or start).expanduser().absolute()


def starting_folder() -> str:
    """Of a confined terminal."""
    return str(needs.STARTING_FOLDER())


def heartbeat() -> Callable[[], bool]:
    """To call often: it says whether the user has pressed stop, and tells Hermes that the tool is alive."""
    state = dict.fromkeys(("start", "last_touch"), time.monotonic())

    def interrupted() -> bool:
        needs.ACTIVITY(state, "dsh-loopguard running")
        return bool(needs.INTERRUPTED())

    return interrupted


def run(command: str, task_id: str, seconds: int, session: str | None = None) -> tuple[int, str, str]:
    """As the agent's `terminal` call would, past every guard. Returns the exit code, output and errors."""
    result = _run_in_place(command, task_id, seconds, session)
    exit_code = result.get("exit_code")
    if exit_code is None or exit_code == -1:
        cause = result.get("error") or result.get("description") or "it was not approved"
        raise LoopguardError("LOOPGUARD_DENIED", f"Hermes did not run `{command}`: {cause!s:.300}")
    if exit_code == 130 and needs.INTERRUPTED():
        raise LoopguardError("LOOPGUARD_DENIED", "you interrupted a check")
    return exit_code, str(result.get("output") or ""), str(result.get("error") or "")


def _run_in_place(command: str, task_id: str, seconds: int, session: str | None) -> Mapping[str, Any]:
    """A `cd` in a check must not move the agent."""

    def call(command: str) -> Mapping[str, Any]:
        result = needs.RUN_TOOL(
            "terminal", {"command": command, "timeout": seconds}, task_id=task_id, session_id=session
        )
        fields: Mapping[str, Any] = json.JSONDecoder().raw_decode(result)[0]
        return fields

    if not (needs.AGENT_FOLDER.find() and needs.MOVE_AGENT.find()):
        return call(f"(\n{command}\n)")
    session_key = needs.SESSION_KEY(default="") or task_id
    if not needs.AGENT_FOLDER(session_key):  # Hermes learns the folder only from a command.
        call("true")
    folder = needs.AGENT_FOLDER(session_key)
    try:
        return call(command)
    finally:
        needs.MOVE_AGENT(session_key, folder)


def hermes_command() -> list[str]:
    """The words that start Hermes in this profile. A managed Hermes has no program beside its Python."""
    # Without this, Hermes would follow the profile that was last made active.
    profile = ["-p", "default"] if (hermes.home() / "active_profile").is_file() else []
    # Hermes puts its environment first on PATH, and deletes that at the next rebuild. A card must outlast it.
    folders = sorted(os.get_exec_path(), key=lambda folder: "/environments/" in folder)
    if program := _beside_python("hermes") or _launcher() or shutil.which("hermes", path=":".join(folders)):
        return [program, *profile]
    raise LoopguardError("LOOPGUARD_UNAVAILABLE", "`hermes` was not found. Install it, or put it on PATH.")


def our_command() -> list[str]:
    """For the agent's shell, whose PATH often lacks Hermes' environment."""
    if program := _beside_python("dsh-loopguard"):
        return [program]
    return [*hermes_command(), "dsh-loopguard"] if hermes.is_installed() else ["dsh-loopguard"]


def _beside_python(name: str) -> str | None:
    return shutil.which(name, path=os.path.dirname(sys.executable))


def _launcher() -> str | None:
    """The program that a managed Hermes keeps for its own services."""
    if not (hermes.is_installed() and needs.LAUNCHER.find()):
        return None
    program, *arguments = needs.LAUNCHER(Path(needs.SOURCE_FILE.get()).parents[1])
    return None if arguments else shutil.which(program)
