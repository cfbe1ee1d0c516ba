"""Run Hermes Agent's commands confined by bubblewrap, or on named SSH hosts."""

from typing import Any


def register(ctx: Any) -> None:
    """Wire the plugin into Hermes."""
