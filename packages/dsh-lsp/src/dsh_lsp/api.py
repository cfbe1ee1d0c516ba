"""The part of the public API that `dsh_lsp` imports on first use."""

from .actions.query import Query, parse_query
from .answers import Answer, Place, Places, Spot
from .caller import Caller
from .client.lifecycle.pool import Pool
from .errors import LspError
from .navigator import navigate
from .settings import Settings

__all__ = [
    "Answer",
    "Caller",
    "LspError",
    "Place",
    "Places",
    "Pool",
    "Query",
    "Settings",
    "Spot",
    "navigate",
    "parse_query",
]
