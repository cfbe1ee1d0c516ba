"""Run one command on a preview. The tool and the command line both come here."""

import shutil
from dataclasses import replace

from ...errors import SandboxError
from .. import run
from ..backend import Streams
from ..obstacles import FLAG_WORDS, TOOL_WORDS, Hint, Obstacle, text
from ..policy import Plan
from . import log, review
from .review import Review
from .store import Preview, Store
from .watch import Watch

_NEARLY_FULL = 1 << 16


def start(store: Store, owner: str, plan: Plan, streams: Streams) -> tuple[str, run.Outcome, Review]:
    """Run on a new preview, which is kept only if the command ran."""
    with store.open(store.create(owner, plan.request.workspace)) as preview:
        try:
            return preview.id, *resume(preview, plan, streams)
        except SandboxError:
            preview.remove()
            raise


def resume(preview: Preview, plan: Plan, streams: Streams) -> tuple[run.Outcome, Review]:
    record, request, watch = preview.record, plan.request, Watch(preview)
    if record.applying:
        raise SandboxError("SANDBOX_BUSY", f"Preview {preview.id} is half applied. Apply it again to finish.")
    # Saved first, so that no change can reach the overlay without its command being on record.
    record.scripts = list(dict.fromkeys([*record.scripts, *request.scripts]))
    preview.save()
    watch.before_commands()
    outcome = run.execute(request, plan.machine, plan.settings, streams, overlay=watch.overlay)
    watch.after_commands()
    refused = filter(None, [text(outcome.obstacles, FLAG_WORDS)])
    log.add(preview, request.command_line, outcome.exit_code, getattr(outcome, "contacted", ()), refused)
    seen = review.of(preview)
    if shutil.disk_usage(preview.folder).free < _NEARLY_FULL:
        found = [*outcome.obstacles, Hint(Obstacle.PREVIEW_SPACE, preview.id)]
        found = [hint for hint in found if hint.obstacle is not Obstacle.PRIVATE_SPACE]
        outcome = replace(outcome, obstacles=found, hint=text(found, TOOL_WORDS))
    return replace(outcome, new_protected=sorted(seen.executed)), seen
