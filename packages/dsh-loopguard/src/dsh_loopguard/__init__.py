"""Nudge Hermes Agent out of loops, and keep it on task."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import *  # noqa: F403

__version__ = "0.2.0"
# ruff: noqa: F405
__all__ = [
    "Guard", "GuardSettings", "LoopguardError", "Run", "Shape", "Step", "Turn", "__version__", "parse_graph",
    "parse_loop", "read_prompt", "read_settings", "register", "replay", "runs_in_file",
]  # fmt: skip

SKILLS = {
    name: Path(__file__).parent / "skills" / name / "SKILL.md"
    for name in (
        "agent-loop-guard",
        "fresh-agent-orchestration",
        "harness-architecture-patterns",
        "loops-and-graphs",
    )
}


def register(ctx: Any) -> None:
    """Wire the plugin into Hermes."""
    from . import guard, skillenv
    from .loops import hooks as loops

    guard.register(ctx)
    loops.register(ctx)
    skillenv.register(ctx)
    ctx.register_cli_command(
        "dsh-loopguard", "Loop guard, bounded loops and task graphs", _add_arguments, _run_command
    )
    for name, path in SKILLS.items():
        if path.is_file():  # `doctor` reports one that is missing.
            description = path.read_text(encoding="utf-8").partition("\ndescription: ")[2].partition("\n")[0]
            ctx.register_skill(name, path, description)


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import api

    return getattr(api, name)


def _add_arguments(parser: Any) -> None:
    from .cli import add_arguments

    add_arguments(parser)


def _run_command(args: Any) -> None:
    from .cli import run

    sys.exit(run(args))  # Hermes ignores what a handler returns.
