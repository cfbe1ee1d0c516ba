"""The `sandbox` tool within a conversation's boundary: with `session`, or when the terminal is confined."""

import os
import shlex
from dataclasses import replace

from .. import domains
from ..confine.policy.paths import within_any
from ..confine.request import Mode, Request
from ..errors import BadArguments, Denied, SandboxError
from ..host import access, commands, deferral, session, writes
from ..streams import Stop, stopper
from ..terminal.boundary import Boundary
from ..terminal.shell import Script
from . import lasting
from .arguments import Action, SandboxCall
from .calls import Call, Result

_EVIDENCE_CHARS = 2000


def within_the_boundary(call: Call, given: SandboxCall) -> Call:
    """The call with settings that reach no further than the terminal does."""
    boundary = lasting.session_of(call.session_id, call.task_id, call.settings).boundary
    if given.action is Action.RUN:
        _check_network(given, boundary)
    if given.action is Action.RUN and not given.preview:
        here = session.current_directory(call.task_id)
        workspace = os.path.realpath(os.path.join(here, os.path.expanduser(given.workspace or ".")))
        if not within_any(
            workspace, (boundary.place.project, *map(os.path.realpath, boundary.settings.writable))
        ):
            ask = deferral.how_to_call("sandbox", {"action": "allow", "paths": [workspace]})
            raise Denied(f"The workspace must lie in {boundary.place.project}. Or ask the user with {ask}.")
    return replace(call, settings=boundary.settings)


def _check_network(given: SandboxCall, boundary: Boundary) -> None:
    allowed = boundary.settings.allowed_domains or ()
    missing = [name for name in given.domains if not domains.covers(allowed, name)]
    if boundary.settings.allow_network and (missing or (given.network and not allowed)):
        ask = deferral.how_to_call("sandbox", {"action": "allow", "domains": missing or ["HOST"]})
        raise Denied(f"Here a command reaches only the domains that a person has allowed. Ask with {ask}.")


def run(call: Call, given: SandboxCall) -> Result:
    if given.cmd is None:
        raise BadArguments("cmd is required.")
    if given.preview or given.workspace or given.mode not in (None, Mode.WRITE):
        raise BadArguments(
            "With session, leave out mode, workspace and preview: it can write to the project."
        )
    conversation = lasting.session_of(call.session_id, call.task_id, call.settings)
    boundary, is_the_terminal = conversation.boundary, access.is_confined(call.task_id)
    _check_network(given, boundary)
    here = session.current_directory(call.task_id) if is_the_terminal else conversation.shell.cwd
    script = Script(
        given.cmd if isinstance(given.cmd, str) else shlex.join(given.cmd),
        os.path.normpath(os.path.join(here, os.path.expanduser(given.cwd or ""))),
        given.stdin,
        given.env,
        stays_there=not given.cwd,
    )
    scripts = Request(given.cmd, boundary.workspace, script.cwd, env=given.env, stdin=given.stdin).scripts
    call.obey_deny_rules(scripts)
    stdout, stderr = call.capture(), call.capture()
    writable = [boundary.workspace] * (boundary.mode is not Mode.READ_ONLY)
    for folder in writable:
        call.refuse_if(writes.prohibition(os.path.join(folder, "file"), call.task_id))
    if not (boundary.is_sealed and all(map(commands.may_go_unasked, scripts))):
        call.approve(scripts, "local")
    if not boundary.holds:
        writes.checkpoint(writable, "before a sandboxed command")
    with conversation.step():
        conversation.log_start(script.text)
        finished = conversation.run_script(
            script, stopper(given.timeout, call.interrupted), stdout.write, stderr.write
        )
        ending = finished.ending
        refused = lasting.refusals([finished.hint], ending.refused_hosts)
        conversation.log(script.text, ending.exit_code, ending.contacted_hosts, refused)
    hint = lasting.hint_text(conversation, [finished.hint], list(ending.refused_hosts))
    moved = finished.cwd if script.stays_there and finished.cwd != here else None
    if moved and is_the_terminal:
        session.move_to(moved, call.task_id)
    notes = {name: call.redact(text) for name, text in (("hint", hint), ("cwd", moved)) if text}
    result = {**notes, "stdout": stdout, "stderr": stderr}
    if ending.stop is Stop.TIMEOUT:
        message = f"The command was killed after {given.timeout:g} s. Raise timeout, or end it with &."
        raise SandboxError("SANDBOX_TIMEOUT", message, **result)
    if ending.stop is Stop.INTERRUPT:
        raise SandboxError("SANDBOX_INTERRUPTED", "The user stopped the command.", **result)
    said = call.redact(stdout.last(_EVIDENCE_CHARS) + stderr.last(_EVIDENCE_CHARS))
    commands.record_result(script.text, script.cwd, call.session_id or call.task_id, ending.exit_code, said)
    return {"exit_code": ending.exit_code, **result}
