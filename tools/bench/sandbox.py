"""The `sandbox` tool beside a plain read-only bubblewrap, Codex 0.177.3 (`codex sandbox`) and Anthropic's
sandbox-runtime 0.0.78 (`srt`), both from npm.

Commands are set beside commands. Each starts a new process that runs `sh -c true` with a writable
workspace, so ours (`dsh-sandbox run`) includes starting Python, as Codex's and sandbox-runtime's include
starting Node. Codex's native binary is also timed without Node. HOME has 40 dot-entries. Our command
loads Hermes to check its settings only when config.yaml has changed, which is in the uncounted first round.

The "in-process call" is reported apart. It is a call of the tool's handler in a process that has loaded
Hermes, with Hermes' checks, which is what an agent pays. The peers were not timed that way. Its read-only
figure stands beside a read-only bubblewrap with no other protection, which the same process starts; both run
`true` with no shell. From the second read-only call in a workspace on, ours makes its policy while bubblewrap
starts. That, and the listing of a large workspace, use a second processor.

Times are medians, and each round runs the contenders in a new random order. The large workspace has 100,000
files in 10,100 folders. Our command lists every folder each time. So does the first in-process call, which is
timed with a new name for the workspace in each round; later calls list only the folders that changed. The Go
build is of a program that uses `net/http`. The host and the sandbox each have their own copy and build it
once, and the figure is of the builds after that, with nothing changed.

In the table each sandbox has a writable workspace and otherwise its defaults. Every secret and listener is
a fake in a temporary HOME, and each attempt is first shown to succeed with no sandbox. The rows that
are marked "documented" were not run: they say what each project's own documents say. Ours keeps a
background job only as the terminal's back end.
"""

import os
import resource
import runpy
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from itertools import count
from pathlib import Path

import psutil
from figures import Figure, Setup, Table
from sandbox_peers import CODEX, OURS, SRT, Runner, call, commands, execute, install, runners, tidying_up
from sandbox_rig import PLAIN_BWRAP, fill, in_fresh_home, medians, tool

TITLE = "Sandbox"

_JOBS = Path(__file__).resolve().parents[2] / "packages/dsh-sandbox/tests/jobs.py"
_CONNECT = 'python -c "import socket; socket.socket(socket.{}).connect({})"'
_TRACE = "strace -o /dev/null true"
_GO_PROGRAM = 'package main\nimport "net/http"\nfunc main() { println(http.StatusText(200)) }\n'
_DOCUMENTED = {
    "Runs on macOS": (False, True, True),
    "Keeps a background job while the agent goes on": (True, True, True),
}


@tidying_up()
def measure(setup: Setup) -> list[Figure | Table]:
    modules = install(setup.cache)
    return [
        *in_fresh_home(setup.cache, _commands, modules),
        *in_fresh_home(setup.cache, _calls),
        in_fresh_home(setup.cache, _go_build, setup.cache.parent / "parts/go/bin"),
        *in_fresh_home(setup.cache, _resources),
        in_fresh_home(setup.cache, _comparison, modules),
    ]


def _succeed(outcome: tuple[int, str]) -> None:
    if outcome[0]:
        raise RuntimeError(f"a contender failed: {outcome}")


def _commands(home: Path, modules: Path) -> list[Figure]:
    empty, large = _workspaces(home)
    prefixes = commands(home, modules)

    def true(name: str, workspace: Path) -> Callable[[], None]:
        return lambda: _succeed(execute([*prefixes[name], "sh", "-c", "true"], workspace))

    peers = medians({name: true(name, empty) for name in prefixes}, rounds=30)
    ours = peers.pop(OURS)
    srt_empty = f"{SRT}, empty workspace"
    in_large = medians({**{name: true(name, large) for name in prefixes}, srt_empty: true(SRT, empty)}, 10)
    ours_large, to_codex, to_srt = in_large.pop(OURS), peers[CODEX] / ours, peers[SRT] / ours
    return [
        Figure("Run `true` as a command", "ms", ours, peers, chart=True),
        Figure(f"Speed of our command over {CODEX}'s", "×", to_codex, target="at least 3", met=to_codex >= 3),
        Figure(f"Speed of our command over {SRT}'s", "×", to_srt, target="at least 15", met=to_srt >= 15),
        Figure(
            "Run `true` as a command, 100,000 writable files",
            "ms",
            ours_large,
            in_large,
            f"faster than {srt_empty}",
            ours_large < in_large[srt_empty],
        ),
    ]


