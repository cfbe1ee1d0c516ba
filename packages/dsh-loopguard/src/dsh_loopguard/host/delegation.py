"""Hand work to other agents: subagents, and the workers of the Kanban board."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial

from ..errors import LoopguardError
from . import hermes, needs
from .results import parse_object

ONE_SHOT_LIMIT = "delegation.oneshot_max_children"
"""The setting that caps the subagents of a whole `hermes chat -q`."""
_SHORTEST_GOAL = 10
_LIKE_A_TEMPLATE = re.compile(r"(?i)\Atask\s*\d+\Z|[<{][a-z][a-z0-9]*+(?:[ _-][a-z0-9]++)++[>}]")
_SEE_CONTEXT = 'Do what your context gives as "Your task".'


def batch_size() -> int:
    """The most tasks that one `delegate_task` call accepts. Hermes' own reader is slow to load."""
    delegation = hermes.config().get("delegation")
    limit = delegation.get("max_concurrent_children") if isinstance(delegation, Mapping) else None
    text = str(limit or os.environ.get("DELEGATION_MAX_CONCURRENT_CHILDREN"))
    return max(1, int(text)) if text.isdecimal() else 3


def with_acceptable_goals(args: Mapping[str, object]) -> Mapping[str, object]:
    """Hermes 0.22 refuses a batch if a goal is short, or holds the like of `{user_id}`. A context may."""
    tasks = args.get("tasks")
    if isinstance(tasks, str):  # Hermes takes that too.
        with suppress(ValueError, RecursionError):
            tasks = json.loads(tasks)
    if not isinstance(tasks, list):
        return args
    return {**args, "tasks": [_with_acceptable_goal(task, is_alone=len(tasks) == 1) for task in tasks]}


def _with_acceptable_goal(task: object, *, is_alone: bool) -> object:
    if not (isinstance(task, dict) and isinstance(goal := task.get("goal"), str) and (words := goal.strip())):
        return task
    is_short = len(words) < _SHORTEST_GOAL and (not is_alone or words.lower() == "todo")
    if not (is_short or _LIKE_A_TEMPLATE.search(words)):
        return task
    return task | {"goal": _SEE_CONTEXT, "context": f"{task.get('context') or ''}\n\nYour task:\n{goal}"}


def in_this_turn(delegate: Callable[[], object]) -> object:
    """Hermes runs subagents in the background unless the conversation cannot take a late result."""
    context = copy_context()
    context.run(needs.WAIT_FOR_SUBAGENTS)
    return context.run(delegate)


def refusal_in(result: object) -> str:
    """Why Hermes started no subagent, if it did not."""
    return str((parse_object(str(result)) or {}).get("error") or "")


def hit_one_shot_limit(result: object) -> bool:
    return ONE_SHOT_LIMIT in refusal_in(result)


@contextmanager
def kanban_board(assignee: str) -> Iterator[Callable[..., str]]:
    """Yields a function that adds a card for this profile and returns its id."""
    if not hermes.is_installed():
        raise LoopguardError(
            "LOOPGUARD_UNAVAILABLE",
            "Hermes' Kanban is not in this environment. Run `hermes dsh-loopguard …`.",
        )
    if not assignee.strip() or not needs.PROFILE_EXISTS(assignee):
        raise LoopguardError(
            "LOOPGUARD_BAD_ARGS", f"There is no profile {assignee!r}. `hermes profile list` shows them."
        )
    with needs.OPEN_BOARD() as board:
        yield partial(needs.ADD_CARD, board, assignee=assignee, created_by="dsh-loopguard")
