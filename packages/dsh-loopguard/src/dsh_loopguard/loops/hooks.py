"""What loops and graphs ask Hermes to call. The gate itself is loaded only where `loops.auto` is set."""

import json
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..host import delegation, notices
from ..settings import current_settings
from . import NODE_BRIEF

if TYPE_CHECKING:
    from .auto.turn import GatedTurn

_MOST_TURNS = 256
_AT_THE_LIMIT = (
    f"Hermes' setting {delegation.ONE_SHOT_LIMIT} allows this run no more subagents, so the graph cannot go "
    "on. Do not write a node's output yourself. Tell the user to raise that setting (0 is no limit) and to "
    "run the graph again: its finished nodes are kept."
)


def register(ctx: Any) -> None:
    hooks = _Hooks(ctx)
    ctx.register_hook("pre_llm_call", hooks.begin_turn)
    ctx.register_middleware("llm_execution", hooks.call_model)
    ctx.register_middleware("tool_execution", hooks.call_tool)
    notices.add_to_answers(ctx, hooks.take_note)
    ctx.register_hook("on_session_end", hooks.end_turn)


class _Hooks:
    def __init__(self, ctx: Any) -> None:
        self._ctx = ctx
        self._turns: dict[str, GatedTurn] = {}

    def begin_turn(self, **turn: Any) -> dict[str, str] | None:
        settings = current_settings().loops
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
            result = delegation.in_this_turn(lambda: next_call(args))
            return json.dumps({"error": _AT_THE_LIMIT}) if delegation.hit_one_shot_limit(result) else result
        if call.get("tool_name") == "terminal" and "dsh-loopguard" in str(args.get("command")):
            from . import relay

            return relay.answer(args, next_call, call.get("session_id") or "", call.get("task_id") or "")
        return next_call(args)

    def take_note(self, session: str) -> str:
        gated = next((each for each in list(self._turns.values()) if each.session == session), None)
        return gated.take_note() if gated else ""

    def end_turn(self, turn_id: str = "", **_: Any) -> None:
        if gated := self._turns.pop(turn_id, None):
            gated.close()
