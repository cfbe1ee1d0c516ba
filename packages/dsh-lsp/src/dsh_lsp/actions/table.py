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
    DECLARED := Argument("include_declaration", bool, "list the definition too", "references"),
    NEW_NAME := Argument(
        "new_name", str, "the name, or the path, that it is to have", "rename; move: a path"
    ),
    APPLY := Argument("apply", bool, "write the files", "Write; default is a preview"),
    FORCE := Argument("force", bool, "write although it causes errors", "Apply despite new errors"),
    INCLUDE := Argument("include", list, "also change this FILE:LINE", "Likely uses, file:line"),
    CHOICE := Argument("choice", int, "the number of a listed fix", "fix: which one"),
    NEW := Argument("new", bool, "only what the last commit did not have", "diagnostics: since last commit"),
    BODY := Argument("body", bool, "give the source too", "definitions: source"),
    DEPTH := Argument("depth", int, "how many levels", "callers; symbols"),
    LIMIT := Argument("limit", int, "print at most this many (default: all)"),
    OFFSET := Argument("offset", int, "skip this many", "next_offset"),
)
_ADDRESS, _PAGE = (FILE, SYMBOL, LINE, COL), (LIMIT, OFFSET)
_PLACES, _WRITE = (*_ADDRESS, *_PAGE), (APPLY, FORCE)

_TABLE = (
    Action("definitions", "where a symbol is defined", lambda: actions.definitions.run, (*_PLACES, BODY)),
    Action("references", "every use of a symbol", lambda: actions.references.run, (*_PLACES, DECLARED)),
    Action("implementations", "subtypes or overrides", lambda: actions.implementations.run, _PLACES),
    Action("type_definitions", "where its type is defined", lambda: actions.type_definitions.run, _PLACES),
    Action("callers", "the calls of a function", lambda: actions.callers.run, (*_PLACES, DEPTH)),
    Action("callees", "the functions that a function calls", lambda: actions.callees.run, _PLACES),
    Action("hover", "a symbol's type and documentation", lambda: actions.hover.run, _ADDRESS),
    Action(
        "symbols", "outline a file, or map a folder", lambda: actions.symbols.run, (DEPTH, *_PAGE), (FILE,)
    ),
    Action("search", "symbols by a part of the name", lambda: actions.search.run, (FILE, *_PAGE), (SYMBOL,)),
    Action("diagnostics", "errors and warnings", lambda: actions.diagnostics.run, (FILE, NEW, *_PAGE)),
    Action(
        "rename", "rename a symbol", lambda: actions.rename.run, (*_PLACES, *_WRITE, INCLUDE), (NEW_NAME,)
    ),
    Action(
        "move",
        "move a file or a package, and its imports",
        lambda: actions.move.run,
        (*_PAGE, *_WRITE, INCLUDE),
        (FILE, NEW_NAME),
    ),
    Action(
        "fix", "list or apply quick fixes", lambda: actions.fix.run, (LINE, CHOICE, *_WRITE, *_PAGE), (FILE,)
    ),
    Action("undo", "take back the last applied change", lambda: actions.undo.run, (FILE,)),
    Action("servers", "the known servers, and how to install them", lambda: actions.servers.run),
)
ACTIONS = {action.name: action for action in _TABLE}
