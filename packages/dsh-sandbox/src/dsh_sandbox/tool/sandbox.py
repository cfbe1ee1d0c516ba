"""The `sandbox` tool: parse the arguments, pass the guards, call the core, shape the result."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from ..confine import check, run
from ..confine.backend import Streams
from ..confine.policy import Plan, make_plan
from ..confine.policy.paths import within
from ..confine.preview import actions, changes, diff
from ..confine.preview.changes import Change
from ..confine.preview.store import Preview, Store
from ..confine.preview.tree import is_folder
from ..confine.request import Machine, Mode, Request
from ..errors import BadArguments, SandboxError
from ..host import access, commands, session, writes
from ..streams import Stop
from . import arguments, calls, results
from .arguments import MAX_SECONDS, Action, SandboxCall
from .calls import Call, Result

# Hermes rewrites its whole list of the agent's files for each one that it is told of.
_MAX_RECORDED = 1000
_EVIDENCE_CHARS = 2000


def handle(args: Mapping[str, object], context: Mapping[str, object]) -> str:
    def work(call: Call) -> Result:
        call.admit(allow_host=call.settings.allow_host)
        given = arguments.parse(SandboxCall, args, "SANDBOX_BAD_ARGS")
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
        with _own_preview(call, given, machine) as preview:
            request = _request(given, here, preview.record.workspace)
            outcome, made = actions.resume(preview, _approved_plan(call, request, machine), streams)
        about_preview = {"preview": preview.id, **results.changes(made)}
    elif (request := _request(given, here, None)).mode is Mode.PREVIEW:
        plan = _approved_plan(call, request, machine)
        preview_id, outcome, made = actions.start(_store(call, machine), call.session_id, plan, streams)
        about_preview = {"preview": preview_id, **results.changes(made)}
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


def _diff(call: Call, given: SandboxCall, machine: Machine) -> Result:
    text = call.capture()
    with _own_preview(call, given, machine) as preview:
        for part in diff.unified(preview, changes.read(preview)):
            if call.interrupted():
                raise SandboxError("SANDBOX_INTERRUPTED", "The user stopped the comparison.")
            text.write(part.encode(errors="surrogateescape"))
    return {"preview": preview.id, "diff": text}


def _apply(call: Call, given: SandboxCall, machine: Machine) -> Result:
    with _own_preview(call, given, machine) as preview:
        workspace = preview.record.workspace

        def files(made: Iterable[Change]) -> list[str]:
            """Those nearest to the top come first."""
            paths = (c.path for c in made if not all(map(is_folder, filter(None, (c.before, c.after)))))
            return [os.path.join(workspace, path) for path in sorted(paths, key=lambda path: path.count("/"))]

        def approve(made: Sequence[Change]) -> None:
            call.approve(preview.record.scripts, "local")
            call.refuse_if(writes.refusal(files(made) or [os.path.join(workspace, "file")], call.task_id))

        def record(made: Iterable[Change]) -> None:
            if paths := files(made)[:_MAX_RECORDED]:
                writes.record(paths, call.task_id, call.session_id)

        def before_writing(made: Sequence[Change]) -> None:
            writes.checkpoint([workspace], f"before applying preview {preview.id}")
            # /rollback brings a deleted file back only if Hermes was told of it while it was there.
            record(change for change in made if not change.after)

        made, protected = actions.keep(
            preview, machine, call.settings, approve, before_writing, call.interrupted
        )
    record(made)
    return {"applied": preview.id, **results.warning(protected), **results.changes(made)}


def _discard(call: Call, given: SandboxCall, machine: Machine) -> Result:
    with _own_preview(call, given, machine) as preview:
        actions.discard(preview)
    return {"discarded": preview.id}


_ACTIONS = {
    Action.RUN: _run,
    Action.CHECK: _check,
    Action.DIFF: _diff,
    Action.APPLY: _apply,
    Action.DISCARD: _discard,
}


def _store(call: Call, machine: Machine) -> Store:
    return Store(machine.hermes_homes[0], call.settings.preview_ttl_hours)


@contextmanager
def _own_preview(call: Call, given: SandboxCall, machine: Machine) -> Iterator[Preview]:
    if not given.preview:
        raise BadArguments("preview is required.")
    store, preview_id = _store(call, machine), given.preview.strip()
    owner = store.peek(preview_id).owner
    if owner != call.session_id and owner not in session.earlier_ids(call.session_id):
        raise store.unknown(preview_id)
    with store.open(preview_id) as preview:
        yield preview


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
