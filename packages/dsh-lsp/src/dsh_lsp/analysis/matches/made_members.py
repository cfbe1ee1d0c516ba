"""Signs that Python members are made at run time, from data or from a schema, so that no code spells them."""

import ast
import re
from collections.abc import Collection
from functools import cache

from ...answers import Spot
from ...client.requests import Client
from ...project.code import Code
from ...project.installed import may_match
from ...project.listing.tree import tree
from ...project.paths import is_inside
from .values import Values

_SCHEMAS = frozenset({".capnp", ".graphql", ".idl", ".json", ".proto", ".thrift", ".wsdl", ".yaml", ".yml"})
_MAKES_MEMBERS = re.compile(r"(?m)^[ \t]+def __getattr(ibute)?__\(|\bsetattr\([\w.]+, (?!['\"])")
# Copying and unpickling only pass on the attributes that an object had.
_NO_COPY = r"(?!.{0,200}(?:__dict__|state|vars\())"
_FILLS = rf"(\.update\(|\s*\|?=(?!=)){_NO_COPY}"
_LOOP_OVER_ITEMS = re.compile(rf"\bfor (\w+), \w+ in {_NO_COPY}(?=.{{0,200}}\.items\(\))")


def attributes_from_data(code: Code, receiver: str = r"[\w.]+") -> list[Spot]:
    """Where the keys of a mapping become attributes of an object."""

    @cache
    def keys(path: str, line: int) -> set[str]:
        above = "\n".join(code.sources.text(path).lines[max(0, line - 3) : line + 1])
        return set(_LOOP_OVER_ITEMS.findall(above))

    def sets_each_key(spot: Spot) -> bool:
        key = re.compile(rf"setattr\({receiver}, (\w+),").match(code.line(spot), spot.col)
        return bool(key and key[1] in keys(spot.path, spot.line))

    dicts = (each for each in code.matches("__dict__") if code.preceded_by(each, rf"\b{receiver}\."))
    spots = [each for each in dicts if code.followed_by(each, "__dict__", _FILLS)]
    spots += filter(sets_each_key, code.matches("setattr"))
    return [each for each in spots if code.is_served(each.path) and not code.in_comment(each)]


def has_namespaces_of_data(code: Code) -> bool:
    words = ("SimpleNamespace", "Namespace")
    return any(code.followed_by(spot, word, r"\(\*\*") for word in words for spot in code.matches(word))


def in_schema(client: Client, name: str) -> bool:
    """In any spelling: a library makes `get_user` of `GetUser`."""
    spellings = "[-_]?".join(map(re.escape, name.strip("_").split("_")))
    pattern = re.compile(rf"(?i)\b{'_' * name.startswith('_')}{spellings}\b".encode())
    schemas = tree(client.root, client.supervisor.workspace.repository, _SCHEMAS).scan(client.deadline)
    return may_match(schemas.files, pattern, client.deadline.share(0.3))


def is_from_proxy_maker(code: Code, values: Values, read: Spot, libraries: Collection[str]) -> bool:
    """Whether the receiver can be the result of a call into a library's module that makes members by name."""
    node = values.node(read)
    makers = values.makers(read.path, node.value) if isinstance(node, ast.Attribute) else ()
    paths = {each.path for each in makers if any(is_inside(each.path, folder) for folder in libraries)}
    return any(_MAKES_MEMBERS.search(code.sources.text(path).served) for path in paths)
