"""The tool as the model is told of it. It is sent with every request, and never depends on the servers."""

ACTIONS = (
    "definitions",
    "references",
    "implementations",
    "type_definitions",
    "callers",
    "callees",
    "hover",
    "symbols",
    "search",
    "diagnostics",
    "rename",
    "servers",
)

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
            "symbol": {"type": "string", "description": "Such as load or Store.load"},
            "file": {"type": "string"},
            "line": {"type": "integer", "description": "From 1"},
            "col": {"type": "integer", "description": "From 1, in characters"},
            "include_declaration": {"type": "boolean", "description": "references; default false"},
            "new_name": {"type": "string", "description": "rename"},
            "apply": {"type": "boolean", "description": "rename: write the files; default is a preview"},
            "limit": {"type": "integer", "description": "Default 100"},
            "offset": {"type": "integer", "description": "The last result's next_offset"},
        },
        "required": ["action"],
    },
}
