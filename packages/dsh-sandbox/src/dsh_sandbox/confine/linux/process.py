"""Start a sandbox, watch it, and leave nothing of it behind."""

import ctypes
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..errors import SandboxError
from ..output import Capture
from ..settings import Settings
from ..streams import Sink, Stop, pump, stopper
from . import bwrap, environment, hiding, landlock, places, seccomp
from .policy import Plan
from .toolkit import Toolkit, cure_for, unavailable
from .verify import verify_mounts
from .view import Kind, Mount

_MFD_CLOEXEC = 1
_MAX_MOUNTS = 2500  # bubblewrap takes 9,000 arguments
_CENSUS_SECONDS = 0.05


@dataclass(frozen=True, slots=True)
class Streams:
    stdout: Sink
    stderr: Sink
    interrupted: Callable[[], bool] = lambda: False
    stdin: int | None = None
    """A pipe to read instead of the request's text."""


@dataclass(frozen=True, slots=True)
class Ending:
    exit_code: int
    stop: Stop | None = None


def launch(
    plan: Plan,
    toolkit: Toolkit,
    streams: Streams,
    overlay: bwrap.Overlay | None,
    serve_proxy: Callable[[socket.socket], None],
) -> Ending:
    """Run the plan's command. The calling thread must wait: the sandbox dies with it."""
    should_stop = stopper(plan.request.timeout, streams.interrupted)
    with ExitStack() as cleanup:
        channel, inner_channel = map(cleanup.enter_context, socket.socketpair())
        status, inner_status = map(cleanup.enter_context, socket.socketpair())
        process, mounts = _spawn(plan, toolkit, streams, overlay, inner_channel, inner_status)
        cleanup.enter_context(process)
        assert process.stdout and process.stderr  # noqa: PT018
        first_pid = None
        try:
            report = bytearray()
            stop = pump({status.fileno(): report.extend}, should_stop, done=lambda: b"\n" in report)
            first_pid = _child_pid(report)
            ready, stop = (False, stop) if stop else _await_ready(channel, should_stop, serve_proxy)
            if ready and first_pid:
                verify_mounts(plan, mounts, first_pid)
                channel.sendall(b"!")
                sinks = {process.stdout.fileno(): streams.stdout, process.stderr.fileno(): streams.stderr}
                # The first process holds both pipes, so they end when the sandbox does.
                stop = pump(sinks, _with_census(should_stop, first_pid, plan.settings))
                if stop:
                    _kill(process, first_pid)
                    pump(sinks, stopper(5, lambda: False))
                return Ending(process.wait(), stop)
            if stop:
                return Ending(128 + signal.SIGKILL, stop)
            complaint = Capture(1000)
            pump({process.stderr.fileno(): complaint.write}, stopper(5, lambda: False))
            raise _setup_error(complaint.last(600).strip(), plan)
        finally:
            _kill(process, first_pid)


def _spawn(
    plan: Plan,
    toolkit: Toolkit,
    streams: Streams,
    overlay: bwrap.Overlay | None,
    channel: socket.socket,
    status: socket.socket,
) -> tuple["subprocess.Popen[bytes]", list[Mount]]:
    with channel, status, ExitStack() as cleanup:
        inherited = [channel.fileno(), status.fileno()]

        def hand_over(descriptor: int) -> int:
            cleanup.callback(os.close, descriptor)
            inherited.append(descriptor)
            return descriptor

        def attach(data: bytes) -> int:
            return hand_over(_memory_file(data))

        # The variables reach only the command: LD_PRELOAD must not touch what confines it.
        variables = "\0".join(f"{name}={value}" for name, value in environment.variables(plan).items())
        ruleset = hand_over(landlock.open_ruleset()) if toolkit.landlock else -1
        orders = [
            *map(str, (attach(os.fsencode(variables)), channel.fileno(), ruleset)),
            _limits(plan.settings),
        ]
        first_process = _first_process(plan, toolkit, orders)
        mounts = _mounts(plan, toolkit)
        options = [
            *bwrap.options(plan, mounts, toolkit, overlay, attach),
            "--json-status-fd",
            str(status.fileno()),
        ]
        # Through a descriptor, so that the list of what is hidden shows in no process list.
        packed = attach(b"".join(os.fsencode(option) + b"\0" for option in options))
        stdin = streams.stdin
        if stdin is None:
            text = plan.request.stdin.encode()
            stdin = _memory_file(text) if text else os.open(os.devnull, os.O_RDONLY)
            cleanup.callback(os.close, stdin)
        launcher = bwrap.launcher(toolkit, plan.request.workspace, overlay)
        try:
            process = subprocess.Popen(
                [*launcher, "--args", str(packed), "--", *first_process, *plan.request.argv],
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=inherited,
                env={},
                cwd="/",
                start_new_session=True,
            )
        except OSError as error:
            raise unavailable(f"{toolkit.bwrap} does not start: {error.strerror}.", cure_for("")) from None
        return process, mounts


