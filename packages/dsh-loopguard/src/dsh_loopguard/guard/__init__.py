"""Remind the model when its tool calls stop making progress.

Calls become digests, rules judge them, and a reminder goes into the fresh result. It refuses a call
only where the user has set `stop_after`.
"""

import logging
import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ..host import conversation, notices

if TYPE_CHECKING:
    from .hooks import Guard


def register(ctx: Any) -> None:
    guard = _made_on_first_use(partial(notices.show_at_once, ctx))
    ctx.register_hook("pre_llm_call", _never_raising(lambda: guard().pre_llm_call))
    ctx.register_hook("pre_tool_call", _never_raising(lambda: guard().pre_tool_call))
    ctx.register_hook("post_tool_call", _never_raising(lambda: guard().post_tool_call))
    ctx.register_hook("transform_tool_result", _never_raising(lambda: guard().transform_tool_result))
    ctx.register_hook("on_session_end", _never_raising(lambda: guard().on_session_end))
    notices.add_to_answers(ctx, lambda session: guard().take_notice(session))

    def loopguard(raw_args: str) -> str:
        word = raw_args.strip().lower()
        if word not in ("", "status", "on", "off"):
            return "Use /loopguard to see what the guard has seen here, or /loopguard off or /loopguard on."
        if not (current := conversation.current_id()):
            return "The loop guard cannot tell which conversation this is. Send a message, then try again."
        return guard().switch(current, on=word == "on") if word in ("on", "off") else guard().report(current)

    conversation.track(ctx)
    ctx.register_command(
        "loopguard", loopguard, description="Show what the loop guard has seen here, or switch it: off, on"
    )


def _made_on_first_use(show: Callable[[str, str], bool]) -> Callable[[], "Guard"]:
    lock = threading.Lock()
    made: Guard | None = None

    def guard() -> "Guard":
        nonlocal made
        with lock:
            if made is None:
                from .hooks import Guard

                made = Guard(show)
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
