"""A real project's tests in a lasting sandbox, with the setting `hold` and without it.

Each figure is a whole step as the confined terminal takes it, so it includes showing the latest files and
recording what changed. Each sandbox has its own copy of the project, as a git checkout. In a first run, the
project's bytecode is written anew. Times are medians of rounds in random order.
"""

import shutil
import subprocess
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from figures import Figure, Setup, Table
from rename_projects import PROJECTS, environment, fetched
from sandbox_rig import in_fresh_home, medians

from dsh_sandbox import Machine, Settings
from dsh_sandbox.streams import stopper
from dsh_sandbox.terminal.boundary import boundary_of, place_of
from dsh_sandbox.terminal.session import Session
from dsh_sandbox.terminal.shell import Script

TITLE = "Holding changes"

_PROJECT = PROJECTS[0]
_ROUNDS = 9
_RUNS = {
    "first run": "find . -name '*.pyc' -delete; {python} -m pytest -q",
    "later run": "{python} -m pytest -q",
}


def measure(setup: Setup) -> list[Figure | Table]:
    python = Path(environment(setup.cache)["VIRTUAL_ENV"], "bin/python")
    return in_fresh_home(setup.cache, _measure, fetched(_PROJECT, setup.cache), python)


def _session(home: Path, source: Path, name: str, settings: Settings) -> Session:
    folder = shutil.copytree(source, home / name)
    (folder / ".gitignore").write_text("__pycache__/\n")
    (folder / "pytest.ini").touch()  # Or pytest would climb to this checkout's settings.
    commit = "git init -q && git add . && git -c user.name=Me -c user.email=me@example.com commit -qm start"
    subprocess.run(commit, shell=True, cwd=folder, check=True)
    machine = Machine.current([str(home / ".hermes")])
    return Session(name, boundary_of(place_of(str(folder), machine, settings), name, machine, settings))


def _step(session: Session, command: str) -> None:
    script, output = Script(command, session.boundary.place.project), bytearray()
    with session.step():
        finished = session.run_script(script, stopper(600, lambda: False), output.extend, output.extend)
    if finished.ending.exit_code:
        raise RuntimeError(output.decode()[-2000:])


def _measure(home: Path, source: Path, python: Path) -> list[Figure | Table]:
    figures: list[Figure | Table] = []
    with ExitStack() as cleanup:
        sessions = {
            name: _session(home, source, name, Settings(hold=name == "held")) for name in ("held", "not held")
        }
        for session in sessions.values():
            cleanup.callback(session.close, "the benchmark is over")
        for run, command in _RUNS.items():
            steps = {
                name: partial(_step, each, command.format(python=python)) for name, each in sessions.items()
            }
            times = medians(steps, _ROUNDS)
            added = (times["held"] / times["not held"] - 1) * 100
            figures += [
                Figure(
                    f"Tests of {_PROJECT.name}, {run}", "ms", times["held"], {"not held": times["not held"]}
                ),
                Figure(f"Added by holding, {run}", "%", added, target="under 20%", met=added < 20),
            ]
    return figures
