"""What implements a type or overrides a method, and what may do so unseen by the server."""

import re
from collections.abc import Iterable, Iterator

from ...analysis.address import at_symbol
from ...analysis.matches.ignored_files import note_unsearched_folders
from ...analysis.targets import MAX_OUTLINES, Target, original
from ...analysis.uses import find_uses
from ...answers import Place, Places, Spot, Why
from ...client.replies import FUNCTION_KINDS, TYPE_KINDS, Symbol
from ...client.requests import Client
from ...client.router import Router
from ..query import Query


def run(query: Query, router: Router) -> Places:
    return at_symbol(router, query, _implementations)


def _implementations(client: Client, target: Target) -> Places:
    target = original(client, target)
    client.load_projects_that_mention(target.name)
    spans = client.implementations(target.spot)
    uses = find_uses(client, target)
    note_unsearched_folders(client)
    # Some servers count a thing among its own implementations, and others do not.
    found = client.code.names_in(spans, target.name) - uses.declarations
    # To TypeScript, an array whose items have the type implements it.
    found = {spot for spot in found if not client.code.followed_by(spot, "", r"\[")}
    declared = [
        (spot, symbol) for spot in sorted(uses.declarations) if (symbol := client.outlines.declared_at(spot))
    ]
    mentions = [*uses.confirmed, *uses.unconfirmed, *uses.unchecked]
    suspects: dict[Spot, Why] = {}
    for spot, symbol in declared[:1]:
        if symbol.kind in TYPE_KINDS:
            suspects |= dict.fromkeys(_structural_subtypes(client, spot, symbol), Why.SHAPE)
            suspects |= dict.fromkeys(_subtypes(client, mentions), Why.BASE)
        else:
            suspects |= dict.fromkeys(_namesakes(client, mentions, target.name), Why.OVERRIDE)
    doubtful = _listed(client, suspects.keys() - found - uses.declarations)
    doubtful = [each._replace(why=suspects[each.spot]) for each in doubtful]
    return Places(client.root, _listed(client, found), doubtful)


def _listed(client: Client, spots: Iterable[Spot]) -> list[Place]:
    """The project's own first, each with its full name where that says more than the line."""

    def place(spot: Spot) -> Place:
        around = client.outlines.enclosing(spot) if client.code.is_own(spot.path) else []
        name, word = around[0].qualified if around else "", client.code.word_at(spot)
        return client.code.place(spot)._replace(name="" if word and word[0] == name else name)

    return list(map(place, sorted(spots, key=lambda spot: (not client.code.is_own(spot.path), spot))))


def _namesakes(client: Client, mentions: list[Spot], name: str) -> Iterator[Spot]:
    """The related methods that the cross-check met."""
    for spot in mentions:
        symbol = client.code.may_declare(spot, name) and client.outlines.declared_at(spot)
        if symbol and (symbol.kind in FUNCTION_KINDS or not symbol.is_local):
            yield spot


def _subtypes(client: Client, mentions: list[Spot]) -> Iterator[Spot]:
    """The classes that name the type among their bases."""
    for spot in mentions:
        line = client.code.line(spot)
        if re.compile(client.language.subtype_keyword).search(line, 0, spot.col) and spot.col < len(
            client.code.class_header(spot)
        ):
            for symbol in client.outlines.enclosing(spot)[:1]:
                if symbol.kind in TYPE_KINDS and (place := client.outlines.place(spot.path, symbol)):
                    yield place.spot


def _structural_subtypes(client: Client, spot: Spot, interface: Symbol) -> Iterator[Spot]:
    """The classes that declare every method of a protocol, which they need not name."""
    required = _methods(client, spot.path, interface)
    if not required or not re.search(client.language.structural, client.code.class_header(spot)):
        return
    paths = dict.fromkeys(each.path for each in client.code.matches(max(sorted(required), key=len)))
    served = list(filter(client.code.is_served, paths))
    if len(served) > MAX_OUTLINES:
        client.doubt(
            f"only {MAX_OUTLINES} files were searched for classes that fit `{interface.word}` unnamed"
        )
    for path in served[:MAX_OUTLINES]:
        for symbol in client.outlines.of(path):
            fits = symbol.kind == "class" and required <= _methods(client, path, symbol)
            if fits and (place := client.outlines.place(path, symbol)):
                yield place.spot


def _methods(client: Client, path: str, owner: Symbol) -> set[str]:
    return {
        each.word for each in client.outlines.of(path) if each.parent is owner and each.kind in FUNCTION_KINDS
    }
