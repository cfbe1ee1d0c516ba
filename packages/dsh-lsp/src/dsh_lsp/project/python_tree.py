"""A Python file's syntax tree, with its names found by their spots. No I/O."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from ..answers import Spot

Function = ast.FunctionDef | ast.AsyncFunctionDef
_SCOPE = Function | ast.Lambda | ast.ClassDef
_NAMED = ast.Name | ast.Attribute | ast.keyword | ast.arg | ast.alias | Function | ast.ClassDef


class PythonTree:
    """Empty for a file that this version of Python cannot parse."""

    def __init__(self, path: str, lines: Sequence[str]) -> None:
        self._path, self._lines = path, lines
        try:
            with warnings.catch_warnings(action="ignore"):
                nodes = list(ast.walk(ast.parse("\n".join(lines))))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            nodes = []
        self.parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
        self.spots: dict[ast.AST, Spot] = {
            node: self._spot(node) for node in nodes if isinstance(node, _NAMED)
        }
        self.nodes = {spot: node for node, spot in self.spots.items()}

    @cached_property
    def previous(self) -> dict[ast.AST, ast.AST]:
        """The statement before each one in its block."""
        blocks = (
            getattr(node, name, None)
            for node in {*self.parents.values()}
            for name in ("body", "orelse", "finalbody")
        )
        return {
            later: earlier
            for block in blocks
            if isinstance(block, list)
            for earlier, later in pairwise(block)
        }

    @cached_property
    def shared(self) -> set[str]:
        """The variables that a function can set outside itself."""
        statements = (each for each in self.parents if isinstance(each, ast.Global | ast.Nonlocal))
        return {name for each in statements for name in each.names}

    @cached_property
    def calls(self) -> dict[ast.AST | None, list[ast.Call]]:
        """Those of each scope, in the order in which they end."""
        found: dict[ast.AST | None, list[ast.Call]] = {}
        for call in sorted((each for each in self.parents if isinstance(each, ast.Call)), key=end_of):
            found.setdefault(self.scope(call), []).append(call)
        return found

    def scope(self, node: ast.AST | None) -> ast.AST | None:
        """The function or the class that a node lies in."""
        while node and not isinstance(node := self.parents.get(node), _SCOPE):
            pass
        return node

    def _spot(self, node: _NAMED) -> Spot:
        if isinstance(node, ast.Attribute):
            line = (node.end_lineno or node.lineno) - 1
            return Spot(self._path, line, self._col(line, node.end_col_offset or 0) - len(node.attr))
        col = self._col(line := node.lineno - 1, node.col_offset)
        head = re.compile(r"(async\s+)?(def|class)\s+").match(self._lines[line], col)
        return Spot(self._path, line, head.end() if head else col)

    def _col(self, line: int, byte: int) -> int:
        text = self._lines[line] if line < len(self._lines) else ""
        return byte if text.isascii() else len(text.encode(errors="replace")[:byte].decode(errors="ignore"))


def end_of(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """Those of a function's body, without the functions and classes in it."""
    queue = list(ast.iter_child_nodes(scope))
    for node in queue:
        yield node
        if not isinstance(node, _SCOPE):
            queue += ast.iter_child_nodes(node)


def bound_name(node: ast.AST) -> str | None:
    """The variable that a node sets or deletes, if any."""
    match node:
        case ast.Name(ctx=ast.Store() | ast.Del()):
            return node.id
        case ast.arg():
            return node.arg
        case ast.alias():
            return node.asname or node.name.partition(".")[0]
    return getattr(node, "name", None)


def argument_for(parameter: ast.arg, of: ast.arguments, call: ast.Call, *, is_bound: bool) -> ast.expr | None:
    """What a call gives the parameter, or else its default. None if that cannot be told."""
    named = [each.value for each in call.keywords if each.arg == parameter.arg]
    if named and parameter not in of.posonlyargs:
        return named[0]
    positional = [*of.posonlyargs, *of.args]
    for each, argument in zip(positional[is_bound:], call.args, strict=False):
        if isinstance(argument, ast.Starred):
            return None
        if each is parameter:
            return argument
    defaults = [
        *zip(reversed(positional), reversed(of.defaults), strict=False),
        *zip(of.kwonlyargs, of.kw_defaults, strict=True),
    ]
    return dict(defaults).get(parameter) if all(each.arg for each in call.keywords) else None
