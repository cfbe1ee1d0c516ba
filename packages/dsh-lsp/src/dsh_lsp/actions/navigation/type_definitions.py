"""Where a symbol's type is defined."""

from ...analysis.address import at_symbol
from ...analysis.targets import Target, explain_nothing
from ...answers import Place, Places
from ...client.requests import Client
from ...client.router import Router
from ..query import Query


def run(query: Query, router: Router) -> Places:
    return at_symbol(router, query, _type_definitions)


def _type_definitions(client: Client, target: Target) -> Places:
    spans = client.type_definitions(target.spot)
    if not spans:
        explain_nothing(client, target, "no declared type is known for it; try `hover`")
    return Places(client.root, [Place(start, client.code.line(start), end) for start, end in sorted(spans)])
