"""Remind the model when its tool calls stop making progress.

Calls become digests, rules judge them, and a reminder goes into the fresh result. It never blocks a call.
"""

import logging
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..host import conversation

if TYPE_CHECKING:
    from .hooks import Guard


def register(ctx: Any) -> None:
    guard = _made_on_first_use()
    ctx.register_hook("pre_llm_call", _never_raising(lambda: guard().pre_llm_call))
    ctx.register_hook("post_tool_call", _never_raising(lambda: guard().post_tool_call))
    ctx.register_hook("transform_tool_result", _never_raising(lambda: guard().transform_tool_result))
    ctx.register_hook("on_session_end", _never_raising(lambda: guard().on_session_end))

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


def _never_raising(method: Callable[[], Callable[..., object]]) -> Callable[..., object]:
    def hook(**arguments: object) -> object:
        try:
            return method()(**arguments)
        except Exception:
            logging.getLogger(__name__).exception("The loop guard skipped a call")
            return None

    return hook
