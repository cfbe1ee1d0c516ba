"""The `sandbox` tool's actions on a preview that the model made: diff, apply, discard and undo."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from ..confine.preview import review
from ..confine.preview.apply import decisions
from ..confine.preview.apply.decisions import Caller
from ..confine.preview.changes import Change
from ..confine.preview.review import diff
from ..confine.preview.store import Preview, Store
from ..confine.preview.tree import is_folder
from ..confine.request import Machine
from ..errors import BadArguments, Denied, SandboxError
from ..host import session, writes
from . import results
from .arguments import Action, SandboxCall
from .calls import Call, Result

# Hermes rewrites its whole list of the agent's files for each one that it is told of.
_MAX_RECORDED = 1000


def store_of(call: Call, machine: Machine) -> Store:
    return Store(machine.hermes_homes[0], call.settings.preview_ttl_hours)


@contextmanager
def own(call: Call, given: SandboxCall, machine: Machine) -> Iterator[Preview]:
    if not given.preview:
        raise BadArguments("preview is required.")
    store, preview_id = store_of(call, machine), given.preview.strip()
    record = store.peek(preview_id)
    if record.owner != call.session_id and record.owner not in session.earlier_ids(call.session_id):
        raise store.unknown(preview_id)
    if record.held and given.action is Action.DIFF:
        yield store.look(preview_id)
    elif record.held:
        raise Denied(f"Preview {preview_id} is held for the user to review. Only they can change it.")
    else:
        with store.open(preview_id) as preview:
            yield preview if given.action is Action.UNDO else store.unless_closed(preview)


def show_diff(call: Call, given: SandboxCall, machine: Machine) -> Result:
    text = call.capture()
    with own(call, given, machine) as preview:
        seen = review.of(preview, given.paths)
        for part in diff.unified(preview, seen.shown):
            if call.interrupted():
                raise SandboxError("SANDBOX_INTERRUPTED", "The user stopped the comparison.")
            text.write(part.encode(errors="surrogateescape"))
    return {"preview": preview.id, **results.beside_the_files(seen), "diff": text}


def apply(call: Call, given: SandboxCall, machine: Machine) -> Result:
    with own(call, given, machine) as preview:
        caller = _caller(call, machine, preview, preview.record.scripts, "applying")
        done = decisions.apply(preview, caller, given.paths)
    _record(call, preview, done.review.changes)
    return {"applied": preview.id, **results.done(done)}


def undo(call: Call, given: SandboxCall, machine: Machine) -> Result:
    if given.paths:
        raise BadArguments("undo takes back the whole of the last apply. Leave paths out.")
    with own(call, given, machine) as preview:
        done = decisions.undo(preview, _caller(call, machine, preview, (), "undoing"))
    _record(call, preview, done.review.changes)
    return {"undone": preview.id, **results.done(done)}


def discard(call: Call, given: SandboxCall, machine: Machine) -> Result:
    with own(call, given, machine) as preview:
        if preview.record.applying:
            raise SandboxError(
                "SANDBOX_BUSY",
                f"Preview {preview.id} is half applied, and holds the only copy of the rest. Apply it again "
                f"to finish, or have the user run `dsh-sandbox preview discard {preview.id}`.",
            )
        done = decisions.discard(preview, given.paths)
    return {"discarded": preview.id, **(results.done(done) if done.review else {})}


def _caller(call: Call, machine: Machine, preview: Preview, scripts: Sequence[str], doing: str) -> Caller:
    workspace = preview.record.workspace

    def approve(made: Sequence[Change]) -> None:
        call.approve(scripts, "local")
        files = _files(preview, made) or [os.path.join(workspace, "file")]
        call.refuse_if(writes.refusal(files, call.task_id))

    def before_writing(made: Sequence[Change]) -> None:
        writes.checkpoint([workspace], f"before {doing} preview {preview.id}")
        # /rollback brings a deleted file back only if Hermes was told of it while it was there.
        _record(call, preview, (change for change in made if not change.after))

    return Caller(machine, call.settings, approve, before_writing, call.interrupted)


def _files(preview: Preview, made: Iterable[Change]) -> list[str]:
    """Those nearest to the top come first."""
    paths = (c.path for c in made if not all(map(is_folder, filter(None, (c.before, c.after)))))
    return [
        os.path.join(preview.record.workspace, path) for path in sorted(paths, key=lambda p: p.count("/"))
    ]


def _record(call: Call, preview: Preview, made: Iterable[Change]) -> None:
    if paths := _files(preview, made)[:_MAX_RECORDED]:
        writes.record(paths, call.task_id, call.session_id)
