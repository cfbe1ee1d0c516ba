"""What the host had at each path when a preview first touched it. It is stored as a list of updates."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .disk import append_line, read_lines, write_synced
from .tree import ROOT, State, lineage, parent

# Stands for a host file that changed while the command ran: nobody knows which version the command saw.
UNKNOWN = State("unknown", 0)


def as_states(stored: Mapping[str, Any]) -> dict[str, State | None]:
    return {path: State(*state) if state else None for path, state in stored.items()}


class Base:
    """What lies in a new folder has no entry, so a large install costs one line."""

    def __init__(self, layer: Path, since: int = 0) -> None:
        self._file = layer / "base.jsonl"
        self.states: dict[str, State | None] = {}
        self.children: defaultdict[str, set[str]] = defaultdict(set)
        self.wiped: set[str] = set()
        """The host's folders that were deleted or replaced, with all in them."""
        self.repositories: set[str] = set()
        """The host's git folders whose refs and index are held as such, and not as files."""
        self.since = since
        """What has no entry yet was first touched after this time."""
        self.revision = 0
        """Grows whenever the paths change."""
        self._unsaved: list[dict[str, Any]] = []

    @classmethod
    def load(cls, layer: Path) -> "Base":
        base = cls(layer)
        for line in read_lines(base._file):
            base.update(**{**line, "states": as_states(line.get("states", {}))})
        base._unsaved.clear()
        return base

    def update(
        self,
        *,
        forget: Iterable[str] = (),
        states: Mapping[str, State | None] | None = None,
        wiped: Iterable[str] = (),
        unwiped: Iterable[str] = (),
        repositories: Iterable[str] = (),
        since: int = 0,
    ) -> None:
        """To forget a folder is to forget all in it."""
        line: dict[str, Any] = {"forget": [*forget], "states": states or {}, "wiped": [*wiped]}
        line |= {"unwiped": [*unwiped], "repositories": [*repositories]}
        pending = list(line["forget"])
        while pending:
            self.states.pop(path := pending.pop(), None)
            self.wiped.discard(path)
            self.children[parent(path)].discard(path)
            pending += self.children.pop(path, ())
        self.states |= line["states"]
        for path in line["states"].keys() - {ROOT}:
            self.children[parent(path)].add(path)
        self.wiped.update(line["wiped"])
        self.wiped.difference_update(line["unwiped"])
        self.repositories.update(line["repositories"])
        self.repositories -= {each for each in self.repositories if not self.wiped.isdisjoint(lineage(each))}
        self.since = since or self.since
        self.revision += any(line.values())
        if filled := {name: value for name, value in {**line, "since": since}.items() if value}:
            self._unsaved.append(filled)

    def flush(self) -> None:
        """No sync is needed. If lines are lost, `since` is too, and so more counts as a conflict."""
        while self._unsaved:
            append_line(self._file, self._unsaved[0])
            del self._unsaved[0]

    def save(self) -> None:
        lists = {"wiped": sorted(self.wiped), "repositories": sorted(self.repositories)}
        write_synced(self._file, json.dumps({"states": self.states, **lists, "since": self.since}))
        self._unsaved.clear()
