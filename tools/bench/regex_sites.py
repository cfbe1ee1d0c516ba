"""Find the tree's regular expressions, and how each is applied, by reading the calls of `re`."""

import ast
import importlib
import itertools
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dsh_lsp.catalog.servers import SERVERS
from dsh_lsp.project.languages import LANGUAGES

ROOT = Path(__file__).resolve().parents[2]
IMPORTED_FROM = {"packages/*/src": "**/*.py", "tools/installer": "*.py"}
ANCHORED = {"match", "fullmatch"}
SCANNING = {"search", "finditer", "findall", "sub", "subn", "split"}
TABLES = {"language": LANGUAGES, "self": LANGUAGES, "server": SERVERS}
"""The rows that a variable of each name may hold."""
A_NAME = "name"
"""Stands for text that is put into a pattern."""
UNKNOWN = "(?#unknown)" + A_NAME
"""Stands for what can't be worked out. It stays in each pattern that is built from it."""


@dataclass(frozen=True, slots=True)
class Site:
    file: str
    line: int
    owner: str
    """The function or the constant."""
    patterns: frozenset[re.Pattern[Any]]
    methods: frozenset[str]
    is_complete: bool
    """False if a pattern, or a part of one, can't be worked out without running the code."""


class Source:
    def __init__(self, path: Path, folder: Path) -> None:
        self.file = str(path.relative_to(ROOT))
        self.tree = ast.parse(path.read_bytes())
        self.parents = {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}
        self._module = ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")

    def evaluate(self, node: ast.expr) -> Any:
        return eval(ast.unparse(node), dict(vars(importlib.import_module(self._module))))

    def owner(self, node: ast.AST) -> str:
        functions = [each.name for each in self.around(node) if isinstance(each, ast.FunctionDef)]
        return functions[0] if functions else ast.unparse([*self.around(node)][-2]).split()[0]

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])


