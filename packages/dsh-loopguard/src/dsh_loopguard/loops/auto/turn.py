"""Automatic shape as Hermes calls it: classify the prompt, then gate the turn."""

import json
import logging
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ...errors import LoopguardError
from ...host import conversation, delegation, hermes, notices, sandbox, terminal
from ...host.goals import Goal, has_goals
from ...host.messages import add_tool_call, new_call_id, offered_tools, read_reply, users_prompt
from ...settings import LoopSettings
from .. import MARK, keeprate
from ..checks import CHECK_SECONDS, Command, Outcome
from ..files import TESTS, Baseline, digests_of
from ..workplace import Confined, Workplace
from . import prompts
from .gate import Detour, Gate
from .shapes import Reading, Shape, read_prompt
from .task import Task, forget_task, load_task, save_task

logger = logging.getLogger(__name__)

_EXIT_AT_CAP = 3
_EXIT_UNVERIFIED = 4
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
    platform: object
    detours: dict[str, Detour] = field(default_factory=dict)

    def review(self, request: Mapping[str, Any], response: Any, session: str) -> None:
        """May add a tool call to the response."""
        self.session, self.gate.goal = session, Goal(self.ctx, session)  # Compression can change the id.
        reply, tools = read_reply(response), offered_tools(request)
        if reply and (detour := self.gate.review(reply, tools)):
            call_id = new_call_id(response)
            self.detours[call_id] = detour
            add_tool_call(response, call_id, tools[detour.tool], detour.args)

    def run_detour(self, call_id: str, run: Callable[[], object]) -> object:
        detour = self.detours.pop(call_id)
        if detour.message is not None:
            return json.dumps({"loop_gate": detour.message}, ensure_ascii=False)
        result = delegation.in_this_turn(run)
        # The subagents' own summaries are claims. Only a refusal to start them is worth passing on.
        refusal = {"error": cause[:1_000]} if (cause := delegation.refusal_in(result)) else {}
        return json.dumps(refusal | {"loop_gate": self.gate.collect(result)}, ensure_ascii=False)

    def take_note(self) -> str:
        """What to tell the user after the answer. An interrupted turn has none, and keeps its exit code."""
        if self.gate.stage.holds_answers:
            notices.fail_single_query(self.ctx, self.platform, _EXIT_UNVERIFIED)
        self.close()
        note, self.gate.note = self.gate.note, ""
        return note

    def close(self) -> None:
        if self.gate.stage.holds_answers:
            self.gate.pause("the turn ended before the work was verified")
        elif self.gate.task.status == keeprate.AT_CAP:
            notices.fail_single_query(self.ctx, self.platform, _EXIT_AT_CAP)


def begin_turn(ctx: Any, settings: LoopSettings, turn: Mapping[str, Any]) -> GatedTurn | None:
    """None for a turn to which nothing is added."""
    platform, session = turn.get("platform"), turn.get("session_id")
    if not session or conversation.is_a_worker(platform) or (platform == "cron" and not settings.cron):
        return None
    prompt, home = users_prompt(turn.get("user_message"), platform), hermes.home()
    agent = turn.get("task_id") or ""
    goal, is_confined = Goal(ctx, session), sandbox.is_on()
    # The session tells a confined terminal whose sandbox is meant.
    shell = partial(_in_agents_terminal, agent, session if is_confined else None)
    place = Confined("/", entry=partial(sandbox.entry, session)) if is_confined else Workplace("/")
    earlier = goal.task_id()
    if earlier and goal.is_active_for(earlier) and (task := load_task(home, earlier)):
        if task.attempt > task.cap:  # The user has resumed a loop that had stopped.
            task.attempt = 1
        gate = Gate(home, task, goal, shell, place, has_goal=True)
        task.status = "pending"
        if task.tests and read_prompt(prompt).may_change_tests:
            task.tests = None
        elif task.tests:
            _protect_tests(gate, Path(task.tests.folder))
        return GatedTurn(ctx, gate, _briefing(task), session, platform)
    if not prompt or prompt.lstrip().startswith(MARK):
        return None
    reading = read_prompt(prompt)
    task = _task_for(ctx, prompt, reading, settings, may_loop=goal.may_be_replaced())
    if task is None:
        return None
    gate = Gate(home, task, goal, shell, place, has_goal=task.loops and has_goals())
    if reading.durable and not task.durable:
        gate.tell(
            "Only an unconfined local terminal can submit to Kanban, so this would not survive a restart."
        )
    elif task.durable and reading.shape.loops:
        gate.tell("The board runs a graph once, so it is not repeated.")
    if task.loops and not reading.may_change_tests:
        _protect_tests(gate, terminal.agent_folder(agent))
    if gate.has_goal:
        save_task(home, task)
        goal.set(task.id, prompt, task.cap, task.checks)
        if earlier:
            forget_task(home, earlier)
    elif task.loops:
        gate.tell("This Hermes has no goal API, so only checks can keep the loop going.")
    return GatedTurn(ctx, gate, _briefing(task), session, platform)


def _protect_tests(gate: Gate, folder: Path) -> None:
    held = gate.task.tests.digests if gate.task.tests else {}
    try:
        gate.task.tests = Baseline(str(folder), {**digests_of(folder, TESTS, gate.home, gate.place), **held})
    except LoopguardError as error:
        gate.tell(f"The tests were not protected: {error}")


def _task_for(
    ctx: Any, prompt: str, reading: Reading, settings: LoopSettings, *, may_loop: bool
) -> Task | None:
    shape = _ask_a_model(ctx, prompt) if reading.ambiguous and may_loop else reading.shape
    loops = shape.loops and reading.may_loop and may_loop
    # Subagents on another machine could not write their handoffs where we read them.
    graph = shape.graph and reading.may_fan_out and (terminal.is_local() or sandbox.is_on())
    if graph and reading.durable and not sandbox.is_on():
        return Task(loops=False, graph=True, durable=True)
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
    loop = prompts.loop_briefing(task.cap, task.checks) if task.loops else ""
    if task.tests and task.tests.digests:
        loop = f"{loop} {prompts.PROTECTED}"
    return prompts.briefing(loop, task.graph, task.durable)


def _ask_a_model(ctx: Any, prompt: str) -> Shape:
    def ask() -> Shape:
        answer = ctx.llm.complete_structured(
            instructions=prompts.SIDE_CALL,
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


def _in_agents_terminal(task_id: str, session: str | None, command: Command) -> Outcome:
    return Outcome(*terminal.run(str(command), task_id, CHECK_SECONDS, session))
