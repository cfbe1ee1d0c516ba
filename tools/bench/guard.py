"""Recorded agent runs are replayed through the guard's two hooks, one session for each run. A run counts as
nudged if any step gets a reminder. The plain rule is three identical calls in a row; Hermes' guard is its
own controller with default settings. A replay measures detection, not whether a model heeds the reminder.
Targets are judged on the exact counts. The runs are not in the repository: the loop guard's docs give their
format and sources.

Each file of runs is reported apart, as long if every run in it has 30 calls or more, and otherwise as short.
Nearly all the short step-limit runs are InterCode's, which end after ten steps, so that figure says little
about other agents. On the rest of them Hermes' own guard finds more than ours, and it also warns in far more
solved runs. A stall is a run in which 10 of some 20 calls in a row repeat an earlier call and its result, a
yardstick that shares the guard's bias.

The rules were tuned on two thirds of the tasks. The other third, chosen by a hash of the task's name, is
shown apart as held out. That of the short runs is not blind: it has been scored before, and the rule for
undone edits was narrowed after three of its solved runs were read. That of the long runs was scored once and
is probably blind, but no record proves that it is the very third that was set aside during tuning. Only four
long runs ended at their step limit, too few for a figure.

On 191 long step-limit runs and 319 long solved ones that cannot be redistributed, release 0.1.0 nudged 49%
and 6.6%.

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
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Iterator, Sequence
from fractions import Fraction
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
        return [*detection(setup), *_cost(), _memory()]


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
            api_request_id=step.batch,
        )
        for number, step in enumerate(run.steps)
    )


def _plain(run: Run) -> bool:
    repeats = itertools.groupby(run.steps, key=lambda step: (step.turn, step.tool, step.args))
    return any(len(list(steps)) >= 3 for _, steps in repeats)


def _hermes(python: Path, runs: Sequence[Run]) -> tuple[str, list[bool]]:
    turns = [
        [
            [(step.tool, step.args, step.result) for step in steps]
            for _, steps in itertools.groupby(run.steps, key=lambda step: step.turn)
        ]
        for run in runs
    ]
    command = [python, "-P", Path(__file__).with_name("guard_peer.py")]
    answer = subprocess.run(command, input=json.dumps(turns).encode(), stdout=subprocess.PIPE, check=True)
    version, warned = json.loads(answer.stdout)
    return f"Hermes {'.'.join(version.split('.')[:2])}", warned


def _stalls(run: Run) -> bool:
    first: dict[str, int] = {}
    repeats = [
        first.setdefault(json.dumps([step.tool, step.args, step.result], sort_keys=True), index) < index
        for index, step in enumerate(run.steps)
    ]
    return any(sum(repeats[start : start + 20]) >= 10 for start in range(len(repeats)))


def _held_out(run: Run, length: str) -> bool:
    # Several agents made long runs on the same tasks, and a task must not stand on both sides.
    task = run.task if length == "long" else f"{run.source}/{run.task}"
    return hashlib.sha256(task.encode()).digest()[0] % 3 == 0


def _groups(run: Run, length: str) -> Iterator[str]:
    """The rows of the table that count this run."""
    side = "held out" if _held_out(run, length) else "tuned on"
    if _stalls(run):
        yield from ("stalls", f"stalls, {length}", f"stalls, {length}, {side}")
    if run.outcome == "failed":  # It says nothing of whether the run was in a loop.
        return
    group = f"{length} {run.outcome.replace('_', '-')} runs"
    yield from (group, f"{group}, {side}")
    if length == "short":
        yield f"{group}, {'InterCode' if run.source == 'intercode' else 'not InterCode'}"


# The groups that get a figure, each with its bound in percent.
TARGETS = {
    "stalls": ("at least", "97"),
    "stalls, short": None,
    "stalls, long": None,
    "short step-limit runs": ("at least", "85"),
    "short step-limit runs, InterCode": None,
    "short step-limit runs, not InterCode": None,
    "short solved runs": ("at most", "1.5"),
    "long solved runs": ("at most", "1.5"),
    "long solved runs, held out": ("at most", "1.5"),
}


def detection(setup: Setup) -> list[Figure | Table]:
    if not (path := setup.trajectories):
        return []
    runs: list[Run] = []
    groups: dict[str, list[int]] = {}
    for file in sorted(path.glob("*.jsonl*")) if path.is_dir() else [path]:
        found = list(runs_in_file(file))
        length = "long" if all(len(run.steps) >= 30 for run in found) else "short"
        for run in found:
            for group in _groups(run, length):
                groups.setdefault(group, []).append(len(runs))
            runs.append(run)
    nudged = {"dsh-loopguard": list(map(_ours, runs)), "plain rule": list(map(_plain, runs))}
    nudged |= dict(_hermes(python, runs) for python in (Path(sys.executable), *setup.other_hermes))
    hits = {
        group: {guard: sum(flags[index] for index in members) for guard, flags in nudged.items()}
        for group, members in groups.items()
    }
    rows = [
        [group, str(len(members)), *(f"{n} ({n / len(members):.2%})" for n in hits[group].values())]
        for group, members in sorted(groups.items())
    ]
    figures = [_figure(group, hits[group], len(groups[group])) for group in TARGETS if group in groups]
    return [*figures, Table("Runs nudged", ["runs", "of", *nudged], rows)]


def _figure(group: str, hits: dict[str, int], total: int) -> Figure:
    name = f"nudged: {group} ({hits['dsh-loopguard']} of {total})"
    shares = {guard: round(100 * count / total, 2) for guard, count in hits.items()}
    ours = shares.pop("dsh-loopguard")
    if not (target := TARGETS[group]):
        return Figure(name, "%", ours, shares, chart=True)
    side, bound = target
    excess = Fraction(100 * hits["dsh-loopguard"], total) - Fraction(bound)
    met = excess >= 0 if side == "at least" else excess <= 0
    return Figure(name, "%", ours, shares, f"{side} {bound}%", met, chart=group.endswith("solved runs"))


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
