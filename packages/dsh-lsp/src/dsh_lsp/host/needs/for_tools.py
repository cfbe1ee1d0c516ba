"""The rows that a tool needs to run programs and to write files. The same in each dsh package that does."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..need import Need
from .for_plugins import HOME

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

# For the folder that paths start from.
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


# For writes.py.
def newer_rules() -> Need:
    marks = ("tools.file_tools_write_guards:__name__", "agent.file_safety:is_write_approval_required")
    return Need("the write rules that came after Hermes 0.19", marks)


def write_guard(name: str) -> tuple[str, ...]:
    return f"tools.file_tools_write_guards:{name}", f"tools.file_tools:{name}"


WRITE_DENIED = Need(
    "refusing writes to credentials",
    ("agent.file_safety:get_write_denied_error",),
    lambda denied: denied(str(HOME() / ".env")),
)
SENSITIVE_PATH = Need(
    "refusing writes to the system's files",
    write_guard("_check_sensitive_path"),
    lambda check: check("/boot/file", "default") and not check("/project/a.py", "default"),
)
OTHER_PROFILE = Need(
    "refusing writes to another profile's files",
    write_guard("_check_cross_profile_path"),
    lambda check: check("/project/a.py", "default") is None,
)
BINARY_DOCUMENT = Need(
    "refusing to write text over a document",
    write_guard("_check_binary_document_write"),
    lambda check: check("/project/a.docx", "default"),
    since=newer_rules(),
)
IS_INSTRUCTIONS = Need(
    "telling which files instruct the agent",
    write_guard("_protected_instruction_reason"),
    lambda reason: reason("/project/AGENTS.md", "default", enabled=True, extra_patterns=[]),
    since=newer_rules(),
)
ASK_FOR_INSTRUCTIONS = Need(
    "asking before the agent's instructions change",
    write_guard("_check_protected_instruction_write"),
    lambda ask: ask([], "default") is None,
    since=newer_rules(),
)
IS_SSH_CONFIG = Need(
    "telling which files configure SSH",
    ("agent.file_safety:is_write_approval_required",),
    lambda required: required("/project/a.py") is False,
    since=newer_rules(),
)
ASK_FOR_SSH_CONFIG = Need(
    "asking before SSH's configuration changes",
    write_guard("_check_approval_required_write"),
    lambda ask: ask([], "default") is None,
    since=newer_rules(),
)
_NO_CHECKPOINT = "no checkpoint is made before our writes"
ACTIVE_AGENT = Need(
    "finding the calling agent",
    ("agent.subagent_lifecycle:get_active_subagent_parent",),
    fallback=_NO_CHECKPOINT,
    since=newer_rules(),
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
