"""The arguments of `loop`, `graph`, `keep-rate` and `classify`, and their part of `doctor`."""

import argparse
import os
from typing import Any

from .. import host
from ..settings import read_settings

_TRUST = "A definition's checks are shell commands: run only those that you trust."


def add_commands(subparsers: Any) -> None:
    _add_loop(_group(subparsers, "loop", "repeat work until its checks pass, with a hard stop"))
    _add_graph(_group(subparsers, "graph", "fan work out to subagents, and validate their handoffs"))
    rate = _command(subparsers, "keep-rate", "keep_rate", "show each workflow's share of kept outputs")
    rate.add_argument("--strict", action="store_true", help="exit 2 if any is under 50%%")
    _json_option(rate)
    classify = _command(subparsers, "classify", "classify", "print the shape that a prompt would get")
    classify.add_argument("text", nargs="+", metavar="TEXT", help="the prompt, or - to read standard input")
    _json_option(classify)


def _add_loop(actions: Any) -> None:
    def action(name: str, function: str, summary: str) -> argparse.ArgumentParser:
        parser = _command(actions, name, function, summary)
        parser.add_argument("name", metavar="NAME", help="a name in $HERMES_HOME/loops/, or a path")
        return parser

    action("tick", "loop_tick", "begin an attempt, and print its brief")
    action("pass", "loop_finish", "end the loop, if the checks pass").set_defaults(result="pass")
    action("fail", "loop_fail", "record the attempt's gaps").add_argument("gaps", nargs="*", metavar="GAP")
    action("nochange", "loop_finish", "like pass, when there was nothing to do").set_defaults(
        result="nochange"
    )
    _json_option(action("status", "loop_status", "print the loop's state"))
    action("reset", "loop_reset", "start the loop afresh")
    action("run", "loop_run", "give each attempt to a fresh Hermes, until the loop ends")


def _add_graph(actions: Any) -> None:
    def action(name: str, summary: str) -> argparse.ArgumentParser:
        parser = _command(actions, name, f"graph_{name}", summary)
        parser.add_argument("file", metavar="FILE", help="a path, or a name in $HERMES_HOME/graphs/")
        return parser

    forms = action("plan", "validate the graph, and draw its waves").add_mutually_exclusive_group()
    _json_option(forms)
    forms.add_argument("--mermaid", action="store_true", help="print a Mermaid flowchart")
    _json_option(action("run", "print a JSON manifest for a parent agent to execute"))
    advance = action("advance", "validate handoffs, run reducers, and print the next batch as JSON")
    advance.add_argument("--node", metavar="ID", help="hand off this node only; exit 0 if it is accepted")
    _json_option(advance)
    submit = action("submit", "put the graph on Hermes' Kanban board")
    submit.add_argument("--assignee", required=True, metavar="PROFILE", help="the profile that does the work")
    _json_option(submit)
    action("reset", "set the outputs aside, and start the graph afresh")


def _group(subparsers: Any, name: str, summary: str) -> Any:
    parser = subparsers.add_parser(name, help=summary, description=f"{summary.capitalize()}. {_TRUST}")
    return parser.add_subparsers(title="actions", metavar="ACTION", required=True)


def _command(subparsers: Any, name: str, function: str, summary: str) -> argparse.ArgumentParser:
    def run(args: argparse.Namespace) -> int:
        from ..cli import loops as commands

        return int(getattr(commands, function)(args))

    parser: argparse.ArgumentParser = subparsers.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    return parser


def _json_option(parser: Any) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def doctor_checks() -> list[dict[str, object]]:
    from .checks import local_shell

    checks: list[dict[str, object]] = [{"name": "checks", "ok": True, "detail": "/bin/sh runs them"}]
    if local_shell("exit 3").exit_code != 3:
        checks[0] |= {
            "ok": False,
            "detail": "/bin/sh loses exit codes",
            "fix": "Install a POSIX shell there.",
        }
    if not read_settings(host.load_config(), os.environ).loops.auto:
        detail = "off; the setting loops.auto turns it on"
    elif host.has_goal_api():
        detail = "on, with Hermes' goal manager"
    else:
        detail = "on, but this Hermes has no goal API: only loops with checks are repeated"
    return [*checks, {"name": "automatic shape", "ok": True, "detail": detail}]
