"""Apply, undo and discard lose nothing, whichever of their steps meets a kill, a full disk or a save."""

import errno
import itertools
import json
import os
import random
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest

from dsh_sandbox.confine.preview import disk

from .helpers import git, tree
from .previewing import START, act, checkout, on_host, preview

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

SCRIPT = (
    "echo held | tee b > new; rm -r d a c; echo f > d; mkdir -m 750 a; echo g > a/g; ln -sfn b link; "
    "chmod 755 locked; echo h > locked/h; chmod 555 locked; git add b; git commit -qm held"
)
WRITES = ("rename", "replace", "unlink", "mkdir", "rmdir", "link", "symlink", "chmod", "mknod", "fsync")
NEED_ROOM = ("mkdir", "link", "symlink", "mknod", "fsync", "copyfileobj")
# The default tier tries a seeded sample of the steps, and the slow one all of them.
SAMPLES = pytest.mark.parametrize("sample", [3, pytest.param(None, marks=pytest.mark.slow)])


@contextmanager
def at_each_step(do, only=None):
    """Call `do` before each call that changes a file, and before each git that is started."""
    calls = [
        *((os, name) for name in WRITES),
        (shutil, "copyfileobj"),
        (disk, "_rename"),
        (subprocess, "run"),
    ]
    busy = []

    def preceded(real):
        def call(*args, **options):
            if not busy:
                busy.append(True)
                try:
                    do()
                finally:
                    busy.clear()
            return real(*args, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for module, name in calls:
            if not only or name in only:
                patch.setattr(module, name, preceded(getattr(module, name)))
        yield


def at_step(number, do, only=None):
    counter = itertools.count()
    return at_each_step(lambda: next(counter) == number and do(), only)


class Scene:
    """A preview of SCRIPT from a real run, which can be put back to how it was."""

    def __init__(self, world, action):
        self.world, self.action = world, action
        checkout(world)
        on_host(world, START)
        self.id, self.original = preview(world, SCRIPT), self.state()
        self._keep()
        assert "applied" in self.act("apply")
        self.applied = self.state()
        if action == "undo":
            self._keep()
        assert self.applied != self.original

    def act(self, action, **args):
        return act(self.world, action, self.id, **args)

    def state(self):
        files = {path: its for path, its in tree(self.world.workspace).items() if not path.startswith(".git")}
        return (
            files,
            git(self.world.workspace, "log", "--format=%H"),
            git(self.world.workspace, "ls-files", "-s"),
        )

    def steps(self, sample, only=None, **args):
        """Yields step numbers, each with the scene as it was before the action."""
        self._restore()
        counter = itertools.count()
        with at_each_step(lambda: next(counter), only):
            assert "error" not in self.act(self.action, **args)
        total = next(counter)
        assert total > 10
        for number in sorted(random.Random(total).sample(range(total), sample or total)):
            self._restore()
            print("step", number, "of", total)
            yield number

    def killed_at(self, number, **args):
        if not (child := os.fork()):
            with at_step(number, lambda: os.kill(os.getpid(), signal.SIGKILL)):
                self.act(self.action, **args)
            os._exit(0)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL

    def assert_each_file_is_whole(self):
        for path, its in self.state()[0].items():
            if its[0].startswith("-") and not os.path.basename(path).startswith(".dsh-"):
                assert its in (self.original[0].get(path), self.applied[0].get(path))

    def assert_it_goes_both_ways(self, first):
        """The first action may find that it has nothing left to do."""
        goals = {"apply": self.applied, "undo": self.original}
        result = self.act(first)
        assert result.get("code") in (None, "SANDBOX_UNKNOWN_PREVIEW", "SANDBOX_NOTHING_TO_UNDO"), result
        assert self.state() == goals.pop(first)
        [(second, goal)] = goals.items()
        assert "error" not in self.act(second)
        assert self.state() == goal

    def _keep(self):
        self._shell("rm -rf kept; mkdir kept; cp -a project hermes/dsh-sandbox/previews kept")

    def _restore(self):
        self._shell(
            "rm -rf project hermes/dsh-sandbox/previews; cp -a kept/project .; "
            "cp -a kept/previews hermes/dsh-sandbox"
        )

    def _shell(self, script):
        # In a namespace of their own, a user can read and remove their files whatever the modes.
        subprocess.run(["unshare", "-Ur", "sh", "-ec", script], cwd=self.world.home, check=True)


@pytest.fixture(params=["apply", "undo"])
def scene(request, world):
    return Scene(world, request.param)


@SAMPLES
def test_after_a_kill_it_can_be_finished_or_taken_back(scene, sample):
    for turn, number in enumerate(scene.steps(sample)):
        scene.killed_at(number)
        scene.assert_each_file_is_whole()
        scene.assert_it_goes_both_ways(["apply", "undo"][turn % 2])


@SAMPLES
def test_after_a_full_disk_it_can_be_finished_or_taken_back(scene, sample):
    for turn, number in enumerate(scene.steps(sample, NEED_ROOM)):
        counter = itertools.count()

        def fill():
            if next(counter) >= number:  # noqa: B023
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with at_each_step(fill, NEED_ROOM):
            result = scene.act(scene.action)
        assert "No space left" in result.get("error", "No space left"), result
        assert "fault" not in result.get("error", ""), result
        scene.assert_each_file_is_whole()
        scene.assert_it_goes_both_ways(["apply", "undo"][turn % 2])


@SAMPLES
def test_a_save_at_any_moment_survives(scene, sample):
    for turn, number in enumerate(scene.steps(sample)):
        saved = scene.world.workspace / ("b", "c", "new")[turn % 3]

        def save(path=saved, in_place=turn % 2):
            path.write_text("mine\n") if in_place else scene.world.write("~/draft", "mine\n").replace(path)

        with at_step(number, save):
            result = scene.act(scene.action)
        assert result.get("code") in (None, "SANDBOX_CONFLICT"), result
        assert "error" not in result or f"changed {saved.name}" in result["error"]
        for action in ("apply", "undo", "undo", "apply"):
            assert saved.read_text() == "mine\n"
            assert "fault" not in scene.act(action).get("error", "")
        assert saved.read_text() == "mine\n"
        assert not list(scene.world.workspace.rglob(".dsh-*"))


@SAMPLES
@pytest.mark.parametrize("action", ["apply", "discard"])
def test_a_kill_while_some_paths_are_chosen_keeps_the_rest_held(world, action, sample):
    scene = Scene(world, action)
    for number in scene.steps(sample, paths=["a", "new"]):
        scene.killed_at(number, paths=["a", "new"])
        for names in (["a"], ["new"]) * (action == "discard"):
            assert scene.act("discard", paths=names).get("code") in (None, "SANDBOX_BAD_ARGS")
        assert "applied" in scene.act("apply")
        files, *history = scene.applied
        if action == "discard":
            files = {path: its for path, its in files.items() if path not in ("a/g", "new")}
            files["a"] = scene.original[0]["a"]
        assert scene.state() == (files, *history)


@pytest.mark.parametrize("count", [120, pytest.param(2000, marks=pytest.mark.slow)])
def test_the_last_file_is_saved_while_the_first_are_applied(world, count):
    on_host(world, f"for n in $(seq {3000 - count} 2999); do echo old > $n; done")
    preview_id = preview(world, "for n in *; do echo held > $n; done")

    def save_once_it_has_begun():
        if (world.workspace / str(3000 - count)).read_text() == "held\n" and not (
            world.home / "saved"
        ).exists():
            world.write("2999", "mine\n")
            world.write("~/saved")
        return False

    world.interrupted = save_once_it_has_begun
    result = act(world, "apply", preview_id)
    assert (result["code"], "changed 2999 while" in result["error"]) == ("SANDBOX_CONFLICT", True)
    assert [(world.workspace / name).read_text() for name in ("2998", "2999")] == ["held\n", "mine\n"]
    assert act(world, "diff", preview_id)["diff"].endswith("@@ -1 +1 @@\n-mine\n+held\n")


def test_a_preview_that_fills_its_disk_has_an_id_and_can_be_cut_down(world):
    world.write("a", "old\n")
    script = f"""
        mount -t tmpfs -o size=3m none {world.hermes_home}
        dsh-sandbox run --json --mode preview -- 'echo new > a; cat /dev/zero > big'
        id=$(ls {world.hermes_home}/dsh-sandbox/previews)
        for words in list "apply $id a" "discard $id big" "apply $id"
        do dsh-sandbox preview $words --json; done
    """
    done = subprocess.run(
        ["unshare", "-Urm", "sh", "-c", script],
        cwd=world.workspace,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    ran, listed, refused, discarded, applied = map(json.loads, done.stdout.splitlines())
    assert f"dsh-sandbox preview discard {ran['preview']} PATH" in ran["hint"]
    assert listed["previews"][0]["changes"] == {"added": ["big"], "modified": ["a"], "deleted": []}
    assert "No space left" in refused["error"]
    assert (discarded["changes"]["added"], applied["changes"]["modified"]) == (["big"], ["a"])
    assert {path.name: path.read_text() for path in world.workspace.iterdir()} == {"a": "new\n"}
