"""The released place of `Query` and `parse_query`."""

from .actions.query import Query, parse_query

__all__ = ["Query", "parse_query"]
