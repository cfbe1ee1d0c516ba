"""What the plugin registers with Hermes. It only wires: each handler imports its work on first use."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from functools import partial
from typing import Any

from .host import access, deferral, hermes, outside, provider, tool_calls
from .tool import enforce, schemas


def register(ctx: Any) -> None:
    access.watch(ctx)
    ctx.register_tool("sandbox", "sandbox", schemas.SANDBOX, _sandbox, emoji="📦")
    for name, schema in schemas.REMOTE.items():
        ctx.register_tool(
            name, "remote_hosts", schema, partial(_remote, name), check_fn=_has_hosts, emoji="🛰️"
        )
    tool_calls.watch(ctx)
    enforce.spare_the_index()
    provider.register(ctx, _terminal)
    ctx.register_hook("on_session_finalize", _end_conversation)
    ctx.register_command("sandbox", _slash, "Show or widen what the sandbox allows", "[COMMAND]")
    ctx.register_hook("pre_tool_call", enforce.before_tool_call)
    ctx.register_middleware("tool_execution", enforce.around_tool)
    outside.filter_replies(ctx, enforce.after_reply)
    ctx.register_cli_command("dsh-sandbox", "Run commands in a sandbox", _add_arguments, _run_command)
    deferral.introduce(ctx, "dsh-sandbox", _introduction)
    if schemas.SKILL.is_file():
        description = schemas.SKILL.read_text(encoding="utf-8").partition("\ndescription: ")[2].split("\n")[0]
        ctx.register_skill(schemas.SKILL.parent.name, schemas.SKILL, description)


def _introduction() -> str:
    call = deferral.how_to_call("sandbox", {"cmd": "make test", "mode": "rw-workspace"})
    remote = " For the user's SSH hosts, start with remote_hosts_list." if _has_hosts() else ""
    return (
        "Run untrusted or risky commands with the sandbox tool: secrets hidden, no network, read-only by "
        f'default. Mode "preview" holds changes until you apply them. Call it as {call}.{remote}'
    )


def _sandbox(args: Mapping[str, object], **context: object) -> str:
    if sys.platform == "win32":  # The core cannot even be imported there.
        return '{"error":"The sandbox needs Linux. Run Hermes in WSL 2.","code":"SANDBOX_UNAVAILABLE"}'
    from .tool.sandbox import handle

    return handle(args, context)


def _terminal() -> provider.Terminal:
    from .tool import terminal

    return terminal


def _end_conversation(session_id: str | None = None, **_: object) -> None:
    if (
        session_id
        and not tool_calls.is_subagent(session_id)
        and (sessions := sys.modules.get(f"{__package__}.terminal.sessions"))
    ):
        sessions.end(str(hermes.home()), tool_calls.conversation_of(session_id))


def _slash(line: str) -> str:
    from .cli import slash

    return slash.handle(line)


def _remote(name: str, args: Mapping[str, object], **context: object) -> str:
    from .tool.remote import handle

    return handle(name, args, context)


def _has_hosts() -> bool:
    if not hermes.config().get("remote_hosts"):
        return False
    from .remote.hosts import read

    inventory = read(hermes.config())
    return bool(inventory.hosts or inventory.broken)


def _add_arguments(parser: ArgumentParser) -> None:
    from .cli import add_arguments

    add_arguments(parser)


def _run_command(args: Namespace) -> None:
    from .cli import run

    sys.exit(run(args))  # Hermes ignores what a handler returns.
