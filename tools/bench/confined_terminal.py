"""The confined terminal beside Hermes' own, and a lasting sandbox beside one plain bubblewrap.

A step is timed at the scripted model, from its call of `terminal` with `echo` until Hermes' next request. Two
real Hermes processes take turns, one with the switch and one with no plugin, each in a clone of this
repository. A model thinks between steps, and meanwhile the sandbox reviews its protected files and lets its
policy expire, so steps are also timed after a pause, which is not counted. These figures need a Hermes that
has the switch, named with `--other-hermes`.

The other figures are taken without Hermes' agent, in such a clone. Plain bubblewrap runs `true` with no
shell, read-only and with no other protection, and the first row beside it starts the same program in a
lasting sandbox. A terminal's command does more: it checks the mounts, starts bash and reports the shell's
state. The first in a tool call also looks for files to protect, before and after. Times are medians of runs
that take turns. After a second with no command, a sandbox ends its spare process and settles its guard of
the protected files, so both cases are timed again after a pause. A tool call must then also ask git which
commits the user has made meanwhile, and write the guard's journal.

Memory is the resident size of a sandbox's processes, with shared pages counted in full, and what it adds to
our own process: the mean over 20 sandboxes. Those 20 conversations start at once, and each leaves a job
running. What is left is counted after they have been closed.
"""

import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING

import psutil
from figures import Figure, Setup, Table
from sandbox_rig import PLAIN_BWRAP, in_fresh_home, medians

from harness import HermesRunner, call, say
from harness.script import Reply
from harness.transcript import Request

if TYPE_CHECKING:
    from dsh_sandbox.terminal.session import Session

TITLE = "The confined terminal"

_ROOT = Path(__file__).resolve().parents[2]
_ROUNDS_BY_PAUSE = {0: 30, 2: 11, 11: 7}
_CONVERSATIONS = 20
_WAIT_SECONDS = 120


def measure(setup: Setup) -> list[Figure | Table]:
    sys.path.append(str(_ROOT / "tools"))
    import other_hermes

    if not setup.other_hermes:
        print("Steps are left out. Name a Hermes that has the switch with --other-hermes.", file=sys.stderr)
    programs = (other_hermes.environment(python.with_name("hermes")) for python in setup.other_hermes[:1])
    return [
        *(figure for folder in programs for figure in _steps(folder)),
        *in_fresh_home(setup.cache, _commands),
        *in_fresh_home(setup.cache, _conversations),
    ]


def _clone(folder: Path) -> Path:
    subprocess.run(["git", "clone", "--quiet", _ROOT, folder], check=True)
    return folder


@contextmanager
def _stepping(programs: Path, *, confined: bool) -> Iterator[Callable[[], float]]:
    """A running Hermes, as a function that lets it take one step and returns the milliseconds."""
    replies, requests = SimpleQueue[Reply](), SimpleQueue[tuple[float, Request]]()

    def model(request: Request) -> Reply:
        requests.put((time.perf_counter(), request))
        return replies.get()

    def step() -> float:
        start = time.perf_counter()
        replies.put(call("terminal", command=f"echo ${{DSH_SANDBOX:-0}} {start}"))
        end, request = requests.get(timeout=_WAIT_SECONDS)
        if request.result.json.get("output") != f"{int(confined)} {start}":
            raise RuntimeError(f"a step did not run where it should: {request.result.text}")
        return (end - start) * 1000

    plugins = ["dsh-sandbox"] * confined
    with (
        HermesRunner(bin_folder=str(programs), plugins=plugins, timeout=900) as runner,
        ThreadPoolExecutor(1) as pool,
    ):
        runner.configure(terminal={"backend": "sandbox" if confined else "local"})
        _clone(runner.workspace)
        pool.submit(runner.chat, "Count.", [model] * (sum(_ROUNDS_BY_PAUSE.values()) + 2))
        try:
            requests.get(timeout=_WAIT_SECONDS)
            step()  # It starts the terminal.
            yield step
        finally:
            replies.put(say("Done."))


