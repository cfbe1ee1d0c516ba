"""The figure is the CPU time, ours and ty's, of an applied rename of a method with 5,000 uses in one file,
over that with 500, on a server that has loaded the project. Each is the least of three runs.
"""

import os
import tempfile
import time
from contextlib import closing
from pathlib import Path

from figures import Figure, Setup, Table
from rename_contenders import Tool

TITLE = "The cost of a large rename"


def measure(setup: Setup) -> list[Figure | Table]:
    few, many = _cost(500), _cost(5_000)
    return [
        Figure("A rename of 5,000 uses", "s of CPU time", many),
        Figure("Ten times the uses", "× the CPU time", many / few, target="at most 12", met=many <= 12 * few),
    ]


def _cost(uses: int) -> float:
    with tempfile.TemporaryDirectory() as name:
        (root := Path(name, "project").resolve()).mkdir()
        (root / "pyproject.toml").touch()
        (root / "lib.py").write_text("class Store:\n    def name0(self) -> int:\n        return 1\n")
        (root / "other.py").write_text(
            "class Other:\n" + "".join(f"    def name{n}(self): ...\n" for n in range(3))
        )
        (root / "app.py").write_text("from lib import Store\nstore = Store()\n" + "store.name0()\n" * uses)
        with closing(Tool(root, os.environ)) as tool:
            tool.ask(action="symbols", file="lib.py")
            costs = []
            for run in range(3):
                before = _cpu_seconds()
                answer = tool.ask(
                    action="rename", symbol=f"Store.name{run}", new_name=f"name{run + 1}", apply=True
                )
                costs.append(_cpu_seconds() - before)
                assert len(answer.body.found) == uses + 1
    return min(costs)


def _cpu_seconds() -> float:
    """Of this process and all that descend from it."""
    total, queue = 0, [os.getpid()]
    for pid in queue:
        for task in Path(f"/proc/{pid}/task").iterdir():
            queue += map(int, (task / "children").read_text().split())
            total += int((task / "schedstat").read_text().split()[0]) if pid != os.getpid() else 0
    return total / 1e9 + time.process_time()
