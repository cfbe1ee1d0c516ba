"""The symbols that a server finds in a file, and which of them a spot lies in."""

from collections.abc import Callable

from ..answers import Place, Span, Spot
from ..project.code import Code
from .documents import Documents
from .replies import Symbol


class Outlines:
    def __init__(
        self, fetch: Callable[[str], list[Symbol]], documents: Documents, code: Code, *, offered: bool
    ) -> None:
        self.offered = offered
        self._fetch = fetch
        self._documents = documents
        self._code = code
        self._known: dict[str, list[Symbol]] = {}

    def of(self, path: str) -> list[Symbol]:
        """Each symbol comes after its parent."""
        if path not in self._known:
            self._known[path] = self._fetch(path)
        return self._known[path]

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
            place = self.place(spot.path, symbol)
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
