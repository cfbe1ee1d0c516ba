"""Hold back a turn's final answer until its graph has run and its checks pass.

Hermes has no hook that can continue any turn, and a tool of our own would be sent with every request. So the
gate ends the answer with a call of a tool that the agent already has, and supplies that call's result.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

from ...errors import LoopguardError
from ...host import delegation
from ...host.goals import Goal, Verdict
from ...host.messages import EDITING_TOOLS, HARMLESS_CALLS, Reply
from ...host.terminal import redact
from .. import MARK, keeprate
from ..checks import Shell, failures_of, listed
from ..workplace import Workplace
from . import durable, prompts
from .fanout import Fanout, parse_plan
from .task import Task, forget_task, save_task

_PLANS_ASKED_FOR = 2


@dataclass(frozen=True, slots=True)
class Detour:
    """A tool call to add to the answer."""

    tool: str
    args: Mapping[str, object]
    message: str | None = None
    """What the call returns, in place of running. None for a batch of subagents, which does run."""


class Stage(Enum):
    PLANNING = auto()
    """The agent owes a plan for the graph."""
    DELEGATING = auto()
    """The plan's nodes are being run."""
    WORKING = auto()
    """The agent's next final answer will be verified."""
    PAUSED = auto()
    """It waits for the user."""
    ENDED = auto()
    """The work is verified, or the cap is reached."""
    RELEASED = auto()
    """The user or Hermes' own goal loop has taken over."""

    @property
    def holds_answers(self) -> bool:
        return self in (Stage.PLANNING, Stage.DELEGATING, Stage.WORKING)