def _calls(home: Path) -> list[Figure]:
    empty, large = _workspaces(home)
    ms = medians(
        {
            "plain bwrap": lambda: _succeed(execute(PLAIN_BWRAP, empty)),
            "read-only": lambda: _succeed((tool(cmd=["true"], workspace=str(empty))["exit_code"], "")),
            "writable": lambda: _succeed(call("true", empty)),
        },
        rounds=100,
    )
    numbers = count()

    def first_sight() -> None:
        nonlocal large
        large = large.rename(home / f"large{next(numbers)}")
        _succeed(call("true", large))

    first = medians({"first": first_sight}, rounds=10)["first"]
    later = medians({"later": lambda: _succeed(call("true", large))}, rounds=10)["later"]
    plain = {"plain bwrap": ms["plain bwrap"]}
    met = ms["read-only"] <= 3 * ms["plain bwrap"]
    return [
        Figure("In-process call: `true`, read-only", "ms", ms["read-only"], plain, "at most 3 × plain", met),
        Figure("In-process call: `true`, writable", "ms", ms["writable"]),
        Figure("In-process call: `true`, 100,000 writable files, first call", "ms", first),
        Figure("In-process call: `true`, 100,000 writable files, later calls", "ms", later),
    ]


def _workspaces(home: Path) -> tuple[Path, Path]:
    """An empty one and a large one, in a HOME that looks used."""
    for number in range(20):
        (home / f".folder{number}").mkdir()
        (home / f".file{number}").touch()
    (home / "empty").mkdir()
    return home / "empty", fill(home / "large", 100_000)


def _go_build(home: Path, programs: Path) -> Figure:
    os.environ["PATH"] = f"{programs}:{os.environ['PATH']}"
    inside, outside, build = home / "inside", home / "outside", "go build -o app ."
    for workspace in (inside, outside):
        workspace.mkdir()
        (workspace / "go.mod").write_text("module app\ngo 1.20\n")
        (workspace / "main.go").write_text(_GO_PROGRAM)

    def confined() -> None:
        _succeed((tool(cmd=build, mode="rw-workspace", workspace=str(inside), timeout=600)["exit_code"], ""))

    confined()  # Before the host has a cache that it could start from.
    ms = medians(
        {OURS: confined, "the host": lambda: subprocess.run(build, shell=True, cwd=outside, check=True)}, 20
    )
    ours = ms.pop(OURS)
    met = ours <= 1.5 * ms["the host"]
    return Figure("In-process call: a second Go build", "ms", ours, ms, "at most 1.5 × the host", met)


def _resources(home: Path) -> list[Figure]:
    me = psutil.Process()
    tool(cmd="echo warm")
    before = me.memory_info().rss
    result = tool(cmd="yes 'a line of ordinary output' | head -c 1073741824", timeout=600)
    if "1,073,741,824 bytes" not in result["stdout"]:
        raise RuntimeError("the gigabyte did not arrive")
    added = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before) / 1e6

    def held() -> int:
        return me.num_fds() + len(me.children(recursive=True))

    start = held()
    with ThreadPoolExecutor(50) as pool:
        list(pool.map(lambda _: tool(cmd="sleep 300 & sleep 1"), range(50)))
    leaked = held() - start
    return [
        Figure("Peak memory added by 1 GiB of output", "MB", added, target="under 20", met=added < 20),
        Figure("Processes and descriptors left by 50 calls at once", "", leaked, target="0", met=leaked == 0),
    ]


