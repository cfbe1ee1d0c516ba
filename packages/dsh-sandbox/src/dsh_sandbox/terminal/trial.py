"""Try a lasting sandbox on a made-up project, for `doctor`."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..confine.folders import remove
from ..confine.request import Machine
from ..errors import Unavailable
from ..settings import Settings
from ..streams import stopper
from .boundary import boundary_of, place_of
from .session import Session
from .shell import Script

_FIX = "It needs Linux 5.12 or later, and bash."


def try_a_session(machine: Machine) -> None:
    """Raises SandboxError unless a job lasts, and a protection is renewed."""
    with _session(machine, Settings(caches=False, hide=("hidden",))) as session:
        _save_then_run(session, "hidden", "made-up text", "sleep 60 & export JOB=$!")
        said = _save_then_run(session, "hidden", "made-up text", "kill $JOB && echo lasted; cat hidden")
    if "lasted" not in said or "made-up" in said:
        raise Unavailable("A lasting sandbox does not work here.", _FIX)


def try_holding(machine: Machine) -> None:
    """Raises SandboxError unless a change is held, and a save of the user's is seen."""
    # The layers go where real ones would, since not every file system can hold them.
    profile = Path(tempfile.mkdtemp(prefix="dsh-doctor-", dir=machine.hermes_homes[0]))
    apart = replace(machine, hermes_homes=(str(profile), *machine.hermes_homes))
    try:
        with _session(apart, Settings(caches=False, hold=True)) as session:
            _save_then_run(session, "saved", "old", "cp saved made")
            said = _save_then_run(session, "saved", "new", "cat saved made")
            on_the_host = os.listdir(session.boundary.place.project)
    finally:
        remove(profile)
    if (said, on_the_host) != ("newold", ["saved"]):
        raise Unavailable(
            "An overlay does not hold changes here.", "Move HERMES_HOME to a local file system."
        )


@contextmanager
def _session(machine: Machine, settings: Settings) -> Iterator[Session]:
    with tempfile.TemporaryDirectory(prefix="dsh-doctor-", dir="/tmp") as folder:
        session = Session(
            "doctor", boundary_of(place_of(folder, machine, settings), "doctor", machine, settings)
        )
        try:
            yield session
        finally:
            session.close("the trial is over")


def _save_then_run(session: Session, name: str, text: str, script: str) -> str:
    project, output = session.boundary.place.project, bytearray()
    Path(project, "draft").write_text(text)
    Path(project, "draft").replace(Path(project, name))
    with session.step():
        session.run_script(Script(script, project), stopper(20, lambda: False), output.extend, len)
    return output.decode(errors="replace")
