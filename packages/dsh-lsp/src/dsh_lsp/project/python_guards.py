"""What an `isinstance` check says of an expression such as `rows[0]`, and what has run since. No I/O."""

import ast
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from itertools import islice, takewhile
from operator import is_not

from .python_tree import Function, PythonTree, bound_name, end_of

_PURE_FUNCTIONS = {"bool", "int", "isinstance", "len", "repr", "str", "type"}
# Any part of these may have run before another.
_OUT_OF_ORDER = (
    *(ast.For, ast.AsyncFor, ast.While, ast.With, ast.AsyncWith, ast.Try, ast.Match),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
)
_MAX_STATEMENTS = 50
_MAX_CALLS = 100
_LOOPS = ast.For | ast.AsyncFor | ast.While


def checked_classes(tree: PythonTree, value: ast.expr) -> list[ast.expr]:
    """As the nearest check that must have passed names them. Empty if the value may have changed since."""
    if not isinstance(value, ast.Name | ast.Attribute | ast.Subscript):
        return []
    if any(isinstance(each, ast.Call) for each in ast.walk(value)):
        return []
    text, since = ast.unparse(value), list[ast.AST]()
    for test, ran in islice(_before(tree, value), _MAX_STATEMENTS):
        since.append(ran)
        for check in test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]:
            match check:
                case ast.Call(
                    func=ast.Name(id="isinstance") | ast.Attribute(attr="assertIsInstance"),
                    args=[subject, classes, *_],
                ) if ast.unparse(subject) == text:
                    if any(_may_change(tree, value, each) for code in since for each in ast.walk(code)):
                        return []
                    return classes.elts if isinstance(classes, ast.Tuple) else [classes]
    return []


def calls_since_check(tree: PythonTree, value: ast.expr) -> list[ast.Call]:
    """Those of its function that may run between the nearest `isinstance` of the value above, and here."""
    calls = tree.calls.get(tree.scope(value), [])
    text, here = ast.unparse(value), (value.lineno, value.col_offset)
    count = bisect_right(calls, here, key=end_of)
    for index in reversed(range(max(0, count - _MAX_CALLS), count)):
        match calls[index]:
            case ast.Call(func=ast.Name(id="isinstance"), args=[subject, _]):
                if ast.unparse(subject) == text and not _has_ended(tree, calls[index], value):
                    break
    else:
        return []
    # The rest of a loop that began after the check has run too, from its second round on.
    node: ast.AST | None = value
    while node and (node := tree.parents.get(node)):
        if isinstance(node, _LOOPS) and (node.lineno, node.col_offset) > end_of(calls[index]):
            count = bisect_right(calls, end_of(node), key=end_of)
    return calls[index + 1 : count]


def _has_ended(tree: PythonTree, check: ast.Call, value: ast.expr) -> bool:
    """Whether it is the test of a plain `if` that is over before the value is read, and so says nothing."""
    statement = tree.parents[check]
    if isinstance(statement, ast.BoolOp):
        statement = tree.parents[statement]
    if not isinstance(statement, ast.If) or statement.orelse or end_of(statement) >= end_of(value):
        return False
    text = ast.unparse(value)
    return not any(
        isinstance(each, ast.Return | ast.Raise | ast.Continue | ast.Break)
        or (isinstance(getattr(each, "ctx", None), ast.Store) and ast.unparse(each) == text)
        for each in ast.walk(statement)
    )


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
        if isinstance(parent, _OUT_OF_ORDER):
            yield None, parent
        elif isinstance(parent, ast.If) and node is not parent.test:
            yield parent.test if earlier is parent.body[0] else None, parent.test
        elif not isinstance(node, ast.stmt):
            held = isinstance(parent, ast.BoolOp) and isinstance(parent.op, ast.And)
            for each in reversed([*takewhile(partial(is_not, node), ast.iter_child_nodes(parent))]):
                yield each if held and isinstance(each, ast.expr) else None, each
        node = parent


def _may_change(tree: PythonTree, value: ast.expr, node: ast.AST) -> bool:
    names = {each.id for each in ast.walk(value) if isinstance(each, ast.Name)}
    if bound_name(node) in names:
        return True
    if isinstance(value, ast.Name) and value.id not in tree.shared:
        return False
    # Any other code may hold the same list or object under another name.
    match node:
        case ast.Call(func=ast.Name(id=function)):
            return function not in _PURE_FUNCTIONS
        case ast.Call(func=ast.Attribute(value=ast.Name(id="self"), attr=method)):
            return not re.match("assert[A-Z]", method)
        case ast.Attribute(ctx=context) | ast.Subscript(ctx=context):
            return not isinstance(context, ast.Load)
    return isinstance(node, ast.Call | ast.AugAssign | ast.Await | ast.Yield | ast.YieldFrom)
