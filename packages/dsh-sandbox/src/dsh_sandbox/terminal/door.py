"""A socket through which other processes of this user reach the sessions. `visitor.py` is the other end."""

import json
import logging
import os
import select
import socket
import struct
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from .._common.validation import check_value
from ..confine.backend import Command
from ..confine.policy.paths import within
from ..errors import SandboxError
from ..streams import Stop
from . import installations, sessions, visitor
from .confinement import Wishes
from .session import Session

_MAX_REQUEST_BYTES = 1 << 22


@dataclass(frozen=True, slots=True)
class _Request:
    argv: tuple[str, ...]
    """If it is empty, the sessions are listed."""
    cwd: str
    conversation: str = ""
    release: str = ""
    """A preview that no sandbox should hold any longer."""
    env: dict[str, str] = field(default_factory=dict)
    show: frozenset[str] = frozenset()
    write: frozenset[str] = frozenset()
    programs: frozenset[str] = frozenset()
    keep: str = ""
    log: str = ""
    standby: bool = False
    wake: bool = False


def exec_command(session: Session) -> list[str]:
    """The words before `[--show PATH] [--write PATH] [--env NAME=VALUE] -- PROGRAM ...`.

    The last one names the conversation, and stays the same when Hermes restarts.
    """
    script = [sys.executable, "-I", "-S", str(Path(visitor.__file__))]
    return [*script, f"--door={open_door()}", f"--conversation={session.conversation}"]


_opening = threading.Lock()


def open_door() -> str:
    """Its name. It has no file, so nothing is left of it after a crash."""
    with _opening:
        return _open()


@cache
def _open() -> str:
    name = f"{visitor.prefix()}{os.urandom(8).hex()}"
    listener = socket.create_server(f"\0{name}", family=socket.AF_UNIX)
    threading.Thread(target=_accept, args=(listener,), name="dsh-sandbox-door", daemon=True).start()
    return name


def _accept(listener: socket.socket) -> None:
    while True:
        with suppress(OSError):
            threading.Thread(target=_serve, args=listener.accept()[:1], daemon=True).start()


def _is_outside(client: socket.socket) -> bool:
    """Whether it is a process of this user's, and in no sandbox."""
    pid, uid, _ = struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return bool(uid == os.getuid()) and os.path.samefile(f"/proc/{pid}/ns/pid", "/proc/self/ns/pid")


def _serve(client: socket.socket) -> None:
    with client, ExitStack() as cleanup, suppress(OSError):
        if not _is_outside(client):
            return
        _, streams, _, _ = socket.recv_fds(client, 1, 3)
        for descriptor in streams:
            os.set_inheritable(descriptor, False)
            cleanup.callback(os.close, descriptor)
        try:
            with client.makefile("rb") as lines:
                request = check_value(_Request, json.loads(lines.readline(_MAX_REQUEST_BYTES)), "request")
            for each in sessions.everyone() if request.release else ():
                each.release(request.release)
            answer = _run(request, streams, client) if request.argv else _listing(request)
        except SandboxError as error:
            answer = error.as_result()
        except Exception as error:
            logging.getLogger(__name__).exception("A request to a lasting sandbox failed")
            answer = {"error": f"{type(error).__name__}: {error}", "code": "SANDBOX_ERROR"}
        client.sendall(json.dumps(answer).encode() + b"\n")


def _meant(request: _Request) -> list[Session]:
    if request.conversation:
        return [each for each in sessions.everyone() if each.conversation == request.conversation]
    return [
        each
        for each in sessions.everyone()
        if each.is_running and within(request.cwd, each.boundary.place.project)
    ]


def _listing(request: _Request) -> dict[str, object]:
    return {"conversations": [each.conversation for each in _meant(request)]}


def _run(request: _Request, streams: Sequence[int], client: socket.socket) -> dict[str, object]:
    if not (meant := _meant(request)):
        raise SandboxError("SANDBOX_UNAVAILABLE", "That conversation has ended, and its sandbox with it.")
    stdin, stdout, stderr = streams
    command = Command(request.argv, request.cwd, request.env, stdin, descriptors={1: stdout, 2: stderr})
    gone = select.poll()
    gone.register(client, select.POLLHUP)
    shown = request.show | installations.of_programs(request.programs, meant[0].boundary)
    wishes = Wishes(shown, request.write, standby=request.standby, wakes=request.wake)
    if request.keep:
        meant[0].keep(request.keep, Wishes(shown, request.write))
    ending = meant[0].run(command, wishes, lambda: Stop.INTERRUPT if gone.poll(0) else None)
    if request.log:
        meant[0].log(request.log, ending.exit_code, ending.contacted_hosts, ending.refused_hosts)
    return {"exit_code": ending.exit_code, "refused": list(ending.refused_hosts)}
