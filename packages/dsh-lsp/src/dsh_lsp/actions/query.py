"""The arguments of one call, checked. No I/O."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from .._common.validation import Expect, Flag, as_list, as_word, check_fields, whole_number
from ..errors import LspError
from .spellings import action_named, in_our_spelling
from .table import ACTIONS, SYMBOL

_LARGEST = 10_000_000
POSITION = re.compile(
    r"(?::|#L)(?P<line>\d{1,7})(?::(?P<col>\d{1,7}))?:?$|::?(?P<symbol>[^\W\d][\w.:]{0,300})$"
)
"""The end of `app.py:12:5` or `app.py::Store.load`."""


def _known_action(word: str) -> str:
    if action := action_named(word):
        return action
    raise ValueError(f"one of {', '.join(ACTIONS)}")


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("one line of text")
    return text.strip()


def _path(value: object) -> str:
    # Not pydantic's `str`, which refuses the name of a file that is not UTF-8.
    if not isinstance(value, str) or "\0" in value or len(value) > 4096:
        raise ValueError("a path")
    return value


_Line = Annotated[str, Expect("one line of text", after=_one_line, max_length=4096)]
_Count = Annotated[int, whole_number(1, _LARGEST)]


@dataclass(frozen=True, slots=True)
class Query:
    action: Annotated[str, Expect("text", before=as_word, after=_known_action)]
    file: Annotated[str, Expect("a path", after=_path, type="any")] = ""
    line: _Count | None = None
    col: _Count | None = None
    symbol: _Line = ""
    include_declaration: Flag = False
    new_name: _Line = ""
    apply: Flag = False
    limit: _Count | None = None
    offset: Annotated[int, whole_number(0, _LARGEST)] = 0
    force: Flag = False
    include: Annotated[tuple[_Line, ...], Expect("a list of places, such as app.py:12", before=as_list)] = ()
    choice: _Count | None = None
    new: Flag = False
    body: Flag = False
    depth: _Count | None = None


def parse_query(arguments: Mapping[str, object]) -> Query:
    given = in_our_spelling(arguments)
    if given.get("action") is None:
        raise _bad(f"`action` is missing. Give one of {', '.join(ACTIONS)}.")
    values, problems = check_fields(Query, given, noun="argument")
    if problems:
        raise _bad(re.sub(r"^\S+", r"`\g<0>`", problems[0].message))
    query = Query(**values)
    # Only the disk can tell whether such an ending is a part of the file's name.
    if not POSITION.search(query.file):
        check_complete(query)
    return query


def check_complete(query: Query) -> None:
    if problem := _missing(query):
        raise _bad(problem)


def _missing(query: Query) -> str | None:
    action = ACTIONS[query.action]
    for argument in action.required:
        if not getattr(query, argument.name):
            return f"{action.name} needs `{argument.name}`: {argument.help}."
    if SYMBOL not in action.optional:
        return None
    if query.line and not query.file:
        return "`line` needs `file`."
    if query.col and not query.line:
        return "`col` needs `line`."
    if not query.symbol and not query.line:
        return f"{query.action} needs `symbol`, or `file` with `line` and `col`."
    return None


def _bad(message: str) -> LspError:
    return LspError("LSP_BAD_ARGS", message)
