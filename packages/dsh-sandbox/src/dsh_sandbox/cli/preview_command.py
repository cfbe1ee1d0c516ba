"""`dsh-sandbox preview` and its words in `/sandbox`: a person's view of every conversation's previews."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from .._common import console
from ..confine.policy.paths import within
from ..confine.preview import log, review
from ..confine.preview.apply import decisions
from ..confine.preview.apply.decisions import Caller, Done
from ..confine.preview.review import Review, diff, summary
from ..confine.preview.store import Preview, Store
from ..errors import SandboxError
from ..terminal import visitor
from ..tool import results
from .shared import Answer, escaped, load, sink

_COLOURS = {"@": 36, "+": 32, "-": 31}
_MAX_COMMANDS, _MAX_UNSEEN = 5, 20


def open_store() -> Store:
    chosen, machine = load()
    return Store(machine.hermes_homes[0], chosen.preview_ttl_hours)


@contextmanager
def _exclusive(store: Store, preview_id: str) -> Iterator[Preview]:
    """For all that changes a preview. Reading needs no lock."""
    if why_not := visitor.release(preview_id):
        raise SandboxError("SANDBOX_BUSY", why_not)
    with store.open(preview_id) as preview:
        yield preview


def _paths(args: Namespace, preview: Preview) -> list[str]:
    """As in git, they start from the current folder. From outside, they start from the workspace."""
    with suppress(FileNotFoundError):
        if within(here := os.path.realpath(args.here), preview.record.workspace):
            return [path and os.path.join(here, path) for path in args.paths]
    return list(args.paths)


def show_list(args: Namespace) -> Answer:
    store, rows, applied, lines, problems = open_store(), [], [], [], []
    for preview_id in store.ids():
        try:
            preview = store.look(preview_id)
            record, seen = preview.record, review.of(preview, quick=not args.json)
        except (SandboxError, OSError) as error:
            problems.append(f"{preview_id}: {error}")
            continue
        row = {"id": preview_id, "workspace": record.workspace, "conversation": record.owner}
        commands = [entry.command for entry in log.read(preview)] if record.held else record.scripts
        if record.closed or (record.held and not seen and not record.applying):
            if record.history:
                applied.append(row)
            continue
        more = {"commands": commands, "half_applied": record.applying, "held": record.held}
        rows.append(row | more | results.reviewed(seen, capped=False))
        state = "half applied" if record.applying else summary.headline(seen)
        lines.append(f"{preview_id}  {record.workspace}  {state}  ({record.owner}{', held' * record.held})")
        lines += [f"    … {len(commands) - _MAX_COMMANDS:,} more in the log"] * (
            len(commands) > _MAX_COMMANDS
        )
        lines += [f"    {log.masked(command):.200}" for command in commands[-_MAX_COMMANDS:]]
    lines = lines or ["No previews."]
    lines += [f"{row['id']}  {row['workspace']}  applied, and can be undone" for row in applied]
    return Answer({"previews": rows, "applied": applied}, "\n".join(map(escaped, lines)), problems)


def _compare(args: Namespace) -> tuple[Preview, Review, list[str], list[str]]:
    """The preview, what is chosen of it, its conflicts, and the summary."""
    store = open_store()
    preview = store.unless_closed(store.look(args.id))
    seen = review.of(preview, _paths(args, preview), unfold=args.all)
    conflicts, unseen = decisions.conflicts_of(preview, seen.shown), summary.only_in_commits(seen)
    lines = [
        f"Preview {preview.id} of {preview.record.workspace}: {summary.headline(seen)}.",
        *summary.files(seen, conflicts),
        *summary.commits(seen),
        *(f"The commits change {path}, which is not in this diff." for path in unseen[:_MAX_UNSEEN]),
        *[f"They change {len(unseen) - _MAX_UNSEEN:,} more such files."] * (len(unseen) > _MAX_UNSEEN),
        *summary.folded(seen),
        *["--all unfolds them. They are applied with the rest."] * bool(seen.folded),
        *["It is half applied. Apply it again to finish, or undo."] * preview.record.applying,
    ]
    return preview, seen, conflicts, [*map(escaped, lines)]


def diff_answer(args: Namespace) -> Answer:
    preview, seen, conflicts, lines = _compare(args)
    patch = "".join(diff.unified(preview, seen.shown))
    fields = {"preview": preview.id, "diff": patch, "conflicts": conflicts, **results.reviewed(seen)}
    return Answer({**fields, **results.warning(seen.executed)}, "\n".join([*lines, "", *_visible(patch)]))


def show_diff(args: Namespace) -> int:
    if args.json:
        console.print_json(diff_answer(args).fields)
        return 0
    preview, seen, _, lines = _compare(args)
    parts, write = diff.unified(preview, seen.shown), sink(sys.stdout)
    if sys.stdout.isatty():
        print(*lines, "", sep="\n")
        for part in parts:
            shown = _visible(part)
            print(*(shown if os.environ.get("NO_COLOR") else _coloured(shown)), sep="\n")
        return 0
    for part in parts:  # Piped, the patch must keep every byte.
        write(part.encode(errors="surrogateescape"))
    write("".join(f"# {line}\n" for line in lines).encode())
    return 0


def _visible(patch: str) -> list[str]:
    return [escaped(line.expandtabs()) for line in patch.split("\n")[:-1]]


def _coloured(lines: Sequence[str]) -> Iterator[str]:
    """One file's lines. Its header is bold."""
    in_hunks = False
    for line in lines:
        in_hunks = in_hunks or line.startswith("@@")
        code = _COLOURS.get(line[:1]) if in_hunks else 1
        yield f"\x1b[{code}m{line}\x1b[m" if code else line


