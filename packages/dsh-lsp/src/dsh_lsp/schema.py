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
        "Find references, definitions, callers; rename a code symbol. Uses language servers; prefer it to "
        "text search. Give symbol, or file with symbol, line+symbol or line+col. symbols and diagnostics "
        "take a file or folder; move and fix a file; search part of a name. undo reverts the last write. "
        "Keys: f file, l/c start, el/ec end, n name, k kind, s source, sev e/w/i/h. `unconfirmed` may be "
        "uses: read them before you delete. `incomplete` says why an answer may be short. "
        "More: skill dsh-lsp:lsp-code-navigation."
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
