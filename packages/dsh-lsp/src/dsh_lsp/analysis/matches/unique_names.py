"""A member of an untyped Python value can only be ours if nothing else has a member of that name."""

import ast
import os
import re
import sys
import sysconfig
from collections.abc import Iterator

from ...answers import Spot
from ...client.requests import Client
from ...project.installed import may_hold
from ...project.python_tree import Function
from ..related.family import call_around
from .cross_check import Uses
from .values import Values

_TEXTS = (".html", ".j2", ".jinja", ".md", ".rst", ".txt")
_READS_IN_STRING = r"""\w\.|\b(get|has)attr\([^()]*['"]"""
_FIRST_MODULE = re.compile(r"(\s*)(?:from|import)\s+(\w+)")


def uses_by_unique_name(client: Client, uses: Uses, values: Values) -> list[Spot]:
    """The unconfirmed places that read the member. None of them, if its name may be anything else's."""
    code, name = client.code, uses.name
    # Rows and parsed replies get their fields from data, which often has the names that a class mirrors.
    if not name.startswith("_") and not all(
        isinstance(values.node(each), Function) for each in uses.family.members
    ):
        return []
    reads = [spot for spot in uses.unconfirmed if _is_read(client, spot, name, values)]
    if not reads or uses.unchecked or uses.disputed or client.doubts:
        return []
    others = {*code.matches(name), *uses.unconfirmed}.difference(uses.confirmed, uses.declarations, reads)
    # An option such as `--dry-run` becomes an attribute.
    others.update(code.matches(f"--{name.replace('_', '-')}"))
    if any(_may_make_member(client, spot, name, values) for spot in sorted(others)):
        return []
    libraries, lacking = _imported(client)
    if any(os.path.dirname(spot.path) in lacking for spot in uses.declarations):
        return []
    if may_hold([*_standard_library(), *libraries], name, client.deadline.share(0.3)):
        return []
    return [spot for spot in reads if os.path.dirname(spot.path) not in lacking]


def _is_read(client: Client, spot: Spot, name: str, values: Values) -> bool:
    code = client.code
    if not code.is_own(spot.path) or not code.preceded_by(spot, r"\."):
        return False
    if isinstance(node := values.node(spot), ast.Attribute):
        return node.attr == name and isinstance(node.ctx, ast.Load) and not client.known_definitions(spot)
    return code.in_doctest(spot) and not code.followed_by(spot, name, code.language.assignment)


def _may_make_member(client: Client, spot: Spot, name: str, values: Values) -> bool:
    """Prose, a string that only reads it, and a function's own variables cannot."""
    code = client.code
    if code.in_doctest(spot):
        return True
    if not code.is_served(spot.path):
        return not code.in_comment(spot) and not spot.path.endswith(_TEXTS)
    syntax = code.syntax(spot.path)
    if literal := syntax.literal_at(syntax.offset(spot)):
        return not syntax.is_prose(literal) and not code.preceded_by(spot, _READS_IN_STRING)
    node = values.node(spot)
    if call_around(client, spot):
        meanings = [values.node(span.start) for span in client.definitions(spot)]
        return not meanings or not all(isinstance(each, ast.arg) for each in meanings)
    is_variable = isinstance(node, ast.Name | ast.arg)
    return not is_variable or not isinstance(values.tree(spot.path).scope(node), Function | ast.Lambda)


def _imported(client: Client) -> tuple[set[str], set[str]]:
    """Where the project's dependencies are installed, and its folders that import one that is not."""
    code, libraries, lacking = client.code, set[str](), set[str]()
    imports: dict[tuple[str, str], Spot] = {}
    for spot in code.matches("import"):
        found = _FIRST_MODULE.match(code.line(spot))
        if found and found[2] not in sys.stdlib_module_names and code.is_served(spot.path):
            # An indented import is often an optional one, or an example.
            needed_in = "" if found[1] else os.path.dirname(spot.path)
            imports.setdefault((found[2], needed_in), spot._replace(col=found.start(2)))
    resolved = client.definitions_of_each(list(imports.values()))
    for (module, needed_in), spot in imports.items():
        paths = [span.start.path for span in resolved.get(spot, ()) if span.start != spot]
        libraries.update(
            re.sub(rf"(.*)/{module}\b.*", r"\1", each) for each in paths if not code.is_own(each)
        )
        if not paths and not (syntax := code.syntax(spot.path)).literal_at(syntax.offset(spot)):
            lacking.add(needed_in)
    return libraries, lacking


def _standard_library() -> Iterator[str]:
    """That of the Python which runs this, with the program itself for the built-in types."""
    folder = sysconfig.get_path("stdlib")
    names = (
        name
        for name in os.listdir(folder)
        if not re.match(r"test$|idlelib|config-|LICENSE|.*-packages", name)
    )
    yield from (f"{folder}/{name}" for name in names)
    yield sys.executable
    if sysconfig.get_config_var("Py_ENABLE_SHARED"):
        yield "/".join(sysconfig.get_config_vars("LIBDIR", "INSTSONAME"))