def show_log(args: Namespace) -> Answer:
    entries, lines = log.read(open_store().look(args.id)), []
    for entry in entries:
        ending = "no exit" if entry.exit_code is None else f"exit {entry.exit_code}"
        first, *rest = entry.command.split("\n")
        lines += [f"{entry.time[:19].replace('T', ' ')}  {ending:<8}  {first}".lstrip()]
        lines += [f"    > {line.expandtabs()}" for line in rest]
        lines += [f"    contacted {', '.join(entry.contacted)}"] * bool(entry.contacted)
        lines += [f"    refused: {each}" for each in entry.refused]
    fields = {"preview": args.id, "log": [entry._asdict() for entry in entries]}
    return Answer(fields, "\n".join(map(escaped, lines)) or "No command has run.")


def apply(args: Namespace) -> Answer:
    store, (chosen, machine) = open_store(), load()
    with _exclusive(store, args.id) as preview, console.progress(f"Applying {preview.id}"):
        done = decisions.apply(store.unless_closed(preview), Caller(machine, chosen), _paths(args, preview))
        left = _left(preview)
    return _answer("applied", f"Applied {preview.id} to {preview.record.workspace}", preview, done, left)


def undo(args: Namespace) -> Answer:
    store, (chosen, machine) = open_store(), load()
    with _exclusive(store, args.id) as preview, console.progress(f"Undoing {preview.id}"):
        done = decisions.undo(preview, Caller(machine, chosen))
        left = _left(preview)
    opening = f"Undid the last apply of {preview.id} in {preview.record.workspace}"
    return _answer("undone", opening, preview, done, left)


def discard(args: Namespace) -> Answer:
    store = open_store()
    with _exclusive(store, args.id) as preview:
        done = decisions.discard(store.unless_closed(preview), _paths(args, preview))
        if not done.review:
            return Answer({"discarded": preview.id}, f"Discarded {preview.id}.")
        return _answer("discarded", f"Discarded from {preview.id}", preview, done, _left(preview))


def _left(preview: Preview) -> Review:
    return Review([]) if preview.record.closed else review.of(preview, quick=True)


def _answer(key: str, opening: str, preview: Preview, done: Done, left: Review) -> Answer:
    lines = [f"{opening}: {summary.headline(done.review)}.", *done.notes]
    lines += [f"Still held: {summary.headline(left)}."] * bool(left)
    warnings = [results.review_it(path) for path in done.protected]
    return Answer({key: preview.id, **results.done(done)}, "\n".join(map(escaped, lines)), warnings)
