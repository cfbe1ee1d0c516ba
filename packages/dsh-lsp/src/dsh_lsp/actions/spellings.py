"""The ways in which models write actions and arguments, where only one thing can be meant. No I/O."""

import re
from collections.abc import Mapping

from ..errors import LspError
from .table import ACTIONS, ARGUMENTS

# Both tables are looked up in lower case, with nothing between the words.
_OTHER_ACTIONS = {
    "definitions": "def declaration",
    "references": "ref usage use",
    "implementations": "impl subclasses subtype override",
    "callers": "incomingcall",
    "callees": "outgoingcall",
    "symbols": "documentsymbol outline overview",
    "search": "workspacesymbol searchsymbol",
    "diagnostics": "error problem",
    "rename": "renamesymbol",
    "move": "movefile renamefile",
    "fix": "codeaction quickfix",
}
_OTHER_ARGUMENTS = {
    "action": "operation op command",
    "file": "path filepath filename relativepath uri folder directory dir",
    "symbol": "query name symbolname identifier namepath",
    "line": "linenumber lineno",
    "col": "column character",
    "new_name": "to newpath destination",
    "body": "includebody",
    "limit": "maxresults",
    "offset": "nextoffset",
}
_VERB = re.compile(r"^(textdocument|callhierarchy|goto|findall|find|get|list|show)")
_ZERO = (0, "0")


def _squeezed(name: str) -> str:
    return re.sub(r"[\s_/-]", "", name).lower()


def _table(names: list[str], others: Mapping[str, str]) -> dict[str, str]:
    return {each: name for name in names for each in (_squeezed(name), *others.get(name, "").split())}


_ACTIONS = {key.removesuffix("s"): name for key, name in _table([*ACTIONS], _OTHER_ACTIONS).items()}
_ARGUMENTS = _table(["action", *(each.name for each in ARGUMENTS)], _OTHER_ARGUMENTS)


def action_named(word: str) -> str | None:
    """`references` for `find_references`, and `definitions` for `goToDefinition`."""
    plain = _squeezed(word).removesuffix("s")
    # To find a symbol is to search, and to list symbols is to outline.
    return "search" if plain == "findsymbol" else _ACTIONS.get(_VERB.sub("", plain))


def in_our_spelling(arguments: Mapping[str, object]) -> dict[str, object]:
    """Some models fill every unused argument with null, an empty text or 0. Those become None."""
    given: dict[str, object] = {}
    for key, value in arguments.items():
        name = _ARGUMENTS.get(_squeezed(str(key)), key)
        if value is None or value == "":
            given.setdefault(name, None)
        elif given.get(name) in (None, value):
            given[name] = value
        else:
            raise LspError("LSP_BAD_ARGS", f"`{name}` is given twice, under different names. Give it once.")
    if _is_zero(given.get("line")):
        # With no name to go by, it can only be the first line, for one who counts from 0.
        col = given.get("col")
        is_position = not given.get("symbol") and isinstance(col, int) and col > 0
        given |= {"line": 1, "col": int(str(col)) + 1} if is_position else {"line": None, "col": None}
    if _is_zero(given.get("col")) and given.get("line") and not given.get("symbol"):
        given["col"] = 1
    return given | {name: None for name in ("col", "limit", "depth", "choice") if _is_zero(given.get(name))}


def _is_zero(value: object) -> bool:
    return value in _ZERO and value is not False
