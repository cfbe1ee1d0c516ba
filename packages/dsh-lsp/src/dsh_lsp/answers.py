"""What actions find, before it is paged and written out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Spot(NamedTuple):
    """Lines and columns count from 0, and columns count characters."""

    path: str
    line: int
    col: int


class Span(NamedTuple):
    start: Spot
    end: Spot


class Place(NamedTuple):
    spot: Spot
    source: str
    end: Spot | None = None
    name: str = ""
    kind: str = ""


class Diagnostic(NamedTuple):
    span: Span
    severity: str
    message: str


@dataclass(frozen=True, slots=True)
class Renaming:
    applied: bool = False
    moves: Sequence[tuple[str, str]] = ()
    warning: str = ""


@dataclass(frozen=True, slots=True)
class Places:
    root: str
    found: Sequence[Place]
    unconfirmed: Sequence[Place] = ()
    """The likeliest uses first."""
    unchecked: int = 0
    """How many of the unconfirmed were not put to the server, and may be other symbols."""
    renaming: Renaming | None = None


@dataclass(frozen=True, slots=True)
class Hover:
    text: str


@dataclass(frozen=True, slots=True)
class Outline:
    symbols: Sequence[Place]


@dataclass(frozen=True, slots=True)
class Diagnostics:
    items: Sequence[Diagnostic]


@dataclass(frozen=True, slots=True)
class ServerStatus:
    name: str
    extensions: Sequence[str]
    state: str
    """installed, missing or disabled."""
    running: Sequence[str]
    install: str


@dataclass(frozen=True, slots=True)
class Inventory:
    servers: Sequence[ServerStatus]


Body = Places | Hover | Outline | Diagnostics | Inventory


@dataclass(frozen=True, slots=True)
class Answer:
    body: Body
    doubts: Sequence[str] = ()
    """Each reason why the body may be short."""
