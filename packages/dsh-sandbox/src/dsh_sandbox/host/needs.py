"""Everything that this package needs from Hermes, and where each Hermes keeps it.

The calls go through these rows, and `doctor` tries each of them.
"""

from collections.abc import Mapping
from typing import Any

from .need import Need

HOME = Need("finding the active profile", ("hermes_constants:get_hermes_home",), lambda home: home().name)
CONFIG = Need(
    "reading config.yaml",
    ("hermes_cli.config:load_config_readonly",),
    lambda load: isinstance(load(), Mapping),
)
CONFIG_FAILURE = Need(
    "noticing that Hermes fell back on an older config.yaml",
    ("hermes_cli.config_read_errors:get_active_config_parse_failure",),
    since=Need("older copies of config.yaml", ("hermes_cli.config_backups:backup_config",)),
)
VERSION = Need("telling which Hermes this is", ("hermes_cli:__version__",), fallback="it counts as untested")
_DIRECT = "hints say to call our tools directly"
SEARCH_SETTINGS = Need("tool search's settings", ("tools.tool_search:load_config",), fallback=_DIRECT)
SEARCH_ACTIVE = Need(
    "telling that tools are deferred", ("tools.tool_search:should_activate",), fallback=_DIRECT
)
SEARCH_SCHEMAS = Need(
    "the form of tool_call",
    ("tools.tool_search:bridge_tool_schemas",),
    lambda schemas: any(each["function"]["name"] == "tool_call" for each in schemas(1)),
    fallback=_DIRECT,
)

# For access.py.
SESSION_VARIABLE = Need(
    "telling which platform a call comes from",
    ("gateway.session_context:get_session_env",),
    lambda read: read("DSH_NEVER_SET", "default") == "default",
)
SERVES_MANY = Need(
    "telling a gateway from one person's CLI",
    ("gateway.session_context:session_context_engaged",),
    lambda engaged: isinstance(engaged(), bool),
)
PLATFORM_TOOLSETS = Need(
    "reading a platform's toolsets",
    ("hermes_cli.tools_config:_get_platform_tools",),
    lambda read: (
        {"file", "terminal"} & set(read({"platform_toolsets": {"slack": ["file"]}}, "slack")) == {"file"}
    ),
)
TOOLSET = Need("reading disabled toolsets", ("toolsets:get_toolset",), lambda get: get("terminal")["tools"])
TOOLS_IN = Need(
    "listing a toolset's tools",
    ("toolsets:resolve_toolset",),
    lambda resolve: "terminal" in resolve("terminal", include_registry=False),
)
TERMINAL_SETTINGS = Need(
    "telling where the terminal runs",
    ("tools.terminal_tool:_get_env_config",),
    lambda read: read()["env_type"],
)
TASK_OVERRIDES = Need(
    "telling where one task's terminal runs",
    ("tools.terminal_tool:resolve_task_overrides",),
    lambda read: isinstance(read("dsh-doctor"), Mapping),
)
ISOLATION_MARK = Need(
    "telling that we run outside Hermes' process",
    ("hermes_cli.plugin_isolation:HOST_PROCESS_ENV",),
    since=Need("plugins in another process", ("hermes_cli.plugin_host:PluginHost",)),
)
ISOLATION_MODE = Need(
    "reading plugins.isolation",
    ("hermes_cli.plugin_isolation:isolation_mode",),
    lambda mode: mode({"plugins": {"isolation": "host"}}) == "host",
    since=Need("plugins in another process", ("hermes_cli.plugin_host:PluginHost",)),
)
INTERRUPTED = Need(
    "noticing the user's stop", ("tools.interrupt:is_interrupted",), lambda ask: ask() is False
)


def _beats(touch: Any) -> bool:
    state = {"start": 0.0, "last_touch": -60.0}
    touch(state, "doctor")
    return state["last_touch"] > 0


ACTIVITY = Need(
    "keeping a long call from being ended as idle",
    ("tools.environments.base:touch_activity_if_due",),
    _beats,
)
