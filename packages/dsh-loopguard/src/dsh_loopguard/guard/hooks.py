"""The guard as Hermes calls it: find the turn, observe the call, deliver the reminder."""

import logging
import os
import threading
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .. import host
from ..errors import LoopguardError
from ..settings import GuardSettings, read_settings
from .placement import with_reminder
from .preview import preview
from .reminders import evidence_of, reminder
from .turn import Finding, Turn

logger = logging.getLogger(__name__)

_TOTAL_WEIGHT = 90_000
"""Calls and edits remembered over all turns. The turns that were idle longest make room."""
_WEIGHT_OF_A_TURN = 3
_UNCLAIMED_KEPT = 16
_TALLIES_KEPT = 2_000
_NOTES_KEPT = 8

_TurnKey = tuple[str, str, str]


@dataclass(slots=True)
class _Watched:
    turn: Turn
    unclaimed: dict[int, Finding | None] = field(default_factory=dict)
    """By call id: what was found after a call, until Hermes offers its result for a change."""

    @property
    def weight(self) -> int:
        return _WEIGHT_OF_A_TURN + len(self.turn.calls) + len(self.turn.edits)


@dataclass(slots=True)
class _Tally:
    calls: int = 0
    reminders: int = 0
    notes: list[tuple[int, str, Finding]] = field(default_factory=list)


class Guard:
    """One for the process. Its methods take the keyword arguments of Hermes' hooks."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._turns: OrderedDict[_TurnKey, _Watched] = OrderedDict()
        self._weight = 0
        self._tallies: OrderedDict[str, _Tally] = OrderedDict()
        self._settings = GuardSettings()
        self._problems: tuple[str, ...] = ()

    def post_tool_call(self, **call: Any) -> None:
        """Fires for every call, also for those whose results cannot be changed."""
        if _comes_from_the_model(call):
            with self._lock:
                watched, finding = self._observe(call)
                watched.unclaimed[hash(call.get("tool_call_id"))] = finding
                if len(watched.unclaimed) > _UNCLAIMED_KEPT:
                    del watched.unclaimed[next(iter(watched.unclaimed))]

    def transform_tool_result(self, **call: Any) -> str | None:
        if not _comes_from_the_model(call):
            return None
        with self._lock:
            watched, call_id = self._turns.get(_turn_key(call)), hash(call.get("tool_call_id"))
            if watched and call_id in watched.unclaimed:
                finding = watched.unclaimed.pop(call_id)
            else:
                watched, finding = self._observe(call)
        tool, result = str(call.get("tool_name")), call.get("result")
        if finding is None or not isinstance(result, str) or host.hard_stop_compares_results_of(tool):
            return None
        with self._lock:
            tally = self._tally(call)
            tally.reminders += 1
            tally.notes = [*tally.notes, (tally.calls, tool, finding)][-_NOTES_KEPT:]
        arguments = preview(_arguments(call), host.redact)
        return with_reminder(
            tool, result, reminder(finding, tool, arguments, watched.turn.settings.arg_preview)
        )

    def on_session_end(self, **turn: Any) -> None:
        """Despite its name, Hermes fires this at the end of every turn."""
        with self._lock:
            if watched := self._turns.pop(_turn_key(turn), None):
                self._weight -= watched.weight

    def report(self, conversation: str) -> str:
        with self._lock:
            tally = self._tallies.get(conversation, _Tally())
        counts = f"{_some(tally.calls, 'call')}, {_some(tally.reminders, 'reminder')}"
        lines = [f"Loop guard, this conversation: {counts}."]
        if tally.reminders > len(tally.notes):
            lines.append(f"The last {len(tally.notes)}:")
        lines += [
            f"  call {at} ({found.rule}): {evidence_of(found, tool)}" for at, tool, found in tally.notes
        ]
        return "\n".join([*lines, *self._problems])

    def _observe(self, call: Mapping[str, Any]) -> tuple[_Watched, Finding | None]:
        key = _turn_key(call)
        watched = self._turns.get(key)
        if watched is None:
            watched = self._turns[key] = _Watched(Turn(self._current_settings()))
            self._weight += watched.weight
        self._turns.move_to_end(key)
        self._tally(call).calls += 1
        before = watched.weight
        finding = watched.turn.observe(
            str(call.get("tool_name")), _arguments(call), call.get("result"), call.get("api_request_id") or ""
        )
        self._weight += watched.weight - before
        while self._weight > _TOTAL_WEIGHT:
            self._weight -= self._turns.popitem(last=False)[1].weight
        return watched, finding

    def _tally(self, call: Mapping[str, Any]) -> _Tally:
        if host.in_background_review():
            return _Tally()
        conversation = call.get("session_id") or ""
        tally = self._tallies.setdefault(conversation, _Tally())
        self._tallies.move_to_end(conversation)
        if len(self._tallies) > _TALLIES_KEPT:
            self._tallies.popitem(last=False)
        return tally

    def _current_settings(self) -> GuardSettings:
        """Read for each turn, since one gateway can serve several profiles."""
        try:
            config = host.load_config()
        except LoopguardError as error:
            config = {}
            logger.warning("%s", error)
        settings = read_settings(config, os.environ)
        if settings.problems != self._problems:
            self._problems = settings.problems
            for problem in settings.problems:
                logger.warning("%s Using the default.", problem)
        if settings.guard != self._settings:  # Equal settings share one object.
            self._settings = settings.guard
        return self._settings


def _comes_from_the_model(call: Mapping[str, Any]) -> bool:
    """A call from inside an `execute_code` script has neither id."""
    return bool(call.get("session_id") or call.get("tool_call_id"))


def _turn_key(call: Mapping[str, Any]) -> _TurnKey:
    """The background review shares its conversation's id, under another task and turn."""
    return call.get("session_id") or "", call.get("task_id") or "", call.get("turn_id") or ""


def _arguments(call: Mapping[str, Any]) -> Mapping[str, object]:
    args = call.get("args")
    return args if isinstance(args, Mapping) else {"args": args}


def _some(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
