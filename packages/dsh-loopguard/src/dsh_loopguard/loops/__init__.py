"""Bounded loops and task graphs. They do nothing until one is run, or `loops.auto` is set."""

import logging
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import host

if TYPE_CHECKING:
    from .auto.turn import GatedTurn

NODE_BRIEF = "[dsh-loopguard] You are the node"
"""How the brief of a graph's worker begins."""
_MOST_TURNS = 256


def register(ctx: Any) -> None:
    hooks = _Hooks(ctx)
    ctx.register_hook("pre_llm_call", hooks.begin_turn)
    ctx.register_middleware("llm_execution", hooks.call_model)
    ctx.register_middleware("tool_execution", hooks.call_tool)
    ctx.register_hook("transform_llm_output", hooks.add_note)
    ctx.register_hook("on_session_end", hooks.end_turn)


class _Hooks:
    def __init__(self, ctx: Any) -> None:
        self._ctx = ctx
        self._turns: dict[str, GatedTurn] = {}

    def begin_turn(self, **turn: Any) -> dict[str, str] | None:
        from ..settings import read_settings

        settings = read_settings(host.load_config(), os.environ).loops
        if not settings.auto:
            return None
        from .auto.turn import begin_turn

        gated = begin_turn(self._ctx, settings, turn)
        if gated is None:
            return None
        # A turn that crashed never reported its end.
        for turn_id, other in list(self._turns.items()):
            if other.session == gated.session or len(self._turns) >= _MOST_TURNS:
                self._turns.pop(turn_id, None)
        self._turns[turn.get("turn_id") or ""] = gated
        return {"context": gated.briefing}

    def call_model(self, request: Any, next_call: Callable[[Any], Any], **call: Any) -> Any:
        response = next_call(request)
        if gated := self._turns.get(call.get("turn_id") or ""):
            try:
                gated.review(request, response, call.get("session_id") or gated.session)
            except Exception as error:
                # Hermes would ignore the exception, and its judge would then see an unchecked answer.
                logging.getLogger(__name__).exception("The loop's gate failed")
                gated.gate.pause(f"the gate failed with {error!r}")
        return response

    def call_tool(self, args: Any, next_call: Callable[[Any], Any], **call: Any) -> Any:
        gated, call_id = self._turns.get(call.get("turn_id") or ""), call.get("tool_call_id")
        if gated and call_id in gated.detours:
            return gated.run_detour(call_id, lambda: next_call(args))
        if call.get("tool_name") == "delegate_task" and NODE_BRIEF in str(args):
            # `graph advance` must see finished handoffs, and `chat -q` would exit before they came.
            return host.delegating_in_this_turn(lambda: next_call(args))
        return next_call(args)

    def add_note(self, response_text: str = "", session_id: str = "", **_: Any) -> str | None:
        gated = next((each for each in list(self._turns.values()) if each.session == session_id), None)
        if gated is None:
            return None
        if host.in_background_review() or not (note := gated.take_note()):
            return None
        host.show_after_stream(self._ctx, note)
        return f"{response_text}\n\n{note}"

    def end_turn(self, turn_id: str = "", **_: Any) -> None:
        if gated := self._turns.pop(turn_id, None):
            gated.close()
