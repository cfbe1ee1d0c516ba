"""Name places in a warning or a refusal, as `include` takes them. No I/O."""

from collections.abc import Iterable, Sequence

from ..answers import Spot
from ..project.paths import shown

NAMED = 8
_LIKELY_NAMED = 40

Cause = tuple[str, Sequence[Spot]]
"""A reason for care, and the places that it is about."""


class ExactSpot(Spot):
    """A place that is named with its column, because its line alone stands for another."""

    __slots__ = ()


def listed(spots: Iterable[Spot], root: str, most: int = NAMED) -> str:
    def name(spot: Spot) -> str:
        line = f"{shown(spot.path, root)}:{spot.line + 1}"
        return f"{line}:{spot.col + 1}" if isinstance(spot, ExactSpot) else line

    names = list(dict.fromkeys(map(name, spots)))
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def by_cause(causes: Iterable[Cause], root: str, most: int = NAMED) -> str:
    return " ".join(f"{cause}: {listed(spots, root, most)}." for cause, spots in causes if spots)


def warning_of(likely: Sequence[Spot], causes: Iterable[Cause], root: str) -> str:
    """The likely uses, then each other cause for care that has any places."""
    unproved = (
        f"Likely uses that could not be proved are not changed: {listed(likely, root, _LIKELY_NAMED)}. "
        "Read them, and give the real ones in `include`."
    )
    return f"{unproved if likely else ''} {by_cause(causes, root)}".strip()
