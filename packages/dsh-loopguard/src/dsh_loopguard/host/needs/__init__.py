"""Everything that this package needs from Hermes, and where each Hermes keeps it.

The calls go through these rows, and `doctor` tries each of them.
"""

from collections.abc import Mapping
from inspect import signature

from ..members import Member
from ..need import Need
from .for_plugins import *  # noqa: F403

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
RUN_TOOL = Need("running a tool call with its hooks", ("model_tools:handle_function_call",))
PLUGIN_CONTEXT = Need("watching the hooks in doctor", ("hermes_cli.plugins:PluginContext",))
PLUGIN_MANIFEST = Need("watching the hooks in doctor", ("hermes_cli.plugins:PluginManifest",))
IN_REVIEW = Need(
    "telling the background review from the user's turn",
    ("tools.skill_provenance:is_background_review",),
    lambda in_review: not in_review(),
    fallback="its calls are added to the conversation's in /loopguard",
)
MASK_SECRETS = Need(
    "masking secrets",
    ("agent.redact:redact_sensitive_text",),
    lambda mask: "x" * 36 not in mask("ghp_" + "x" * 36, force=True),
)

# Conversations and profiles
TUI_BINDS_SESSION = Need(
    "being told which session of the TUI typed a command",
    ("tui_gateway.methods_tools:_run_plugin_command",),
    fallback="it is read from the call stack",
)
PROCESS_HOME = Need("finding a gateway's sessions", ("hermes_constants:get_process_hermes_home",))
ENTER_PROFILE = Need("acting in a chat's profile", ("hermes_constants:set_hermes_home_override",))
LEAVE_PROFILE = Need("acting in a chat's profile", ("hermes_constants:reset_hermes_home_override",))
PROFILE_HOME = Need("finding a profile", ("hermes_cli.profiles:get_profile_dir",))
PROFILE_EXISTS = Need(
    "finding a profile", ("hermes_cli.profiles:profile_exists",), lambda exists: exists("default")
)

_UNSURE = "slash commands can't tell their conversation in the CLI"
CONTEXT_MANAGER = Member("finding the CLI", ("hermes_cli.plugins:_manager",), fallback=_UNSURE)
MANAGER_CLI = Member("finding the CLI", ("hermes_cli.plugins:_cli_ref",), fallback=_UNSURE)
CHAT_PROFILE = Member(
    "finding a chat's profile",
    ("gateway.run:_resolve_profile_home_for_source",),
    fallback="slash commands can't tell their conversation in a gateway that serves several profiles",
)
RESET_MARK = Member(
    "telling /new from compression",
    ("hermes_state_common:_reset_from",),
    fallback="a chat keeps its skill environment after /new",
    since=Need("Hermes' package manager", ("pm:__name__",)),
)

# Telling the user
INVOKE_HOOK = Need(
    "letting two plugins add to one answer",
    ("hermes_cli.plugins:invoke_hook",),
    fallback="only the first plugin's note is shown",
)
CLI_SCREEN = Member(
    "telling that the CLI is interactive", ("cli:_app",), fallback="notes wait for the answer"
)
SHOWS_ADDITIONS = Need(
    "telling that the CLI shows what a hook adds to a streamed answer",
    ("hermes_cli.cli_render:_post_stream_transform_output",),
    fallback="the CLI may show a note twice",
    since=Need("the CLI's own renderer", ("hermes_cli.cli_render:__name__",)),
)
_UNSEEN = "the CLI may not show a note after a streamed answer"
STREAM_STARTED, STREAM_SHOWN, STREAM_TEXT = (
    Member(
        "adding to a streamed answer",
        (f"cli:{name}", f"hermes_cli.cli_stream_mixin:{name}"),
        fallback=_UNSEEN,
    )
    for name in ("_stream_started", "_stream_box_opened", "_stream_delta")
)

