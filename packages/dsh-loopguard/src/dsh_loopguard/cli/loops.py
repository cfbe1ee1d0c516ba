"""`loop`, `keep-rate` and `classify`."""

import shlex
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from functools import partial
from typing import Any

from .._common.console import print_json, remark, say
from ..host import hermes, terminal
from ..loops import keeprate
from ..loops.checks import local_shell
from ..loops.loop import runner
from ..loops.loop.journal import Journal
from ..loops.loop.state import PENDING, Result, State, brief, summary
from ..settings import current_settings
from .arguments import Handler, add_command, add_definition_commands


def add_commands(commands: Any) -> None:
    actions = add_definition_commands(commands, "loop", "repeat work until its checks pass, with a hard stop")

    def action(name: str, run: Handler, summary: str) -> ArgumentParser:
        parser = add_command(actions, name, run, summary)
        parser.add_argument("name", metavar="NAME", help="a name in $HERMES_HOME/loops/, or a path")
        return parser

    action("tick", _tick, "begin an attempt, and print its brief")
    action("pass", partial(_finish, "pass"), "end the loop, if the checks pass")
    action("fail", _fail, "record the attempt's gaps").add_argument("gaps", nargs="*", metavar="GAP")
    action("nochange", partial(_finish, "nochange"), "like pass, when there was nothing to do")
    action("status", _status, "print the loop's state")
    action("reset", _reset, "start the loop afresh")
    action("run", _run, "give each attempt to a fresh Hermes, until the loop ends")
    rate = add_command(commands, "keep-rate", _keep_rate, "show each workflow's share of kept outputs")
    rate.add_argument("--strict", action="store_true", help="exit 2 if any is under 50%%")
    classify = add_command(commands, "classify", _classify, "print the shape that a prompt would get")
    classify.add_argument("text", nargs="+", metavar="TEXT", help="the prompt, or - to read standard input")


def _tick(args: Namespace) -> int:
    journal = Journal.find(hermes.home(), args.name)
    state = journal.tick()
    if state.status != PENDING:
        return _report(args, journal, state)
    name, command = shlex.quote(args.name), shlex.join(terminal.our_command())
    ending = (
        f"End this attempt with `{command} loop pass {name}`, or `fail {name} GAP…` or `nochange {name}`."
    )
    text = f"{brief(journal.loop, state)}\n\n{ending}"
    if args.json:
        print_json(_as_json(journal, state) | {"brief": text})
    else:
        say(text)
    return 0


def _finish(result: Result, args: Namespace) -> int:
    journal = Journal.find(hermes.home(), args.name)
    return _report(args, journal, journal.finish(result, local_shell))


def _fail(args: Namespace) -> int:
    journal = Journal.find(hermes.home(), args.name)
    _report(args, journal, journal.fail([gap for gap in args.gaps if gap.strip()]))
    return 1


def _status(args: Namespace) -> int:
    journal = Journal.find(hermes.home(), args.name)
    _show(args, journal, journal.read())
    return 0


def _reset(args: Namespace) -> int:
    journal = Journal.find(hermes.home(), args.name)
    _show(args, journal, journal.reset())
    return 0


def _run(args: Namespace) -> int:
    journal = Journal.find(hermes.home(), args.name)
    return _report(args, journal, runner.run(journal, runner.fresh_hermes, local_shell, remark))


def _report(args: Namespace, journal: Journal, state: State) -> int:
    _show(args, journal, state)
    if state.status.startswith("stopped") and not args.json:
        say("The loop has stopped. Report the gaps; `loop reset` would start it afresh.")
    return 0 if state.status.startswith("done") else 1


def _show(args: Namespace, journal: Journal, state: State) -> None:
    if args.json:
        print_json(_as_json(journal, state))
    else:
        say(summary(journal.loop, state))


def _as_json(journal: Journal, state: State) -> dict[str, object]:
    return {"loop": journal.loop.name, "max_attempts": journal.loop.max_attempts, **asdict(state)}


def _keep_rate(args: Namespace) -> int:
    rates, unreadable = keeprate.rates(hermes.home())
    if args.json:
        print_json({"workflows": [asdict(rate) for rate in rates], "unreadable_lines": unreadable})
    else:
        say("\n".join(keeprate.render(rates)))
        if unreadable:
            remark(f"Skipped {unreadable} unreadable line(s).")
    return 2 if args.strict and any(rate.flagged for rate in rates) else 0


def _classify(args: Namespace) -> int:
    from ..loops.auto.shapes import read_prompt  # Its many patterns are slow to compile.

    reading = read_prompt(sys.stdin.read() if args.text == ["-"] else " ".join(args.text))
    shape = reading.shape
    cap = (reading.cap or current_settings().loops.max_attempts) if shape.loops else None
    checks = reading.checks if shape.loops else ()
    if args.json:
        print_json({"shape": shape.value, "cap": cap, "checks": checks, "ambiguous": reading.ambiguous})
        return 0
    say(f"{shape.value}, cap {cap}" if cap else shape.value)
    for check in checks:
        say(f"check: {check}")
    if reading.ambiguous:
        remark("The wording is ambiguous: in a conversation, one model call would decide.")
    return 0
