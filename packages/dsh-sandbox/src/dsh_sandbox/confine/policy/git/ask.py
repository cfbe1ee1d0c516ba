"""Run the host's git on a repository that a command may have written, without running anything of that."""

import os
import stat
import subprocess
from collections.abc import Mapping
from typing import IO

from ..paths import system_program

_SECONDS = 30
_VARIABLES = {
    # No transport, or a missing object would be fetched with the repository's own ssh command.
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_NO_LAZY_FETCH": "1",
    # Each of these would let a command rewrite history without changing a hash.
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_GRAFT_FILE": "/dev/null/none",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
}
_OPTIONS = ("-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null", "-c", "core.commitGraph=false")


def ask(
    *words: str,
    cwd: str = "/",
    stdin: bytes = b"",
    variables: Mapping[str, str] | None = None,
    into: IO[bytes] | None = None,
) -> bytes | None:
    """What git prints, or None if it fails. Only plumbing may be asked for: it runs no filter or driver.

    With `into`, it prints to that file instead.
    """
    if not (git := system_program("git")):
        return None
    try:
        done = subprocess.run(
            [git, *_OPTIONS, *words],
            env={**(variables or {}), **_VARIABLES},
            cwd=cwd,
            input=stdin,
            stdout=into or subprocess.PIPE,
            stderr=subprocess.PIPE,
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout or b""


def read_start(path: str, size: int = 1 << 18) -> str:
    """The start of a regular file. A command may have left a pipe in its place, which would never end."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError:
        return ""
    try:
        regular = stat.S_ISREG(os.fstat(descriptor).st_mode)
        return os.fsdecode(os.read(descriptor, size)).replace("\0", "") if regular else ""
    finally:
        os.close(descriptor)
