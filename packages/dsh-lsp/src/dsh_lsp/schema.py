"""The tool as the model is told of it. It is sent with every request, and never depends on the servers."""

from .actions.table import ACTIONS, ARGUMENTS

_TYPES = {str: "string", int: "integer", bool: "boolean"}

SCHEMA = {
    "name": "lsp",
    "description": (
        "Find references, definitions, callers; rename a code symbol. Uses language servers on the files as "
        "they are now; prefer it to text search. Address by symbol alone, file+symbol, "
        "file+line+symbol or file+line+col. symbols and diagnostics take file; search takes part of a name. "
        "Keys: f file, l/c start, el/ec end, n name, k kind, s source line, sev e/w/i/h. `unconfirmed` lists "
        "text matches that may be uses: read them before you delete. `incomplete` says why an answer may be "
        "short. More: skill dsh-lsp:lsp-code-navigation."
    ),
    "parameters": {
        "type": "object",
        "properties": {
            "action": {"type": "string", "enum": list(ACTIONS)},
            **{
                each.name: {"type": _TYPES[each.kind]} | ({"description": each.hint} if each.hint else {})
                for each in ARGUMENTS
            },
        },
        "required": ["action"],
    },
}
