"""Test the sandbox on this machine, against files and listeners that are made for the purpose."""

import os
import socket
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import Unavailable
from ..settings import Settings
from . import run
from .backend import Streams
from .linux import features
from .request import Machine, Mode, Request

# Prints the name of each check, and whether it passed.
_PROBE = """
import ctypes, os, socket, sys
port, unix_path, secret, hook, outside, host_namespace = sys.argv[1:]

def fails(action, *arguments):
    try:
        action(*arguments)
    except OSError:
        return True
    return False

with open("/proc/self/status") as lines:
    status = dict(line.split(":", 1) for line in lines)
checks = {
    "read-only root": bool(os.statvfs("/").f_flag & os.ST_RDONLY) and fails(open, outside, "a"),
    "writable workspace": not fails(open, "made", "w"),
    "git hooks read-only": fails(open, hook, "w"),
    "secrets hidden": not os.path.exists(secret),
    "environment filtered": "PROBE_API_KEY" not in os.environ,
    "no network": fails(socket.socket().connect, ("127.0.0.1", int(port))),
    "host Unix sockets closed": fails(socket.socket(socket.AF_UNIX).connect, unix_path),
    "host processes hidden": os.readlink("/proc/self/ns/pid") != host_namespace,
    "no capabilities": int(status["CapEff"], 16) == 0,
    "no nested user namespaces": ctypes.CDLL(None).unshare(0x10000000) != 0,
    "system calls filtered": int(status["Seccomp"]) == 2,
}
for name, passed in checks.items():
    print(name, passed, sep="=")
"""
# A partial sandbox may lack these; it must pass all the others.
_EXTRAS = ("no nested user namespaces", "system calls filtered")


@dataclass(frozen=True, slots=True)
class Report:
    version: str
    verified: Sequence[str]
    missing: Sequence[str]

    @property
    def enforcement(self) -> str:
        return "partial" if self.missing else "full"


def check(machine: Machine) -> Report:
    """Raises SANDBOX_UNAVAILABLE if the sandbox does not start, or fails a basic check."""
    found = features.find(machine.environ.get("PATH", os.defpath))
    with (
        tempfile.TemporaryDirectory(prefix="dsh-check-", dir="/tmp") as folder,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(socket.AF_UNIX) as unix,
    ):
        home = Path(folder).resolve()
        workspace, secret, outside = home / "project", home / ".secret", home / "outside"
        (workspace / ".git/hooks").mkdir(parents=True)
        secret.touch()
        outside.touch()
        unix.bind(unix_path := str(workspace / "socket"))
        unix.listen()
        bait = [
            tcp.getsockname()[1],
            unix_path,
            secret,
            ".git/hooks/pre-commit",
            outside,
            os.readlink("/proc/self/ns/pid"),
        ]
        python = os.path.realpath(sys.executable)
        request = Request(
            (python, "-I", "-S", "-c", _PROBE, *map(str, bait)), str(workspace), str(workspace), Mode.WRITE
        )
        baited = replace(
            machine,
            environ={**machine.environ, "PROBE_API_KEY": "bait"},
            homes=(str(home), *machine.homes),
            hermes_homes=(str(home / "state"),),
        )
        settings = Settings(expose=(python, os.path.join(sys.base_prefix, "lib")), caches=False)
        stdout, stderr = bytearray(), bytearray()
        outcome = run.execute(request, baited, settings, Streams(stdout.extend, stderr.extend))
    if outcome.exit_code or not stdout:
        raise Unavailable(
            f"The probe failed: {stderr.decode(errors='replace')[-400:]}", "Reinstall bubblewrap."
        )
    checks = dict(line.split("=") for line in stdout.decode().splitlines())
    verified = [name for name, passed in checks.items() if passed == "True"]
    if broken := [name for name in checks if name not in (*verified, *_EXTRAS)]:
        raise Unavailable(f"{found.bwrap} fails these checks: {', '.join(broken)}.", "Reinstall bubblewrap.")
    return Report(found.version, verified, found.missing())
