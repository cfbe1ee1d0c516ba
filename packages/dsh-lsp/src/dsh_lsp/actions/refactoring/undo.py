"""Take back the project's last applied change."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from ...analysis.address import named_path
from ...answers import Place, Places, Spot
from ...client.router import Router
from ...editing.commit import content
from ...editing.journal import KEPT_DAYS, Journal, Record, locked
from ...editing.pipeline import effects, journal_of, undoing, write
from ...editing.plan import digest
from ...editing.steps import Write, outcome
from ...errors import LspError
from ...project.paths import shown
from ...project.text import decode
from ...project.workspace import is_too_wide
from ..query import Query


def run(query: Query, router: Router) -> Places:
    path, journal = os.path.realpath(named_path(router, query.file)), journal_of(router.caller)
    if is_too_wide(path):
        raise LspError("LSP_BAD_ARGS", f"{path} is not a project. Give `file`, or cd into the project.")
    project = _last(journal, path).project
    with locked(project, router.deadline):
        record = _last(journal, path)
        if changed := [shown(each, record.root) for each in _changed_since(record)]:
            raise LspError(
                "LSP_REFUSED",
                f"The {record.title} was not undone, because files have changed since: "
                f"{', '.join(changed[:20])}. No file was changed. Make the opposite change instead.",
            )
        write(journal, back := undoing(record), router.caller)
    restored = [place for step in back.steps[::-1] if isinstance(step, Write) for place in _places(step)]
    readable = [place for place in restored if not router.caller.read_refusal(place.spot.path)]
    return Places(record.root, readable, renaming=replace(effects(back), applied=True, title=back.title))


def _last(journal: Journal, path: str) -> Record:
    record = journal.last(path)
    if not record or not os.path.isdir(record.project):
        message = f"There is nothing to undo in {path}. A rename, move or fix is kept for {KEPT_DAYS} days."
        raise LspError("LSP_BAD_ARGS", message)
    return record


def _changed_since(record: Record) -> list[str]:
    expected = outcome(record.steps)
    return sorted(
        {path for path, data in expected.items() if content(path) != data}
        | {path for path, known in record.digests.items() if path not in expected and digest(path) != known}
    )


def _places(step: Write) -> Iterator[Place]:
    """Each line that is restored, or the first where lines are added or removed."""
    if step.before is None or step.after is None:
        return
    was, now = decode(step.before).lines, decode(step.after).lines
    for number, (old, new) in enumerate(zip_longest(was[: len(now)], now, fillvalue="")):
        if old != new:
            col = next((col for col, pair in enumerate(zip_longest(old, new)) if pair[0] != pair[1]), 0)
            word = re.search(r"\b\w+$", new[max(0, col - 100) : col])
            yield Place(Spot(step.path, number, col - len(word[0] if word else "")), new)
            if len(was) != len(now):
                return
