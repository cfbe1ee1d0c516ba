"""An automatic loop as one of Hermes' own goals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from . import needs
from .conversation import interactive_cli

_OUR_PAUSE = "dsh-loopguard: "
_TASK_ID = re.compile(r"\[dsh-loopguard ([0-9a-f]{12})\]")
_GOAL_CHARS = 8_000


class Verdict(Enum):
    DONE = "done"
    CONTINUE = "continue"
    WAIT = "wait"


def has_goals() -> bool:
    return bool(needs.GOALS.find() and needs.GOAL_CONTRACT.find())


@dataclass(frozen=True, slots=True)
class Goal:
    """The conversation's goal. Each use reads it afresh, since the user can change it at any time."""

    ctx: Any
    session: str

    def _manager(self) -> Any:
        # The interactive CLI keeps a manager of its own, which would not see another's changes.
        cli = interactive_cli(self.ctx)
        own = cli and cli.session_id == self.session and needs.CLI_GOALS.of(cli)
        return own() if own else needs.GOALS(self.session)

    def _state(self) -> Any:
        manager = has_goals() and self._manager()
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
        ran_out = (goal.paused_reason or "").startswith((_OUR_PAUSE, "turn budget exhausted", "judge"))
        return self.task_id() is not None and goal.status == "paused" and ran_out

    def set(self, task_id: str, prompt: str, cap: int, checks: Sequence[str]) -> None:
        if manager := self._manager():
            manager.set(prompt[:_GOAL_CHARS], max_turns=cap, contract=_contract(task_id, checks))

    def set_checks(self, task_id: str, checks: Sequence[str]) -> None:
        if self.is_active_for(task_id):
            self._manager().set_contract(_contract(task_id, checks))

    def judge(self, answer: str) -> tuple[Verdict, str]:
        """Ask Hermes' judge for its verdict and its reason."""
        decision = self._manager().evaluate_after_turn(answer)
        verdict = next((each for each in Verdict if each.value == decision["verdict"]), Verdict.WAIT)
        return verdict, str(decision["reason"])

    def finish(self, task_id: str, reason: str) -> None:
        if self.is_active_for(task_id):
            self._manager().mark_done(reason)

    def pause(self, task_id: str, reason: str) -> None:
        if self.is_active_for(task_id):
            self._manager().pause(f"{_OUR_PAUSE}{reason}")


def _contract(task_id: str, checks: Sequence[str]) -> object:
    return needs.GOAL_CONTRACT(
        outcome="All that the goal asks for is done.",
        verification="; ".join(f"`{check}` exits 0" for check in checks)
        or "The answer shows concrete evidence for each part of the goal.",
        constraints="No check or test is weakened to make it pass.",
        stop_when=f"The work cannot go on without the user. [dsh-loopguard {task_id}]",
    )
