"""Check a draft, show what it will do, and apply it under the caller's rules."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..answers import Place
from ..caller import Caller
from ..client.requests import Client
from ..errors import LspError
from ..project.paths import is_inside
from ..project.stamps import Snapshot
from ..project.text import read_bytes
from ..project.workspace import is_dependency
from .changes import Preview, apply_changes
from .commit import Create, Move, Operation, Rewrite, commit, doomed_files, relocated, with_contents
from .draft import Draft


@dataclass(frozen=True, slots=True)
class Plan:
    rewrites: Sequence[Rewrite]
    operations: Sequence[Operation]
    previews: Mapping[str, Preview]
    touched: Sequence[str]
    """Every path that changes, with all that lies in a folder that is moved or deleted."""
    deleted: Snapshot
    """The files that will be deleted, as they were when the plan was made."""

    @property
    def changed(self) -> list[Place]:
        """Each change as it will read, in a file that still has its old path."""
        return [place for preview in self.previews.values() for place in preview.changed]

    @property
    def moves(self) -> list[tuple[str, str]]:
        return [(each.path, each.to) for each in self.operations if isinstance(each, Move)]

    def after(self, place: Place) -> Place:
        preview = self.previews.get(place.spot.path)
        return preview.place_of(place.spot) if preview else place

    def apply(self, caller: Caller, doubts: Collection[str]) -> None:
        """Call it once the server has been given back, with all that the query had reason to doubt."""
        if doubts:
            raise LspError(
                "LSP_ERROR",
                f"No file was changed, because the edit may be incomplete: {'; '.join(doubts)}. "
                "Ask again with `file`, or preview it and edit by hand.",
            )
        for path in self.touched:
            if refusal := caller.write_refusal(path):
                raise LspError("LSP_DENIED", f"{refusal} No file was changed.")
        going = [each.path for each in self.operations if not isinstance(each, Create)]
        removed = [path for path in self.touched if any(is_inside(path, each) for each in going)]
        with caller.writing(self.touched, removed):
            commit(self.rewrites, self.operations, self.deleted)


def make_plan(client: Client, draft: Draft) -> Plan:
    changes = {path: each for path, each in sorted(draft.changes.items()) if each}
    touched = list(changes)
    for operation in draft.operations:
        # Before a folder is walked: it could be any on the machine.
        check_inside(client, operation.path)
        inside = [*with_contents(operation.path), *(p for p in touched if is_inside(p, operation.path))]
        touched += inside
        if isinstance(operation, Move):
            touched += [relocated(path, operation) for path in inside]
    for path in touched:
        check_inside(client, path)
    rewrites, previews = [], {}
    for path, each in changes.items():
        edited = apply_changes(client.sources.text(path).original, each)
        rewrites.append(_rewrite(client, path, edited))
        previews[path] = Preview(path, each, edited)
    return Plan(
        rewrites, draft.operations, previews, list(dict.fromkeys(touched)), doomed_files(draft.operations)
    )


def check_inside(client: Client, path: str) -> None:
    is_foreign = is_dependency(path[len(client.root) :]) or client.supervisor.listing.in_other_checkout(path)
    if path == client.root or not is_inside(path, client.root) or is_foreign:
        raise LspError(
            "LSP_DENIED", f"The edit would change {path}, which is not part of the workspace {client.root}."
        )


def _rewrite(client: Client, path: str, edited: str) -> Rewrite:
    text, shown = client.sources.text(path), client.shown(path)
    try:
        before, after = text.encode(text.original), text.encode(edited)
    except UnicodeError:
        message = f"The new text cannot be written in {text.encoding_for(edited)}, the encoding of {shown}."
        raise LspError("LSP_BAD_ARGS", message) from None
    except ValueError as problem:
        raise LspError("LSP_ERROR", f"{shown} cannot be changed: {problem}.") from None
    if before != read_bytes(path):
        client.doubt(f"{shown} would not keep its exact bytes in {text.encoding}")
    return Rewrite(path, before, after)
