"""The `dsh-sandbox` command, also reachable as `hermes dsh-sandbox`."""

import argparse
import os
import sys
from collections.abc import Sequence

from . import __version__
from .errors import SandboxError

_NOT_RUN = 125  # As with docker and timeout, so that it is not taken for the command's own failure.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--version", action="version", version=f"dsh-sandbox {__version__}")
    commands = parser.add_subparsers(dest="sandbox_command", required=True, metavar="COMMAND")

    run = commands.add_parser(
        "run",
        help="run a command in the sandbox",
        epilog="Exits with the command's code, 124 after a timeout, or 125 if the command did not run.",
    )
    run.add_argument("--mode", choices=["ro", "rw-workspace", "preview"], default="ro", help="default: ro")
    run.add_argument("--network", action="store_true", help="allow the network")
    run.add_argument("--domain", action="append", default=[], help="allow only this domain; can be repeated")
    run.add_argument("--workspace", default=".", metavar="DIR", help="default: the current directory")
    run.add_argument("--timeout", type=_seconds, metavar="SECONDS", help="default: none")
    run.add_argument(
        "words", nargs="+", metavar="CMD", help="after --: a program and its arguments, or a quoted script"
    )

    preview = commands.add_parser("preview", help="list, read, apply or discard previews")
    actions = preview.add_subparsers(dest="preview_action", required=True, metavar="ACTION")
    actions.add_parser("list", help="list every conversation's previews").add_argument(
        "--json", action="store_true"
    )
    for action, text in (
        ("diff", "print a preview's changes as a unified diff"),
        ("apply", "write a preview's changes to its workspace"),
        ("discard", "throw a preview away"),
    ):
        actions.add_parser(action, help=text).add_argument("id")

    doctor = commands.add_parser("doctor", help="test the sandbox and each remote host")
    doctor.add_argument("--json", action="store_true", help="print one JSON object")


def _seconds(text: str) -> float:
    from .arguments import seconds

    try:
        return seconds(10**9)(text)
    except ValueError:
        raise argparse.ArgumentTypeError("must be a number of seconds above 0") from None


def run(args: argparse.Namespace) -> int:
    from . import doctor
    from .confine import commands

    try:
        if args.sandbox_command == "doctor":
            return doctor.report(as_json=args.json)
        return commands.run_command(args) if args.sandbox_command == "run" else commands.preview_command(args)
    except SandboxError as error:
        print(f"dsh-sandbox: {error}", file=sys.stderr)
        if error.code == "SANDBOX_BAD_ARGS":
            return 2
        return _NOT_RUN if args.sandbox_command == "run" else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more at exit.
        return 141


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="dsh-sandbox", description="Run commands confined by bubblewrap.")
    add_arguments(parser)
    return run(parser.parse_args(argv))
