"""Run Hermes Agent's commands confined by bubblewrap, or on named SSH hosts."""

import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

__version__ = "0.1.0"

_SKILL = "sandboxed-execution"


def register(ctx: Any) -> None:
    """Wire the plugin into Hermes. The core is imported on first use."""
    from .confine.schema import SCHEMA
    from .host import access
    from .remote.schema import SCHEMAS

    access.watch(ctx)
    ctx.register_tool("sandbox", "sandbox", SCHEMA, _sandbox, emoji="📦")
    for name, schema in SCHEMAS.items():
        ctx.register_tool(
            name, "remote_hosts", schema, partial(_remote, name), check_fn=_has_hosts, emoji="🛰️"
        )
    ctx.register_hook("pre_tool_call", _enforce)
    ctx.register_cli_command("dsh-sandbox", "Run commands in a sandbox", _add_arguments, _run_command)
    # In a directory plugin the link to the skill dangles.
    if (path := _skill_path()).is_file():
        ctx.register_skill(_SKILL, path)


def _skill_path() -> Path:
    return Path(__file__).parent / "skills" / _SKILL / "SKILL.md"


def _sandbox(args: Mapping[str, object], **context: object) -> str:
    if sys.platform == "win32":  # The core cannot even be imported there.
        return '{"error":"The sandbox needs Linux. Run Hermes in WSL 2.","code":"SANDBOX_UNAVAILABLE"}'
    from .confine.tool import handle

    return handle(args, context)


def _remote(name: str, args: Mapping[str, object], **context: object) -> str:
    from .remote.tool import handle

    return handle(name, args, context)


def _has_hosts() -> bool:
    from . import host

    if not host.config().get("remote_hosts"):
        return False
    from .remote.hosts import read

    inventory = read(host.config())
    return bool(inventory.hosts or inventory.broken)


def _enforce(tool_name: str = "", **_: object) -> dict[str, str] | None:
    if tool_name not in ("terminal", "execute_code"):
        return None
    from . import host, settings

    if not settings.enforced(host.config()):
        return None
    message = (
        f"The operator has turned {tool_name} off (the dsh-sandbox setting enforce). Use the sandbox tool: "
        '{"cmd":"...","mode":"rw-workspace"}. It runs nothing in the background.'
    )
    return {"action": "block", "message": message}


def _add_arguments(parser: Any) -> None:
    from .cli import add_arguments

    add_arguments(parser)


def _run_command(args: Any) -> None:
    from .cli import run

    sys.exit(run(args))  # Hermes ignores what a handler returns.
