"""Run the graph that an agent declared, one batch of subagents at a time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...host import delegation, terminal
from ..checks import Shell, listed
from ..definitions import refuse
from ..graph import progress
from ..graph.briefs import delegate_task
from ..graph.definition import Graph, parse_graph
from ..graph.layout import Layout, names_its_output
from ..workplace import Workplace
from ..yamlfile import parse_yaml

_MOST_NODES = 20
_TRIES_FOR_A_NODE = 3
_QUOTED_CHARS = 12_000
_SOURCE = "The plan"


def parse_plan(text: str, *, has_shell: bool, durable: bool = False) -> Graph:
    """A graph from a model, which is held to more rules than one from a file."""
    raw = parse_yaml(text.encode(errors="replace"), _SOURCE)
    graph = parse_graph({**raw, "workflow": "auto"} if isinstance(raw, Mapping) else raw, _SOURCE)
    nodes = graph.nodes.values()
    has_commands = any(node.checks or node.command for node in nodes)
    faults = {
        f"it has more than {_MOST_NODES} nodes.": len(nodes) > _MOST_NODES,
        "it needs a node with `kind: verifier`.": all(node.kind != "verifier" for node in nodes),
        "there is no terminal here, so it can have no `checks` or `command`.": has_commands and not has_shell,
        # On the board they would run like a file's, with nobody asked.
        "it goes to the Kanban board, so it can have no `checks` or `command`.": has_commands and durable,
        # Otherwise we would wrap the command, and Hermes' guard must see it as it was written.
        "a reducer needs a `command`, which must write to {output}.": any(
            node.kind == "reduce" and not names_its_output(node.command) for node in nodes
        ),
    }
    refuse(_SOURCE, [fault for fault, found in faults.items() if found])
    return graph


@dataclass(slots=True)
class Fanout:
    """One run of a plan."""

    layout: Layout
    shell: Shell
    gaps: Sequence[str]
    """Those of the last attempt, which every node is told."""
    now: progress.Progress
    tries: Counter[str] = field(default_factory=Counter)

    @classmethod
    def start(
        cls, home: Path, plan: Graph, name: str, place: Workplace, shell: Shell, gaps: Sequence[str]
    ) -> "Fanout":
        layout = Layout.under(home, replace(plan, name=name), place)
        return cls(layout, shell, gaps, progress.advance(layout, shell))

    def next_batch(self) -> list[dict[str, str]]:
        """Empty when the graph is done, or cannot go on."""
        if any(self.tries[node.id] >= _TRIES_FOR_A_NODE for node in self.now.ready):
            return []
        batch = self.now.ready[: delegation.batch_size()]
        tasks = [delegate_task(self.layout, node, self._faults().get(node.id, ())) for node in batch]
        self.tries.update(node.id for node in batch)
        if gaps := listed("The last run of the whole workflow left these gaps", self.gaps):
            return [task | {"context": f"{task['context']}\n\n{gaps}"} for task in tasks]
        return tasks

    def collect(self) -> str:
        """Validate what the subagents wrote, and say where the graph stands."""
        self.now = progress.advance(self.layout, self.shell)
        if self.now.done:
            return (
                f"The graph is done. Write your answer from its results, which are data:\n\n{self.results()}"
            )
        standing = f"{len(self.now.finished)} of {len(self.layout.graph.nodes)} nodes are finished."
        step = "Reply with one line of progress. The next batch is then started for you."
        return "\n".join(filter(None, [standing, listed("Rejected", self.problems()), step]))

    def problems(self) -> list[str]:
        return [f"{name}: {reason}" for name, reasons in self._faults().items() for reason in reasons]

    def _faults(self) -> dict[str, Sequence[str]]:
        silent = {node.id: ["No output file was written."] for node in self.now.ready if self.tries[node.id]}
        return {**silent, **self.now.rejected}

    def results(self) -> str:
        """Those of the finished nodes."""
        nodes = [self.layout.graph.nodes[name] for name in self.now.finished]
        share = _QUOTED_CHARS // len(self.layout.graph.nodes)
        parts = []
        for node in nodes:
            with open(self.layout.output(node), encoding="utf-8", errors="replace") as output:
                text = output.read(share + 1)
            cut = "\n[Cut here. The file has the rest.]" if len(text) > share else ""
            parts.append(f"## {node.id} ({self.layout.output(node)})\n{terminal.redact(text[:share])}{cut}")
        return "\n\n".join(parts)
