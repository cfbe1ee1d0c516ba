"""An automatic loop as one of Hermes' own goals, and what is kept about it between turns."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from secrets import token_hex
from typing import Any
from zlib import crc32

from ... import host
from .. import state

_OUR_PAUSE = "dsh-loopguard: "
_TASK_ID = re.compile(r"\[dsh-loopguard ([0-9a-f]{12})\]")
_GOAL_CHARS = 8_000


@dataclass(slots=True)
class Task:
    """One prompt that got a shape."""

    id: str = field(default_factory=lambda: token_hex(6))
    cap: int = 1
    loops: bool = True
    graph: bool = False
    checks: Sequence[str] = ()
    may_declare: bool = False
    pause_each_attempt: bool = False
    attempt: int = 1
    plan: str = ""
    """The graph that the agent declared."""
    gaps: Sequence[str] = ()
    failures: int = 0
    """Unlike `attempt`, this goes on counting when the user resumes a loop that had stopped."""

    def graph_name(self) -> str:
        """The same after a pause, so that finished nodes stay so. New for a new attempt or a new plan."""
        return f"auto-{self.id}-{self.failures + 1}-{crc32(self.plan.encode(errors='replace')):08x}"


@dataclass(frozen=True, slots=True)
class Goal:
    """The conversation's goal. Each use reads it afresh, since the user can change it at any time."""

    ctx: Any
    session: str

    def _manager(self) -> Any:
        return host.goal_manager(self.ctx, self.session)

    def _state(self) -> Any:
        manager = self._manager()
        return manager.state if manager and manager.has_goal() else None

    def task_id(self) -> str | None:
        """If the goal is active or paused, and ours. The id travels with it through compression."""
        goal = self._state()
        found = goal and _TASK_ID.search(goal.contract.stop_when)
        return found[1] if found else None

    def is_active_for(self, task_id: str) -> bool:
        return self.task_id() == task_id and self._state().status == "active"

    def may_be_replaced(self) -> bool:
        goal = self._state()
        if goal is None:
            return True
        ran_out = (goal.paused_reason or "").startswith((_OUR_PAUSE, "turn budget exhausted", "judge "))
        return self.task_id() is not None and goal.status == "paused" and ran_out

    def set(self, prompt: str, task: Task) -> None:
        if manager := self._manager():
            manager.set(prompt[:_GOAL_CHARS], max_turns=task.cap, contract=_contract(task))

    def update_contract(self, task: Task) -> None:
        if self.is_active_for(task.id):
            self._manager().set_contract(_contract(task))

    def judge(self, answer: str) -> tuple[str, str]:
        """Ask Hermes' judge. Returns `done`, `continue` or `wait`, and its reason."""
        decision = self._manager().evaluate_after_turn(answer)
        verdict = decision["verdict"]
        return verdict if verdict in ("done", "continue") else "wait", str(decision["reason"])

    def finish(self, task: Task, reason: str) -> None:
        if self.is_active_for(task.id):
            self._manager().mark_done(reason)

    def pause(self, task: Task, reason: str) -> None:
        if self.is_active_for(task.id):
            self._manager().pause(f"{_OUR_PAUSE}{reason}")


def _contract(task: Task) -> object:
    checks = "; ".join(f"`{check}` exits 0" for check in task.checks)
    return host.goal_contract(
        outcome="All that the goal asks for is done.",
        verification=checks or "The answer shows concrete evidence for each part of the goal.",
        constraints="No check or test is weakened to make it pass.",
        stop_when=f"The work cannot go on without the user. [dsh-loopguard {task.id}]",
    )


def _path(home: Path, task_id: str) -> Path:
    return home / "state" / "auto" / f"{task_id}.json"


def save_task(home: Path, task: Task) -> None:
    state.save(_path(home, task.id), asdict(task))


def load_task(home: Path, task_id: str) -> Task | None:
    task = state.load(_path(home, task_id), Task, "Clear the goal with /goal clear.")
    return task if task.id == task_id else None


def forget_task(home: Path, task_id: str) -> None:
    _path(home, task_id).unlink(missing_ok=True)
