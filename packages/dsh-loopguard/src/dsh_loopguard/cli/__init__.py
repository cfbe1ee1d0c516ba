"""The command line: `dsh-loopguard …`, or `hermes dsh-loopguard …`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from .. import __version__
from ..errors import LoopguardError
from ..loops import cli as loop_arguments
from ..skillenv import cli as skillenv
from . import doctor
from . import replay as guard

_FEATURES = (guard, loop_arguments, skillenv)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="dsh-loopguard", description="Nudge Hermes Agent out of loops, and keep it on task."
    )
    add_arguments(parser)
    return run(parser.parse_args(argv))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--version", action="version", version=f"dsh-loopguard {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for feature in _FEATURES:
        feature.add_commands(subparsers)
    doctor.add_command(subparsers, [feature.doctor_checks for feature in _FEATURES])


def run(args: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        status: int = args.run(args)
        sys.stdout.flush()
    except LoopguardError as error:
        print(f"dsh-loopguard: {error}", file=sys.stderr)
        return 2 if error.code in ("LOOPGUARD_BAD_ARGS", "LOOPGUARD_BAD_FILE") else 1
    except BrokenPipeError:  # As in `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        print(f"dsh-loopguard: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status
