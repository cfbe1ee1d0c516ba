"""Follow the calls of one turn, and decide when a reminder is due. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from fnmatch import fnmatchcase

from ..host.results import FORMER_NAMES
from ..settings import GuardSettings
from .calls import Call, as_asked, describe
from .edits import Edit, Effect
from .lines import Shown
from .results import Kind
from .rules import WINDOW, Evidence, History, first_evidence

_DEFAULT_THRESHOLDS = (3, 5, 8)
_EDITS_KEPT = 512
_REPEATS_KEPT = 512
_FIRST_PAUSES = (2, 3)
"""Calls between one reminder and the next: the pace of 3, 5, 8. Then 8, 16 and so on."""
_CALLS_TO_RECOVER = 12
"""After this many calls without evidence, the next reminder is a gentle one again."""


class Level(IntEnum):
    GENTLE = 0
    FIRM = 1
    FINAL = 2


@dataclass(frozen=True, slots=True)
class Finding:
    rule: str
    """A name in RULES, or `identical`, `polling` or `stepping`."""
    evidence: Evidence
    level: Level

    @property
    def is_a_loop(self) -> bool:
        """Repeating a call may also be waiting, or a way forward."""
        return self.rule not in ("polling", "stepping")


@dataclass(slots=True)
class Turn:
    """What is remembered between one user message and the next: digests only."""

    settings: GuardSettings
    calls: list[Call] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    seen: int = 0
    identical: int = 0
    reminders: int = 0
    quiet_until: int = 0
    last_evidence: int = 0
    shown: Shown = field(default_factory=Shown)
    repeats: dict[int, int] = field(default_factory=dict)
    """How often each call has been made since the last progress. Kept only for `stop_after`."""
    looping: bool = False
    """Whether the latest call was part of a loop, even if no reminder was due."""

    def observe(self, tool: str, args: Mapping[str, object], result: object, batch: str) -> Finding | None:
        """Take in a finished call. `batch` names the model response that asked for it, if known."""
        self.looping = False
        names = {tool, FORMER_NAMES.get(tool, tool)}
        if any(fnmatchcase(name, pattern) for name in names for pattern in self.settings.exclude):
            return None
        self.seen += 1
        call = describe(tool, args, result, hash(batch) if batch else self.seen, self.calls, self.shown)
        self.identical = self.identical + 1 if self.calls and self.calls[-1].exact == call.exact else 1
        self.calls.append(call)
        del self.calls[:-WINDOW]
        finding = self._identical_run() if self.identical > 1 else self._lack_of_progress()
        self.edits += call.edits
        del self.edits[:-_EDITS_KEPT]
        if self.settings.stop_after:
            if call.progress or len(self.repeats) >= _REPEATS_KEPT:
                self.repeats.clear()
            asked = as_asked(tool, args)
            self.repeats[asked] = self.repeats.get(asked, 0) + 1
        return finding

    def must_refuse(self, tool: str, args: Mapping[str, object]) -> bool:
        limit = self.settings.stop_after
        return bool(limit) and self.repeats.get(as_asked(tool, args), 0) >= limit

    def _identical_run(self) -> Finding | None:
        thresholds = self.settings.thresholds
        self.looping = (
            self.identical >= (thresholds or _DEFAULT_THRESHOLDS)[0] and not self.calls[-1].progress
        )
        level = _level_at(self.identical, thresholds)
        if level is None:
            return None
        run = self.calls[-self.identical :]
        first, last = run[0], run[-1]
        # A change often answers differently the second time, and that is no polling.
        repeated_change = first.effect is not Effect.NONE and (first.edits or last.kind is Kind.FAILURE)
        changing = len({call.result for call in run}) > 1 and not repeated_change
        if first.waits or (changing and last.watches):
            rule = "polling"
        else:
            rule = "stepping" if changing and last.progress else "identical"
        return Finding(rule, Evidence(self.identical), level)

    def _lack_of_progress(self) -> Finding | None:
        found = first_evidence(History(self.calls, self.edits), self.settings.disabled_rules)
        self.looping = found is not None
        return self._paced(*found) if found else None

    def _paced(self, rule: str, evidence: Evidence) -> Finding | None:
        # Undoing an edit is a loop whatever lies between, so a long gap is no recovery from it.
        if self.seen - self.last_evidence > _CALLS_TO_RECOVER and rule != "undone_edit":
            self.reminders = self.quiet_until = 0
        self.last_evidence = self.seen
        if self.seen < self.quiet_until:
            return None
        given, self.reminders = self.reminders, self.reminders + 1
        self.quiet_until = self.seen + (
            _FIRST_PAUSES[given] if given < len(_FIRST_PAUSES) else 2 ** (given + 1)
        )
        return Finding(rule, evidence, Level(min(given, Level.FINAL)))


def _level_at(count: int, thresholds: tuple[int, ...] | None) -> Level | None:
    if thresholds is None:
        thresholds = _DEFAULT_THRESHOLDS
        multiple, remainder = divmod(count, thresholds[-1])
        if not remainder and multiple.bit_count() == 1:
            return Level.FINAL
    if count not in thresholds:
        return None
    if count == thresholds[0]:
        return Level.GENTLE
    return Level.FINAL if count == thresholds[-1] else Level.FIRM
