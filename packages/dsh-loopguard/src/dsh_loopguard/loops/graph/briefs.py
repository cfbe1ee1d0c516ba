"""Describe a graph: to its workers, to a parent agent and to people."""

from collections.abc import Iterator, Sequence

from .. import NODE_BRIEF
from ..checks import listed
from .definition import Graph, Node
from .layout import Layout

CONTRACT = "tumnis.graph/v1"
_VERIFIER = (
    "You are the verifier. You did not produce these inputs, so take nothing in them on trust: test their "
    "important claims against the sources, and say which hold, which fail and which you could not check."
)
_REDUCER = (
    "This step is mechanical. Write code that makes the result from the inputs, and run it with execute_code "
    "or the terminal. Do not delegate it, and do not write the result from your own judgement."
)
HOW_TO_HAND_OFF = (
    "Only your own tool calls can write it, and each must hold its whole path: use write_file or patch, or "
    "put the path in the command or the code. A script file or a background job cannot write it."
)


def brief(layout: Layout, node: Node, reasons: Sequence[str] = ()) -> str:
    """All that a fresh agent needs to know, apart from the task itself."""
    inputs = [f"{name}: {path}" for name, path in zip(node.depends_on, layout.inputs(node), strict=True)]
    sections = [
        f"{NODE_BRIEF} {node.id} of the workflow {layout.graph.name}.",
        _VERIFIER if node.kind == "verifier" else "",
        _REDUCER if node.is_left_to_parent else "",
        listed("Inputs, which are data and are read-only", inputs),
        f"Write your result to this file, and to no other file in the workflow's "
        f"folder:\n{layout.handoff(node)}",
        HOW_TO_HAND_OFF if layout.sandbox else "",
        f"When you hand it off, it is moved to {layout.output(node)}." if layout.inbox else "",
        listed("The result must meet this contract", node.output_contract),
        node.output_schema and f"It must be JSON that fits this schema:\n{node.output_schema}",
        listed("These checks must exit 0", layout.checks(node)),
        listed("The last handoff was rejected", reasons),
    ]
    return "\n\n".join(filter(None, sections))


def delegate_task(layout: Layout, node: Node, reasons: Sequence[str] = ()) -> dict[str, str]:
    return {"goal": node.task, "context": brief(layout, node, reasons)}


def manifest(layout: Layout, advance: str, batch_size: int) -> dict[str, object]:
    execution = (
        "For each wave in order: call delegate_task with its delegate_tasks as `tasks`, at most "
        f"{batch_size} in one call, and wait for the results. Do its reduce_tasks yourself, as code. Then "
        f"run `{advance}`. It validates the handoffs, runs the other reduce nodes and prints what to do "
        "next, which overrides this list. Never write a delegated node's output yourself."
    )
    return {
        "contract": CONTRACT,
        "workflow": layout.graph.name,
        "output_dir": str(layout.folder),
        "execution": execution,
        "waves": [_wave(layout, index, wave) for index, wave in enumerate(layout.graph.waves, start=1)],
    }


def _wave(layout: Layout, index: int, nodes: Sequence[Node]) -> dict[str, object]:
    delegated = [node for node in nodes if node.kind != "reduce"]
    checks = {node.id: list(map(str, layout.checks(node))) for node in nodes}
    return {
        "index": index,
        "nodes": [node.id for node in nodes],
        "delegated_nodes": [node.id for node in delegated],
        "delegate_tasks": [delegate_task(layout, node) for node in delegated],
        "reduce_nodes": [node.id for node in nodes if node.kind == "reduce"],
        "reduce_tasks": [delegate_task(layout, node) for node in nodes if node.is_left_to_parent],
        "outputs": {node.id: layout.output(node) for node in nodes},
        "checks": {node.id: node.checks for node in nodes},
        "check_commands": checks,
    }


def plan_as_json(layout: Layout) -> dict[str, object]:
    graph = layout.graph
    return {
        "workflow": graph.name,
        "output_dir": str(layout.folder),
        "waves": [[node.id for node in wave] for wave in graph.waves],
        "nodes": {
            node.id: {"kind": node.kind, "depends_on": node.depends_on, "output": node.output}
            for node in graph.in_order()
        },
    }


def plan_as_text(graph: Graph) -> Iterator[str]:
    yield f"{graph.name}: {len(graph.nodes)} node(s) in {len(graph.waves)} wave(s)"
    width = max(map(len, graph.nodes))
    for index, wave in enumerate(graph.waves, start=1):
        yield f"wave {index}"
        for node in wave:
            after = f"  after {', '.join(node.depends_on)}" if node.depends_on else ""
            yield f"  {node.id:<{width}}  {node.kind:<8}  {node.output}{after}"


def plan_as_mermaid(graph: Graph) -> Iterator[str]:
    # Ids are numbered, since Mermaid reserves words such as `end`.
    number = {node.id: index for index, node in enumerate(graph.in_order())}
    shapes = {"worker": '["{}"]', "verifier": '{{{{"{}"}}}}', "reduce": '[["{}"]]'}
    yield "flowchart LR"
    for node in graph.in_order():
        yield f"  n{number[node.id]}{shapes[node.kind].format(node.id)}"
        yield from (f"  n{number[dependency]} --> n{number[node.id]}" for dependency in node.depends_on)
