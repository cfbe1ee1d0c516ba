"""A row of the table in `needs` for a private attribute of one of Hermes' objects."""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from .need import Need


@dataclass(frozen=True, slots=True)
class Member(Need):
    """Its places are `module:attribute`, for the modules that define the attribute."""

    @property
    def name(self) -> str:
        return self.places[0].partition(":")[2]

    def of(self, owner: object) -> Any:
        """None if this Hermes' object lacks it."""
        return getattr(owner, self.name, None)

    def find(self) -> Any:
        """For `doctor`, which has no such object. It reads the source, since an import has side effects."""
        root = Path(import_module("hermes_cli").__file__ or "").parents[1]
        files = (root / f"{place.partition(':')[0].replace('.', '/')}.py" for place in self.places)
        word = re.compile(rf"\b{self.name}\b".encode())
        return next((file for file in files if file.is_file() and word.search(file.read_bytes())), None)
