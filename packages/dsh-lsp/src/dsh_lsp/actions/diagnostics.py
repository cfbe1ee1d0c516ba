"""A file's errors and warnings."""

from ..analysis.address import in_file
from ..answers import Diagnostics
from ..client.diagnostics import diagnostics
from ..client.router import Router
from .query import Query


def run(query: Query, router: Router) -> Diagnostics:
    return Diagnostics(in_file(router, query.file, diagnostics))
