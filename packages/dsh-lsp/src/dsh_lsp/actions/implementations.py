"""What implements a type or overrides a method, and what may do so unseen by the server."""

import re
from collections.abc import Iterator

from ..analysis.related_symbols import header
from ..analysis.targets import MAX_OUTLINES, Target, may_declare, original
from ..analysis.uses import find_uses
from ..answers import Places
from ..client.replies import FUNCTION_KINDS, TYPE_KINDS, Symbol
from ..client.requests import View
from ..project.search import Spot
from .query import Query

_CLASS_LINE = re.compile(r"\b(class|struct|impl)\b")


def implementations(view: View, target: Target, query: Query) -> Places:
    target = original(view, target)
    view.load_projects_that_mention(target.name)
    spans = view.locate("implementation", target.spot)
    uses = find_uses(view, target)
    # Some servers count a thing among its own implementations, and others do not.
    found = view.names_in(spans, target.name) - uses.declarations
    declared = [(spot, symbol) for spot in sorted(uses.declarations) if (symbol := view.declared_at(spot))]
    mentions = [*uses.confirmed, *uses.unconfirmed, *uses.unchecked]
    suspects: set[Spot] = set()
    for spot, symbol in declared[:1]:
        if symbol.kind in TYPE_KINDS:
            suspects.update(_heirs(view, mentions), _look_alikes(view, spot, symbol))
        else:
            suspects.update(_namesakes(view, mentions, target.name))
    unconfirmed = sorted(suspects - found - uses.declarations)
    return Places(view.root, list(map(view.place, sorted(found))), list(map(view.place, unconfirmed)))


def _namesakes(view: View, mentions: list[Spot], name: str) -> Iterator[Spot]:
    """The related methods that the cross-check met."""
    for spot in mentions:
        symbol = may_declare(view.language, view.line(spot), spot.col, name) and view.declared_at(spot)
        if symbol and (symbol.kind in FUNCTION_KINDS or not symbol.is_local):
            yield spot


def _heirs(view: View, mentions: list[Spot]) -> Iterator[Spot]:
    """The classes that name the type among their bases."""
    for spot in mentions:
        line = view.line(spot)
        if _CLASS_LINE.search(line, 0, spot.col) and spot.col < len(header(view, spot)):
            for symbol in view.enclosing(spot)[:1]:
                if symbol.kind in TYPE_KINDS and (place := view.symbol_place(spot.path, symbol)):
                    yield place.spot


def _look_alikes(view: View, spot: Spot, interface: Symbol) -> Iterator[Spot]:
    """The classes that declare every method of a protocol, which they need not name."""
    required = _methods(view, spot.path, interface)
    if not required or not re.search(view.language.structural, header(view, spot)):
        return
    paths = dict.fromkeys(each.path for each in view.matches(max(sorted(required), key=len)))
    served = list(filter(view.supervisor.is_served, paths))
    if len(served) > MAX_OUTLINES:
        view.doubt(f"only {MAX_OUTLINES} files were searched for classes that fit `{interface.word}` unnamed")
    for path in served[:MAX_OUTLINES]:
        for symbol in view.outline(path):
            fits = symbol.kind == "class" and required <= _methods(view, path, symbol)
            if fits and (place := view.symbol_place(path, symbol)):
                yield place.spot


def _methods(view: View, path: str, owner: Symbol) -> set[str]:
    return {each.word for each in view.outline(path) if each.parent is owner and each.kind in FUNCTION_KINDS}
