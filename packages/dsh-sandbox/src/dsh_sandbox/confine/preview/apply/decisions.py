"""Apply, undo and discard: choose the changes, check them against the host, and hand them on."""

import os
import stat
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace

from ....errors import BadArguments, Denied, SandboxError
from ....settings import Settings
from ...folders import remove
from ...guard import Guard, Report
from ...policy import Policy, make_plan, make_policy
from ...policy.paths import relative
from ...request import Machine, Mode, Request, Scope
from .. import changes, review
from ..changes import Change, within
from ..git import moves as git_moves
from ..git import parts, refs, repository
from ..git.repository import HeldRepository
from ..review import Review, commits, ignored
from ..store import Preview
from ..tree import ROOT, is_folder, lineage, parent
from . import journal, layer, transfer, write
from .journal import Journal


@dataclass(frozen=True, slots=True)
class Caller:
    machine: Machine
    settings: Settings
    approve: Callable[[Sequence[Change]], None] = lambda made: None
    before_writing: Callable[[Sequence[Change]], None] = lambda made: None
    interrupted: Callable[[], bool] = lambda: False


@dataclass(frozen=True, slots=True)
class Done:
    review: Review
    """What was applied, undone or discarded."""
    protected: list[str] = field(default_factory=list)
    """The files now on the host that it may execute or obey."""
    notes: list[str] = field(default_factory=list)


def conflicts_of(preview: Preview, shown: Sequence[Change]) -> list[str]:
    """Those that an apply would meet now. A review has not read the new files, so they are read here."""
    made = [replace(change, after=change.after and preview.upper.state(change.path)) for change in shown]
    return write.compare(preview.host, made)[1]


def apply(preview: Preview, caller: Caller, paths: Sequence[str] = ()) -> Done:
    _check_workspace(preview, caller)
    began_with = changes.read(preview) if preview.record.applying else None
    continues = transfer.settle(preview)
    made = changes.read(preview)
    chosen = changes.select(preview, began_with or made, paths)
    # A file needs the folders that the preview made above it.
    above = {each for path in chosen for each in lineage(parent(path))}
    made = [c for c in made if within(c.path, chosen) or (c.path in above and _makes_folder(c))]
    # Before the look at the host, because the user may take minutes to answer.
    caller.approve(made)
    due, conflicts = write.compare(preview.host, made)
    spared = _ignored_trees(preview, made, conflicts, chosen) if conflicts else set()
    if spared:
        made = [change for change in made if not within(change.path, spared)]
        due, conflicts = write.compare(preview.host, made)
    if conflicts:
        raise _conflict(preview, conflicts)
    notes = [
        f"You have changed the ignored folder {path}/ too, so it was left as you have it. Its held "
        "version can be discarded."
        for path in sorted(spared)
    ]
    moves, objects, histories = [], [], []
    for each in repository.of(preview):
        if within(each.folder, chosen):
            its, aside = each.for_the_host()
            if not each.is_whole(its):
                raise SandboxError(
                    "SANDBOX_CONFLICT",
                    "The held commits stand on one that is no longer in your repository, so nothing was "
                    f"applied. Fetch it back, or discard {each.folder} to keep only the held files.",
                )
            git_moves.check_locks(preview, its)
            moves += [its] * bool(its or aside or each.held())
            objects += each.objects()
            histories += [commits.describe(each, its.refs)] if its.refs else []
            notes += [
                f"The commits on {refs.short(name)} don't fit on yours, so they are on the branch "
                f"{refs.short(branch)}, and yours is unchanged."
                for name, branch in aside.items()
            ]
    shown = replace(review.of_changes(preview, made), histories=histories)
    same, due = [c.path for c in due if c.before == c.after], changes.ordered(due)
    written = [*(change.path for change in due), *(each.folder for each in moves)]
    policy = _policy(preview, caller, written)
    if not continues:  # What an interrupted apply wrote may be protected by now.
        _check_writable(policy, written)
    with _guarded(caller, policy) as report:
        caller.before_writing(made)
        copies = _copies(preview, due)
        entry = Journal(preview.record.layer, copies, due, moves, objects, same=same, continues=continues)
        overtaken = transfer.carry_out(preview, entry, caller.interrupted)
    if overtaken:
        raise SandboxError(
            "SANDBOX_CONFLICT",
            f"The host changed {_listed(overtaken)} while preview {preview.id} was being applied. That was "
            "left as it is, and its held version and any commits are still held. The rest was applied.",
        )
    return Done(shown, relative(report.to_review, preview.record.workspace), notes)


