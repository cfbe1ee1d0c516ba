"""Take one job from the caller, and answer it.

The far end prints a greeting, reads one line of JSON, and answers in lines of `MARK KIND PAYLOAD`. The mark,
which is its one argument, sets them apart from whatever login scripts print. If its input ends, the caller
has given up.
"""

from __future__ import annotations

import binascii
import json
import os
import signal
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

ENDING_SIGNALS = (signal.SIGALRM, signal.SIGHUP, signal.SIGTERM)


class Failure(Exception):
    """Its arguments are an error code and a message."""


def send(kind: str, payload: bytes = b"") -> None:
    sys.stdout.buffer.write(f"\n{sys.argv[1]} {kind} ".encode() + payload + b"\n")
    sys.stdout.buffer.flush()


def send_data(kind: str, data: bytes) -> None:
    send(kind, binascii.b2a_base64(data, newline=False))


def native(path: str) -> str:
    """The caller's paths are UTF-8, whatever the locale is here."""
    return os.fsdecode(path.encode(errors="surrogateescape"))


def portable(path: str) -> str:
    return os.fsencode(path).decode(errors="surrogateescape")


def locate(path: str, workdir: str | None) -> str:
    start = os.path.expanduser(native(workdir or "~"))
    return os.path.realpath(os.path.join(start, os.path.expanduser(native(path))))


def within_roots(path: str, job: dict[str, Any]) -> str:
    path = locate(path, job["workdir"])
    if not any(f"{path}/".startswith(locate(root, None).rstrip("/") + "/") for root in job["roots"]):
        raise Failure(
            "REMOTE_DENIED", f"The path leads outside {', '.join(job['roots'])}. Name a file in there."
        )
    return path


def give_up(number: int, frame: object) -> None:
    raise Failure("REMOTE_TIMEOUT", "The time ran out on the host.")


def serve(jobs: Mapping[str, Callable[[dict[str, Any]], dict[str, Any]]]) -> None:
    send("hello")
    line = sys.stdin.buffer.readline()
    if not line.endswith(b"\n"):
        return  # The connection broke before the whole job had arrived.
    job = json.loads(line)
    for number in ENDING_SIGNALS:
        signal.signal(number, give_up)
    # For when the network is cut, and no end of input ever arrives.
    signal.alarm(job["seconds"])
    try:
        answer = jobs[job["do"]](job)
    except Failure as failure:
        answer = {"code": failure.args[0], "error": failure.args[1]}
    except OSError as error:
        answer = {"code": "REMOTE_FILE", "error": f"{error}. Check the path and its permissions."}
    send("answer", json.dumps(answer).encode())
