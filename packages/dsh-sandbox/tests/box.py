"""The host `box`, configured to be a loopback sshd."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from dsh_sandbox import plugin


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
        return json.loads(plugin._remote(f"remote_{name}", {"host": "box", **args}))

    def run(self, command, **args):
        return self.call("terminal", command=command, **args)

    def read(self, path, **args):
        return self.call("read_file", path=str(path), **args)

    def write(self, path, content):
        return self.call("write_file", path=str(path), content=content)

    def logins(self):
        return self.sshd.log_file.read_text().count("Accepted publickey")

    def masters(self):
        """The process ids of the shared connections that this test has made."""
        checks = [["ssh", "-F", "none", "-S", path, "-O", "check", "x"] for path in self.control.iterdir()]
        said = "".join(subprocess.run(check, capture_output=True, text=True).stderr for check in checks)
        return [int(pid) for pid in re.findall(r"pid=(\d+)", said)]
