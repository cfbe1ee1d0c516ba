"""Find a name in the examples of a Python project, which doctest can run as tests."""

import ast
import builtins
import re
from collections.abc import Collection
from itertools import takewhile

from ...answers import Spot
from ...client.requests import Client
from ...project.code import DOCTEST_PROMPT, Code
from ...project.listing.tree import suffix, tree
from ...project.python_tree import PythonTree, bound_name

_DOCUMENTS = frozenset({".md", ".rst", ".txt"})
_LONGEST_EXAMPLE = 100


def is_document(path: str) -> bool:
    return suffix(path) in _DOCUMENTS


def in_text_examples(client: Client, name: str) -> list[Spot]:
    """In their code or their output. Where the project never speaks of doctest, they are only prose."""
    code = client.code
    if not code.matches("doctest") and not code.matches("doctests"):
        return []
    listing = tree(client.root, client.supervisor.workspace.repository, _DOCUMENTS).scan(client.deadline)
    paths = (path for path in listing.files if path not in listing.links)
    return [spot for spot in client.sources.search(paths, name) if example_up_to(code, spot)]


def uses_in_examples(code: Code, path: str, lines: range, name: str, packages: Collection[str]) -> set[Spot]:
    """Where the examples on these lines mean the `name` that one of the packages declares.

    Those in a docstring run with its module's names, and those in a document import theirs.
    Empty if they do not parse, or may give the name another meaning.
    """
    source, margins = [""] * lines.stop, dict[int, int]()
    for number in lines:
        prompt = re.match(DOCTEST_PROMPT, line := code.sources.line(path, number))
        if prompt and (">" in prompt[0] or number - 1 in margins):
            source[number], margins[number] = line[prompt.end() :], prompt.end()
    examples = PythonTree(path, source)
    found, imports = set[Spot](), list[Spot]()
    for node, spot in examples.spots.items():
        statement = examples.parents[node]
        if isinstance(node, ast.alias) and isinstance(statement, ast.ImportFrom) and node.name in (name, "*"):
            is_ours = (statement.module or "").partition(".")[0] in packages
            if not is_ours or (node.name == "*" and hasattr(builtins, name)):
                return set()
            if node.name == name:
                found.add(spot)
            if not node.asname:
                imports.append(spot)
        elif isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load):
            found.add(spot)
    others = (each for each in examples.parents if examples.spots.get(each) not in imports)
    if name in map(bound_name, others):
        return set()
    if is_document(path):
        found = {
            spot
            for spot in found
            if isinstance(examples.nodes[spot], ast.alias) or any(each < spot for each in imports)
        }
    return {spot._replace(col=spot.col + margins[spot.line]) for spot in found}


def example_up_to(code: Code, spot: Spot) -> str:
    """From the last prompt to the spot's line. Empty if the spot is in no example."""
    lines = code.sources.text(spot.path).lines[max(0, spot.line - _LONGEST_EXAMPLE) : spot.line + 1]
    paragraph = "\n".join(reversed([*takewhile(str.strip, reversed(lines))]))
    return paragraph.rpartition(">>> ")[2] if ">>> " in paragraph else ""
