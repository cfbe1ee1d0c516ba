"""Make and share the connection to a host.

One ssh connects, with the user's configuration and variables, and opens no session. Each call then runs an
ssh that reads no configuration and can only use that connection, so nothing of the user's is forwarded.
"""

import fcntl
import os
import selectors
import signal
import socket
import stat
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ..output import Capture
from ..settings import ssh_control_folder
from ..streams import ShouldStop, Sink, Stop, pump
from . import ssh
from .hosts import Host

_IDLE_SECONDS, _UNSHARED_IDLE_SECONDS = 300, 3
_POLL_SECONDS = 0.02


class Connection:
    def __init__(self, host: Host, control: str, idle_seconds: int) -> None:
        self.host, self.control, self._idle_seconds = host, control, idle_seconds

    def another(self, number: int) -> "Connection":
        """For when the host allows no more sessions on this one."""
        return Connection(self.host, f"{self.control}-{number}", self._idle_seconds)

    def open(self, should_stop: ShouldStop, complaints: Capture) -> Stop | None:
        """Connect, unless another call has. Of calls that come at once, in any process, one connects."""
        if self._is_open():
            return None
        with open(f"{self.control}.lock", "wb") as lock:
            while not _try_lock(lock.fileno()):
                if stop := should_stop():
                    return stop
                time.sleep(_POLL_SECONDS)
            return None if self._is_open() else self._connect(should_stop, complaints)

    def forget(self) -> None:
        """Calls that use it go on, and the next one connects afresh."""
        Path(self.control).unlink(missing_ok=True)

    def _is_open(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            try:
                probe.connect(self.control)
            except OSError as error:
                return isinstance(error, BlockingIOError)
        return True

    def _connect(self, should_stop: ShouldStop, complaints: Capture) -> Stop | None:
        self.forget()
        command = ssh.connect_command(self.host, self.control, self._idle_seconds)
        nothing = subprocess.DEVNULL
        # In a session of its own, ssh has no terminal at which to ask for a password.
        with subprocess.Popen(
            command, stdin=nothing, stdout=nothing, stderr=subprocess.PIPE, start_new_session=True
        ) as process:
            assert process.stderr
            streams = {process.stderr.fileno(): complaints.write}
            try:
                # A jump host's ssh holds the pipe open after ours has ended.
                stop = pump(streams, should_stop, done=lambda: has_ended(process, streams))
                while not stop and process.poll() is None:
                    time.sleep(0.001)
                    stop = should_stop()
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        if process.returncode and not stop:
            raise ssh.diagnose(self.host, 255, complaints.last(4000))
        return stop


@contextmanager
def connection_to(host: Host) -> Iterator[Connection]:
    if folder := _private_folder():
        yield Connection(host, os.path.join(folder, ssh.fingerprint(host)), _IDLE_SECONDS)
        return
    # TMPDIR can be too long for the path of a socket.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Connection(host, os.path.join(folder, "ssh"), _UNSHARED_IDLE_SECONDS)


def _private_folder() -> str | None:
    folder = ssh_control_folder()
    try:
        with suppress(FileExistsError):
            os.mkdir(folder, 0o700)
        status = os.lstat(folder)
    except OSError:
        return None
    is_ours = stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077
    return folder if is_ours else None


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def has_ended(process: "subprocess.Popen[bytes]", streams: Mapping[int, Sink]) -> bool:
    """Whether it has ended and all that it wrote was passed on, though others may hold its pipes open."""
    if process.poll() is None:
        return False
    with selectors.PollSelector() as waiting:
        for descriptor in streams:
            waiting.register(descriptor, selectors.EVENT_READ)
        unread = {key.fd: os.read(key.fd, 1 << 16) for key, _ in waiting.select(0)}
    for descriptor, data in unread.items():
        streams[descriptor](data)
    return not any(unread.values())
