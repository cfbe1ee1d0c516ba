"""Recorded agent runs are replayed through the guard's two hooks, one session for each run. A run counts as
nudged if any step gets a reminder. The plain rule is three identical calls in a row; Hermes' guard is its
own controller with default settings. A replay measures detection, not whether a model heeds the reminder.

The rules were tuned on two thirds of the tasks. The other third, chosen by a hash of the task's name, is
shown apart as held out. It is not wholly blind: at its first scoring 86.3% of its step-limit runs and 3 of
its 89 solved runs were nudged, and the rule for undone edits was narrowed after those three were read. The
runs are not in the repository: the loop guard's docs give their format and sources.

Cost is the median time of both hooks for one call with a full history, on distinct results cut from Python
source or from a log with two clocks on each line.
It is set against the median time of a step in a real Hermes that runs `echo` for a scripted
model, without the plugin.
"""

import argparse
import hashlib
import itertools
import json
import os
import statistics
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from unittest.mock import patch

from figures import Figure, Setup, Table

from dsh_loopguard.guard.hooks import Guard
from dsh_loopguard.guard.runs import Run, runs_in_file

sys.path.insert(0, str(Path(__file__).parents[2] / "tests-e2e"))
from harness import HermesRunner, call

TITLE = "Loop guard"
SOURCE = Path(argparse.__file__).read_text() * 2
LOG = "".join(f"2025-01-01 10:00:{n % 60:02} job {n} took {n % 7}ms\n" for n in range(10_000))


def measure(setup: Setup) -> list[Figure | Table]:
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, HERMES_HOME=home):
        detection = _detection(list(runs_in_file(setup.trajectories))) if setup.trajectories else []
        return [*detection, *_cost(), _memory()]


def _through_hooks(guard: Guard, **call: object) -> str | None:
    guard.post_tool_call(**call)
    return guard.transform_tool_result(**call)


def _ours(run: Run) -> bool:
    guard = Guard()
    return any(
        _through_hooks(
            guard,
            tool_name=step.tool,
            args=step.args,
            result=step.result,
            session_id=run.id,
            turn_id=f"turn {step.turn}",
            tool_call_id=f"call {number}",
        )
        for number, step in enumerate(run.steps)
    )


def _plain(run: Run) -> bool:
    repeats = itertools.groupby(run.steps, key=lambda step: (step.turn, step.tool, step.args))
    return any(len(list(steps)) >= 3 for _, steps in repeats)


def _hermes(run: Run) -> bool:
    from agent.display import _detect_tool_failure
    from agent.tool_guardrails import ToolCallGuardrailController

    for _, steps in itertools.groupby(run.steps, key=lambda step: step.turn):
        controller = ToolCallGuardrailController()
        for step in steps:
            failed, _ = _detect_tool_failure(step.tool, step.result)
            if controller.after_call(step.tool, step.args, step.result, failed=failed).action != "allow":
                return True
    return False


def _held_out(run: Run) -> bool:
    return hashlib.sha256(f"{run.source}/{run.task}".encode()).digest()[0] % 3 == 0


GUARDS = {"dsh-loopguard": _ours, "plain rule": _plain, "Hermes' guard": _hermes}
PARTS: dict[str, Callable[[Run], bool]] = {
    "all": lambda run: True,
    "InterCode": lambda run: run.source == "intercode",
    "the rest": lambda run: run.source != "intercode",
    "tuned on": lambda run: not _held_out(run),
    "held out": _held_out,
}


