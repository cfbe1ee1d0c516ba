"""The terminal back end `sandbox`, in the shapes that Hermes asks for. `tool/terminal.py` does the work."""

import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from . import long_results, needs
from .access import CONFINED_BACKEND, is_confined

# Where Hermes starts the commands of any back end that it does not know.
_DEFAULT_FOLDER = "/root"
# A login shell would set PATH afresh, and lose the agent's virtual environment.
_JOB_SHELL, _PLAIN_SHELL = " && ( nohup bash -lc ", " && ( nohup bash -c "
_START_KERNEL = "{ nohup python3 kernel_runner.py "
# Away from its local back end, Hermes drops all that code prints past 50,000 characters, and says nothing.
# Given the whole, it shows both ends and saves the rest.
_KEEP_OUTPUT = "sed -i 's/^_CAPTURE_LIMIT = .*/_CAPTURE_LIMIT = 4_000_000/' kernel_runner.py; "


@dataclass(frozen=True, slots=True)
class Order:
    script: str
    cwd: str | None
    """None for wherever the shell is."""
    timeout: float | None
    stdin: str
    is_models: bool
    """The model wrote it. The others are Hermes' own, such as those behind read_file."""
    starts_job: bool


@dataclass(frozen=True, slots=True)
class Reply:
    output: str
    exit_code: int
    cwd: str | None = None
    timed_out: bool = False
    interrupted: bool = False


class Terminal(Protocol):
    def execute(self, order: Order) -> Reply: ...
    def exec_command(self, session_id: str) -> list[str]: ...
    def needs_no_approval(self) -> bool: ...
    def close_sandbox(self, session_id: str) -> str: ...


def register(ctx: Any, terminal: Callable[[], Terminal]) -> None:
    if add := getattr(ctx, "register_terminal_environment_provider", None):
        add(_provider(terminal))


def can_hold(task_id: str) -> bool:
    """An older Hermes accepts the setting for the confined terminal, but has no such terminal."""
    return is_confined(task_id) and bool(needs.providers().find())


def _provider(terminal: Callable[[], Terminal]) -> object:
    class Provider(needs.PROVIDER_BASE.get()):  # type: ignore[misc]
        name = CONFINED_BACKEND
        is_remote = is_container = False
        description = "Run commands and file tools on this machine, confined to the project by bubblewrap."

        @property
        def skip_container_guards(self) -> bool:
            """Hermes reads it for each command. It skips the prompts, and the never-run list with them."""
            return terminal().needs_no_approval()

        def is_available(self) -> bool:
            return sys.platform == "linux" and bool(shutil.which("bwrap"))

        def check_requirements(self, config: object) -> bool:
            """Hermes would withdraw the tools without a word, where a refused command names the fix."""
            return sys.platform != "win32"

        def create_environment(self, *, cwd: str, timeout: int, **_: object) -> object:
            return _environment(terminal(), cwd, timeout)

        def exec_command(self, session_id: str = "") -> list[str]:
            """For other plugins: the start of a `dsh-sandbox exec` in this conversation's sandbox."""
            return terminal().exec_command(session_id)

        def close_sandbox(self, session_id: str) -> str:
            """For other plugins: end it, and return what the user should know."""
            return terminal().close_sandbox(session_id)

    return Provider()


def _environment(terminal: Terminal, cwd: str, timeout: int) -> object:
    # Hermes tells the kinds of back end apart by words in this name, such as "local".
    class ConfinedEnvironment(needs.ENVIRONMENT_BASE.get()):  # type: ignore[misc]
        _persistent = True  # Or Hermes would drop it after each turn.
        cwd: str

        def execute(
            self,
            command: str,
            cwd: str = "",
            *,
            timeout: int | None = None,
            stdin_data: str | None = None,
            bounded_capture: bool = False,
            **_: object,
        ) -> dict[str, object]:
            starts_job = not bounded_capture and _JOB_SHELL in command
            script = command.replace(_JOB_SHELL, _PLAIN_SHELL, 1) if starts_job else command
            if not bounded_capture and _START_KERNEL in script:
                script = script.replace(_START_KERNEL, f"{{ {_KEEP_OUTPUT}{_kernel_in(self.cwd)} ", 1)
            seconds = timeout or self.timeout
            reply = terminal.execute(
                Order(script, _chosen_folder(cwd), seconds, stdin_data or "", bounded_capture, starts_job)
            )
            if reply.cwd:
                self.cwd = reply.cwd
            return _as_result(reply, seconds) | (long_results.save(reply.output) if bounded_capture else {})

        def cleanup(self) -> None:
            """The sandbox belongs to the conversation, not to this object."""

    return ConfinedEnvironment(_chosen_folder(cwd) or starting_folder(), timeout)


def starting_folder() -> str:
    """`terminal.cwd`, or else where Hermes started."""
    return str(needs.STARTING_FOLDER())


def _kernel_in(folder: str) -> str:
    """Hermes tells the model that `execute_code` works in its folder, but starts it in /tmp."""
    if str((needs.CONFIG().get("code_execution") or {}).get("mode")).strip().lower() == "strict":
        return "nohup python3 kernel_runner.py"
    return f'nohup env -C {shlex.quote(folder)} python3 "$HERMES_KERNEL_DIR/kernel_runner.py"'


def _chosen_folder(cwd: str) -> str | None:
    return None if cwd in ("", _DEFAULT_FOLDER) else cwd


def _as_result(reply: Reply, seconds: int) -> dict[str, object]:
    if reply.timed_out:
        note = f"{reply.output}\n[Command timed out after {seconds}s]"
        return {"output": note.lstrip(), "returncode": 124, "hermes_timed_out": True}
    if reply.interrupted:
        return {
            "output": f"{reply.output}\n[Command interrupted]",
            "returncode": 130,
            "hermes_interrupted": True,
        }
    moved = {"cwd": reply.cwd, "cwd_observed": True} if reply.cwd else {}
    return {"output": reply.output, "returncode": reply.exit_code, **moved}
