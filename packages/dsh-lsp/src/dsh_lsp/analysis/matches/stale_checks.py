"""Servers keep an `isinstance` check in force past a call that changes the value. Doubt what rests on one."""

import ast
import re
from collections.abc import Iterator
from functools import cache

from ...answers import Spot
from ...project.code import Code
from ...project.python_guards import calls_since_check
from ...project.python_tree import Function
from .cross_check import Uses
from .values import Values

_MAX_CALLS_DEEP = 3
_CHECKED = re.compile(r"\bisinstance\(\s*([^\s,()]+),")
_REORDERS = {"appendleft", "clear", "insert", "pop", "popleft", "remove", "reverse", "sort", "update"}


def doubt_stale_checks(code: Code, uses: Uses, values: Values) -> None:
    """Whether the server took such a place for this member or for another, it may be either."""
    uses.stale = set(_StaleChecks(code, values).uses_of(uses.name)) - uses.declarations - set(uses.unchecked)
    uses.confirmed |= uses.stale
    uses.dispute(sorted(uses.stale))


class _StaleChecks:
    def __init__(self, code: Code, values: Values) -> None:
        self._code, self._values = code, values
        self._sets = cache(self._find_whether_sets)

    def uses_of(self, name: str) -> Iterator[Spot]:
        code = self._code
        checked = cache(lambda path: tuple({*_CHECKED.findall(code.sources.text(path).served)}))
        for spot in code.matches(name):
            if not code.preceded_by(spot, r"\.") or not code.is_served(spot.path):
                continue
            is_checked = code.line(spot).endswith(checked(spot.path), 0, spot.col - 1)
            if is_checked and isinstance(node := self._values.node(spot), ast.Attribute):
                tree = self._values.tree(spot.path)
                # No call can set a variable, unless this file declares it `global` or `nonlocal`.
                parts = frozenset(
                    _part(each)
                    for each in ast.walk(node.value)
                    if isinstance(each, ast.Attribute | ast.Subscript) or _word(each) in tree.shared
                )
                calls = calls_since_check(tree, node.value) if parts else []
                if any(self._changes(each, parts, _MAX_CALLS_DEEP) for each in calls):
                    yield spot

    def _changes(self, node: ast.AST, parts: frozenset[str], depth: int) -> bool:
        match node:
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                return _part(node) in parts
            case ast.Global(names=names) | ast.Nonlocal(names=names):
                return not parts.isdisjoint(names)
            case ast.Call(func=ast.Attribute(value=holder, attr=method)) if (
                method in _REORDERS and f"{_word(holder)}[]" in parts
            ):
                return True
            case ast.Call(func=callee):
                return depth > 0 and bool(_word(callee)) and self._sets(_word(callee), parts, depth - 1)
        return False

    def _find_whether_sets(self, function: str, parts: frozenset[str], depth: int) -> bool:
        """Any function of this name, since the call may be untyped or overridden."""
        code = self._code
        nodes = (
            self._values.node(each) for each in code.matches(function) if code.preceded_by(each, r"def\s+")
        )
        bodies = (each for node in nodes if isinstance(node, Function) for each in ast.walk(node))
        return any(self._changes(each, parts, depth) for each in bodies)


def _part(node: ast.AST) -> str:
    """`self.rows[0]` changes with `self`, `.rows` or `rows[]`."""
    if isinstance(node, ast.Subscript):
        return f"{_word(node.value)}[]"
    return f".{node.attr}" if isinstance(node, ast.Attribute) else _word(node)


def _word(node: ast.AST) -> str:
    return getattr(node, "attr", getattr(node, "id", ""))
