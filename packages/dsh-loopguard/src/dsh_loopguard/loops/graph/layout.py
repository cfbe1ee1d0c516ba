"""Where a graph's files are, and how its commands are told of them."""

import hashlib
import shlex
from dataclasses import dataclass
from pathlib import Path

from ...host.terminal import write_roots
from ..checks import Command
from ..owners import Owner, claim, key_for
from .definition import Graph, Node
from .placeholders import fill

_NUMBERED_INPUTS = 100


@dataclass(frozen=True, slots=True)
class Layout:
    """A graph, and the folder that its outputs go to."""

    graph: Graph
    folder: Path
    inbox: Path | None = None
    """Where workers write, if Hermes does not let them write in `folder`."""

    @classmethod
    def under(cls, home: Path, graph: Graph, key: str = "") -> "Layout":
        folder, roots = _state_folder(home) / (key or graph.name), write_roots()
        if not roots or any(map(folder.resolve().is_relative_to, roots)):
            return cls(graph, folder)
        return cls(
            graph, folder, roots[0] / f".dsh-handoffs-{hashlib.sha256(bytes(folder)).hexdigest()[:12]}"
        )

    @classmethod
    def in_this_project(cls, home: Path, graph: Graph, definition: Path, *, to_change: bool) -> "Layout":
        owner = Owner.here(home, graph.name, definition)
        return cls.under(home, graph, (claim if to_change else key_for)(_state_folder(home), owner))

    def beside(self, suffix: str) -> Path:
        """Our own files are outside the outputs' folder, so that no output can collide with them."""
        return self.folder.with_name(f".{self.folder.name}{suffix}")

    def output(self, node: Node) -> str:
        return f"{self.folder}/{node.output}"

    def handoff(self, node: Node) -> str:
        """The file that the node's worker writes."""
        return f"{self.inbox or self.folder}/{node.output}"

    def inputs(self, node: Node) -> list[str]:
        return [self.output(self.graph.nodes[dependency]) for dependency in node.depends_on]

    def input_list(self, node: Node) -> Path:
        return self.beside(".inputs") / node.id

    def checks(self, node: Node) -> list[Command]:
        return [self._command(check, node) for check in node.checks]

    def reducer(self, node: Node) -> Command:
        """A command that does not name its output prints it."""
        command = self._command(node.command, node)
        if names_its_output(node.command):
            return command
        return Command(f"({command.text}\n) > {shlex.quote(self.output(node))}", command.variables)

    def _command(self, text: str, node: Node) -> Command:
        inputs = self.inputs(node)
        variables = {"DSH_OUTPUT": self.output(node), "DSH_INPUTS_FILE": str(self.input_list(node))}
        variables |= {f"DSH_INPUT_{n}": path for n, path in enumerate(inputs[:_NUMBERED_INPUTS], start=1)}
        return Command(fill(text, self.output(node), inputs), variables)


def names_its_output(command: str) -> bool:
    return "{output}" in command or "DSH_OUTPUT" in command


def _state_folder(home: Path) -> Path:
    return home.absolute() / "state" / "graphs"
