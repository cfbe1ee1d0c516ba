"""`loop list`: the loops that have state, in any project, and those that are only defined."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...errors import LoopguardError
from ...storage import read_state
from ..definitions import definitions_in
from ..owners import Owner, owner_of
from .journal import RESET, state_folder
from .state import State, adopted


@dataclass(frozen=True, slots=True)
class Row:
    loop: str
    status: str
    attempt: int = 0
    ts: str | None = None
    """When its last attempt ended."""
    project: str | None = None
    definition: str | None = None
    conversation: str | None = None


def rows(home: Path) -> Iterator[Row]:
    started = [_row(home, path) for path in sorted(state_folder(home).glob("*.json"))]
    yield from started
    used = {row.definition or row.loop for row in started}
    for path in definitions_in(home / "loops"):
        if used.isdisjoint([str(home / Owner.here(home, path.stem, path, "").definition), path.stem]):
            yield Row(path.stem, "not started", definition=str(path))


def _row(home: Path, path: Path) -> Row:
    try:
        state, owner = read_state(path, State, RESET) or State(), owner_of(path.parent, path.stem)
    except LoopguardError:
        return Row(path.stem, "unreadable")
    last = adopted(state).history[-1] if state.history else {}
    return Row(
        owner.name if owner else path.stem,
        state.status,
        state.attempt,
        str(last.get("ts") or "") or None,
        owner.project if owner else None,
        str(home / owner.definition) if owner else None,
        str(last.get("conversation") or "") or None,
    )
