"""Draft one edit that renames given places, from the server's renames and, where that is safe, our own."""

import os
import re
from collections.abc import Collection, Iterable

from ..answers import Spot
from ..client.replies import EditFile, Range, TextEdit, WorkspaceEdit
from ..client.requests import Client
from ..errors import LspError
from .changes import Change, changes_at
from .draft import Draft, draft_edit, untrusted
from .steps import Move


def draft_rename(
    client: Client,
    first: WorkspaceEdit,
    old: str,
    new: str,
    wanted: Collection[Spot],
    spared: Collection[Spot],
) -> Draft:
    """`first` is the server's own rename, which may skip uses that its other answers confirm."""
    edit = (
        first if client.language.plain_rename or not wanted else _completed(client, first, old, new, wanted)
    )
    draft = draft_edit(client, edit)
    _check_is_renaming(client, draft, old)
    for path, changes in draft.changes.items():
        kept = (each for each in changes if Spot(path, *each.start) not in spared)
        changes[:] = [_past_hash(client, path, each, old, new) for each in kept]
    if client.language.plain_rename:
        replace_words(draft, wanted, old, new)
    return draft


def expand_shorthands(client: Client, draft: Draft, old: str, new: str, *, is_field: bool) -> None:
    """Among a macro's arguments, rust-analyzer renames both the field and the variable of `Point { x }`."""
    code, language = client.code, client.language
    before, after = language.shorthand

    def is_shorthand(spot: Spot) -> bool:
        if not (code.preceded_by(spot, before) and code.followed_by(spot, old, after)):
            return False
        syntax, brackets = code.syntax(spot.path), []
        offset: int | None = syntax.offset(spot)
        while offset and (offset := syntax.opening(offset)):
            brackets.append(syntax.code[max(0, offset - 80) : offset + 1])
        is_struct = brackets and re.search(r"(?<!-> )\b[A-Z]\w*\s*\{$", brackets[0])
        return bool(is_struct) and any(re.search(language.macro_call, each) for each in brackets[1:])

    for path, changes in draft.changes.items() if language.macro_call and old[0].islower() else ():
        for index, each in enumerate(changes):
            if each.new == new and is_shorthand(Spot(path, *each.start)):
                changes[index] = each._replace(new=f"{new}: {old}" if is_field else f"{old}: {new}")


def is_changed(draft: Draft, spot: Spot, length: int) -> bool:
    return bool(changes_at(draft.changes.get(spot.path, ()), spot, length))


def replace_words(draft: Draft, spots: Iterable[Spot], old: str, new: str) -> None:
    """At those of the spots that the draft leaves alone."""
    for path, line, col in {spot for spot in spots if not is_changed(draft, spot, len(old))}:
        draft.changes.setdefault(path, []).append(Change(line, col, line, col + len(old), new))
    for changes in draft.changes.values():
        changes.sort()


def renames_at(client: Client, spot: Spot, new: str) -> Draft:
    """Empty if the server refuses."""
    try:
        return draft_edit(client, client.rename(spot, new))
    except LspError as error:
        if error.code != "LSP_REFUSED":
            raise
        return Draft()


def own_variable(client: Client, spot: Spot, old: str, new: str) -> list[Spot]:
    """The places of a variable that is named after a library's member, as in `const { keys } = Object`.

    Its declaration comes first. Empty for any other symbol.
    """
    if not client.language.field:
        return []
    code = client.code
    starts = [spot, *(each.start for each in client.definitions(spot) if each.start.path == spot.path)]
    if all(code.is_own(each.start.path) for start in starts for each in client.definitions(start)):
        return []
    changes = renames_at(client, spot, new).changes
    texts = {
        each: found[0].new
        for each in code.matches(old)
        if (found := changes_at(changes.get(each.path, ()), each, len(old)))
    }
    is_variable = list(changes) == [spot.path] and f": {new}" in texts.values()
    return sorted(texts, key=lambda each: texts[each] == new) if is_variable else []


def add_changes(draft: Draft, other: Draft, spots: Iterable[Spot], length: int) -> None:
    """Take over what another draft does at those of the spots that this one leaves alone."""
    left = [spot for spot in spots if spot.path in other.changes and not is_changed(draft, spot, length)]
    for spot in left:
        if there := changes_at(other.changes[spot.path], spot, length):
            draft.changes.setdefault(spot.path, []).extend(there)
    for changes in draft.changes.values():
        changes.sort()


def _completed(
    client: Client, first: WorkspaceEdit, old: str, new: str, wanted: Iterable[Spot]
) -> WorkspaceEdit:
    """Only the server knows how to rename a shorthand field, so it is asked again past each export list."""
    edits: dict[str, dict[Range, str]] = {}
    starts: set[tuple[str, int, int]] = set()
    if not all(isinstance(step, EditFile) for step in first.steps):
        return first

    def take(edit: WorkspaceEdit) -> None:
        for step in edit.steps:
            for where, text in step.edits if isinstance(step, EditFile) else ():
                known = edits.setdefault(path := os.path.realpath(step.path), {})
                # A server stops at an export list, with `new as old`. A shorthand renamed twice is whole.
                is_whole = text in (f"{new} as {old}", f"{old} as {new}") or known.get(where, text) != text
                known[where] = new if is_whole else text
                starts.update(
                    [(path, where.line, where.unit), (path, where.end_line, where.end_unit - len(old))]
                )

    def is_declaration(spot: Spot) -> bool:
        return bool(client.outlines.declared_at(spot)) or spot in code.names_in(client.definitions(spot), old)

    code = client.code
    take(first)
    for spot in sorted(wanted):
        is_left = (spot.path, spot.line, client.documents.unit(spot)) not in starts
        # Any other place that is left is a use of a shorthand's field, which keeps its name.
        if is_left and (code.in_import(spot) or is_declaration(spot)):
            try:
                take(client.rename(spot, new))
            except LspError as error:
                if error.code != "LSP_REFUSED":
                    raise
    steps = [EditFile(path, [TextEdit(*each) for each in known.items()]) for path, known in edits.items()]
    return WorkspaceEdit(steps, first.encoding)


def _past_hash(client: Client, path: str, change: Change, old: str, new: str) -> Change:
    """TypeScript takes the `#` for a part of the name, and would make a private member public."""
    drops_hash = change.new == new and client.sources.line(path, change.line).startswith(
        f"#{old}", change.col
    )
    return change._replace(col=change.col + 1) if drops_hash else change


def _check_is_renaming(client: Client, draft: Draft, name: str) -> None:
    """The pipeline can do much that no renaming needs. A server that asks for it has gone wrong."""
    for operation in draft.operations:
        if not isinstance(operation, Move):
            raise untrusted(client, operation.path, f"it would {type(operation).__name__.lower()} a file")
    for path, changes in draft.changes.items():
        if any(each.end_line != each.line or "\n" in each.new for each in changes):
            raise untrusted(client, path, "its edits add or remove lines")
        if any(name not in client.sources.line(path, each.line) for each in changes):
            raise untrusted(client, path, f"it edits a line that does not hold `{name}`")
