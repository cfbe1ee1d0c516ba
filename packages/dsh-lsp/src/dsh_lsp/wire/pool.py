"""The released place of `Pool`."""

from ..client.lifecycle.pool import Pool

__all__ = ["Pool"]
