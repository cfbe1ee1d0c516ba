"""A file's errors and warnings."""

from ..analysis.address import in_file
from ..answers import Diagnostic, Diagnostics
from ..client.diagnostics import diagnostics
from ..client.imports import note_unresolved_imports
from ..client.requests import Client
from ..client.router import Router
from .query import Query


def run(query: Query, router: Router) -> Diagnostics:
    return Diagnostics(in_file(router, query.file, _diagnostics))


def _diagnostics(client: Client, path: str) -> list[Diagnostic]:
    found = diagnostics(client, path)
    note_unresolved_imports(client, found)
    return found
