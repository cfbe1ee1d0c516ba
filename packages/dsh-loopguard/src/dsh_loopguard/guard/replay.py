"""Run the guard over a past run, and show where it would have sent a reminder. No I/O."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from ..settings import GuardSettings
from .preview import preview
from .reminders import evidence_of
from .runs import Run
from .turn import Turn

_ARGUMENT_CHARS = 100


@dataclass(frozen=True, slots=True)
class Reminder:
    call: int
    """Counted from 1."""
    tool: str
    rule: str
    evidence: str
    arguments: str


@dataclass(frozen=True, slots=True)
class Timeline:
    id: str
    calls: int
    calls_after_reminder: int
    """From the first reminder of a turn to the end of that turn, summed over the turns."""
    reminders: Sequence[Reminder]


def replay(run: Run, settings: GuardSettings) -> Timeline:
    reminders, spent = [], 0
    for _, steps in groupby(enumerate(run.steps, start=1), key=lambda numbered: numbered[1].turn):
        turn, reminded = Turn(settings), False
        for number, step in steps:
            spent += reminded
            if finding := turn.observe(step.tool, step.args, step.result, step.batch):
                reminded = True
                arguments = preview(step.args, str)[:_ARGUMENT_CHARS]
                reminders.append(
                    Reminder(number, step.tool, finding.rule, evidence_of(finding, step.tool), arguments)
                )
    return Timeline(run.id, len(run.steps), spent, reminders)


def render(timelines: Sequence[Timeline]) -> Iterator[str]:
    nudged = [timeline for timeline in timelines if timeline.reminders]
    for timeline in nudged:
        yield f"{timeline.id}: {timeline.calls} calls, {timeline.calls_after_reminder} after a reminder"
        for reminder in timeline.reminders:
            yield f"  call {reminder.call:<4} {reminder.rule:<15} {reminder.evidence}"
            yield f"{'':28}{reminder.arguments}"
        yield ""
    spent = sum(timeline.calls_after_reminder for timeline in timelines)
    calls = sum(timeline.calls for timeline in timelines)
    yield (
        f"The guard would have sent a reminder in {len(nudged)} of {len(timelines)} runs. "
        f"{spent} of {calls} calls came after a reminder."
    )
