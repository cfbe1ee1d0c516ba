"""Tell where a Python keyword stands for the member of its name, and where it only fills a template."""

import re
from functools import cache, cached_property

from ...client.requests import Client
from ...project.python_tree import Function, PythonTree
from ..related.family import call_around
from .cross_check import Uses

_LOOP_VARIABLE = re.compile(r"\bfor (\w+)(?:, \w+)? in ")
_MEMBER_BY_VARIABLE = re.compile(r"\b[gs]etattr\([\w.]+, (\w+)")
_STAND_IN_OF_KEYWORDS = re.compile(r"(?:Mock|Namespace)\([^()]{0,200}\*\*")
_MEMBERS_AS_MAPPING = re.compile(r"__dict__|\bvars\(|asdict\(")
_FILLED_FROM_MAPPING = re.compile(r"(?s)\.format\(.{0,200}?\*\*")


class Keywords:
    def __init__(self, client: Client, uses: Uses) -> None:
        self._client, self._uses = client, uses
        self.helpers = cache(self._find_helpers)
        self.fill_templates = cache(self._find_whether_they_fill_templates)

    def _find_helpers(self, path: str) -> set[str]:
        """The file's functions that take `**`, if it makes members of keys. One often calls another."""
        text = self._client.sources.text(path)
        keys = set(_LOOP_VARIABLE.findall(text.served)).intersection(_MEMBER_BY_VARIABLE.findall(text.served))
        if not keys and not _STAND_IN_OF_KEYWORDS.search(text.served):
            return set()
        nodes = PythonTree(path, text.lines).nodes.values()
        return {each.name for each in nodes if isinstance(each, Function) and each.args.kwarg}

    def _find_whether_they_fill_templates(self, path: str) -> bool:
        """Whether the file's `{name}` is a keyword of `format`, there or beside the member."""
        client, paths = self._client, sorted({path, *(each.path for each in self._uses.declarations)})
        calls = (call_around(client, spot) for spot in client.sources.search(paths, self._uses.name))
        is_keyword = any(client.code.preceded_by(each, r"\.format") for each in calls if each)
        return is_keyword and not self._members_may_fill_templates

    @cached_property
    def _members_may_fill_templates(self) -> bool:
        code = self._client.code
        texts = (code.sources.text(path).served for path in {spot.path for spot in code.matches("format")})
        return bool(code.matches("format_map")) or any(
            _MEMBERS_AS_MAPPING.search(text) and _FILLED_FROM_MAPPING.search(text) for text in texts
        )
