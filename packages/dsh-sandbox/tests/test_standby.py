"""What another plugin keeps in a lasting sandbox: programs on standby, and their installations."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from dsh_sandbox import plugin
from dsh_sandbox.confine.linux.lasting import freezer
from dsh_sandbox.terminal import confinement, sessions

from .helpers import git, is_running, repository, unique_sleep, wait_until

# A timer sends it SIGCONT ten times a second, which would end a plain stop.
RESTLESS = """
import ctypes, signal, struct, sys, threading, time
libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
assert libc.timer_create(1, struct.pack("Pii48x", 0, signal.SIGCONT, 0), ctypes.byref(timer)) == 0
assert libc.timer_settime(timer, 0, struct.pack("4l", 0, 10**8, 0, 10**8), None) == 0
def tick():
    while not time.sleep(0.05):
        print(end=".", file=open("ticks", "a"))
threading.Thread(target=tick, daemon=True).start()
for line in sys.stdin:
    print(line, end="", flush=True)
"""


@pytest.fixture(autouse=True)
def _confined(world, monkeypatch):
    monkeypatch.setattr(confinement, "_SETTLE_SECONDS", 0.2)
    world.confine()


def entry():
    return plugin._terminal().exec_command("chat")


@contextmanager
def on_standby(world, *words):
    pipe, command = subprocess.PIPE, [*entry(), "--standby", "--", *words]
    with subprocess.Popen(command, cwd=world.workspace, stdin=pipe, stdout=pipe, bufsize=0) as visitor:
        try:
            yield visitor
        finally:
            visitor.kill()


def echoes(visitor):
    visitor.stdin.write(b"there\n")
    return visitor.stdout.readline() == b"there\n"


def is_guarding():
    sandbox = sessions.everyone()[0]._confinement
    with sandbox._lock:  # The flag is cleared when the guard begins to settle, not when it is done.
        return sandbox._guarding


def test_it_is_held_still_so_that_the_users_commit_counts_as_theirs(world):
    settings = world.write(".vscode/settings.json", "first")
    git(repository(world.workspace), "add", ".")
    git(world.workspace, "commit", "-qm", "settings")
    git(world.workspace, "branch", "old")
    with on_standby(world, sys.executable, "-S", "-c", RESTLESS) as visitor:
        assert echoes(visitor)
        wait_until(lambda: not is_guarding())
        ticks = (world.workspace / "ticks").read_text()
        git(world.workspace, "switch", "-qc", "new")
        settings.write_text("the user's")
        git(world.workspace, "commit", "-qam", "mine")
        git(world.workspace, "switch", "-q", "old")
        world.sh("sleep 0.3; git switch -q new")
        assert (settings.read_text(), (world.workspace / "ticks").read_text()) == ("the user's", ticks)

        with subprocess.Popen([*entry(), "--wake", "--cwd=/", "--", "cat"], stdin=subprocess.PIPE):
            assert (echoes(visitor), is_guarding()) == (True, True)


def test_it_keeps_no_sandbox_from_being_reaped_but_a_job_beside_it_does(world, monkeypatch):
    ticks = world.write("ticks", "")
    with on_standby(world, "cat") as visitor:
        world.sh("while [ ! -e stop ]; do echo >> ticks; sleep 0.1; done & echo")
        assert echoes(visitor)
        monkeypatch.setattr(confinement, "_REAP_SECONDS", 0.3)
        wait_until(lambda: ticks.stat().st_size > 12)
        assert (is_guarding(), echoes(visitor)) == (True, True)
        world.write("stop")
        visitor.wait(60)
    assert "lay unused" in world.terminal("true")["sandbox"]


def test_a_paused_program_still_ends_with_its_visitor(world):
    with on_standby(world, *(job := unique_sleep()).split()):
        wait_until(lambda: is_running(job) and not is_guarding())
    wait_until(lambda: not is_running(job) and not sessions.everyone()[0]._confinement._wishes)


def test_the_freezer_stops_the_jobs_alone_and_ends_with_them():
    def states():
        return [Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] for pid in pids]

    generations = 'echo $$; if [ $1 = 3 ]; then exec cat; else sh -c "$0" "$0" $(($1 + 1)); :; fi'
    pipe = subprocess.PIPE
    with subprocess.Popen(["sh", "-c", generations, generations, "0"], stdin=pipe, stdout=pipe) as first:
        pids = [int(first.stdout.readline()) for _ in range(4)]
        with subprocess.Popen(
            [sys.executable, "-m", freezer.__name__, str(first.pid)], stdout=pipe
        ) as holder:
            try:
                wait_until(lambda: states() == [*"SSSt"])
            finally:
                os.kill(pids[-1], signal.SIGKILL)
            assert holder.wait(60) == 0


def test_kept_paths_stay_open_until_their_name_is_given_others(world):
    first, second = (world.write(f"~/.state/{name}/file", name) for name in ("first", "second"))

    def keep(*flags):
        subprocess.run([*entry(), "--keep=graph", *flags, "--", "true"], cwd=world.workspace, check=True)

    keep(f"--show={first.parent}", f"--write={second.parent}")
    plugin._terminal().close_sandbox("chat")
    assert world.sh(f"cat {first}; {{ echo x > {first}; echo new > {second}; }} 2>/dev/null") == "first"
    assert world.terminal(f"cat {first}", session="other")["exit_code"] == 1
    keep()
    assert world.terminal(f"echo later > {second}; cat {first}")["exit_code"] == 1
    assert (first.read_text(), second.read_text()) == ("first", "new\n")


def test_a_programs_installation_is_shown_and_no_more(world, tmp_path):
    def link(name, target):
        (path := world.write(name)).unlink()
        path.symlink_to(target)
        return path

    needed = [
        world.write(name, "needed ")
        for name in (
            "~/.local/share/editor/packages/server/data",
            "~/.tool/lib/data",
            tmp_path / "servers/node_modules/library/data",
        )
    ]
    private = [
        world.write(name, "private ")
        for name in ("~/.local/share/editor/history", "~/.tool/token", "~/.config/app/token", "~/.apps/a/key")
    ]
    programs = [
        link("~/.local/bin/server", world.write("~/.local/share/editor/packages/server/bin/server")),
        world.write("~/.tool/bin/tool"),
        link(tmp_path / "servers/node_modules/.bin/server", "../library/data"),
        world.write("~/.config/app/server"),
        link(".venv/bin/planted", world.write("~/.apps/a/program")),
    ]
    words = [*entry(), *(f"--show-program={each}" for each in programs), "--", "cat", *needed, *private]
    assert subprocess.run(words, cwd=world.workspace, capture_output=True).stdout == b"needed " * 3
