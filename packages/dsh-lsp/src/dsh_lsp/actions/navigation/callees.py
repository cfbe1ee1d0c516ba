"""The functions that a function calls."""

import re
from collections.abc import Iterator

from ...analysis.address import at_symbol
from ...analysis.labels.reasons import literal_kind, receiver_of
from ...analysis.targets import Target, definitions, is_function, original
from ...answers import Place, Places, Span, Spot, Why
from ...client.replies import VALUE_KINDS
from ...client.requests import Client
from ...client.router import Router
from ...errors import LspError
from ..query import Query

_PROSE = (Why.STRING, Why.COMMENT)


def run(query: Query, router: Router) -> Places:
    return at_symbol(router, query, _callees)


def _callees(client: Client, target: Target) -> Places:
    """Where each function that it calls is defined. Calls that resolve to nothing are unconfirmed."""
    if not client.language.call:
        raise client.lacks("callHierarchy/outgoingCalls")
    target = original(client, target)
    heads = [span.start for span in definitions(client, target)]
    heads = [head for head in heads if not client.code.is_overload(head)] or heads
    bodies = {head: body for head in heads if (body := _body(client, head))}
    if heads and not bodies and not client.doubts:
        raise LspError("LSP_BAD_ARGS", f"`{target.name}` is not a function. Give a function or a method.")
    found: dict[Spot, str] = {}
    unconfirmed = []
    for head, body in bodies.items():
        covered = _outgoing_calls(client, head, found)
        written = {spot: name for spot, name in _written_calls(client, head, body) if spot not in covered}
        for spot, spans in client.definitions_of_each(list(written)).items():
            callees = [client.code.name_in(span, written[spot]) or span.start for span in spans]
            if not callees or client.code.in_import(callees[0]):
                unconfirmed.append(_unresolved(client, spot, written[spot], is_imported=bool(callees)))
            elif _is_item_of(client, spot, written[spot], callees[0]):
                unconfirmed.append(_unresolved(client, spot, written[spot], is_imported=False))
            elif spot not in callees and found.keys().isdisjoint(callees):
                found[callees[0]] = written[spot]
    places = [client.code.place(spot)._replace(name=name) for spot, name in sorted(found.items())]
    return Places(client.root, places, sorted(unconfirmed, key=lambda each: (each.why in _PROSE, each.spot)))


def _is_item_of(client: Client, spot: Spot, name: str, declaration: Spot) -> bool:
    """`table[key]()` calls an item of a value, whereas `Box[int]()` calls what it names."""
    if not client.code.followed_by(spot, name, r"\["):
        return False
    symbol = client.outlines.declared_at(declaration)
    return not symbol or symbol.kind in VALUE_KINDS


def _unresolved(client: Client, spot: Spot, name: str, *, is_imported: bool) -> Place:
    line = client.code.line(spot)
    receiver = receiver_of(line, spot.col)
    in_code = Why.IMPORT if is_imported else Why.UNRESOLVED if receiver is None else Why.UNTYPED_RECEIVER
    why = literal_kind(client.code.syntax(spot.path), spot) or in_code
    return Place(spot, line, name=name, why=why, receiver=receiver or "")


def _body(client: Client, head: Spot) -> Span | None:
    """The whole of the function that is declared at `head`."""
    symbol = client.outlines.declared_at(head)
    return (
        client.outlines.extent(head.path, symbol)
        if symbol and is_function(client, head.path, symbol)
        else None
    )


def _outgoing_calls(client: Client, head: Spot, found: dict[Spot, str]) -> set[Spot]:
    """The server's own list. Adds to `found`, and returns the calls that it accounts for."""
    covered: set[Spot] = set()
    for callee in client.outgoing_calls(head):
        sites = client.code.names_in(callee.sites, callee.name)
        # Each overload of one function comes with the same sites.
        if callee.name == "overload" and all(map(client.code.is_decorator, sites)):
            continue
        if callee.definitions and (not sites or not sites <= covered):
            found |= dict.fromkeys(client.code.names_in(callee.definitions, callee.name), callee.name)
            covered |= sites
    return covered


def _written_calls(client: Client, head: Spot, body: Span) -> Iterator[tuple[Spot, str]]:
    """What looks like a call. In prose a space comes before a bracket, and in code it seldom does."""
    pattern = re.compile(rf"\b[^\W\d]\w*+(?!\s)(?={client.language.call})")
    for number in range(head.line, body.end.line + 1):
        for match in pattern.finditer(client.sources.line(head.path, number)):
            spot = Spot(head.path, number, match.start())
            if (
                head < spot < body.end
                and match[0] not in client.language.keywords
                and not client.code.in_comment(spot)
            ):
                yield spot, match[0]
