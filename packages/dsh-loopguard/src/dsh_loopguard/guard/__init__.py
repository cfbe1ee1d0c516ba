"""Remind the model when its tool calls stop making progress."""

import logging
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import conversation

if TYPE_CHECKING:
    from .hooks import Guard


def register(ctx: Any) -> None:
    guard = _made_on_first_use()
    for name in ("post_tool_call", "transform_tool_result", "on_session_end"):
        ctx.register_hook(name, _never_raising(guard, name))

    def loopguard(_raw_args: str) -> str:
        if current := conversation.current_id():
            return guard().report(current)
        return "The loop guard cannot tell which conversation this is. Send a message, then try again."

    conversation.track(ctx)
    ctx.register_command("loopguard", loopguard, description="Show what the loop guard has seen here")


def _made_on_first_use() -> Callable[[], "Guard"]:
    lock = threading.Lock()
    made: Guard | None = None

    def guard() -> "Guard":
        nonlocal made
        with lock:
            if made is None:
                from .hooks import Guard

                made = Guard()
            return made

    return guard


def _never_raising(guard: Callable[[], "Guard"], name: str) -> Callable[..., object]:
    def hook(**arguments: object) -> object:
        try:
            return getattr(guard(), name)(**arguments)
        except Exception:
            logging.getLogger(__name__).exception("The loop guard skipped a call in %s", name)
            return None

    return hook
