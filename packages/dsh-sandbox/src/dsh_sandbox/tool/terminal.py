"""Run the commands behind Hermes' terminal, file and code tools in the conversation's lasting sandbox."""

import logging
import os
import shlex
from dataclasses import dataclass, field
from functools import partial

from ..confine import hints
from ..confine.backend import Afterwards
from ..confine.obstacles import Hint
from ..confine.policy import Policy
from ..confine.policy.paths import within_any
from ..errors import SandboxError
from ..host import access, commands, reads, tool_calls
from ..host.provider import Order, Reply
from ..host.session import move_file_tools
from ..host.tool_calls import ToolCall
from ..output import Capture
from ..streams import Stop, stopper
from ..terminal import door, held
from ..terminal.session import Session
from ..terminal.shell import Script
from . import lasting

_NOT_RUN = 125
_LOOK_SECONDS = 30
# Hermes saves this much of the model's output, and shows less. Its own commands read whole files.
_MODELS_CHARS, _HERMES_CHARS = 4_000_000, 100_000_000


@dataclass(slots=True)
class _Step:
    """One tool call, which may run many commands."""

    session: Session
    policy: Policy
    hints: list[Hint | None] = field(default_factory=list)
    refused_hosts: list[str] = field(default_factory=list)
    contacted_hosts: list[str] = field(default_factory=list)


def execute(order: Order) -> Reply:
    """It never raises, since Hermes would sleep and try again."""
    call = tool_calls.current()
    try:
        return _execute(order, call, _step_of(call) if call and not call.is_over else None)
    except SandboxError as error:
        message = str(error)
    except Exception as error:
        logging.getLogger(__name__).exception("A command could not be confined")
        message = f"The command did not run ({type(error).__name__}: {error}). Run `dsh-sandbox doctor`."
    if call and not order.is_models:  # The file tools would say only that the file is missing.
        call.hint = lambda: message
    return Reply(f"dsh-sandbox: {message}", _NOT_RUN)


def exec_command(session_id: str) -> list[str]:
    call = tool_calls.current()
    return door.exec_command(
        lasting.session_of(session_id, call.task_id if call else "", lasting.current_settings())
    )


def needs_no_approval() -> bool:
    """Whether all that the running tool call can do is held."""
    call = tool_calls.current()
    if not call or call.is_over or call.tool not in ("terminal", "execute_code"):
        return False
    if not (chosen := lasting.current_settings()).hold:
        return False
    session = lasting.session_of(call.session_id, call.task_id, chosen)
    call.on_result = call.on_result or partial(_note_result, call, session)
    is_code = call.tool == "execute_code"  # The commands that it gives to the terminal come here too.
    return session.boundary.is_sealed and (is_code or commands.may_go_unasked(str(call.args.get("command"))))


def before_held_edit() -> None:
    """Before a call of write_file, or one of lsp that writes."""
    if not (call := tool_calls.current()):
        return
    session = lasting.session_of(call.session_id, call.task_id, lasting.current_settings())
    call.on_result = partial(_note_result, call, session)
    # Hermes looks at the host, and would refuse to "overwrite" a file whose deletion is held.
    for path, _ in commands.files_named(call.tool, call.args, call.task_id):
        if session.boundary.holds and os.path.lexists(path) and within_any(path, session.overlay().replaced):
            is_gone = Order(f"test ! -e {shlex.quote(path)}", None, _LOOK_SECONDS, "", False, False)
            if execute(is_gone).exit_code == 0:
                reads.count_as_read(call.args, call.task_id)


def _note_result(call: ToolCall, session: Session, result: object) -> None:
    step = call.state if isinstance(call.state, _Step) else None
    if step and call.tool == "read_file":
        reads.note(call.args, result, call.task_id)
    if session.boundary.holds and (words := commands.in_words(call.tool, call.args, call.task_id)):
        exit_code, error = commands.outcome(result)
        if step:
            session.log(
                words, exit_code, step.contacted_hosts, lasting.refusals(step.hints, step.refused_hosts)
            )
        elif call.tool == "lsp":  # Its commands come through the door.
            session.log(words, exit_code, (), ())
        else:
            session.log(words, None, (), [error])


def close_sandbox(session_id: str) -> str:
    session = lasting.session_of(session_id, "", lasting.current_settings())
    session.close("its work was done")
    return held.summary(session.boundary) or ""


def _step_of(call: ToolCall) -> _Step:
    if not isinstance(step := call.state, _Step):
        session = lasting.session_of(call.session_id, call.task_id, lasting.current_settings())
        step = call.state = _Step(session, call.cleanup.enter_context(session.step()))
        for path, writes in commands.files_named(call.tool, call.args, call.task_id):
            step.hints.append(hints.about_path(step.policy, path, writing=writes))
        call.on_result = partial(_note_result, call, session)
        if session.boundary.holds and (words := commands.in_words(call.tool, call.args, call.task_id)):
            session.log_start(words)
        call.hint = lambda: lasting.hint_text(session, step.hints, step.refused_hosts)
    return step


def _execute(order: Order, call: ToolCall | None, step: _Step | None) -> Reply:
    session = step.session if step else lasting.session_of("", "", lasting.current_settings())
    workdir = commands.workdir(call.tool, call.args) if step and call else None
    named = workdir if workdir and (order.is_models or order.starts_job) else order.cwd
    cwd = os.path.normpath(os.path.join(session.shell.cwd, os.path.expanduser(named or "")))
    script = Script(
        order.script,
        cwd,
        order.stdin,
        keeps_state=order.is_models,
        afterwards=Afterwards.STAY if order.is_models else Afterwards.FOLLOW_WRAPPER,
        merges_output=True,
        needs_cwd=order.is_models or order.starts_job,
        stays_there=not workdir,
        # Hermes parses what its own commands print, which a locale, a function or a preload can change.
        inherits=order.is_models or order.starts_job or bool(call and call.tool == "execute_code"),
    )
    # A thread that polls a job is not the one that the user stops.
    should_stop = stopper(
        order.timeout, access.heartbeat("terminal command running") if step else lambda: False
    )
    output = Capture(_MODELS_CHARS if order.is_models else _HERMES_CHARS)
    consent = bool(step and call and _was_asked_about(call, step.policy))
    # Hermes polls a job even after its conversation has ended, and a sandbox made for that would stay.
    is_poll = bool(call and call.is_over and call.tool == "terminal")
    # The output is merged, so only what bash says as it starts comes apart, such as that a locale is missing.
    warnings = output.write if order.is_models else len
    finished = session.run_script(
        script, should_stop, output.write, warnings, has_consent=consent, may_start=not is_poll
    )
    if step and call and finished.cwd and script.stays_there:
        move_file_tools(finished.cwd, call.task_id)
    if step and (order.is_models or finished.ending.refused_hosts):
        step.hints.append(finished.hint)
        step.refused_hosts += finished.ending.refused_hosts
    if step:
        step.contacted_hosts += finished.ending.contacted_hosts
    head, tail = output.ends()
    return Reply(
        f"{head}\n[… middle cut; {output.total:,} bytes in all …]\n{tail}" if tail else head,
        finished.ending.exit_code,
        finished.cwd,
        timed_out=finished.ending.stop is Stop.TIMEOUT,
        interrupted=finished.ending.stop is Stop.INTERRUPT,
    )


def _was_asked_about(call: ToolCall, policy: Policy) -> bool:
    """Hermes lets a file tool get as far as a command on a guarded file only after the user's yes."""
    named = commands.files_named(call.tool, call.args, call.task_id)
    return any(writes and path in policy.guarded for path, writes in named)
