"""Where Hermes runs. A backend only says how to get a shell there; the rest is shared."""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


class Backend(Protocol):
    def shell(self, ports: Sequence[int] = ()) -> list[str]:
        """A command that runs `sh -s` there, with these loopback ports of ours reachable from it."""
        ...

    def port_there(self, port: int) -> int:
        """The loopback port there that leads to this one of ours."""
        return port


@dataclass(frozen=True, slots=True)
class Local(Backend):
    bin: Path = Path(sys.executable).parent
    """The folder that holds `hermes`."""

    def shell(self, ports: Sequence[int] = ()) -> list[str]:
        return ["env", f"PATH={self.bin}{os.pathsep}{os.environ['PATH']}", "sh", "-s"]


@dataclass(frozen=True, slots=True)
class Docker(Backend):
    """The container must use the host's network, which makes our loopback its own."""

    container: str
    program: str = "docker"

    def shell(self, ports: Sequence[int] = ()) -> list[str]:
        return [self.program, "exec", "-i", "--", self.container, "sh", "-s"]


@dataclass(frozen=True, slots=True)
class Ssh(Backend):
    host: str
    options: tuple[str, ...] = ()
    then: Docker | None = None

    def shell(self, ports: Sequence[int] = ()) -> list[str]:
        forwards = [f"-R127.0.0.1:{self.port_there(port)}:127.0.0.1:{port}" for port in ports]
        options = ["-T", "-oBatchMode=yes", "-oExitOnForwardFailure=yes", "-oConnectTimeout=15"]
        there = shlex.join(self.then.shell() if self.then else ["sh", "-s"])
        return ["ssh", *self.options, *options, *forwards, "--", self.host, there]

    def port_there(self, port: int) -> int:
        # Below the range that systems hand out, so it is very likely free, even if "there" is here.
        return 10_000 + port % 20_000


class BackendError(Exception):
    """A command could not be run where Hermes runs."""


def run_script(backend: Backend, script: str) -> str:
    """Run a shell script there and return what it printed. It travels on stdin, not in an argument."""
    command = backend.shell()
    try:
        done = subprocess.run(command, input=script.encode(), capture_output=True, timeout=120, check=False)
    except (OSError, subprocess.TimeoutExpired) as failure:
        raise BackendError(f"`{shlex.join(command)}` did not run: {failure}") from None
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip()
        raise BackendError(f"`{shlex.join(command)}` ended with {done.returncode}: {reason}")
    return done.stdout.decode(errors="replace")
