"""The host `box`, configured to be a loopback sshd."""

import json
import re
import shutil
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

    def patch(self, path, old, new, **args):
        return self.call("patch", path=str(path), old_string=old, new_string=new, **args)

    def cut_after(self, put_on_path, *, sent=None, received=None):
        """From now on each session's connection breaks after so many bytes."""
        before = f"dd bs=4096 iflag=count_bytes count={sent} 2>/dev/null |" if sent else ""
        after = f"| dd bs=4096 iflag=count_bytes count={received} 2>/dev/null" if received else ""
        return put_on_path("ssh", f'{before} {shutil.which("ssh")} "$@" {after}')

    def logins(self):
        return self.sshd.log_file.read_text().count("Accepted publickey")

    def masters(self):
        """The process ids of the shared connections that this test has made."""
        sockets = filter(Path.is_socket, self.control.iterdir())
        checks = [["ssh", "-F", "none", "-S", path, "-O", "check", "x"] for path in sockets]
        said = "".join(subprocess.run(check, capture_output=True, text=True).stderr for check in checks)
        return [int(pid) for pid in re.findall(r"pid=(\d+)", said)]
