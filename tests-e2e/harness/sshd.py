"""A real sshd on loopback, with throwaway keys, that lets the current user in."""

import contextlib
import getpass
import os
import select
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Sshd:
    port: int
    user: str
    identity_file: Path
    known_hosts_file: Path
    log_file: Path
    process: subprocess.Popen[bytes]


def new_key(path: Path) -> Path:
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def running_sshd(folder: Path, config: Sequence[str] = ()) -> Iterator[Sshd]:
    """`config` holds more lines of sshd_config, which win over ours."""
    program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")
    assert program, "sshd is not installed; tools/test installs it"
    folder.mkdir(parents=True, exist_ok=True)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # Debian's sshd needs it when it runs as root.
    host_key, identity = new_key(folder / "host_key"), new_key(folder / "identity")
    port, log = free_port(), folder / "sshd.log"
    lines = [
        *config,
        f"ListenAddress 127.0.0.1:{port}",
        f'HostKey "{host_key}"',
        f'AuthorizedKeysFile "{identity}.pub"',
        "PidFile none",
        "UsePAM no",
        "StrictModes no",
        "PasswordAuthentication no",
        "KbdInteractiveAuthentication no",
    ]
    (folder / "sshd_config").write_text("\n".join(lines) + "\n")
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {Path(f'{host_key}.pub').read_text()}")
    log.touch()
    with subprocess.Popen([program, "-D", "-E", log, "-f", folder / "sshd_config"]) as process:
        try:
            while "Server listening" not in log.read_text():
                assert process.poll() is None, f"sshd did not start: {log.read_text()}"
                time.sleep(0.01)
            yield Sshd(port, getpass.getuser(), identity, folder / "known_hosts", log, process)
        finally:
            process.terminate()


@contextlib.contextmanager
def breaking_link(port: int, after_bytes: int) -> Iterator[int]:
    """A port that leads to `port` for one connection, which breaks once it has carried so many bytes."""

    def carry() -> None:
        with (
            contextlib.suppress(OSError),
            listener.accept()[0] as near,
            socket.create_connection(("127.0.0.1", port)) as far,
        ):
            left = after_bytes
            while left:
                source = select.select([near, far], [], [])[0][0]
                if not (data := source.recv(min(left, 1 << 16))):
                    return
                (far if source is near else near).sendall(data)
                left -= len(data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=carry, daemon=True).start()
        yield listener.getsockname()[1]
