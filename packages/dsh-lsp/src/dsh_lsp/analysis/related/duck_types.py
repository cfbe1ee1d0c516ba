"""Find what else a use on an untyped value may mean. Renaming that use would break it for those classes."""

import re
from collections.abc import Iterator, Sequence

from ...answers import Spot
from ...client.replies import FUNCTION_KINDS
from ...client.requests import Client
from .family import Family, Role, call_around, parameters
from .hierarchy import Hierarchy


def other_meanings(client: Client, family: Family, name: str, unproved: Sequence[Spot]) -> list[Spot]:
    """The declarations outside the family that any of these places may stand for."""
    language, found = client.language, set[Spot]()
    # A compiler objects to a use that has lost its meaning. TypeScript's does not, on a value of type `any`.
    unchecked = [spot for spot in unproved if language.field or not re.search(language.checked, spot.path)]
    if family.role is Role.MEMBER and not all(map(client.outlines.declared_at, unchecked)):
        found = set(_members(client, name))
    elif family.role is Role.PARAMETER and (method := _called_method(client, family, unchecked)):
        found = {spot for each in _members(client, method) if (spot := parameters(client, each).get(name))}
    return sorted(found - family.members)


def _called_method(client: Client, family: Family, keywords: Sequence[Spot]) -> str:
    """The name of the parameter's method, if one of these keywords is in a call by that name."""
    code = client.code
    names = {word[0] for spot in family.functions if (word := code.word_at(spot))}
    brackets = filter(None, (call_around(client, spot) for spot in keywords))
    return next((name for each in brackets for name in names if code.preceded_by(each, rf"\.{name}")), "")


def _members(client: Client, name: str) -> Iterator[Spot]:
    """The first of that name in each class or object of the project."""
    code, hierarchy = client.code, Hierarchy(client)
    declaring = (
        spot.path
        for spot in code.matches(name)
        if not code.preceded_by(spot, r"\.") or code.sets_own_attribute(spot, name)
    )
    for path in filter(code.is_served, dict.fromkeys(declaring)):
        by_owner = {owner: set(spots) for owner, spots in hierarchy.members_in(path, name).items()}
        for spot, symbol in client.outlines.named(path, name).items():
            if symbol.parent and symbol.parent.kind not in FUNCTION_KINDS:
                by_owner.setdefault(hierarchy.owner(spot) or spot, set()).add(spot)
        yield from map(min, by_owner.values())
