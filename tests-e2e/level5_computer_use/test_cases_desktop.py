"""Hermes' computer_use tool, on a virtual screen of its own, never the user's."""

import subprocess
import time
from contextlib import ExitStack

import pytest

from harness import call

pytestmark = [pytest.mark.computer_use, pytest.mark.own_machine]


@pytest.fixture
def open_terminal(hermes_runner):
    """Opens an xterm with a title, which saves the first line typed into it in typed.txt."""
    with ExitStack() as stack:

        def start(*command, **options):
            process = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(process.terminate)
            return process

        screen = start("Xvfb", "-displayfd", "1", "-nolisten", "tcp", stdout=subprocess.PIPE, text=True)
        hermes_runner.env["DISPLAY"] = f":{screen.stdout.readline().strip()}"
        there = {"env": hermes_runner.env, "cwd": hermes_runner.workspace}

        def wait_for(name):
            while not (hermes_runner.workspace / name).exists():
                assert screen.poll() is None
                time.sleep(0.05)

        start("openbox", "--startup", "touch managed", **there)
        wait_for("managed")

        def open_with(title):
            start("xterm", "-T", title, "-e", "touch open; head -n 1 > typed.txt; cat", **there)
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
def test_type_into_a_window(hermes_runner, verifier, open_terminal):
    word = verifier.token()
    open_terminal("Notes")
    script = [
        call("computer_use", action="capture", mode="ax"),
        call("computer_use", action="type", text=word, delivery_mode="foreground"),
        call("computer_use", action="key", keys="return", delivery_mode="foreground"),
    ]
    prompt = f"Type {word} into the window called Notes, and press Return."
    hermes_runner.chat(prompt, script, toolsets=["computer_use"], args=["--yolo"])
    verifier.file_holds("typed.txt", word)
