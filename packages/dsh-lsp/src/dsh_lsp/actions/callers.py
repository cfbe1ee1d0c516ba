"""Who calls a function, and what it calls."""

import re
from collections.abc import Iterator

from ..analysis.targets import Target, original
from ..analysis.uses import find_uses
from ..answers import Places, Span
from ..client import replies as translate
from ..client.replies import FUNCTION_KINDS, TYPE_KINDS, Symbol
from ..client.requests import View
from ..errors import LspError
from ..project.search import Spot
from ..wire.connection import Refused
from ..wire.framing import Json
from .lookups import definitions
from .query import Query

_TOP_LEVEL = "<module>"
_FUNCTION_VALUE = re.compile(r"[=:]\s*(async\s*)?((function|func|lambda)\b|\($|(\([^)]*\)[^=]*|\w+\s*)=>)")
_CALLING_PREFIX = re.compile(r"(^\s*@([\w.]+\.)?|(?<![\w>])<|\bnew\s+)$")


def callers(view: View, target: Target, query: Query) -> Places:
    """Built on the cross-checked references, so it sees aliases and works without a call hierarchy."""
    target = original(view, target)
    uses = find_uses(view, target)
    sites = _incoming_calls(view, target)
    found, handed_on = [], []
    for spot in sorted((uses.confirmed | sites) - uses.declarations):
        if view.declared_at(spot):
            continue
        if spot in sites or _is_call(view, spot):
            found.append(view.place(spot)._replace(name=_owner(view, spot)))
        elif not view.in_import(spot):
            # A function that is passed as a value is called by someone whom no server can name.
            handed_on.append(view.place(spot))
    doubtful = [place for place in uses.doubtful(view) if place.spot not in sites]
    return Places(view.root, found, handed_on + doubtful, len(uses.unchecked.keys() - sites))


def _is_function(view: View, path: str, symbol: Symbol) -> bool:
    """To a server, `const run = () => …` is a variable."""
    if symbol.kind in FUNCTION_KINDS or symbol.kind in TYPE_KINDS:
        return symbol.kind in FUNCTION_KINDS
    place = view.symbol_place(path, symbol)
    return bool(place and _FUNCTION_VALUE.search(place.source, place.spot.col))


def _owner(view: View, call: Spot) -> str:
    named = [each for each in view.enclosing(call) if re.fullmatch(r"[\w$#~:-]+", each.word)]
    owners = (each for each in named if each.kind in TYPE_KINDS or _is_function(view, call.path, each))
    return next((each.qualified for each in owners), _TOP_LEVEL)


def _is_call(view: View, spot: Spot) -> bool:
    line, word = view.line(spot), view.word_at(spot)
    follows = word and re.compile(view.language.call).match(line, word.end())
    return bool(follows or _CALLING_PREFIX.search(line[max(0, spot.col - 80) : spot.col]))


def _hierarchy(view: View, spot: Spot, direction: str) -> list[Json]:
    """The server's own list of calls. Without one, the text and `definition` find all but implicit calls."""
    if not view.session.offers("callHierarchyProvider"):
        return []
    request, deadline = view.session.request, view.deadline
    try:
        items = request("textDocument/prepareCallHierarchy", view.position(spot), deadline) or []
        return [
            call
            for item in items
            for call in request(f"callHierarchy/{direction}", {"item": item}, deadline) or []
        ]
    except Refused:
        return []


def _sites(view: View, path: str, call: Json, name: str) -> set[Spot]:
    spans = filter(None, (view.span(path, translate.to_range(each)) for each in call["fromRanges"]))
    return view.names_in(spans, name)


def _incoming_calls(view: View, target: Target) -> set[Spot]:
    calls = [
        (view.path(call["from"]["uri"]), call) for call in _hierarchy(view, target.spot, "incomingCalls")
    ]
    return {spot for path, call in calls if path for spot in _sites(view, path, call, target.name)}


def callees(view: View, target: Target, query: Query) -> Places:
    """Where each function that it calls is defined. Calls that resolve to nothing are unconfirmed."""
    if not view.language.call:
        raise view.lacks("callHierarchy/outgoingCalls")
    target = original(view, target)
    heads = [place.spot for place in definitions(view, target, query).found]
    bodies = {head: body for head in heads if (body := _body(view, head))}
    if heads and not bodies and not view.doubts:
        raise LspError("LSP_BAD_ARGS", f"`{target.name}` is not a function. Give a function or a method.")
    found: dict[Spot, str] = {}
    unconfirmed = []
    for head, body in bodies.items():
        covered = _outgoing_calls(view, head, found)
        written = {spot: name for spot, name in _written_calls(view, head, body) if spot not in covered}
        for spot, spans in view.resolve_each(list(written)):
            callees = [view.name_in(span, written[spot]) or span.start for span in spans]
            if not callees or view.in_import(callees[0]):
                unconfirmed.append(view.place(spot)._replace(name=written[spot]))
            elif spot not in callees and found.keys().isdisjoint(callees):
                found[callees[0]] = written[spot]
    places = [view.place(spot)._replace(name=name) for spot, name in sorted(found.items())]
    return Places(view.root, places, sorted(unconfirmed))


def _body(view: View, head: Spot) -> Span | None:
    """The whole of the function that is declared at `head`."""
    symbol = view.declared_at(head)
    return view.span(head.path, symbol.whole) if symbol and _is_function(view, head.path, symbol) else None


def _outgoing_calls(view: View, head: Spot, found: dict[Spot, str]) -> set[Spot]:
    """Adds to `found`, and returns the calls that it accounts for."""
    covered: set[Spot] = set()
    for call in _hierarchy(view, head, "outgoingCalls"):
        callee, name = call["to"], translate.dotted(call["to"]["name"]).rpartition(".")[2]
        sites = _sites(view, head.path, call, name)
        # Each overload of one function comes with the same sites.
        if not sites or not sites <= covered:
            for span in view.spans({"uri": callee["uri"], "range": callee["selectionRange"]}):
                found[view.name_in(span, name) or span.start] = name
                covered |= sites
    return covered


def _written_calls(view: View, head: Spot, body: Span) -> Iterator[tuple[Spot, str]]:
    """What looks like a call. In prose a space comes before a bracket, and in code it seldom does."""
    pattern = re.compile(rf"\b[^\W\d]\w*+(?!\s)(?={view.language.call})")
    for number in range(head.line, body.end.line + 1):
        for match in pattern.finditer(view.sources.line(head.path, number)):
            spot = Spot(head.path, number, match.start())
            if (
                head < spot < body.end
                and match[0] not in view.language.keywords
                and not view.in_comment(spot)
            ):
                yield spot, match[0]