def undo(preview: Preview, caller: Caller) -> Done:
    """Take back the last apply. Its changes are held again."""
    _check_workspace(preview, caller)
    last = journal.load(preview, preview.record.pending) if preview.record.pending else None
    # An interrupted apply that left nothing on the host is undone already.
    if not transfer.settle(preview) and last and not last.continues:
        return Done(Review([]))
    history = preview.record.history
    if not history:
        raise SandboxError("SANDBOX_NOTHING_TO_UNDO", f"Nothing of preview {preview.id} is applied.")
    entries = [journal.load(preview, history[-1])]
    while entries[-1].continues and len(entries) < len(history):
        entries.append(journal.load(preview, history[-1 - len(entries)]))
    first = {c.path: c.before for entry in entries for c in entry.changes}
    latest = {c.path: c.after for entry in reversed(entries) for c in entry.changes}
    back = changes.ordered(Change(path, latest[path], first[path]) for path in first)
    caller.approve(back)
    conflicts = write.compare(preview.host, back)[1]
    # A folder that the apply made stays if the user has put files in it.
    staying = {change.path for change in back if is_folder(change.before) and change.after is None}
    conflicts = [path for path in conflicts if path in first or parent(path) not in staying]
    moves = [each for entry in entries for each in entry.moves]
    for each in moves:
        conflicts += git_moves.in_the_way(preview, each.reversed())
        git_moves.check_locks(preview, each)
    if conflicts:
        raise _changed_since(preview, conflicts, "so nothing was undone. Take that change back first")
    for held in repository.of(preview):
        held.catch_up()
    with _guarded(caller, _policy(preview, caller, [*first, *(each.folder for each in moves)])):
        caller.before_writing(back)
        for entry in entries:
            if overtaken := transfer.carry_out(preview, replace(entry, undoing=True), caller.interrupted):
                raise _changed_since(
                    preview, overtaken, "just now. That was left, and other files were undone"
                )
    undone = [
        commits.describe(HeldRepository(preview, each.folder), each.refs) for each in moves if each.refs
    ]
    return Done(replace(review.of_changes(preview, back), histories=undone))


def discard(preview: Preview, paths: Sequence[str] = ()) -> Done:
    if paths:
        transfer.settle(preview)
        made = changes.read(preview, digests=False)
        # A conflict also names the files that the user has put in a folder whose deletion is held.
        added = write.compare(preview.host, [change for change in made if not change.after])[1]
        known = [*made, *(Change(path, None, None) for path in added)]
        if ROOT not in (chosen := changes.select(preview, known, paths)):
            return _discard_some(preview, made, chosen)
    with suppress(OSError, SandboxError):  # This is how a full disk is freed, so nothing may stop it.
        transfer.settle(preview)
    record = preview.record
    if not (record.held or record.history):
        preview.remove()
        return Done(Review([]))
    # One rename takes all of it away. A layer that is half removed would read as other changes.
    trash = preview.layer / "work/trash"
    remove(trash)
    (preview.layer / "upper").rename(trash)
    remove(trash)
    built = Preview(
        preview.folder, replace(record, applying=False, pending="", closed=not record.held), preview.base
    )
    built.record.layer = f"layer-{os.urandom(4).hex()}"
    built.make_layer()
    layer.switch(preview, built)
    return Done(Review([]))


def _discard_some(preview: Preview, made: list[Change], chosen: Collection[str]) -> Done:
    # What is given back needs the folders above it.
    above = {each for path in chosen for each in lineage(parent(path))}
    restored = [c for c in made if c.path in above and not is_folder(c.after)]
    if replaced := [change.path for change in restored if change.after]:
        raise BadArguments(
            f"The preview has a file in the place of the folder {replaced[0]}. Discard that too."
        )
    dropped = changes.ordered([*restored, *(c for c in made if within(c.path, chosen))])
    shown, gone = review.of_changes(preview, dropped), {change.path for change in dropped}
    for change in dropped:  # First, to make room on a full disk.
        if change.before is None and not is_folder(change.after):
            preview.upper.unlink(change.path)
    built = layer.build(preview, [change for change in made if change.path not in gone], {})
    notes, histories = [], []
    for old in repository.of(preview):
        moved = old.moved()
        history = commits.describe(old, moved) if moved else None
        if within(old.folder, chosen):
            histories += [history] if history else []
            continue
        HeldRepository(built, old.folder).take_over(old)
        if history and (committed := sorted(history.paths & gone)):
            notes.append(
                f"The held commits still change {_listed(committed)}. To drop the commits and keep the other "
                f"files, discard {old.folder}."
            )
    layer.switch(preview, built)
    return Done(replace(shown, histories=histories), notes=notes)


