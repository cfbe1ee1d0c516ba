"""Describe the moves of a repository's refs as commits."""

from dataclasses import dataclass
from typing import NamedTuple

from ..git import refs
from ..git.moves import Moved
from ..git.refs import HEAD, is_id
from ..git.repository import HeldRepository
from ..git.scratch import Scratch
from ..tree import child, parent


class Commit(NamedTuple):
    id: str
    subject: str


@dataclass(frozen=True, slots=True)
class History:
    folder: str
    commits: list[Commit]
    """The oldest first."""
    moves: list[str]
    """What happens to each ref, in words."""
    paths: frozenset[str]
    """The files that the commits change."""


def describe(repository: HeldRepository, moved: Moved) -> History:
    known = [*filter(is_id, repository.host_refs().values())]
    known += [old for old, _ in moved.values() if old and is_id(old)]
    own = {name: its for name, its in moved.items() if name == HEAD or name.startswith("refs/heads/")}
    tips = [new for _, new in own.values() if new and is_id(new)]
    with repository.scratch() as git:
        rows = git.commits(tips, known, "--reverse", "--topo-order", "--pretty=oneline")
        commits = [Commit(*row.partition(" ")[::2]) for row in rows]
        ids = "".join(f"{commit.id}\n" for commit in commits).encode()
        names = git.ask(
            "diff-tree", "--stdin", "--root", "--no-commit-id", "-r", "-z", "--name-only", stdin=ids
        )
        moves = [_in_words(git, name, old, new) for name, (old, new) in moved.items()]
    top = parent(repository.folder) if repository.folder.endswith(".git") else None
    paths = (names or b"").decode(errors="surrogateescape").split("\0")[:-1]
    return History(repository.folder, commits, moves, frozenset(child(top, path) for path in paths if top))


def _in_words(git: Scratch, name: str, old: str | None, new: str | None) -> str:
    label = refs.short(name)
    if new is None:
        return f"{label} is deleted"
    if not is_id(new):
        return f"{label} switches to {refs.short(new)}"
    if old is None or not is_id(old):
        return f"{label} is new, at {new[:7]}" if old is None else f"{label} is detached at {new[:7]}"
    lost = len(git.commits([old], [new])) if name.startswith("refs/heads/") else 0
    return f"{label} moves from {old[:7]} to {new[:7]}" + f", which drops {lost} of its commits" * bool(lost)
