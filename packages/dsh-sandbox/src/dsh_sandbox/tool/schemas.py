"""What the model is told about the `sandbox` tool. Every byte is sent with every request."""

_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}

ARGUMENTS = {
    "action": {
        **_TEXT,
        "enum": ["run", "check", "diff", "apply", "discard"],
        "description": "Default run. check tests the sandbox. The rest act on a preview.",
    },
    "cmd": {"anyOf": [_TEXT, _TEXTS], "description": "Shell command, or argv list"},
    "mode": {
        **_TEXT,
        "enum": ["ro", "rw-workspace", "preview"],
        "description": "Default ro. preview lists the changes and holds them back until apply.",
    },
    "workspace": {**_TEXT, "description": "Default: current directory"},
    "cwd": _TEXT,
    "timeout": {"type": "integer", "description": "Seconds, default 60, max 600"},
    "network": {"type": "boolean"},
    "domains": {**_TEXTS, "description": "Reach only these, e.g. *.example.com"},
    "env": {"type": "object", "additionalProperties": _TEXT},
    "stdin": _TEXT,
    "preview": {**_TEXT, "description": "Id from an earlier result; run continues it"},
}

SCHEMA = {
    "name": "sandbox",
    "description": (
        "Run an untrusted or risky command in a Linux sandbox. By default the host is read-only, secrets are "
        "hidden, /tmp is discarded and there is no network. More: skill dsh-sandbox:sandboxed-execution."
    ),
    "parameters": {"type": "object", "properties": ARGUMENTS},
}
