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
    code: str = ""
    """The rule that it breaks."""
    source: str = ""
    """The line on which it starts."""


@dataclass(frozen=True, slots=True)
class Renaming:
    """What an edit of any kind does, besides changing its places."""

    applied: bool = False
    moves: Sequence[tuple[str, str]] = ()
    warning: str = ""
    new_diagnostics: Sequence[Diagnostic] | None = None
    """The problems that the edit causes. None if no file was judged."""
    unjudged: str = ""
    """Why there may be more of them."""
    created: Sequence[str] = ()
    deleted: Sequence[str] = ()
    title: str = ""
    """The fix that was chosen, or the change that was undone."""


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
    root: str = ""
    """Given for a folder, whose problems each name their file."""


@dataclass(frozen=True, slots=True)
class Fixes:
    items: Sequence[tuple[str, Diagnostic]]
    """Each fix's title, with the problem that it is for."""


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


Body = Places | Hover | Outline | Diagnostics | Fixes | Inventory


@dataclass(frozen=True, slots=True)
class Answer:
    body: Body
    doubts: Sequence[str] = ()
    """Each reason why the body may be short."""
    recovered: Sequence[str] = ()
    """What was done, before the query, about writes that had been interrupted."""