# Checks
TERMINAL_SETTINGS = Need(
    "telling where the terminal runs",
    ("tools.terminal_tool:_get_env_config",),
    lambda read: read()["env_type"],
)
NEVER_RUN = Need(
    "refusing what Hermes never runs",
    ("tools.approval_detection:detect_hardline_command", "tools.approval:detect_hardline_command"),
    lambda detect: detect("reboot")[0] and not detect("true")[0],
)
MATCH_DENY_RULE = Need(
    "honouring approvals.deny",
    ("tools.approval_floors:_match_user_deny_rule", "tools.approval:_match_user_deny_rule"),
)
INTERRUPTED = Need("noticing that the user pressed stop", ("tools.interrupt:is_interrupted",))
SESSION_KEY = Need(
    "finding the agent's shell",
    ("tools.approval:get_current_session_key", "tools.approval_context:get_current_session_key"),
)
_SUBSHELL = "checks run in a subshell"
AGENT_FOLDER = Need("undoing a check's cd", ("tools.terminal_tool:get_session_cwd",), fallback=_SUBSHELL)
MOVE_AGENT = Need("undoing a check's cd", ("tools.terminal_tool:record_session_cwd",), fallback=_SUBSHELL)
SOURCE_FILE = Need("starting another Hermes", ("hermes_cli:__file__",))
LAUNCHER = Need(
    "starting a managed Hermes",
    ("hermes_cli._launchers:installation_command",),
    fallback="`hermes` is looked for on PATH",
    since=Need("Hermes' package manager", ("pm:__name__",)),
)


# A confined terminal
def _back_ends() -> Need:
    """No row of the table, since a Hermes may lack it."""
    return Need("back ends from plugins", ("agent.terminal_env_provider:TerminalEnvironmentProvider",))


TERMINAL_PROVIDER = Need(
    "running checks in a confined terminal's sandbox",
    ("agent.terminal_env_registry:get_provider",),
    lambda find: find("dsh-doctor") is None,
    since=_back_ends(),
)
STARTING_FOLDER = Need(
    "finding a confined project", ("agent.runtime_cwd:resolve_agent_cwd",), since=_back_ends()
)
ACTIVITY = Need(
    "telling Hermes that a long check is alive",
    ("tools.environments.base:touch_activity_if_due",),
    since=_back_ends(),
)

# Loops and graphs
_NO_GOALS = "only loops with checks are repeated"
GOALS = Need("automatic loops as goals", ("hermes_cli.goals:GoalManager",), fallback=_NO_GOALS)
GOAL_CONTRACT = Need("automatic loops as goals", ("hermes_cli.goals:GoalContract",), fallback=_NO_GOALS)
CLI_GOALS = Member(
    "sharing the CLI's goal",
    ("cli:_get_goal_manager", "hermes_cli.cli_loops_mixin:_get_goal_manager"),
    fallback="/goal in the CLI may not show an automatic loop",
)
ENV_VALUE = Need(
    "reading HERMES_WRITE_SAFE_ROOT and DSH_GUARD_* from .env",
    ("hermes_cli.config:get_env_value",),
    fallback="only the environment is read",
)
WAIT_FOR_SUBAGENTS = Need("waiting for subagents", ("gateway.session_context:declare_stateless_channel",))
OPEN_BOARD = Need(
    "graph submit", ("hermes_cli.kanban_db_connect:connect_closing", "hermes_cli.kanban_db:connect_closing")
)
ADD_CARD = Need(
    "graph submit",
    ("hermes_cli.kanban_db:create_task",),
    lambda add: {"parents", "idempotency_key", "goal_mode", "workspace_path"} <= {*signature(add).parameters},
)

# Skill environments
SKILL_FOLDERS = Need("finding skills", ("agent.skill_utils:get_all_skills_dirs",))
SKILL_FILES = Need("finding skills", ("agent.skill_utils:iter_skill_index_files",))
FRONT_MATTER = Need(
    "reading a skill's name",
    ("agent.skill_utils:parse_frontmatter",),
    lambda parse: parse("---\nname: a\n---\n")[0] == {"name": "a"},
)
LOAD_PLUGINS = Need("finding plugins' skills", ("hermes_cli.plugins:discover_plugins",))
PLUGIN_SKILLS = Member("finding plugins' skills", ("hermes_cli.plugins:_plugin_skills",))
PLUGIN_MANAGER = Need(
    "finding plugins' skills",
    ("hermes_cli.plugins:get_plugin_manager",),
    lambda manager: isinstance(PLUGIN_SKILLS.of(manager()), Mapping),
)
SKILL_CATALOG = Need("measuring the catalog", ("agent.prompt_builder:build_skills_system_prompt",))
