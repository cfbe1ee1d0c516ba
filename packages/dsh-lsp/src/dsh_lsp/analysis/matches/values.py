"""Follow a value in untyped Python back to the classes that make it. One unknown way leaves it unknown."""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from ...answers import Spot
from ...client.requests import Client
from ...project.python_guards import checked_classes
from ...project.python_tree import Function, PythonTree, argument_for, own_nodes
from ..name_parts import endings, ends, openings
from ..related.hierarchy import Hierarchy

MAX_DEPTH = 5
"""How many receivers deep a value is followed, as in `a.b().c`."""
_MAX_SOURCES = 200
_MAX_MENTIONS = 400
_METHOD_KINDS = {"classmethod", "staticmethod"}
_REPLACES = r"setattr|\bpatch\b|__dict__|\b(vars|globals)\("
_SETS_ANY_MEMBER = r"setattr(__)?\((self|cls), [^']|\bself\.__dict__|\bvars\(self"
_CALLS_ANY_CLASS = r"^(?>.*?\btype\((?!self\))).*\)\(|(?<!\bself)\.__class__\("
_GETS_ANY_MEMBER = r"getattr\((self|cls), [^']"


class Source(NamedTuple):
    """An expression, or a parameter for what its callers pass, or a class for an instance of it."""

    path: str
    node: ast.AST | None


Sources = list[Source] | None
"""None if any is unknown."""


class Value(NamedTuple):
    classes: frozenset[Spot] = frozenset()
    """Those that it can be an instance of. Empty if any is unknown."""
    is_passed_in: bool = False
    """It rests on the calls that the project makes of some function."""


