"""Find what else a use on an untyped value may mean. Renaming that use would break it for those classes."""

import re
from collections.abc import Iterable, Sequence

from ...answers import Spot
from ...client.replies import FUNCTION_KINDS
from ...client.requests import Client
from .family import Family, Role, parameters
from .hierarchy import Hierarchy


def other_meanings(client: Client, family: Family, name: str, unproved: Sequence[Spot]) -> list[Spot]:
    """The declarations outside the family that any of these places may stand for."""
    language, found = client.language, set[Spot]()
    # A compiler objects to a use that has lost its meaning. TypeScript's does not, on a value of type `any`.
    unchecked = [spot for spot in unproved if language.field or not re.search(language.checked, spot.path)]
    if family.role is Role.MEMBER and not all(map(client.outlines.declared_at, unchecked)):
        found = set(_members(client, name))
    elif family.role is Role.PARAMETER and unchecked:
        # A keyword also gets there through `**`, or through a variable that holds the method or the class.
        called = {word[0] for spot in family.functions if (word := client.code.word_at(spot))}
        methods = (each for word in sorted(called) for each in _members(client, word))
        found = {spot for each in methods if (spot := parameters(client, each).get(name))}
    return sorted(found - family.members)


def _members(client: Client, name: str) -> Iterable[Spot]:
    """The first of that name in each class or object of the project."""
    code, hierarchy = client.code, Hierarchy(client)
    by_owner = {owner: min(spots) for owner, spots in hierarchy.members_named(name).items()}
    # An object's members show only in the outline.
    undotted = (spot.path for spot in code.matches(name) if not code.preceded_by(spot, r"\."))
    for path in filter(code.is_served, dict.fromkeys(undotted)):
        for spot, symbol in client.outlines.named(path, name).items():
            if symbol.parent and symbol.parent.kind not in FUNCTION_KINDS:
                owner = hierarchy.owner(spot) or spot
                by_owner[owner] = min(spot, by_owner.get(owner, spot))
    return by_owner.values()
