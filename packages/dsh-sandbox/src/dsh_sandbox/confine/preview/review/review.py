"""Sort a preview's changes into those to read, in order, and the trees that get one line."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ...guard.review import worth_a_look
from ...policy import protected_files
from .. import changes
from ..changes import Change
from ..git import parts, repository
from ..scan import Scanner, is_generated
from ..store import Preview
from ..tree import ROOT, is_folder
from . import commits, ignored
from .commits import History


@dataclass(frozen=True, slots=True)
class Review:
    shown: list[Change]
    """Those that the host may execute come first."""
    folded: dict[str, list[Change]] = field(default_factory=dict)
    executed: list[str] = field(default_factory=list)
    """The written files that the host may execute or obey. They are never folded."""
    histories: list[History] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.shown or self.folded or self.histories)

    @property
    def changes(self) -> list[Change]:
        return changes.ordered([*self.shown, *(change for its in self.folded.values() for change in its)])

    @property
    def commits(self) -> int:
        return sum(len(history.commits) for history in self.histories)


def of(preview: Preview, paths: Sequence[str] = (), *, unfold: bool = False, quick: bool = False) -> Review:
    """`paths` are as `changes.select` takes them. If `quick`, what tools generated is folded unread."""
    skip = _generated_trees(preview) if quick else set()
    made = changes.read(preview, skip=skip, digests=False)
    chosen = changes.select(preview, made, paths)
    review = of_changes(
        preview, [each for each in made if changes.within(each.path, chosen)], chosen, unfold, skip
    )
    histories = []
    for each in repository.of(preview):
        with suppress(OSError):  # Describing needs a little room on the disk, and discarding must not.
            if changes.within(each.folder, chosen) and (moved := each.moved()):
                histories.append(commits.describe(each, moved))
    return replace(review, folded=review.folded | {path: [] for path in sorted(skip)}, histories=histories)


def of_changes(
    preview: Preview,
    made: Sequence[Change],
    named: Collection[str] = (ROOT,),
    unfold: bool = False,
    skip: Collection[str] = (),
) -> Review:
    """A tree is not folded if one of the `named` paths is in it."""
    root = preview.upper.root
    found = protected_files.find(
        protected_files.Search((root,), frozenset(f"{root}/{path}" for path in skip))
    )
    protected = {os.path.relpath(path, root) for path in worth_a_look(found, {})}
    executed = [change.path for change in made if change.after and change.path in protected]
    trees: dict[str, str] = {}
    if not unfold:
        in_git = {
            c.path: top for c in made if (top := parts.git_folder_of(c.path + "/" * is_folder(c.after)))
        }
        trees = ignored.trees(preview.record.workspace, [c for c in made if c.path not in in_git]) | in_git
    opened = {top for top in set(trees.values()) if any(changes.within(path, [top]) for path in named)}
    shown: list[Change] = []
    folded: defaultdict[str, list[Change]] = defaultdict(list)
    for change in made:
        top = trees.get(change.path)
        (folded[top] if top and top not in opened and change.path not in protected else shown).append(change)
    shown.sort(key=lambda change: (change.path not in protected, not _becomes_a_program(change)))
    return Review(shown, dict(folded), executed)


def _becomes_a_program(change: Change) -> bool:
    return bool(change.after and change.after.kind == "file" and change.after.mode & 0o111)


def _generated_trees(preview: Preview) -> set[str]:
    Scanner(preview).catch_up()
    base, found, pending = preview.base, [], [ROOT]
    while pending:
        for path in base.children[pending.pop()]:
            if not is_generated(path):
                pending.append(path)
            elif base.states[path] is None or path in base.wiped:  # Others may have no change in them.
                found.append(f"{path}/")
    return {path.removesuffix("/") for path in ignored.among(preview.record.workspace, found)}
