"""What `loop`, `graph`, `keep-rate` and `classify` do, and what they print."""

import json
import os
import shlex
import sys
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from .. import host
from ..errors import LoopguardError
from ..loops import keeprate
from ..loops.auto.shapes import read_prompt
from ..loops.checks import local_shell
from ..loops.definitions import find_definition
from ..loops.graph import briefs, kanban, progress
from ..loops.graph.briefs import Layout
from ..loops.graph.definition import parse_graph
from ..loops.loop import runner
from ..loops.loop.definition import PENDING, State, brief, summary
from ..loops.loop.journal import Journal
from ..loops.yamlfile import read_yaml
from ..settings import read_settings


def loop_tick(args: Namespace) -> int:
    journal = _journal(args)
    state = journal.tick()
    if state.status != PENDING:
        return _report(journal, state)
    name = shlex.quote(args.name)
    print(brief(journal.loop, state))
    print(
        f"\nEnd this attempt with `{_our_command()} loop pass {name}`, or `fail {name} GAP…` or `nochange "
        f"{name}`."
    )
    return 0


def loop_finish(args: Namespace) -> int:
    journal = _journal(args)
    return _report(journal, journal.finish(args.result, local_shell))


def loop_fail(args: Namespace) -> int:
    journal = _journal(args)
    _report(journal, journal.fail([gap for gap in args.gaps if gap.strip()]))
    return 1


def loop_status(args: Namespace) -> int:
    journal = _journal(args)
    state, loop = journal.read(), journal.loop
    if args.json:
        _print_json({"loop": loop.name, "max_attempts": loop.max_attempts, **asdict(state)})
    else:
        print(summary(loop, state))
    return 0


def loop_reset(args: Namespace) -> int:
    journal = _journal(args)
    print(summary(journal.loop, journal.reset()))
    return 0


def loop_run(args: Namespace) -> int:
    journal = _journal(args)
    state = runner.run(journal, runner.fresh_hermes, local_shell, lambda line: print(line, file=sys.stderr))
    return _report(journal, state)


def _journal(args: Namespace) -> Journal:
    return Journal.find(host.hermes_home(), args.name)


def _report(journal: Journal, state: State) -> int:
    print(summary(journal.loop, state))
    if state.status.startswith("stopped"):
        print("The loop has stopped. Report the gaps; `loop reset` would start it afresh.")
    return 0 if state.status.startswith("done") else 1


def graph_plan(args: Namespace) -> int:
    layout, _ = _layout(args)
    if args.json:
        _print_json(briefs.plan_as_json(layout))
    else:
        print("\n".join((briefs.plan_as_mermaid if args.mermaid else briefs.plan_as_text)(layout.graph)))
    return 0


def graph_run(args: Namespace) -> int:
    layout, advance = _layout(args)
    progress.make_folders(layout)
    _print_json(briefs.manifest(layout, advance, host.delegation_limit()))
    return 0


def graph_advance(args: Namespace) -> int:
    layout, _ = _layout(args)
    now = progress.advance(layout, local_shell, args.node)
    batch = [] if args.node else now.ready[: host.delegation_limit()]
    if now.done:
        status, step = "done", "The graph is done."
    elif args.node in now.finished:
        status, step = "accepted", "The handoff is accepted."
    elif args.node:
        status, step = "rejected", "Write what is missing, mend what is rejected, and run this again."
    else:
        status = "rejected" if now.rejected else "ready"
        step = (
            "Call delegate_task with delegate_tasks as `tasks`, wait for the results, and run this again."
            if batch
            else "A reducer failed. Mend its command and run this again, or report the failure."
        )
    shown = layout.graph.nodes.values() if now.done else now.ready if args.node else batch
    _print_json(
        {
            "workflow": layout.graph.name,
            "status": status,
            "next": step,
            "finished": len(now.finished),
            "total": len(layout.graph.nodes),
            "restored": now.restored,
            "rejected": now.rejected,
            "nodes": [node.id for node in batch],
            "delegate_tasks": [
                briefs.delegate_task(layout, node, now.rejected.get(node.id, ())) for node in batch
            ],
            "outputs": {node.id: layout.output(node) for node in shown},
        }
    )
    return 1 if status == "rejected" or (now.restored and not args.node) else 0


def graph_submit(args: Namespace) -> int:
    layout, advance = _layout(args)
    cards = kanban.submit(layout, advance, args.assignee)
    if args.json:
        _print_json({"workflow": layout.graph.name, "tasks": cards})
    else:
        print(
            f"{layout.graph.name}: {len(cards)} card(s) on the board. Watch them with `hermes kanban list`."
        )
        for node, card in cards.items():
            print(f"  {card}  {node}")
    return 0


def graph_reset(args: Namespace) -> int:
    layout, _ = _layout(args)
    archive = progress.reset(layout)
    print(f"{layout.graph.name} starts afresh." + (f" Its old outputs are in {archive}." if archive else ""))
    return 0


def _layout(args: Namespace) -> tuple[Layout, str]:
    """With the command that advances this graph from any profile."""
    home = host.hermes_home().absolute()
    path = find_definition(args.file, home / "graphs")
    advance = f"HERMES_HOME={shlex.quote(str(home))} {_our_command()} graph advance {shlex.quote(str(path))}"
    return Layout.under(home, parse_graph(read_yaml(path), path)), advance


def _our_command() -> str:
    """Hermes' environment is often not on the PATH of the agent's shell."""
    try:
        return shlex.quote(host.program("dsh-loopguard"))
    except LoopguardError:  # A directory plugin has no command of its own.
        return f"{shlex.quote(str(Path(sys.executable).with_name('hermes')))} dsh-loopguard"


def keep_rate(args: Namespace) -> int:
    rates, unreadable = keeprate.rates(host.hermes_home())
    if args.json:
        _print_json({"workflows": [asdict(rate) for rate in rates], "unreadable_lines": unreadable})
    else:
        print("\n".join(keeprate.render(rates)))
        if unreadable:
            print(f"Skipped {unreadable} unreadable line(s).", file=sys.stderr)
    return 2 if args.strict and any(rate.flagged for rate in rates) else 0


def classify(args: Namespace) -> int:
    reading = read_prompt(sys.stdin.read() if args.text == ["-"] else " ".join(args.text))
    cap = reading.cap or read_settings(host.load_config(), os.environ).loops.max_attempts
    if args.json:
        shape = {"shape": reading.shape.value, "cap": cap if reading.shape.loops else None}
        _print_json(
            shape | {"checks": reading.checks if reading.shape.loops else (), "ambiguous": reading.ambiguous}
        )
        return 0
    print(f"{reading.shape.value}, cap {cap}" if reading.shape.loops else reading.shape.value)
    for check in reading.checks if reading.shape.loops else ():
        print(f"check: {check}")
    if reading.ambiguous:
        print("The wording is ambiguous: in a conversation, one model call would decide.", file=sys.stderr)
    return 0


def _print_json(value: object) -> None:
    print(json.dumps(value, ensure_ascii=False, indent=2 if sys.stdout.isatty() else None))
