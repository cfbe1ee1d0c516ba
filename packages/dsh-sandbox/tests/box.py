"""The host `box`, configured to be a loopback sshd."""

import json
import re
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from dsh_sandbox import plugin
from harness.sshd import breaking_link


class Box:
    def __init__(self, world, server, control):
        self.sshd, keys, self.home = server
        self.world, self.control = world, control
        self.root = Path(tempfile.mkdtemp(dir=self.home, prefix="my app "))
        self.entry = {
            "host": "127.0.0.1",
            "port": self.sshd.port,
            "user": self.sshd.user,
            "workdir": f"~/{self.root.name}",
            "identity_file": str(keys / "identity"),
            "known_hosts_file": str(keys / "known_hosts"),
            "allow_read": True,
            "allow_write": True,
            "allowed_roots": [str(self.root)],
        }
        world.config["remote_hosts"] = {"hosts": {"box": self.entry}}

    def call(self, name, **args):
        return json.loads(
            plugin._remote(f"remote_{name}", {"host": "box", **args}, session_id="chat", task_id="task")
        )

    def run(self, command, **args):
        return self.call("terminal", command=command, **args)

    def read(self, path, **args):
        return self.call("read_file", path=str(path), **args)

    def write(self, path, content):
        return self.call("write_file", path=str(path), content=content)

    def patch(self, path, old, new, **args):
        return self.call("patch", path=str(path), old_string=old, new_string=new, **args)

    def start(self, command, **args):
        return self.run(command, background=True, **args)["job"]

    def job(self, job=None, **args):
        return self.call("job", job=job, **args)

    def upload(self, local, remote, **args):
        return self.call("copy", direction="upload", local_path=str(local), remote_path=str(remote), **args)

    def download(self, remote, local, **args):
        return self.call("copy", direction="download", local_path=str(local), remote_path=str(remote), **args)

    @contextmanager
    def cut_off(self, after_bytes):
        """Meanwhile the connection breaks after so many bytes, counted both ways."""
        before = dict(self.entry)
        with breaking_link(self.sshd.port, after_bytes) as port:
            known = str(self.world.home / "known")
            self.entry.update(port=port, known_hosts_file=known, strict_host_key_checking=False)
            yield
        self.entry.update(before)

    def logins(self):
        return self.sshd.log_file.read_text().count("Accepted publickey")

    def masters(self):
        """The process ids of the shared connections that this test has made."""
        sockets = filter(Path.is_socket, self.control.iterdir())
        checks = [["ssh", "-F", "none", "-S", path, "-O", "check", "x"] for path in sockets]
        said = "".join(subprocess.run(check, capture_output=True, text=True).stderr for check in checks)
        return [int(pid) for pid in re.findall(r"pid=(\d+)", said)]
