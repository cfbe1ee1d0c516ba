"""A file's outline, without its local variables."""

from ...analysis.address import in_file
from ...answers import Outline
from ...client.replies import VALUE_KINDS
from ...client.requests import Client
from ...client.router import Router
from ..query import Query


def run(query: Query, router: Router) -> Outline:
    return in_file(router, query.file, _symbols)


def _symbols(client: Client, path: str) -> Outline:
    wanted = [each for each in client.outlines.of(path) if not (each.is_local and each.kind in VALUE_KINDS)]
    return Outline(sorted(filter(None, (client.outlines.place(path, each) for each in wanted))))
