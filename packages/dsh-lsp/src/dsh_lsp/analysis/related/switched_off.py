"""Code that Rust's `cfg` switches off. The server resolves nothing in it, but its outlines hold it."""

import re
from collections.abc import Iterable, Sequence

from ...answers import Spot
from ...client.replies import FUNCTION_KINDS
from ...client.requests import Client
from ..matches.cross_check import Uses
from .family import Role


def switched_off(client: Client, spots: Iterable[Spot]) -> list[Spot]:
    """Those of the spots that may lie in such code."""
    if not client.language.condition:
        return []
    return [spot for spot in spots if _is_code(client, spot) and not client.definitions(spot)]


def twins(client: Client, declaration: Spot) -> list[Spot]:
    """What its file declares under the same full name, as for another platform."""
    outlines, symbol = client.outlines, client.outlines.declared_at(declaration)
    if not symbol or symbol.kind == "module" or symbol.is_local or implements(client, declaration):
        return []
    return [
        spot
        for spot, other in outlines.named(declaration.path, symbol.word).items()
        if (other.qualified, other.kind) == (symbol.qualified, symbol.kind)
        if spot != declaration and not implements(client, spot)
    ]


def rivals(client: Client, uses: Uses, others: Iterable[Spot]) -> list[Spot]:
    """Those of other symbols' places that could stand for this one in another build."""
    outlines, home = client.outlines, min(uses.declarations)
    spots = [spot for spot in others if _is_code(client, spot)]
    if uses.family.role is Role.LOCAL:
        function = next((each for each in outlines.enclosing(home) if each.kind in FUNCTION_KINDS), None)
        return [spot for spot in spots if spot.path == home.path and function in outlines.enclosing(spot)]
    # A trait's method may make up for one that an old library lacks.
    if outlines.is_abstract(home):
        return [spot for spot in spots if client.code.preceded_by(spot, client.language.member_access)]
    ours = outlines.declared_at(home)
    return [
        spot
        for spot in spots
        if (uses.family.role is Role.GLOBAL and client.code.in_import(spot))
        or outlines.is_abstract(spot)
        or (ours and (other := outlines.declared_at(spot)) and other.qualified == ours.qualified)
    ]


def unrelated(client: Client, uses: Uses, spots: Sequence[Spot]) -> set[Spot]:
    """Those that mean another symbol in every build. The client has all code switched on."""
    names_in, ours = client.code.names_in, uses.confirmed | uses.declarations
    meanings = {spot: names_in(spans, uses.name) for spot, spans in client.definitions_of_each(spots).items()}
    own = {each for found in meanings.values() for each in found if client.code.is_own(each.path)}
    related = ours.union(rivals(client, uses, sorted({*spots, *own})))
    return {spot for spot, found in meanings.items() if found and related.isdisjoint({spot, *found})}


def implements(client: Client, member: Spot) -> bool:
    """Whether it is declared in a block that implements a trait."""
    symbol = client.outlines.declared_at(member)
    if not symbol or not (block := symbol.parent):
        return False
    header = client.sources.text(member.path).lines[block.whole.line : block.selection.line + 1]
    return bool(re.search(client.language.adopts, " ".join(each.partition("//")[0] for each in header)))


def _is_code(client: Client, spot: Spot) -> bool:
    code = client.code
    if not code.is_served(spot.path):
        return False
    syntax = code.syntax(spot.path)
    return not syntax.literal_at(syntax.offset(spot))
