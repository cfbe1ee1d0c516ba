"""`/sandbox` in a chat: the command line's words, for the project that Hermes works in."""

import argparse
import logging
import shlex
from collections.abc import Callable
from typing import NoReturn

from ..errors import BadArguments, SandboxError
from ..host import provider
from . import Command, add_grant_commands, grant_commands
from .shared import Answer

_USAGE = "Use /sandbox status, or /sandbox allow or revoke with --domain NAME, --path DIR or --port N."
_HANDLERS: dict[Command, Callable[[argparse.Namespace], Answer]] = {
    Command.STATUS: grant_commands.status,
    Command.ALLOW: grant_commands.allow,
    Command.REVOKE: grant_commands.revoke,
}


class _Parser(argparse.ArgumentParser):
    """It prints nothing, and does not exit."""

    def error(self, message: str) -> NoReturn:
        raise BadArguments(f"{message}. {_USAGE}")

    def print_help(self, file: object = None) -> NoReturn:
        raise BadArguments(_USAGE)


def handle(line: str) -> str:
    parser = _Parser(prog="/sandbox")
    add_grant_commands(parser.add_subparsers(required=True, metavar="COMMAND"))
    try:
        args = parser.parse_args(_words(line) or ["status"])
        args.here = provider.starting_folder()
        return _HANDLERS[args.sandbox_command](args).text
    except SandboxError as error:
        return str(error)
    except Exception as error:
        logging.getLogger(__name__).exception("/sandbox failed")
        return f"/sandbox failed ({type(error).__name__}: {error}). Run `dsh-sandbox doctor`."


def _words(line: str) -> list[str]:
    try:
        # A phone turns two hyphens into a dash.
        return ["--" + word[1:] if word.startswith(("—", "–")) else word for word in shlex.split(line)]
    except ValueError as error:
        raise BadArguments(f"{error}. {_USAGE}") from None
