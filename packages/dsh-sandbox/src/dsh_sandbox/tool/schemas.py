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


def _schema(
    name: str, description: str, required: Mapping[str, object], **optional: object
) -> dict[str, Any]:
    parameters = {"type": "object", "properties": {**required, **optional}, "required": list(required)}
    return {"name": name, "description": description, "parameters": parameters}


_NUMBER = {"type": "integer"}
_FILE = {"host": _TEXT, "path": _TEXT}

REMOTE = {
    schema["name"]: schema
    for schema in (
        _schema(
            "remote_hosts_list",
            "List the SSH hosts: each alias, its permissions, and the workdir where paths start.",
            {},
        ),
        _schema(
            "remote_terminal",
            "Run a bash command or background job on an SSH host. Not sandboxed.",
            {"host": {**_TEXT, "description": "Alias from remote_hosts_list"}, "command": _TEXT},
            workdir=_TEXT,
            timeout={**_NUMBER, "description": "Seconds"},
            stdin=_TEXT,
            background=_FLAG,
        ),
        _schema(
            "remote_job",
            "Poll, read or kill a background job on an SSH host. No job: list them.",
            {"host": _TEXT},
            job=_TEXT,
            wait={**_NUMBER, "description": "Seconds"},
            offset={**_NUMBER, "description": "Default: the output's end"},
            kill=_FLAG,
        ),
        _schema(
            "remote_read_file",
            "Read lines of a text file on an SSH host.",
            _FILE,
            offset={**_NUMBER, "description": "From 1"},
            limit=_NUMBER,
        ),
        _schema(
            "remote_write_file",
            "Create or overwrite a text file on an SSH host.",
            {**_FILE, "content": _TEXT},
        ),
        _schema(
            "remote_patch",
            "Edit a file on an SSH host: replace text that occurs once.",
            {**_FILE, "old_string": _TEXT, "new_string": _TEXT},
            replace_all=_FLAG,
        ),
        _schema(
            "remote_copy",
            "Copy a file or folder to or from an SSH host. A folder's contents go into the other path.",
            {
                "host": _TEXT,
                "direction": {**_TEXT, "enum": ["upload", "download"]},
                "local_path": _TEXT,
                "remote_path": _TEXT,
            },
            overwrite=_FLAG,
            exclude={**_TEXTS, "description": "Globs"},
        ),
    )
}
