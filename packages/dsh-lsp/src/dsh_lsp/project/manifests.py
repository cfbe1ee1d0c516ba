"""What a project's manifest says: its settings, its name, and the names of other projects."""

import json
import re
import tomllib
from collections.abc import Iterator
from functools import lru_cache

from .text import peek
from .tree import suffix

_NAME_KEYS = ("project.name", "tool.poetry.name", "package.name", "name", "module")


def values_at(path: str, key: str) -> list[object]:
    """What the manifest has under a dotted key, in which `*` stands for any one key."""
    found = [_parse(peek(path), suffix(path))]
    for step in key.split("."):
        tables = [each for each in found if isinstance(each, dict)]
        found = [value for table in tables for name, value in table.items() if step in (name, "*")]
    return found


def mentions(path: str, other: str) -> bool:
    """Whether one manifest names the project of another, as it does to depend on it."""
    if not (wanted := _name(other)) or wanted == _name(path):
        return False
    name = re.compile("[-_]".join(map(re.escape, re.split("[-_]", wanted))) + r"(?![\w/-])", re.IGNORECASE)
    return any(map(name.match, _strings(_parse(peek(path), suffix(path)))))


def _name(path: str) -> str:
    document = _parse(peek(path), suffix(path))
    names = (each for key in _NAME_KEYS if document for each in values_at(path, key))
    return next((each for each in names if isinstance(each, str)), "")


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings(each)


@lru_cache(maxsize=256)
def _parse(text: str, extension: str) -> object:
    """None for a broken manifest, which its server will report."""
    if extension == ".mod":
        module = re.search(r"(?m)^module\s+(\S+)", text)
        return module and {"module": module[1], "require": text.split()}
    try:
        return json.loads(text) if extension == ".json" else tomllib.loads(text)
    except (ValueError, RecursionError):
        return None
