"""The command line: `dsh-loopguard …`, or `hermes dsh-loopguard …`.

Each module declares its commands' arguments and prints their results. The features below do the work.
"""

import argparse
from collections.abc import Sequence
from functools import partial

from .. import __version__
from .._common import console, profile
from ..errors import LoopguardError
from ..host.need import UnmetNeed
from . import doctor, graphs, hev, loops, places, replay

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    parser = console.Parser(
        prog="dsh-loopguard", description="Nudge Hermes Agent out of loops, and keep it on task."
    )
    add_arguments(parser)
    return run(parser.parse_args(argv), own_process=True)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--version", action="version", version=f"dsh-loopguard {__version__}")
    commands = parser.add_subparsers(
        title="commands", metavar="COMMAND", required=True, parser_class=console.Parser
    )
    for module in (replay, loops, graphs, hev, doctor):
        module.add_commands(commands)


def run(args: argparse.Namespace, *, own_process: bool = False) -> int:
    args.json = args.json or "--json" in getattr(args, "words", ())
    return console.run("dsh-loopguard", partial(_work, args, own_process), as_json=args.json)


def _work(args: argparse.Namespace, own_process: bool) -> int:
    if own_process:  # Otherwise Hermes has chosen the profile.
        profile.activate()
    try:
        if "project" not in args:
            return int(args.run(args))
        args.place = places.enter(args)
        try:
            return int(args.run(args))
        finally:
            if note := args.place.close():
                console.remark(note)
    except UnmetNeed as unmet:
        raise LoopguardError("LOOPGUARD_UNAVAILABLE", f"{unmet}. Update dsh-loopguard.") from None