def _memory_file(data: bytes) -> int:
    # Through libc, since a Python built for old systems, as conda's is, has no os.memfd_create.
    descriptor: int = landlock.libc().memfd_create(b"dsh-sandbox", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    os.pwrite(descriptor, data, 0)
    return descriptor


def _first_process(plan: Plan, toolkit: Toolkit, orders: list[str]) -> list[str]:
    if toolkit.perl and seccomp.supports(toolkit.machine) and not plan.network.domains:
        prlimit = seccomp.number("prlimit64", toolkit.machine)
        return [toolkit.perl, "-e", _source("first_process.pl"), "--", *orders, str(prlimit)]
    python = os.path.realpath(sys.executable)
    for path in (python, os.path.join(sys.base_prefix, "lib")):
        plan.view.show(path)
    port = environment.PROXY_PORT if plan.network.domains else 0
    return [python, "-I", "-S", "-c", _source("first_process.py"), *orders, str(port)]


@cache
def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _mounts(plan: Plan, toolkit: Toolkit) -> list[Mount]:
    if not toolkit.landlock:
        for path in filter(plan.view.shows, hiding.host_sockets()):
            if not places.within_any(path, ("/dev", "/proc")):
                plan.view.put(Kind.HIDE, path)
    mounts = plan.view.mounts()
    if len(mounts) > _MAX_MOUNTS:
        raise SandboxError(
            "SANDBOX_DENIED",
            f"Protecting this workspace takes over {_MAX_MOUNTS:,} mounts. Name a smaller workspace, "
            "with fewer repositories in it.",
        )
    return mounts


def _limits(settings: Settings) -> str:
    # RLIMIT_DATA, because Node and the JVM reserve far more address space than they use.
    wanted = {
        resource.RLIMIT_DATA: settings.max_memory_mb << 20,
        resource.RLIMIT_FSIZE: settings.max_file_mb << 20,
        resource.RLIMIT_NPROC: settings.max_processes,
    }
    limits = [f"{resource.RLIMIT_CORE}=0"]
    for kind, value in wanted.items():
        ceiling = resource.getrlimit(kind)[1]
        if value:
            limits.append(f"{kind}={value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)}")
    return ",".join(limits)


def _child_pid(report: bytearray) -> int | None:
    try:
        return int(json.loads(report.split(b"\n")[0])["child-pid"])
    except (ValueError, KeyError):
        return None


def _await_ready(
    channel: socket.socket,
    should_stop: Callable[[], Stop | None],
    serve_proxy: Callable[[socket.socket], None],
) -> tuple[bool, Stop | None]:
    channel.settimeout(0.05)
    while not (stop := should_stop()):
        with suppress(TimeoutError):
            word, descriptors, _, _ = socket.recv_fds(channel, 1, 1)
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
                serve_proxy(socket.socket(fileno=descriptor))
            return bool(word), None
    return False, stop


def _with_census(
    should_stop: Callable[[], Stop | None], first_pid: int, settings: Settings
) -> Callable[[], Stop | None]:
    """The kernel exempts root from RLIMIT_NPROC, so the processes are counted from outside too."""
    if not settings.max_processes:
        return should_stop
    due = time.monotonic() + _CENSUS_SECONDS

    def should_stop_or_too_many() -> Stop | None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _CENSUS_SECONDS
            with suppress(OSError):
                if sum(map(str.isdigit, os.listdir(f"/proc/{first_pid}/root/proc"))) > settings.max_processes:
                    return Stop.TOO_MANY_PROCESSES
        return should_stop()

    return should_stop_or_too_many


def _kill(process: "subprocess.Popen[bytes]", first_pid: int | None) -> None:
    """Killing the first process ends all the others, and bubblewrap exits only after them."""
    if process.poll() is not None:
        return
    with suppress(ProcessLookupError):
        if first_pid:
            os.kill(first_pid, signal.SIGKILL)
        else:
            os.killpg(process.pid, signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):
        process.wait(10)
    process.kill()


def _setup_error(complaint: str, plan: Plan) -> SandboxError:
    if "Can't chdir" in complaint:
        return SandboxError(
            "SANDBOX_BAD_ARGS",
            f"cwd must be a folder that the sandbox can see, and {plan.request.cwd:.300} is missing, "
            "hidden or in a private temporary folder. Name a folder in the workspace.",
        )
    if "overlay" in complaint:
        return unavailable(
            f"No overlay could be mounted on the workspace: {complaint}",
            "A preview needs Linux 5.11 or later, a workspace with no other mount inside it, and HERMES_HOME "
            "on a local file system such as ext4, XFS or Btrfs.",
        )
    return unavailable(
        f"bubblewrap could not set the sandbox up: {complaint or 'it says nothing.'}", cure_for(complaint)
    )
