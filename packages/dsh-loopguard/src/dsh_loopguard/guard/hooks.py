"""The guard as Hermes calls it: find the turn, observe the call, deliver the reminder."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from itertools import takewhile
from typing import Any

from ..host.conversation import in_background_review, is_a_worker
from ..host.guardrails import fingerprint, guardrails_for
from ..host.results import hermes_sees_failure, parse_object
from ..host.terminal import redact
from ..settings import GuardSettings, Settings, current_settings
from .placement import with_reminder
from .preview import preview
from .reminders import evidence_of, refusal, reminder
from .results import Kind
from .rules import WINDOW
from .turn import Finding, Level, Turn

logger = logging.getLogger(__name__)

_TOTAL_WEIGHT = 90_000
"""Calls and edits remembered over all turns. The turns that were idle longest make room."""
_WEIGHT_OF_A_TURN = 3
_LINES_TO_A_WEIGHT = 5
_HALF_SEEN_KEPT = 256
_TALLIES_KEPT = 2_000
_NOTES_KEPT = 8

_IS_OFF = "The loop guard is off for this conversation. /loopguard on switches it on again."

_TurnKey = tuple[str, str, str]


class _Hook(Enum):
    OBSERVE = "post_tool_call"
    TRANSFORM = "transform_tool_result"


@dataclass(frozen=True, slots=True)
class _Due:
    """A reminder to send, with what tells how Hermes' own guard sees that call."""

    finding: Finding
    fingerprint: int
    earlier: tuple[int, ...]
    failures: int


@dataclass(slots=True)
class _Watched:
    turn: Turn
    half_seen: dict[int, tuple[_Hook, _Due | None]] = field(default_factory=dict)
    """The calls that one hook has counted and the other has yet to see. Either may come first."""
    fingerprints: list[int] = field(default_factory=list)
    reminded: bool = False
    user_was_told: bool = False

    def note_half_seen(self, identity: int, hook: _Hook, due: _Due | None) -> None:
        self.half_seen[identity] = hook, due
        if len(self.half_seen) > _HALF_SEEN_KEPT:
            del self.half_seen[next(iter(self.half_seen))]

    def observe(self, call: Mapping[str, Any]) -> _Due | None:
        turn, tool, result = self.turn, str(call.get("tool_name")), call.get("result")
        seen = turn.seen
        finding = turn.observe(tool, _arguments(call), result, call.get("api_request_id") or "")
        latest = fingerprint(turn.calls[-1].exact if turn.seen > seen else 0, tool, result)
        earlier, self.fingerprints = self.fingerprints, [*self.fingerprints[1 - WINDOW :], latest]
        if finding is None:
            return None
        run = reversed(turn.calls[-turn.identical :])
        failures = len(list(takewhile(lambda each: each.kind in (Kind.FAILURE, Kind.NO_MATCH), run)))
        return _Due(finding, latest, tuple(earlier), failures)

    @property
    def weight(self) -> int:
        turn = self.turn
        digests = len(turn.shown.lines) + len(turn.repeats)
        return _WEIGHT_OF_A_TURN + len(turn.calls) + len(turn.edits) + digests // _LINES_TO_A_WEIGHT


@dataclass(slots=True)
class _Tally:
    calls: int = 0
    reminders: int = 0
    notes: list[tuple[int, str, Finding]] = field(default_factory=list)
    refusals: int = 0
    notice: str = ""
    """For the user, after this turn's answer."""


