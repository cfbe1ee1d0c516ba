"""What the plugin needs from Hermes: one small function for each thing, imported on first use."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import copy_context
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from ..errors import LoopguardError


def hermes_home() -> Path:
    """The active profile's folder."""
    try:
        from hermes_constants import get_hermes_home
    except ImportError:
        return Path(os.environ.get("HERMES_HOME", "").strip() or Path.home() / ".hermes")
    return Path(get_hermes_home())


def load_config() -> Mapping[str, object]:
    """The active profile's config.yaml. Hermes shares this object: never change it."""
    try:
        from hermes_cli.config import load_config_readonly
    except ImportError:
        return _read_config(hermes_home() / "config.yaml")
    config: Mapping[str, object] = load_config_readonly()
    return config


def _read_config(path: Path) -> Mapping[str, object]:
    from ..loops.yamlfile import read_yaml

    if not path.exists():
        return {}
    config = read_yaml(path)
    if config is not None and not isinstance(config, Mapping):
        raise LoopguardError("LOOPGUARD_BAD_FILE", f"{path} must be a mapping of names to values.")
    return config or {}


def redact(text: str) -> str:
    """Hermes' masking of secrets, even where the user has turned it off for tool output."""
    try:
        from agent.redact import redact_sensitive_text
    except ImportError:
        return text
    return str(redact_sensitive_text(text, force=True))


def in_background_review() -> bool:
    # Asked on every call, so it must not search for a module. Hermes loads this one at each turn.
    provenance = sys.modules.get("tools.skill_provenance")
    return bool(provenance and provenance.is_background_review())


def hermes_version() -> str | None:
    try:
        from hermes_cli import __version__
    except ImportError:
        return None
    return str(__version__)


def program(name: str) -> str:
    """The path of a command, preferring the one in this Python's environment."""
    found = shutil.which(name, path=os.path.dirname(sys.executable)) or shutil.which(name)
    if not found:
        raise LoopguardError(
            "LOOPGUARD_UNAVAILABLE", f"`{name}` was not found. Install it, or put it on PATH."
        )
    return found


def delegation_limit() -> int:
    """The most tasks that one `delegate_task` call accepts. Hermes' own reader is slow to load."""
    delegation = load_config().get("delegation")
    limit = delegation.get("max_concurrent_children") if isinstance(delegation, Mapping) else None
    text = str(limit or os.environ.get("DELEGATION_MAX_CONCURRENT_CHILDREN"))
    return max(1, int(text)) if text.isdecimal() else 3


def delegating_in_this_turn(delegate: Callable[[], object]) -> object:
    """Hermes runs subagents in the background unless the conversation cannot take a late result."""
    from gateway.session_context import declare_stateless_channel

    context = copy_context()
    context.run(declare_stateless_channel)
    return context.run(delegate)


def has_goal_api() -> bool:
    try:
        from hermes_cli.goals import GoalContract, GoalManager  # noqa: F401
    except ImportError:
        return False
    return True


def goal_manager(ctx: Any, session_id: str) -> Any:
    """None on a Hermes without the goal API."""
    if not has_goal_api():
        return None
    from hermes_cli.goals import GoalManager

    # The interactive CLI keeps a manager of its own, which would not see another's changes.
    cli = _interactive_cli(ctx)
    return cli._get_goal_manager() if cli and cli.session_id == session_id else GoalManager(session_id)


def goal_contract(**fields: str) -> object:
    from hermes_cli.goals import GoalContract

    return GoalContract(**fields)


def show_after_stream(ctx: Any, text: str) -> None:
    """The CLI does not show what a hook adds to an answer that it has streamed."""
    cli = _interactive_cli(ctx)
    if getattr(cli, "_stream_started", False) and getattr(cli, "_stream_box_opened", False):
        cli._stream_delta(f"\n\n{text}")


def _interactive_cli(ctx: Any) -> Any:
    return getattr(getattr(ctx, "_manager", None), "_cli_ref", None)


def is_forbidden_to_agents(command: str) -> bool:
    """In a program that an agent started: whether Hermes would refuse the command without asking."""
    if not os.environ.get("HERMES_SESSION_ID") or hermes_version() is None:
        return False
    from tools.approval import _match_user_deny_rule, detect_hardline_command

    return bool(detect_hardline_command(command)[0]) or _match_user_deny_rule(command) is not None


