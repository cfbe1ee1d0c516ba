"""Hold back a turn's final answer until its graph has run and its checks pass.

Hermes has no hook that can continue any turn, and a tool of our own would be sent with every request. So the
gate ends the answer with a call of a tool that the agent already has, and supplies that call's result.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ... import host
from ...errors import LoopguardError
from ...host.messages import Reply
from .. import keeprate
from ..checks import Shell, failures_of
from ..loop.definition import listed
from . import prompts as orders
from .fanout import Fanout, parse_plan
from .task import Goal, Task, forget_task, save_task

_PLANS_ASKED_FOR = 2
_EDITING_TOOLS = ("write_file", "patch")
# Calls that would do no harm if they did run.
_CARRIERS: Mapping[str, Mapping[str, object]] = {
    "todo": {},
    "terminal": {"command": "true"},
    "skills_list": {},
    "delegate_task": {"tasks": []},
}


@dataclass(frozen=True, slots=True)
class Detour:
    """A tool call to add to the answer."""

    tool: str
    args: Mapping[str, object]
    message: str | None = None
    """What the call returns, in place of running. None for a batch of subagents, which does run."""


@dataclass(slots=True)
class Gate:
    home: Path
    task: Task
    goal: Goal
    shell: Shell
    has_goal: bool
    fanout: Fanout | None = None
    plans_asked_for: int = 0
    worked: bool = False
    open: bool = False
    """The gate has had its say, and lets everything pass."""
    note: str = ""
    """For the user, after the answer."""

    def review(self, reply: Reply, tools: Collection[str]) -> Detour | None:
        if self.open:
            return None
        declared = self._take_declarations(reply)
        self.worked = self.worked or bool(reply.tools)
        if not reply.is_final:
            return None
        if self.has_goal and not self.goal.is_active_for(self.task.id):
            self.open = True  # The user has paused or cleared it in the meantime.
            return None
        if orders.waits_for_user(reply.text):
            self.pause("it waits for you")
            return None
        try:
            detour = self._run_graph(reply, tools) if self.task.graph and "delegate_task" in tools else None
            if detour or self.open:
                return detour
            if declared and not self.worked and orders.only_declares(reply.text):
                return _saying("The checks are fixed. Now do the work.", tools)
            return self._verify(reply, tools)
        except LoopguardError as error:
            self.pause(str(error))
            return None

    def _take_declarations(self, reply: Reply) -> bool:
        task = self.task
        if task.graph and not self.fanout and (plan := orders.declared_graph(reply.text)):
            task.plan = plan
        if not task.may_declare:
            return False
        task.checks = orders.declared_checks(reply.text)
        starts_work = reply.is_final or any(tool in _EDITING_TOOLS for tool in reply.tools)
        task.may_declare = not (task.checks or starts_work)
        if task.checks:
            self.goal.update_contract(task)
        self._save()
        return bool(task.checks)

    def _run_graph(self, reply: Reply, tools: Collection[str]) -> Detour | None:
        task = self.task
        if self.fanout is None:
            try:
                plan = parse_plan(task.plan or "nodes:", has_shell="terminal" in tools)
            except LoopguardError as error:
                return self._ask_for_plan(str(error) if task.plan else "Your reply has no plan.", tools)
            self._save()
            self.fanout = Fanout.start(self.home, plan, task.graph_name(), self.shell, task.gaps)
        self.worked = True
        if self.fanout.now.done:
            return None
        if batch := self.fanout.next_batch():
            return Detour("delegate_task", {"tasks": batch})
        return self._fail(self.fanout.problems(), tools)

    def _ask_for_plan(self, fault: str, tools: Collection[str]) -> Detour | None:
        self.plans_asked_for += 1
        if self.plans_asked_for <= _PLANS_ASKED_FOR:
            return _saying(f"{fault}\nReply with a plan in this form:\n{orders.GRAPH_FORM}", tools)
        self.task.graph = False
        self._tell("The agent gave no valid plan, so no subagent has verified this answer.")
        self.open = not self.task.loops
        return None

    def _verify(self, reply: Reply, tools: Collection[str]) -> Detour | None:
        task = self.task
        if not task.loops:
            self._end(keeprate.DONE if self.fanout else None)
        elif task.checks and "terminal" in tools:
            if gaps := failures_of(task.checks, self.shell):
                return self._fail(gaps, tools)
            self.goal.finish(task, "the checks pass")
            self._tell(f"The checks pass, on attempt {task.attempt} of {task.cap}.")
            self._end(keeprate.DONE)
        elif not self.has_goal:
            self._end(None)
        else:
            return self._ask_judge(reply, tools)
        return None

    def _ask_judge(self, reply: Reply, tools: Collection[str]) -> Detour | None:
        if self.task.checks:
            self._tell("The checks were not run, since there is no terminal tool here.")
        verdict, reason = self.goal.judge(reply.text)
        gave_up = not self.goal.is_active_for(self.task.id) and self.task.attempt < self.task.cap
        if verdict == "continue" and gave_up:
            self.pause(f"Hermes' judge does not work ({reason})")
        elif verdict == "continue":
            return self._fail([f"The judge: {reason}"], tools)
        elif verdict == "done":
            self._tell(f"The judge accepts this, on attempt {self.task.attempt} of {self.task.cap}: {reason}")
            self._end(keeprate.DONE)
        self.open = True
        return None

    def _fail(self, gaps: Sequence[str], tools: Collection[str]) -> Detour | None:
        task = self.task
        task.gaps, failed, self.fanout = gaps, task.attempt, None
        task.attempt += 1
        task.failures += 1
        self._save()
        if failed >= task.cap:
            self.goal.pause(task, f"stopped at its cap of {task.cap}")
            stop = f"Stopped after attempt {failed} of {task.cap}." if task.loops else "The graph stopped."
            self._tell(f"{stop} The task is not done.\n{listed('Gaps', gaps)}")
            self._end(keeprate.AT_CAP)
            return None
        report = f"Attempt {failed} of {task.cap} did not pass.\n{listed('Gaps', gaps)}"
        if task.pause_each_attempt:
            self._tell(report)
            self.pause("you asked for a checkpoint after each attempt")
            return None
        step = (
            "Reply with a better plan, or with one line to run the same plan again with these gaps."
            if task.graph and "delegate_task" in tools
            else "Close these gaps, then answer again."
        )
        if task.checks and "terminal" in tools:
            return Detour("terminal", {"command": f": gate, attempt {failed}"}, f"{report}\n{step}")
        self.open = not any(tool in tools for tool in _CARRIERS)  # Then Hermes' goal loop takes over.
        return _saying(f"{report}\n{step}", tools)

    def pause(self, reason: str) -> None:
        """Keep Hermes' judge from calling an unchecked answer a success."""
        self.open = True
        self.goal.pause(self.task, reason[:200])
        resume = " To go on, send /goal resume and then a message." if self.has_goal else ""
        self._tell(f"Paused: {reason.rstrip('.')}.{resume}")

    def _end(self, outcome: str | None) -> None:
        self.open = True
        if outcome:
            shape = "+".join(["loop"] * self.task.loops + ["graph"] * self.task.graph)
            keeprate.record(self.home, f"auto:{shape}", outcome)
        if outcome == keeprate.DONE:
            forget_task(self.home, self.task.id)

    def _save(self) -> None:
        if self.has_goal:
            save_task(self.home, self.task)

    def _tell(self, text: str) -> None:
        self.note = f"{self.note}\n{orders.MARK} {host.redact(text)}".lstrip()


def _saying(message: str, tools: Collection[str]) -> Detour | None:
    return next((Detour(tool, args, message) for tool, args in _CARRIERS.items() if tool in tools), None)