class Guard:
    """One for the process. Its methods take the keyword arguments of Hermes' hooks."""

    def __init__(
        self,
        show: Callable[[str, str], bool] = lambda _conversation, _text: False,
        settings: Callable[[], Settings] = current_settings,
    ) -> None:
        """`show` puts a line before the user at once, and says whether it could."""
        self._show = show
        self._read_settings = settings
        self._switched_off: set[str] = set()
        self._lock = threading.Lock()
        self._turns: OrderedDict[_TurnKey, _Watched] = OrderedDict()
        self._weight = 0
        self._platforms: OrderedDict[str, str] = OrderedDict()
        self._tallies: OrderedDict[str, _Tally] = OrderedDict()
        self._settings = GuardSettings()
        self._problems: tuple[str, ...] = ()

    def pre_llm_call(self, **turn: Any) -> None:
        """Only this hook names the platform, which decides whether Hermes' hard stop is on."""
        with self._lock:
            self._platforms[turn.get("turn_id") or ""] = turn.get("platform") or ""
            if len(self._platforms) > _TALLIES_KEPT:
                self._platforms.popitem(last=False)

    def pre_tool_call(self, **call: Any) -> dict[str, str] | None:
        tool = str(call.get("tool_name"))
        with self._lock:
            watched = self._turns.get(_turn_key(call))
            if not (watched and self._watches(call) and watched.turn.must_refuse(tool, _arguments(call))):
                return None
            # As if already counted, so that the refusal is not taken for a new result.
            watched.note_half_seen(_identity(call), _Hook.TRANSFORM, None)
            self._tally(call).refusals += 1
        count = watched.turn.settings.stop_after
        self._tell_user(call, watched, f"Refused a {tool:.80} call that was made {count} times to no effect.")
        return {"action": "block", "message": refusal(tool, count)}

    def post_tool_call(self, **call: Any) -> None:
        """Fires for every call, also for those whose results cannot be changed."""
        if self._watches(call):
            self._count_once(call, _Hook.OBSERVE)

    def transform_tool_result(self, **call: Any) -> str | None:
        if not self._watches(call):
            return None
        watched, due = self._count_once(call, _Hook.TRANSFORM)
        tool, result = str(call.get("tool_name")), call.get("result")
        if due is None or not isinstance(result, str):
            return None
        theirs = guardrails_for(tool, self._platforms.get(call.get("turn_id") or "", ""))
        if theirs.is_counting_to_a_stop(due.fingerprint, due.earlier):
            return None
        with self._lock:
            watched.fingerprints[-1] = 0  # To Hermes, the changed result is a new one.
            tally = self._tally(call)
            tally.reminders += 1
            tally.notes = [*tally.notes, (tally.calls, tool, due.finding)][-_NOTES_KEPT:]
        if watched.reminded and due.finding.level > Level.GENTLE and due.finding.is_a_loop:
            evidence = evidence_of(due.finding, tool)
            self._tell_user(call, watched, f"The agent went on looping after a reminder: {evidence}")
        watched.reminded = True
        failures = due.failures if hermes_sees_failure(tool, result, parse_object(result)) else 0
        warned = due.finding.rule == "identical" and theirs.has_just_warned(
            due.fingerprint, due.earlier, failures
        )
        arguments = preview(_arguments(call), redact)
        text = reminder(due.finding, tool, arguments, watched.turn.settings.arg_preview, warned=warned)
        return with_reminder(tool, result, text)

    def on_session_end(self, **turn: Any) -> None:
        """Despite its name, Hermes fires this at the end of every turn."""
        with self._lock:
            self._platforms.pop(turn.get("turn_id") or "", None)
            if watched := self._turns.pop(_turn_key(turn), None):
                self._weight -= watched.weight

    def switch(self, conversation: str, *, on: bool) -> str:
        with self._lock:
            (self._switched_off.discard if on else self._switched_off.add)(conversation)
            for key in [key for key in self._turns if key[0] == conversation and not on]:
                self._weight -= self._turns.pop(key).weight
        return "The loop guard is on for this conversation." if on else _IS_OFF

    def take_notice(self, conversation: str) -> str:
        with self._lock:
            tally = self._tallies.get(conversation, _Tally())
            notice, tally.notice = tally.notice, ""
        return notice

    def calls_in(self, conversation: str) -> int:
        return self._tallies.get(conversation, _Tally()).calls

    def report(self, conversation: str) -> str:
        with self._lock:
            tally = self._tallies.get(conversation, _Tally())
        counts = f"{_some(tally.calls, 'call')}, {_some(tally.reminders, 'reminder')}"
        refusals = f", {_some(tally.refusals, 'call')} refused" if tally.refusals else ""
        lines = [_IS_OFF] * (conversation in self._switched_off)
        lines.append(f"Loop guard, this conversation: {counts}{refusals}.")
        if tally.reminders > len(tally.notes):
            lines.append(f"The last {len(tally.notes)}:")
        lines += [
            f"  call {at} ({found.rule}): {evidence_of(found, tool)}" for at, tool, found in tally.notes
        ]
        return "\n".join([*lines, *self._problems])

    def _watches(self, call: Mapping[str, Any]) -> bool:
        """A call from inside an `execute_code` script has neither id."""
        session = call.get("session_id")
        return bool(session or call.get("tool_call_id")) and session not in self._switched_off

    def _tell_user(self, call: Mapping[str, Any], watched: _Watched, text: str) -> None:
        """Once in a turn. A subagent's answer is read by a model, not by the user."""
        if watched.user_was_told or is_a_worker(self._platforms.get(call.get("turn_id") or "")):
            return
        watched.user_was_told, line = True, f"[dsh-loopguard] {text}"
        if not self._show(call.get("session_id") or "", line):
            with self._lock:
                self._tally(call).notice = line

    def _count_once(self, call: Mapping[str, Any], hook: _Hook) -> tuple[_Watched, _Due | None]:
        identity = _identity(call)
        with self._lock:
            if watched := self._turns.get(_turn_key(call)):
                counted_by, due = watched.half_seen.pop(identity, (hook, None))
                if counted_by is not hook:
                    return watched, due
            watched, due = self._observe(call)
            watched.note_half_seen(identity, hook, due)
            return watched, due

    def _observe(self, call: Mapping[str, Any]) -> tuple[_Watched, _Due | None]:
        key = _turn_key(call)
        watched = self._turns.get(key)
        if watched is None:
            watched = self._turns[key] = _Watched(Turn(self._current_settings()))
            self._weight += watched.weight
        self._turns.move_to_end(key)
        self._tally(call).calls += 1
        before = watched.weight
        due = watched.observe(call)
        self._weight += watched.weight - before
        while self._weight > _TOTAL_WEIGHT:
            self._weight -= self._turns.popitem(last=False)[1].weight
        return watched, due

    def _tally(self, call: Mapping[str, Any]) -> _Tally:
        if in_background_review():
            return _Tally()
        conversation = call.get("session_id") or ""
        tally = self._tallies.setdefault(conversation, _Tally())
        self._tallies.move_to_end(conversation)
        if len(self._tallies) > _TALLIES_KEPT:
            self._tallies.popitem(last=False)
        return tally

    def _current_settings(self) -> GuardSettings:
        settings = self._read_settings()
        if settings.problems != self._problems:
            self._problems = settings.problems
            for problem in settings.problems:
                logger.warning("%s Using the default.", problem)
        if settings.guard != self._settings:  # Equal settings share one object.
            self._settings = settings.guard
        return self._settings


def _identity(call: Mapping[str, Any]) -> int:
    """Some providers use the same call id in each response."""
    return hash((call.get("tool_call_id"), call.get("api_request_id")))


def _turn_key(call: Mapping[str, Any]) -> _TurnKey:
    """The background review shares its conversation's id, under another task and turn."""
    return call.get("session_id") or "", call.get("task_id") or "", call.get("turn_id") or ""


def _arguments(call: Mapping[str, Any]) -> Mapping[str, object]:
    args = call.get("args")
    return args if isinstance(args, Mapping) else {"args": args}


def _some(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