@dataclass(slots=True)
class Gate:
    home: Path
    task: Task
    goal: Goal
    shell: Shell
    place: Workplace
    has_goal: bool
    stage: Stage = field(init=False)
    fanout: Fanout | None = None
    """This attempt's run of the plan."""
    plans_asked_for: int = 0
    worked: bool = False
    note: str = ""
    """For the user, after the answer."""

    def __post_init__(self) -> None:
        self._begin_attempt()

    def review(self, reply: Reply, tools: Collection[str]) -> Detour | None:
        if not self.stage.holds_answers:
            return None
        declared = self._take_declarations(reply)
        self.worked = self.worked or bool(reply.tools)
        if not reply.is_final:
            return None
        if self.has_goal and not self.goal.is_active_for(self.task.id):
            self.stage = Stage.RELEASED  # The user has paused or cleared it in the meantime.
        elif prompts.waits_for_user(reply.text):
            self.pause("it waits for you")
        # A stage that has nothing more to ask moves on to the next, within the same answer.
        try:
            if self.stage is Stage.PLANNING and (detour := self._take_plan(tools)):
                return detour
            if self.stage is Stage.DELEGATING and (detour := self._delegate(tools)):
                return detour
            if self.stage is not Stage.WORKING:
                return None
            if declared and not self.worked and prompts.only_declares(reply.text):
                return _saying("The checks are fixed. Now do the work.", tools)
            return self._verify(reply, tools)
        except LoopguardError as error:
            self.pause(str(error))
            return None

    def collect(self, result: object) -> str:
        """After a batch of subagents: what to tell the agent."""
        assert self.fanout
        if delegation.hit_one_shot_limit(result):
            finished = self.fanout.results()
            self._drop_graph(
                f"Hermes' setting {delegation.ONE_SHOT_LIMIT} allows this run too few subagents "
                "for the graph (set it to 0 for no limit)"
            )
            return f"No more subagents can start. Do the rest of the plan yourself.\n\n{finished}".strip()
        try:
            return self.fanout.collect()
        except LoopguardError as error:
            self.pause(str(error))
            return f"The graph cannot go on: {error}"

    def pause(self, reason: str) -> None:
        """Keep Hermes' judge from calling an unchecked answer a success."""
        self.stage = Stage.PAUSED
        self._hand_back("paused")
        self.goal.pause(self.task.id, reason[:200])
        resume = " To go on, send /goal resume, then a message if nothing starts." if self.has_goal else ""
        self.tell(f"Paused: {redact(reason).rstrip('.')}.{resume}")

    def _begin_attempt(self) -> None:
        self.stage, self.fanout = Stage.PLANNING if self.task.graph else Stage.WORKING, None

    def _take_declarations(self, reply: Reply) -> bool:
        task = self.task
        if self.stage is Stage.PLANNING and (plan := prompts.declared_graph(reply.text)):
            task.plan = plan
        if not task.may_declare:
            return False
        task.checks = prompts.declared_checks(reply.text)
        starts_work = reply.is_final or any(tool in EDITING_TOOLS for tool in reply.tools)
        task.may_declare = not (task.checks or starts_work)
        if task.checks:
            self.goal.set_checks(task.id, task.checks)
        self._save()
        return bool(task.checks)

    def _take_plan(self, tools: Collection[str]) -> Detour | None:
        task = self.task
        if task.durable and "terminal" not in tools:
            task.durable = False
            self.tell(
                "Without the terminal tool nothing goes to Kanban, so this would not survive a restart."
            )
        if "delegate_task" not in tools and not task.durable:
            self.stage = Stage.WORKING
            return None
        try:
            plan = parse_plan(task.plan or "nodes:", has_shell="terminal" in tools, durable=task.durable)
        except LoopguardError as error:
            self.plans_asked_for += 1
            if self.plans_asked_for <= _PLANS_ASKED_FOR:
                fault = error if task.plan else "Your reply has no plan."
                return _saying(f"{fault}\nReply with a plan in this form:\n{prompts.GRAPH_FORM}", tools)
            self._drop_graph("The agent gave no valid plan")
            return None
        if task.durable:
            self.tell(durable.submit(self.home, plan, f"auto-{task.id}", self.shell))
            self._end(None)
            return None
        self._save()
        self.fanout = Fanout.start(self.home, plan, task.graph_name(), self.place, self.shell, task.gaps)
        self.stage, self.worked = Stage.DELEGATING, True
        return None

    def _delegate(self, tools: Collection[str]) -> Detour | None:
        assert self.fanout
        if self.fanout.now.done:
            self.stage = Stage.WORKING
            return None
        if batch := self.fanout.next_batch():
            return Detour("delegate_task", {"tasks": batch})
        return self._fail(self.fanout.problems(), tools)

    def _drop_graph(self, cause: str) -> None:
        self.task.graph, self.fanout, self.stage = False, None, Stage.WORKING
        self.tell(f"{cause}, so no subagent has verified this answer.")

    def _verify(self, reply: Reply, tools: Collection[str]) -> Detour | None:
        task = self.task
        if not task.loops:
            self._end(keeprate.DONE if self.fanout else None)
            return None
        checks = task.checks if "terminal" in tools else ()
        if gaps := [
            *(task.tests.gaps(self.home, self.place) if task.tests else ()),
            *failures_of(checks, self.shell),
        ]:
            return self._fail(gaps, tools)
        if checks:
            self.goal.finish(task.id, "the checks pass")
            self.tell(f"The checks pass, on attempt {task.attempt} of {task.cap}.")
            self._end(keeprate.DONE)
        elif not self.has_goal:
            self._end(None)
        else:
            return self._ask_judge(reply, tools)
        return None

    def _ask_judge(self, reply: Reply, tools: Collection[str]) -> Detour | None:
        task = self.task
        if task.checks:
            self.tell("The checks were not run, since there is no terminal tool here.")
        verdict, reason = self.goal.judge(reply.text)
        gave_up = not self.goal.is_active_for(task.id) and task.attempt < task.cap
        if verdict is Verdict.CONTINUE and gave_up:
            self.pause(f"Hermes' judge does not work ({reason})")
        elif verdict is Verdict.CONTINUE:
            return self._fail([f"The judge: {reason}"], tools)
        elif verdict is Verdict.DONE:
            self.tell(f"The judge accepts this, on attempt {task.attempt} of {task.cap}: {redact(reason)}")
            self._end(keeprate.DONE)
        elif not self.goal.is_active_for(task.id):
            self.pause(f"Hermes' judge finds the work blocked ({reason})")
        else:
            self.stage = Stage.RELEASED
        return None

    def _fail(self, gaps: Sequence[str], tools: Collection[str]) -> Detour | None:
        task = self.task
        task.gaps, failed, shown = gaps, task.attempt, redact(listed("Gaps", gaps))
        task.attempt += 1
        task.failures += 1
        self._save()
        self._begin_attempt()
        if failed >= task.cap:
            self.goal.pause(task.id, f"stopped at its cap of {task.cap}")
            stop = f"Stopped after attempt {failed} of {task.cap}." if task.loops else "The graph stopped."
            self.tell(f"{stop} The task is not done.\n{shown}")
            self._hand_back(keeprate.AT_CAP)
            self._end(keeprate.AT_CAP)
            return None
        report = f"Attempt {failed} of {task.cap} did not pass.\n{shown}"
        if task.pause_each_attempt:
            self.tell(report)
            self.pause("you asked for a checkpoint after each attempt")
            return None
        step = (
            "Reply with a better plan, or with one line to run the same plan again with these gaps."
            if task.graph and "delegate_task" in tools
            else "Close these gaps, then answer again."
        )
        if task.checks and "terminal" in tools:
            return Detour("terminal", {"command": f": gate, attempt {failed}"}, f"{report}\n{step}")
        if not (detour := _saying(f"{report}\n{step}", tools)):
            self.stage = Stage.RELEASED
        return detour

    def _end(self, outcome: str | None) -> None:
        self.stage = Stage.ENDED
        if outcome:
            shape = "+".join(["loop"] * self.task.loops + ["graph"] * self.task.graph)
            keeprate.record(self.home, f"auto:{shape}", outcome)
        if outcome == keeprate.DONE:
            forget_task(self.home, self.task.id)

    def _hand_back(self, status: str) -> None:
        """From now on a change to a test may be the user's, so only those already changed are held to."""
        task = self.task
        if task.tests:
            with suppress(LoopguardError):  # If the sandbox has failed, they are all held to.
                changed = {
                    name: task.tests.digests[name] for name in task.tests.changes(self.home, self.place)
                }
                task.tests = replace(task.tests, digests=changed)
        task.status = status
        self._save()

    def _save(self) -> None:
        if self.has_goal:
            self.task.conversation = self.goal.session
            save_task(self.home, self.task)

    def tell(self, text: str) -> None:
        self.note = f"{self.note}\n{MARK} {text}".lstrip()


def _saying(message: str, tools: Collection[str]) -> Detour | None:
    return next((Detour(tool, args, message) for tool, args in HARMLESS_CALLS.items() if tool in tools), None)