class Values:
    def __init__(self, client: Client, hierarchy: Hierarchy) -> None:
        self._client, self._code, self._hierarchy = client, client.code, hierarchy
        self.tree = cache(lambda path: PythonTree(path, client.sources.text(path).lines))
        self._sources = cache(self._find_sources)
        self._stores = cache(self._find_stores)
        self._class_text = cache(self._find_class_text)

    def of(self, path: str, node: ast.expr, depth: int = MAX_DEPTH) -> Value:
        trail = [Source(path, node)]
        for each in trail:
            if depth <= 0 or len(trail) > _MAX_SOURCES or (found := self._sources(each, depth - 1)) is None:
                return Value()
            trail += [source for source in dict.fromkeys(found) if source not in trail]
        classes = (self.tree(path).spots[node] for path, node in trail if isinstance(node, ast.ClassDef))
        return Value(frozenset(classes), any(isinstance(each.node, ast.arg) for each in trail))

    def makers(self, path: str, node: ast.expr) -> Iterator[Spot]:
        """The functions and classes whose results the value can be, as far as the ways to it are known."""
        trail = [Source(path, node)]
        for each in islice(trail, _MAX_SOURCES):
            if isinstance(each.node, ast.Call):
                yield from self.meanings(each.path, each.node.func, 0)
            found = self._sources(each, MAX_DEPTH - 1) or ()
            trail += [source for source in dict.fromkeys(found) if source not in trail]

    def node(self, spot: Spot) -> ast.AST | None:
        is_read = self._code.is_own(spot.path) and self._code.is_served(spot.path)
        return self.tree(spot.path).nodes.get(spot) if is_read else None

    def meanings(self, path: str, node: ast.expr, depth: int) -> set[Spot]:
        """The declarations that a name or an attribute stands for."""
        if not isinstance(node, ast.Name | ast.Attribute):
            return set()
        word = node.id if isinstance(node, ast.Name) else node.attr
        spans = self._client.definitions(self.tree(path).spots[node])
        # For a call, a server adds the constructor or `__call__`.
        found = {spot for span in spans if (spot := self._code.name_in(span, word))}
        if spans or isinstance(node, ast.Name):
            return found
        members = [self._hierarchy.inherits(each, word) for each in self.of(path, node.value, depth).classes]
        return set().union(*members) if all(members) else set()

    def _origins(self, path: str, node: ast.expr, depth: int) -> list[Spot]:
        """Each place that gives a name or an attribute its value. Empty if any is unknown."""
        meanings, hierarchy = self.meanings(path, node, depth), self._hierarchy
        if not meanings or not all(map(self.node, meanings)):
            return []
        name = node.attr if isinstance(node, ast.Attribute) else ast.unparse(node)
        if isinstance(node, ast.Attribute):
            # A subclass can give a value of another class.
            owners = list(filter(None, map(hierarchy.owner, meanings)))
            heirs = {heir for owner in owners for heir in hierarchy.offspring(owner)}
            meanings = meanings.union(*(hierarchy.members(heir, name) for heir in heirs))
            is_method = all(isinstance(self.node(each), Function) for each in meanings)
            if not is_method and any(re.search(_SETS_ANY_MEMBER, self._class_text(each)) for each in owners):
                return []
        if any(name in self.tree(each.path).shared for each in meanings):
            return []
        scopes = (self.tree(each.path).scope(self.node(each)) for each in meanings)
        if isinstance(node, ast.Name) and all(scopes):
            return sorted(meanings)
        return self._stores(name, frozenset(meanings))

    def _find_sources(self, source: Source, depth: int) -> Sources:
        path, node = source
        if isinstance(node, ast.expr) and (classes := checked_classes(self.tree(path), node)):
            return _joined(self._instances(path, each) for each in classes)
        match node:
            case None | ast.Constant(value=None) | ast.ClassDef():
                return []
            case ast.IfExp(body=one, orelse=other):
                return [Source(path, one), Source(path, other)]
            case ast.BoolOp(values=values):
                return [Source(path, each) for each in values]
            case ast.Call(func=callee):
                return _joined(map(self._results, self._origins(path, callee, depth)))
            case ast.Name() | ast.Attribute():
                return _joined(map(self._bound_to, self._origins(path, node, depth)))
            case ast.arg():
                return self._arguments(path, node)
        return None

    def _instances(self, path: str, name: ast.expr) -> Sources:
        """Of a class of the project, or of any of its subclasses."""
        classes = sorted(self.meanings(path, name, 0))
        if not all(isinstance(self.node(each), ast.ClassDef) for each in classes):
            return None
        # An abstract class can adopt any other.
        word = ast.unparse(name).rpartition(".")[2]
        if any(self._code.followed_by(each, word, r"\.register\b") for each in self._code.matches(word)):
            return None
        heirs = (heir for each in classes for heir in self._hierarchy.offspring(each))
        return _joined(map(self._results, heirs))

    def _find_stores(self, name: str, declarations: frozenset[Spot]) -> list[Spot]:
        """What an object or a module holds can be set again from anywhere. Empty if a string may do it."""
        code, stores = self._code, sorted(declarations)
        quoted = {each[:2] for each in code.matches(name) if code.followed_by(each, name, "['\"]")}
        if any(self._replaces(path, line) for path, line in quoted):
            return []
        spots = [
            each
            for each in code.matches(name)
            if code.preceded_by(each, r"\.") and code.followed_by(each, name, r"\s*([,:)\]=]|\S\S?=|in\b|$)")
        ]
        if len(spots) > _MAX_MENTIONS:
            return []
        for spot in spots:
            if isinstance(node := self.node(spot), ast.Attribute) and isinstance(node.ctx, ast.Store):
                meanings = self.meanings(spot.path, node, 0)
                is_untyped = meanings <= {spot} and code.preceded_by(spot, code.language.foreign_attribute)
                if is_untyped or not meanings.isdisjoint(declarations):
                    stores.append(spot)
        return stores

    def _replaces(self, path: str, line: int) -> bool:
        """As in `setattr(it, "name", …)` and `patch("module.name")`."""
        lines = self._code.sources.text(path).lines[max(0, line - 2) : line + 1]
        return bool(re.search(_REPLACES, "\n".join(lines)))

    def _find_class_text(self, owner: Spot) -> str:
        """The project's code that can run with an instance of the class as `self`."""
        kin = {base for heir in self._hierarchy.offspring(owner) for base in self._hierarchy.lineage(heir)}
        return "\n".join(map(ast.unparse, filter(None, map(self.node, kin))))

    def _bound_to(self, declaration: Spot) -> Sources:
        node, path = self.node(declaration), declaration.path
        if not node:
            return None
        tree = self.tree(path)
        if isinstance(parent := tree.parents[node], ast.Assign):
            return [Source(path, parent.value)]
        if isinstance(node, Function) and [ast.unparse(each) for each in node.decorator_list] == ["property"]:
            return _given(path, node, ast.Return)
        if not isinstance(node, ast.arg) or not isinstance(function := tree.scope(node), Function):
            return None
        if node.arg == "self":
            return self._own_class(path, node)
        if self._code.is_injected(tree.spots[function]):
            return self._from_fixture(node.arg, tree.spots[function])
        return [Source(path, node)]

    def _results(self, callee: Spot) -> Sources:
        node = self.node(callee)
        if isinstance(node, ast.ClassDef):
            makes_others = any(map(self.node, self._hierarchy.inherits(callee, "__new__")))
            return None if makes_others else [Source(callee.path, node)]
        if isinstance(node, ast.arg) and node.arg == "cls":
            return self._own_class(callee.path, node)
        if not isinstance(node, ast.FunctionDef) or self._code.decorators(callee):
            return None
        is_generator = any(isinstance(each, ast.Yield | ast.YieldFrom) for each in own_nodes(node))
        return None if is_generator else _given(callee.path, node, ast.Return)

    def _own_class(self, path: str, parameter: ast.arg) -> Sources:
        tree = self.tree(path)
        owner = tree.scope(method := tree.scope(parameter))
        is_bound = isinstance(method, Function) and not _is_static(method)
        return [Source(path, owner)] if is_bound and isinstance(owner, ast.ClassDef) else None

    def _from_fixture(self, name: str, user: Spot) -> Sources:
        """What pytest passes for a parameter: the result of the fixture of that name."""
        code = self._code
        # A test's class and its module can parametrize it too.
        for spot in code.sources.search([user.path], "parametrize"):
            call = self.tree(user.path).parents.get(mark) if (mark := self.node(spot)) else None
            if call and re.search(rf"\b{name}\b", ast.unparse(call)):
                return None
        return _joined(
            _given(spot.path, node, ast.Yield) or _given(spot.path, node, ast.Return)
            for spot in code.matches(name)
            if code.preceded_by(spot, r"\bdef\s+") and "fixture" in code.decorators(spot)
            if (spot.path == user.path or spot.path.endswith("/conftest.py"))
            and isinstance(node := self.node(spot), Function)
        )

    def _arguments(self, path: str, parameter: ast.arg) -> Sources:
        """What each call in the project passes, if nothing but those calls can reach the function."""
        tree, hierarchy = self.tree(path), self._hierarchy
        function = tree.scope(parameter)
        if not isinstance(function, Function) or {*map(ast.unparse, function.decorator_list)} - _METHOD_KINDS:
            return None
        owner = tree.scope(function)
        callees, is_bound = {tree.spots[function]}, False
        if isinstance(owner, ast.ClassDef):
            is_bound = not _is_static(function)
            heirs = hierarchy.offspring(tree.spots[owner])
            if function.name == "__init__":
                return self._constructor_arguments(path, function, parameter, heirs)
            # A call of the method that this one overrides may run this one.
            callees |= {spot for each in heirs for spot in hierarchy.inherits(each, function.name)}
            if any(hierarchy.has_library_base(each) or hierarchy.unknown_bases(each) for each in heirs):
                return None
            if re.search(_GETS_ANY_MEMBER, self._class_text(heirs[0])):
                return None
        if re.fullmatch(self._client.language.implicit, function.name) or self._may_be_spelled(function.name):
            return None
        return _joined(
            self._passed(path, function, parameter, call, is_bound=is_bound)
            for call in self._calls(function.name, callees)
        )

    def _may_be_spelled(self, name: str) -> bool:
        """Any string that opens as the name does counts, since a proof must not rest on how it is used."""
        return any(
            openings(self._code, start, then="") or endings(self._code, end) for start, end in ends(name)
        )

    def _constructor_arguments(
        self, path: str, function: Function, parameter: ast.arg, heirs: list[Spot]
    ) -> Sources:
        """A class with subclasses, or one that makes its own instances, is also called without its name."""
        owner = self.node(heirs[0])
        if heirs[1:] or not isinstance(owner, ast.ClassDef) or owner.decorator_list:
            return None
        code, mentions = self._code, [*self._code.matches("type"), *self._code.matches("__class__")]
        if any(re.search(_CALLS_ANY_CLASS, line) for line in code.lines(mentions)):
            return None
        for base in map(self.node, self._hierarchy.lineage(heirs[0])):
            if base and re.search(rf"(?:{self._client.language.own_class})\(", ast.unparse(base)):
                return None
        return _joined(
            self._passed(path, function, parameter, call, is_bound=True)
            for call in self._calls(owner.name, {heirs[0]})
        )

    def _calls(self, name: str, callees: set[Spot]) -> Iterator[Source]:
        """Each place that may name one of the callees, as its call. With no node where it is not called."""
        code = self._code
        if len(code.matches(name)) > _MAX_MENTIONS:
            yield Source("", None)
        for spot in code.matches(name):
            if code.in_doctest(spot) or spot.path.endswith((".ipynb", ".pyx")):
                yield Source(spot.path, None)
            if not code.is_served(spot.path) or code.preceded_by(spot, r"\b(def|class)\s+"):
                continue
            tree, node = self.tree(spot.path), self.node(spot)
            if isinstance(node, ast.Name | ast.Attribute):
                meanings = self.meanings(spot.path, node, 0)
                if not meanings or not meanings.isdisjoint(callees):
                    call = tree.parents[node]
                    yield Source(spot.path, call if getattr(call, "func", None) is node else None)
            elif not tree.nodes or code.followed_by(spot, name, r"\s+as\s|['\"](?!['\"])"):
                yield Source(spot.path, None)

    def _passed(
        self, path: str, function: Function, parameter: ast.arg, source: Source, *, is_bound: bool
    ) -> Sources:
        if not isinstance(call := source.node, ast.Call):
            return None
        # In `Base.method(self, value)` each argument stands one place later.
        if is_bound and function.name != "__init__" and isinstance(call.func, ast.Attribute):
            receivers = map(self.node, self.meanings(source.path, call.func.value, 0))
            if not function.decorator_list and any(isinstance(each, ast.ClassDef) for each in receivers):
                is_bound = False
        found = argument_for(parameter, function.args, call, is_bound=is_bound)
        is_default = found in (*function.args.defaults, *function.args.kw_defaults)
        return [Source(path if is_default else source.path, found)] if found else None


def _is_static(method: Function) -> bool:
    return "staticmethod" in map(ast.unparse, method.decorator_list)


def _given(path: str, function: Function, kind: type[ast.Return | ast.Yield]) -> Sources:
    return [Source(path, each.value) for each in own_nodes(function) if isinstance(each, kind)] or None


def _joined(parts: Iterable[Sources]) -> Sources:
    """Unknown if there are no parts."""
    found: list[Source] = []
    for part in parts:
        if part is None:
            return None
        found += part
    return found or None
