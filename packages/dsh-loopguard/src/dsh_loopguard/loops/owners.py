"""Give each definition, in each project, state of its own. The first to use a name keeps that name."""

import hashlib
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from ..storage import locked, read_state, write_state


@dataclass(frozen=True, slots=True)
class Owner:
    name: str
    definition: str
    """Relative to Hermes' home if it is inside, so that a profile can be moved."""
    project: str

    @classmethod
    def here(cls, home: Path, name: str, definition: Path, project: str) -> "Owner":
        """A project is the folder in which the checks run."""
        path, home = definition.resolve(), home.resolve()
        return cls(name, str(path.relative_to(home) if path.is_relative_to(home) else path), project)


def owner_of(folder: Path, key: str) -> Owner | None:
    """None for state that is older than owners, or not there."""
    return read_state(folder / f".{key}.owner", Owner, "Delete it.")


def key_for(folder: Path, owner: Owner) -> str:
    """The name under which this owner's state is, or would be, kept in `folder`."""
    digest = hashlib.sha256(os.fsencode(f"{owner.definition}\0{owner.project}")).hexdigest()[:10]
    own = f"{owner.name}+{digest}"
    return owner.name if not owner_of(folder, own) and owner_of(folder, owner.name) in (None, owner) else own


def claim(folder: Path, owner: Owner) -> str:
    """Like `key_for`, and nobody else gets that name afterwards."""
    with locked(folder / "owners"):
        key = key_for(folder, owner)
        if not owner_of(folder, key):
            write_state(folder / f".{key}.owner", asdict(owner))
        return key
