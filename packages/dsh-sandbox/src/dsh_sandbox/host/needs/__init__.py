"""Everything that this package needs from Hermes, and where each Hermes keeps it.

The calls go through these rows, and `doctor` tries each of them.
"""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..need import Need
from .for_plugins import *  # noqa: F403
from .for_tools import *  # noqa: F403
from .for_tools import newer_rules, write_guard

# For session.py.
PROFILES_ROOT = Need(
    "finding the other profiles, to hide them",
    ("hermes_constants:get_default_hermes_root",),
    lambda root: root().name,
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
READ_DENIED = Need(
    "refusing to copy credentials",
    ("agent.file_safety:get_read_block_error",),
    lambda denied: denied("/project/.env") and not denied("/project/a.py"),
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
    write_guard("_PROTECTED_INSTRUCTION_BASENAMES"),
    lambda names: "agents.md" in names,
    since=newer_rules(),
)
INSTRUCTION_SETTINGS = Need(
    "finding the files that the operator counts as instructions",
    write_guard("_protected_instruction_config"),
    lambda read: [type(each) for each in read()] == [bool, list],
    since=newer_rules(),
)
