"""Declare a command in the way that they all share."""

import argparse
import re
from collections.abc import Callable, Mapping
from typing import Any

from .._common.console import add_json_flag

Handler = Callable[[argparse.Namespace], int]


def add_command(commands: Any, name: str, run: Handler, summary: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    add_json_flag(parser)
    return parser


def add_project_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--project", metavar="DIR", help="act as if started in this folder")


def count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 10**9:
        raise argparse.ArgumentTypeError(f"must be a whole number of 1 or more, not {text!r}")
    return int(text)


def amount(units: Mapping[str, int], examples: str) -> Callable[[str], float]:
    """Reads a number above 0, which may end in one of these units."""

    def read(text: str) -> float:
        found = re.fullmatch(
            r"(\d{1,15}(?:\.\d+)?) ?([a-z]?)", re.sub(r"[,_](?=\d{3})", "", text.lower().strip())
        )
        if not found or found[2] not in ("", *units) or not float(found[1]):
            raise argparse.ArgumentTypeError(f"must be like {examples}, not {text!r}")
        return float(found[1]) * units.get(found[2], 1)

    return read


def add_definition_commands(commands: Any, name: str, summary: str) -> Any:
    warning = "A definition's checks are shell commands: run only those that you trust."
    parser = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}. {warning}")
    return parser.add_subparsers(title="actions", metavar="ACTION", required=True)
