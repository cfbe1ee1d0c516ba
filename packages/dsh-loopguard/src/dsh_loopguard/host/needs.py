"""Everything that this package needs from Hermes, and where each Hermes keeps it.

The calls go through these rows, and `doctor` tries each of them.
"""

from collections.abc import Mapping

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

# The guard
GUARD_SETTINGS = Need(
    "sparing Hermes' hard stop",
    ("agent.tool_guardrails:ToolCallGuardrailConfig",),
    lambda settings: (
        (read := settings.from_mapping({"hard_stop_enabled": True})).hard_stop_enabled
        and read.warnings_enabled
        and "read_file" in read.idempotent_tools
        and read.exact_failure_warn_after * read.no_progress_warn_after
    ),
)
MAY_REPEAT = Need(
    "telling which identical calls Hermes counts",
    ("agent.tool_guardrails:is_stall_guard_repeatable",),
    lambda may_repeat: not may_repeat("terminal"),
    since=Need("counting identical calls", ("agent.tool_guardrails:IdenticalCallObservation",)),
)
