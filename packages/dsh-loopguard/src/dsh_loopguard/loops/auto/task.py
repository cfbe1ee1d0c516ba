"""What is kept about an automatic loop or graph between turns."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from secrets import token_hex
from zlib import crc32

from ...errors import LoopguardError
from ...storage import read_state, write_state
from ..files import Baseline


@dataclass(slots=True)
class Task:
    """One prompt that got a shape."""

    id: str = field(default_factory=lambda: token_hex(6))
    cap: int = 1
    loops: bool = True
    graph: bool = False
    checks: Sequence[str] = ()
    may_declare: bool = False
    pause_each_attempt: bool = False
    attempt: int = 1
    plan: str = ""
    """The graph that the agent declared."""
    gaps: Sequence[str] = ()
    failures: int = 0
    """Unlike `attempt`, this goes on counting when the user resumes a loop that had stopped."""
    tests: Baseline | None = None
    """The test files that it may not change."""
    status: str = "pending"
    """Or `paused`, or how it stopped."""
    conversation: str = ""
    durable: bool = False
    """Its graph goes to the Kanban board, and is not run in the turn."""

    def graph_name(self) -> str:
        """The same after a pause, so that finished nodes stay so. New for a new attempt or a new plan."""
        return f"auto-{self.id}-{self.failures + 1}-{crc32(self.plan.encode(errors='replace')):08x}"


def _path(home: Path, task_id: str) -> Path:
    return home / "state" / "auto" / f"{task_id}.json"


def save_task(home: Path, task: Task) -> None:
    write_state(_path(home, task.id), asdict(task))


def load_task(home: Path, task_id: str) -> Task | None:
    task = read_state(_path(home, task_id), Task, "Clear the goal with /goal clear.")
    return task if task and task.id == task_id else None


def unfinished_tasks(home: Path) -> Iterator[Task]:
    for path in sorted(_path(home, "*").parent.glob("*.json")):
        with suppress(LoopguardError):
            if task := load_task(home, path.stem):
                yield task


def forget_task(home: Path, task_id: str) -> None:
    _path(home, task_id).unlink(missing_ok=True)
