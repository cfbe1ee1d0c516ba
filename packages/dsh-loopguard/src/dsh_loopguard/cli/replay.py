"""`replay`."""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .._common.console import print_json, progress, say
from ..errors import LoopguardError
from ..guard.replay import render, replay
from ..guard.runs import runs_in_file, runs_in_store
from ..settings import settings_of_a_chat
from .arguments import add_command, count


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands, "replay", _replay, "show where the guard would have sent a reminder in past runs"
    )
    parser.add_argument("file", nargs="?", type=Path, help="a JSONL file of runs, which may be gzipped")
    parser.add_argument("--session", default="", metavar="ID", help="only the runs whose id starts so")
    parser.add_argument("--last", type=count, default=50, metavar="N", help="conversations to read (50)")


def _replay(args: argparse.Namespace) -> int:
    settings = settings_of_a_chat().guard
    runs = runs_in_file(args.file) if args.file else runs_in_store(args.session, args.last)
    with progress("Replaying"):
        timelines = [replay(run, settings) for run in runs if run.id.startswith(args.session)]
    if args.session and not timelines:
        raise LoopguardError(
            "LOOPGUARD_BAD_ARGS",
            f"No run with tool calls has an id like {args.session!r}. Leave out --session to see all.",
        )
    if args.json:
        print_json({"runs": [asdict(timeline) for timeline in timelines]})
    else:
        say("\n".join(render(timelines)))
    return 0