def _detection(runs: Sequence[Run]) -> list[Figure | Table]:
    nudged = {name: {run.id for run in runs if guard(run)} for name, guard in GUARDS.items()}

    def counts(outcome: str, part: str) -> tuple[dict[str, int], int]:
        ids = {run.id for run in runs if run.outcome == outcome and PARTS[part](run)}
        return {name: len(ids & found) for name, found in nudged.items()}, len(ids)

    def figure(name: str, outcome: str, target: str, meets: Callable[[float], bool]) -> Figure:
        hits, total = counts(outcome, "all")
        shares = {guard: round(100 * count / max(total, 1), 1) for guard, count in hits.items()}
        ours = shares.pop("dsh-loopguard")
        return Figure(name, "%", ours, shares, target, meets(ours), chart=True)

    rows = []
    for outcome, part in itertools.product(("step_limit", "solved"), PARTS):
        hits, total = counts(outcome, part)
        cells = [f"{count} ({count / max(total, 1):.1%})" for count in hits.values()]
        rows.append([f"{outcome.replace('_', '-')}, {part}", str(total), *cells])
    return [
        figure("step-limit runs nudged", "step_limit", "at least 85%", lambda share: share >= 85),
        figure("solved runs nudged", "solved", "at most 1.5%", lambda share: share <= 1.5),
        Table("Runs nudged", ["runs", "of", *GUARDS], rows),
    ]


def _calls(size: int, session: str, source: str = SOURCE) -> Iterator[dict[str, object]]:
    for number in itertools.count():
        start = number * 997 % (len(source) - size)
        yield {
            "tool_name": "terminal",
            "args": {"command": f"grep -n -A20 parse src/module_{number}.py"},
            "result": json.dumps({"output": source[start : start + size], "exit_code": 0, "error": None}),
            "session_id": session,
            "tool_call_id": f"call {number}",
        }


def _microseconds(guard: Guard, call: dict[str, object]) -> float:
    start = time.perf_counter()
    _through_hooks(guard, **call)
    return (time.perf_counter() - start) * 1e6


def _step_microseconds() -> float:
    times = []

    def step(_request: object) -> object:
        times.append(time.perf_counter())
        return call("terminal", command=f"echo {len(times)}")

    with HermesRunner(plugins=[]) as runner:
        runner.chat("Count.", [step] * 30)
    return statistics.median(later - earlier for earlier, later in itertools.pairwise(times)) * 1e6


def _cost() -> list[Figure]:
    guard = Guard()
    streams = {
        "1 KB": _calls(1_000, "young"),
        "long": _calls(1_000, "old"),
        "1 KB log": _calls(1_000, "log", LOG),
        "100 KB": _calls(100_000, "large"),
    }
    for each in itertools.islice(_calls(900, "old"), 10_000):
        _through_hooks(guard, **each)
    for stream in streams.values():
        for each in itertools.islice(stream, 50):
            _through_hooks(guard, **each)
    times: dict[str, list[float]] = {name: [] for name in streams}
    for _, (name, stream) in itertools.product(range(60), streams.items()):
        times[name] += [_microseconds(guard, each) for each in itertools.islice(stream, 5)]
    median, step = {name: statistics.median(values) for name, values in times.items()}, _step_microseconds()
    figures = [Figure("a scripted Hermes step", "ms", round(step / 1000, 1))]
    for size, limit in (("1 KB", 0.1), ("1 KB log", 0.1), ("100 KB", 1)):
        share = 100 * median[size] / step
        figures += [
            Figure(f"cost of a call, {size} result", "µs", round(median[size])),
            Figure(
                f"share of a step, {size} result", "%", round(share, 3), {}, f"under {limit}%", share < limit
            ),
        ]
    growth = median["long"] / median["1 KB"]
    name = "cost after 10,000 calls, against the first 350"
    return [*figures, Figure(name, "×", round(growth, 2), target="flat (under 1.2×)", met=growth < 1.2)]


def _memory() -> Figure:
    guard = Guard()
    tracemalloc.start()
    calls = list(itertools.islice(_calls(50, ""), 8))
    with patch("dsh_loopguard.host.hermes.config", dict):  # Hermes' reader is very slow when traced.
        for conversation, each in itertools.product(range(10_000), calls):
            guard.transform_tool_result(**each | {"session_id": f"conversation {conversation}"})
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    name = "peak memory, 10,000 unfinished conversations of 8 calls"
    return Figure(name, "MB", round(megabytes, 1), target="under 50 MB", met=megabytes < 50)
