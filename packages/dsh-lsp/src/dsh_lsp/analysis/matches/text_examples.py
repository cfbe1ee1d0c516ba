"""Find a name in the examples of a Python project's documents, which doctest can run as tests."""

from itertools import takewhile

from ...answers import Spot
from ...client.requests import Client
from ...project.code import Code
from ...project.listing.tree import suffix, tree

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


def example_up_to(code: Code, spot: Spot) -> str:
    """From the last prompt to the spot's line. Empty if the spot is in no example."""
    lines = code.sources.text(spot.path).lines[max(0, spot.line - _LONGEST_EXAMPLE) : spot.line + 1]
    paragraph = "\n".join(reversed([*takewhile(str.strip, reversed(lines))]))
    return paragraph.rpartition(">>> ")[2] if ">>> " in paragraph else ""
