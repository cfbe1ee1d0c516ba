"""The classifier's rules are run over two sets of prompts that a model wrote and labelled. The rules were
corrected after their errors on the general set were read, so the target is judged on the developers' set,
which they were not tuned on. Many prompts hold misleading words such as "until", "tests" and
"parallel". The same model wrote the rules, so real prompts may fare worse. An ambiguous prompt would get one
side call in a conversation. No live model is used here, so those are counted apart: they stay DIRECT unless
that call is confident.

Planning is the median wall time of five runs of `dsh-loopguard graph plan`, from the start of the process,
on a graph whose every node has a task, an output, a check and two dependencies.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from figures import Figure, Setup, Table

from dsh_loopguard.loops.shapes import Shape, read_prompt

TITLE = "Loops and graphs"
NODES = 10_000


def measure(setup: Setup) -> list[Figure | Table]:
    return [
        *_classifier("loops_prompts.txt", "general", tuned_on=True),
        *_classifier("loops_developer_prompts.txt", "developers'"),
        _planning(),
    ]


def _labelled_prompts(file: str) -> Iterator[tuple[str, str]]:
    label = ""
    for line in Path(__file__).with_name(file).read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            label = line.strip("[]")
        elif line and not line.startswith("#"):
            yield label, line.replace("\\n", "\n")


def _classifier(file: str, kind: str, *, tuned_on: bool = False) -> list[Figure | Table]:
    shapes = [shape.value for shape in Shape]
    counts: dict[str, Counter[str]] = {shape: Counter() for shape in shapes}
    for label, prompt in _labelled_prompts(file):
        reading = read_prompt(prompt)
        counts[label]["ambiguous" if reading.ambiguous else reading.shape.value] += 1
    direct, others = counts["DIRECT"], shapes[1:]
    escalated = 100 * sum(direct[shape] for shape in others) / direct.total()
    right = 100 * sum(counts[shape][shape] for shape in others) / sum(counts[s].total() for s in others)
    columns = [*shapes, "ambiguous"]
    rows = [
        [label, str(row.total()), *(str(row[each]) for each in columns)]
        for label, row in counts.items()
        if row
    ]
    return [
        Figure(
            f"{kind} DIRECT prompts escalated by the rules",
            "%",
            round(escalated, 2),
            {},
            "" if tuned_on else "under 0.5%",
            None if tuned_on else escalated < 0.5,
        ),
        Figure(
            f"{kind} DIRECT prompts left to a side call",
            "%",
            round(100 * direct["ambiguous"] / direct.total(), 1),
        ),
        Figure(f"other {kind} prompts given their shape by the rules", "%", round(right, 1)),
        Table(f"Shapes given to model-labelled {kind} prompts", ["label", "prompts", *columns], rows),
    ]


def _planning() -> Figure:
    lines = ["workflow: large", "nodes:", "  n0: {task: Start.}"]
    for number in range(1, NODES):
        lines += [
            f"  n{number}:",
            f"    task: Do part {number} of the work.",
            f"    output: parts/{number}.md",
            f"    depends_on: [n{number // 2}, n{number // 3}]",
            '    checks: ["test -s {output}"]',
        ]
    seconds = []
    with tempfile.TemporaryDirectory() as home:
        path = Path(home, "large.yaml")
        path.write_text("\n".join(lines))
        command = [Path(sys.executable).with_name("dsh-loopguard"), "graph", "plan", path]
        for _ in range(5):
            start = time.perf_counter()
            subprocess.run(command, env={"HERMES_HOME": home}, stdout=subprocess.DEVNULL, check=True)
            seconds.append(time.perf_counter() - start)
    median = statistics.median(seconds)
    name, target = f"planning a graph of {NODES:,} nodes", "about 1 s (under 1.5 s)"
    return Figure(name, "s", round(median, 2), target=target, met=median < 1.5)
