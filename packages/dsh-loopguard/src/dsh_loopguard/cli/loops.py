"""`loop`, `keep-rate` and `classify`."""

import math
import shlex
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from .._common.console import print_json, remark, say
from ..errors import LoopguardError
from ..host import hermes, terminal
from ..loops import keeprate
from ..loops.auto.task import unfinished_tasks
from ..loops.loop import listing, parse_loop
from ..loops.loop.attempt import Budget
from ..loops.loop.journal import Journal
from ..loops.loop.runner import Runner
from ..loops.loop.state import PENDING, Result, State, brief, summary
from ..settings import current_settings
from .arguments import Handler, add_command, add_definition_commands, add_project_flag, amount, count
from .places import refuse_to_agents

_NAME = "a name in $HERMES_HOME/loops/, or a path"


def add_commands(commands: Any) -> None:
    actions = add_definition_commands(commands, "loop", "repeat work until its checks pass, with a hard stop")

    def action(name: str, run: Handler, summary: str) -> ArgumentParser:
        parser = add_command(actions, name, run, summary)
        parser.add_argument("name", metavar="NAME", help=_NAME)
        add_project_flag(parser)
        return parser

    action("tick", _tick, "begin an attempt, and print its brief")
    action("pass", partial(_finish, "pass"), "end the loop, if the checks pass")
    action("fail", _fail, "record the attempt's gaps").add_argument("gaps", nargs="*", metavar="GAP")
    action("nochange", partial(_finish, "nochange"), "like pass, when there was nothing to do")
    action("status", _status, "print the loop's state")
    action("reset", _reset, "start the loop afresh")
    _add_run_arguments(
        add_command(actions, "run", _run, "give each attempt to a fresh Hermes, until the loop ends")
    )
    add_command(actions, "list", _list, "list the loops of every project")
    rate = add_command(commands, "keep-rate", _keep_rate, "show each workflow's share of kept outputs")
    rate.add_argument("--strict", action="store_true", help="exit 2 if any is under 50%%")
    classify = add_command(commands, "classify", _classify, "print the shape that a prompt would get")
    classify.add_argument("text", nargs="+", metavar="TEXT", help="the prompt, or - to read standard input")


def _add_run_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME", help=_NAME)
    add("--goal", metavar="TEXT", help="what to achieve, in place of NAME")
    add("--check", action="append", metavar="CMD", help="with --goal: a command that must exit 0; repeatable")
    add("--protect", action="append", metavar="GLOB", help="with --goal: files not to change; repeatable")
    add("--max-attempts", type=count, metavar="N", help="the cap (the definition's, or 3)")
    add("--model", default="", help="the model for each attempt (the profile's)")
    seconds, tokens = (
        amount({"s": 1, "m": 60, "h": 3_600}, "90s, 30m or 8h"),
        amount({"k": 10**3, "m": 10**6}, "50000, 500k or 2M"),
    )
    add(
        "--max-time", type=seconds, default=math.inf, metavar="TIME", help="stop after this long, such as 30m"
    )
    add("--max-tokens", type=tokens, default=math.inf, metavar="N", help="stop after this many, such as 2M")
    add_project_flag(parser)


def _tick(args: Namespace) -> int:
    journal = Journal.find(hermes.home(), args.name, args.place)
    state = journal.tick(args.place.shell)
    if state.status != PENDING:
        return _report(args, journal, state)
    if warning := journal.warning():
        remark(warning)
    name, command = shlex.quote(args.name), shlex.join(terminal.our_command())
    # An agent may have changed its folder by then, and another folder is another loop.
    here = f"--project {shlex.quote(args.place.folder)}"
    ending = (
        f"End this attempt with `{command} loop pass {name} {here}`, "
        f"or `fail {name} GAP… {here}` or `nochange {name} {here}`."
    )
    text = f"{brief(journal.loop, state)}\n\n{ending}"
    if args.json:
        print_json(_as_json(journal, state) | {"brief": text})
    else:
        say(text)
    return 0


def _finish(result: Result, args: Namespace) -> int:
    journal = Journal.find(hermes.home(), args.name, args.place)
    before = journal.read()
    if journal.loop.protect and before.status == PENDING and not before.run:
        remark("`protect` has no earlier record to compare with. Run `loop tick` before the work.")
    return _report(args, journal, journal.finish(result, args.place.shell))


def _fail(args: Namespace) -> int:
    journal = Journal.find(hermes.home(), args.name, args.place)
    _report(
        args, journal, journal.finish("fail", args.place.shell, [gap for gap in args.gaps if gap.strip()])
    )
    return 1


def _status(args: Namespace) -> int:
    journal = Journal.find(hermes.home(), args.name, args.place, to_change=False)
    _show(args, journal, journal.read())
    return 0


def _reset(args: Namespace) -> int:
    journal = Journal.find(hermes.home(), args.name, args.place)
    _show(args, journal, journal.reset())
    return 0


def _run(args: Namespace) -> int:
    refuse_to_agents(
        args.place, "loop run", "To make the attempts yourself, use `loop tick` and `loop pass`."
    )
    journal = _journal_to_run(args)
    if journal.read().is_done and not journal.loop.checks:
        remark("This loop ended earlier, and has no checks to run again. `loop reset` starts it afresh.")
    runner = Runner(journal, args.place.shell, remark, args.model, Budget(args.max_time, args.max_tokens))
    return _report(args, journal, runner.run())


def _journal_to_run(args: Namespace) -> Journal:
    if args.name and not (args.goal or args.check or args.protect):
        journal = Journal.find(hermes.home(), args.name, args.place)
        return replace(
            journal, loop=replace(journal.loop, max_attempts=args.max_attempts or journal.loop.max_attempts)
        )
    if args.name or not args.goal:
        raise LoopguardError("LOOPGUARD_BAD_ARGS", "Give either a NAME, or --goal TEXT with its --check CMD.")
    written = {
        "goal": args.goal,
        "checks": args.check,
        "protect": args.protect,
        "max_attempts": args.max_attempts,
    }
    journal = Journal.without_file(hermes.home(), parse_loop(written, "", "The command line"), args.place)
    # To type it all again is to ask for another try, but not to accept a change to a protected file.
    state = journal.read()
    may_try_again = state.status.startswith("stopped") and not journal.protection_gaps()
    if may_try_again or (state.is_done and not journal.loop.checks):
        journal.reset()
    return journal


def _list(args: Namespace) -> int:
    rows = list(listing.rows(hermes.home())) + [
        listing.Row(
            f"auto:{task.id}",
            task.status,
            min(task.attempt, task.cap),
            conversation=task.conversation or None,
        )
        for task in unfinished_tasks(hermes.home())
    ]
    if args.json:
        print_json({"loops": [asdict(row) for row in rows]})
        return 0
    table = [("loop", "status", "attempt", "last attempt", "where")] + [
        (row.loop, row.status, str(row.attempt), row.ts or "-", row.project or row.conversation or "-")
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in table]
    say(
        "\n".join(lines) if rows else "There are no loops. Start one with `loop run --goal TEXT --check CMD`."
    )
    return 0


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
        found = {"shape": shape.value, "cap": cap, "checks": checks, "ambiguous": reading.ambiguous}
        print_json(found | ({"durable": True} if reading.durable else {}))
        return 0
    say(f"{shape.value}, cap {cap}" if cap else shape.value)
    if reading.durable:
        say("durable: on the Kanban board")
    for check in checks:
        say(f"check: {check}")
    if reading.ambiguous:
        remark("The wording is ambiguous: in a conversation, one model call would decide.")
    return 0
