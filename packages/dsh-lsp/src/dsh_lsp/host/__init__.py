"""Everything that this package needs from Hermes. No other module imports it."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any


def config() -> Mapping[str, Any]:
    """The active profile's config.yaml. Hermes caches it, so it must not be changed."""
    from hermes_cli.config import load_config_readonly

    loaded: Mapping[str, Any] = load_config_readonly()
    return loaded


def session_platform() -> str:
    """The gateway platform of the calling thread; empty in the CLI, cron jobs and subagents."""
    from gateway.session_context import get_session_env

    return str(get_session_env("HERMES_SESSION_PLATFORM", ""))


def serves_many_conversations() -> bool:
    """Whether this process is a gateway, a scheduler or another server, rather than one person's CLI."""
    from gateway.session_context import session_context_engaged

    return bool(session_context_engaged())


def platform_toolsets(platform: str) -> frozenset[str]:
    from hermes_cli.tools_config import _get_platform_tools

    return frozenset(_get_platform_tools(config(), platform))


def toolset_disabled(toolset: str) -> bool:
    """Whether `agent.disabled_toolsets` removes the toolset, by its name or as part of a larger one."""
    from toolsets import get_toolset, resolve_toolset

    disabled = (config().get("agent") or {}).get("disabled_toolsets") or []
    tools = set(resolve_toolset(toolset, include_registry=False))
    for name in map(str, [disabled] if isinstance(disabled, str) else disabled):
        # Disabling a platform's bundle or a posture leaves Hermes' core tools on.
        keeps_core = name.startswith("hermes-") or (get_toolset(name) or {}).get("posture")
        if not keeps_core and tools <= set(resolve_toolset(name)):
            return True
    return False


def terminal_backend(task_id: str) -> str:
    """Where the terminal tool runs this task's commands: "local", "docker", "ssh" and so on."""
    from tools.terminal_tool import _get_env_config, resolve_task_overrides

    configured = _get_env_config()["env_type"]
    # Either one being elsewhere means that the operator keeps the agent off this machine.
    for backend in (resolve_task_overrides(task_id).get("env_type"), configured):
        if backend and (name := str(backend).strip().lower()) != "local":
            return name
    return "local"


def hermes_home() -> str:
    from hermes_constants import get_hermes_home

    return str(get_hermes_home())


def current_directory(task_id: str) -> str:
    """Where the agent's last `cd` left it."""
    from tools.file_tools import _resolve_path_for_task

    return str(_resolve_path_for_task(".", task_id))


def interrupted() -> bool:
    from tools.interrupt import is_interrupted

    return bool(is_interrupted())


def child_environment() -> dict[str, str]:
    """Ours, without the keys and tokens that Hermes keeps from every child."""
    from tools.environments.local import hermes_subprocess_env

    return dict(hermes_subprocess_env())


# Hermes' check takes half a millisecond, and a common name is in hundreds of files.
@lru_cache(maxsize=16_384)
def read_refusal(home: str, real_path: str) -> str | None:
    """`home` is here only so that no profile gets another's cached verdict."""
    from agent.file_safety import get_read_block_error

    refusal: str | None = get_read_block_error(real_path)
    return refusal


def write_refusal(path: str, task_id: str) -> str | None:
    """The three checks that Hermes' own write_file makes."""
    from agent.file_safety import get_write_denied_error
    from tools.file_tools import _check_cross_profile_path, _check_sensitive_path

    refusal: str | None = (
        get_write_denied_error(path)
        or _check_sensitive_path(path, task_id)
        or _check_cross_profile_path(path, task_id)
    )
    return refusal


def redact(text: str) -> str:
    """As Hermes redacts what read_file shows."""
    from agent.redact import redact_sensitive_text

    return str(redact_sensitive_text(text, file_read=True))
