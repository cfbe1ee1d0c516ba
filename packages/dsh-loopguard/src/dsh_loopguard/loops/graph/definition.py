"""Check a workflow, and sort its nodes into waves. No I/O."""

import posixpath
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Annotated, Any, Literal

from ..._common.validation import Expect, as_word, check_value
from ..definitions import Name, Text, Texts, read_fields, refusal, refuse
from .schema import parse_schema

MAX_NODES = 50_000
_ENOUGH_PROBLEMS = 11


@dataclass(frozen=True, slots=True)
class Node:
    """A ledger stores a digest of these fields, in this order. See `progress._definition_digest`."""

    id: str
    output: str
    """Relative to the graph's state folder."""
    task: str = ""
    kind: str = "worker"
    depends_on: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    output_contract: tuple[str, ...] = ()
    output_schema: str = ""
    """As JSON text."""
    command: str = ""

    @property
    def is_left_to_parent(self) -> bool:
        """A reducer with only a task. The parent agent writes the code for it, and runs that."""
        return self.kind == "reduce" and not self.command


@dataclass(frozen=True, slots=True)
class Graph:
    name: str
    nodes: Mapping[str, Node]
    waves: Sequence[Sequence[Node]]
    """Each node stands in the first wave that comes after all its dependencies."""

    def in_order(self) -> Iterator[Node]:
        return (node for wave in self.waves for node in wave)


def _output(text: str) -> str:
    written = text.strip().replace("\\", "/")
    if written.startswith(("/", "~", "$")) or written[1:3] == ":/":
        raise ValueError("relative to the graph's state folder: an absolute path is not allowed")
    path = posixpath.normpath(written)
    if path.split("/")[0] in (".", ".."):
        raise ValueError("a file that is not outside the graph's state folder")
    if written.endswith("/") or not path.isprintable() or len(path.encode()) > 200:
        raise ValueError("a file's name of at most 200 bytes, on one line")
    return path


def _ids(value: object) -> object:
    return value.split(",") if isinstance(value, str) else value


@dataclass(frozen=True, slots=True)
class _WrittenNode:
    task: Text = ""
    output: Annotated[str, Expect("a file's name", after=_output)] = ""
    depends_on: Annotated[
        Texts, Expect("a list of ids", before=_ids, after=lambda ids: (*dict.fromkeys(ids),))
    ] = ()
    checks: Texts = ()
    kind: Annotated[
        Literal["worker", "verifier", "reduce"], Expect("worker, verifier or reduce", before=as_word)
    ] = "worker"
    output_contract: Texts = ()
    output_schema: Annotated[Any, Expect("a JSON Schema", after=parse_schema)] = ""
    command: Text = ""


@dataclass(frozen=True, slots=True)
class _WrittenGraph:
    nodes: Annotated[
        dict[str, Any],
        Expect(
            f"a mapping from id to node, with 1 to {MAX_NODES:,} nodes", min_length=1, max_length=MAX_NODES
        ),
    ]
    workflow: Name = ""
    description: Text = ""


def parse_graph(raw: object, source: object) -> Graph:
    top, problems = read_fields(_WrittenGraph, raw, "graph")
    refuse(source, problems)
    parsed = [_parse_node(node_id, raw_node, problems) for node_id, raw_node in top["nodes"].items()]
    refuse(source, problems)
    nodes = {node.id: node for node in parsed}
    problems += islice(_unknown_dependencies(nodes), _ENOUGH_PROBLEMS)
    refuse(source, [*problems, *_shared_outputs(parsed)])
    try:
        return Graph(top.get("workflow") or _name_of_file(str(source)), nodes, _waves(nodes))
    except CycleError as error:
        ids = error.args[1]
        shown = ids if len(ids) <= 20 else [*ids[:10], "…", *ids[-9:]]
        raise refusal(source, [f"there is a cycle: {' -> '.join(shown)}. Remove one dependency."]) from None


def _name_of_file(path: str) -> str:
    """Up to its first dot, as `graph-runner.py` has it, so that the outputs go to the same folder."""
    stem = posixpath.basename(path).lstrip(".").partition(".")[0]
    return re.sub(r"[^\w -]+", "-", unicodedata.normalize("NFC", stem))[:80].strip(" -") or "graph"


def _parse_node(node_id: str, raw: object, problems: list[str]) -> Node:
    where = f"nodes.{node_id:.80}"
    values, found = read_fields(_WrittenNode, raw, where)
    reduces = values.get("kind") == "reduce"
    if not (reduces or found or "task" in values):
        found.append(f"{where}.task is required.")
    values.setdefault("output", f"{node_id}.json" if "output_schema" in values else f"{node_id}.md")
    node = Node(node_id, **values)
    try:
        check_value(Name, node_id, "A node's id")
    except ValueError as wrong:
        found.append(str(wrong))
    if reduces and not (node.command or node.task or found):
        found.append(f"{where} is a reducer: give it a `command`, or a `task` for the parent agent.")
    if node.command and not reduces:
        found.append(
            f"{where} has a `command`, which only a reducer runs. Add `kind: reduce`, or use `checks`."
        )
    if node.kind == "verifier" and not node.depends_on:
        found.append(f"{where} is a verifier with nothing to verify: give it `depends_on`.")
    problems += found
    return node


def _unknown_dependencies(nodes: Mapping[str, Node]) -> Iterator[str]:
    for node in nodes.values():
        for dependency in node.depends_on:
            if dependency not in nodes:
                close = get_close_matches(dependency, list(islice(nodes, 1_000)), n=1)
                fix = f"Did you mean {close[0]}?" if close else "Add that node, or remove the dependency."
                yield f"nodes.{node.id} has the unknown dependency {dependency!r:.90}. {fix}"


def _shared_outputs(nodes: Sequence[Node]) -> Iterator[str]:
    owners: dict[str, Node] = {}
    for node in nodes:
        # Some file systems take names that differ in case, or in how an accent is encoded, for one.
        owner = owners.setdefault(unicodedata.normalize("NFC", node.output).casefold(), node)
        if owner is not node:
            yield f"The output {node.output!r} is shared by {owner.id} and {node.id}. Give each its own."
    for path, node in owners.items():
        while path := path.rpartition("/")[0]:
            if path in owners:
                yield f"The output of {owners[path].id} is shared with {node.id}, which needs it as a folder."


def _waves(nodes: Mapping[str, Node]) -> list[list[Node]]:
    position = {node_id: index for index, node_id in enumerate(nodes)}
    sorter = TopologicalSorter({node.id: node.depends_on for node in nodes.values()})
    sorter.prepare()
    waves = []
    while ready := sorter.get_ready():
        waves.append([nodes[node_id] for node_id in sorted(ready, key=position.__getitem__)])
        sorter.done(*ready)
    return waves
