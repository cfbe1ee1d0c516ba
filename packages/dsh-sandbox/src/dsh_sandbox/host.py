"""Everything that this package needs from Hermes. No other module imports it."""

from collections.abc import Mapping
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
