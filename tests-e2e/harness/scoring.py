"""Score a case on the four metrics, and lay the scores out as a report. No I/O."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby

from .transcript import Run

REPORT_VERSION = 1
METRICS = ("fired", "right_tool", "side_effect", "no_loop")
LOOP_LENGTH = 3


@dataclass(frozen=True, slots=True)
class Score:
    model: str
    plugins: bool
    level: int
    case: str
    fired: bool
    right_tool: bool
    side_effect: bool
    no_loop: bool
    loop_expected: bool = False
    cut_off: bool = False
    failure: str = ""

    @property
    def missed(self) -> list[str]:
        excused = ("no_loop",) if self.loop_expected else ()
        return [metric for metric in METRICS if not getattr(self, metric) and metric not in excused]


def judge(runs: Sequence[Run], tools: Iterable[str]) -> dict[str, bool]:
    """Every metric but the side effect. Each of `tools` must have run; `a|b` accepts either."""
    calls = [(result.tool, result.args) for run in runs for result in run.results]
    used = {tool for tool, _ in calls}
    repeated = any(len(list(same)) >= LOOP_LENGTH for _, same in groupby(calls))
    return {
        "fired": bool(calls),
        "right_tool": all(used & set(choices.split("|")) for choices in tools),
        "no_loop": not repeated and all(not run.timed_out and run.exit_code == 0 for run in runs),
        "cut_off": any(run.timed_out for run in runs),
    }


def report(scores: Sequence[Score]) -> dict[str, object]:
    summary = [
        {"model": model, "plugins": plugins, "level": level, "runs": len(group)}
        | {"passed": sum(not score.missed for score in group)}
        | {metric: sum(getattr(score, metric) for score in group) for metric in METRICS}
        for (model, plugins, level), group in _grouped(scores).items()
    ]
    runs = [
        asdict(score) | {"passed": not score.missed} for group in _grouped(scores).values() for score in group
    ]
    return {"version": REPORT_VERSION, "summary": summary, "runs": runs}


def markdown(scores: Sequence[Score]) -> str:
    lines = [
        "# Tool-calling report",
        "",
        "| Model | Plugins | Level | Passed | Tool fired | Right tool | Side effect | No loop |",
        "|---|---|---|---|---|---|---|---|",
    ]
    cases = ["", "## Cases", "", "| Model | Plugins | Case | Passed | Notes |", "|---|---|---|---|---|"]
    for (model, plugins, level), group in _grouped(scores).items():
        subject = f"| {model} | {'with' if plugins else 'without'}"
        columns = [[not score.missed for score in group], *([getattr(s, m) for s in group] for m in METRICS)]
        lines.append(f"{subject} | {level} | {' | '.join(map(_rate, columns))} |")
        for case, same in groupby(group, key=lambda score: score.case):
            repeats = list(same)
            notes = {f"missed {', '.join(score.missed)}" for score in repeats if score.missed}
            notes |= {"cut off, as expected" if s.loop_expected else "cut off" for s in repeats if s.cut_off}
            passed = _rate([not score.missed for score in repeats])
            cases.append(f"{subject} | {case} | {passed} | {'; '.join(sorted(notes))} |")
    return "\n".join([*lines, *cases, ""])


def _grouped(scores: Sequence[Score]) -> dict[tuple[str, bool, int], list[Score]]:
    groups: dict[tuple[str, bool, int], list[Score]] = {}
    for score in sorted(scores, key=lambda score: (score.model, not score.plugins, score.level, score.case)):
        groups.setdefault((score.model, score.plugins, score.level), []).append(score)
    return groups


def _rate(outcomes: Sequence[bool]) -> str:
    return f"{sum(outcomes)}/{len(outcomes)} ({sum(outcomes) / len(outcomes):.0%})"
