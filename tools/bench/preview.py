"""What a preview costs as the workspace grows, and as the changes grow.

Each figure is a call of the tool's handler with Hermes loaded: the median of runs that take turns. Every
writable mode searches the workspace's folders for files to protect, which does grow with the workspace.
That search is timed inside each call and shown apart, and the rest is the sandbox, the overlay and the list
of changes.
"""

import statistics
import time
from pathlib import Path
from unittest.mock import patch

from figures import Figure, Setup, Table
from sandbox_rig import fill, in_fresh_home, tool

TITLE = "Sandbox previews"

_CASES = ((1000, 10), (100_000, 10), (100_000, 100), (100_000, 1000))
_ROUNDS = 15


def measure(setup: Setup) -> list[Figure | Table]:
    return in_fresh_home(setup.cache, _measure)


def _timed(workspace: Path, changed: int) -> tuple[float, float]:
    """Milliseconds spent on the search, and on all the rest."""
    from dsh_sandbox.confine import policy

    survey_plan, searching = policy.survey_plan, []

    def timed_survey(plan: policy.Plan) -> object:
        start = time.perf_counter()
        found = survey_plan(plan)
        searching.append(time.perf_counter() - start)
        return found

    cmd = f"n=0; for f in package0/*/*; do echo more >> $f; [ $((n += 1)) = {changed} ] && break; done"
    with patch.object(policy, "survey_plan", timed_survey):
        start = time.perf_counter()
        result = tool(cmd=cmd, mode="preview", workspace=str(workspace))
        total = time.perf_counter() - start
    if result["counts"]["modified"] != changed:
        raise RuntimeError(f"the preview listed {result['counts']}, not {changed} changes")
    tool(action="discard", preview=result["preview"])
    return sum(searching) * 1000, (total - sum(searching)) * 1000


def _measure(home: Path) -> list[Figure | Table]:
    workspaces = {files: fill(home / f"files{files}", files) for files in dict(_CASES)}
    rounds = [[_timed(workspaces[files], changed) for files, changed in _CASES] for _ in range(_ROUNDS + 1)][
        1:
    ]
    search, rest = (
        [statistics.median(r[case][part] for r in rounds) for case in range(len(_CASES))] for part in (0, 1)
    )
    growth = rest[1] / rest[0]
    name = "Overlay and list of 10 changes: 100,000 files over 1,000"
    return [
        Figure(name, "×", growth, target="no growth (under 1.5)", met=growth < 1.5),
        Table(
            "Cost of a preview",
            ["Files", "Changed", "Sandbox, overlay and list (ms)", "Search for files to protect (ms)"],
            [
                [f"{files:,}", f"{n:,}", f"{rest[i]:.0f}", f"{search[i]:.0f}"]
                for i, (files, n) in enumerate(_CASES)
            ],
        ),
    ]
