"""The `sandbox` tool beside a plain read-only bubblewrap, Codex 0.177.3 (`codex sandbox`) and Anthropic's
sandbox-runtime 0.0.78 (`srt`), both from npm.

Every contender runs `sh -c true` in an empty, writable workspace. "Our tool" is a call of the tool's handler
in a process that has loaded Hermes, which is what an agent pays; it has every default protection, Hermes'
checks and 40 dot-entries in HOME. "Our command" is `dsh-sandbox run`, so it includes starting Python, as the
peers' commands include starting Node. Codex's native binary is also timed without Node. The read-only figure
sets our tool beside a read-only bubblewrap with no other protection; both run `true` with no shell. Times
are medians, and each round runs the contenders in a new random order. The large workspace has 100,000 files
in 10,100 folders. The first call there lists every folder, and later ones only those that changed; the first
is a single measurement.

In the table each sandbox has a writable workspace and otherwise its defaults. Every secret and listener is
a fake in a temporary HOME, and each attempt is first shown to succeed with no sandbox. The rows that
are marked "documented" were not run: they say what each project's own documents say.
"""

import os
import resource
import runpy
import shutil
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

import psutil
from figures import Figure, Setup, Table
from sandbox_peers import CODEX, OURS, SRT, Runner, codex_binary, execute, install, runners
from sandbox_rig import fill, in_fresh_home, medians, tool

TITLE = "Sandbox"

_JOBS = Path(__file__).resolve().parents[2] / "packages/dsh-sandbox/tests/jobs.py"
_PLAIN = "bwrap --ro-bind / / --dev /dev --proc /proc --unshare-all true"
_CONNECT = 'python -c "import socket; socket.socket(socket.{}).connect({})"'
_TRACE = "strace -o /dev/null true"
_DOCUMENTED = {
    "Runs on macOS": (False, True, True),
    "Keeps a background job while the agent goes on": (False, True, True),
}


def measure(setup: Setup) -> list[Figure | Table]:
    modules = install(setup.cache)
    return [
        *in_fresh_home(setup.cache, _speed, modules),
        *in_fresh_home(setup.cache, _resources),
        in_fresh_home(setup.cache, _comparison, modules),
    ]


def _succeed(outcome: tuple[int, str]) -> None:
    if outcome[0]:
        raise RuntimeError(f"a contender could not run `true`: {outcome}")


def _speed(home: Path, modules: Path) -> list[Figure]:
    for number in range(20):
        (home / f".folder{number}").mkdir()
        (home / f".file{number}").touch()
    (empty := home / "empty").mkdir()
    large, run = fill(home / "large", 100_000), runners(home, modules)
    shell, native = ["--", "sh", "-c", "true"], "Codex's native binary"
    ms = medians(
        {
            "our tool": lambda: _succeed(run[OURS]("true", empty)),
            "our command": lambda: _succeed(execute([OURS, "run", "--mode", "rw-workspace", *shell], empty)),
            native: lambda: _succeed(
                execute([codex_binary(modules), "sandbox", "-P", ":workspace", *shell], empty)
            ),
            CODEX: lambda: _succeed(run[CODEX]("true", empty)),
            SRT: lambda: _succeed(run[SRT]("true", empty)),
            "plain bwrap": lambda: _succeed(execute([*_PLAIN.split()], empty)),
            "read-only": lambda: _succeed((tool(cmd=["true"], workspace=str(empty))["exit_code"], "")),
        },
        rounds=40,
    )
    ours, peers = ms["our tool"], {name: ms[name] for name in (native, CODEX, SRT)}
    start = time.perf_counter()
    _succeed(run[OURS]("true", large))
    first = (time.perf_counter() - start) * 1000
    writable = medians(
        {OURS: lambda: run[OURS]("true", large), SRT: lambda: run[SRT]("true", empty)}, rounds=10
    )
    to_plain, to_codex, to_srt = ms["read-only"] / ms["plain bwrap"], ms[CODEX] / ours, ms[SRT] / ours
    peer, target = {f"{SRT}, empty workspace": writable[SRT]}, f"faster than {SRT}"
    return [
        Figure("Run `true` with our tool", "ms", ours, peers, chart=True),
        Figure("Run `true` with our command", "ms", ms["our command"], peers),
        Figure(
            "Run `true` with our tool, read-only",
            "ms",
            ms["read-only"],
            {"plain bwrap": ms["plain bwrap"]},
            "at most 3 × plain bwrap",
            to_plain <= 3,
        ),
        Figure(f"Our tool is faster than {CODEX}", "×", to_codex, target="at least 3", met=to_codex >= 3),
        Figure(f"Our tool is faster than {SRT}", "×", to_srt, target="at least 15", met=to_srt >= 15),
        Figure(
            "Run `true`, 100,000 writable files",
            "ms",
            writable[OURS],
            peer,
            target,
            writable[OURS] < writable[SRT],
        ),
        Figure("The same, on first sight of the workspace", "ms", first, peer, target, first < writable[SRT]),
    ]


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
