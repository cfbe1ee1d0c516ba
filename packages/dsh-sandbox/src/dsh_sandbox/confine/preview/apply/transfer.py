"""Carry out a journal on the host, forwards or back, and account for what was done, even after a kill."""

import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from ....errors import SandboxError
from .. import changes
from ..changes import Change
from ..git import moves as git_moves
from ..git import repository
from ..git.moves import Moves
from ..git.repository import HeldRepository
from ..store import Preview
from ..tree import Layer, State, is_folder, outline, parent
from . import journal, layer, write
from .journal import Journal

_MAX_HISTORY = 50


def carry_out(preview: Preview, entry: Journal, interrupted: Callable[[], bool]) -> list[str]:
    """Returns what the user changed meanwhile, and was left alone."""
    preview.base.flush()
    entry = replace(entry, locked=journal.locked_folders(preview.host, entry.changes))
    preview.record = replace(preview.record, applying=True, pending=entry.save(preview))
    preview.save()
    files, moves = _directed(entry)
    try:
        writer = _writer(preview, entry)
        overtaken = writer.write(files, interrupted)
        if entry.undoing:  # A folder in which the user has put files stays.
            overtaken = sorted(set(overtaken) - {change.path for change in files if _removes_folder(change)})
        done = []
        if not overtaken:
            writer.write(_objects(preview, entry), interrupted)
            done = [each for each in moves if git_moves.carry_out(preview, each)]
            overtaken = [each.folder for each in moves if each not in done]
        _account(preview, entry, done, after_a_break=False)
    except (SandboxError, OSError) as error:
        verb, doing = ("undo", "Undoing") if entry.undoing else ("apply the same preview", "Applying")
        cause = str(error) if str(error)[:1].islower() else f"stopped: {str(error).rstrip('.')}"
        message = (
            f"{doing} {preview.id} {cause}. Part of it is done, and nothing is lost: {verb} again to finish."
        )
        raise SandboxError("SANDBOX_INTERRUPTED", message) from None
    return overtaken


def settle(preview: Preview) -> bool:
    """Clear up after an interrupted journal, if there is one. Returns whether any of it is on the host."""
    record = preview.record
    if not record.applying:
        return False
    # Format 1 has no journal, and no copies to undo with.
    entry = (
        journal.load(preview, record.pending) if record.pending else _whole(preview, changes.read(preview))
    )
    files, moves = _directed(entry)
    _relock(preview, entry)
    _writer(preview, entry).tidy([*files, *_objects(preview, entry)])
    done = [
        each for each in moves if git_moves.has_begun(preview, each) and git_moves.carry_out(preview, each)
    ]
    return _account(preview, entry, done, after_a_break=True)


def _account(preview: Preview, entry: Journal, done: Sequence[Moves], *, after_a_break: bool) -> bool:
    """Look at how far the journal got. What reached the host can be undone, and the rest is held."""
    record, files = preview.record, _directed(entry)[0]
    # A repository that this journal makes, or takes away again, is plain files to it.
    new_folders = {change.path for change in entry.changes if _adds_folder(change)}
    held = {change.path: change for change in changes.read(preview, as_files=new_folders)}
    source, sources, on_host = Layer(str(preview.folder / entry.layer / "upper")), {}, []
    for change, directed in zip(entry.changes, files, strict=True):
        now = preview.host.state(change.path)
        # A save after our write looks like one before it. Both sides are kept, as a conflict.
        reached = now if write.is_on_the_way(directed, now) else directed.before
        on_host.append(Change(change.path, change.before, reached))
        if reached != directed.before:
            if change.path not in held:
                sources[change.path] = source
            held[change.path] = Change(change.path, reached, held.get(change.path, change).after)
    for path in entry.same:
        held.pop(path, None)

    repositories = [each for each in repository.of(preview) if each.folder not in new_folders]
    preview.base.repositories -= new_folders
    built = layer.build(preview, held.values(), sources)
    holds_git = _carry_git_over(repositories, built, done, undoing=entry.undoing)
    finished = {each.folder for each in done}
    left = [each for each in entry.moves if (each.folder in finished) != entry.undoing]
    kept = changes.ordered(on_host)
    if entry.undoing and not after_a_break and all(map(_adds_folder, kept)):
        kept = []  # A folder that an undo had to leave is the user's now.
    history = record.history[:-1] if entry.undoing else list(record.history)
    if remains := bool(record.pending and (kept or left)):
        history.append(
            replace(entry, changes=kept, moves=left, objects=[], same=[], undoing=False).save(preview)
        )
    is_empty = not (changes.ordered(held.values()) or holds_git)
    built.record = replace(
        built.record,
        applying=False,
        pending="",
        history=history[-_MAX_HISTORY:],
        closed=is_empty and not record.held and not after_a_break,
    )
    layer.switch(preview, built)
    return remains


