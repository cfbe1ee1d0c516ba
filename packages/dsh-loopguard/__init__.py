"""Lets Hermes load this folder as a directory plugin. Wheels use the entry point instead."""

from typing import Any


def register(ctx: Any) -> None:
    from .src import dsh_loopguard

    dsh_loopguard.register(ctx)
