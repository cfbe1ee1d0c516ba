"""Declare a command in the way that they all share."""

import argparse
from collections.abc import Callable
from typing import Any

from .._common.console import add_json_flag

Handler = Callable[[argparse.Namespace], int]


def add_command(commands: Any, name: str, run: Handler, summary: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    add_json_flag(parser)
    return parser


def add_definition_commands(commands: Any, name: str, summary: str) -> Any:
    warning = "A definition's checks are shell commands: run only those that you trust."
    parser = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}. {warning}")
    return parser.add_subparsers(title="actions", metavar="ACTION", required=True)
