"""Automatic shape as Hermes calls it: classify the prompt, then gate the turn."""

import json
import logging
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from secrets import token_hex
from typing import Any

from ... import host
from ...errors import LoopguardError
from ...host.messages import add_tool_call, offered_tools, read_reply
from ...settings import LoopSettings
from ..checks import CHECK_SECONDS, Outcome
from . import prompts as orders
from .gate import Detour, Gate
from .shapes import Reading, Shape, read_prompt
from .task import Goal, Task, forget_task, load_task, save_task

logger = logging.getLogger(__name__)

# Turns that Hermes or we started, and not the user.
_MACHINE_PREFIXES = (
    "[Continuing toward",
    "[ASYNC DELEGATION",
    "[IMPORTANT:",
    "[System",
    "[SYSTEM",
    "[CONTEXT",
    "[Your active task list",
    orders.MARK,
)
_CONFIDENT = 0.8
_SIDE_CALL_SECONDS = 10
_SIDE_CALL_CHARS = 4_000
_SHAPE_SCHEMA = {
    "type": "object",
    "properties": {"shape": {"enum": [shape.value for shape in Shape]}, "confidence": {"type": "number"}},
    "required": ["shape", "confidence"],
}


@dataclass(slots=True)
class GatedTurn:
    ctx: Any
    gate: Gate
    briefing: str
    session: str
    detours: dict[str, Detour] = field(default_factory=dict)

    def review(self, request: Mapping[str, Any], response: Any, session: str) -> None:
        """May add a tool call to the response."""
        self.session, self.gate.goal = session, Goal(self.ctx, session)  # Compression can change the id.
        reply, tools = read_reply(response), offered_tools(request)
        if reply and (detour := self.gate.review(reply, tools)):
            call_id = f"call_{token_hex(12)}"
            self.detours[call_id] = detour
            add_tool_call(response, call_id, tools[detour.tool], detour.args)

    def run_detour(self, call_id: str, run: Callable[[], object]) -> object:
        detour = self.detours.pop(call_id)
        if detour.message is not None:
            return json.dumps({"loop_gate": detour.message}, ensure_ascii=False)
        result = str(host.delegating_in_this_turn(run))
        try:
            assert self.gate.fanout
            standing = self.gate.fanout.collect()
        except LoopguardError as error:
            self.gate.pause(str(error))
            standing = f"The graph cannot go on: {error}"
        # The subagents' own summaries are claims. Only a refusal to start them is worth passing on.
        refusal = {"error": result[:1_000]} if result.startswith('{"error"') else {}
        return json.dumps(refusal | {"loop_gate": standing}, ensure_ascii=False)

    def take_note(self) -> str:
        """What to tell the user after the answer."""
        self.close()
        note, self.gate.note = self.gate.note, ""
        return note

    def close(self) -> None:
        if not self.gate.open:
            self.gate.pause("the turn ended before the work was verified")


def begin_turn(ctx: Any, settings: LoopSettings, turn: Mapping[str, Any]) -> GatedTurn | None:
    """None for a turn to which nothing is added."""
    if not _has_a_user(turn, settings):
        return None
    prompt, session, home = _text_of(turn.get("user_message")), turn["session_id"], host.hermes_home()
    goal, shell = Goal(ctx, session), partial(_in_agents_terminal, turn.get("task_id") or "")
    earlier = goal.task_id()
    if earlier and goal.is_active_for(earlier) and (task := load_task(home, earlier)):
        if task.attempt > task.cap:  # The user has resumed a loop that had stopped.
            task.attempt = 1
        gate = Gate(home, task, goal, shell, has_goal=True)
        return GatedTurn(ctx, gate, _briefing(task), session)
    if turn.get("platform") != "cron" and prompt.lstrip().startswith(_MACHINE_PREFIXES):
        return None
    task = _task_for(ctx, _without_cron_preamble(prompt), settings, may_loop=goal.may_be_replaced())
    if task is None:
        return None
    gate = Gate(home, task, goal, shell, has_goal=task.loops and host.has_goal_api())
    if gate.has_goal:
        save_task(home, task)
        goal.set(prompt, task)
        if earlier:
            forget_task(home, earlier)
    elif task.loops:
        gate.note = f"{orders.MARK} This Hermes has no goal API, so only checks can keep the loop going."
    return GatedTurn(ctx, gate, _briefing(task), session)


