"""Run the guard over a past run, and show where it would have sent a reminder. No I/O."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean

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
    calls_in_loops: int = 0
    """Those at which a rule found a loop, whether or not a reminder was due."""
    tokens: int | None = None
    """What Hermes recorded for the whole conversation."""
    tokens_in_loops: int | None = None
    """An estimate: each model response gets an equal share of `tokens`."""


def replay(run: Run, settings: GuardSettings) -> Timeline:
    reminders, spent = [], 0
    responses: defaultdict[object, list[bool]] = defaultdict(list)
    for _, steps in groupby(enumerate(run.steps, start=1), key=lambda numbered: numbered[1].turn):
        turn = Turn(settings)
        reminded_in: str | int | None = None
        for number, step in steps:
            # The rest of a batch was asked for before the model could see the reminder.
            batch = step.batch or number
            spent += reminded_in not in (None, batch)
            finding = turn.observe(step.tool, step.args, step.result, step.batch)
            responses[step.turn, batch].append(turn.looping)
            if finding:
                reminded_in = reminded_in or batch
                arguments = preview(step.args, str)[:_ARGUMENT_CHARS]
                reminders.append(
                    Reminder(number, step.tool, finding.rule, evidence_of(finding, step.tool), arguments)
                )
    looping = sum(map(sum, responses.values()))
    final_answers = len({step.turn for step in run.steps})
    share = sum(map(fmean, responses.values())) / max(1, len(responses) + final_answers)
    cost = None if run.tokens is None else round(run.tokens * share)
    return Timeline(run.id, len(run.steps), spent, reminders, looping, run.tokens, cost)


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
    if nudged:
        yield _cost(timelines)


def _cost(timelines: Sequence[Timeline]) -> str:
    calls = sum(timeline.calls_in_loops for timeline in timelines)
    cost = f"The loops cost {calls:,} call{'s' * (calls != 1)}"
    if not (recorded := sum(timeline.tokens or 0 for timeline in timelines)):
        return f"{cost}."
    tokens = sum(timeline.tokens_in_loops or 0 for timeline in timelines)
    return f"{cost}, and about {tokens:,} of the {recorded:,} tokens that Hermes recorded."
