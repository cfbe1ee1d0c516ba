"""What loops and graphs ask Hermes to call. The gate itself is loaded only where `loops.auto` is set."""

import json
import logging
import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ..host import delegation, notices, sandbox
from ..settings import current_settings
from . import INBOX_SUFFIX, NODE_BRIEF

if TYPE_CHECKING:
    from .auto.turn import GatedTurn
    from .handoffs import Handoffs

_MOST_TURNS = 256
_AT_THE_LIMIT = (
    f"Hermes' setting {delegation.ONE_SHOT_LIMIT} allows this run no more subagents, so the graph cannot go "
    "on. Do not write a node's output yourself. Tell the user to raise that setting (0 is no limit) and to "
    "run the graph again: its finished nodes are kept."
)


def register(ctx: Any) -> None:
    hooks = _Hooks(ctx)
    ctx.register_hook("pre_llm_call", hooks.begin_turn)
    ctx.register_hook("subagent_start", hooks.note_subagent)
    ctx.register_middleware("llm_execution", hooks.call_model)
    ctx.register_middleware("tool_execution", hooks.call_tool)
    notices.add_to_answers(ctx, hooks.take_note)
    ctx.register_hook("on_session_end", hooks.end_turn)


class _Hooks:
    def __init__(self, ctx: Any) -> None:
        self._ctx = ctx
        self._turns: dict[str, GatedTurn] = {}
        self._handoffs: Handoffs | None = None
        self._lock = threading.Lock()

    def note_subagent(self, child_subagent_id: str = "", parent_subagent_id: str = "", **_: Any) -> None:
        if sandbox.is_on():
            self._load_handoffs().note_subagent(child_subagent_id, parent_subagent_id or "")

    def _load_handoffs(self) -> "Handoffs":
        from .handoffs import Handoffs

        with self._lock:
            self._handoffs = self._handoffs or Handoffs()
            return self._handoffs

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
        if self._handoffs:
            self._handoffs.note_request(call.get("task_id") or "", request)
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
        starts_nodes = call.get("tool_name") == "delegate_task" and NODE_BRIEF in str(args)
        if starts_nodes:
            args = delegation.with_acceptable_goals(args)
        if gated and call_id in gated.detours:
            return gated.run_detour(call_id, lambda: next_call(args))
        if starts_nodes:
            # `graph advance` must see finished handoffs, and `chat -q` would exit before they came.
            result = delegation.in_this_turn(lambda: next_call(args))
            return json.dumps({"error": _AT_THE_LIMIT}) if delegation.hit_one_shot_limit(result) else result
        tool, session, task = (call.get(key) or "" for key in ("tool_name", "session_id", "task_id"))
        inboxes = self._handoffs.inboxes_of(task) if self._handoffs else ()
        if (inboxes or INBOX_SUFFIX in str(args)) and sandbox.is_on():
            answer = self._load_handoffs().answer
            next_call = partial(answer, tool, run=next_call, session=session, task=task)
        if tool == "terminal" and "dsh-loopguard" in str(args.get("command")):
            from . import relay

            return relay.answer(args, next_call, session, task, inboxes)
        return next_call(args)

    def take_note(self, session: str) -> str:
        gated = next((each for each in list(self._turns.values()) if each.session == session), None)
        return gated.take_note() if gated else ""

    def end_turn(self, turn_id: str = "", **_: Any) -> None:
        if gated := self._turns.pop(turn_id, None):
            gated.close()
