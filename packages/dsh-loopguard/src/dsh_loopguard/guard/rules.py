"""Decide whether the latest call shows a lack of progress. No I/O.

A rule is given the recent calls, oldest first, and returns its evidence or None. To add one, write
that function and give it a row in RULES.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from .calls import Call, Gain
from .edits import Edit, Effect
from .results import Kind

WINDOW = 40
"""How many calls the rules look back on."""

_REPEATS = 3
_A_FEW_CALLS = 8
_SAME_RESULTS = 4
_LONG_STREAK = 5
_LONGEST_CYCLE = WINDOW // _REPEATS
_STALE_CALLS = 5
_SAME_ERRORS = 8
_SIMILAR_ERRORS = 12
# Eight calls that bring nothing are a dry spell. It takes more of those that may be quiet work.
_DRY_SPELL = 24
_DRYNESS = {Gain.NOTHING: 3, Gain.SILENCE: 2, Gain.QUIET_CHANGE: 1, Gain.NEW: -6}


@dataclass(frozen=True, slots=True)
class History:
    calls: Sequence[Call]
    edits: Sequence[Edit]
    """Those made before the latest call. They reach much further back than `calls`."""


@dataclass(frozen=True, slots=True)
class Evidence:
    count: int
    span: int = 0
    """The number of calls in which it was seen, for the rules that tell."""


@dataclass(frozen=True, slots=True)
class Wording:
    evidence: str
    step: str
    fact: str
    """Stands in for `step` where Hermes tells the model to follow no instruction."""


@dataclass(frozen=True, slots=True)
class Rule(Wording):
    find: Callable[[History], Evidence | None]


def undone_edit(history: History) -> Evidence | None:
    """An edit that has been taken back twice. Once is how a careful agent sees its test fail."""
    last = history.calls[-1]
    if last.effect is Effect.NONE:
        return None
    for edit in last.edits:
        count = _times_made(edit, history.edits)
        if count >= _REPEATS and not _only_this_batch(edit, history.calls):
            if count == _REPEATS and _undoing_taught_something(edit, history.calls):
                continue
            return Evidence(count)
    return None


def _undoing_taught_something(edit: Edit, calls: Sequence[Call]) -> bool:
    """An old call has had a new answer since the file was last edited, so that was an experiment."""
    since = _trailing(
        calls[:-1],
        lambda call: call.effect is Effect.NONE or all(other.file != edit.file for other in call.edits),
    )
    return any(call.progress and call.effect is Effect.NONE and not call.edits for call in since)


def _times_made(edit: Edit, earlier: Sequence[Edit]) -> int:
    edits = [*(other for other in earlier if other.file == edit.file), edit]
    if edit.before is None:
        # Going back to a version is one revert. Only the same step between two versions is a redo.
        versions = [other.after for other in edits if other.before is None]
        steps = list(pairwise(versions))
        return steps.count(steps[-1]) if steps and versions[-2] != edit.after else 1
    count, standing = 0, False
    for other in edits:
        if other == edit:
            count, standing = count + (not standing), True
        elif other.before is None or (other.before, other.after) == (edit.after, edit.before):
            standing = False
    return count


def _only_this_batch(edit: Edit, calls: Sequence[Call]) -> bool:
    return {call.batch for call in calls[:-1] if edit in call.edits} == {calls[-1].batch}


def cycle(history: History) -> Evidence | None:
    """The same few calls, round after round, with the same results."""
    calls = history.calls
    for length in range(2, min(_LONGEST_CYCLE, len(calls) // _REPEATS) + 1):
        rounds = _echoing(calls, length) // length + 1
        if rounds >= _REPEATS and len({call.gist for call in calls[-length:]}) > 1:
            found = _enough(calls[: -rounds * length - 1 : -length])
            return Evidence(rounds, length) if found else None
    return None


def near_identical(history: History) -> Evidence | None:
    """Calls in a row that differ only in a counter, whitespace or an incidental argument, to no effect."""
    last = history.calls[-1]
    alike = _trailing(history.calls, lambda call: (call.shape, call.result) == (last.shape, last.result))
    if len({call.exact for call in alike}) < 2:
        return None
    if last.kind in (Kind.CONTENT, Kind.FAILURE) and last.effect is Effect.NONE:
        return _enough(alike)
    # With so short an answer, another number may well be another item: item 1 "ok", item 2 "ok".
    return _enough(call for call in alike if call.gist == last.gist)


def revisit(history: History) -> Evidence | None:
    """One call that keeps coming back with the same result, and no progress in between."""
    calls, last = history.calls, history.calls[-1]
    matches = _since_progress(calls, lambda call: _same(call, last))
    if len(matches) < _REPEATS:
        return None
    gap = len(_trailing(calls[:-1], lambda call: call is not matches[1])) + 1
    if 1 < gap <= _LONGEST_CYCLE and _echoing(calls, gap) > gap:
        return None  # A cycle, which has its own rule.
    between = range(len(calls) - gap, len(calls) - 1)
    if last.kind in (Kind.ACK, Kind.SILENT) and any(
        calls[index].kind is not Kind.FAILURE and not calls[index].repeats_result for index in between
    ):
        return None  # A pause or a step back between useful calls.
    return _enough(matches)


def same_result(history: History) -> Evidence | None:
    """Different calls that get the same answer or the same error."""
    last = history.calls[-1]
    if last.kind in (Kind.ACK, Kind.NO_MATCH) or last.effect is Effect.EDIT:
        return None
    # Different things often share a short answer, so that counts only for calls about the same things.
    telling = last.kind in (Kind.CONTENT, Kind.FAILURE) and last.effect is Effect.NONE
    matches = _since_progress(
        history.calls[-_A_FEW_CALLS:],
        lambda call: (
            call.result == last.result
            and (call.subject == last.subject or (telling and call.effect is Effect.NONE))
        ),
    )
    if len({call.gist for call in matches}) < 2:
        return None
    weak = last.kind is Kind.SILENT or last.effect is Effect.CHANGE
    return _enough(matches, _SAME_RESULTS + weak)


def failure_streak(history: History) -> Evidence | None:
    """Many failures in a row, with nothing changed."""
    streak = _trailing(history.calls, lambda call: call.kind is Kind.FAILURE and not call.progress)
    return _enough(streak, _LONG_STREAK)


def nothing_new(history: History) -> Evidence | None:
    """A stretch of calls, in any order, nearly all of which bring back what is already known."""
    calls = history.calls
    stale: list[Call] = []
    span = 0
    for back, index in enumerate(range(len(calls))[: -_A_FEW_CALLS - 1 : -1], start=1):
        call = calls[index]
        if call.effect is Effect.EDIT:
            break
        if call.repeats_result:
            stale.append(call)
            span = back
        elif call.progress or not stale:
            break
    return Evidence(len(stale), span) if _enough(stale, _STALE_CALLS) else None


def dry_spell(history: History) -> Evidence | None:
    """A long stretch of calls that may all differ, and show next to nothing new."""
    dryness, dry, span = 0.0, 0, 0
    for _, group in groupby(reversed(history.calls), key=lambda call: call.batch):
        batch = list(group)
        if any(call.gain is Gain.NEW and call.effect is Effect.EDIT for call in batch):
            break
        dryness += sum(_DRYNESS[call.gain] for call in batch) / len(batch)
        dry += sum(call.gain is not Gain.NEW for call in batch)
        span += len(batch)
        if dryness >= _DRY_SPELL:
            return Evidence(dry, span)
        if dryness < 0:
            break
    return None


def same_error(history: History) -> Evidence | None:
    """An error that outlasts many attempts, whatever is changed between them."""
    last = history.calls[-1]
    if last.error is None and last.kind is not Kind.FAILURE:
        return None
    matches = []
    for call in reversed(history.calls):
        if call.result == last.result or (last.error is not None and call.error == last.error):
            matches.append(call)
        elif call.gist == last.gist:
            break
    # A bare "1 failed" may hide a different error each time, and output that changes around the error
    # may be debugging that is getting somewhere. Both take longer to judge.
    unchanged = [call for call in matches if call.result == last.result and call.error is not None]
    return _enough(unchanged, _SAME_ERRORS) or _enough(matches, _SIMILAR_ERRORS)


RULES: Mapping[str, Rule] = {
    "undone_edit": Rule(
        "This {tool} edit has now been made {count} times, and was undone in between.",
        "Work out what each version breaks, then write one that satisfies both.",
        "Both versions have been tried already, so a third is needed.",
        find=undone_edit,
    ),
    "cycle": Rule(
        "The same {span} calls, ending with {tool}, have {cycled} {count} times with the same results.",
        "Break the cycle: name the assumption that they share, and test that instead.",
        "Another round would give the same results again.",
        find=cycle,
    ),
    "near_identical": Rule(
        "{count} {tool} calls in a row differed only in a number, whitespace or an incidental argument, "
        "and gave the same result.",
        "Small variations will not help: change the method.",
        "Such small variations bring nothing new.",
        find=near_identical,
    ),
    "revisit": Rule(
        "This {tool} call has returned the same result {count} times, with no change made in between.",
        "Work from that result, and repeat the call only after you have changed something.",
        "The result will stay the same until something is changed.",
        find=revisit,
    ),
    "same_result": Rule(
        "{count} recent calls with different arguments, ending with {tool}, gave the same result.",
        "The arguments are not the cause: read that result closely and act on what it says.",
        "Rewording the call has made no difference, so the cause lies elsewhere.",
        find=same_result,
    ),
    "failure_streak": Rule(
        "The last {count} calls, ending with {tool}, have all ended in an error, and nothing was changed.",
        "Find the cause with one small diagnostic call before you try again.",
        "More attempts are unlikely to work until the cause is known.",
        find=failure_streak,
    ),
    "nothing_new": Rule(
        "{count} of the last {span} calls, ending with {tool}, only brought back earlier results.",
        "List what you know and what is missing, then make one call that you have not tried.",
        "Only a call that has not been tried can add anything.",
        find=nothing_new,
    ),
    "same_error": Rule(
        "{count} recent calls, ending with {tool}, have ended in the same error.",
        "Your changes do not reach its cause: find out where it arises before you change more.",
        "The changes so far have not reached its cause.",
        find=same_error,
    ),
    "dry_spell": Rule(
        "{count} of the last {span} calls, ending with {tool}, showed nothing, or nothing new.",
        "Check that these calls do what you think, then use what you have or change the method.",
        "More calls of this kind are unlikely to add anything.",
        find=dry_spell,
    ),
}
"""By the name that settings and reports use. The first with evidence wins: put specific ones first."""


def first_evidence(history: History, disabled: Sequence[str]) -> tuple[str, Evidence] | None:
    *earlier, last = history.calls
    failed = last.kind is Kind.FAILURE or last.error is not None
    unremarkable = last.gain is Gain.NEW and last.effect is Effect.NONE and not failed
    if unremarkable and last.result not in [call.result for call in earlier]:
        return None  # The usual case, and no rule objects to a new result.
    for name, rule in RULES.items():
        if name not in disabled and (evidence := rule.find(history)):
            return name, evidence
    return None


def _same(one: Call, other: Call) -> bool:
    return one.result == other.result and one.gist == other.gist


def _echoing(calls: Sequence[Call], distance: int) -> int:
    """How many calls at the end each repeat the one `distance` before it."""
    count = 0
    while count + distance < len(calls) and _same(calls[-1 - count], calls[-1 - count - distance]):
        count += 1
    return count


def _trailing(calls: Sequence[Call], belongs: Callable[[Call], bool]) -> Sequence[Call]:
    start = len(calls)
    while start and belongs(calls[start - 1]):
        start -= 1
    return calls[start:]


def _since_progress(calls: Sequence[Call], matches: Callable[[Call], bool]) -> list[Call]:
    """The matching calls, latest first, back to the last other call that made progress."""
    found = []
    for call in reversed(calls):
        if matches(call):
            found.append(call)
        elif call.progress:
            break
    return found


def _enough(calls: Iterable[Call], needed: int = _REPEATS) -> Evidence | None:
    """Calls of one batch count once: the model chose them before it saw any of their results."""
    batches = [call.batch for call in calls]
    return Evidence(len(batches)) if len(set(batches)) >= needed else None
