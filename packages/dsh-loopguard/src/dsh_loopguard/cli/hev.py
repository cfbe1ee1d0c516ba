"""`hev`: the words of `/hev`, from a shell."""

import argparse
from typing import Any

from .._common.console import print_json, say
from ..skillenv.parser import USAGE, execute
from ..skillenv.slash import open_commands
from .arguments import add_command


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "hev", _run, "manage skill environments")
    parser.description = (
        f"{USAGE.replace('/hev', 'hev')}\n\nuse, quit and status work only in a conversation."
    )
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="COMMAND", help="one of those above")


def _run(args: argparse.Namespace) -> int:
    outcome = execute(open_commands(None), [word for word in args.words if word != "--json"])
    if args.json:
        print_json(outcome.data)
    else:
        say(outcome.text)
    return 0
