"""Plan a rename: the server's edits, checked against every use, and the places that it would leave alone."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, replace

from ..analysis.targets import Target, original
from ..analysis.uses import find_uses
from ..answers import Place, Places, Renaming
from ..caller import Caller
from ..client.replies import Range, to_range
from ..client.requests import View
from ..editing.changes import Change, apply_changes, changes_from
from ..editing.commit import Rewrite, commit
from ..errors import LspError
from ..project.paths import is_inside, to_path
from ..project.search import Spot
from ..project.sources import whole_word
from ..project.text import read_bytes
from ..project.workspace import is_dependency
from ..wire.framing import Json
from .query import Query

# A rename is rare and its mistakes are costly, so nearly every match is checked.
_CHECKED_MATCHES = 20_000

_Moves = list[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Plan:
    preview: Places
    rewrites: list[Rewrite]
    moves: _Moves

    def apply(self, caller: Caller) -> Places:
        touched = [each.path for each in self.rewrites] + [path for move in self.moves for path in move]
        for path in touched:
            if refusal := caller.write_refusal(path):
                raise LspError("LSP_DENIED", f"{refusal} No file was changed.")
        with caller.writing(touched, [source for source, _ in self.moves]):
            commit(self.rewrites, self.moves)
        return replace(self.preview, renaming=replace(self.preview.renaming or Renaming(), applied=True))


def rename(view: View, target: Target, query: Query) -> Plan:
    new_name = query.new_name
    _check_name(view, target.name, new_name)
    uses = find_uses(view, target, _CHECKED_MATCHES)
    spelled = whole_word(target.name)
    named = sorted(spot for spot in uses.declarations if spelled.match(view.line(spot), spot.col))
    for spot in named:
        _check_inside(view, spot.path)
    # Asked at a use, TypeScript would rename only the local import.
    anchor = named[0] if named and target.spot not in named else target.spot
    reply = view.ask("textDocument/rename", {**view.position(anchor), "newName": new_name})
    edits, moves = _read_workspace_edit(view, reply)
    is_alias = bool(uses.declarations) and not named
    if is_alias and not moves and not _is_bound_by_import(view, target):
        raise LspError(
            "LSP_BAD_ARGS", f"`{target.name}` is a module. Move its file, and edit its `references`."
        )
    if not edits:
        raise LspError("LSP_ERROR", f"{view.session.server.name} cannot rename `{target.name}` here.")
    changes = {path: _changes(view, path, each, target.name) for path, each in edits.items()}
    for spot in uses.disputed & {
        Spot(path, *change[:2]) for path, each in changes.items() for change in each
    }:
        changes[spot.path] = [change for change in changes[spot.path] if change[:2] != spot[1:]]
    expected = [
        spot for spot in uses.confirmed | uses.declarations if spelled.match(view.line(spot), spot.col)
    ]
    missed = sorted(spot for spot in expected if not _touches(changes, spot, target.name))
    # Servers' renames skip uses that their own `references` or `definition` confirm.
    if view.language.plain_rename and not is_alias:
        for spot in missed:
            changes.setdefault(spot.path, []).append(
                Change(spot.line, spot.col, spot.col + len(target.name), new_name)
            )
        missed = []
    changes = {path: sorted(each) for path, each in sorted(changes.items()) if each}
    rewrites = [_rewrite(view, path, each) for path, each in changes.items()]
    for path in [*changes, *(path for move in moves for path in move)]:
        _check_inside(view, path)
    left = [*map(view.place, missed), *uses.doubtful(view)]
    left = [place for place in left if not _touches(changes, place.spot, target.name)]
    edited = [Spot(path, change.line, change.col) for path, each in changes.items() for change in each]
    preview = Places(
        view.root,
        [_after(view, changes, spot) for spot in edited],
        [_after(view, changes, place.spot) for place in left] if query.apply else left,
        sum(place.spot in uses.unchecked for place in left),
        Renaming(moves=moves, warning=_clash(view, changes, new_name)),
    )
    return Plan(preview, rewrites, moves)


def _check_name(view: View, old: str, new: str) -> None:
    if new == old:
        raise LspError("LSP_BAD_ARGS", f"`new_name` is the name that `{old}` already has.")
    if not re.fullmatch(view.language.word, new) or new[0].isdigit() or new in view.language.keywords:
        raise LspError(
            "LSP_BAD_ARGS", f"`new_name` must be a plain name in {view.language.name}, not {new!r}."
        )


def _is_bound_by_import(view: View, target: Target) -> bool:
    """Whether an import gave the target its name, so that changing the name needs no file to move."""
    text = view.sources.text(target.spot.path).served
    return original(view, target) != target or bool(re.search(rf"\bas\s+{re.escape(target.name)}\b", text))


def _check_inside(view: View, path: str) -> None:
    if not is_inside(path, view.root) or is_dependency(path[len(view.root) :]):
        raise LspError(
            "LSP_DENIED", f"The rename would change {path}, which is not part of the workspace {view.root}."
        )


def _read_workspace_edit(view: View, reply: Json) -> tuple[dict[str, list[tuple[Range, str]]], _Moves]:
    steps = (reply or {}).get("documentChanges") or [
        {"textDocument": {"uri": uri}, "edits": edits}
        for uri, edits in ((reply or {}).get("changes") or {}).items()
    ]
    edits: defaultdict[str, list[tuple[Range, str]]] = defaultdict(list)
    moves: _Moves = []
    for step in steps:
        if step.get("kind") == "rename":
            moves.append((_real_path(step["oldUri"]), _real_path(step["newUri"])))
        elif "kind" in step:
            raise LspError(
                "LSP_ERROR", f"The rename would {step['kind']} a file, which must be done by hand."
            )
        else:
            path = _real_path(step["textDocument"]["uri"])
            path = next((source for source, destination in moves if destination == path), path)
            if refusal := view.caller.read_refusal(path):
                raise LspError("LSP_DENIED", refusal)
            edits[path] += [(to_range(edit["range"]), edit["newText"]) for edit in step["edits"]]
    return edits, moves


def _real_path(uri: str) -> str:
    path = to_path(uri)
    if not path:
        raise LspError("LSP_ERROR", f"The rename would change {uri:.120}, which is not a file.")
    return os.path.realpath(path)


def _changes(view: View, path: str, edits: list[tuple[Range, str]], name: str) -> list[Change]:
    for where, _ in edits:
        view.span(path, where)  # This notices a server that is out of step with the disk.
    if view.out_of_step or view.must_repeat:
        return []
    try:
        text = view.sources.text(path)
        changes = changes_from(text, edits, view.session.encoding, view.language.word)
        if any(name not in text.lines[change.line] for change in changes):
            raise ValueError(f"it edits a line that does not hold `{name}`")
        return changes
    except ValueError as problem:
        message = f"The server's rename cannot be trusted in {view.shown(path)}: {problem}."
        raise LspError("LSP_ERROR", f"{message} Use `references` and edit each place.") from None


def _touches(changes: dict[str, list[Change]], spot: Spot, name: str) -> bool:
    return any(
        change.line == spot.line and change.col <= spot.col + len(name) and spot.col <= change.end
        for change in changes.get(spot.path, ())
    )


def _rewrite(view: View, path: str, changes: list[Change]) -> Rewrite:
    text = view.sources.text(path)
    try:
        before, after = text.encode(text.original), text.encode(apply_changes(text.original, changes))
    except UnicodeError:
        raise LspError(
            "LSP_BAD_ARGS",
            f"`new_name` cannot be written in {text.encoding}, the encoding of {view.shown(path)}.",
        ) from None
    if before != read_bytes(path):
        view.doubt(f"{view.shown(path)} would not keep its exact bytes in {text.encoding}")
    return Rewrite(path, before, after)


def _after(view: View, changes: dict[str, list[Change]], spot: Spot) -> Place:
    """The place as it reads once the rename is done."""
    on_line = [change._replace(line=0) for change in changes.get(spot.path, ()) if change.line == spot.line]
    shift = sum(len(change.new) - (change.end - change.col) for change in on_line if change.col < spot.col)
    return Place(spot._replace(col=spot.col + shift), apply_changes(view.line(spot), on_line))


def _clash(view: View, changes: dict[str, list[Change]], new_name: str) -> str:
    taken = [spot for spot in view.sources.search(changes, new_name) if not view.in_comment(spot)]
    if not taken:
        return ""
    where = ", ".join(f"{view.shown(spot.path)}:{spot.line + 1}" for spot in taken[:5])
    return f"`{new_name}` is already used at {where}. Check that the two do not clash."
