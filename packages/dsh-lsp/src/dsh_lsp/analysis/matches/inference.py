"""Settle places in untyped Python that the server leaves open, by following values to where they are made.

A place is settled only if every way to it is known. One unknown value leaves it open.
"""

import ast
import re
from collections.abc import Iterable
from functools import cache

from ...answers import Spot
from ...client.requests import Client
from ...project.code import DOCTEST_PROMPT
from ...project.python_tree import Function, PythonTree, own_nodes
from ..related.family import Role, call_around, parameters
from ..related.hierarchy import Hierarchy
from .cross_check import Uses

_MAX_STEPS = 8
_MAX_PLACES = 2_000

Classes = frozenset[Spot] | None
"""Those that a value can be an instance of. None if any is unknown."""


class Inference:
    def __init__(self, client: Client, uses: Uses) -> None:
        self._client, self._code, self._hierarchy = client, client.code, Hierarchy(client)
        self._uses, self._family, self._name = uses, uses.family, uses.name
        self._tree = cache(lambda path: PythonTree(path, client.sources.text(path)))
        self._value = cache(self._find_value)
        self._result = cache(self._find_result)
        self._reaches = cache(self._find_reach)

    def settle(self) -> None:
        """Confirm the unconfirmed places that prove to be uses, and drop those that are other symbols."""
        uses = self._uses
        for spot in [each for each in uses.unconfirmed if each not in uses.disputed][:_MAX_PLACES]:
            if (verdict := self._is_use(spot)) is not None:
                del uses.unconfirmed[spot]
                if verdict:
                    uses.confirmed.add(spot)

    def _is_use(self, spot: Spot) -> bool | None:
        """False for another symbol, and None where that cannot be told."""
        code, role = self._code, self._family.role
        if not code.is_served(spot.path) or not code.line(spot).startswith(self._name, spot.col):
            return None
        if role is Role.GLOBAL:
            return self._is_in_own_example(spot) or None
        if bracket := call_around(self._client, spot):
            return self._is_our_keyword(spot, bracket) or None
        if role is Role.MEMBER and code.preceded_by(spot, r"\."):
            node = self._node(spot)
            classes = isinstance(node, ast.Attribute) and self._classes(spot.path, node.value, _MAX_STEPS)
            return self._have_ours(classes or ())
        return None

    def _have_ours(self, classes: Iterable[Spot]) -> bool | None:
        hierarchy, verdicts = self._hierarchy, set[bool | None]()
        for each in classes:
            # A mixin uses what its subclasses have.
            heirs = [each] if hierarchy.inherits(each, self._name) else hierarchy.offspring(each)
            members = filter(None, (hierarchy.inherits(heir, self._name) for heir in heirs))
            verdicts |= {not self._family.members.isdisjoint(found) for found in members} or {None}
        return verdicts.pop() if len(verdicts) == 1 else None

    def _is_in_own_example(self, spot: Spot) -> bool:
        """The examples in a module's docstrings run with that module's names."""
        code, name = self._code, re.escape(self._name)
        if not code.in_doctest(spot):
            return False
        if all(spot.path != each.path for each in self._uses.declarations):
            return False
        syntax, before = code.syntax(spot.path), code.line(spot)[: spot.col]
        if not (literal := syntax.literal_at(syntax.offset(spot))) or re.search(r"\.$|#", before):
            return False
        examples = "\n".join(
            re.findall(f"(?m)^{DOCTEST_PROMPT}(.*)", syntax.text[literal.start : literal.end])
        )
        binds = rf"\b(def|class|as|for|lambda)\b[^:\n]{{0,200}}\b{name}\b|\b{name}\s*=(?!=)"
        sources = re.findall(rf"\bfrom\s+(\w++).{{0,200}}\b{name}\b", examples)
        return (
            not re.search(binds, examples)
            and all(
                f"/{package}/" in spot.path or spot.path.endswith(f"/{package}.py") for package in sources
            )
            and not before.count("'") % 2
            and not before.count('"') % 2
        )

    def _is_our_keyword(self, spot: Spot, bracket: Spot) -> bool:
        node, path = self._node(spot), spot.path
        call = self._tree(path).parents[node] if isinstance(node, ast.keyword) else None
        if self._family.role is Role.PARAMETER:
            return isinstance(call, ast.Call) and self._passes_on(path, call, _MAX_STEPS)
        if self._family.role is not Role.MEMBER:
            return False
        if isinstance(call, ast.Call) and self._is_library(path, call, "replace", "evolve"):
            return bool(self._have_ours(self._classes(path, call.args[0], _MAX_STEPS) or ()))
        if node is None and re.match(r"\s*case\s", self._code.line(spot)):
            pattern = self._client.definitions(bracket._replace(col=bracket.col - 1))
            return any(each.start in self._family.classes for each in pattern)
        return False

    def _is_library(self, path: str, call: ast.Call, *names: str) -> bool:
        """Whether this calls a dependency's function of such a name, with a first argument."""
        if not call.args or getattr(call.func, "id", getattr(call.func, "attr", "")) not in names:
            return False
        meanings = self._meanings(path, call.func, 0)
        return bool(meanings) and not any(self._code.is_own(each.path) for each in meanings)

    def _passes_on(self, path: str, call: ast.Call, steps: int) -> bool:
        """Whether a keyword of this call can only end at the parameter."""
        callee = call.args[0] if self._is_library(path, call, "partial", "partialmethod") else call.func
        meanings = self._meanings(path, callee, steps)
        return bool(meanings) and all(self._reaches(each, steps - 1) for each in meanings)

    def _find_reach(self, callee: Spot, steps: int) -> bool:
        if callee in self._family.functions:
            return True
        node, hierarchy = self._node(callee), self._hierarchy
        if isinstance(node, ast.ClassDef):
            own = (hierarchy.members(each, "__init__") for each in hierarchy.lineage(callee))
            first = next(filter(None, own), set())
            return bool(first) and all(self._reaches(each, steps) for each in first)
        if (
            steps < 0
            or not isinstance(node, Function)
            or not node.args.kwarg
            or self._code.decorators(callee)
        ):
            return False
        if self._name in parameters(self._client, callee):
            return False
        parents, options = self._tree(callee.path).parents, node.args.kwarg.arg
        holders = [parents[each] for each in ast.walk(node) if getattr(each, "id", "") == options]
        return bool(holders) and all(
            isinstance(each, ast.keyword)
            and each.arg is None
            and isinstance(call := parents[each], ast.Call)
            and self._passes_on(callee.path, call, steps)
            for each in holders
        )

    def _node(self, spot: Spot) -> ast.AST | None:
        is_read = self._code.is_own(spot.path) and self._code.is_served(spot.path)
        return self._tree(spot.path).nodes.get(spot) if is_read else None

    def _meanings(self, path: str, node: ast.expr, steps: int) -> set[Spot]:
        """The declarations that a name or an attribute stands for."""
        if not isinstance(node, ast.Name | ast.Attribute):
            return set()
        word = node.id if isinstance(node, ast.Name) else node.attr
        spans = self._client.definitions(self._tree(path).spots[node])
        # For a call, a server adds the constructor or `__call__`.
        found = {spot for span in spans if (spot := self._code.name_in(span, word))}
        if spans or isinstance(node, ast.Name):
            return found
        members = [
            self._hierarchy.inherits(each, word) for each in self._classes(path, node.value, steps) or ()
        ]
        return set().union(*members) if all(members) else set()

    def _origins(self, path: str, node: ast.expr, steps: int) -> set[Spot]:
        """The meanings with their overrides, as a subclass can give a value of another class."""
        meanings, hierarchy = self._meanings(path, node, steps), self._hierarchy
        if not isinstance(node, ast.Attribute):
            return meanings
        owners = filter(None, (hierarchy.owner(each) for each in meanings if self._node(each)))
        heirs = {heir for owner in owners for heir in hierarchy.offspring(owner)}
        return meanings.union(*(hierarchy.members(heir, node.attr) for heir in heirs))

    def _classes(self, path: str, node: ast.expr | None, steps: int) -> Classes:
        match node:
            case None | ast.Constant(value=None):
                return frozenset()
            case _ if steps <= 0:
                return None
            case ast.IfExp(body=one, orelse=other):
                return _union(self._classes(path, each, steps) for each in (one, other))
            case ast.BoolOp(values=values):
                return _union(self._classes(path, each, steps) for each in values)
            case ast.Call(func=callee):
                return _union(
                    self._result(each, steps - 1) for each in self._origins(path, callee, steps - 1)
                )
            case ast.Name() | ast.Attribute():
                return _union(self._value(each, steps - 1) for each in self._origins(path, node, steps - 1))
        return None

    def _find_value(self, declaration: Spot, steps: int) -> Classes:
        node, path = self._node(declaration), declaration.path
        parent = node and self._tree(path).parents[node]
        if isinstance(parent, ast.Assign):
            # An attribute can be set again from anywhere, so None alone says nothing.
            return self._classes(path, parent.value, steps) or None
        if isinstance(node, Function) and [ast.unparse(each) for each in node.decorator_list] == ["property"]:
            return self._returned(path, node, ast.Return, steps)
        if isinstance(node, ast.arg) and node.arg == "self":
            return self._own_class(declaration)
        if isinstance(node, ast.arg) and parent:
            function = self._tree(path).spots.get(self._tree(path).parents[parent])
            if function and self._code.is_injected(function):
                return self._from_fixture(node.arg, function, steps)
        return None

    def _find_result(self, callee: Spot, steps: int) -> Classes:
        node = self._node(callee)
        if isinstance(node, ast.ClassDef):
            return frozenset([callee])
        if isinstance(node, ast.arg) and node.arg == "cls":
            return self._own_class(callee)
        if not isinstance(node, ast.FunctionDef) or self._code.decorators(callee):
            return None
        is_generator = any(isinstance(each, ast.Yield | ast.YieldFrom) for each in own_nodes(node))
        return None if is_generator else self._returned(callee.path, node, ast.Return, steps) or None

    def _returned(self, path: str, node: Function, kind: type[ast.Return | ast.Yield], steps: int) -> Classes:
        values = [each.value for each in own_nodes(node) if isinstance(each, kind)]
        return _union(self._classes(path, each, steps) for each in values)

    def _own_class(self, parameter: Spot) -> Classes:
        tree = self._tree(parameter.path)
        owner = tree.parents[tree.parents[tree.parents[tree.nodes[parameter]]]]
        return frozenset([tree.spots[owner]]) if isinstance(owner, ast.ClassDef) else None

    def _from_fixture(self, name: str, user: Spot, steps: int) -> Classes:
        """What pytest passes for a parameter: the result of the fixture of that name."""
        code = self._code
        if "parametrize" in code.decorators(user):
            decorators = getattr(self._node(user), "decorator_list", ())
            if any(re.search(rf"\b{name}\b", ast.unparse(each)) for each in decorators):
                return None
        fixtures = [
            (spot.path, node)
            for spot in code.matches(name)
            if code.preceded_by(spot, r"\bdef\s+") and "fixture" in code.decorators(spot)
            if (spot.path == user.path or spot.path.endswith("/conftest.py"))
            and isinstance(node := self._node(spot), Function)
        ]
        return _union(
            self._returned(path, node, ast.Yield, steps)
            or self._returned(path, node, ast.Return, steps)
            or None
            for path, node in fixtures
        )


def _union(parts: Iterable[Classes]) -> Classes:
    """Unknown if there are no parts."""
    found = None
    for part in parts:
        if part is None:
            return None
        found = part | (found or frozenset())
    return found
