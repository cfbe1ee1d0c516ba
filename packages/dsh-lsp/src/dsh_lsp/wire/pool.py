"""The released place of `Pool`."""

from ..client.pool import Pool

__all__ = ["Pool"]
