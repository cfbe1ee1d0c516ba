"""Run on a preview, and apply one. The tool and the command line both come here."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...errors import SandboxError
from ...settings import Settings
from .. import places, policy, run
from ..bwrap import Overlay
from ..launch import Streams
from ..policy import Plan
from ..request import Machine, Mode, Request
from ..survey import survey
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
    _protect(preview, plan)
    # Saved first, so that no change can reach the overlay without its command being on record.
    record.scripts = list(dict.fromkeys([*record.scripts, *plan.request.scripts]))
    record.running_since = time.time_ns()
    preview.save()
    overlay = Overlay(
        str(preview.folder), os.getuid(), os.getgid(), places.system_program("mount") or "mount"
    )
    outcome = run.execute(plan, streams, overlay)
    made = changes.read(preview)
    protected = (os.path.relpath(path, preview.upper.root) for path in survey(preview.upper.root).stamps())
    written = {change.path for change in made if change.after}
    return replace(outcome, new_protected=sorted(written.intersection(protected))), made


def _protect(preview: Preview, plan: Plan) -> None:
    """As in rw-workspace, but a mount can stand only on what the overlay still has."""
    surveys = policy.survey_plan(plan)
    for found in surveys:
        for paths in (found.protected, found.env_files, found.unlisted):
            paths -= changes.shadowed(preview, paths)
    policy.protect(plan, surveys)
    if plan.network.on:
        for path in survey(preview.upper.root).env_files:
            if os.path.isfile(path) and not os.path.islink(path):
                policy.hide_from_network(
                    plan, preview.record.workspace + path.removeprefix(preview.upper.root)
                )


def keep(
    preview: Preview,
    machine: Machine,
    settings: Settings,
    approve: Callable[[Sequence[str]], None],
    interrupted: Callable[[], bool],
) -> tuple[list[Change], list[str]]:
    """Apply the preview and remove it. Returns the changes, and the new files of the protected kinds."""
    workspace = preview.record.workspace
    if os.path.realpath(workspace) != workspace or not os.path.isdir(workspace):
        raise _conflict(preview, ["."])
    # The settings may have changed since the commands ran.
    plan = policy.make_plan(Request((), workspace, workspace, Mode.PREVIEW), machine, settings)
    # Before the look at the host, because the user may take minutes to answer.
    approve(preview.record.scripts)
    surveys = policy.survey_plan(plan)
    before = run.stamps_of(surveys)
    made = changes.read(preview)
    if conflicts := apply.conflicts(preview, made):
        raise _conflict(preview, conflicts)
    paths = {os.path.normpath(os.path.join(workspace, change.path)) for change in made}
    if not preview.record.applying:
        policy.protect(plan, surveys)
        if barred := sorted(path for path in paths if not plan.view.can_write(path)):
            message = f"The preview changes {barred[0]}, which is now protected or hidden. Discard it."
            raise SandboxError("SANDBOX_DENIED", message)
    apply.write(preview, made, interrupted)
    preview.remove()
    return made, run.newly_protected(plan, {path: before[path] for path in before.keys() - paths})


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
