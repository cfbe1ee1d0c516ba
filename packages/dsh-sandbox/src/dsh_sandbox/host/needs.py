"""Everything that this package needs from Hermes, and where each Hermes keeps it.

The calls go through these rows, and `doctor` tries each of them.
"""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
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

# For session.py.
PROFILES_ROOT = Need(
    "finding the other profiles, to hide them",
    ("hermes_constants:get_default_hermes_root",),
    lambda root: root().name,
)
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
MOVE_TERMINAL = Need(
    "letting the terminal follow a cd in the sandbox tool's session",
    ("tools.terminal_tool:record_session_cwd",),
    fallback="each keeps its own folder",
)
RESULT_BUDGET = Need(
    "the longest result for a model",
    ("tools.budget_config:budget_for_context_window",),
    lambda budget: budget(64_000).default_result_size < budget(128_000).default_result_size,
    fallback="results are cut to fit the smallest model",
)
SESSIONS = Need(
    "following a conversation through compression",
    ("hermes_state:SessionDB",),
    lambda database: callable(database.get_session),
    fallback="after compression only `dsh-sandbox preview` reaches a conversation's previews",
)


# For provider.py and consent.py.
def providers() -> Need:
    """No row of the table, since a Hermes may lack it."""
    return Need("terminal back ends from plugins", ("agent.terminal_env_registry:__name__",))


PROVIDER_BASE = Need(
    "offering the terminal back end sandbox",
    ("agent.terminal_env_provider:TerminalEnvironmentProvider",),
    lambda base: base.__abstractmethods__ == {"name", "is_available", "create_environment"},
    since=providers(),
)
ENVIRONMENT_BASE = Need(
    "running the terminal's commands",
    ("tools.environments.base:BaseEnvironment",),
    lambda base: {"cwd", "stdin_data", "bounded_capture"} <= set(base.execute.__code__.co_varnames),
    since=providers(),
)
OUTPUT_COLLECTOR = Need(
    "saving a command's long output",
    ("tools.environments.base_output:_new_output_collector",),
    lambda collector_for: collector_for("", False).close_spill() is None,
    fallback="the middle of a long output is lost",
    since=providers(),
)
STARTING_FOLDER = Need(
    "finding the project", ("agent.runtime_cwd:resolve_agent_cwd",), lambda folder: os.path.isdir(folder())
)
INVOKE_HOOK = Need(
    "letting two plugins add to one answer",
    ("hermes_cli.plugins:invoke_hook",),
    fallback="only the first plugin's note is shown",
)
_USE_PATCH = "with the terminal confined, only patch changes a file that exists"
KNOWS_WHOLE_FILE = Need(
    "telling Hermes that a file was read whole",
    ("tools.file_tools_read_tracking:_mark_full_write_baseline",),
    fallback=_USE_PATCH,
    since=Need(
        "refusing to overwrite unread files", ("tools.file_tools_write_guards:_stale_overwrite_blocker",)
    ),
)
RECORD_READ = Need(
    "telling Hermes of a read", ("tools.file_state:record_read",), fallback=_USE_PATCH, since=providers()
)
ALWAYS_BLOCKED = Need(
    "obeying the never-run list while changes are held",
    ("tools.approval:_floor_block",),
    lambda block: _forbids_a_reboot(block),
    fallback="Hermes asks about held commands too",
    since=providers(),
)
_TYPE_IT = "allow names the command for the user to type"
ASK_THE_PERSON = Need(
    "asking before the sandbox is widened",
    ("tools.approval_prompt:request_elicitation_consent", "tools.approval:request_elicitation_consent"),
    fallback=_TYPE_IT,
)
IN_GATEWAY = Need(
    "telling that the person is in a chat",
    ("tools.approval_context:_is_gateway_approval_context", "tools.approval:_is_gateway_approval_context"),
    lambda in_gateway: isinstance(in_gateway(), bool),
    fallback=_TYPE_IT,
)
UNATTENDED = Need(
    "telling that nobody is at the keyboard",
    ("tools.approval_context:_no_user_can_answer",),
    lambda unattended: isinstance(unattended(), bool),
    fallback=_TYPE_IT,
    since=providers(),
)


