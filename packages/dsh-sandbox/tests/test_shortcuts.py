"""Work that is done ahead of time changes no result."""

import os
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import psutil
import pytest

from dsh_sandbox.cli import main
from dsh_sandbox.confine import read_ahead
from dsh_sandbox.confine.guard import Guard
from dsh_sandbox.confine.linux import mounts
from dsh_sandbox.confine.policy import listings, protected_files
from dsh_sandbox.confine.policy.protected_files import GuardedFiles, Search

from .helpers import wait_until
from .test_git import USER, on_host


def test_a_read_only_call_obeys_what_has_changed_since_the_last(world):
    others = set(psutil.Process().children())
    secret = world.write("~/notes/token", "fake")
    assert [world.output(f"cat {secret}") for _ in range(2)] == ["fake"] * 2
    world.write("~/.ssh/config").with_name("id_ed25519").symlink_to(secret)
    assert world.output(f"cat {secret} -", stdin="once") == "# Hidden by dsh-sandbox.\nonce"
    world.settings["hide"] = ["~/project"]
    assert world.run("echo ran")["code"] == "SANDBOX_DENIED"
    assert set(psutil.Process().children()) <= others


def test_and_runs_although_the_last_policy_can_no_longer_be_set_up(world):
    world.settings["hide"] = ["secret"]
    secret = world.write("secret", "fake")
    world.output("true")
    secret.unlink()
    assert world.output("ls") == ""


def test_and_although_the_same_policy_now_needs_other_mounts(world):
    world.settings["hide"] = ["secret"]
    secret = world.write("secret", "fake")
    assert world.output("cat secret") == "# Hidden by dsh-sandbox.\n"
    secret.unlink()
    world.write("secret/key", "fake")
    assert world.output("ls -A secret && echo ran") == "ran\n"


def test_a_refusal_ends_with_its_cause(world, monkeypatch):
    monkeypatch.setattr(mounts, "_MAX_MOUNTS", 100)
    for number in range(100):
        world.write(f"{number}.log")
    world.settings["hide"] = ["*.log"]
    assert "over 100 mounts" in world.run("true")["error"]
    world.settings["hide"] = []
    assert world.output("echo ran") == "ran\n"


@pytest.fixture
def listed_ahead(world, monkeypatch):
    """Lists the workspace to its end."""

    def start(*wanted):
        monkeypatch.setattr(read_ahead, "SETTLED_NS", 0)
        ahead = read_ahead.ReadAhead(str(world.workspace), *wanted)
        wait_until(lambda: ahead._process.poll() == 0)
        return ahead

    return start


def test_a_search_finds_the_same_with_listings_that_were_read_ahead(world, listed_ahead, monkeypatch):
    for number in range(70):
        for name in (".envrc", "a.pem", "é \udcff\n/.vscode/tasks.json", "x.rules/y.rules", "plain"):
            world.write(f"{number}/{name}")
    (world.workspace / "empty").mkdir()
    (world.workspace / "link").symlink_to("0")
    search = Search((str(world.workspace),), guarded=GuardedFiles(("*.rules",), (), bool))
    alone = protected_files.find(search)
    assert len(alone.protected) == 3 * 70
    listings._remembered.clear()
    read_here, read = [], read_ahead.Reader.read
    monkeypatch.setattr(read_ahead.Reader, "read", lambda *args: read_here.append(args) or read(*args))
    monkeypatch.setattr(read_ahead, "start", lambda root, *wanted: listed_ahead(*wanted))
    monkeypatch.setattr(listings, "_READ_ALONE", 1)
    assert replace(protected_files.find(search), searched=[]) == replace(alone, searched=[])
    assert len(read_here) == listings._READ_AT_A_TIME + 1


def test_a_file_that_is_put_back_after_a_crash_is_protected_at_once(world, listed_ahead, monkeypatch):
    """From the root of a larger workspace, whose search the recovery does not share."""
    world.write("~/.gitconfig", USER)
    script = "git init -q a; cd a; echo kept > .envrc; git add -A; git commit -m one"
    on_host(world.workspace, script)
    with monkeypatch.context() as crash:
        crash.setattr(Guard, "settle", lambda guard, report: guard._watchdog.close())
        world.rw("unlink .envrc", workspace="a")
    monkeypatch.setitem(read_ahead._started_early, str(world.workspace), listed_ahead())
    listings._remembered.clear()
    assert "undid the change" in world.rw("echo x > a/.envrc")["hint"]
    assert (world.workspace / "a/.envrc").read_text() == "kept\n"


def test_so_is_one_that_another_process_writes_after_the_listing(world, listed_ahead, monkeypatch):
    world.write("a/file")
    monkeypatch.setitem(read_ahead._started_early, str(world.workspace), listed_ahead())
    written = world.write("a/.envrc", "kept")
    assert (world.rw("echo x > a/.envrc")["exit_code"], written.read_text()) == (2, "kept")


def test_nothing_is_read_ahead_for_a_process_that_spells_names_otherwise(world):
    script = "from dsh_sandbox.confine import read_ahead; print(read_ahead.start('/nowhere'))"
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}
    assert subprocess.check_output([sys.executable, "-c", script], env=ascii_only) == b"None\n"


def test_a_folder_that_has_only_just_changed_gets_no_stamp(world, monkeypatch):
    monkeypatch.setattr(read_ahead, "SETTLED_NS", 10**15)
    with closing(read_ahead.ReadAhead(str(world.workspace))) as ahead:
        wait_until(lambda: ahead._process.poll() == 0)
        assert ahead.receive() == {str(world.workspace): (None, (), (), ())}


def test_a_refused_command_leaves_no_reader_behind(world):
    others = set(psutil.Process().children())
    assert main(["run", "--mode", "rw-workspace", "--workspace", str(world.home), "--", "true"]) == 125
    assert set(psutil.Process().children()) <= others
