"""`dsh-sandbox preview`: a person's view of every conversation's previews."""

import sys
from argparse import Namespace

from .._common import console
from ..confine.preview import actions, changes, diff
from ..confine.preview.store import Store
from ..errors import SandboxError
from ..tool import results
from .shared import counted, escaped, load, sink, tell, warn_about


def _store() -> Store:
    chosen, machine = load()
    return Store(machine.hermes_homes[0], chosen.preview_ttl_hours)


def show_list(args: Namespace) -> int:
    store, rows = _store(), []
    for preview_id in store.ids():
        try:
            with store.open(preview_id) as preview:
                record, made = preview.record, changes.read(preview)
        except SandboxError as error:
            tell(str(error))
            continue
        rows.append(
            {
                "id": preview_id,
                "workspace": record.workspace,
                "conversation": record.owner,
                "commands": record.scripts,
                "changes": changes.summarise(made),
                "half_applied": record.applying,
            }
        )
        if not args.json:
            state = "half applied" if record.applying else counted(made)
            console.say(escaped(f"{preview_id}  {record.workspace}  {state}  ({record.owner})"))
            console.say("\n".join(f"    {escaped(script):.200}" for script in record.scripts))
    if args.json:
        console.print_json({"previews": rows})
    elif not rows:
        console.say("No previews.")
    return 0


def show_diff(args: Namespace) -> int:
    with _store().open(args.id) as preview:
        parts = diff.unified(preview, changes.read(preview))
        if args.json:
            console.print_json({"preview": preview.id, "diff": "".join(parts)})
            return 0
        # Piped, the patch must keep every byte.
        for part in parts:
            if sys.stdout.isatty():
                part = "\n".join(escaped(line.expandtabs()) for line in part.split("\n"))
            sink(sys.stdout)(part.encode(errors="surrogateescape"))
    return 0


def apply(args: Namespace) -> int:
    chosen, machine = load()
    with _store().open(args.id) as preview, console.progress(f"Applying {preview.id}"):
        made, protected = actions.keep(preview, machine, chosen)
    if args.json:
        console.print_json({"applied": preview.id, **results.warning(protected), **results.changes(made)})
    else:
        console.say(f"Applied {preview.id} to {escaped(preview.record.workspace)}: {counted(made)}.")
        warn_about(protected)
    return 0


def discard(args: Namespace) -> int:
    with _store().open(args.id) as preview:
        preview.remove()
    if args.json:
        console.print_json({"discarded": preview.id})
    else:
        console.say(f"Discarded {preview.id}.")
    return 0
