"""The symbols that a server finds in a file, and which of them a spot lies in."""

from collections.abc import Callable, Iterator, Sequence

from ..answers import Place, Span, Spot
from ..deadline import Deadline
from ..project.code import Code
from .documents import Documents
from .replies import Symbol

_AHEAD = 8


class Outlines:
    def __init__(
        self,
        begin: Callable[[str], Callable[[], list[Symbol]]],
        documents: Documents,
        code: Code,
        *,
        offered: bool,
    ) -> None:
        """`begin` asks for a file's outline, and returns the function that waits for it."""
        self.offered = offered
        self._begin = begin
        self._documents = documents
        self._code = code
        self._known: dict[str, list[Symbol]] = {}

    def of(self, path: str) -> list[Symbol]:
        """Each symbol comes after its parent."""
        if path not in self._known:
            self._known[path] = self._begin(path)()
        return self._known[path]

    def each(self, paths: Sequence[str], deadline: Deadline) -> Iterator[str]:
        """Each file while its outline is at hand, until time runs out. The server works a few ahead."""
        for start in range(0, len(paths) if self.offered else 0, _AHEAD):
            if deadline.passed():
                return
            batch = paths[start : start + _AHEAD]
            asked = {path: self._begin(path) for path in batch if path not in self._known}
            for path in batch:
                if path in asked:
                    self._known[path] = asked[path]()
                yield path
                if path in asked:
                    self.forget(path)

    def forget(self, path: str) -> None:
        del self._known[path]

    def enclosing(self, spot: Spot) -> list[Symbol]:
        """The symbols that a spot lies in, innermost first. Empty if the server has no outline."""
        if not self.offered or not self._code.is_served(spot.path):
            return []
        unit = self._documents.unit(spot)
        around = [symbol for symbol in self.of(spot.path) if symbol.whole.holds(spot.line, unit)]
        return max((symbol.lineage for symbol in around), key=len, default=[])

    def declared_at(self, spot: Spot) -> Symbol | None:
        """The symbol whose name stands at the spot."""
        for symbol in self.enclosing(spot)[:1]:
            is_near = symbol.selection.line <= spot.line <= symbol.selection.end_line
            place = self.place(spot.path, symbol) if is_near else None
            if place and place.spot == spot:
                return symbol
        return None

    def named(self, path: str, word: str) -> dict[Spot, Symbol]:
        """The file's symbols of one name, by where that name stands."""
        symbols = [each for each in self.of(path) if each.word == word] if self.offered else []
        return {place.spot: each for each in symbols if (place := self.place(path, each))}

    def is_abstract(self, spot: Spot) -> bool:
        symbol = self.declared_at(spot)
        return bool(symbol and symbol.parent and symbol.parent.kind == "interface")

    def extent(self, path: str, symbol: Symbol) -> Span | None:
        return self._documents.span(path, symbol.whole)

    def place(self, path: str, symbol: Symbol) -> Place | None:
        """From the symbol's name to the end of its body."""
        code = self._code
        selection, whole = self._documents.span(path, symbol.selection), self.extent(path, symbol)
        if not selection or not whole:
            return None
        spot = code.name_in(selection, symbol.word.lstrip(code.language.sigils) or symbol.word)
        spot = spot or selection.start
        if word := code.word_at(spot):
            spot = spot._replace(col=word.start())
        return Place(spot, code.line(spot), whole.end, symbol.qualified, symbol.kind)
