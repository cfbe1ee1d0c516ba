"""Where a symbol is defined."""

from ...analysis.address import at_symbol
from ...analysis.targets import Target, definitions
from ...answers import Place, Places
from ...client.requests import Client
from ...client.router import Router
from ..query import Query


def run(query: Query, router: Router) -> Places:
    return at_symbol(router, query, _definitions)


def _definitions(client: Client, target: Target) -> Places:
    spans = definitions(client, target)
    return Places(client.root, [Place(start, client.code.line(start), end) for start, end in spans])
