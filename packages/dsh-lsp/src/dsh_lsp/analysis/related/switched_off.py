"""Code that Rust's `cfg` switches off. The server resolves nothing in it, but its outlines hold it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...answers import Spot
from ...client.replies import FUNCTION_KINDS
from ...client.requests import Client
from ..matches.cross_check import Uses
from .family import Role

_CONDITIONAL_BINDING = re.compile(
    r"#\[cfg\((?:(?!#\[cfg\().)*\]\s*(?:pub[^\s\]]*\s+)?"
    r"(?:type\s+|let\s+(?:mut\s+)?|use\s[^;{\]]*\b)?(\w+)\s*(?:[=;<]|:(?!:))"
)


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


def substitutes(client: Client, name: str, others: Iterable[Spot]) -> list[Spot]:
    """Those that declare or import another item of this name under a `cfg`, as for another platform."""
    code, outlines = client.code, client.outlines

    def is_item(spot: Spot) -> bool:
        if code.in_import(spot):
            return not code.followed_by(spot, name, "::")
        if not (symbol := outlines.declared_at(spot)):
            return False
        heads = (code.sources.line(spot.path, each.selection.line) for each in symbol.lineage[1:])
        return all(re.match(r"[^{(]*\b(mod|extern)\b(?![^{]*\bfn\b)", each) for each in heads)

    return [
        spot for spot in others if _is_code(client, spot) and is_item(spot) and _has_condition(client, spot)
    ]


def depends_on_build(client: Client, spot: Spot) -> bool:
    """Whether its function names a type, a variable or a field that `cfg` declares in several ways.

    With all code switched on, the server sees only one of those.
    """
    text = client.sources.text(spot.path)
    counts = Counter(_CONDITIONAL_BINDING.findall(text.served))
    starts = (each.whole.line for each in client.outlines.enclosing(spot) if each.kind in FUNCTION_KINDS)
    before = " ".join(text.lines[min(starts, default=spot.line) : spot.line + 1])
    return any(counts[word] > 1 for word in re.findall(r"\w+", before))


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


def _has_condition(client: Client, spot: Spot) -> bool:
    """Whether a `cfg` stands on its item, on a block around it, or on the `mod` line of its file."""
    code, file = client.code, Path(spot.path)
    module = file.parent.name if file.stem == "mod" else file.stem
    heads = [spot, *(each for each in code.matches(module) if code.preceded_by(each, r"\bmod\s+"))]
    for head in heads:
        syntax = code.syntax(head.path)
        offset: int | None = syntax.offset(head)
        while offset is not None:
            start = max(syntax.code.rfind(mark, 0, offset) for mark in ";{}") + 1
            if re.search(client.language.condition, syntax.code[start:offset]):
                return True
            offset = syntax.opening(offset)
    return False


def _is_code(client: Client, spot: Spot) -> bool:
    code = client.code
    if not code.is_served(spot.path):
        return False
    syntax = code.syntax(spot.path)
    return not syntax.literal_at(syntax.offset(spot))
