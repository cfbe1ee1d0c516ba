"""Carry a rename into the code that `cfg` switches off, by showing the server that code as switched on."""

from collections.abc import Collection
from contextlib import nullcontext

from ..analysis.matches.cross_check import Ground, Uses
from ..analysis.related.family import Role
from ..analysis.related.switched_off import depends_on_build, switched_off, twins, unrelated
from ..answers import Spot
from ..client.requests import Client
from ..client.unsaved import switched_on
from ..editing.draft import Draft
from ..editing.renaming import add_changes, is_changed, renames_at


def rename_switched_off(client: Client, uses: Uses, included: Collection[Spot], new: str) -> Draft:
    """The changes there. Their places become confirmed, and those of other symbols are dropped."""
    found, old = Draft(), uses.name
    spelled = (spot for spot in sorted(uses.unconfirmed) if client.code.spells(spot, old))
    if not uses.declarations or not (hidden := switched_off(client, spelled)):
        return found
    home = min(uses.declarations)
    kin = [*twins(client, home), *filter(client.outlines.declared_at, included)]
    with nullcontext(client) if client.ignores_conditions else switched_on(client) as whole:
        for start in [home, *(each for each in kin if each in hidden)]:
            add_changes(found, renames_at(whole, start, new), hidden, len(old))
        others = unrelated(whole, uses, hidden)
    for spot in hidden:
        if uses.family.role is Role.MEMBER and spot not in kin and depends_on_build(client, spot):
            continue
        if is_changed(found, spot, len(old)):
            uses.infer(spot, Ground.SWITCHED_OFF)
        elif spot in others and spot not in included:
            del uses.unconfirmed[spot]
    return found
