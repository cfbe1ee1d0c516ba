"""What a preview costs as the workspace grows, and as the changes grow.

Each figure is the whole of running a preview and discarding it, through the tool's handler with Hermes
loaded: the median of rounds in random order. The overlay does not grow with the workspace, but every writable
mode searches the workspace's folders for files to protect, and that does.
"""

from functools import partial
from pathlib import Path

from figures import Figure, Setup, Table
from sandbox_rig import fill, in_fresh_home, medians, tool

TITLE = "Sandbox previews"

_CASES = ((1000, 10), (100_000, 10), (100_000, 100), (100_000, 1000))
_ROUNDS = 15


def measure(setup: Setup) -> list[Figure | Table]:
    return in_fresh_home(setup.cache, _measure)


def _preview(workspace: Path, changed: int) -> None:
    cmd = f"n=0; for f in package0/*/*; do echo more >> $f; [ $((n += 1)) = {changed} ] && break; done"
    result = tool(cmd=cmd, mode="preview", workspace=str(workspace))
    if result["counts"]["modified"] != changed:
        raise RuntimeError(f"the preview listed {result['counts']}, not {changed} changes")
    tool(action="discard", preview=result["preview"])


def _measure(home: Path) -> list[Figure | Table]:
    workspaces = {files: fill(home / f"files{files}", files) for files in dict(_CASES)}
    previews = {f"{n} of {files}": partial(_preview, workspaces[files], n) for files, n in _CASES}
    times = list(medians(previews, _ROUNDS).values())
    growth = times[1] / times[0]
    name = "A preview of 10 changes: 100,000 files over 1,000"
    return [
        Figure(name, "×", growth, target="no growth (under 1.5)", met=growth < 1.5),
        Table(
            "Cost of a preview",
            ["Files", "Changed", "Run and discard (ms)"],
            [[f"{files:,}", f"{n:,}", f"{ms:.0f}"] for (files, n), ms in zip(_CASES, times, strict=True)],
        ),
    ]
