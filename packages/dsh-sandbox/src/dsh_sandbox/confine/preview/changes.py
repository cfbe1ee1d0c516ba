"""Read an overlay's upper layer as a list of changes. Only the paths in that layer are ever looked at."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ...errors import BadArguments
from .git import parts
from .scan import Scanner
from .store import Preview
from .tree import ROOT, State, is_folder, lineage, outline, parent


@dataclass(frozen=True, slots=True)
class Change:
    path: str
    before: State | None
    after: State | None


def ordered(changes: Iterable[Change]) -> list[Change]:
    """Those that change something, each folder before its contents."""
    real = (change for change in changes if change.before != change.after)
    return sorted(real, key=lambda change: (change.path != ROOT, change.path.split("/")))


def read(
    preview: Preview, *, skip: Collection[str] = (), digests: bool = True, as_files: Collection[str] = ()
) -> list[Change]:
    """The changed files, outside the folders to `skip`. Without `digests`, new files are not read.

    A git folder among `as_files` is read like any other folder, with its refs and objects.
    """
    Scanner(preview).catch_up()
    base, upper = preview.base, preview.upper
    repositories = base.repositories.difference(as_files)

    def left_out(path: str) -> bool:
        return path in skip or parts.is_gits_own(path, repositories)

    layer = {ROOT: upper.state(ROOT)}
    for path, status in upper.below(ROOT, left_out):
        state = outline(status)
        if state and not is_folder(state) and (digests or base.states.get(path)):
            state = upper.state(path)
        layer[path] = state
    pending = [path for path in base.wiped if path in layer]
    while pending:
        inside = [path for path in base.children[pending.pop()] if not left_out(path)]
        layer |= {path: None for path in inside if path not in layer}
        pending += inside
    logs = {f"{folder}/{name}" for folder in repositories for name in ("logs", "logs/refs")}
    return ordered(
        Change(path, base.states.get(path), state)
        for path, state in layer.items()
        if path not in logs or (state and f"{path.removesuffix('/refs')}/refs/stash" in layer)
    )


def replaced(preview: Preview) -> frozenset[str]:
    """The host's absolute paths in whose place the overlay has something else, or nothing."""
    base, pending = preview.base, [ROOT]
    paths: list[str] = []
    while pending:
        for path in base.children[pending.pop()]:
            (pending if is_folder(base.states[path]) and path not in base.wiped else paths).append(path)
    return frozenset(os.path.join(preview.record.workspace, path) for path in paths)


def select(preview: Preview, made: Sequence[Change], paths: Sequence[str]) -> set[str]:
    """The paths, each absolute or relative to the workspace, as relative ones. No path means all."""
    if not paths:
        return {ROOT}
    workspace, chosen = preview.record.workspace, set()
    known = {each for path in (*(c.path for c in made), *preview.base.repositories) for each in lineage(path)}
    for given in paths:
        path = os.path.relpath(os.path.join(workspace, given), workspace) if given else ""
        if path != ROOT and path not in known:
            raise BadArguments(
                f"Preview {preview.id} has no change at {given!r:.300}. Name paths in {workspace} as its "
                "diff shows them."
            )
        chosen.add(path)
    return chosen


def within(path: str, folders: Collection[str]) -> bool:
    return ROOT in folders or any(each in folders for each in lineage(path))


def summarise(changes: Sequence[Change], among: Sequence[Change] = ()) -> dict[str, list[str]]:
    """The changed paths by kind of change. A folder that comes or goes is implied by what is in it."""
    occupied = {parent(change.path) for change in (*changes, *among)}
    summary: dict[str, list[str]] = {"added": [], "modified": [], "deleted": []}
    for change in changes:
        how = "added" if change.before is None else "deleted" if change.after is None else "modified"
        if not is_folder(change.after or change.before):
            summary[how].append(change.path)
        elif how == "modified" or change.path not in occupied:
            summary[how].append(f"{change.path}/")
    return summary
