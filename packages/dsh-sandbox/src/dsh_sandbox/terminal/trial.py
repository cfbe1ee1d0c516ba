"""Try a lasting sandbox on a made-up project, for `doctor`."""

import os
import tempfile
from pathlib import Path

from ..confine.request import Machine
from ..errors import Unavailable
from ..settings import Settings
from ..streams import stopper
from .boundary import boundary_of, place_of
from .session import Session
from .shell import Script


def try_a_session(machine: Machine) -> None:
    """Raises SandboxError unless a job lasts, and a protection is renewed."""
    with tempfile.TemporaryDirectory(prefix="dsh-doctor-", dir="/tmp") as folder:
        settings, project = Settings(caches=False, hide=("hidden",)), os.path.realpath(folder)
        session = Session("doctor", boundary_of(place_of(project, machine, settings), "", machine, settings))
        output = bytearray()
        try:
            for script in ("sleep 60 & export JOB=$!", "kill $JOB && echo lasted; cat hidden"):
                Path(project, "draft").write_text("made-up text")
                Path(project, "draft").replace(Path(project, "hidden"))
                with session.step():
                    session.run_script(
                        Script(script, project), stopper(20, lambda: False), output.extend, len
                    )
        finally:
            session.close("the trial is over")
    if b"lasted" not in output or b"made-up" in output:
        raise Unavailable("A lasting sandbox does not work here.", "It needs Linux 5.12 or later, and bash.")
