"""A symbol's uses with their reasons. The next page, or the same question, does not check them all again."""

from functools import partial
from typing import NamedTuple

from ...answers import Place, Spot
from ...client.requests import Client
from ...project.listing.tree import tree
from ..matches.ignored_files import note_unsearched_folders
from ..targets import Target
from ..uses import cross_checked, servers_answer
from .enclosing import foresee_owners
from .reasons import ranked

_SYMBOLS_KEPT, _PLACES_KEPT = 16, 30_000


class Explained(NamedTuple):
    declarations: frozenset[Spot]
    confirmed: frozenset[Spot]
    unconfirmed: list[Place]
    likely: int
    unchecked: int


def explained_uses(client: Client, target: Target) -> Explained:
    """The server is always asked. What follows from its answer and from the files is remembered."""
    uses, supervisor = servers_answer(client, target, partial(foresee_owners, client)), client.supervisor
    key = (uses.name, frozenset(uses.declarations))
    around = supervisor.workspace.repository
    inputs = (
        frozenset(uses.confirmed),
        list(uses.unconfirmed),
        client.code.matches(uses.name),
        supervisor.listing,
        around != client.root and tree(around, around, supervisor.suffixes).scan(client.deadline),
    )
    kept = client.conclusions
    earlier, found = kept.pop(key, (None, None))
    if earlier != inputs or _is_refused(client, found):
        cross_checked(client, uses)
        declarations, confirmed = frozenset(uses.declarations), frozenset(uses.confirmed)
        found = Explained(declarations, confirmed, *ranked(client, uses), len(uses.unchecked))
    documents = client.documents
    if not (client.doubts or client.sources.unsearched or documents.must_repeat or documents.out_of_step):
        kept[key] = inputs, found
    while len(kept) > _SYMBOLS_KEPT or sum(len(each[2]) for each, _ in kept.values()) > _PLACES_KEPT:
        del kept[next(iter(kept))]
    note_unsearched_folders(client)
    result: Explained = found
    return result


def _is_refused(client: Client, found: Explained) -> bool:
    """Another caller may read less, and the uses of an alias are not among the name's matches."""
    paths = {spot.path for spot in found.confirmed} | {each.spot.path for each in found.unconfirmed}
    return any(map(client.caller.read_refusal, paths))
