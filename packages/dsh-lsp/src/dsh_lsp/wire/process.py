"""A server's process group, which cannot outlive this process."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence

# The shell blocks on a pipe that only we hold, so it wakes however we die, even by SIGKILL.
# Unlike PR_SET_PDEATHSIG, this works on macOS and reaches the server's own children.
_WATCHDOG = 'read -r _; kill -s KILL -- "-$1"; sleep 1; rm -rf -- "$2"'


class ServerProcess:
    def __init__(self, argv: Sequence[str], cwd: str, env: Mapping[str, str], scratch: str) -> None:
        pipe, null = subprocess.PIPE, subprocess.DEVNULL
        self._server = subprocess.Popen(
            argv, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True
        )
        assert self._server.stdin and self._server.stdout and self._server.stderr  # noqa: PT018
        self._pipes = (self._server.stdin, self._server.stdout, self._server.stderr)
        self.stdin, self.stdout, self.stderr = (each.fileno() for each in self._pipes)
        try:
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, "dsh-lsp-watchdog", str(self._server.pid), scratch],
                cwd="/",
                env={"PATH": os.defpath},
                stdin=pipe,
                stdout=null,
                stderr=null,
                start_new_session=True,
            )
        except OSError:
            self._end_server()
            raise

    def kill(self) -> int:
        """End the server and all that it started. Returns its exit status."""
        # Until the server is waited for, its id cannot pass to another process. So the watchdog goes first.
        self._signal_group()
        with self._watchdog:
            self._watchdog.kill()
        return self._end_server()

    def _signal_group(self) -> None:
        # macOS answers EPERM for a group that holds only zombies.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._server.pid, signal.SIGKILL)

    def _end_server(self) -> int:
        self._signal_group()
        for pipe in self._pipes:
            pipe.close()
        return self._server.wait()
