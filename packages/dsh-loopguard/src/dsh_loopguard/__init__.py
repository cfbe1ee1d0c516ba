"""Nudge Hermes Agent out of loops, and keep it on task."""

from typing import Any


def register(ctx: Any) -> None:
    """Wire the plugin into Hermes."""
