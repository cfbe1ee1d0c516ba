"""Find where a rename would make one name of two, by asking the server about the edited text."""

import re
from collections.abc import Collection

from ..answers import Spot
from ..client.requests import Client
from ..client.unsaved import with_texts
from .plan import Plan

_MAX_ASKED = 2_000


def captures(
    client: Client, plan: Plan, renamed: Collection[Spot], declared: Collection[Spot], name: str
) -> list[Spot]:
    """Where `name` stands already, and would mean the renamed symbol or hide it."""
    code = client.code
    taken = [spot for spot in code.matches(name) if code.is_served(spot.path) and not code.in_comment(spot)]
    taken = sorted(taken, key=lambda spot: spot.path not in plan.texts)[:_MAX_ASKED]
    if not taken:
        return []

    def later(spot: Spot) -> Spot:
        place = plan.after(code.place(spot))
        # A shorthand's variable now stands behind its key.
        key = re.compile(rf"(?!{re.escape(name)}:)[\w$]+: (?={re.escape(name)}\b)").match(
            place.source, place.spot.col
        )
        is_expanded = key and not code.line(spot).startswith(key[0], spot.col)
        return place.spot._replace(col=key.end()) if key and is_expanded else place.spot

    # After `import old as new`, that name means the symbol already.
    meanings = client.definitions_of_each(taken)
    was = {
        later(spot): spot
        for spot in taken
        if not any(each.start in declared for each in meanings.get(spot, ()))
    }
    ours, crowded = set(map(later, declared)), {spot.path for spot in was}
    exposed = [later(spot) for spot in sorted(renamed) if spot.path in crowded][:_MAX_ASKED]
    with with_texts(client, plan.texts) as edited:
        names_in = edited.code.names_in
        found = {
            spot
            for spot, spans in edited.definitions_of_each(list(was)).items()
            if ours & names_in(spans, name)
        }
        for spans in edited.definitions_of_each(exposed).values():
            found |= names_in(spans, name)
        # Two bindings in one scope are one variable, although each is its own definition.
        for spot in (
            sorted(each for each in ours if each.path in crowded) if not client.language.overloads else ()
        ):
            found |= names_in(edited.begin_references(spot)(), name)
    return sorted(was[spot] for spot in found if spot in was)
