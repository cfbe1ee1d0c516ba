"""`remote_terminal` on a shared connection, beside a fresh `ssh` for each command.

Both run `true` on a real sshd on loopback, whose sessions have an empty HOME. Ours is a call of the tool's
handler with Hermes loaded, so it includes the dangerous-command guard, starting Python on the host and a
login shell; the fresh `ssh` has none of those. Medians of runs that take turns. Over a real network a fresh
connection also pays several more round trips.
"""

import json
import os
import subprocess
from pathlib import Path

import psutil
from figures import Figure, Setup, Table
from sandbox_rig import configure, in_fresh_home, medians

from harness.sshd import running_sshd

TITLE = "Remote hosts"


def measure(setup: Setup) -> list[Figure | Table]:
    return in_fresh_home(setup.cache, _measure)


def _measure(home: Path) -> list[Figure | Table]:
    from dsh_sandbox.remote.tool import handle

    def ours() -> None:
        result = json.loads(handle("remote_terminal", {"host": "box", "command": "true"}, {}))
        if result.get("exit_code") != 0:
            raise RuntimeError(result)

    with running_sshd(home / "sshd", [f'SetEnv "HOME={home}"']) as sshd:
        address = f"{sshd.user}@127.0.0.1"
        files = {"identity_file": str(sshd.identity_file), "known_hosts_file": str(sshd.known_hosts_file)}
        configure(home, remote_hosts={"hosts": {"box": {"host": address, "port": sshd.port, **files}}})
        fresh = [
            "ssh",
            "-F",
            os.devnull,
            "-p",
            str(sshd.port),
            "-i",
            files["identity_file"],
            "-oBatchMode=yes",
        ]
        fresh += [f'-oUserKnownHostsFile="{sshd.known_hosts_file}"', address, "true"]
        ms = medians(
            {"ours": ours, "fresh ssh": lambda: subprocess.run(fresh, stdin=subprocess.DEVNULL, check=True)},
            rounds=30,
        )
        for session in psutil.Process(sshd.process.pid).children():
            session.terminate()  # The shared connection would wait for its next call.
    speedup = ms["fresh ssh"] / ms["ours"]
    return [
        Figure("A later remote call", "ms", ms["ours"], {"fresh ssh": ms["fresh ssh"]}),
        Figure("Faster than a fresh ssh", "×", speedup, target="at least 5", met=speedup >= 5),
    ]