class Tree:
    def __init__(self) -> None:
        folders = {folder: files for top, files in IMPORTED_FROM.items() for folder in ROOT.glob(top)}
        sys.path[:0] = map(str, [*folders, ROOT / "tools"])
        sources = [Source(path, folder) for folder, files in folders.items() for path in folder.glob(files)]
        self._calls = [
            (source, node) for source in sources for node in source.parents if isinstance(node, ast.Call)
        ]
        self._known: dict[ast.expr, list[Any]] = {}

    def sites(self) -> Iterator[Site]:
        for source, call in self._calls:
            owner, _, function = ast.unparse(call.func).partition(".")
            if owner == "re" and function in {"compile", *ANCHORED, *SCANNING}:
                given = [*call.args[1:], *(each.value for each in call.keywords)]
                flags = [each for each in given if re.fullmatch(r"(re\.[A-Z]+[ |]*)+", ast.unparse(each))]
                texts = [each for each in self._values(source, call.args[0]) if type(each) in (str, bytes)]
                patterns = frozenset(
                    re.compile(text, *map(source.evaluate, flags)) for text in texts if text != UNKNOWN
                )
                is_complete = bool(texts) and UNKNOWN not in repr(texts)
                methods = _methods(source, call) if function == "compile" else {function}
                yield Site(
                    source.file, call.lineno, source.owner(call), patterns, frozenset(methods), is_complete
                )

    def _values(self, source: Source, node: ast.expr) -> list[Any]:
        """All that an expression may stand for."""
        if node not in self._known:
            self._known[node] = [UNKNOWN]  # The answer for an expression that leads back to itself.
            self._known[node] = list({repr(each): each for each in self._work_out(source, node)}.values())
        return self._known[node]

    def _work_out(self, source: Source, node: ast.expr) -> list[Any]:
        match node:
            case ast.Constant(value):
                return [value]
            case ast.JoinedStr(parts):
                pieces = itertools.product(*(self._values(source, part) for part in parts))
                return ["".join(map(str, each)) for each in pieces]
            case ast.BinOp(left, ast.Add(), right):
                return [a + b for a in self._values(source, left) for b in self._values(source, right)]
            case ast.IfExp(_, one, other) | ast.BoolOp(ast.Or(), [one, other]):
                return self._values(source, one) + self._values(source, other)
            case ast.FormattedValue(value):
                return self._values(source, value)
            case ast.Subscript(ast.Name(name) as table) | ast.Call(
                ast.Attribute(ast.Name(name) as table, "get")
            ) if name.isupper():
                return list(source.evaluate(table).values())
            case ast.Call(ast.Attribute(value, "encode")):
                return [each.encode() for each in self._values(source, value)]
            case ast.Call(
                ast.Attribute(ast.Constant("|"), "join") | ast.Name("next"), [ast.GeneratorExp(choice), *_]
            ):
                return self._values(source, choice)
            case ast.Call() if re.search(r"re\.escape|fnmatch\.translate", ast.unparse(node)):
                return [A_NAME]
            case ast.Attribute(ast.Name(name) | ast.Attribute(_, name), field) if name in TABLES:
                return list({getattr(row, field) for row in TABLES[name] if hasattr(row, field)})
            case ast.Name(name) if bound := self._local(source, node, name):
                return bound
        try:
            return [source.evaluate(node)]
        except NameError:
            return [UNKNOWN]

    def _local(self, source: Source, use: ast.AST, name: str) -> list[Any]:
        found = []
        for scope in source.around(use):
            if isinstance(scope, ast.FunctionDef | ast.Assign) and not found:
                for node in ast.walk(scope):
                    found += self._bound_by(source, node, name, use)
        return found

    def _bound_by(self, source: Source, node: ast.AST, name: str, use: ast.AST) -> list[Any]:
        match node:
            case ast.Assign([target], value) | ast.NamedExpr(target, value) if name in _names(target):
                if value in source.around(use):
                    return []
                if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
                    return self._values(source, value.elts[_names(target).index(name)])
                return _unpacked(self._values(source, value), target, name)
            case ast.For(target, items) | ast.comprehension(target, items) if name in _names(target):
                tables = ([each] if each == UNKNOWN else each for each in self._values(source, items))
                return _unpacked([row for table in tables for row in table], target, name)
            case ast.FunctionDef(_, ast.arguments(args=[], vararg=ast.arg(rest))) if name == rest:
                calls = (each for each in self._calls if _may_call(*each, source, node))
                return [self._values(caller, each) for caller, call in calls for each in call.args]
            case ast.FunctionDef(_, arguments) if name in (each.arg for each in arguments.args):
                return list(self._passed(source, node, name)) or [UNKNOWN]
        return []

    def _passed(self, source: Source, function: ast.FunctionDef, name: str) -> Iterator[Any]:
        """What the callers give for a parameter."""
        names = [each.arg for each in function.args.args if each.arg != "self"]
        for caller, call in self._calls:
            if name in names and _may_call(caller, call, source, function):
                given = dict(zip(names, call.args, strict=False)) | {k.arg: k.value for k in call.keywords}
                yield from self._values(caller, given[name]) if name in given else [UNKNOWN]


def _may_call(caller: Source, call: ast.Call, source: Source, function: ast.FunctionDef) -> bool:
    if function.name != getattr(call.func, "attr", getattr(call.func, "id", "")):
        return False
    if not isinstance(source.parents[function], ast.Module):
        is_private = function.name.startswith("_") or isinstance(call.func, ast.Name)
        return caller is source or not is_private
    try:
        return caller.evaluate(call.func) is source.evaluate(ast.Name(function.name))
    except NameError:
        return False


def _names(target: ast.expr) -> list[str]:
    return [ast.unparse(each) for each in getattr(target, "elts", [target])]


def _unpacked(rows: list[Any], target: ast.expr, name: str) -> list[Any]:
    if not isinstance(target, ast.Tuple):
        return rows
    return [row if row == UNKNOWN else row[_names(target).index(name)] for row in rows]


def _methods(source: Source, call: ast.Call) -> set[str]:
    """What is called on a compiled pattern. One that is passed on may be searched with."""
    uses: list[ast.AST] = [call]
    parent, position = source.parents[call], 0
    if isinstance(parent, ast.Tuple):
        parent, position = source.parents[parent], parent.elts.index(call)
    if isinstance(parent, ast.Assign):
        name = _names(parent.targets[0])[position]
        read = (each for each in ast.walk(source.parents[parent]) if isinstance(each, ast.Name))
        uses = [each for each in read if each.id == name and isinstance(each.ctx, ast.Load)]
    called = {getattr(source.parents[each], "attr", "search") for each in uses}
    return called & (ANCHORED | SCANNING) or {"search"}
