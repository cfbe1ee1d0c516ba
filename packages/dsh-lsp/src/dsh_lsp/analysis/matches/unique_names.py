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
from ...project.listing.tree import tree
from ...project.python_tree import Function
from ..related.family import call_around
from .cross_check import Uses
from .made_members import attributes_from_data, has_namespaces_of_data, in_schema, is_from_proxy_maker
from .values import Values

_TEXTS = (".html", ".j2", ".jinja", ".md", ".rst", ".txt")
_READS_IN_STRING = r"""\w\.|\b(get|has)attr\([^()]*['"]"""
_EXTENSIONS = frozenset({".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".rs", ".so", ".pyd"})
_TOOL_SCRIPTS = ("/conf.py", "/noxfile.py", "/setup.py")
# Their objects take their methods from a server, a schema or another runtime, so no file spells them.
_PROXY_MAKERS = re.compile(
    "Pyro4|Pyro5|aioboto3|aiobotocore|boto3|botocore|cffi|clr|comtypes|ctypes|dbus|gi|googleapiclient|jnius|"
    "jpype|objc|py4j|rpyc|suds|web3|win32com|xmlrpc|zeep|zerorpc"
)


def uses_by_unique_name(client: Client, uses: Uses, values: Values) -> list[Spot]:
    """The unconfirmed places that read the member. None of them, if its name may be anything else's."""
    code, name = client.code, uses.name
    # Rows and parsed replies get their fields from data, which often has the names that a class mirrors.
    is_field = not all(_is_method(values.node(each)) for each in uses.family.members)
    if is_field and not name.startswith("_"):
        return []
    reads = [spot for spot in uses.unconfirmed if _is_read(client, spot, name, values)]
    if not reads or uses.unchecked or uses.disputed or client.doubts:
        return []
    if is_field and (attributes_from_data(code) or has_namespaces_of_data(code)):
        return []
    # A wrapper is often named after what it calls, and `__getattr__` answers to any name.
    if any(getattr(values.tree(each.path).scope(values.node(each)), "name", "") == name for each in reads):
        return []
    if any(code.preceded_by(each, r"\sdef\s+") for each in code.matches("__getattr__")):
        return []
    others = {*code.matches(name), *uses.unconfirmed}.difference(uses.confirmed, uses.declarations, reads)
    # An option such as `--dry-run` becomes an attribute.
    others.update(code.matches(f"--{name.replace('_', '-')}"))
    if any(_may_make_member(client, spot, name, values) for spot in sorted(others)):
        return []
    if (libraries := _libraries(client)) is None or in_schema(client, name):
        return []
    if any(is_from_proxy_maker(code, values, each, libraries) for each in reads):
        return []
    native = tree(client.root, client.supervisor.workspace.repository, _EXTENSIONS).scan(client.deadline)
    unsearched = [*code.ignored_files, *native.files, *native.ignored, *_standard_library(), *libraries]
    return [] if may_hold(unsearched, name, client.deadline.share(0.3)) else reads


def _is_method(node: ast.AST | None) -> bool:
    """A property is read as a field is."""
    return isinstance(node, Function) and not any(
        re.search(r"property|\.[gs]etter", ast.unparse(each)) for each in node.decorator_list
    )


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


def _libraries(client: Client) -> set[str] | None:
    """Where the project's dependencies are installed. None if the names in one cannot be read."""
    code, imports = client.code, dict[str, Spot]()
    for module, spot in _imports(client):
        if _PROXY_MAKERS.fullmatch(package := module.partition(".")[0]):
            return None
        if package not in sys.stdlib_module_names:
            imports.setdefault(module, spot)
    resolved, libraries = client.definitions_of_each(list(imports.values())), set[str]()
    for module, spot in imports.items():
        if not (paths := [span.start.path for span in resolved.get(spot, ()) if span.start != spot]):
            return None
        inside = rf"^(.*)/{re.escape(module.partition('.')[0])}\b.*"
        libraries.update(re.sub(inside, r"\1", each) for each in paths if not code.is_own(each))
    return libraries


def _imports(client: Client) -> Iterator[tuple[str, Spot]]:
    """Each absolute import's module, with the spot of its last part."""
    code = client.code
    for spot in code.matches("import"):
        if not code.is_served(spot.path) or spot.path.endswith(_TOOL_SCRIPTS):
            continue
        syntax, line = code.syntax(spot.path), code.line(spot)
        if syntax.literal_at(syntax.offset(spot)):
            continue
        if source := re.search(r"\bfrom\s++(\.*+)\s*+([\w.]*+)\s*+$", line[: spot.col]):
            modules = [] if source[1] else [(source[2], source.end(2))]
        else:
            statement = re.split("[#;]", line[spot.col :])[0]
            found = re.finditer(r"(?:^import|,)\s*([\w.]+)", statement)
            modules = [(each[1], spot.col + each.end()) for each in found]
        for module, end in modules:
            yield module, spot._replace(col=end - len(module.rpartition(".")[2]))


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
