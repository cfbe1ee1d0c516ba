"""One attempt at a query: a ready server, the text on disk, and positions converted between the two."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from ..answers import Place, Span
from ..caller import Caller
from ..deadline import Deadline
from ..errors import LspError
from ..project.paths import is_inside, shown, to_path, to_uri
from ..project.search import Spot
from ..project.sources import Sources, whole_word
from ..project.text import Unreadable, to_col, to_units
from ..project.tree import suffix
from ..wire.connection import METHOD_NOT_FOUND, Refused
from ..wire.framing import Json
from . import replies as translate
from .replies import Range, Symbol
from .session import Session
from .supervisor import MAX_OPEN, Supervisor

_OTHER_WAYS = {
    "implementation": "Use `references` on the base class or interface, or `search` for the method's name.",
    "typeDefinition": "Use `hover` to see the type, then `definitions` with its name.",
    "outgoingCalls": "Read the function, and use `definitions` on the calls in it.",
    "rename": "Use `references` and edit each place.",
    "documentSymbol": "Read the file, and address symbols by `line` and `col`.",
}
_IMPORT_REACH = 400
# Only such a line can be a part of an import that spans several.
_LIST_OF_NAMES = re.compile(
    r"(?!\s*(def|class|async|func|fn|function)\s)(\s*from\s|[^(.]*($|#|//|/\*)|.*\bfrom\b|.*\}\s*=|\s*import\b)"
)


class View:
    def __init__(self, supervisor: Supervisor, session: Session, caller: Caller, deadline: Deadline) -> None:
        self.supervisor = supervisor
        self.session = session
        self.caller = caller
        self.deadline = deadline
        self.language = supervisor.language
        self.root = supervisor.workspace.root
        self.sources = Sources(caller.read_refusal, deadline)
        self.doubts: dict[str, None] = {}
        self.must_repeat = False
        """A reply could not be trusted, and the server has since been put right."""
        self.out_of_step = False
        """The server named a place that is not on disk."""
        self._paths: dict[str, str | None] = {}
        self._outlines: dict[str, list[Symbol]] = {}
        self._located: dict[tuple[str, Spot], list[Span]] = {}
        self._matches: dict[str, list[Spot]] = {}

    def doubt(self, reason: str) -> None:
        self.doubts[reason] = None

    def shown(self, path: str) -> str:
        return shown(path, self.root)

    @cached_property
    def searched_files(self) -> list[str]:
        """The source, and the other files that can name its symbols, each once under its real path."""
        listing, related = self.supervisor.listing, self.language.related
        wanted = [
            path for path in listing.files if self.supervisor.is_served(path) or suffix(path) in related
        ]
        return list(
            dict.fromkeys(os.path.realpath(path) if path in listing.links else path for path in wanted)
        )

    def matches(self, word: str) -> list[Spot]:
        if word not in self._matches:
            self._matches[word] = self.sources.search(self.searched_files, word)
        return self._matches[word]

    def line(self, spot: Spot) -> str:
        return self.sources.line(spot.path, spot.line)

    def place(self, spot: Spot) -> Place:
        return Place(spot, self.sources.line(spot.path, spot.line))

    def word_at(self, spot: Spot) -> re.Match[str] | None:
        words = re.finditer(self.language.word, self.line(spot))
        return next((word for word in words if word.end() > spot.col >= word.start()), None)

    def in_comment(self, spot: Spot) -> bool:
        """Whether the whole line is a comment."""
        line = self.sources.line(spot.path, spot.line).lstrip()
        return line.startswith(self.language.comment) and "*/" not in line.rstrip("*/ ")

    def in_import(self, spot: Spot) -> bool:
        def covered(text: str, offset: int) -> bool:
            return any(
                each.start() <= offset < each.end() for each in re.finditer(self.language.imports, text)
            )

        if covered(self.line(spot), spot.col):
            return True
        if not _LIST_OF_NAMES.match(self.line(spot)):
            return False
        lines = self.sources.text(spot.path).lines
        before = "".join(f"{line}\n" for line in lines[max(0, spot.line - _IMPORT_REACH) : spot.line])
        return covered(
            before + "\n".join(lines[spot.line : spot.line + _IMPORT_REACH]), len(before) + spot.col
        )

    def open(self, path: str) -> None:
        self.supervisor.watch(path)
        versions = self.session.versions
        if path in versions:
            versions[path] = versions.pop(path)
        else:
            self.session.open(path, self.sources.text(path))

    def impose(self, path: str) -> None:
        """Replace what the server read from disk with our text, and wait until it has taken that in."""
        self.supervisor.watch(path)
        self.session.overrule(path, self.sources.text(path))
        if self.session.offers("documentSymbolProvider"):
            with contextlib.suppress(Refused):
                self.ask("textDocument/documentSymbol", self.document(path))

    def load_projects_that_mention(self, word: str) -> None:
        """Open the files that hold the word, if the server would otherwise not know of them."""
        if self.session.server.loads_projects_on_open:
            paths = dict.fromkeys(spot.path for spot in self.matches(word))
            served = list(filter(self.supervisor.is_served, paths))
            # One file of each folder comes first, so that the limit leaves out no whole package.
            spread = {os.path.dirname(path): path for path in served}
            for path in list(dict.fromkeys([*spread.values(), *served]))[:MAX_OPEN]:
                self.open(path)

    def document(self, path: str) -> Json:
        if (
            not self.session.reads_closed_files
            or path in self.sources.with_bom
            or not is_inside(path, self.root)
        ):
            self.open(path)
        else:
            self.supervisor.watch(path)
        return {"textDocument": {"uri": to_uri(path)}}

    def position(self, spot: Spot) -> Json:
        units = to_units(self.line(spot), spot.col, self.session.encoding)
        return {**self.document(spot.path), "position": {"line": spot.line, "character": units}}

    def begin(self, method: str, params: Json) -> Callable[[], Json]:
        """Send a request now, and return the function that waits for its result."""
        [request] = self.session.connection.send(method, [params])

        def result() -> Json:
            try:
                return self.session.result(request, method, params, self.deadline)
            except Refused as refusal:
                if refusal.rpc_code == METHOD_NOT_FOUND:
                    raise self.lacks(method) from None
                raise

        return result

    def ask(self, method: str, params: Json) -> Json:
        return self.begin(method, params)()

    def lacks(self, method: str) -> LspError:
        other_way = _OTHER_WAYS.get(method.rpartition("/")[2], "Use `search`, or a text search.")
        return LspError(
            "LSP_ERROR", f"{self.session.server.name} does not offer {method} (-32601). {other_way}"
        )

    def locate(self, method: str, spot: Spot) -> list[Span]:
        if (method, spot) not in self._located:
            self._located[method, spot] = self.spans(self.ask(f"textDocument/{method}", self.position(spot)))
        return self._located[method, spot]

    def resolve_each(self, spots: Sequence[Spot]) -> Iterator[tuple[Spot, list[Span]]]:
        """The definitions of each spot, until time runs short."""
        positions = [self.position(spot) for spot in spots]
        request_each, patience = self.session.request_each, self.deadline.share(0.8)
        replies = request_each("textDocument/definition", positions, patience)
        if self.session.server.guesses_definitions:
            parsed = request_each("textDocument/documentHighlight", positions, patience)
            replies = (reply if is_parsed else None for reply, is_parsed in zip(replies, parsed, strict=True))
        known: dict[tuple[tuple[str, Range], ...], list[Span]] = {}
        try:
            for spot, reply in zip(spots, replies, strict=True):
                key = tuple(translate.locations(reply))
                if key not in known:
                    known[key] = self.spans(reply)
                yield spot, known[key]
        except LspError as error:
            if error.code != "LSP_TIMEOUT":
                raise
            self.session.connection.cancel_pending()
            self.doubt("time ran out while text matches were being checked")

    def outline(self, path: str) -> list[Symbol]:
        if path not in self._outlines:
            self._outlines[path] = translate.outline(
                self.ask("textDocument/documentSymbol", self.document(path))
            )
        return self._outlines[path]

    def forget_outline(self, path: str) -> None:
        del self._outlines[path]

    def enclosing(self, spot: Spot) -> list[Symbol]:
        """The symbols that a spot lies in, innermost first. Empty if the server has no outline."""
        if not self.session.offers("documentSymbolProvider") or not self.supervisor.is_served(spot.path):
            return []
        unit = to_units(self.line(spot), spot.col, self.session.encoding)
        around = [symbol for symbol in self.outline(spot.path) if symbol.whole.holds(spot.line, unit)]
        return max((symbol.lineage for symbol in around), key=len, default=[])

    def declared_at(self, spot: Spot) -> Symbol | None:
        """The symbol whose name stands at the spot."""
        for symbol in self.enclosing(spot)[:1]:
            place = self.symbol_place(spot.path, symbol)
            if place and place.spot == spot:
                return symbol
        return None

    def spans(self, reply: Json) -> list[Span]:
        found = (
            self.span(path, where) for uri, where in translate.locations(reply) if (path := self.path(uri))
        )
        return list(dict.fromkeys(filter(None, found)))

    def path(self, uri: str) -> str | None:
        """The real path, or None if the model may not be shown this file."""
        if uri not in self._paths:
            path = self._paths[uri] = (named := to_path(uri)) and self._real(named)
            if not path:
                self.doubt(f"a result is in no file on disk, but in {uri:.120}")
            elif self.caller.read_refusal(path):
                self._paths[uri] = None
                self.doubt("results were left out of a file that Hermes may not read")
            else:
                self.supervisor.watch(path)
        return self._paths[uri]

    def span(self, path: str, where: Range) -> Span | None:
        try:
            start = self._spot(path, where.line, where.unit)
        except (IndexError, Unreadable) as error:
            if isinstance(error, Unreadable) and os.path.exists(path):
                self.doubt(f"results were left out: {str(error).rstrip('.')}")
            else:
                self.out_of_step = True
            return None
        # Servers disagree on whether a byte order mark takes up a column. The text that we send has none.
        if where.line == 0 and path in self.sources.with_bom and path not in self.session.versions:
            self.impose(path)
            self.must_repeat = True
        try:
            return Span(start, self._spot(path, where.end_line, where.end_unit))
        except IndexError:
            lines = self.sources.text(path).lines
            return Span(start, Spot(path, len(lines) - 1, len(lines[-1])))

    def name_in(self, span: Span, name: str) -> Spot | None:
        """Where the name stands in a span, which may cover `self.name` or a whole declaration."""
        start = span.start
        if span.end == (start.path, start.line, start.col + len(name)) and self.line(start).startswith(
            name, start.col
        ):
            return start
        pattern = whole_word(name)
        if span.end == (start.path, 0, 0):
            return None  # The whole file: a module.
        for number in range(start.line, min(span.end.line, start.line + 20) + 1):
            line = self.sources.line(start.path, number)
            found = pattern.search(line, start.col if number == start.line else 0)
            if found and Spot(start.path, number, found.start()) <= span.end:
                return Spot(start.path, number, found.start())
        return None

    def names_in(self, spans: Iterable[Span], name: str) -> set[Spot]:
        """The name in each span, or else its start."""
        return {self.name_in(span, name) or span.start for span in spans}

    def narrowed(self, span: Span, name: str) -> Span:
        start = self.name_in(span, name)
        return Span(start, start._replace(col=start.col + len(name))) if start else span

    def symbol_place(self, path: str, symbol: Symbol) -> Place | None:
        """From the symbol's name to the end of its body."""
        selection, whole = self.span(path, symbol.selection), self.span(path, symbol.whole)
        if not selection or not whole:
            return None
        spot = self.name_in(selection, symbol.word.lstrip("#$") or symbol.word) or selection.start
        if word := self.word_at(spot):
            spot = spot._replace(col=word.start())
        return Place(spot, self.line(spot), whole.end, symbol.qualified, symbol.kind)

    def _real(self, path: str) -> str:
        return path if path in self._known_real else os.path.realpath(path)

    @cached_property
    def _known_real(self) -> frozenset[str]:
        listing = self.supervisor.listing
        return frozenset(listing.files) - listing.links

    def _spot(self, path: str, line: int, unit: int) -> Spot:
        return Spot(path, line, to_col(self.sources.line(path, line), unit, self.session.encoding))