def _steps(programs: Path) -> list[Figure]:
    figures, order = [], random.Random(0)
    with _stepping(programs, confined=True) as ours, _stepping(programs, confined=False) as plain:
        for pause, rounds in _ROUNDS_BY_PAUSE.items():
            times: dict[Callable[[], float], list[float]] = {ours: [], plain: []}
            for _ in range(rounds):
                time.sleep(pause)
                for step in order.sample(list(times), 2):
                    times[step].append(step())
            confined, unconfined = map(statistics.median, times.values())
            name = f"A `terminal` step after a pause of {pause} s" if pause else "A `terminal` step"
            peers, met = {"unconfined": unconfined}, confined <= unconfined
            figures.append(Figure(name, "ms", confined, peers, "at most unconfined", met, chart=not pause))
    return figures


def _session(name: str, home: Path) -> "Session":
    from dsh_sandbox import Machine, Settings
    from dsh_sandbox.terminal.boundary import boundary_of, place_of
    from dsh_sandbox.terminal.session import Session

    machine, settings = Machine.current([str(home / ".hermes")]), Settings()
    return Session(
        name, boundary_of(place_of(str(home / "project"), machine, settings), name, machine, settings)
    )


def _run(session: "Session", text: str) -> None:
    from dsh_sandbox.terminal.shell import Script

    finished = session.run_script(Script(text, session.shell.cwd), lambda: None, len, len)
    if finished.ending.exit_code:
        raise RuntimeError(f"`{text}` failed: {finished}")


def _tool_call(session: "Session", text: str) -> None:
    with session.step():
        _run(session, text)


def _commands(home: Path) -> list[Figure]:
    from dsh_sandbox.confine.backend import Command
    from dsh_sandbox.terminal.confinement import Confinement

    def program() -> None:
        if bare.sandbox.spawn(Command(("true",), "/")).wait(len, len).exit_code:
            raise RuntimeError("`true` failed")

    _clone(home / "project")
    time.sleep(2)  # A folder that has just changed is listed again on every call.
    session = _session("bench", home)
    bare = Confinement(session.boundary, {}, {}, lambda hint: None, lambda: None)
    ms = medians(
        {
            "plain bwrap": lambda: subprocess.run(PLAIN_BWRAP, check=True),
            "Start `true` in a lasting sandbox": program,
            "The same as a terminal's command": lambda: _run(session, "true"),
            "The same as the first command of a tool call": lambda: _tool_call(session, "true"),
        },
        rounds=100,
    )
    paused = _after_a_pause(
        {
            "plain bwrap": lambda: subprocess.run(PLAIN_BWRAP, check=True),
            "Start `true` in a lasting sandbox after a pause of 2 s": program,
            "The first command of a tool call after that pause": lambda: _tool_call(session, "true"),
        }
    )
    session.close("")
    bare.close("")
    return [*_beside_plain(ms), *_beside_plain(paused)]


def _beside_plain(ms: dict[str, float]) -> list[Figure]:
    plain = ms.pop("plain bwrap")
    return [
        Figure(name, "ms", ours, {"plain bwrap": plain}, "faster than plain bwrap", ours < plain)
        for name, ours in ms.items()
    ]


def _after_a_pause(contenders: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(_ROUNDS_BY_PAUSE[2]):
        for name, contender in contenders.items():
            time.sleep(2)
            start = time.perf_counter()
            contender()
            times[name].append((time.perf_counter() - start) * 1000)
    return {name: statistics.median(samples) for name, samples in times.items()}


def _conversations(home: Path) -> list[Figure]:
    me = psutil.Process()

    def held() -> int:
        return me.num_fds() + me.num_threads() + len(me.children(recursive=True))

    _clone(home / "project")
    _tool_call(first := _session("first", home), "true")
    first.close("")
    time.sleep(2)
    before, own = held(), me.memory_info().rss
    sessions = [_session(str(number), home) for number in range(_CONVERSATIONS)]
    with ThreadPoolExecutor(_CONVERSATIONS) as pool:
        list(pool.map(lambda each: _tool_call(each, "true"), sessions))
        time.sleep(3)
        total = sum(each.memory_info().rss for each in (me, *me.children(recursive=True)))
        list(pool.map(lambda each: _tool_call(each, "setsid sleep 300 &"), sessions))
        started = me.children(recursive=True)
        list(pool.map(lambda each: each.close(""), sessions))
    orphans = psutil.wait_procs(started, 5)[1]
    time.sleep(2)
    left, idle = held() - before + len(orphans), (total - own) / _CONVERSATIONS / 1e6
    return [
        Figure("An idle sandbox", "MB", idle, target="under 20", met=idle < 20),
        Figure(
            "Processes, threads and descriptors left by 20 conversations", "", left, target="0", met=left == 0
        ),
    ]
