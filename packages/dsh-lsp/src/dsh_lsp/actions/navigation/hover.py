"""A symbol's type and documentation."""

from ...analysis.address import at_symbol
from ...analysis.targets import Target, explain_nothing
from ...answers import Hover
from ...client.requests import Client
from ...client.router import Router
from ..query import Query


def run(query: Query, router: Router) -> Hover:
    return at_symbol(router, query, _hover)


def _hover(client: Client, target: Target) -> Hover:
    text = client.hover(target.spot)
    if not text:
        explain_nothing(client, target, "the server has nothing to show for it; try `definitions`")
    return Hover(text)
