"""LSP's many shapes of reply as a few typed values. No I/O; columns are still in the server's units.

Only a failure in here, raised as `Malformed`, is the server's fault.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from typing import NamedTuple

from ..project.paths import to_path
from ..wire.framing import Json

_KIND_WORDS = (
    "file module namespace package class method property field constructor enum interface function variable "
    "constant string number boolean array object key null enum_member struct event operator type_parameter"
)
_KINDS = _KIND_WORDS.split()
FUNCTION_KINDS = frozenset({"function", "method", "constructor"})
VALUE_KINDS = frozenset({"variable", "constant"})
TYPE_KINDS = frozenset({"class", "interface", "struct", "enum", "impl"})
_SEVERITIES = {1: "e", 2: "w", 3: "i", 4: "h"}
_TSSERVER_SEVERITIES = {"error": 1, "warning": 2, "message": 3, "suggestion": 4}


class Malformed(Exception):
    """A reply that the protocol does not allow."""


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


class Location(NamedTuple):
    uri: str
    where: Range


class HierarchyCall(NamedTuple):
    name: str
    other: Location
    """The caller's name, or the callee's."""
    sites: list[Range]


class Problem(NamedTuple):
    where: Range
    severity: str
    message: str
    code: str
    original: Json
    """As LSP has it, to be handed back when fixes are asked for."""


class TextEdit(NamedTuple):
    where: Range
    new: str


class IfExists(Enum):
    FAIL = auto()
    REPLACE = auto()
    SKIP = auto()


class EditFile(NamedTuple):
    path: str
    edits: Sequence[TextEdit]


class CreateFile(NamedTuple):
    path: str
    if_exists: IfExists = IfExists.FAIL


class MoveFile(NamedTuple):
    path: str
    to: str
    if_exists: IfExists = IfExists.FAIL


class DeleteFile(NamedTuple):
    path: str
    missing_ok: bool = False


Step = EditFile | CreateFile | MoveFile | DeleteFile


class CodeAction(NamedTuple):
    title: str
    original: Json
    """Only handed back to the server, or decoded by `action_edit`."""


class WorkspaceEdit(NamedTuple):
    steps: Sequence[Step]
    """A path means what the steps before have put there. All edits of a file refer to its first text."""
    encoding: str = "utf-32"
    """How its columns count. The default is characters."""

    @property
    def moves_files(self) -> bool:
        return any(isinstance(step, MoveFile) for step in self.steps)


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
        raise Malformed(f"{error!r:.200}") from error


def _text(value: Json) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{value!r} is not text")
    return value


def _range(value: Json, *, is_edited: bool = False) -> Range:
    """Where it is only shown, a negative number counts as 0. As an index, it would count from the end."""
    start, end = value["start"], value["end"]
    found = Range(int(start["line"]), int(start["character"]), int(end["line"]), int(end["character"]))
    if min(found) >= 0:
        return found
    if is_edited:
        raise ValueError("an edit has a negative position")
    return Range(*(max(each, 0) for each in found))


def _markup(value: Json) -> str:
    return _text(value["value"] if isinstance(value, dict) else value)


@_decoding()
def locations(reply: Json) -> tuple[Location, ...]:
    """From a Location, a list of them, a list of LocationLinks, or null."""
    return tuple(
        Location(_text(item["targetUri"]), _range(item["targetSelectionRange"]))
        if "targetUri" in item
        else Location(_text(item["uri"]), _range(item["range"]))
        for item in ([reply] if isinstance(reply, dict) else reply or [])
    )


@_decoding()
def hover_text(reply: Json) -> str:
    contents = (reply or {}).get("contents") or []
    parts = contents if isinstance(contents, list) else [contents]
    return "\n\n".join(filter(None, (_markup(part).strip() for part in parts)))


@_decoding()
def hierarchy_items(reply: Json) -> list[Json]:
    """They are only handed back to the server."""
    return list(map(dict, reply or []))


@_decoding()
def calls(reply: Json) -> list[HierarchyCall]:
    found = []
    for call in reply or []:
        other = call.get("from") or call["to"]
        name = dotted(other["name"]).rpartition(".")[2]
        where = Location(_text(other["uri"]), _range(other["selectionRange"]))
        found.append(HierarchyCall(name, where, list(map(_range, call["fromRanges"]))))
    return found


@_decoding()
def problems(items: Json) -> list[Problem]:
    return [
        Problem(
            _range(item["range"]),
            _SEVERITIES.get(item.get("severity"), "e"),
            _markup(item["message"]),
            str(item.get("code") or ""),
            item,
        )
        for item in items
    ]


def diagnostic_report(reply: Json) -> list[Problem] | None:
    """None if the server gave no report."""
    items = reply.get("items") if isinstance(reply, dict) else None
    return problems(items) if isinstance(items, list) else None


@_decoding()
def tsserver_report(reply: Json) -> list[Problem] | None:
    """The same, in tsserver's own form, which counts from 1."""
    if "body" not in (reply or {}):
        return None
    return problems(
        {
            "range": {
                end: {"line": int(item[end]["line"]) - 1, "character": int(item[end]["offset"]) - 1}
                for end in ("start", "end")
            },
            "severity": _TSSERVER_SEVERITIES.get(item["category"]),
            "message": _text(item["text"]),
            "code": item.get("code"),
        }
        for item in reply["body"]
    )


