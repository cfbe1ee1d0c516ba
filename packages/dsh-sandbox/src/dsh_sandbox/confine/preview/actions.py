"""Run on a preview, and apply one. The tool and the command line both come here."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace

from ...errors import Denied, SandboxError
from ...settings import Settings
from .. import run
from ..backend import Streams
from ..guard import Guard, review
from ..policy import Overlay, Plan, make_plan, make_policy, protected_files
from ..policy.paths import relative
from ..request import Machine, Mode, Request, Scope
from . import apply, changes
from .changes import Change
from .store import Preview, Store


def start(store: Store, owner: str, plan: Plan, streams: Streams) -> tuple[str, run.Outcome, list[Change]]:
    """Run on a new preview, which is kept only if the command ran."""
    with store.open(store.create(owner, plan.request.workspace)) as preview:
        try:
            return preview.id, *resume(preview, plan, streams)
        except SandboxError:
            preview.remove()
            raise


def resume(preview: Preview, plan: Plan, streams: Streams) -> tuple[run.Outcome, list[Change]]:
    record = preview.record
    if record.applying:
        raise SandboxError("SANDBOX_BUSY", f"Preview {preview.id} is half applied. Apply it again to finish.")
    if record.running_since is not None:
        changes.read(preview)  # Hermes died during the last command.
    # Saved first, so that no change can reach the overlay without its command being on record.
    record.scripts = list(dict.fromkeys([*record.scripts, *plan.request.scripts]))
    record.running_since = time.time_ns()
    preview.save()
    overlay = Overlay(str(preview.folder), changes.replaced(preview))
    outcome = run.execute(plan.request, plan.machine, plan.settings, streams, overlay=overlay)
    made = changes.read(preview)
    found = protected_files.find(protected_files.Search((overlay.upper,)))
    protected = review.worth_a_look(found, {})
    written = {change.path for change in made if change.after}
    new = written.intersection(os.path.relpath(path, overlay.upper) for path in protected)
    return replace(outcome, new_protected=sorted(new)), made


def keep(
    preview: Preview,
    machine: Machine,
    settings: Settings,
    approve: Callable[[Sequence[Change]], None] = lambda made: None,
    before_writing: Callable[[Sequence[Change]], None] = lambda made: None,
    interrupted: Callable[[], bool] = lambda: False,
) -> tuple[list[Change], list[str]]:
    """Apply the preview and remove it. Returns the changes, and the new files of the protected kinds."""
    workspace = preview.record.workspace
    if os.path.realpath(workspace) != workspace or not os.path.isdir(workspace):
        raise _conflict(preview, ["."])
    # The settings may have changed since the commands ran, and nobody should be asked in vain.
    make_plan(Request((), workspace, workspace, Mode.WRITE), machine, settings)
    made = changes.read(preview)
    # Before the look at the host, because the user may take minutes to answer.
    approve(made)
    policy = make_policy(Scope(workspace, Mode.WRITE), machine, settings)
    if conflicts := apply.conflicts(preview, made):
        raise _conflict(preview, conflicts)
    paths = {os.path.normpath(os.path.join(workspace, change.path)) for change in made}
    if not preview.record.applying and (barred := sorted(p for p in paths if not policy.files.can_write(p))):
        raise Denied(f"The preview changes {barred[0]}, which is now protected or hidden. Discard it.")
    before_writing(made)
    # The guard must know that the commits which arrive are a command's.
    with closing(Guard(machine)) as guard, guard.around(policy) as report:
        apply.write(preview, made, interrupted)
    preview.remove()
    return made, relative(report.to_review, workspace)


def _conflict(preview: Preview, paths: Sequence[str]) -> SandboxError:
    more = f" and {len(paths) - 10} more" if len(paths) > 10 else ""
    return SandboxError(
        "SANDBOX_CONFLICT",
        f"The host changed {', '.join(paths[:10]):.2000}{more} after preview {preview.id} did, so nothing "
        "was applied. Discard the preview and run it again, or undo the host's change.",
    )


def discard(preview: Preview) -> None:
    if preview.record.applying:
        raise SandboxError(
            "SANDBOX_BUSY",
            f"Preview {preview.id} is half applied, and holds the only copy of the rest. Apply it again to "
            f"finish, or have the user run `dsh-sandbox preview discard {preview.id}`.",
        )
    preview.remove()
