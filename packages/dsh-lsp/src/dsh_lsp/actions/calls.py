"""Who calls a function, and what it calls."""

import re

from ..answers import Place, Places
from ..errors import LspError
from ..project.sources import Spot
from ..query import Query
from ..wire.connection import Refused
from ..wire.framing import Json
from . import translate
from .locate import Target
from .translate import FUNCTION_KINDS, TYPE_KINDS
from .uses import CHECKED_MATCHES, find_uses, original, unresolved
from .view import View

_TOP_LEVEL = "<module>"
_CALLING_PREFIX = re.compile(r"(^\s*@([\w.]+\.)?|(?<![\w>])<|\bnew\s+)$")


def callers(view: View, target: Target, query: Query) -> Places:
    """Built on the cross-checked references, so it sees aliases and works without a call hierarchy."""
    target = original(view, target)
    uses = find_uses(view, target)
    sites = _incoming_calls(view, target) if view.session.offers("callHierarchyProvider") else set()
    found, handed_on = [], []
    for spot in sorted((uses.confirmed | sites) - uses.declarations):
        owners = view.enclosing(spot)
        declared = owners and view.symbol_place(spot.path, owners[0])
        if declared and declared.spot == spot:
            continue
        if spot in sites or _is_call(view, spot):
            functions = [each for each in owners if each.kind in FUNCTION_KINDS and each.word.isidentifier()]
            owner = next(iter(functions or [each for each in owners if each.kind in TYPE_KINDS]), None)
            # `const run = () => …` is a variable to the server.
            owner = owner or next((each for each in owners if each.whole.line < spot.line), None)
            found.append(view.place(spot)._replace(name=owner.qualified if owner else _TOP_LEVEL))
        elif not view.in_import(spot):
            # A function that is passed as a value is called by someone whom no server can name.
            handed_on.append(view.place(spot))
    doubtful = [place for place in uses.doubtful(view) if place.spot not in sites]
    return Places(view.root, found, handed_on + doubtful, len(uses.unchecked.keys() - sites))


def _is_call(view: View, spot: Spot) -> bool:
    line, word = view.line(spot), view.word_at(spot)
    follows = word and re.compile(view.language.call).match(line, word.end())
    return bool(follows or _CALLING_PREFIX.search(line[max(0, spot.col - 80) : spot.col]))


def _items(view: View, target: Target) -> list[Json]:
    return list(view.ask("textDocument/prepareCallHierarchy", view.position(target.spot)) or [])


def _incoming_calls(view: View, target: Target) -> set[Spot]:
    sites = set()
    try:
        items = _items(view, target)
    except Refused:
        return set()  # gopls refuses what is not a function.
    for item in items:
        for call in view.ask("callHierarchy/incomingCalls", {"item": item}) or []:
            if path := view.path(call["from"]["uri"]):
                spans = filter(
                    None, (view.span(path, translate.to_range(each)) for each in call["fromRanges"])
                )
                sites |= {view.name_in(span, target.name) or span.start for span in spans}
    return sites


def callees(view: View, target: Target, query: Query) -> Places:
    """Where each function that it calls is defined. Calls that resolve to nothing are unconfirmed."""
    definitions = view.locate("definition", target.spot)
    items = _items(view, target)
    if not items:
        if definitions:
            raise LspError("LSP_BAD_ARGS", f"`{target.name}` is not a function. Give a function or a method.")
        unresolved(view, target)
    found: dict[Spot, Place] = {}
    unconfirmed: dict[Spot, Place] = {}
    for item in items:
        path = view.path(item["uri"])
        covered = _outgoing_calls(view, item, path, found) if path else set()
        for spot, spans in view.resolve_each([each for each in _calls_in(view, item) if each not in covered]):
            word = view.word_at(spot)
            name = word[0] if word else ""
            callee = view.name_in(spans[0], name) or spans[0].start if spans else None
            if callee is None or view.in_import(callee):
                unconfirmed[spot] = view.place(spot)._replace(name=name)
            elif callee != spot and name not in {place.name for place in found.values()}:
                found[callee] = view.place(callee)._replace(name=name)
    return Places(view.root, sorted(found.values()), sorted(unconfirmed.values()))


def _outgoing_calls(view: View, item: Json, path: str, found: dict[Spot, Place]) -> set[Spot]:
    """Adds to `found`, and returns the calls that it accounts for."""
    covered: set[Spot] = set()
    for call in view.ask("callHierarchy/outgoingCalls", {"item": item}) or []:
        callee, name = call["to"], translate.dotted(call["to"]["name"]).rpartition(".")[2]
        spans = list(filter(None, (view.span(path, translate.to_range(each)) for each in call["fromRanges"])))
        sites = {view.name_in(span, name) or span.start for span in spans}
        # Each overload of one function comes with the same sites.
        if not sites or not sites <= covered:
            for span in view.spans({"uri": callee["uri"], "range": callee["selectionRange"]}):
                spot = view.name_in(span, name) or span.start
                found[spot] = view.place(spot)._replace(name=name)
                covered |= sites
    return covered


def _calls_in(view: View, item: Json) -> list[Spot]:
    """What looks like a call in the function's body."""
    heads = view.spans({"uri": item["uri"], "range": item["selectionRange"]})
    owners = view.enclosing(heads[0].start) if heads else []
    body = view.span(heads[0].start.path, owners[0].whole) if owners else None
    if not body:
        return []
    path, language = body.start.path, view.language
    spots = [
        Spot(path, number, match.start())
        for number in range(body.start.line, body.end.line + 1)
        for match in re.finditer(r"\b[^\W\d]\w*(?=\()", view.sources.line(path, number))
        if match[0] not in language.keywords
    ]
    calls = [spot for spot in spots if heads[0].end < spot < body.end and not view.in_comment(spot)]
    if len(calls) > CHECKED_MATCHES * 5:
        view.doubt(f"only the first {CHECKED_MATCHES * 5} calls were checked")
    return calls[: CHECKED_MATCHES * 5]
