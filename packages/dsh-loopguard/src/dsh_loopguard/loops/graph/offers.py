"""The handoffs that confined agents may write now. `advance` stores this, and the plugin goes by it."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ...storage import read_state, write_state


@dataclass(slots=True)
class Offers:
    files: dict[str, str] = field(default_factory=dict)
    """The name of each ready node's handoff."""
    for_parent: list[str] = field(default_factory=list)
    """The nodes that the agent which advances the graph does itself."""
    cards: dict[str, str] = field(default_factory=dict)
    """The node of each Kanban card."""

    @classmethod
    def read(cls, inbox: Path) -> "Offers":
        return read_state(_path(inbox), cls, "Remove it, and run `graph advance`.") or cls()

    def write(self, inbox: Path) -> None:
        write_state(_path(inbox), asdict(self))

    def node_of_own_card(self) -> str | None:
        return self.cards.get(os.environ.get("HERMES_KANBAN_TASK", ""))


def _path(inbox: Path) -> Path:
    return inbox.with_suffix(".offers")