@_decoding()
def quick_fixes(reply: Json) -> list[CodeAction]:
    """Those that are an edit, or can be resolved to one. A bare command could do anything."""
    return [
        CodeAction(_text(item["title"]), item)
        for item in reply or []
        if (item.get("kind") or "quickfix").startswith("quickfix")
        and (item.get("edit") or item.get("data"))
        and not item.get("disabled")
    ]


@_decoding()
def action_edit(action: Json, encoding: str) -> WorkspaceEdit:
    return workspace_edit((action or {}).get("edit"), encoding)


@_decoding()
def workspace_edit(reply: Json, encoding: str) -> WorkspaceEdit:
    steps = (reply or {}).get("documentChanges") or [
        {"textDocument": {"uri": uri}, "edits": edits}
        for uri, edits in ((reply or {}).get("changes") or {}).items()
    ]
    return WorkspaceEdit(list(map(_step, steps)), encoding)


def _step(step: Json) -> Step:
    options = step.get("options") or {}
    if_exists = IfExists.SKIP if options.get("ignoreIfExists") else IfExists.FAIL
    if_exists = IfExists.REPLACE if options.get("overwrite") else if_exists
    match step.get("kind"):
        case "create":
            return CreateFile(_file(step["uri"]), if_exists)
        case "rename":
            return MoveFile(_file(step["oldUri"]), _file(step["newUri"]), if_exists)
        case "delete":
            return DeleteFile(_file(step["uri"]), bool(options.get("ignoreIfNotExists")))
    edits = [
        TextEdit(_range(edit["range"], is_edited=True), _text(edit["newText"])) for edit in step["edits"]
    ]
    return EditFile(_file(step["textDocument"]["uri"]), edits)


def _file(uri: Json) -> str:
    if not (path := to_path(uri)):
        raise ValueError(f"it would change {uri}, which is not a file")
    return path


def dotted(name: str) -> str:
    """`(*Store).Load`, `Store::load`, `Store#load` and `load(String)` in the form `Store.load`."""
    if name.isidentifier():
        return name
    plain = re.sub(r"^\(\*?(\w++)[^)]*\)(?=\.)|^\((?:get|set)\) |^(?:get|set) (?=\w)", r"\1", name)
    plain = re.sub(r"(?<=[\w>\]])\(.*", "", plain)
    while (shorter := re.sub(r"(?<=\w)(<[^<>]*>|\[[^\[\]]*\])", "", plain)) != plain:
        plain = shorter
    return re.sub(r"(?<=\w)(::|#|->)(?=[\w~])", ".", plain)


@_decoding()
def outline(reply: Json, member_block: str) -> list[Symbol]:
    """A file's symbols, each after its parent."""

    def symbol(item: Json, whole: Range, selection: Range, parent: Symbol | None) -> Symbol:
        name, number = dotted(item["name"]), item.get("kind")
        kind = _KINDS[number - 1] if isinstance(number, int) and 1 <= number <= len(_KINDS) else "symbol"
        if block := re.fullmatch(member_block, name):
            name, kind = block[1], "impl"
        elif kind == "function" and parent and parent.kind in TYPE_KINDS:
            kind = "method"
        return Symbol(name, kind, whole, selection, parent)

    def descend(items: Json, parent: Symbol | None) -> Iterator[Symbol]:
        for item in items:
            yield (found := symbol(item, _range(item["range"]), _range(item["selectionRange"]), parent))
            yield from descend(item.get("children") or (), found)

    if not reply or "location" not in reply[0]:
        return list(descend(reply or (), None))
    # A flat list names only a symbol's nearest container, so the ranges tell what lies in what.
    ranged = [(_range(item["location"]["range"]), item) for item in reply]
    symbols, parent = [], None
    for whole, item in sorted(ranged, key=lambda pair: (*pair[0][:2], -pair[0].end_line, -pair[0].end_unit)):
        while parent and (parent.whole == whole or not parent.whole.holds(whole.end_line, whole.end_unit)):
            parent = parent.parent
        symbols.append(parent := symbol(item, whole, whole, parent))
    return symbols
