import dataclasses
import json
import os
import re
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from dsh_sandbox import plugin
from dsh_sandbox.confine.linux import features, landlock
from dsh_sandbox.host import hermes, needs, tool_calls
from dsh_sandbox.host.need import Need
from dsh_sandbox.host.provider import Order
from dsh_sandbox.remote import connection
from dsh_sandbox.terminal import sessions
from dsh_sandbox.tool import terminal
from harness.sshd import running_sshd

from .box import Box

ROWS = {row: name for name, row in vars(needs).items() if isinstance(row, Need)}
ROWS[needs.providers()] = "PROVIDERS"
ROWS[needs.IS_INSTRUCTIONS.since] = "NEWER_WRITE_RULES"


class World:
    """A temporary HOME with a project in it, and the answers that Hermes would give."""

    def __init__(self, root):
        self.home = root / "home"
        self.workspace = self.home / "project"
        self.workspace.mkdir(parents=True)
        # Not a dot-entry, so that it is hidden only by being Hermes' own.
        self.hermes_home = self.home / "hermes"
        self.hermes_home.mkdir()
        self.settings = {}
        self.config = {"plugins": {"entries": {"dsh-sandbox": {"settings": self.settings}}}}
        self.guarded = []
        self.rejected = set()
        self.interrupted = lambda: False
        # What stands in for each row of the table of needs.
        self.hermes = {
            "HOME": lambda: self.hermes_home,
            "PROFILES_ROOT": lambda: self.hermes_home,
            "CONFIG": lambda: self.config,
            "SESSION_VARIABLE": lambda name, default: default,
            "SERVES_MANY": lambda: False,
            "PLATFORM_TOOLSETS": lambda config, platform: {"terminal" if platform == "telegram" else "web"},
            "TOOLSET": lambda name: {},
            "TOOLS_IN": lambda name, **_: [name],
            "TERMINAL_SETTINGS": lambda: {"env_type": "local"},
            "TASK_OVERRIDES": lambda task_id: {},
            "RESOLVE_PATH": lambda path, task_id: self.workspace / path,
            "STARTING_FOLDER": lambda: self.workspace,
            "INTERRUPTED": lambda: self.interrupted(),
            "ACTIVITY": lambda state, label: None,
            "DENY_RULE": lambda command: None,
            "COMMAND_GUARD": self.guard,
            "APPROVAL_CALLBACK": lambda: None,
            "STRIP_ESCAPES": lambda text: re.sub(r"\x1b\[[0-9;]*m", "", text),
            "REDACT_OUTPUT": lambda text, command: text.replace("sk-fake-0123456789", "sk-***"),
            **dict.fromkeys(
                ("READ_DENIED", "WRITE_DENIED", "SENSITIVE_PATH", "OTHER_PROFILE"), lambda *_: None
            ),
        }

    def write(self, path, text=""):
        target = self.workspace / str(path).replace("~", str(self.home), 1)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text)
        return target

    def guard(self, command, backend, approval_callback):
        self.guarded.append((command, backend))
        return {
            "approved": not any(word in command for word in self.rejected),
            "message": "BLOCKED by the test",
        }

    def call(self, session="chat", **args):
        return json.loads(plugin._sandbox(args, session_id=session, task_id="task"))

    def run(self, cmd, **args):
        return self.call(cmd=cmd, **args)

    def rw(self, cmd, **args):
        return self.run(cmd, mode="rw-workspace", **args)

    def confine(self):
        """Set terminal.backend to sandbox."""
        self.config["terminal"] = {"backend": "sandbox"}
        self.hermes["TERMINAL_SETTINGS"] = lambda: {"env_type": "sandbox"}

    def terminal(self, command, session="chat", timeout=60, tool="terminal", **args):
        """A call of Hermes' own tool, as it reaches the back end. Only `terminal` runs the model's words."""

        def run(_):
            job = command.endswith("& echo $!")
            reply = terminal.execute(Order(command, None, timeout, "", tool == "terminal" and not job, job))
            return json.dumps(dataclasses.asdict(reply))

        args = {"command": command, **args}
        return json.loads(tool_calls._around_tool(tool, args, run, session_id=session, task_id="task"))

    def sh(self, command, **args):
        """The output of a terminal command that must succeed."""
        result = self.terminal(command, **args)
        assert result["exit_code"] == 0, result
        return result["output"].strip()

    def output(self, cmd, **args):
        """The output of a command that must succeed."""
        result = self.run(cmd, **args)
        assert result.get("exit_code") == 0, result
        return result["stdout"]


@pytest.fixture
def world(tmp_path, monkeypatch):
    world = World(tmp_path.resolve())
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("GIT_", "XDG_", "HERMES_")):
            monkeypatch.delenv(name)
    for name, folder in (("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")):
        monkeypatch.setenv(name, os.environ.get(name, str(Path.home() / folder)))
    monkeypatch.setenv("HOME", str(world.home))
    monkeypatch.setenv("HERMES_HOME", str(world.hermes_home))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setattr(hermes, "is_installed", lambda: True)
    monkeypatch.setattr(Need, "find", lambda need: world.hermes.get(ROWS.get(need)))
    yield world
    sessions.end_all()


@pytest.fixture
def put_on_path(tmp_path, monkeypatch):
    """Put a shell script first on PATH."""

    def put(name, script):
        program = tmp_path / "programs" / name
        program.parent.mkdir(exist_ok=True)
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
        return program

    return put


@pytest.fixture
def bwrap_without(world, put_on_path):
    """The real bubblewrap, admitting to none of the given flags."""

    def install(*flags):
        real, pattern = shutil.which("bwrap"), "|".join(flags)
        put_on_path(
            "bwrap",
            f'[ "$1" = --help ] && {{ {real} --help | grep -Ev -- "{pattern}"; exit; }}\nexec {real} "$@"',
        )

    return install


@pytest.fixture
def old_kernel(monkeypatch):
    """A kernel whose Landlock does not know Unix sockets."""
    monkeypatch.setattr(landlock, "closes_sockets", lambda: False)
    features._probe.cache_clear()
    yield
    features._probe.cache_clear()


@pytest.fixture(scope="module")
def ssh_server(tmp_path_factory):
    """The server, and the HOME of its sessions."""
    folder = tmp_path_factory.mktemp("ssh 100%").resolve()
    home = tmp_path_factory.mktemp("far").resolve()
    (home / "banner").write_text("Authorised users only\n")
    keys = tmp_path_factory.mktemp("sshd")
    with running_sshd(keys, [f"SetEnv HOME={home}", f"Banner {home}/banner", "AcceptEnv *"]) as sshd:
        for path in (sshd.identity_file, sshd.known_hosts_file):
            shutil.copy(path, folder)
        yield sshd, folder, home


@pytest.fixture
def box(world, ssh_server, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as control:
        monkeypatch.setattr(connection, "ssh_control_folder", lambda: control)
        monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
        box = Box(world, ssh_server, Path(control))
        yield box
        for pid in box.masters():
            os.kill(pid, signal.SIGTERM)
        for name in (".bashrc", ".bash_profile", ".bash_logout"):
            (box.home / name).unlink(missing_ok=True)
