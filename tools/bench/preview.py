"""What a preview costs as the workspace grows, and as the changes grow.

The first table is the whole of running a preview and discarding it, through the tool's handler with Hermes
loaded: the median of rounds in random order. The overlay does not grow with the workspace, but every writable
mode searches the workspace's folders for files to protect, and that does.

The second table is `dsh-sandbox preview diff` and `apply` on ten changed files in a git checkout, once as
plain edits and once committed in the preview. The figures are the whole command in a new process, as a person
runs it. The table also has the same call in a process that has already started. Every run gets a new preview.
"""

import contextlib
import os
import random
import statistics
import subprocess
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

from figures import Figure, Setup, Table
from sandbox_rig import fill, in_fresh_home, medians, tool

TITLE = "Sandbox previews"

_CASES = ((1000, 10), (100_000, 10), (100_000, 100), (100_000, 1000))
_ROUNDS, _REVIEW_ROUNDS = 15, 7
_SIZES = (1000, 100_000)
_EDIT = "for f in package0/module0/*; do echo more >> $f; done"
_WORK = {"edits": _EDIT, "a commit": f"{_EDIT}; git commit -qam more"}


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
        *_reviews(home, workspaces),
    ]


def _whole_command(*words: str) -> None:
    subprocess.run(["dsh-sandbox", *words], stdout=subprocess.DEVNULL, check=True)


def _once_started(*words: str) -> None:
    from dsh_sandbox.cli import main

    with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
        if main(words):
            raise RuntimeError(f"{' '.join(words)} failed")


def _reviews(home: Path, workspaces: dict[int, Path]) -> list[Figure | Table]:
    (home / ".gitconfig").write_text("[user]\nname = Me\nemail = me@example.com\n[gc]\nauto = 0\n")
    for workspace in workspaces.values():
        subprocess.run(
            "git init -q && git add . && git commit -qm first", shell=True, cwd=workspace, check=True
        )
    ways = (_whole_command, _once_started)
    cases = [(work, way, files) for work in _WORK for way in ways for files in _SIZES]
    samples, order = defaultdict(list), random.Random(0)
    for _ in range(_REVIEW_ROUNDS + 1):
        for work, way, files in order.sample(cases, len(cases)):
            result = tool(cmd=_WORK[work], mode="preview", workspace=str(workspaces[files]))
            if (result["exit_code"], result["counts"]["modified"]) != (0, 10):
                raise RuntimeError(f"the preview did not change ten files: {result}")
            for word in ("diff", "apply"):
                start = time.perf_counter()
                way("preview", word, result["preview"])
                samples[word, work, way, files].append((time.perf_counter() - start) * 1000)
    ms = {case: statistics.median(times[1:]) for case, times in samples.items()}
    figures, rows = [], []
    for word, work in ((word, work) for work in _WORK for word in ("diff", "apply")):
        small, large, *started = (ms[word, work, way, files] for way in ways for files in _SIZES)
        name = f"`preview {word}` of {work}: 100,000 files over 1,000"
        figures.append(Figure(name, "×", large / small, target="at most 1.5", met=large / small <= 1.5))
        rows.append([f"{word} of {work}", *(f"{each:.0f}" for each in (small, large, *started))])
    columns = ["Command", "1,000 files", "100,000 files", "1,000, once started", "100,000, once started"]
    return [*figures, Table("Cost of a review (ms)", columns, rows)]
