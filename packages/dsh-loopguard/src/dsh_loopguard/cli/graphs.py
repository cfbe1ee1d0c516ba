"""`graph`."""

import gc
import shlex
from argparse import ArgumentParser, Namespace
from textwrap import indent
from typing import Any

from .._common.console import print_json, say
from ..errors import LoopguardError
from ..host import delegation, hermes, terminal
from ..loops.graph import briefs, kanban, parse_graph, progress
from ..loops.graph.definition import Node
from ..loops.graph.layout import Layout
from .arguments import Handler, add_command, add_definition_commands, add_project_flag
from .places import refuse_to_agents, refuse_to_nodes


def add_commands(commands: Any) -> None:
    actions = add_definition_commands(
        commands, "graph", "fan work out to subagents, and validate their handoffs"
    )

    def action(name: str, run: Handler, summary: str) -> ArgumentParser:
        parser = add_command(actions, name, run, summary)
        parser.add_argument("file", metavar="FILE", help="a path, or a name in $HERMES_HOME/graphs/")
        add_project_flag(parser)
        return parser

    plan = action("plan", _plan, "validate the graph, and draw its waves")
    plan.add_argument("--mermaid", action="store_true", help="print a Mermaid flowchart")
    action("run", _run, "print a JSON manifest for a parent agent to execute")
    advance = action("advance", _advance, "validate handoffs, run reducers, and print the next batch as JSON")
    advance.add_argument("--node", metavar="ID", help="hand off this node only; exit 0 if it is accepted")
    submit = action("submit", _submit, "put the graph on Hermes' Kanban board")
    submit.add_argument("--assignee", required=True, metavar="PROFILE", help="the profile that does the work")
    action("status", _status, "print where each node stands, without running anything")
    action("reset", _reset, "set the outputs aside, and start the graph afresh")


def _plan(args: Namespace) -> int:
    layout = _layout(args, to_change=False)
    if args.json and args.mermaid:
        raise LoopguardError("LOOPGUARD_BAD_ARGS", "Give --json or --mermaid, not both.")
    if args.json:
        print_json(briefs.plan_as_json(layout))
    else:
        say("\n".join((briefs.plan_as_mermaid if args.mermaid else briefs.plan_as_text)(layout.graph)))
    return 0


def _run(args: Namespace) -> int:
    layout = _layout(args)
    progress.make_folders(layout)
    progress.open_to_workers(layout)
    print_json(briefs.manifest(layout, _advance_command(args), delegation.batch_size()))
    return 0


def _step_for(batch: list[Node], reducers: list[Node]) -> str:
    if not batch and not reducers:
        return "A reducer failed. Mend its command and run this again, or report the failure."
    first = "Do each of reduce_tasks yourself, as code. " if reducers else ""
    if not batch:
        return f"{first}Then run this again."
    return (
        f"{first}Call delegate_task with delegate_tasks as `tasks`, wait for the results, and run this again."
    )


def _advance(args: Namespace) -> int:
    layout = _layout(args)
    now = progress.advance(layout, args.place.shell, args.node)
    offered = () if args.node else now.ready
    batch = [node for node in offered if not node.is_left_to_parent][: delegation.batch_size()]
    reducers = [node for node in offered if node.is_left_to_parent]
    if now.done:
        status, step = "done", "The graph is done."
    elif len(now.finished) == len(layout.graph.nodes):
        status, step = (
            "rejected",
            "Every node has finished, but a check fails now. Mend the cause, or use `graph reset`.",
        )
    elif args.node in now.finished:
        status, step = "accepted", "The handoff is accepted."
    elif args.node:
        status, step = "rejected", "Write what is missing, mend what is rejected, and run this again."
        if layout.inbox:
            step += f" The file to write is {layout.handoff(layout.graph.nodes[args.node])}."
    else:
        status = "rejected" if now.rejected else "ready"
        step = _step_for(batch, reducers)
    shown = layout.graph.nodes.values() if now.done else now.ready if args.node else [*batch, *reducers]

    def tasks(nodes: list[Node]) -> list[dict[str, str]]:
        return [briefs.delegate_task(layout, node, now.rejected.get(node.id, ())) for node in nodes]

    print_json(
        {
            "workflow": layout.graph.name,
            "status": status,
            "next": step,
            "finished": len(now.finished),
            "total": len(layout.graph.nodes),
            "restored": now.restored,
            "rejected": now.rejected,
            "nodes": [node.id for node in batch],
            "delegate_tasks": tasks(batch),
            "reduce_tasks": tasks(reducers),
            "outputs": {node.id: layout.output(node) for node in shown},
        }
    )
    return 1 if status == "rejected" or (now.restored and not args.node) else 0


def _status(args: Namespace) -> int:
    layout = _layout(args, to_change=False)
    graph, ledger = layout.graph, progress.read_ledger(layout)
    nodes = {node.id: ledger.standing(node) for node in graph.in_order()}
    finished = sum(standing == "finished" for standing in nodes.values())
    rejected = {name: ledger.reasons[name] for name in nodes if nodes[name] == "rejected"}
    status = "done" if finished == len(nodes) else "rejected" if rejected else "ready"
    if args.json:
        head = {"workflow": graph.name, "status": status, "output_dir": str(layout.folder)}
        print_json(head | {"finished": finished, "total": len(nodes), "nodes": nodes, "rejected": rejected})
        return 0
    say(f"{graph.name}: {status}, {finished} of {len(nodes)} node(s) finished, in {layout.folder}")
    width = max(map(len, nodes))
    for name, standing in nodes.items():
        say(f"  {name:<{width}}  {standing}")
        for reason in rejected.get(name, ()):
            say(indent(reason, "    "))
    return 0


def _submit(args: Namespace) -> int:
    refuse_to_agents(args.place, "graph submit", "To run it with subagents, use `graph advance`.")
    layout = _layout(args)
    cards = kanban.submit(layout, _advance_command(args), args.assignee)
    if args.json:
        print_json({"workflow": layout.graph.name, "tasks": cards})
    else:
        say(f"{layout.graph.name}: {len(cards)} card(s) on the board. Watch them with `hermes kanban list`.")
        for node, card in cards.items():
            say(f"  {card}  {node}")
    return 0


def _reset(args: Namespace) -> int:
    layout = _layout(args)
    refuse_to_nodes(layout, "graph reset")
    archive = progress.reset(layout)
    if args.json:
        print_json({"workflow": layout.graph.name, "archive": archive and str(archive)})
    else:
        say(
            f"{layout.graph.name} starts afresh." + (f" Its old outputs are in {archive}." if archive else "")
        )
    return 0


def _layout(args: Namespace, *, to_change: bool = True) -> Layout:
    gc.set_threshold(1_000_000)  # Collecting slows the loading of a large graph, and frees nothing.
    library = hermes.home().absolute() / "graphs"
    path = args.place.find_definition(args.file, library)
    graph = parse_graph(args.place.read_definition(path, library), path)
    return Layout.in_project(hermes.home(), graph, path, args.place, to_change=to_change)


def _advance_command(args: Namespace) -> str:
    """It advances this graph from any profile and any folder."""
    home = hermes.home().absolute()
    words = [
        *terminal.our_command(),
        "graph",
        "advance",
        str(args.place.find_definition(args.file, home / "graphs")),
    ]
    return f"HERMES_HOME={shlex.quote(str(home))} {shlex.join([*words, '--project', args.place.folder])}"
