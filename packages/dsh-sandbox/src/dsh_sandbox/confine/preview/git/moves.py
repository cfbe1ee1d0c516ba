"""What an apply does to one of the host's repositories. Its reverse is the undo."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from ....errors import SandboxError
from ...policy.git.repository import Repository
from ..store import Preview
from . import refs
from .refs import HEAD, SYMBOLIC, is_id
from .scratch import Staged, scratch

Moved = dict[str, tuple[str | None, str | None]]
"""For each ref, its value before and after."""

_STASH = "refs/stash"


@dataclass(frozen=True, slots=True)
class Moves:
    folder: str
    """The git folder, relative to the workspace."""
    refs: Moved = field(default_factory=dict)
    staged: Staged = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.refs or self.staged)

    def reversed(self) -> "Moves":
        return Moves(
            self.folder,
            {name: (new, old) for name, (old, new) in self.refs.items()},
            {path: (new, old) for path, (old, new) in self.staged.items()},
        )

    def then(self, later: "Moves") -> "Moves":
        moved = {
            name: (self.refs.get(name, its)[0], its[1]) for name, its in (self.refs | later.refs).items()
        }
        staged = self.staged | later.staged
        return Moves(
            self.folder,
            moved,
            {path: (self.staged.get(path, its)[0], its[1]) for path, its in staged.items()},
        )


def in_the_way(preview: Preview, moves: Moves) -> list[str]:
    """The refs that the user has moved meanwhile, or has checked out although they are to go."""
    now = refs.on_host(preview.host, moves.folder).all
    names = [name for name, values in moves.refs.items() if now.get(name) not in values]
    branch = refs.checked_out(now)
    if HEAD not in moves.refs and moves.refs.get(branch, ("", ""))[1] is None:
        # A repository's first commit can be taken back: its branch was checked out before it existed.
        names += [branch] * any(each.startswith("refs/heads/") for each in now.keys() - moves.refs.keys())
    return [f"the branch {refs.short(name)}" if name != HEAD else HEAD for name in names]


def check_locks(preview: Preview, moves: Moves) -> None:
    for name in (*moves.refs, *["index"] * bool(moves.staged)):
        if preview.host.status(lock := f"{moves.folder}/{name}.lock"):
            message = f"Git is at work in the project, so nothing was changed. If it is not, remove {lock}."
            raise SandboxError("SANDBOX_BUSY", message)


def has_begun(preview: Preview, moves: Moves) -> bool:
    if moves.refs:
        now = refs.on_host(preview.host, moves.folder).all
        return any(now.get(name) == new for name, (_, new) in moves.refs.items())
    with scratch(preview.host, preview.upper, moves.folder) as git:
        entries = git.entries(_index(preview, moves), moves.staged)
    return all(entries[path] != old for path, (old, _) in moves.staged.items())


def carry_out(preview: Preview, moves: Moves) -> bool:
    """False if git refused to move the refs, and nothing was done. It can be repeated."""
    folder = f"{preview.host.root}/{moves.folder}"
    host, now = Repository(folder, folder, None), refs.on_host(preview.host, moves.folder).all
    if in_the_way(preview, moves) and not has_begun(preview, moves):
        return False
    due = {name: (old, new) for name, (old, new) in moves.refs.items() if now.get(name) == old}
    plain = {name: its for name, its in due.items() if name != HEAD and SYMBOLIC not in f"{its[0]}{its[1]}"}
    no_id = "0" * max((len(value or "") for its in plain.values() for value in its), default=0)
    orders = "".join(f"update {name}\0{new or no_id}\0{old or no_id}\0" for name, (old, new) in plain.items())
    reason = ("-m", f"dsh-sandbox: preview {preview.id}")
    if (
        plain
        and host.ask("update-ref", *reason, "--no-deref", "-z", "--stdin", stdin=os.fsencode(orders)) is None
    ):
        return False
    if plain.get(_STASH, (None, None))[1]:
        host.ask("reflog", "delete", f"{_STASH}@{{0}}")  # Its log came as a file, and is complete.
    for name in due.keys() - plain.keys():
        new = due[name][1]
        if new and not is_id(new):
            done = host.ask("symbolic-ref", *reason, name, new.removeprefix(SYMBOLIC))
        else:
            done = host.ask("update-ref", *reason, "--no-deref", *((name, new) if new else ("-d", name)))
        if done is None:
            message = (
                f"Git could not set {name} in {folder}. If no git runs there, remove its .lock; try again."
            )
            raise SandboxError("SANDBOX_INTERRUPTED", message)
    if moves.staged:
        with scratch(preview.host, preview.upper, moves.folder) as git:
            # What the user has staged meanwhile stays.
            entries = git.entries(index := _index(preview, moves), moves.staged)
            git.stage(index, {path: new for path, (old, new) in moves.staged.items() if entries[path] == old})
    return True


def _index(preview: Preview, moves: Moves) -> Path:
    return Path(preview.host.root, moves.folder, "index")
