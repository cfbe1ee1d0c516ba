"""Start one bubblewrap, watch it, and leave nothing of it behind."""

import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

from ...errors import BadArguments, NoOverlay, SandboxError, Unavailable
from ...output import Capture
from ...streams import ShouldStop, Sink, Stop, pump, stopper
from ..backend import Command, Ending
from ..network.refusals import Refusals
from ..policy import Policy
from . import cache_mounts, launch, remount
from .features import Features, fix_for
from .mounts import Mount
from .verify import verify_mounts

_CENSUS_SECONDS = 0.05
_MAX_DESCRIPTORS = 253  # In one message, by the kernel.


class LinuxProcess:
    def __init__(self, policy: Policy, features: Features, should_stop: ShouldStop) -> None:
        self._policy, self._features, self._should_stop = policy, features, should_stop
        self._cleanup = ExitStack()
        self._first_pid: int | None = None
        self._stop: Stop | None = None
        self._refusals = Refusals()

    def start(
        self, command: Command, mounts: Sequence[Mount], confirm: Callable[[], None] = lambda: None
    ) -> None:
        """The command is let go only after its first process has reported in, and its mounts are checked."""
        mounts = cache_mounts.prepare(mounts, self._cleanup)
        channel, inner_channel = map(self._cleanup.enter_context, socket.socketpair())
        status, inner_status = map(self._cleanup.enter_context, socket.socketpair())
        with inner_channel, inner_status:
            process = launch.bubblewrap(
                self._policy, self._features, mounts, command, inner_channel.fileno(), inner_status.fileno()
            )
        self._bwrap = self._cleanup.enter_context(process)
        self._cleanup.callback(self._kill)
        assert process.stdout and process.stderr  # noqa: PT018
        self._stdout, self._stderr = process.stdout.fileno(), process.stderr.fileno()

        try:
            confirm()  # Before any wait, after which it would compete with bubblewrap's mounts.
        finally:
            self._await_first_pid(status)  # To end the sandbox by, too.
        if not self._stop and self._await_ready(channel) and self._first_pid:
            verify_mounts(self._policy, mounts, self._first_pid)
            # Where this fails, git's configuration stays read-only, as bubblewrap mounted it.
            links = [(remount.SYMLINK, each.path, each.link, False) for each in self._policy.config_copies]
            remount.apply(self._first_pid, links)
            channel.sendall(b"!")
        elif not self._stop:
            complaint = Capture(1000)
            pump({self._stderr: complaint.write}, stopper(5, lambda: False))
            raise _setup_error(complaint.last(600).strip(), command)

    @property
    def first_pid(self) -> int:
        assert self._first_pid
        return self._first_pid

    def has_too_many(self) -> bool:
        """The kernel exempts root from RLIMIT_NPROC, so the processes are counted from outside too."""
        with suppress(OSError):
            if most := self._policy.limits.processes:
                return sum(map(str.isdigit, os.listdir(f"/proc/{self._first_pid}/root/proc"))) > most
        return False

    def wait(self, stdout: Sink, stderr: Sink) -> Ending:
        with self._cleanup:
            if self._stop:
                return Ending(128 + signal.SIGKILL, self._stop)
            # The first process holds both pipes, so they end when the sandbox does.
            sinks = {self._stdout: stdout, self._stderr: stderr}
            if stop := pump(sinks, self._with_census()):
                self._kill()
                pump(sinks, stopper(5, lambda: False))
            exit_code = self._bwrap.wait()
        seen = self._refusals
        return Ending(exit_code, stop, seen.hosts, seen.connection_limit, tuple(seen.contacted))

    def close(self) -> None:
        self._cleanup.close()

    def _await_first_pid(self, status: socket.socket) -> None:
        report = bytearray()
        self._stop = pump({status.fileno(): report.extend}, self._should_stop, done=lambda: b"\n" in report)
        self._first_pid = _child_pid(report)

    def _await_ready(self, channel: socket.socket) -> bool:
        channel.settimeout(0.05)
        while not self._stop:
            with suppress(TimeoutError):
                word, descriptors, _, _ = socket.recv_fds(channel, 1, _MAX_DESCRIPTORS)
                for descriptor in descriptors:
                    os.set_inheritable(descriptor, False)
                if descriptors:
                    self._serve_proxy([socket.socket(fileno=each) for each in descriptors])
                return bool(word)
            self._stop = self._should_stop()
        return False

    def _serve_proxy(self, listeners: Sequence[socket.socket]) -> None:
        from ..network.proxy import Proxy
        from ..network.routes import Router

        network = self._policy.network
        router = Router(network.domains, network.operator_domains, dict(network.upstream))
        self._cleanup.enter_context(Proxy(listeners, router, self._refusals))

    def _with_census(self) -> ShouldStop:
        due = time.monotonic() + _CENSUS_SECONDS

        def should_stop_or_too_many() -> Stop | None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + _CENSUS_SECONDS
                if self.has_too_many():
                    return Stop.TOO_MANY_PROCESSES
            return self._should_stop()

        return should_stop_or_too_many

    def _kill(self) -> None:
        """Killing the first process ends all the others, and bubblewrap exits only after them."""
        if self._bwrap.poll() is not None:
            return
        with suppress(ProcessLookupError):
            if self._first_pid:
                os.kill(self._first_pid, signal.SIGKILL)
            else:
                os.killpg(self._bwrap.pid, signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):
            self._bwrap.wait(10)
        self._bwrap.kill()


def _child_pid(report: bytearray) -> int | None:
    try:
        return int(json.loads(report.split(b"\n")[0])["child-pid"])
    except (ValueError, KeyError):
        return None


def _setup_error(complaint: str, command: Command) -> SandboxError:
    if "Can't chdir" in complaint:
        return BadArguments(
            f"cwd must be a folder that the sandbox can see, and {command.cwd:.300} is missing, "
            "hidden or in a private temporary folder. Name a folder in the workspace.",
        )
    if "overlay" in complaint:
        return NoOverlay(
            f"No overlay could be mounted on the workspace: {complaint}",
            "A preview needs Linux 5.11 or later, a workspace with no other mount inside it, and HERMES_HOME "
            "on a local file system such as ext4, XFS or Btrfs.",
        )
    return Unavailable(
        f"bubblewrap could not set the sandbox up: {complaint or 'it says nothing.'}", fix_for(complaint)
    )
