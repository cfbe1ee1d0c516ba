"""Hand work to other agents: subagents, and the workers of the Kanban board."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial

from ..errors import LoopguardError
from . import hermes, needs
from .results import parse_object

ONE_SHOT_LIMIT = "delegation.oneshot_max_children"
"""The setting that caps the subagents of a whole `hermes chat -q`."""


def batch_size() -> int:
    """The most tasks that one `delegate_task` call accepts. Hermes' own reader is slow to load."""
    delegation = hermes.config().get("delegation")
    limit = delegation.get("max_concurrent_children") if isinstance(delegation, Mapping) else None
    text = str(limit or os.environ.get("DELEGATION_MAX_CONCURRENT_CHILDREN"))
    return max(1, int(text)) if text.isdecimal() else 3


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