def _carry_git_over(
    repositories: Sequence[HeldRepository], built: Preview, done: Sequence[Moves], *, undoing: bool
) -> bool:
    """Returns whether any moves are still held."""
    finished, holds = {each.folder: each for each in done}, False
    for old in repositories:
        new, moves = HeldRepository(built, old.folder), finished.get(old.folder)
        if moves is None or undoing:
            new.take_over(old)
            if moves:
                new.hold(moves.reversed().then(old.held()))
            holds = holds or bool(new.held())
    return holds


def _directed(entry: Journal) -> tuple[list[Change], list[Moves]]:
    if not entry.undoing:
        return entry.changes, entry.moves
    return [Change(c.path, c.after, c.before) for c in entry.changes], [
        each.reversed() for each in entry.moves
    ]


def _writer(preview: Preview, entry: Journal) -> write.Writer:
    name = f".dsh-{preview.id}"
    if entry.undoing:
        return write.Writer(preview.host, name, lambda c: entry.copy_of(preview, c.after), keeps_times=False)
    twins = _hard_links(preview.upper, entry.changes)
    return write.Writer(preview.host, name, lambda c: preview.upper.reading(c.path), twins=twins)


def _objects(preview: Preview, entry: Journal) -> list[Change]:
    """Each with the folder that it needs."""
    folders = sorted({parent(path) for path in entry.objects})
    missing = [
        Change(path, None, State("folder", 0o755)) for path in folders if not preview.host.status(path)
    ]
    statuses = {path: preview.upper.status(path) for path in entry.objects}
    return [*missing, *(Change(path, None, outline(its)) for path, its in statuses.items() if its)]


def _hard_links(upper: Layer, made: Sequence[Change]) -> dict[str, str]:
    order = {change.path: position for position, change in enumerate(made)}
    twins: dict[str, str] = {}
    for paths in layer.hard_links(upper):
        first, *others = sorted(paths, key=lambda path: order.get(path, -1))
        twins |= dict.fromkeys(others, first)
    return twins


def _whole(preview: Preview, made: list[Change]) -> Journal:
    bases = preview.base.states.items()
    locked = {path: its.mode for path, its in bases if its and is_folder(its) and ~its.mode & stat.S_IRWXU}
    return Journal(preview.record.layer, "", made, locked=locked)


def _relock(preview: Preview, entry: Journal) -> None:
    """A process that was killed while it wrote in a read-only folder has left that folder writable."""
    targets = {change.path: change.after for change in _directed(entry)[0]}
    for path, mode in entry.locked.items():
        now = preview.host.state(path)
        if (
            now
            and is_folder(now)
            and now != targets.get(path)
            and now.mode | stat.S_IRWXU == mode | stat.S_IRWXU
        ):
            with suppress(PermissionError):
                preview.host.chmod(path, mode)


def _removes_folder(change: Change) -> bool:
    return is_folder(change.before) and change.after is None


def _adds_folder(change: Change) -> bool:
    return change.before is None and is_folder(change.after)
