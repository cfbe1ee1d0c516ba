"""Code navigation for Hermes Agent that is complete, or says that it is not."""

from typing import Any


def register(ctx: Any) -> None:
    """Wire the plugin into Hermes."""
