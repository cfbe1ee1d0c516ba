"""The `sandbox` tool: parse the arguments, pass the guards, call the core, shape the result."""

import os
from collections.abc import Mapping

from ..confine import check, run
from ..confine.backend import Streams
from ..confine.policy import Plan, make_plan
from ..confine.policy.paths import within
from ..confine.preview import actions
from ..confine.request import Machine, Mode, Request
from ..errors import BadArguments, SandboxError
from ..host import access, commands, session, writes
from ..streams import Stop
from . import arguments, calls, previews, results
from .arguments import MAX_SECONDS, Action, SandboxCall
from .calls import Call, Result

_EVIDENCE_CHARS = 2000


def handle(args: Mapping[str, object], context: Mapping[str, object]) -> str:
    def work(call: Call) -> Result:
        call.admit(allow_host=call.settings.allow_host)
        given = arguments.parse(SandboxCall, args, "SANDBOX_BAD_ARGS")
        if call.settings.hold:
            from . import held_run

            given = held_run.adapted(call, given)
        if given.action is Action.ALLOW or (given.session and given.action is Action.RUN):
            from . import allow, in_session

            return allow.allow(call, given) if given.action is Action.ALLOW else in_session.run(call, given)
        if given.timeout > MAX_SECONDS:
            raise BadArguments(f"timeout must be a number of seconds above 0 and at most {MAX_SECONDS}.")
        if access.is_confined(call.task_id):
            from . import in_session

            call = in_session.within_the_boundary(call, given)
        return _ACTIONS[given.action](call, given, Machine.current(session.homes()))

    command = args.get("cmd") or ""
    command_line = " ".join(map(str, command)) if isinstance(command, list) else str(command)
    return calls.serve("SANDBOX", work, command_line, context)


def _check(call: Call, given: SandboxCall, machine: Machine) -> Result:
    # The check has a workspace of its own, and so would not notice a bubblewrap planted in this one.
    run.find_backend(os.path.realpath(session.current_directory(call.task_id)), machine, call.settings)
    report = check.check(machine)
    missing = {"missing": report.missing} if report.missing else {}
    return {
        "ok": True,
        "version": report.version,
        "enforcement": report.enforcement,
        "verified": report.verified,
        **missing,
    }


def _run(call: Call, given: SandboxCall, machine: Machine) -> Result:
    stdout, stderr = call.capture(), call.capture()
    streams = Streams(stdout.write, stderr.write, call.interrupted)
    here = session.current_directory(call.task_id)
    about_preview: Result = {}
    if given.preview:
        with previews.own(call, given, machine) as preview:
            request = _request(given, here, preview.record.workspace)
            outcome, made = actions.resume(preview, _approved_plan(call, request, machine), streams)
        about_preview = {"preview": preview.id, **results.reviewed(made)}
    elif (request := _request(given, here, None)).mode is Mode.PREVIEW:
        plan = _approved_plan(call, request, machine)
        preview_id, outcome, made = actions.start(
            previews.store_of(call, machine), call.session_id, plan, streams
        )
        about_preview = {"preview": preview_id, **results.reviewed(made)}
    else:
        outcome = _run_on_the_host(call, request, machine, streams)
        if not outcome.stop:
            said = call.redact(stdout.last(_EVIDENCE_CHARS) + stderr.last(_EVIDENCE_CHARS))
            conversation = call.session_id or call.task_id
            commands.record_result(request.command_line, request.cwd, conversation, outcome.exit_code, said)

    hint = {"hint": call.redact(outcome.hint)} if outcome.hint else {}
    result = {
        **hint,
        **results.warning(outcome.new_protected),
        **results.hidden(outcome.hidden),
        **about_preview,
        "stdout": stdout,
        "stderr": stderr,
    }
    if outcome.stop is Stop.TIMEOUT:
        message = (
            f"The command was killed after {request.timeout:g} s. "
            f"Raise timeout (at most {MAX_SECONDS}), or do less at once."
        )
        raise SandboxError("SANDBOX_TIMEOUT", message, **result)
    if outcome.stop is Stop.INTERRUPT:
        raise SandboxError("SANDBOX_INTERRUPTED", "The user stopped the command.", **result)
    return {"exit_code": outcome.exit_code, **result}


def _run_on_the_host(call: Call, request: Request, machine: Machine, streams: Streams) -> run.Outcome:
    """Run on the host's own files, not on a preview of them."""
    guarded = None
    if request.mode is Mode.WRITE:
        writes.checkpoint(_approved_plan(call, request, machine).writable[:1], "before a sandboxed command")
        guarded = calls.guarded_files(call.task_id)
    elif request.network or request.domains:
        _approved_plan(call, request, machine)
    else:
        call.obey_deny_rules(request.scripts)
    if call.settings.hold and access.is_confined(call.task_id):
        from . import held_run

        return held_run.read_only(call, request, machine, streams)
    return run.execute(request, machine, call.settings, streams, guarded=guarded)


def _approved_plan(call: Call, request: Request, machine: Machine) -> Plan:
    """The user is asked last, and only about a command that can run and can reach beyond the sandbox."""
    call.obey_deny_rules(request.scripts)
    plan = make_plan(request, machine, call.settings)
    if request.mode is Mode.WRITE:
        # The rules speak of files, and no command says which ones it will write.
        call.refuse_if(writes.prohibition(os.path.join(request.workspace, "file"), call.task_id))
    if request.mode is Mode.WRITE or plan.network.on:
        run.find_backend(request.workspace, machine, call.settings)
        call.approve(request.scripts, "local")
    return plan


_ACTIONS = {
    Action.RUN: _run,
    Action.CHECK: _check,
    Action.DIFF: previews.show_diff,
    Action.APPLY: previews.apply,
    Action.DISCARD: previews.discard,
    Action.UNDO: previews.undo,
}


def _request(given: SandboxCall, here: str, previewed: str | None) -> Request:
    """`previewed` is the workspace of the preview that the call continues."""

    def path(text: str) -> str:
        return os.path.realpath(os.path.join(here, os.path.expanduser(text)))

    if given.cmd is None:
        raise BadArguments("cmd is required.")
    here = os.path.realpath(here)
    workspace = path(given.workspace) if given.workspace else previewed or here
    mode = given.mode or (Mode.PREVIEW if previewed else Mode.READ_ONLY)
    if previewed and (mode, workspace) != (Mode.PREVIEW, previewed):
        raise BadArguments(
            f'To continue a preview, leave mode and workspace out: they stay "preview" and {previewed}.'
        )
    cwd = path(given.cwd) if given.cwd else here if within(here, workspace) else workspace
    return Request(
        given.cmd, workspace, cwd, mode, given.timeout, given.network, given.domains, given.env, given.stdin
    )
