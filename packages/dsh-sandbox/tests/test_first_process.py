"""Both versions of the sandbox's first process, driven directly, to have faults that a sandbox cannot."""

import os
import platform
import resource
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from dsh_sandbox.confine.linux import first_process, launch

SCRIPT = Path(first_process.__file__)
PROGRAMS = {
    "python": ([sys.executable, "-m", first_process.__name__], ""),
    "perl": (["perl", SCRIPT.with_suffix(".pl")], launch.calls_for_perl(platform.machine())),
}


@pytest.mark.parametrize("language", PROGRAMS)
@pytest.mark.parametrize(
    ("fault", "printed"), [(None, "a=b 17\n"), ("no answer", ""), ("bad ruleset", ""), ("bad limit", "")]
)
def test_the_command_starts_only_when_confined_and_answered(tmp_path, language, fault, printed):
    program, last_order = PROGRAMS[language]
    (tmp_path / "orders").write_bytes(b"PATH=/usr/bin:/bin\0WORD=a=b")
    channel, inner = socket.socketpair()
    with channel, inner, (tmp_path / "orders").open() as orders:
        script = "echo $WORD $(ulimit -n)"
        ruleset = 0 if fault == "bad ruleset" else -1
        limit = f"{999 if fault == 'bad limit' else resource.RLIMIT_NOFILE}=17"
        words = [
            orders.fileno(),
            inner.fileno(),
            ruleset,
            limit,
            last_order,
            "sh",
            "-c",
            script,
        ]
        if fault == "no answer":
            channel.shutdown(socket.SHUT_WR)
        else:
            channel.send(b"!")
        done = subprocess.run(
            [*program, *map(str, words)],
            pass_fds=(orders.fileno(), inner.fileno()),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    assert (done.stdout, done.returncode == os.EX_OK) == (printed, not fault)
