"""The tool as the model is told of it. It is sent with every request, and never depends on the servers."""

from .actions.table import ACTIONS, ARGUMENTS

_TYPES: dict[type, dict[str, object]] = {
    str: {"type": "string"},
    int: {"type": "integer"},
    bool: {"type": "boolean"},
    list: {"type": "array", "items": {"type": "string"}},
}

SCHEMA = {
    "name": "lsp",
    "description": (
        "Find references, definitions, callers; rename a code symbol. Uses language servers on the files as "
        "they are now; prefer it to text search. Address by symbol alone, file+symbol, "
        "file+line+symbol or file+line+col. symbols, move and fix take file; diagnostics a file or folder; "
        "search part of a name. undo reverts the last write. "
        "Keys: f file, l/c start, el/ec end, n name, k kind, s source line, sev e/w/i/h. `unconfirmed` lists "
        "text matches that may be uses: read them before you delete. `incomplete` says why an answer may be "
        "short. More: skill dsh-lsp:lsp-code-navigation."
    ),
    "parameters": {
        "type": "object",
        "properties": {
            "action": {"type": "string", "enum": list(ACTIONS)},
            **{
                each.name: _TYPES[each.kind] | ({"description": each.hint} if each.hint else {})
                for each in ARGUMENTS
            },
        },
        "required": ["action"],
    },
}
