"""What the model is told about the remote tools, once a host exists."""

from collections.abc import Mapping
from typing import Any

_TEXT = {"type": "string"}
_HOST = {**_TEXT, "description": "An alias from remote_hosts_list"}
_PATH = {**_TEXT, "description": "Absolute, ~/..., or relative to the host's workdir"}


def _schema(
    name: str, description: str, required: Mapping[str, object], **optional: object
) -> dict[str, Any]:
    parameters = {"type": "object", "properties": {**required, **optional}, "required": list(required)}
    return {"name": name, "description": description, "parameters": parameters}


SCHEMAS = {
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
            {"host": _HOST, "path": _PATH, "content": _TEXT},
        ),
    )
}
