"""What an `isinstance` check says of an expression that servers do not narrow, as `rows[0]`. No I/O."""

import ast
from collections.abc import Iterator
from functools import partial
from itertools import islice, takewhile
from operator import is_not

from .python_tree import Function, PythonTree

_MUTATORS = {"append", "clear", "extend", "insert", "pop", "popitem", "remove", "reverse", "sort", "update"}
# Any part of these may have run before another.
_OUT_OF_ORDER = (
    *(ast.For, ast.AsyncFor, ast.While, ast.With, ast.AsyncWith, ast.Try, ast.Match),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
)
_MAX_STATEMENTS = 50


def checked_classes(tree: PythonTree, value: ast.expr) -> list[ast.expr]:
    """As the nearest check that must have passed names them. Empty if the value may have changed since."""
    if not isinstance(value, ast.Name | ast.Attribute | ast.Subscript):
        return []
    if any(isinstance(each, ast.Call) for each in ast.walk(value)):
        return []
    text, since = ast.unparse(value), list[ast.AST]()
    for test, ran in islice(_before(tree, value), _MAX_STATEMENTS):
        for check in test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]:
            match check:
                case ast.Call(
                    func=ast.Name(id="isinstance") | ast.Attribute(attr="assertIsInstance"),
                    args=[subject, classes, *_],
                ) if ast.unparse(subject) == text:
                    parts = set(map(ast.unparse, ast.walk(value)))
                    if any(_changes(each, parts) for code in since for each in ast.walk(code)):
                        return []
                    return classes.elts if isinstance(classes, ast.Tuple) else [classes]
        since.append(ran)
    return []


def _before(tree: PythonTree, node: ast.AST) -> Iterator[tuple[ast.expr | None, ast.AST]]:
    """Backwards from a node through its function: each condition that held, and the code that ran."""
    while (parent := tree.parents.get(node)) and not isinstance(node, Function | ast.Lambda | ast.ClassDef):
        earlier = node
        while previous := tree.previous.get(earlier):
            match earlier := previous:
                case ast.Assert(test=test) | ast.Expr(value=ast.Call(func=ast.Attribute()) as test):
                    yield test, earlier
                case _:
                    yield None, earlier
        if isinstance(parent, ast.If):
            yield parent.test if earlier is parent.body[0] else None, parent.test
        elif isinstance(parent, ast.BoolOp) and isinstance(parent.op, ast.And):
            yield from reversed([(each, each) for each in takewhile(partial(is_not, node), parent.values)])
        elif isinstance(parent, _OUT_OF_ORDER):
            yield None, parent
        node = parent


def _changes(node: ast.AST, parts: set[str]) -> bool:
    if isinstance(node, ast.Attribute) and node.attr in _MUTATORS:
        return ast.unparse(node.value) in parts
    if not isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
        return False
    return ast.unparse(node.value if isinstance(node, ast.Subscript) else node) in parts