def _check_workspace(preview: Preview, caller: Caller) -> None:
    workspace = preview.record.workspace
    if os.path.realpath(workspace) != workspace or not os.path.isdir(workspace):
        raise _conflict(preview, ["."])
    # The settings may have changed since the commands ran, and nobody should be asked in vain.
    make_plan(Request((), workspace, workspace, Mode.WRITE), caller.machine, caller.settings)


def _policy(preview: Preview, caller: Caller, paths: Sequence[str]) -> Policy:
    scope = Scope(preview.record.workspace, Mode.WRITE)
    return make_policy(scope, caller.machine, caller.settings, skip=_folders_beside(preview, paths))


def _check_writable(policy: Policy, paths: Sequence[str]) -> None:
    absolute = (os.path.normpath(os.path.join(policy.workspace, path)) for path in paths)
    if barred := sorted(path for path in absolute if not policy.files.can_write(path)):
        raise Denied(f"The preview changes {barred[0]}, which is now protected or hidden. Discard that path.")


@contextmanager
def _guarded(caller: Caller, policy: Policy) -> Iterator[Report]:
    """The guard must know that the commits which arrive are a command's."""
    with closing(Guard(caller.machine)) as guard, guard.around(policy) as report:
        yield report


def _folders_beside(preview: Preview, paths: Sequence[str]) -> frozenset[str]:
    """What need not be searched for protected files again. The commands ran after a search of everything."""
    on_the_way = {ROOT, *(each for path in paths for each in lineage(path))}
    return frozenset(
        os.path.join(preview.record.workspace, path)
        for folder in on_the_way
        if not parts.git_folder_of(f"{folder}/")
        for path, status in preview.host.entries(folder).items()
        if stat.S_ISDIR(status.st_mode) and path not in on_the_way and os.path.basename(path) != ".git"
    )


def _copies(preview: Preview, due: Sequence[Change]) -> str:
    try:
        copies, overtaken = journal.keep_copies(preview, due)
    except OSError as error:
        layer.sweep(preview)
        raise SandboxError(
            "SANDBOX_INTERRUPTED",
            f"Nothing was applied, because the files to be replaced could not be copied for undo: "
            f"{error.strerror or error}. Make room in {preview.folder.parent}, and apply again.",
        ) from None
    if overtaken:
        layer.sweep(preview)
        raise _conflict(preview, overtaken)
    return copies


def _ignored_trees(
    preview: Preview, made: Sequence[Change], conflicts: Sequence[str], chosen: Collection[str]
) -> set[str]:
    """Those with a conflict, as when both sides ran the tests. A mixture of two builds would serve nobody."""
    trees = ignored.trees(preview.record.workspace, made)
    tops = set(trees.values()) - {each for path in chosen for each in lineage(path)}
    tops -= {each for change in made if change.path not in trees for each in lineage(change.path)}
    return tops & {each for path in conflicts for each in lineage(path)}


def _makes_folder(change: Change) -> bool:
    return is_folder(change.after) and not is_folder(change.before)


def _listed(paths: Sequence[str]) -> str:
    return f"{', '.join(paths[:10]):.2000}" + f" and {len(paths) - 10} more" * (len(paths) > 10)


def _conflict(preview: Preview, paths: Sequence[str]) -> SandboxError:
    return SandboxError(
        "SANDBOX_CONFLICT",
        f"The host changed {_listed(paths)} after preview {preview.id} did, so nothing was applied. Discard "
        "those paths to keep the host's version, or apply only the others. The diff shows both versions.",
    )


def _changed_since(preview: Preview, paths: Sequence[str], outcome: str) -> SandboxError:
    message = f"The host changed {_listed(paths)} after preview {preview.id} was applied, {outcome}."
    return SandboxError("SANDBOX_CONFLICT", message)
