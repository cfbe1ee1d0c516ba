"""The `dsh-lsp` command: the tool's actions for people. It knows no more of LSP than the tool does."""

from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    # Hermes imports this package at every start, for the grammar alone.
    from . import commands

    return commands.main(argv)
