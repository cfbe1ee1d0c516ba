"""`dsh-loopguard replay`, and the guard's part of `doctor`."""

import argparse
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .. import host
from ..errors import LoopguardError
from ..settings import read_settings


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "replay",
        help="show where the guard would have spoken in past runs",
        description="Run the guard over Hermes' latest conversations, read-only, or over a file of runs.",
    )
    parser.add_argument("file", nargs="?", type=Path, help="a JSONL file of runs, which may be gzipped")
    parser.add_argument("--session", default="", metavar="ID", help="only the runs whose id starts so")
    parser.add_argument("--last", type=_count, default=50, metavar="N", help="conversations to read (50)")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=_replay)


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 10**9:
        raise argparse.ArgumentTypeError(f"must be a whole number of 1 or more, not {text!r}")
    return int(text)


def _replay(args: argparse.Namespace) -> int:
    from ..guard.replay import render, replay
    from ..guard.runs import runs_in_file, runs_in_store

    settings = read_settings(host.load_config(), os.environ).guard
    if args.file:
        runs = runs_in_file(args.file)
    else:
        runs = runs_in_store(host.hermes_home() / "state.db", args.session, args.last)
    timelines = [replay(run, settings) for run in runs if run.id.startswith(args.session)]
    if args.session and not timelines:
        raise LoopguardError(
            "LOOPGUARD_BAD_ARGS",
            f"No run with tool calls has an id like {args.session!r}. Leave out --session to see all.",
        )
    if args.json:
        print(json.dumps({"runs": [asdict(timeline) for timeline in timelines]}, ensure_ascii=False))
    else:
        print("\n".join(render(timelines)))
    return 0


def doctor_checks() -> list[dict[str, object]]:
    """Feed the real hook a loop, with the user's settings."""
    from ..guard.hooks import Guard

    thresholds = read_settings(host.load_config(), os.environ).guard.thresholds
    guard, due = Guard(), thresholds[0] if thresholds else 3
    call = {"tool_name": "terminal", "args": {"command": "true"}, "result": "{}", "session_id": "doctor"}
    results = [guard.transform_tool_result(**call) for _ in range(due)]
    if results[-1] and not any(results[:-1]):
        return [{"name": "guard", "ok": True, "detail": f"a reminder came with identical call number {due}"}]
    return [
        {
            "name": "guard",
            "ok": False,
            "detail": f"{due} identical terminal calls brought no reminder",
            "fix": "Take terminal out of the setting `exclude` and of DSH_GUARD_EXCLUDE.",
        }
    ]
