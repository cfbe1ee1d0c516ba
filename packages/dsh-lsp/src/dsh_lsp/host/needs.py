"""Everything that this package needs from Hermes, and where each Hermes keeps it.

The calls go through these rows, and `doctor` tries each of them.
"""

import os
from collections.abc import Mapping
from pathlib import Path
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


# For writes.py.
def _newer_rules() -> Need:
    marks = ("tools.file_tools_write_guards:__name__", "agent.file_safety:is_write_approval_required")
    return Need("the write rules that came after Hermes 0.19", marks)


def _guard(name: str) -> tuple[str, ...]:
    return f"tools.file_tools_write_guards:{name}", f"tools.file_tools:{name}"


WRITE_DENIED = Need(
    "refusing writes to credentials",
    ("agent.file_safety:get_write_denied_error",),
    lambda denied: denied(str(HOME() / ".env")),
)
SENSITIVE_PATH = Need(
    "refusing writes to the system's files",
    _guard("_check_sensitive_path"),
    lambda check: check("/boot/file", "default") and not check("/project/a.py", "default"),
)
OTHER_PROFILE = Need(
    "refusing writes to another profile's files",
    _guard("_check_cross_profile_path"),
    lambda check: check("/project/a.py", "default") is None,
)
BINARY_DOCUMENT = Need(
    "refusing to write text over a document",
    _guard("_check_binary_document_write"),
    lambda check: check("/project/a.docx", "default"),
    since=_newer_rules(),
)
IS_INSTRUCTIONS = Need(
    "telling which files instruct the agent",
    _guard("_protected_instruction_reason"),
    lambda reason: reason("/project/AGENTS.md", "default", enabled=True, extra_patterns=[]),
    since=_newer_rules(),
)
ASK_FOR_INSTRUCTIONS = Need(
    "asking before the agent's instructions change",
    _guard("_check_protected_instruction_write"),
    lambda ask: ask([], "default") is None,
    since=_newer_rules(),
)
IS_SSH_CONFIG = Need(
    "telling which files configure SSH",
    ("agent.file_safety:is_write_approval_required",),
    lambda required: required("/project/a.py") is False,
    since=_newer_rules(),
)
ASK_FOR_SSH_CONFIG = Need(
    "asking before SSH's configuration changes",
    _guard("_check_approval_required_write"),
    lambda ask: ask([], "default") is None,
    since=_newer_rules(),
)
_NO_CHECKPOINT = "no checkpoint is made before our writes"
ACTIVE_AGENT = Need(
    "finding the calling agent",
    ("agent.subagent_lifecycle:get_active_subagent_parent",),
    fallback=_NO_CHECKPOINT,
    since=_newer_rules(),
)
AGENT_HEARTBEAT = Need(
    "finding the calling agent by its heartbeat",
    ("tools.environments.base:get_activity_callback", "tools.environments.base:_get_activity_callback"),
    fallback=f"on Hermes 0.19 {_NO_CHECKPOINT}",
)
CHECKPOINTS = Need(
    "checkpoints for /rollback",
    ("tools.checkpoint_manager:CheckpointManager",),
    lambda kind: kind().get_working_dir_for_path("/") and kind().ensure_checkpoint("/", "probe") is False,
)
AGENTS_CHECKPOINTS, AGENTS_WRITES = "_checkpoint_mgr", "_turn_file_mutation_paths"
SETS_CHECKPOINTS = Need(
    "finding the calling agent's checkpoints",
    ("agent.agent_init:__file__",),
    lambda source: f".{AGENTS_CHECKPOINTS} = " in Path(source).read_text(encoding="utf-8"),
    fallback=_NO_CHECKPOINT,
)
SETS_WRITES = Need(
    "adding our writes to those of the turn",
    ("agent.turn_context:__file__",),
    lambda source: f".{AGENTS_WRITES} = " in Path(source).read_text(encoding="utf-8"),
    fallback="our writes alone do not make Hermes ask for verification",
)
MARK_UNVERIFIED = Need(
    "telling Hermes that earlier tests are out of date",
    ("tools.file_tools:_mark_verification_stale",),
    lambda mark: mark("default", [], session_id=None) is None,
    fallback="tests that ran before our writes still count as verification",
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

# For rules.py.
RESOLVE_PATH = Need(
    "following the agent's cd",
    ("tools.file_tools_paths:_resolve_path_for_task", "tools.file_tools:_resolve_path_for_task"),
    lambda resolve: os.path.isabs(resolve(".", "default")),
)
_FILE_TOOLS_FOLDER = "paths start where read_file's do, which under `chat -q` may not follow a cd"
TERMINAL_KEY = Need(
    "telling which terminal is the agent's",
    ("tools.approval:get_current_session_key",),
    lambda key: isinstance(key(default=""), str),
    fallback=_FILE_TOOLS_FOLDER,
)
TERMINAL_FOLDER = Need(
    "reading the terminal's folder",
    ("tools.terminal_tool:get_session_cwd",),
    lambda folder: folder("dsh-doctor") is None,
    fallback=_FILE_TOOLS_FOLDER,
)
CHILD_ENVIRONMENT = Need(
    "keeping Hermes' keys from the programs that we start",
    ("tools.environments.local:hermes_subprocess_env",),
    lambda make: "OPENROUTER_API_KEY" not in dict(make()),
)
READ_DENIED = Need(
    "refusing to read credentials",
    ("agent.file_safety:get_read_block_error",),
    lambda denied: denied(str(HOME() / "auth.json")) and not denied("/project/a.py"),
)
_SAMPLE_TOKEN = "ghp_" + "a1B2" * 9
REDACT = Need(
    "masking secrets in results",
    ("agent.redact:redact_sensitive_text",),
    lambda redact: _SAMPLE_TOKEN not in redact(_SAMPLE_TOKEN, force=True, file_read=True),
)
TERMINAL_PROVIDER = Need(
    "running language servers in a confined terminal's sandbox",
    ("agent.terminal_env_registry:get_provider",),
    lambda find: find("dsh-doctor") is None,
    since=Need("back ends from plugins", ("agent.terminal_env_provider:TerminalEnvironmentProvider",)),
)
LOAD_PLUGINS = Need(
    "finding dsh-sandbox from a shell",
    ("hermes_cli.plugins:discover_plugins",),
    fallback="only `hermes dsh-lsp doctor` can try a confined server",
    since=TERMINAL_PROVIDER.since,
)
