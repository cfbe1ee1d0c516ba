"""The preview that holds a conversation's changes, between the commands of a sandbox."""

import os
import time

import pytest

from dsh_sandbox.confine import run
from dsh_sandbox.confine.backend import Streams
from dsh_sandbox.confine.preview import held
from dsh_sandbox.confine.preview.store import Store
from dsh_sandbox.confine.request import Machine, Mode, Request
from dsh_sandbox.errors import SandboxError
from dsh_sandbox.settings import Settings

from .helpers import git
from .previewing import act, checkout, on_host, stored


class Conversation:
    def __init__(self, world, name="chat"):
        self.world, self.store = world, Store(str(world.hermes_home), ttl_hours=72)
        self.hold = held.Hold.open(self.store, name, str(world.workspace))

    def sh(self, script, jobs_go_on=False):
        """Also checks that nothing is done to the layer that a mounted overlay, or a job, would miss."""
        folders, files = self._layer()
        self.hold.before_commands()
        assert self._layer()[0] == folders
        assert not getattr(self, "busy", False) or self._layer()[1] >= files
        said, workspace, homes = [], str(self.world.workspace), (str(self.world.hermes_home),) * 2
        request, streams = (
            Request(script, workspace, workspace, Mode.PREVIEW),
            Streams(said.append, said.append),
        )
        outcome = run.execute(request, Machine.current(homes), Settings(), streams, overlay=self.hold.overlay)
        self.hold.after_commands(jobs_go_on)
        self.busy = jobs_go_on
        assert outcome.exit_code == 0, said
        return b"".join(said).decode().splitlines()

    def counts(self):
        return [str(each) for each in held.count(self.store, "chat")]

    def _layer(self):
        found = [*os.walk(self.hold.overlay.upper)]
        return {top for top, _, _ in found}, {f"{top}/{name}" for top, _, names in found for name in names}


@pytest.fixture
def chat(world):
    world.write(".git/info/exclude", "node_modules\n")
    checkout(world)
    conversation = Conversation(world)
    yield conversation
    conversation.hold.close()


def test_it_is_counted_locked_and_found_again(world, chat):
    chat.sh("git status; touch a")
    assert chat.counts() == []
    chat.sh("echo x | tee a b > n; git commit -qam held; mkdir node_modules; touch node_modules/x")
    assert chat.counts() == ["3 files, 1 commit and 1 ignored folder"]
    with pytest.raises(SandboxError, match="in use"):
        Conversation(world)
    assert "+x" in act(world, "diff", chat.hold.id)["diff"]
    chat.hold.close()
    for action in ("run", "apply", "discard", "undo"):
        assert "Only they" in act(world, action, chat.hold.id, cmd="true")["error"]
    chat.hold = Conversation(world).hold
    assert chat.sh("cat n") == ["x"]


def test_only_a_hold_with_nothing_in_it_expires(world, chat):
    chat.sh("echo held > a")
    for each in (chat, empty := Conversation(world, "idle")):
        each.hold.close()
        os.utime(world.hermes_home / "dsh-sandbox/previews" / each.hold.id, (0, time.time() - 10**8))
    assert len(chat.store.ids()) == 2
    Conversation(world, "later").hold.close()
    assert (chat.hold.id in stored(world), empty.hold.id in stored(world)) == (True, False)
    chat.hold = Conversation(world).hold
    assert chat.sh("cat a") == ["held"]


@pytest.mark.parametrize("jobs", [False, True], ids=["idle", "a job runs"])
@pytest.mark.parametrize(
    ("script", "log"),
    [
        ("true", ["mine"]),
        ("touch c; git status; git commit -q --allow-empty -m gone; git reset -q HEAD~", ["mine"]),
        ("echo held > a; git commit -qam held", ["held", "mine"]),
        ("git switch -qc topic/x; echo held > a; git commit -qam held", ["held", "mine"]),
    ],
)
def test_the_users_commits_show_beneath_the_held_ones(world, chat, script, log, jobs):
    chat.sh(script, jobs)
    on_host(world, "echo mine > b; git commit -qam mine")
    assert chat.sh("git status --short; git log --format=%s", jobs)[:-2] == log
    on_host(world, "echo more > b; git commit -qam more")
    assert chat.sh("git status --short; git log --format=%s; git fsck --no-dangling")[:-2] == [
        *log[:-1],
        "more",
        "mine",
    ]


def test_a_copy_that_a_job_may_have_open_hides_a_save_only_until_the_job_ends(world, chat):
    chat.sh("touch a", jobs_go_on=True)
    on_host(world, "echo mine > a; git commit -qam mine")
    assert chat.sh("cat a; git status --short; git log -1 --format=%s") == ["a", "files"]
    assert chat.sh("cat a; git status --short; git log -1 --format=%s") == ["mine", "mine"]
    assert chat.counts() == []


def test_the_users_new_file_shows_in_a_folder_that_was_made_again(world, chat):
    on_host(world, "mkdir -p d/e; touch d/old d/e/old")
    chat.sh("rm -r d; mkdir -p d/e; touch d/new")
    on_host(world, "touch d/mine d/e/mine")
    assert chat.sh("find d -type f | sort") == ["d/e/mine", "d/mine", "d/new"]
    assert chat.counts() == ["3 files"]
    assert git(world.workspace, "status", "--short") == "?? d/\n"
