"""Open files in a server, and convert between its URIs and positions and our paths and spots."""

import contextlib
import os
from collections.abc import Callable, Iterable

from ..answers import Span, Spot
from ..deadline import Deadline
from ..project.paths import is_inside, to_path, to_uri
from ..project.sources import Sources
from ..project.text import Unreadable, to_col, to_units
from ..wire.connection import Refused
from ..wire.framing import Json
from .lifecycle.session import Session
from .lifecycle.supervisor import Supervisor
from .replies import Location, Range


class Documents:
    def __init__(
        self,
        supervisor: Supervisor,
        session: Session,
        sources: Sources,
        deadline: Deadline,
        doubt: Callable[[str], None],
    ) -> None:
        self.must_repeat = False
        """A reply could not be trusted, and the server has since been put right."""
        self.out_of_step = False
        """The server named a place that is not on disk."""
        self._supervisor = supervisor
        self._session = session
        self._sources = sources
        self._deadline = deadline
        self._doubt = doubt
        self._paths: dict[str, str | None] = {}

    def open(self, path: str) -> None:
        self._supervisor.watch(path)
        versions = self._session.versions
        if path in versions:
            versions[path] = versions.pop(path)
        else:
            self._session.open(path, self._sources.text(path))

    def impose(self, path: str) -> None:
        """Replace what the server read from disk with our text, and wait until it has taken that in."""
        self._supervisor.watch(path)
        self._session.overrule(path, self._sources.text(path))
        if self._session.offers("documentSymbolProvider"):
            with contextlib.suppress(Refused):
                self._session.request("textDocument/documentSymbol", self.identifier(path), self._deadline)

    def identifier(self, path: str) -> Json:
        if (
            not self._session.reads_closed_files
            or path in self._sources.with_bom
            or not is_inside(path, self._supervisor.workspace.root)
        ):
            self.open(path)
        else:
            self._supervisor.watch(path)
        return {"textDocument": {"uri": to_uri(path)}}

    def position(self, spot: Spot) -> Json:
        return {**self.identifier(spot.path), "position": {"line": spot.line, "character": self.unit(spot)}}

    def unit(self, spot: Spot) -> int:
        """The spot's column as the server counts."""
        return to_units(self._sources.line(spot.path, spot.line), spot.col, self._session.encoding)

    def spans(self, locations: Iterable[Location]) -> list[Span]:
        found = (self.span(path, where) for uri, where in locations if (path := self.path(uri)))
        return list(dict.fromkeys(filter(None, found)))

    def path(self, uri: str) -> str | None:
        """The real path, or None if the model may not be shown this file."""
        if uri not in self._paths:
            path = self._paths[uri] = (named := to_path(uri)) and self._real(named)
            if not path:
                self._doubt(f"a result is in no file on disk, but in {uri:.120}")
            elif self._sources.read_refusal(path):
                self._paths[uri] = None
                self._doubt("results were left out of a file that Hermes may not read")
            else:
                self._supervisor.watch(path)
        return self._paths[uri]

    def span(self, path: str, where: Range) -> Span | None:
        try:
            start = self._spot(path, where.line, where.unit)
        except (IndexError, Unreadable) as error:
            if isinstance(error, Unreadable) and os.path.exists(path):
                self._doubt(f"results were left out: {str(error).rstrip('.')}")
            else:
                self.out_of_step = True
            return None
        # Servers disagree on whether a byte order mark takes up a column. The text that we send has none.
        if where.line == 0 and path in self._sources.with_bom and path not in self._session.versions:
            self.impose(path)
            self.must_repeat = True
        try:
            return Span(start, self._spot(path, where.end_line, where.end_unit))
        except IndexError:
            lines = self._sources.text(path).lines
            return Span(start, Spot(path, len(lines) - 1, len(lines[-1])))

    def agree_on(self, path: str, ranges: Iterable[Range]) -> bool:
        """Whether edits at these ranges can be meant for our text. If not, the query is repeated."""
        for where in ranges:
            # An edit may add lines just past the last one.
            self.span(path, where._replace(line=where.line - 1) if where.line and not where.unit else where)
        return not (self.out_of_step or self.must_repeat)

    def _real(self, path: str) -> str:
        # The list saves a few calls here, which is no reason to wait for it.
        is_real = not self._supervisor.has_head_start and path in self._known_real
        return path if is_real else os.path.realpath(path)

    @property
    def _known_real(self) -> frozenset[str]:
        listing = self._supervisor.listing
        return listing.derived("real", lambda: frozenset(listing.files) - listing.links)

    def _spot(self, path: str, line: int, unit: int) -> Spot:
        return Spot(path, line, to_col(self._sources.line(path, line), unit, self._session.encoding))
