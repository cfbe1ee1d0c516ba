"""The steps that every write is made of. Each has an opposite, so that a write can be undone. No I/O."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..project.paths import is_inside


class Write(NamedTuple):
    """One file's bytes give way to others. None stands for no file."""

    path: str
    before: bytes | None
    after: bytes | None
    mode: int | None = None
    """For a file that is deleted, and comes back when that is undone."""


class Move(NamedTuple):
    path: str
    to: str


class Folder(NamedTuple):
    """A folder is made, or removed if nothing is left in it."""

    path: str
    exists_after: bool


Step = Write | Move | Folder


def opposite(steps: Sequence[Step]) -> list[Step]:
    def of(step: Step) -> Step:
        match step:
            case Write():
                return step._replace(before=step.after, after=step.before)
            case Move(path, to):
                return Move(to, path)
            case Folder(path, exists_after):
                return Folder(path, not exists_after)

    return [of(step) for step in reversed(steps)]


def outcome(steps: Sequence[Step]) -> dict[str, bytes | None]:
    """What each written file holds in the end. None stands where a file has gone."""
    contents: dict[str, bytes | None] = {}
    for step in steps:
        if isinstance(step, Write):
            contents[step.path] = step.after
        elif isinstance(step, Move):
            kept = {relocated(path, [step]): data for path, data in contents.items() if data is not None}
            contents = kept | {step.path: None}
    return contents


def paths_of(step: Step) -> tuple[str, ...]:
    return (step.path, step.to) if isinstance(step, Move) else (step.path,)


def relocated(path: str, moves: Iterable[tuple[str, str]]) -> str:
    """Where the moves, one after another, take a path."""
    for origin, to in moves:
        if is_inside(path, origin):
            path = to + path.removeprefix(origin)
    return path
