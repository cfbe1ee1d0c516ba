"""The `sandbox` tool: parse the arguments, pass the guards, call the core, shape the result."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from .. import arguments, calls, config, domains, host, output
from ..arguments import Arguments
from ..calls import Call, Result
from ..errors import SandboxError
from ..streams import Stop
from . import check, places, policy, run
from .launch import Streams
from .preview import actions, changes, diff
from .preview.changes import Change
from .preview.store import Preview, Store
from .request import Machine, Mode, Request
from .schema import ARGUMENTS

_MAX_SECONDS = 600
_MAX_LISTED = 100
_MAX_LISTED_CHARS = 4000
_MAX_STDIN_CHARS = 1_000_000
_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def handle(args: Mapping[str, object], context: Mapping[str, object]) -> str:
    command = args.get("cmd") or ""
    command_line = " ".join(map(str, command)) if isinstance(command, list) else str(command)
    return calls.serve("SANDBOX", lambda call: _dispatch(call, args), command_line, context)


def _dispatch(call: Call, args: Mapping[str, object]) -> Result:
    call.admit(allow_host=call.settings.allow_host)
    given = Arguments(args, ARGUMENTS, "SANDBOX_BAD_ARGS")
    action = given.get("action", arguments.one_of(*_ACTIONS), "run")
    return _ACTIONS[action](call, given, Machine.current(host.hermes_homes()))


def _check(call: Call, given: Arguments, machine: Machine) -> Result:
    run.find_toolkit(os.path.realpath(host.current_directory(call.task_id)), machine, call.settings)
    report = check.check(machine)
    result = {
        "ok": True,
        "version": report.version,
        "enforcement": report.enforcement,
        "verified": report.verified,
    }
    return {**result, "missing": report.missing} if report.missing else result


def _run(call: Call, given: Arguments, machine: Machine) -> Result:
    stdout, stderr = call.capture(), call.capture()
    streams = Streams(stdout.write, stderr.write, host.interrupted)

    def plan_for(previewed: str | None) -> policy.Plan:
        plan = policy.make_plan(
            _request(given, host.current_directory(call.task_id), previewed), machine, call.settings
        )
        if plan.request.mode is Mode.WRITE or plan.network.on:
            # Nobody should be asked about a command that cannot run.
            run.find_toolkit(plan.request.workspace, machine, call.settings)
            call.approve(plan.request.scripts, "local")
        return plan

    about_preview: Result = {}
    if given.get("preview", arguments.text, ""):
        with _own_preview(call, given, machine) as preview:
            plan = plan_for(preview.record.workspace)
            outcome, made = actions.resume(preview, plan, streams)
        about_preview = {"preview": preview.id, **_listed(made)}
    elif (plan := plan_for(None)).request.mode is Mode.PREVIEW:
        preview_id, outcome, made = actions.start(_store(call, machine), call.session_id, plan, streams)
        about_preview = {"preview": preview_id, **_listed(made)}
    else:
        outcome = run.run(plan, streams)

    notes = {
        **({"hint": call.redact(outcome.hint)} if outcome.hint else {}),
        **_warning(outcome.new_protected),
    }
    result = {**notes, **about_preview, "stdout": stdout, "stderr": stderr}
    if outcome.stop is Stop.TIMEOUT:
        message = (
            f"The command was killed after {plan.request.timeout:g} s. "
            f"Raise timeout (at most {_MAX_SECONDS}), or do less at once."
        )
        raise SandboxError("SANDBOX_TIMEOUT", message, **result)
    if outcome.stop is Stop.INTERRUPT:
        raise SandboxError("SANDBOX_INTERRUPTED", "The user stopped the command.", **result)
    return {"exit_code": outcome.exit_code, **result}


def _diff(call: Call, given: Arguments, machine: Machine) -> Result:
    text = call.capture()
    with _own_preview(call, given, machine) as preview:
        for part in diff.unified(preview, changes.read(preview)):
            if host.interrupted():
                raise SandboxError("SANDBOX_INTERRUPTED", "The user stopped the comparison.")
            text.write(part.encode(errors="surrogateescape"))
    return {"preview": preview.id, "diff": text}


def _apply(call: Call, given: Arguments, machine: Machine) -> Result:
    with _own_preview(call, given, machine) as preview:
        made, protected = actions.keep(
            preview, machine, call.settings, lambda scripts: call.approve(scripts, "local"), host.interrupted
        )
    return {"applied": preview.id, **_warning(protected), **_listed(made)}


def _discard(call: Call, given: Arguments, machine: Machine) -> Result:
    with _own_preview(call, given, machine) as preview:
        actions.discard(preview)
    return {"discarded": preview.id}


_ACTIONS = {"run": _run, "check": _check, "diff": _diff, "apply": _apply, "discard": _discard}


def _store(call: Call, machine: Machine) -> Store:
    return Store(machine.hermes_homes[0], call.settings.preview_ttl_hours)


@contextmanager
def _own_preview(call: Call, given: Arguments, machine: Machine) -> Iterator[Preview]:
    store, preview_id = _store(call, machine), given.require("preview", arguments.filled_text).strip()
    owner = store.peek(preview_id).owner
    if owner != call.session_id and owner not in host.earlier_session_ids(call.session_id):
        raise store.unknown(preview_id)
    with store.open(preview_id) as preview:
        yield preview


def _request(given: Arguments, here: str, previewed: str | None) -> Request:
    """`previewed` is the workspace of the preview that the call continues."""

    def path(value: object) -> str:
        return os.path.realpath(os.path.join(here, os.path.expanduser(arguments.system_text(value))))

    here = os.path.realpath(here)
    workspace = given.get("workspace", path, previewed or here)
    mode = Mode(given.get("mode", arguments.one_of(*Mode), "preview" if previewed else "ro"))
    if previewed and (mode, workspace) != (Mode.PREVIEW, previewed):
        message = f'To continue a preview, leave mode and workspace out: they stay "preview" and {previewed}.'
        raise SandboxError("SANDBOX_BAD_ARGS", message)
    return Request(
        given.require("cmd", _command),
        workspace,
        cwd=given.get("cwd", path, here if places.within(here, workspace) else workspace),
        mode=mode,
        timeout=given.get("timeout", arguments.seconds(_MAX_SECONDS), 60.0),
        network=given.get("network", config.boolean, False),
        domains=given.get("domains", domains.parse_list, ()),
        env=given.get("env", _variables, {}),
        stdin=given.get("stdin", _stdin, ""),
    )


def _command(value: object) -> str | tuple[str, ...]:
    if isinstance(value, str) and value.lstrip().startswith('["'):
        with suppress(ValueError):  # Some models send a list as its JSON text.
            value = json.loads(value)
    if isinstance(value, list) and value and all(isinstance(word, str | int | float) for word in value):
        words = tuple(arguments.system_text(str(word)) for word in value)
        arguments.filled_text(words[0])
        arguments.system_text(" ".join(words))
        return words
    if not isinstance(value, str):
        raise ValueError("a shell command, or a list of a program and its arguments")
    return arguments.filled_text(value)


def _variables(value: object) -> dict[str, str]:
    if not isinstance(value, dict) or not all(
        _VARIABLE_NAME.fullmatch(name) and isinstance(item, str | int | float) for name, item in value.items()
    ):
        raise ValueError('an object of variable names and texts, such as {"DEBUG":"1"}')
    return {
        name: arguments.system_text(item if isinstance(item, str) else json.dumps(item))
        for name, item in value.items()
    }


def _stdin(value: object) -> str:
    if len(text := arguments.text(value)) > _MAX_STDIN_CHARS:
        raise ValueError(f"text of at most {_MAX_STDIN_CHARS:,} characters (put more in a file)")
    return text


def _capped(paths: Sequence[str]) -> list[str]:
    most = min(len(paths), _MAX_LISTED)
    return list(
        paths[: output.largest_fit(most, lambda n: len(output.dumps({"": paths[:n]})) <= _MAX_LISTED_CHARS)]
    )


def _listed(made: Sequence[Change]) -> Result:
    summary = changes.summarise(made)
    return {
        "changes": {how: _capped(paths) for how, paths in summary.items()},
        "counts": {how: len(paths) for how, paths in summary.items()},
    }


def _warning(protected: Sequence[str]) -> Result:
    if not protected:
        return {}
    warning = f"The host may later execute these new files ({len(protected)}). Review them; tell the user."
    return {"new_protected": _capped(protected), "warning": warning}
