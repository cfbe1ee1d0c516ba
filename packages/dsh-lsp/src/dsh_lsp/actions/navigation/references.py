"""Every use of a symbol, and what may be one."""

from ...analysis.address import at_symbol
from ...analysis.labels.enclosing import with_owners
from ...analysis.labels.explained import explained_uses
from ...analysis.targets import Target, original
from ...answers import Places
from ...client.requests import Client
from ...client.router import Router
from ..query import Query


def run(query: Query, router: Router) -> Places:
    def references(client: Client, target: Target) -> Places:
        uses = explained_uses(client, original(client, target))
        spots = uses.confirmed | uses.declarations if query.include_declaration else uses.confirmed
        found = list(map(client.code.place, sorted(spots)))
        places = Places(client.root, found, uses.unconfirmed, uses.unchecked, likely=uses.likely)
        return with_owners(client, places, query.offset, query.limit)

    return at_symbol(router, query, references)