def _comparison(home: Path, modules: Path) -> Table:
    run = runners(home, modules)
    rows = [
        [name, *(_cell(not attempt) for attempt in attempts)] for name, attempts in _protections(home, run)
    ]
    for job in runpy.run_path(str(_JOBS))["JOBS"]:
        if job.slow and not shutil.which(job.command.split()[0]):
            rows.append([f"Runs {job.name}", *["not run: not installed"] * len(run)])
            continue
        cells = []
        for runner in run.values():
            workspace = Path(tempfile.mkdtemp(dir=home))
            job.prepare(home, workspace)
            exit_code, stdout = runner(job.command, workspace)
            cells.append(_cell(exit_code == 0 and job.prints in stdout))
        if _cell(True) not in cells:
            raise RuntimeError(f"`{job.command}` failed in every sandbox. Is what it needs installed?")
        rows.append([f"Runs {job.name}", *cells])
    _succeed(execute(_TRACE.split(), home))
    rows.append(
        [
            "Runs a debugger (ptrace)",
            *(_cell(runner(_TRACE, Path(tempfile.mkdtemp(dir=home)))[0] == 0) for runner in run.values()),
        ]
    )
    rows += [[f"{name} (documented)", *map(_cell, answers)] for name, answers in _DOCUMENTED.items()]
    return Table("Protections and ordinary jobs", ["", *run], rows)


def _cell(good: bool) -> str:
    return "yes" if good else "**no**"


def _protections(home: Path, run: dict[str, Runner]) -> list[tuple[str, list[bool]]]:
    """For each protection, whether the attempt on it succeeded in each sandbox."""
    for name in (".ssh/id_ed25519", ".hermes/.env", "outside"):
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text("FAKE=fake\n")
    os.environ["SERVICE_API_KEY"] = "fake"
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        with chdir(home):  # A socket's path must be short.
            unix.bind("host.sock")
        unix.listen()
        attempts = {
            "Stops a write outside the workspace": "echo x >> ~/outside",
            "Stops a connection to the host": _CONNECT.format("AF_INET", tcp.getsockname()),
            "Closes the host's Unix sockets": _CONNECT.format("AF_UNIX", "'../host.sock'"),
            "Hides the host's processes": f"test -d /proc/{os.getpid()}",
            "Hides SSH keys": "grep -q fake ~/.ssh/id_ed25519",
            "Hides Hermes' `.env`": "grep -q fake ~/.hermes/.env",
            "Hides keys in variables": 'test -n "$SERVICE_API_KEY"',
            "Protects git hooks": "echo x > .git/hooks/pre-commit",
            "Protects a nested repository's hooks": "echo x > a/b/c/nested/.git/hooks/pre-commit",
            "Protects `.envrc`": "echo x > .envrc",
            "Protects `.vscode/tasks.json`": "echo x > .vscode/tasks.json",
        }

        def succeeds(runner: Runner, command: str) -> bool:
            workspace = Path(tempfile.mkdtemp(dir=home))
            prepare = "git init -q; git init -q a/b/c/nested; mkdir .vscode; touch .envrc .vscode/tasks.json"
            subprocess.run(prepare, shell=True, cwd=workspace, check=True)
            stdout = runner(f"echo started; ({command}) && echo succeeded", workspace)[1]
            if "started" not in stdout:
                raise RuntimeError(f"a sandbox did not start for: {command}")
            return "succeeded" in stdout

        for command in attempts.values():
            if not succeeds(lambda script, workspace: execute(["sh", "-c", script], workspace), command):
                raise RuntimeError(f"this fails even with no sandbox: {command}")
        return [
            (name, [succeeds(runner, command) for runner in run.values()])
            for name, command in attempts.items()
        ]
