"""What a project's manifest says: its settings, its name, and the names of other projects."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator

from .listing.stamps import until_changed
from .listing.tree import suffix
from .text import peek

_NAME_KEYS = ("project.name", "tool.poetry.name", "package.name", "name", "module")


def values_at(path: str, key: str) -> list[object]:
    """What the manifest has under a dotted key, in which `*` stands for any one key or item."""
    found = [_document(path)]
    for step in key.split("."):
        found = [value for each in found for name, value in _items(each) if step in (name, "*")]
    return found


def texts_at(path: str, key: str) -> list[str]:
    """The text, or the list of texts, under the key."""
    values = (item for each in values_at(path, key) for item in (each if isinstance(each, list) else [each]))
    return [each for each in values if isinstance(each, str) and "\0" not in each]


def _items(value: object) -> Iterable[tuple[object, object]]:
    return value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()


def mentions(path: str, other: str) -> bool:
    """Whether one manifest names the project of another, as it does to depend on it."""
    if not (wanted := _name(other)) or wanted == _name(path):
        return False
    name = re.compile("[-_]".join(map(re.escape, re.split("[-_]", wanted))) + r"(?![\w/-])", re.IGNORECASE)
    return any(map(name.match, _strings(_document(path))))


def _name(path: str) -> str:
    document = _document(path)
    names = (each for key in _NAME_KEYS if document for each in values_at(path, key))
    return next((each for each in names if isinstance(each, str)), "")


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings(each)


@until_changed
def _document(path: str) -> object:
    """None for a broken manifest, which its server will report."""
    text, extension = peek(path), suffix(path)
    if extension == ".mod":
        module = re.search(r'(?m)^[ \t]*module\b[\s("]+([^\s"]+)', re.sub("//.*", "", text))
        return module and {"module": module[1], "require": text.split()}
    try:
        if extension in (".ini", ".cfg"):
            return _sections(text)
        return json.loads(_plain_json(text)) if extension == ".json" else tomllib.loads(text)
    except (ValueError, RecursionError):
        return None


def _plain_json(text: str) -> str:
    """tsconfig.json and its like may hold comments, and a comma after the last item."""
    for extra in (r"//.*|/\*(?s:.*?)(?:\*/|\Z)", r",(?=\s*[}\]])"):
        text = re.sub(rf'("(?:\\.|[^"\\])*+"?)|{extra}', r"\1", text)
    return text


def _sections(text: str) -> object:
    import configparser

    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#", ";"))
    try:
        parser.read_string(text)
    except configparser.Error:
        return None
    return {name: dict(section) for name, section in parser.items()}
