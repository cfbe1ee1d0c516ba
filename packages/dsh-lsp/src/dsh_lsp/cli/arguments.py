"""The command line's grammar. Hermes builds it at every start, so it imports nothing heavy."""

import argparse
from typing import Any

from .. import __version__
from .._common.console import add_json_flag
from ..actions.table import ACTIONS

_FORMS: dict[type, dict[str, Any]] = {
    bool: {"action": "store_true"},
    list: {"action": "extend", "nargs": "+"},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--version", action="version", version=f"dsh-lsp {__version__}")
    commands = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    for action in ACTIONS.values():
        command = commands.add_parser(action.name, help=action.help, description=action.help)
        add_json_flag(command)
        for each in (*action.required, *action.optional):
            form = _FORMS.get(each.kind, {"type": each.kind})
            flag = f"--{each.name.replace('_', '-')}"
            command.add_argument(flag, required=each in action.required, help=each.help, **form)
    summary = "try a real query, and print the command that fixes what is missing"
    add_json_flag(commands.add_parser("doctor", help=summary, description=summary))
