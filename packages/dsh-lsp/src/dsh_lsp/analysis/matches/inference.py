"""Settle places in untyped Python that the server leaves open.

A place is settled only if every way to it is known. One unknown value leaves it open.
"""

import ast
import os
import re
from functools import cache, cached_property
from pathlib import Path

from ...answers import Spot
from ...client.requests import Client
from ...project.python_tree import Function
from ..related.family import Role, call_around, parameters
from ..related.hierarchy import Hierarchy
from .cross_check import Ground, Uses
from .stale_checks import doubt_stale_checks
from .text_examples import in_text_examples, is_document, uses_in_examples
from .unique_names import uses_by_unique_name
from .values import MAX_DEPTH, Value, Values

_MAX_STEPS = 8
_MAX_PLACES = 2_000


class Inference:
    def __init__(self, client: Client, uses: Uses) -> None:
        self._client, self._code, self._hierarchy = client, client.code, Hierarchy(client)
        self._uses, self._family, self._name = uses, uses.family, uses.name
        self._values = Values(client, self._hierarchy)
        self._tree, self._node = self._values.tree, self._values.node
        self._reaches = cache(self._find_reach)
        self._examples = cache(self._find_examples)

    def settle(self) -> None:
        """Confirm the unconfirmed places that prove to be uses, and drop those that are other symbols."""
        uses = self._uses
        if self._family.role is Role.MEMBER:
            doubt_stale_checks(self._code, uses, self._values)
        if self._family.role is not Role.LOCAL:
            uses.suspect(in_text_examples(self._client, self._name))
        for spot in [each for each in uses.unconfirmed if each not in uses.disputed][:_MAX_PLACES]:
            is_python = self._code.is_served(spot.path) or is_document(spot.path)
            if is_python and self._code.spells(spot, self._name):
                self._settle(spot)
        if self._family.role is Role.MEMBER:
            for spot in uses_by_unique_name(self._client, uses, self._values):
                uses.infer(spot, Ground.UNIQUE_NAME)

    def _settle(self, spot: Spot) -> None:
        uses, role = self._uses, self._family.role
        if role is Role.GLOBAL:
            if self._is_in_example(spot):
                uses.infer(spot, Ground.EXAMPLE)
        elif bracket := call_around(self._client, spot):
            if self._is_our_keyword(spot, bracket):
                uses.infer(spot, Ground.TRACED)
        elif role is Role.MEMBER and isinstance(node := self._node(spot), ast.Attribute):
            value = self._values.of(spot.path, node.value)
            if has_ours := self._has_ours(value):
                uses.infer(spot, Ground.CALLERS if value.is_passed_in else Ground.TRACED)
            # A caller that is out of sight may still pass one of ours.
            elif has_ours is False and not value.is_passed_in:
                del uses.unconfirmed[spot]

    def _has_ours(self, value: Value) -> bool | None:
        """False if its member is another symbol, and None where that cannot be told."""
        hierarchy, verdicts = self._hierarchy, set[bool | None]()
        for each in value.classes:
            # A mixin uses what its subclasses have.
            heirs = [each] if hierarchy.inherits(each, self._name) else hierarchy.offspring(each)
            members = filter(None, (hierarchy.inherits(heir, self._name) for heir in heirs))
            verdicts |= {not self._family.members.isdisjoint(found) for found in members} or {None}
        return verdicts.pop() if len(verdicts) == 1 else None

    def _is_in_example(self, spot: Spot) -> bool:
        """In a document, or in a docstring of the symbol's own module."""
        if not self._code.in_doctest(spot):
            return False
        if is_document(spot.path):
            lines = range(len(self._client.sources.text(spot.path).lines))
            return not self._has_namesake and spot in self._examples(spot.path, lines)
        syntax = self._code.syntax(spot.path)
        literal = syntax.literal_at(syntax.offset(spot))
        if not literal or all(spot.path != each.path for each in self._uses.declarations):
            return False
        first, last = (syntax.text.count("\n", 0, each) for each in (literal.start, literal.end))
        return spot in self._examples(spot.path, range(first, last + 1))

    def _find_examples(self, path: str, lines: range) -> set[Spot]:
        above = Path(self._client.root).parent
        homes = [Path(os.path.relpath(each.path, above)).with_suffix("") for each in self._uses.declarations]
        packages = {part for home in homes for part in home.parts}
        return uses_in_examples(self._code, path, lines, self._name, packages)

    @cached_property
    def _has_namesake(self) -> bool:
        """Whether another module declares the name too."""
        code, uses = self._code, self._uses
        others = set(code.matches(self._name)) - uses.confirmed - uses.declarations
        return any(code.may_declare(spot, self._name) and code.line(spot)[0].strip() for spot in others)

    def _is_our_keyword(self, spot: Spot, bracket: Spot) -> bool:
        node, path = self._node(spot), spot.path
        call = self._tree(path).parents[node] if isinstance(node, ast.keyword) else None
        if self._family.role is Role.PARAMETER:
            return isinstance(call, ast.Call) and self._passes_on(path, call, _MAX_STEPS)
        if self._family.role is not Role.MEMBER:
            return False
        if isinstance(call, ast.Call) and self._is_library(path, call, "replace", "evolve"):
            return bool(self._has_ours(self._values.of(path, call.args[0])))
        if node is None and re.match(r"\s*case\s", self._code.line(spot)):
            pattern = self._client.definitions(bracket._replace(col=bracket.col - 1))
            return any(each.start in self._family.classes for each in pattern)
        return False

    def _is_library(self, path: str, call: ast.Call, *names: str) -> bool:
        """Whether this calls a dependency's function of such a name, with a first argument."""
        if not call.args or getattr(call.func, "id", getattr(call.func, "attr", "")) not in names:
            return False
        meanings = self._values.meanings(path, call.func, 0)
        return bool(meanings) and not any(self._code.is_own(each.path) for each in meanings)

    def _passes_on(self, path: str, call: ast.Call, steps: int) -> bool:
        """Whether a keyword of this call can only end at the parameter."""
        callee = call.args[0] if self._is_library(path, call, "partial", "partialmethod") else call.func
        meanings = self._values.meanings(path, callee, MAX_DEPTH)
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
