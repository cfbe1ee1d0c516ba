"""Hermes' computer_use tool, on a virtual screen of its own, never the user's.

Clicks and keys are left out: Hermes asks a person to approve each, and `chat -q` has no one to ask.
"""

import subprocess
import time
from contextlib import ExitStack

import pytest

from harness import call

pytestmark = [pytest.mark.computer_use, pytest.mark.own_machine]


@pytest.fixture
def open_terminal(hermes_runner):
    """Opens an xterm with a title."""
    with ExitStack() as stack:

        def start(*command, **options):
            process = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(process.terminate)
            return process

        screen = start("Xvfb", "-displayfd", "1", "-nolisten", "tcp", stdout=subprocess.PIPE, text=True)
        hermes_runner.env["DISPLAY"] = f":{screen.stdout.readline().strip()}"
        there = {"env": hermes_runner.env, "cwd": hermes_runner.workspace}

        def wait_for(name):
            deadline = time.monotonic() + hermes_runner.timeout
            while not (hermes_runner.workspace / name).exists():
                assert time.monotonic() < deadline, "The desktop did not start."
                time.sleep(0.05)

        start("openbox", "--startup", f"touch '{hermes_runner.workspace}/managed'", **there)
        wait_for("managed")

        def open_with(title):
            start("xterm", "-T", title, "-e", "touch open; cat", **there)
            wait_for("open")

        yield open_with


@pytest.mark.case("computer_use")
def test_list_windows(hermes_runner, verifier, open_terminal):
    title = verifier.token()
    open_terminal(title)
    script = [call("computer_use", action="list_windows")]
    run = hermes_runner.chat("List the windows on the screen.", script, toolsets=["computer_use"])
    verifier.received(run, "computer_use", title)


@pytest.mark.case("computer_use")
def test_capture_a_window(hermes_runner, verifier, open_terminal):
    title = verifier.token()
    open_terminal(title)
    script = [call("computer_use", action="capture", mode="ax")]
    run = hermes_runner.chat("Capture the front window, as text.", script, toolsets=["computer_use"])
    verifier.received(run, "computer_use", title)
