"""What the model is told about the tools. Every byte is sent with every request."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

SKILL = Path(__file__).parents[1] / "skills/sandboxed-execution/SKILL.md"


_TEXT = {"type": "string"}
_FLAG = {"type": "boolean"}
_TEXTS = {"type": "array", "items": _TEXT}

_ARGUMENTS = {
    "action": {
        **_TEXT,
        "enum": ["run", "check", "diff", "apply", "discard", "undo", "allow"],
        "description": "Default run. allow asks the user for domains, paths or ports.",
    },
    "cmd": {"anyOf": [_TEXT, _TEXTS], "description": "Command for /bin/sh (not bash), or argv list"},
    "mode": {
        **_TEXT,
        "enum": ["ro", "rw-workspace", "preview"],
        "description": "Default ro. preview holds the changes until apply.",
    },
    "workspace": {**_TEXT, "description": "Default: current directory"},
    "cwd": _TEXT,
    "timeout": {"type": "integer", "description": "Seconds, default 60, max 600"},
    "network": {"type": "boolean"},
    "domains": {**_TEXTS, "description": "Reach only these, e.g. *.example.com"},
    "env": {"type": "object", "additionalProperties": _TEXT},
    "stdin": _TEXT,
    "preview": {**_TEXT, "description": "An earlier result's id; run continues it"},
    "session": {"type": "boolean", "description": "Lasting bash: cd, /tmp and jobs stay"},
    "paths": _TEXTS,
    "ports": {"type": "array", "items": {"type": "integer"}},
    "scope": {**_TEXT, "enum": ["conversation", "project"]},
}

SANDBOX = {
    "name": "sandbox",
    "description": (
        "Run an untrusted or risky command in a Linux sandbox. By default the host is read-only, secrets are "
        "hidden, /tmp is discarded and there is no network. More: skill dsh-sandbox:sandboxed-execution."
    ),
    "parameters": {"type": "object", "properties": _ARGUMENTS},
}

_HOST = {**_TEXT, "description": "An alias from remote_hosts_list"}
_PATH = {**_TEXT, "description": "Absolute, ~/..., or relative to the host's workdir"}


def _schema(
    name: str, description: str, required: Mapping[str, object], **optional: object
) -> dict[str, Any]:
    parameters = {"type": "object", "properties": {**required, **optional}, "required": list(required)}
    return {"name": name, "description": description, "parameters": parameters}


REMOTE = {
    schema["name"]: schema
    for schema in (
        _schema("remote_hosts_list", "List the configured SSH hosts and what each permits.", {}),
        _schema(
            "remote_terminal",
            "Run a bash command on a configured SSH host and wait for it. Not sandboxed.",
            {"host": _HOST, "command": _TEXT},
            workdir=_TEXT,
            timeout={"type": "integer", "description": "Seconds; can only lower the host's limit"},
        ),
        _schema(
            "remote_read_file",
            "Read lines of a text file on a configured SSH host.",
            {"host": _HOST, "path": _PATH},
            offset={"type": "integer", "description": "First line, from 1"},
            limit={"type": "integer", "description": "Lines, default 500"},
        ),
        _schema(
            "remote_write_file",
            "Create or overwrite a text file on a configured SSH host.",
            {"host": _TEXT, "path": _TEXT, "content": _TEXT},
        ),
        _schema(
            "remote_patch",
            "Edit a file on an SSH host: replace text that occurs once.",
            {"host": _TEXT, "path": _TEXT, "old_string": _TEXT, "new_string": _TEXT},
            replace_all=_FLAG,
        ),
    )
}
