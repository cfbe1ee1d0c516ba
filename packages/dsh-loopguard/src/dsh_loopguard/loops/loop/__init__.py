"""Bounded loops: their definitions, their state and their runner. It knows nothing of `graph` or `auto`."""

from .definition import Loop, parse_loop

__all__ = ["Loop", "parse_loop"]
