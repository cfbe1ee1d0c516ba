"""Code navigation for Hermes Agent that is complete, or says that it is not."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import (
        Answer,
        Caller,
        LspError,
        Place,
        Places,
        Pool,
        Query,
        Settings,
        Spot,
        navigate,
        parse_query,
    )

__version__ = "0.2.0"
__all__ = [
    "SKILL",
    "Answer",
    "Caller",
    "LspError",
    "Place",
    "Places",
    "Pool",
    "Query",
    "Settings",
    "Spot",
    "__version__",
    "navigate",
    "parse_query",
    "register",
]

SKILL = Path(__file__).parent / "skills" / "lsp-code-navigation" / "SKILL.md"


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that it adds nothing to Hermes' start."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import api

    return getattr(api, name)


def register(ctx: Any) -> None:
    """Wire the plugin into Hermes. The core is imported on first use."""
    from .host import access, deferral
    from .schema import SCHEMA

    access.watch(ctx)
    ctx.register_tool(name="lsp", toolset="lsp", schema=SCHEMA, handler=_handle, emoji="🧭")
    deferral.introduce(ctx, "dsh-lsp", _introduction)
    ctx.register_cli_command("dsh-lsp", "Navigate code with language servers", _add_arguments, _run_command)
    if SKILL.is_file():
        ctx.register_skill(SKILL.parent.name, SKILL, "Navigate and rename code with the lsp tool")


def _introduction() -> str:
    from .host.deferral import how_to_call

    example = how_to_call("lsp", {"action": "references", "symbol": "Store.load"})
    return (
        "To find a code symbol's definitions, references or callers, or to rename it, prefer the lsp tool "
        f"to a text search. Call it like this: {example}. tool_describe lists its actions and arguments."
    )


def _handle(
    arguments: dict[str, object], task_id: str | None = None, session_id: str | None = None, **_: object
) -> str:
    from .tool import handle

    return handle(arguments, task_id or "", session_id or "")


def _add_arguments(parser: Any) -> None:
    from .cli.arguments import add_arguments

    add_arguments(parser)


def _run_command(arguments: Any) -> None:
    from .cli.commands import run

    # Hermes ignores what a command returns.
    raise SystemExit(run(arguments))
