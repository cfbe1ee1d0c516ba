"""What actions find, before it is paged and written out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NamedTuple

DEFAULT_LIMIT = 100
_FEWEST_UNCONFIRMED, _MOST_UNCONFIRMED = 10, 25


class Spot(NamedTuple):
    """Lines and columns count from 0, and columns count characters."""

    path: str
    line: int
    col: int


class Span(NamedTuple):
    start: Spot
    end: Spot


class Why(StrEnum):
    """Why a place is unconfirmed."""

    OVERRIDE = "override"
    UNTYPED_RECEIVER = "untyped receiver"
    UNRESOLVED = "unresolved name"
    NAMESAKE = "related namesake"
    IMPORT = "uncertain import"
    KEYWORD = "keyword"
    VALUE = "passed as a value"
    BASE = "names it as a base"
    SHAPE = "has its methods"
    IGNORED_FILE = "ignored file"
    OTHER_PROJECT = "other project"
    OTHER_LANGUAGE = "other file type"
    STRING = "string"
    COMMENT = "comment"
    UNCHECKED = "unchecked"


@dataclass(frozen=True, slots=True, order=True)
class Place:
    spot: Spot
    source: str
    end: Spot | None = None
    name: str = ""
    kind: str = ""
    owner: str = ""
    """The function or the type that it lies in."""
    why: str = ""
    """A `Why`, if it is unconfirmed."""
    receiver: str = ""
    """What stands before its dot, if it is unconfirmed."""
    depth: int = 1
    """How many calls lie between a caller and the function that was asked about."""
    is_test: bool = False
    body: tuple[int, str] | None = None
    """The whole declaration: its first line's number, and its text."""

    # Programs use it as the named tuple of five that was released.
    def __getitem__(self, index: int | slice) -> object:
        return (self.spot, self.source, self.end, self.name, self.kind)[index]

    def _replace(self, **changes: Any) -> "Place":
        return replace(self, **changes)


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
    inferred: str = ""
    """The changed places that the server did not confirm by itself, by the ground for each."""


@dataclass(frozen=True, slots=True)
class Places:
    root: str
    found: Sequence[Place]
    unconfirmed: Sequence[Place] = ()
    """The likeliest uses first."""
    unchecked: int = 0
    """How many of the unconfirmed were not put to the server, and may be other symbols."""
    renaming: Renaming | None = None
    likely: int | None = None
    """How many of the unconfirmed are worth reading first, if that is known."""

    def page_length(self, offset: int) -> int:
        """With no limit given, a first page ends where the confirmed places and the likely ones do."""
        if offset or self.likely is None:
            return DEFAULT_LIMIT
        worth = min(max(self.likely, _FEWEST_UNCONFIRMED), _MOST_UNCONFIRMED)
        return min(DEFAULT_LIMIT, max(len(self.found), worth))


@dataclass(frozen=True, slots=True)
class Hover:
    text: str


@dataclass(frozen=True, slots=True)
class Outline:
    symbols: Sequence[Place]


class MappedFile(NamedTuple):
    path: str
    signatures: Sequence[Place]
    """Its most used symbols, each with its signature as the source."""
    more: int
    """How many others it declares."""


@dataclass(frozen=True, slots=True)
class FolderMap:
    root: str
    files: Sequence[MappedFile]
    """Those with signatures come first, the most used at the top."""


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


Body = Places | Hover | Outline | FolderMap | Diagnostics | Fixes | Inventory


@dataclass(frozen=True, slots=True)
class Answer:
    body: Body
    doubts: Sequence[str] = ()
    """Each reason why the body may be short."""
    recovered: Sequence[str] = ()
    """What was done, before the query, about writes that had been interrupted."""
