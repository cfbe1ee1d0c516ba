"""LSP's many shapes of reply as a few typed values. No I/O; columns are still in the server's units."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..wire.framing import Json

_KIND_WORDS = (
    "file module namespace package class method property field constructor enum interface function variable "
    "constant string number boolean array object key null enum_member struct event operator type_parameter"
)
_KINDS = _KIND_WORDS.split()
FUNCTION_KINDS = frozenset({"function", "method", "constructor"})
VALUE_KINDS = frozenset({"variable", "constant"})
TYPE_KINDS = frozenset({"class", "interface", "struct", "enum", "impl"})


class Range(NamedTuple):
    line: int
    unit: int
    end_line: int
    end_unit: int

    def holds(self, line: int, unit: int) -> bool:
        return (self.line, self.unit) <= (line, unit) <= (self.end_line, self.end_unit)


class Symbol(NamedTuple):
    name: str
    kind: str
    whole: Range
    selection: Range
    """The name lies in it."""
    parent: "Symbol | None"

    @property
    def lineage(self) -> list["Symbol"]:
        """Itself, then what it lies in, outwards."""
        return [self, *self.parent.lineage] if self.parent else [self]

    @property
    def qualified(self) -> str:
        return f"{self.parent.qualified}.{self.name}" if self.parent else self.name

    @property
    def word(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def is_local(self) -> bool:
        return any(outer.kind in FUNCTION_KINDS for outer in self.lineage[1:])


def to_range(value: Json) -> Range:
    start, end = value["start"], value["end"]
    return Range(int(start["line"]), int(start["character"]), int(end["line"]), int(end["character"]))


def locations(reply: Json) -> list[tuple[str, Range]]:
    """From a Location, a list of them, a list of LocationLinks, or null."""
    return [
        (item["targetUri"], to_range(item["targetSelectionRange"]))
        if "targetUri" in item
        else (item["uri"], to_range(item["range"]))
        for item in ([reply] if isinstance(reply, dict) else reply or [])
    ]


def kind_name(number: object) -> str:
    return _KINDS[number - 1] if isinstance(number, int) and 1 <= number <= len(_KINDS) else "symbol"


def dotted(name: str) -> str:
    """`(*Store).Load`, `Store::load`, `Store#load` and `load(String)` in the form `Store.load`."""
    if name.isidentifier():
        return name
    plain = re.sub(r"^\(\*?(\w+)[^)]*\)(?=\.)|^\((?:get|set)\) |^(?:get|set) (?=\w)", r"\1", name)
    plain = re.sub(r"(?<=[\w>\]])\(.*", "", plain)
    while (shorter := re.sub(r"(?<=\w)(<[^<>]*>|\[[^\[\]]*\])", "", plain)) != plain:
        plain = shorter
    return re.sub(r"(?<=\w)(::|#|->)(?=[\w~])", ".", plain)


def outline(reply: Json) -> list[Symbol]:
    """A file's symbols, each after its parent."""
    items = reply or []
    return _nest(items) if items and "location" in items[0] else list(_descend(items, None))


def _symbol(item: Json, whole: Range, selection: Range, parent: Symbol | None) -> Symbol:
    name, kind = dotted(item["name"]), kind_name(item.get("kind"))
    # A Rust method's parent is a block, "impl Trait for Type", and it goes by the type's name.
    if block := re.fullmatch(r"impl\b.*?(\w+)\W*", name):
        name, kind = block[1], "impl"
    elif kind == "function" and parent and parent.kind in TYPE_KINDS:
        kind = "method"
    return Symbol(name, kind, whole, selection, parent)


def _descend(items: Json, parent: Symbol | None) -> Iterator[Symbol]:
    for item in items:
        symbol = _symbol(item, to_range(item["range"]), to_range(item["selectionRange"]), parent)
        yield symbol
        yield from _descend(item.get("children") or (), symbol)


def _nest(items: Json) -> list[Symbol]:
    """A flat list names only a symbol's nearest container, so the ranges tell what lies in what."""
    ranged = [(to_range(item["location"]["range"]), item) for item in items]
    symbols: list[Symbol] = []
    parent = None
    for whole, item in sorted(ranged, key=lambda pair: (*pair[0][:2], -pair[0].end_line, -pair[0].end_unit)):
        while parent and (parent.whole == whole or not parent.whole.holds(whole.end_line, whole.end_unit)):
            parent = parent.parent
        parent = _symbol(item, whole, whole, parent)
        symbols.append(parent)
    return symbols


def hover_text(reply: Json) -> str:
    contents = (reply or {}).get("contents") or []
    parts = contents if isinstance(contents, list) else [contents]
    texts = [(part["value"] if isinstance(part, dict) else part).strip() for part in parts]
    return "\n\n".join(filter(None, texts))
