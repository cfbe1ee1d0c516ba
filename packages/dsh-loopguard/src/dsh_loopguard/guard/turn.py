"""Follow the calls of one turn, and decide when a reminder is due. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from fnmatch import fnmatchcase

from ..host.results import FORMER_NAMES
from ..settings import GuardSettings
from .calls import Call, describe
from .edits import Edit, Effect
from .results import Kind
from .rules import WINDOW, Evidence, History, first_evidence

_DEFAULT_THRESHOLDS = (3, 5, 8)
_EDITS_KEPT = 512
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
    """A name in RULES, or `identical` or `polling`."""
    evidence: Evidence
    level: Level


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

    def observe(self, tool: str, args: Mapping[str, object], result: object, batch: str) -> Finding | None:
        """Take in a finished call. `batch` names the model response that asked for it, if known."""
        names = {tool, FORMER_NAMES.get(tool, tool)}
        if any(fnmatchcase(name, pattern) for name in names for pattern in self.settings.exclude):
            return None
        self.seen += 1
        call = describe(tool, args, result, hash(batch) if batch else self.seen, self.calls)
        self.identical = self.identical + 1 if self.calls and self.calls[-1].exact == call.exact else 1
        self.calls.append(call)
        del self.calls[:-WINDOW]
        finding = self._identical_run() if self.identical > 1 else self._lack_of_progress()
        self.edits += call.edits
        del self.edits[:-_EDITS_KEPT]
        return finding

    def _identical_run(self) -> Finding | None:
        level = _level_at(self.identical, self.settings.thresholds)
        if level is None:
            return None
        run = self.calls[-self.identical :]
        first, last = run[0], run[-1]
        # A change often answers differently the second time, and that is no polling.
        repeated_change = first.effect is not Effect.NONE and (first.edits or last.kind is Kind.FAILURE)
        polling = first.waits or (len({call.result for call in run}) > 1 and not repeated_change)
        return Finding("polling" if polling else "identical", Evidence(self.identical), level)

    def _lack_of_progress(self) -> Finding | None:
        found = first_evidence(History(self.calls, self.edits), self.settings.disabled_rules)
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
