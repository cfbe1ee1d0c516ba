"""`remote_terminal` on a shared connection, beside a fresh `ssh` for each command.

Both run `true` on a real sshd on loopback, whose sessions have an empty HOME. Ours is a call of the tool's
handler with Hermes loaded, so it includes the dangerous-command guard, starting Python on the host and a
login shell; the fresh `ssh` has none of those. Medians of runs that take turns. Over a real network a fresh
connection also pays several more round trips.

The folder has 500 files, and goes to a new place each time. `remote_copy` puts each file to Hermes' rules and
stages the copy; `scp -r` does neither, and connects afresh.
"""

import json
import os
import subprocess
from itertools import count
from pathlib import Path

import psutil
from figures import Figure, Setup, Table
from sandbox_rig import configure, fill, in_fresh_home, medians

from harness.sshd import running_sshd

TITLE = "Remote hosts"


def measure(setup: Setup) -> list[Figure | Table]:
    return in_fresh_home(setup.cache, _measure)


def _measure(home: Path) -> list[Figure | Table]:
    from dsh_sandbox.remote.tool import handle

    def ours(tool: str, **arguments: object) -> None:
        result = json.loads(handle(tool, {"host": "box", **arguments}, {}))
        if "error" in result or result.get("exit_code"):
            raise RuntimeError(result)

    (far := home / "far").mkdir()
    tree, places = str(fill(home / "tree", 500)), (f"{far}/{number}" for number in count())
    with running_sshd(home / "sshd", [f'SetEnv "HOME={home}"', "Subsystem sftp internal-sftp"]) as sshd:
        address = f"{sshd.user}@127.0.0.1"
        files = {"identity_file": str(sshd.identity_file), "known_hosts_file": str(sshd.known_hosts_file)}
        place = {"workdir": str(far), "workdir_only": True, "allow_write": True}
        configure(
            home, remote_hosts={"hosts": {"box": {"host": address, "port": sshd.port, **files, **place}}}
        )
        options = ["-F", os.devnull, f"-oPort={sshd.port}", "-i", files["identity_file"], "-oBatchMode=yes"]
        options.append(f'-oUserKnownHostsFile="{sshd.known_hosts_file}"')

        def fresh(program: str, *words: str) -> None:
            subprocess.run([program, *options, *words], stdin=subprocess.DEVNULL, check=True)

        ms = medians(
            {
                "ours": lambda: ours("remote_terminal", command="true"),
                "fresh ssh": lambda: fresh("ssh", address, "true"),
            },
            rounds=30,
        )
        copies = medians(
            {
                "ours": lambda: ours(
                    "remote_copy", direction="upload", local_path=tree, remote_path=next(places)
                ),
                "scp -r": lambda: fresh("scp", "-qr", tree, f"{address}:{next(places)}"),
            },
            rounds=5,
        )
        for session in psutil.Process(sshd.process.pid).children():
            session.terminate()  # The shared connection would wait for its next call.
    speedup = ms["fresh ssh"] / ms["ours"]
    return [
        Figure("A later remote call", "ms", ms["ours"], {"fresh ssh": ms["fresh ssh"]}),
        Figure("Faster than a fresh ssh", "×", speedup, target="at least 5", met=speedup >= 5),
        Figure("Uploading a folder", "ms", copies["ours"], {"scp -r": copies["scp -r"]}),
    ]
