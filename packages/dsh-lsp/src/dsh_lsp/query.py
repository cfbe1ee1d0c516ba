"""The arguments of one call, checked. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import config
from .errors import LspError
from .schema import ACTIONS

_LARGEST = 10_000_000
_LONGEST_TEXT = 4096
_WHOLE_FILE_ACTIONS = ("symbols", "diagnostics")


@dataclass(frozen=True, slots=True)
class Query:
    action: str
    file: str = ""
    line: int | None = None
    col: int | None = None
    symbol: str = ""
    include_declaration: bool = False
    new_name: str = ""
    apply: bool = False
    limit: int | None = None
    offset: int = 0


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.isprintable() or len(value) > _LONGEST_TEXT:
        raise ValueError("one line of text")
    return value.strip()


def _path(value: object) -> str:
    if not isinstance(value, str) or "\0" in value or len(value) > _LONGEST_TEXT:
        raise ValueError("a path")
    return value


def _action(value: object) -> str:
    word = str(value).strip().lower()
    # Models often use LSP's own singular names.
    for spelling in (word, word + "s"):
        if spelling in ACTIONS:
            return spelling
    raise ValueError(f"one of {', '.join(ACTIONS)}")


_PARSERS: dict[str, config.Parser] = {
    "action": _action,
    "file": _path,
    "line": config.integer(1, _LARGEST),
    "col": config.integer(1, _LARGEST),
    "symbol": _text,
    "include_declaration": config.boolean,
    "new_name": _text,
    "apply": config.boolean,
    "limit": config.integer(1, _LARGEST),
    "offset": config.integer(0, _LARGEST),
}


def parse_query(arguments: Mapping[str, object]) -> Query:
    values: dict[str, Any] = {}
    for name, value in arguments.items():
        if name not in _PARSERS:
            raise _bad(f"`{name}` is not an argument. The arguments are: {', '.join(_PARSERS)}.")
        # Some models fill every unused argument with null or an empty text.
        if value is not None and value != "":
            whole = int(value) if isinstance(value, float) and value.is_integer() else value
            try:
                values[name] = _PARSERS[name](whole)
            except ValueError as expected:
                raise _bad(f"`{name}` must be {expected}, not {value!r:.60}.") from None
    if "action" not in values:
        raise _bad(f"`action` is missing. Give one of {', '.join(ACTIONS)}.")
    query = Query(**values)
    if problem := _missing(query):
        raise _bad(problem)
    return query


def _missing(query: Query) -> str | None:
    if query.action == "servers":
        return None
    if query.action in _WHOLE_FILE_ACTIONS:
        return None if query.file else f"{query.action} needs `file`."
    if query.action == "search":
        return None if query.symbol else "search needs `symbol`: a name, or a part of one."
    if query.action == "rename" and not query.new_name:
        return "rename needs `new_name`."
    if query.line and not query.file:
        return "`line` needs `file`."
    if query.col and not query.line:
        return "`col` needs `line`."
    if not query.symbol and not query.line:
        return f"{query.action} needs `symbol`, or `file` with `line` and `col`."
    return None


def _bad(message: str) -> LspError:
    return LspError("LSP_BAD_ARGS", message)
