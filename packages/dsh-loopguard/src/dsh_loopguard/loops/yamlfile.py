"""Read a YAML file as people save it, and refuse one that is built to exhaust the reader."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import LoopguardError

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 64
MAX_VALUES = 1_000_000
"""With every alias expanded."""

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_NO_KEY = object()
_CURES = {
    "```": "Remove the Markdown fence.",
    "\t": "Indent with spaces, not tabs.",
    "\N{NO-BREAK SPACE}": "Replace the no-break space, on this line or the one before, with an ordinary one.",
}
_USUAL_CURE = "Check the indentation, and put quotes around a value that holds `: ` or starts with a symbol."


class Plain(str):
    """An unquoted scalar. Its meaning is left to the reader: the check `true` is a command."""

    __slots__ = ()


def read_yaml(path: Path) -> object:
    """The file's one document as dicts, lists, None and text."""
    try:
        return parse_yaml(_read_text(path), str(path))
    except ValueError as problem:
        raise LoopguardError("LOOPGUARD_BAD_FILE", f"{path}: {problem}") from None
    except OSError as error:
        raise LoopguardError("LOOPGUARD_BAD_FILE", f"Cannot read {path}: {error.strerror}.") from None


def parse_yaml(text: str, source: str) -> object:
    try:
        return _build(_events(text))
    except ValueError as problem:
        raise LoopguardError("LOOPGUARD_BAD_FILE", f"{source}: {problem}") from None


def _read_text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"the file is larger than {MAX_BYTES // 2**20} MiB. Split it.")
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8. Save the file as UTF-8.") from None


def _events(text: str) -> Iterator[Any]:
    """The parser's events. Its own loader recurses, so limits could not be applied in time."""
    try:
        from ruamel.yaml import YAML
        from ruamel.yaml.error import YAMLError
    except ImportError:
        raise LoopguardError(
            "LOOPGUARD_UNAVAILABLE",
            "Reading YAML needs ruamel.yaml. Run `dsh-loopguard doctor` for the cure.",
        ) from None
    try:
        yield from YAML(typ="safe").parse(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"line {mark.line + 1}: " if mark else ""
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        nearby = "\n".join(text.splitlines()[max(0, mark.line - 1) : mark.line + 1]) if mark else ""
        cure = next((cure for sign, cure in _CURES.items() if sign in nearby), _USUAL_CURE)
        raise ValueError(f"{where}not valid YAML ({problem}). {cure}") from None


@dataclass(slots=True)
class _Open:
    """A list or mapping whose end has not been read yet."""

    value: list[object] | dict[str, object]
    anchor: str | None = None
    values_before: int = 0
    height: int = 1
    key: Any = _NO_KEY
    merged: dict[str, object] = field(default_factory=dict)

    def add(self, item: object, line: int) -> None:
        if isinstance(self.value, list):
            self.value.append(item)
        elif self.key is _NO_KEY:
            if not isinstance(item, str):
                raise ValueError(f"line {line}: a key must be text. Put quotes around it.")
            if item in self.value:
                raise ValueError(f"line {line}: duplicate id or key {item!r}. Rename or remove one.")
            self.key = item
        else:
            if self.key == "<<":
                self._merge(item, line)
            else:
                self.value[str(self.key)] = item
            self.key = _NO_KEY

    def _merge(self, sources: object, line: int) -> None:
        for source in sources if isinstance(sources, list) else [sources]:
            if not isinstance(source, dict):
                raise ValueError(f"line {line}: `<<` takes a mapping or a list of mappings.")
            self.merged = source | self.merged

    def close(self) -> object:
        return self.merged | self.value if self.merged and isinstance(self.value, dict) else self.value


def _build(events: Iterator[Any]) -> object:
    documents: list[object] = []
    stack = [_Open(documents)]
    anchors: dict[str, tuple[object, int, int]] = {}
    values = 0
    for event in events:
        kind, line = type(event).__name__, event.start_mark.line + 1
        item: object
        if kind == "ScalarEvent":
            item, anchor, size, height = _scalar(event), event.anchor, 1, 0
            values += 1
        elif kind == "AliasEvent":
            if event.anchor not in anchors:
                raise ValueError(f"line {line}: the alias *{event.anchor} names no finished anchor.")
            (item, size, height), anchor = anchors[event.anchor], None
            values += size
        elif kind in ("MappingStartEvent", "SequenceStartEvent"):
            stack.append(_Open({} if kind == "MappingStartEvent" else [], event.anchor, values))
            values += 1
            _check_limits(len(stack), values, line)
            continue
        elif kind in ("MappingEndEvent", "SequenceEndEvent"):
            done = stack.pop()
            item, anchor, size, height = done.close(), done.anchor, values - done.values_before, done.height
        else:
            continue
        _check_limits(len(stack) + height, values, line)
        if anchor:
            anchors[anchor] = (item, size, height)
        if height >= stack[-1].height:
            stack[-1].height = height + 1
        stack[-1].add(item, line)
    documents = [document for document in documents if document is not None]
    if len(documents) > 1:
        raise ValueError(
            "the file holds several YAML documents. Keep one, and remove the `---` between them."
        )
    return documents[0] if documents else None


def _scalar(event: Any) -> str | None:
    if event.style or not event.implicit[0]:
        return str(event.value)
    return None if event.value in _NULLS else Plain(event.value)


def _check_limits(depth: int, values: int, line: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"line {line}: nested more than {MAX_DEPTH} levels deep. Flatten it.")
    if values > MAX_VALUES:
        raise ValueError(f"line {line}: more than {MAX_VALUES:,} values with aliases expanded. Use fewer.")