def terminal_is_local() -> bool:
    from tools.terminal_tool import _get_env_config

    return bool(_get_env_config()["env_type"] == "local")


def is_interrupted() -> bool:
    from tools.interrupt import is_interrupted

    return bool(is_interrupted())


def run_in_terminal(command: str, task_id: str, seconds: int) -> Mapping[str, Any]:
    """Run a command as the agent's `terminal` call would: on its backend, and past every guard."""
    from model_tools import handle_function_call
    from tools.approval import get_current_session_key

    def run(command: str) -> Mapping[str, Any]:
        result = handle_function_call("terminal", {"command": command, "timeout": seconds}, task_id=task_id)
        fields: Mapping[str, Any] = json.JSONDecoder().raw_decode(result)[0]
        return fields

    # A `cd` in a check must not move the agent.
    try:
        from tools.terminal_tool import get_session_cwd, record_session_cwd
    except ImportError:
        return run(f"(\n{command}\n)")  # An older Hermes gives no way to put the folder back.
    session_key = get_current_session_key(default="") or task_id
    # Hermes learns the folder only from a command.
    if not get_session_cwd(session_key):
        run("true")
    folder = get_session_cwd(session_key)
    try:
        return run(command)
    finally:
        record_session_cwd(session_key, folder)


@contextmanager
def kanban_board(assignee: str) -> Iterator[Callable[..., str]]:
    """Yields a function that adds a card for this profile and returns its id."""
    try:
        from hermes_cli import kanban_db, profiles
    except ImportError:
        raise LoopguardError(
            "LOOPGUARD_UNAVAILABLE",
            "Hermes' Kanban is not in this environment. Run `hermes dsh-loopguard …`.",
        ) from None
    if not assignee.strip() or not profiles.profile_exists(assignee):
        raise LoopguardError(
            "LOOPGUARD_BAD_ARGS", f"There is no profile {assignee!r}. `hermes profile list` shows them."
        )
    with kanban_db.connect_closing() as board:
        yield partial(kanban_db.create_task, board, assignee=assignee, created_by="dsh-loopguard")


def session_databases() -> list[Path]:
    """A gateway that serves several profiles keeps all their sessions in its own home."""
    try:
        from hermes_constants import get_process_hermes_home
    except ImportError:
        return [hermes_home() / "state.db"]
    return [home / "state.db" for home in dict.fromkeys((hermes_home(), get_process_hermes_home()))]


@contextmanager
def profile(home: Path | None) -> Iterator[None]:
    """Act in the profile with this home, if one is given."""
    if home is None:
        yield
        return
    from hermes_constants import reset_hermes_home_override, set_hermes_home_override

    token = set_hermes_home_override(str(home))
    try:
        yield
    finally:
        reset_hermes_home_override(token)


def installed_skills() -> list[tuple[str, Path, str]]:
    """Each skill that `skill_view` can find: its name, its folder, and that folder below its root."""
    try:
        from agent.skill_utils import get_all_skills_dirs, iter_skill_index_files
        from hermes_cli.plugins import discover_plugins, get_plugin_manager
    except ImportError as missing:
        raise LoopguardError(
            "HEV_UNAVAILABLE",
            "Hermes finds the skills, and it is not in this Python. Install dsh-loopguard beside it.",
        ) from missing
    skills = [
        (_skill_name(file, file.stat().st_mtime_ns), file.parent, file.parent.relative_to(root).as_posix())
        for root in get_all_skills_dirs()
        for file in iter_skill_index_files(root, "SKILL.md")
        if file.is_file()
    ]
    discover_plugins()
    plugins = get_plugin_manager()._plugin_skills
    return skills + [(name, Path(entry["path"]).parent, "") for name, entry in plugins.items()]


@lru_cache(maxsize=8192)
def _skill_name(file: Path, modified: int) -> str:
    from agent.skill_utils import parse_frontmatter

    try:
        front_matter, _ = parse_frontmatter(file.read_text(encoding="utf-8"))
    except (OSError, UnicodeError):
        return file.parent.name
    return str(front_matter.get("name", file.parent.name))


def skill_catalog() -> str:
    """The part of the system prompt that lists the skills."""
    from agent.prompt_builder import build_skills_system_prompt

    return str(build_skills_system_prompt())
