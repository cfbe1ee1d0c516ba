"""Where a symbol is defined, and its source."""

from ...analysis.address import at_symbol
from ...analysis.labels.enclosing import with_owners
from ...analysis.labels.source import whole_source
from ...analysis.targets import Target, definitions
from ...answers import Place, Places
from ...client.requests import Client
from ...client.router import Router
from ..query import Query


def run(query: Query, router: Router) -> Places:
    def defined(client: Client, target: Target) -> Places:
        found = [Place(start, client.code.line(start), end) for start, end in definitions(client, target)]
        if query.body:
            found = [each._replace(body=whole_source(client, each.spot)) for each in found]
        return with_owners(client, Places(client.root, found), query.offset, query.limit)

    return at_symbol(router, query, defined)
