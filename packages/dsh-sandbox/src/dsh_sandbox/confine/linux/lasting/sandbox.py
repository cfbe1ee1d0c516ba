"""One bubblewrap that runs the job server, and the thread that watches over it."""

import glob
import os
import select
import socket
import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import replace

from ....errors import Unavailable
from ....streams import ShouldStop, Stop
from ...backend import Command, Ending
from ...network import clients
from ...network.live import LiveNetwork
from ...network.routes import Router
from ...policy import Network, Policy, known_paths
from ...policy.paths import within
from .. import launch, mounts, remount, verify
from ..features import Features
from ..mounts import Kind, Mount
from ..process import LinuxProcess
from . import renewal
from .job import Job
from .keepers import Keepers
from .standby import Standby

_ANSWER_SECONDS = 20
_CENSUS_MILLISECONDS = 250


class LastingLinuxSandbox:
    """Any thread may use it, but only one at a time may renew it."""

    def __init__(self, policy: Policy, features: Features, on_loss: Callable[[], None]) -> None:
        self._policy, self._features, self._on_loss = policy, features, on_loss
        self._asking, self._closing = threading.Lock(), threading.Lock()
        self.cause_of_end: str | None = None
        self._control, inner = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._control.settimeout(_ANSWER_SECONDS)
        self._network = LiveNetwork(self._make_socket)
        self._keepers = Keepers(self._start_keeper)
        needed = self._mounts(policy)
        self._applied = renewal.wanted_mounts(policy, needed)
        roots = {m.path for m in needed if m.kind in (Kind.BIND, Kind.OVERLAY)} - self._applied.keys()
        self._roots = {path: renewal.inode(path) for path in roots}
        self._standby = Standby(lambda: self._process.first_pid, self.is_busy)
        started: Future[None] = Future()
        # The sandbox dies with the thread that starts it.
        self._keeper = threading.Thread(
            target=self._keep, args=(inner, needed, started), name="dsh-sandbox-keeper", daemon=True
        )
        self._keeper.start()
        try:
            started.result()
            self._update_network(policy.network)
        except BaseException:
            self.close()
            raise

    @property
    def ports_in_use(self) -> Sequence[int]:
        return self._network.ports_in_use

    def spawn(self, command: Command, should_stop: ShouldStop = lambda: None) -> Job:
        job = Job(self._keepers, should_stop, self._ending)
        job.start(command, self.variables_of(command))
        return job

    def variables_of(self, command: Command) -> dict[str, str]:
        standing = clients.variables(self._policy.network.domains, dict(self._policy.variables))
        chosen = standing | {"PWD": command.cwd, known_paths.INSIDE_VARIABLE: "1"} | dict(command.env)
        return {name: value for name, value in chosen.items() if name not in command.unset}

    def ping(self) -> None:
        self._ask(b"!")

    def is_busy(self) -> bool:
        with suppress(Unavailable):
            return self._ask(b"?")[0]
        return False

    def pause(self, jobs: int) -> bool:
        return self._standby.pause(jobs)

    def resume(self) -> None:
        self._standby.resume()

    def has_lost_a_mount(self) -> bool:
        mounted = verify.mount_points(self._process.first_pid)
        return bool(renewal.lost(self._applied, mounted)) or bool(self._replaced_roots(mounted))

    def refresh(self) -> None:
        self._remount([renewal.Step(remount.REFRESH, self._policy.workspace)])

    def open_files(self) -> list[tuple[str, os.stat_result]]:
        processes, found = f"/proc/{self._process.first_pid}/root/proc/[0-9]*", []
        for link in (*glob.glob(f"{processes}/fd/*"), *glob.glob(f"{processes}/cwd")):
            with suppress(OSError):
                if within(path := os.readlink(link), self._policy.workspace):
                    found.append((path, os.stat(link)))
        return found

    def renew(self, policy: Policy) -> None:
        wanted = renewal.wanted_mounts(policy, self._mounts(policy))
        mounted = verify.mount_points(self._process.first_pid)
        if gone := self._replaced_roots(mounted):
            raise Unavailable(f"{min(gone)} was moved or replaced.", "Try again.")
        steps = renewal.steps(self._applied, wanted, mounted)
        self._remount(renewal.on_an_overlay(steps, policy.workspace) if policy.overlay else steps, wanted)
        self._policy, self._applied = policy, wanted
        self._update_network(policy.network)

    def close(self) -> None:
        self._end("it was closed")
        if threading.current_thread() is not self._keeper:
            self._keeper.join()
        with self._closing:
            self._standby.resume()
            self._keepers.close()
            self._network.close()
            self._control.close()

    def _replaced_roots(self, mounted: Collection[str]) -> list[str]:
        return [
            path for path, was in self._roots.items() if path not in mounted or renewal.inode(path) != was
        ]

    def _update_network(self, network: Network) -> None:
        router = Router(network.domains, network.operator_domains, dict(network.upstream))
        self._network.update(router, network.ports)

    def _mounts(self, policy: Policy) -> list[Mount]:
        sockets = () if self._features.landlock else mounts.host_sockets()
        return mounts.mounts_for(policy.files, programs=launch.python_needs(), sockets=sockets)

    def _remount(
        self, steps: Sequence[renewal.Step], wanted: dict[str, renewal.Wanted] | None = None
    ) -> None:
        for path, cause in remount.apply(self._process.first_pid, steps).items():
            if wanted is None or path in self._roots or (path in wanted and wanted[path].protects):
                fix = "A lasting sandbox needs Linux 5.12 or later. Try again."
                raise Unavailable(f"{path} could not be protected: {cause}.", fix)

    def _keep(self, control: socket.socket, needed: Sequence[Mount], started: "Future[None]") -> None:
        # The server gets no variables and no proxy: each command brings its own.
        bare = replace(self._policy, network=Network(), variables=())
        self._process = LinuxProcess(bare, self._features, lambda: None)
        with closing(self._process):
            try:
                with control:
                    server = Command(launch.python_running("lasting/server.py"), "/", stdin=control.fileno())
                    self._process.start(server, needed)
                table = os.open(f"/proc/{self._process.first_pid}/mountinfo", os.O_RDONLY)
            except BaseException as error:  # noqa: BLE001 - the thread that waits raises it
                started.set_exception(error)
                return
            started.set_result(None)
            try:
                self._watch(table)
            finally:
                os.close(table)
                self._end("it was killed")

    def _watch(self, mount_table: int) -> None:
        events = select.poll()
        events.register(mount_table, select.POLLPRI)
        events.register(self._control, select.POLLHUP)
        # The kernel itself limits the processes of every user but root.
        tick = _CENSUS_MILLISECONDS if os.getuid() == 0 else None
        while self._control.fileno() not in (happened := dict(events.poll(tick))):
            if happened:
                self._on_loss()
            if self._process.has_too_many():
                self._end(
                    f"it had over {self._policy.limits.processes} processes (the setting max_processes)"
                )

    def _end(self, cause: str) -> None:
        """The keeper sees the hang-up, and kills the sandbox."""
        with self._closing, suppress(OSError):
            self.cause_of_end = self.cause_of_end or cause
            self._control.shutdown(socket.SHUT_RDWR)

    def _ask(self, request: bytes, descriptors: Sequence[int] = ()) -> tuple[bool, list[int]]:
        answer, received = b"", list[int]()
        with self._asking, suppress(OSError):
            socket.send_fds(self._control, [request], descriptors)
            answer, received, _, _ = socket.recv_fds(self._control, 1, 1)
        for descriptor in received:
            os.set_inheritable(descriptor, False)
        if not answer:
            self._end("it stopped answering")
            raise Unavailable(f"The sandbox has ended: {self.cause_of_end}.", "Try again, in a new one.")
        return answer == b"y", received

    def _start_keeper(self, jobs: int) -> None:
        if not self._ask(b"K", [jobs])[0]:
            raise Unavailable("The sandbox can start no more processes.", "Wait for its jobs to end.")

    def _make_socket(self, family: int) -> socket.socket:
        """A socket stays in the network where it was made, whoever holds it."""
        with suppress(Unavailable):
            for descriptor in self._ask(b"6" if family == socket.AF_INET6 else b"4")[1]:
                return socket.socket(fileno=descriptor)
        raise ConnectionRefusedError

    def _ending(self, exit_code: int, stop: Stop | None) -> Ending:
        refusals = self._network.take_refusals()
        return Ending(exit_code, stop, refusals.hosts, refusals.connection_limit, tuple(refusals.contacted))
