"""Where a name is used, by Python's own parser, with no language server involved."""

import ast
from collections.abc import Iterator
from pathlib import Path

from lsp_contenders import Symbol

Spot = tuple[str, int, int]


def uses(root: Path, symbols: list[Symbol]) -> dict[Symbol, set[Spot]]:
    """For a method, every attribute of that name: no parser can tell whose it is."""
    found: dict[Symbol, set[Spot]] = {symbol: set() for symbol in symbols}
    for path in root.rglob("*.py"):
        text, file = path.read_text(), str(path.relative_to(root))
        wanted = [symbol for symbol in symbols if symbol.word in text]
        nodes, lines = list(ast.walk(ast.parse(text))) if wanted else [], text.split("\n")
        for symbol in wanted:
            for line, offset in _uses_in(nodes, symbol, file):
                found[symbol].add((file, line, len(lines[line - 1].encode()[:offset].decode()) + 1))
    return found


def _uses_in(nodes: list[ast.AST], symbol: Symbol, file: str) -> Iterator[tuple[int, int]]:
    word, is_method = symbol.word, "." in symbol.name
    imports = (
        [] if is_method else [node for node in nodes if isinstance(node, ast.alias) and node.name == word]
    )
    names = {each.asname or word for each in imports} | (
        {word} if file == symbol.file and not is_method else set()
    )
    yield from ((each.lineno, each.col_offset) for each in imports)
    for node in nodes:
        if isinstance(node, ast.Name) and node.id in names:
            yield node.lineno, node.col_offset
        elif isinstance(node, ast.Attribute) and node.attr == word:
            yield node.end_lineno, node.end_col_offset - len(word)
        annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
        for quoted in ast.walk(annotation) if annotation and not is_method else ():
            if isinstance(quoted, ast.Constant) and isinstance(quoted.value, str) and word in quoted.value:
                yield quoted.lineno, quoted.col_offset + 1 + quoted.value.index(word)
