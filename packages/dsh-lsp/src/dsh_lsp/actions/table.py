"""The actions and their arguments. The tool's schema, the command line and the checks come from these."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from .. import actions

if TYPE_CHECKING:
    from ..answers import Body
    from ..client.router import Router
    from .query import Query


class Argument(NamedTuple):
    name: str
    """A field of `Query`."""
    kind: type
    help: str
    hint: str = ""
    """For the model, which is sent it with every request."""


class Action(NamedTuple):
    name: str
    help: str
    handler: "Callable[[], Callable[[Query, Router], Body]]"
    optional: tuple[Argument, ...] = ()
    required: tuple[Argument, ...] = ()


ARGUMENTS = (
    SYMBOL := Argument("symbol", str, "a name, such as load or Store.load", "Such as load or Store.load"),
    FILE := Argument("file", str, "a source file"),
    LINE := Argument("line", int, "from 1", "From 1"),
    COL := Argument("col", int, "from 1, in characters", "From 1, in characters"),
    DECLARED := Argument("include_declaration", bool, "list the definition too", "references; default false"),
    NEW_NAME := Argument("new_name", str, "the name that it is to have", "rename"),
    APPLY := Argument("apply", bool, "write the files", "rename: write the files; default is a preview"),
    LIMIT := Argument("limit", int, "print at most this many (default: all)", "Default 100"),
    OFFSET := Argument("offset", int, "skip this many", "The last result's next_offset"),
)
_ADDRESS, _PAGE = (FILE, SYMBOL, LINE, COL), (LIMIT, OFFSET)
_PLACES = (*_ADDRESS, *_PAGE)

_TABLE = (
    Action("definitions", "where a symbol is defined", lambda: actions.definitions.run, _PLACES),
    Action("references", "every use of a symbol", lambda: actions.references.run, (*_PLACES, DECLARED)),
    Action("implementations", "subtypes or overrides", lambda: actions.implementations.run, _PLACES),
    Action("type_definitions", "where its type is defined", lambda: actions.type_definitions.run, _PLACES),
    Action("callers", "the calls of a function", lambda: actions.callers.run, _PLACES),
    Action("callees", "the functions that a function calls", lambda: actions.callees.run, _PLACES),
    Action("hover", "a symbol's type and documentation", lambda: actions.hover.run, _ADDRESS),
    Action("symbols", "the outline of a file", lambda: actions.symbols.run, _PAGE, (FILE,)),
    Action("search", "symbols by a part of the name", lambda: actions.search.run, (FILE, *_PAGE), (SYMBOL,)),
    Action("diagnostics", "a file's errors and warnings", lambda: actions.diagnostics.run, _PAGE, (FILE,)),
    Action("rename", "preview or apply a rename", lambda: actions.rename.run, (*_PLACES, APPLY), (NEW_NAME,)),
    Action("servers", "the known servers, and how to install them", lambda: actions.servers.run),
)
ACTIONS = {action.name: action for action in _TABLE}
