"""Where a graph's files are, and how its commands are told of them."""

import hashlib
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from ...host.terminal import write_roots
from .. import INBOX_SUFFIX
from ..checks import Command
from ..owners import Owner, claim, key_for
from ..workplace import Confined, Workplace
from .definition import Graph, Node
from .placeholders import fill, links_folder

_NUMBERED_INPUTS = 100


@dataclass(frozen=True, slots=True)
class Layout:
    """A graph, and the folder that its outputs go to."""

    graph: Graph
    folder: Path
    inbox: Path | None = None
    """Where workers write, if Hermes does not let them write in `folder`."""
    sandbox: Confined | None = None
    """Where workers and commands run, if they are confined. Each node then has a folder in `inbox`."""

    @classmethod
    def under(cls, home: Path, graph: Graph, place: Workplace, key: str = "") -> "Layout":
        folder, roots = state_folder(home) / (key or graph.name), write_roots()
        if isinstance(place, Confined):
            folder = folder.parent.resolve() / folder.name  # The sandbox opens no link for writing.
            return cls(graph, folder, folder.with_name(f".{folder.name}{INBOX_SUFFIX}"), place)
        if not roots or any(map(folder.resolve().is_relative_to, roots)):
            return cls(graph, folder)
        return cls(
            graph, folder, roots[0] / f".dsh-handoffs-{hashlib.sha256(bytes(folder)).hexdigest()[:12]}"
        )

    @classmethod
    def in_project(
        cls, home: Path, graph: Graph, definition: Path, place: Workplace, *, to_change: bool
    ) -> "Layout":
        owner = Owner.here(home, graph.name, definition, place.folder)
        return cls.under(home, graph, place, (claim if to_change else key_for)(state_folder(home), owner))

    def beside(self, suffix: str) -> Path:
        """Our own files are outside the outputs' folder, so that no output can collide with them."""
        return self.folder.with_name(f".{self.folder.name}{suffix}")

    def output(self, node: Node) -> str:
        return f"{self.folder}/{node.output}"

    def handoff(self, node: Node) -> str:
        """The file that the node's worker writes."""
        if self.sandbox:
            return f"{self.inbox}/{node.id}/{os.path.basename(node.output)}"
        return f"{self.inbox or self.folder}/{node.output}"

    def open(self, worker: str | None = None, running: Node | None = None) -> None:
        """Let the sandbox read the outputs and the handoffs, and write only that of a reducer about to run.

        `worker` is a node that hands off by itself. What is open for it stays so when another does.
        """
        if not (self.sandbox and self.inbox):
            return
        shown = [self.folder, self.inbox, self.beside(".inputs"), self.beside(".rejected")]
        inboxes = [Path(self.handoff(running)).parent] if running and running.command else []
        for folder in (*shown, *inboxes):
            folder.mkdir(parents=True, exist_ok=True)
        self.sandbox.keep_open(f"{self.folder}/{worker or ''}", [*shown, links_folder()], inboxes)

    def inputs(self, node: Node) -> list[str]:
        return [self.output(self.graph.nodes[dependency]) for dependency in node.depends_on]

    def input_list(self, node: Node) -> Path:
        return self.beside(".inputs") / node.id

    def checks(self, node: Node) -> list[Command]:
        return [self._command(check, node, self.output(node)) for check in node.checks]

    def reducer(self, node: Node) -> Command:
        """A command that does not name its output prints it."""
        output = self.handoff(node) if self.sandbox else self.output(node)
        command = self._command(node.command, node, output)
        if names_its_output(node.command):
            return command
        return Command(f"({command.text}\n) > {shlex.quote(output)}", command.variables)

    def _command(self, text: str, node: Node, output: str) -> Command:
        inputs = self.inputs(node)
        variables = {"DSH_OUTPUT": output, "DSH_INPUTS_FILE": str(self.input_list(node))}
        variables |= {f"DSH_INPUT_{n}": path for n, path in enumerate(inputs[:_NUMBERED_INPUTS], start=1)}
        return Command(fill(text, output, inputs), variables)


def names_its_output(command: str) -> bool:
    return "{output}" in command or "DSH_OUTPUT" in command


def state_folder(home: Path) -> Path:
    return home.absolute() / "state" / "graphs"
