"""Nudge Hermes Agent out of loops, and keep it on task."""

import sys
from pathlib import Path
from typing import Any

__version__ = "0.1.0"

_SKILLS = (
    "agent-loop-guard",
    "fresh-agent-orchestration",
    "harness-architecture-patterns",
    "loops-and-graphs",
)


def register(ctx: Any) -> None:
    """Wire the plugin into Hermes."""
    from . import guard, loops, skillenv

    guard.register(ctx)
    loops.register(ctx)
    skillenv.register(ctx)
    ctx.register_cli_command(
        "dsh-loopguard", "Loop guard, bounded loops and task graphs", _add_arguments, _run_command
    )
    for name in _SKILLS:
        # In a directory plugin the links to the skills dangle.
        if (path := _skill_path(name)).is_file():
            ctx.register_skill(name, path)


def _skill_path(name: str) -> Path:
    return Path(__file__).parent / "skills" / name / "SKILL.md"


def _add_arguments(parser: Any) -> None:
    from .cli import add_arguments

    add_arguments(parser)


def _run_command(args: Any) -> None:
    from .cli import run

    sys.exit(run(args))  # Hermes ignores what a handler returns.