def _has_a_user(turn: Mapping[str, Any], settings: LoopSettings) -> bool:
    platform = turn.get("platform")
    if (
        platform in ("subagent", "curator")
        or host.in_background_review()
        or os.environ.get("HERMES_KANBAN_TASK")
    ):
        return False
    return bool(turn.get("session_id")) and (platform != "cron" or settings.cron)


def _text_of(message: object) -> str:
    if isinstance(message, list):  # Text beside images.
        return "\n".join(part.get("text") or "" for part in message if isinstance(part, Mapping))
    return message if isinstance(message, str) else ""


def _without_cron_preamble(prompt: str) -> str:
    return (
        prompt.partition("]\n\n")[2] if prompt.startswith("[IMPORTANT: You are running as a sch") else prompt
    )


def _task_for(ctx: Any, prompt: str, settings: LoopSettings, *, may_loop: bool) -> Task | None:
    reading = read_prompt(prompt)
    shape = _ask_a_model(ctx, prompt) if reading.ambiguous and may_loop else reading.shape
    loops = shape.loops and reading.may_loop and may_loop
    # Subagents on another machine could not write their handoffs where we read them.
    graph = shape.graph and reading.may_fan_out and host.terminal_is_local()
    return _task(reading, settings, loops=loops, graph=graph) if loops or graph else None


def _task(reading: Reading, settings: LoopSettings, *, loops: bool, graph: bool) -> Task:
    if not loops:
        return Task(loops=False, graph=True)
    return Task(
        cap=reading.cap or settings.max_attempts,
        graph=graph,
        checks=reading.checks,
        may_declare=not reading.checks,
        pause_each_attempt=reading.pause_each_attempt,
    )


def _briefing(task: Task) -> str:
    return orders.briefing(orders.loop_order(task.cap, task.checks) if task.loops else "", task.graph)


def _ask_a_model(ctx: Any, prompt: str) -> Shape:
    def ask() -> Shape:
        answer = ctx.llm.complete_structured(
            instructions=orders.SIDE_CALL,
            input=[{"type": "text", "text": prompt[:_SIDE_CALL_CHARS]}],
            json_schema=_SHAPE_SCHEMA,
            max_tokens=200,
            timeout=_SIDE_CALL_SECONDS,
            purpose="choose a prompt's shape",
        ).parsed
        return Shape(answer["shape"]) if _CONFIDENT <= answer["confidence"] <= 1 else Shape.DIRECT

    # Hermes retries and tries other providers, so its timeout alone is no bound.
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(copy_context().run, ask).result(_SIDE_CALL_SECONDS)
    except Exception as error:  # noqa: BLE001
        logger.info("No shape from the model, so the prompt stays DIRECT: %r", error)
        return Shape.DIRECT
    finally:
        pool.shutdown(wait=False)


def _in_agents_terminal(task_id: str, command: str) -> Outcome:
    result = host.run_in_terminal(command, task_id, CHECK_SECONDS)
    exit_code = result.get("exit_code")
    if exit_code in (None, -1):
        cause = result.get("error") or result.get("description") or "it was not approved"
        raise LoopguardError("LOOPGUARD_DENIED", f"Hermes did not run `{command}`: {cause!s:.300}")
    if exit_code == 130 and host.is_interrupted():
        raise LoopguardError("LOOPGUARD_DENIED", "you interrupted a check")
    return Outcome(exit_code, str(result.get("output") or ""), str(result.get("error") or ""))