# For outside.py and search.py.
CHAT_ADAPTER = Need(
    "telling which files a reply would attach",
    ("gateway.platforms.base:BasePlatformAdapter",),
    lambda adapter: (
        adapter.extract_media("MEDIA:/a.png")[0] == [("/a.png", False)]
        and adapter.extract_local_files("words") == ([], "words")
    ),
    since=providers(),
)
_NO_SEARCH = "with enforce_files, search_files is refused"
FILE_OPERATIONS = Need(
    "searching inside the sandbox",
    ("tools.file_operations:ShellFileOperations",),
    lambda kind: {"path", "target", "file_glob", "output_mode"} <= set(kind.search.__code__.co_varnames),
    fallback=_NO_SEARCH,
)
DROP_UNREADABLE = Need(
    "keeping what read_file refuses out of a search",
    ("tools.file_tools:_filter_read_blocked_search_results",),
    lambda drop: drop(None, "default") == 0,
    fallback=_NO_SEARCH,
)


# For commands.py. Its probes only ask about commands, and run none.
@contextmanager
def _trial_profile(config: str) -> Iterator[None]:
    """Hermes reads this text as its config.yaml, and logs nothing of what it is asked."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="dsh-doctor-") as folder:
        Path(folder, "config.yaml").write_text(config)
        token = ENTER_PROFILE(folder)
        logging.disable(logging.WARNING)
        try:
            yield
        finally:
            logging.disable(logging.NOTSET)
            LEAVE_PROFILE(token)


def _matches_deny_rules(match: Any) -> bool:
    with _trial_profile("approvals: {deny: ['*probe*']}"):
        return bool(match("echo probe") and not match("echo other"))


def _rejects(guard: Any) -> bool:
    with _trial_profile("approvals: {deny: ['*probe*']}"):
        return guard("echo probe", "local", approval_callback=None)["approved"] is False


def _forbids_a_reboot(block: Any) -> bool:
    with _trial_profile("{}"):
        return bool(block("reboot", sudo_guard=True)) and not block("echo probe", sudo_guard=True)


def _redacts(redact: Any) -> bool:
    made_up = f"ghp_{os.urandom(18).hex()}"
    return made_up not in redact(made_up, "echo", force=True)


def _takes_our_result(record: Any) -> bool:
    with _trial_profile("{}"):
        return record(command="true", cwd="/", session_id="doctor", exit_code=0, output="") is None


ENTER_PROFILE = Need("doctor's trial of the guards", ("hermes_constants:set_hermes_home_override",))
LEAVE_PROFILE = Need("doctor's trial of the guards", ("hermes_constants:reset_hermes_home_override",))
DENY_RULE = Need("obeying approvals.deny", ("tools.approval:_match_user_deny_rule",), _matches_deny_rules)
COMMAND_GUARD = Need("approving dangerous commands", ("tools.approval:check_all_command_guards",), _rejects)
APPROVAL_CALLBACK = Need(
    "asking the user in the CLI",
    ("tools.terminal_tool:_get_approval_callback",),
    lambda current: current() is None or callable(current()),
)
STRIP_ESCAPES = Need(
    "removing escapes from output", ("tools.ansi_strip:strip_ansi",), lambda strip: strip("a\x1b[1mb") == "ab"
)
REDACT_OUTPUT = Need("masking secrets in output", ("agent.redact:redact_terminal_output",), _redacts)
RECORD_VERIFICATION = Need(
    "telling Hermes that tests ran",
    ("agent.verification_evidence:record_terminal_result",),
    _takes_our_result,
    fallback="tests that pass in the sandbox do not count as verification",
)
INSTRUCTION_NAMES = Need(
    "finding the agent's instructions in a workspace",
    _guard("_PROTECTED_INSTRUCTION_BASENAMES"),
    lambda names: "agents.md" in names,
    since=_newer_rules(),
)
INSTRUCTION_SETTINGS = Need(
    "finding the files that the operator counts as instructions",
    _guard("_protected_instruction_config"),
    lambda read: [type(each) for each in read()] == [bool, list],
    since=_newer_rules(),
)
