"""The rows that every plugin needs. The same in each dsh package."""

from collections.abc import Mapping

from ..need import Need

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
