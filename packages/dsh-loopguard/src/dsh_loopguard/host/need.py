"""One row of the table in `needs`: a thing that we need from Hermes. The same in each dsh package."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any

# Hermes is moving its top-level packages into one.
_ROOTS = ("", "hermes_agent.")
_absent: set[str] = set()


class UnmetNeed(ImportError):
    """This Hermes lacks something that we can't do without."""


@dataclass(frozen=True, slots=True)
class Need:
    """Call it as you would call the function of Hermes' that it stands for."""

    purpose: str
    places: tuple[str, ...]
    """`module:name`, for each Hermes that keeps it somewhere else. Public places come first."""
    probe: Callable[[Any], object] | None = None
    """For `doctor`: is given what was found, tries it without side effects, and is true if it behaves."""
    fallback: str = ""
    """What happens without it. If this is empty, the calls that need it are refused."""
    since: "Need | None" = None
    """It is needed only in a Hermes that has this other thing."""

    def find(self) -> Any:
        """None if this Hermes lacks it."""
        for place in self.places:
            module, _, name = place.partition(":")
            for root in _ROOTS:
                if (found := getattr(_module(root + module), name, None)) is not None:
                    return found
        return None

    def get(self) -> Any:
        if (found := self.find()) is None:
            places = " or ".join(place.replace(":", ".") for place in self.places)
            raise UnmetNeed(f"this Hermes lacks {places}, which is needed for {self.purpose}")
        return found

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.get()(*args, **kwargs)

    @property
    def applies(self) -> bool:
        return self.since is None or self.since.find() is not None


def _module(name: str) -> ModuleType | None:
    # A failed import searches the disk, and some needs are asked for at every call.
    if name in _absent and name not in sys.modules:
        return None
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # The module is there, but broken.
        _absent.add(name)
        return None
