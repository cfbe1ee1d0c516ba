"""The `dsh-sandbox` command, also reachable as `hermes dsh-sandbox`.

It calls the same core as the tools, asks for no approval, and works without Hermes.
"""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum
from typing import Any

from .. import __version__
from .._common import console
from .._common.errors import ToolError

_NOT_RUN = 125  # As with docker and timeout, so that it is not taken for the command's own failure.


class Command(Enum):
    RUN = "run a command in the sandbox"
    EXEC = "run a program in a conversation's lasting sandbox"
    STATUS = "show this project's boundary and grants"
    ALLOW = "let the agent's commands in this project reach further"
    REVOKE = "take a grant back"
    LIST = "list every conversation's previews"
    DIFF = "print a preview's changes as a unified diff, with a summary"
    LOG = "list a preview's commands, the hosts they contacted and what was refused"
    APPLY = "write a preview's changes to its workspace"
    DISCARD = "throw a preview's changes away"
    UNDO = "take back a preview's last apply"
    CACHE_LIST = "list each project's private caches, with their size"
    CACHE_CLEAR = "empty a project's private caches"
    DOCTOR = "test the sandbox, this Hermes and each remote host"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    from ..terminal import visitor

    commands = _add_commands(parser)
    _add_run(commands)
    visitor.add_arguments(execute := _add(commands, Command.EXEC))
    execute.epilog = "Exits with the program's code, or 125 if it did not run."
    add_grant_commands(commands)

    preview = commands.add_parser("preview", help="review, apply, discard or undo held changes")
    add_preview_commands(preview.add_subparsers(required=True, metavar="ACTION"))

    cache = commands.add_parser("cache", help="list or clear the projects' private caches")
    actions = cache.add_subparsers(required=True, metavar="ACTION")
    _add(actions, Command.CACHE_LIST)
    which = _add(actions, Command.CACHE_CLEAR).add_mutually_exclusive_group()
    which.add_argument("project", nargs="?", default=".", metavar="DIR", help="default: the current project")
    which.add_argument("--all", action="store_true", help="every project's")
    _add(commands, Command.DOCTOR)


def _add_commands(parser: argparse.ArgumentParser) -> Any:
    parser.add_argument("--version", action="version", version=f"dsh-sandbox {__version__}")
    return parser.add_subparsers(required=True, metavar="COMMAND", parser_class=console.Parser)


def _add_run(commands: Any) -> None:
    run = _add(commands, Command.RUN)
    run.epilog = "Exits with the command's code, 124 after a timeout, or 125 if the command did not run."
    run.add_argument("--mode", choices=["ro", "rw-workspace", "preview"], default="ro", help="default: ro")
    run.add_argument("--network", action="store_true", help="allow the network")
    run.add_argument("--domain", action="append", default=[], help="allow only this domain; can be repeated")
    run.add_argument("--workspace", default=".", metavar="DIR", help="default: the current directory")
    run.add_argument("--timeout", type=_seconds, metavar="SECONDS", help="default: none")
    run.add_argument(
        "words", nargs="+", metavar="CMD", help="after --: a program and its arguments, or a quoted script"
    )


def add_preview_commands(commands: Any, *, needs_id: bool = True) -> None:
    _add(commands, Command.LIST)
    for command in (Command.DIFF, Command.LOG, Command.APPLY, Command.DISCARD, Command.UNDO):
        parser = _add(commands, command)
        parser.set_defaults(here=".")
        parser.add_argument("id", metavar="ID", nargs=None if needs_id else "?")
        if command not in (Command.LOG, Command.UNDO):
            parser.add_argument("paths", nargs="*", default=[], metavar="PATH", help="default: all")
        if command is Command.DIFF:
            parser.add_argument("--all", action="store_true", help="unfold the ignored trees")


def add_grant_commands(commands: Any) -> None:
    _add(commands, Command.STATUS).set_defaults(here=".")
    for command in (Command.ALLOW, Command.REVOKE):
        parser = _add(commands, command)
        parser.set_defaults(here=".")
        each: dict[str, Any] = {"action": "append", "default": []}
        parser.add_argument(
            "--domain", metavar="NAME", help="such as *.example.com or localhost:5432", **each
        )
        parser.add_argument("--path", metavar="DIR", help="a folder to write in", **each)
        parser.add_argument(
            "--port", metavar="N", type=int, help="a server inside, to reach from here", **each
        )
    parser.add_argument("--all", action="store_true", help="all of this project's")


def _add(group: Any, command: Command) -> argparse.ArgumentParser:
    word = command.name.lower().removeprefix("cache_")
    parser: argparse.ArgumentParser = group.add_parser(word, help=command.value)
    parser.set_defaults(sandbox_command=command)
    console.add_json_flag(parser)
    return parser


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= 10**9:
            return float(text)
    raise argparse.ArgumentTypeError("must be a number of seconds above 0")


def run(args: argparse.Namespace, prepare: Callable[[], None] = lambda: None) -> int:
    def work() -> int:
        # Imported only now, because Hermes builds this parser at every start, on any system.
        if args.sandbox_command is Command.RUN:
            return _run_command(args, prepare)
        prepare()
        if args.sandbox_command is Command.DOCTOR:
            from . import doctor

            return doctor.report(args)
        from . import cache_command, grant_commands, preview_command
        from .shared import printing

        handlers = {
            Command.EXEC: grant_commands.execute,
            Command.STATUS: printing(grant_commands.status),
            Command.ALLOW: printing(grant_commands.allow),
            Command.REVOKE: printing(grant_commands.revoke),
            Command.LIST: printing(preview_command.show_list),
            Command.DIFF: preview_command.show_diff,
            Command.LOG: printing(preview_command.show_log),
            Command.APPLY: printing(preview_command.apply),
            Command.DISCARD: printing(preview_command.discard),
            Command.UNDO: printing(preview_command.undo),
            Command.CACHE_LIST: cache_command.show_list,
            Command.CACHE_CLEAR: cache_command.clear,
        }
        return handlers[args.sandbox_command](args)

    def exit_code(error: ToolError) -> int:
        if error.code == "SANDBOX_BAD_ARGS":
            return console.USAGE
        return _NOT_RUN if args.sandbox_command in (Command.RUN, Command.EXEC) else console.FAILED

    return console.run("dsh-sandbox", work, as_json=args.json, exit_code=exit_code)


def _run_command(args: argparse.Namespace, prepare: Callable[[], None]) -> int:
    from ..confine import read_ahead

    # A writable workspace has to be searched, and can be listed while Python imports the rest.
    if args.mode != "ro":
        read_ahead.start_early(os.path.realpath(args.workspace))
    try:
        prepare()
        from . import run_command

        return run_command.run(args)
    finally:
        read_ahead.end_early_ones()


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        # The process is ours. Collecting garbage while it imports and exits would slow every command.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    parser = console.Parser(prog="dsh-sandbox", description="Run commands confined by bubblewrap.")
    words = list(sys.argv[1:] if argv is None else argv)
    if words[:1] == ["run"]:  # Scripts repeat it, so it does not wait for the other commands' parsers.
        _add_run(_add_commands(parser))
    else:
        add_arguments(parser)
    return run(parser.parse_args(words), prepare=_activate_profile)


def _activate_profile() -> None:
    from .._common import profile

    profile.activate()
