"""What a benchmark is given and what it returns.

A benchmark is a module in this folder with a `TITLE`, a docstring that states its method (it is
printed on the figures page), and `measure(setup: Setup) -> list[Figure | Table]`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Setup:
    cache: Path
    """Kept between runs: peers and corpora are installed here."""
    trajectories: Path | None = None
    """The recorded agent runs, if the user has them: a file, or a folder of files."""
    other_hermes: Sequence[Path] = ()
    """The Pythons of other Hermes versions, whose guards are scored too. The first is also confined."""


@dataclass(frozen=True, slots=True)
class Figure:
    name: str
    unit: str
    ours: float
    peers: Mapping[str, float] = field(default_factory=dict)
    target: str = ""
    met: bool | None = None
    """Computed from the measurement; None when there is no target."""
    chart: bool = False
    """Draw it on the page's chart, beside its peers."""


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
