"""Every use of a symbol, and what may be one."""

from ...analysis.address import at_symbol
from ...analysis.targets import Target, original
from ...analysis.uses import find_uses
from ...answers import Places
from ...client.requests import Client
from ...client.router import Router
from ..query import Query


def run(query: Query, router: Router) -> Places:
    def references(client: Client, target: Target) -> Places:
        uses = find_uses(client, original(client, target))
        spots = uses.confirmed | uses.declarations if query.include_declaration else uses.confirmed
        found = list(map(client.code.place, sorted(spots)))
        return Places(client.root, found, uses.doubtful(client), len(uses.unchecked))

    return at_symbol(router, query, references)
