"""Say in lines what a review holds. The shell, the chat and the tool all show these."""

from collections.abc import Iterator, Sequence

from ..changes import Change, summarise
from .review import Review

_LETTERS = {"added": "A", "modified": "M", "deleted": "D"}


def counted(made: Sequence[Change], among: Sequence[Change] = ()) -> str:
    return ", ".join(f"{len(paths):,} {how}" for how, paths in summarise(made, among).items())


def headline(review: Review) -> str:
    numbers = {"commit": review.commits, "folded tree": len(review.folded)}
    more = [f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in numbers.items() if n]
    return ", ".join([counted(review.shown, review.changes), *more])


def files(review: Review, conflicts: Sequence[str] = ()) -> Iterator[str]:
    """In the order of the diff."""
    listed = summarise(review.shown, review.changes)
    names = {path.removesuffix("/"): f"{_LETTERS[how]} {path}" for how in listed for path in listed[how]}
    executed, clashing = set(review.executed), set(conflicts)
    for path in (change.path for change in review.shown if change.path in names):
        remarks = ["the host may execute or obey it"] * (path in executed)
        remarks += ["conflict: the host has changed it too"] * (path in clashing)
        yield names[path] + f" ({'; '.join(remarks)})" * bool(remarks)
    yield from (f"Conflict: the host has changed {path}" for path in conflicts if path not in names)


def folded(review: Review) -> Iterator[str]:
    for top, made in review.folded.items():
        yield f"Folded {top}/" + f": {counted(made)}" * bool(made)


def commits(review: Review) -> Iterator[str]:
    for history in review.histories:
        where = "" if history.folder == ".git" else f" in {history.folder}"
        yield from (f"Commit {each.id[:7]}{where}: {each.subject}" for each in history.commits)
        yield from (f"Ref{where}: {move}" for move in history.moves)


def only_in_commits(review: Review) -> list[str]:
    """A file can be committed and then changed back, and so be applied without being in the diff."""
    committed = {path for history in review.histories for path in history.paths}
    return sorted(committed - {change.path for change in review.shown})
