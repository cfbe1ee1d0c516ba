"""Previews, on bubblewrap's own overlays and on the ones that older versions need."""

import itertools
import json
import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dsh_sandbox.confine.linux import features
from dsh_sandbox.confine.preview import changes, store
from dsh_sandbox.host import session

from .helpers import git, is_running, repository, tree, unique_sleep, wait_until
from .previewing import START, act, paths, preview, steps, stored


@pytest.fixture(params=["own", "outer"])
def overlays(request, bwrap_without):
    if request.param == "outer":
        bwrap_without("--overlay")


@pytest.fixture
def files(world):
    (world.home / "outside").mkdir()
    subprocess.run(START, shell=True, cwd=world.workspace, check=True)
    return world


@pytest.mark.parametrize(
    ("cmd", "added", "modified", "deleted"),
    [
        ("touch a d/a d; cp a b; mv b a; chmod 644 a", [], [], []),
        ("mkdir -p n/m n/o; touch n/m/f 'é x'; echo > a; rm d/a", ["n/m/f", "n/o/", "é x"], ["a"], ["d/a"]),
        ("chmod 700 a d; ln -sfn d link; rmdir empty", [], ["a", "d/", "link"], ["empty/"]),
        ("rm -r d; mkdir d; echo 2 > d/a; touch d/b", ["d/b"], [], ["d/e/a"]),
        ("rm -r d a; touch d; mkdir a", [], ["a/", "d"], ["d/a", "d/e/a"]),
        ("mv a b; mv d/e f", ["b", "f/a"], [], ["a", "d/e/a"]),
        ("touch $(printf 'not\\377utf8')", ["not\udcffutf8"], [], []),
    ],
)
def test_changes_are_listed_and_the_host_is_untouched(files, overlays, cmd, added, modified, deleted):
    (files.workspace / "a").chmod(0o644)
    before = tree(files.workspace)
    result = files.run(f"umask 022; {cmd}", mode="preview")
    assert result["changes"] == {"added": added, "modified": modified, "deleted": deleted}
    assert tree(files.workspace) == before


def test_long_lists_are_capped_and_counted(world):
    result = world.run("seq 500 | xargs touch", mode="preview")
    assert (len(result["changes"]["added"]), result["counts"]) == (
        100,
        {"added": 500, "modified": 0, "deleted": 0},
    )


def test_continue_then_discard(files, overlays):
    files.workspace = files.workspace.rename(files.home / "a, b: c")
    preview_id = preview(files, "echo new > b; echo gone > c; mkdir -p dark/x; chmod 0 dark")
    result = files.run("cat b; rm c a; id -u", preview=preview_id)
    assert (result["stdout"], result["preview"]) == (f"new\n{os.getuid()}\n", preview_id)
    assert result["changes"] == {"added": ["b", "dark/x/"], "modified": [], "deleted": ["a"]}
    assert files.rw("true", preview=preview_id)["code"] == "SANDBOX_BAD_ARGS"
    assert act(files, "discard", preview_id) == {"discarded": preview_id}
    assert act(files, "apply", preview_id)["code"] == "SANDBOX_UNKNOWN_PREVIEW"
    assert (stored(files), (files.workspace / "a").exists()) == ([], True)


def test_git_can_apply_the_diff(files):
    cmd = (
        r"printf 'x\r\ny' >> a; rm d/a link; echo now a file > link; chmod +x d/e/a; ln -sfn b out; "
        r"""echo é > 'n "q" é'; echo x > 'two words'; touch d/nothing"""
    )
    preview_id = preview(files, cmd)
    diff = act(files, "diff", preview_id)["diff"]
    assert "--- a/a\n+++ b/a\n@@ -1 +1,3 @@\n 1\n+x\r\n+y\n\\ No newline at end of file\n" in diff
    patched = shutil.copytree(files.workspace, files.home / "copy", symlinks=True)
    git(patched, "apply", str(files.write("~/patch", diff)))
    act(files, "apply", preview_id)
    assert tree(patched) == tree(files.workspace)


def test_the_diff_names_binary_files_and_redacts(world):
    preview_id = preview(world, r"printf 'a\0b' > blob; echo sk-fake-0123456789 > key")
    diff = act(world, "diff", preview_id)["diff"]
    assert "Binary or very large files /dev/null and b/blob differ" in diff
    assert "+sk-***" in diff


# Only at the end: a folder that cannot be searched is read-only for the next command.
last_steps = st.lists(st.builds("chmod {} {}".format, st.sampled_from(["0", "640"]), paths), max_size=2)


@pytest.mark.parametrize("examples", [15, pytest.param(300, marks=pytest.mark.slow)])
def test_apply_gives_the_tree_that_rw_workspace_gives_and_undo_the_first(world, overlays, examples):
    @settings(derandomize=True, deadline=None, max_examples=examples, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.lists(steps, min_size=2, max_size=6), min_size=1, max_size=3), last_steps)
    def check(commands, ending):
        compare_both_ways(world, [*commands[:-1], commands[-1] + ending])

    check()


def test_a_hard_link_to_an_unchanged_file_is_still_one_after_an_undo(world):
    compare_both_ways(world, [["echo x >> a", "ln d/a d/a.twin"]])


def compare_both_ways(world, commands):
    root = world.home / os.urandom(4).hex()
    for name in ("direct", "previewed", "outside"):
        (root / name).mkdir(parents=True)
        subprocess.run(START if name != "outside" else "true", shell=True, cwd=root / name, check=True)
    before, preview_id = tree(root / "previewed"), None
    for script in map("; ".join, commands):
        world.rw(script, workspace=str(root / "direct"))
        preview_id = world.run(script, mode="preview", workspace=str(root / "previewed"), preview=preview_id)[
            "preview"
        ]
    assert tree(root / "previewed") == before
    assert act(world, "apply", preview_id)["applied"] == preview_id
    assert tree(root / "previewed") == tree(root / "direct")
    assert os.listdir(root / "outside") == []
    if tree(root / "direct") != before:
        assert act(world, "undo", preview_id)["undone"] == preview_id
        assert tree(root / "previewed") == before
        assert act(world, "apply", preview_id)["applied"] == preview_id
        assert tree(root / "previewed") == tree(root / "direct")


@pytest.mark.parametrize("examples", [12, pytest.param(300, marks=pytest.mark.slow)])
def test_applying_by_path_adds_up_to_the_whole_and_each_undo_takes_one_back(world, examples):
    @settings(derandomize=True, deadline=None, max_examples=examples, suppress_health_check=list(HealthCheck))
    @given(st.lists(steps, min_size=4, max_size=8), st.lists(st.integers(0, 99), min_size=1, max_size=3))
    def check(script, picks):
        direct, previewed, preview_id = run_both_ways(world, script)
        trees = []
        for pick in picks:
            listed = itertools.chain(*world.run("true", preview=preview_id)["changes"].values())
            if len(names := sorted(set(listed) - {"./"})) < 2:
                break
            trees.append(tree(previewed))
            name = names[pick % len(names)].rstrip("/")
            assert "applied" in act(world, "apply", preview_id, paths=[name])
            now = tree(previewed)
            assert without_links(now).get(name) == without_links(tree(direct)).get(name)
            changed = {path for path, _ in without_links(now).items() ^ without_links(trees[-1]).items()}
            assert all(os.path.commonpath([path, name]) in (path, name) for path in changed)
            if "error" in act(world, "diff", preview_id):  # That was all of it.
                break
        if without_links(tree(previewed)) != without_links(tree(direct)):
            trees.append(tree(previewed))
            assert "applied" in act(world, "apply", preview_id)
        assert without_links(tree(previewed)) == without_links(tree(direct))
        for earlier in reversed(trees):
            assert "undone" in act(world, "undo", preview_id)
            assert without_links(tree(previewed)) == without_links(earlier)
        assert act(world, "undo", preview_id)["code"] == "SANDBOX_NOTHING_TO_UNDO"

    check()


@pytest.mark.parametrize("examples", [10, pytest.param(300, marks=pytest.mark.slow)])
def test_what_is_discarded_stays_as_it_was_and_the_rest_applies(world, examples):
    @settings(derandomize=True, deadline=None, max_examples=examples, suppress_health_check=list(HealthCheck))
    @given(st.lists(steps, min_size=4, max_size=8), st.integers(0, 99))
    def check(script, pick):
        direct, previewed, preview_id = run_both_ways(world, script)
        before, after = without_links(tree(previewed)), without_links(tree(direct))
        if not (names := sorted({path for path, _ in before.items() ^ after.items()} - {"."})):
            return
        name = names[pick % len(names)]
        if "in the place of the folder" in act(world, "discard", preview_id, paths=[name]).get("error", ""):
            assert any(after.get(str(each), "d")[0][0] != "d" for each in Path(name).parents)
            return
        assert "applied" in act(world, "apply", preview_id)
        expected = {path: its for path, its in after.items() if not Path(path).is_relative_to(name)}
        expected |= {path: its for path, its in before.items() if Path(path).is_relative_to(name)}
        above = {str(each): before[str(each)] for each in Path(name).parents if name in before}
        assert without_links(tree(previewed)) == above | expected

    check()


def test_a_user_who_is_not_root_keeps_the_modes_of_what_stays_held(world):
    script = (
        "dsh-sandbox run --mode preview -- 'mkdir d; touch a d/b; chmod 400 d/b; chmod 500 d'; "
        f"id=$(ls {world.hermes_home}/dsh-sandbox/previews); "
        'for words in "discard $id a" "apply $id"; do dsh-sandbox preview $words; done'
    )
    user = ["unshare", "--map-user=1000", "--map-group=1000"]
    subprocess.run([*user, "sh", "-ec", script], cwd=world.workspace, stdin=subprocess.DEVNULL, check=True)
    modes = {path: mode for path, (mode, _) in tree(world.workspace).items() if path != "."}
    assert modes == {"d": "dr-x------", "d/b": "-r--------"}


def run_both_ways(world, script):
    root = world.home / os.urandom(4).hex()
    for name in ("direct", "previewed"):
        (root / name).mkdir(parents=True)
        subprocess.run(START, shell=True, cwd=root / name, check=True)
    world.rw("; ".join(script), workspace=str(root / "direct"))
    result = world.run("; ".join(script), mode="preview", workspace=str(root / "previewed"))
    return root / "direct", root / "previewed", result["preview"]


def without_links(found):
    """Two names of one file become two files if only one of them is chosen."""
    return {path: (mode, its[0] if isinstance(its, tuple) else its) for path, (mode, its) in found.items()}


def test_apply_keeps_time_stamps_and_names_protected_files(files, overlays):
    result = files.run("touch -d 2001-02-03 old; git init -q; echo x > d/.envrc", mode="preview")
    assert result["new_protected"] == ["d/.envrc"]
    assert act(files, "apply", result["preview"])["new_protected"] == result["new_protected"]
    assert time.localtime((files.workspace / "old").stat().st_mtime)[:3] == (2001, 2, 3)


def test_a_folder_of_the_workspace_that_is_on_path_is_applied_like_any_other(files, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{files.workspace}/d")
    files.settings["expose"] = [f"{files.workspace}/d/e"]
    assert act(files, "apply", preview(files, "touch d/new d/e/new"))["counts"]["added"] == 2


def test_a_commit_can_be_previewed(world, overlays):
    repository(world.workspace)
    world.write("~/.gitconfig", "[user]\nname = Me\nemail = me@example.com")
    preview_id = preview(world, "touch new; git add -A; git commit -qm second")
    assert git(world.workspace, "log", "--format=%s") == "first\n"
    assert "new_protected" not in act(world, "apply", preview_id)
    assert (
        git(world.workspace, "log", "--format=%s") + git(world.workspace, "status", "-s") == "second\nfirst\n"
    )


def test_env_files_that_a_preview_changed_stay_hidden_from_the_network(world, overlays):
    for name in (".env", "gone/.env"):
        world.write(name, "fake-secret\n")
    preview_id = preview(world, "echo more >> .env; rm -r gone")
    result = world.run("cat .env", preview=preview_id, network=True)
    assert result["stdout"] == "# Hidden by dsh-sandbox.\n"
    assert result["changes"] == {"added": [], "modified": [".env"], "deleted": ["gone/.env"]}


CONFLICTS = [
    ("echo mine > a", "echo theirs > a", "a"),
    ("echo mine > a", "rm a", "a"),
    ("echo mine > a", "chmod 600 a", "a"),
    ("rm a", "echo theirs > a", "a"),
    ("echo mine > new", "echo theirs > new", "new"),
    ("rm -r d", "echo theirs > d/e/new", "d/e"),
    ("rm -r d", "echo theirs > d/e/a", "d/e/a"),
    ("echo mine > d/new", "rm -r d; ln -s ../outside d", "d"),
]


@pytest.mark.parametrize(("mine", "theirs", "path"), CONFLICTS)
@pytest.mark.parametrize("when", ["during", "between", "after"])
def test_a_conflict_changes_nothing(files, mine, theirs, path, when):
    def change_the_host():
        subprocess.run(theirs, shell=True, cwd=files.workspace, check=True)

    if when == "during":
        go = files.write("~/signals/wait")
        with ThreadPoolExecutor() as pool:
            running = pool.submit(
                preview, files, f"{mine}; touch other; while test -e {go}; do sleep 0.01; done"
            )
            wait_until(lambda: list(files.hermes_home.glob("*/previews/*/upper/other")))
            change_the_host()
            go.unlink()
        preview_id = running.result()
    else:
        preview_id = preview(files, f"{mine}; touch other")
        change_the_host()
    if when == "between":
        files.run("true", preview=preview_id)
    before = tree(files.home / "outside"), tree(files.workspace)
    result = act(files, "apply", preview_id)
    assert result.get("code") == "SANDBOX_CONFLICT"
    assert f"changed {path}" in result["error"]
    assert (tree(files.home / "outside"), tree(files.workspace)) == before


def test_other_changes_on_the_host_are_no_conflict(files):
    preview_id = preview(files, "touch a; echo same > d/a; echo mine > d/new")
    for name, text in (("a", "theirs\n"), ("d/a", "same\n"), ("d/other", ""), ("d/e/a", "theirs\n")):
        files.write(name, text)
    files.run("echo mine >> d/e/a", preview=preview_id)
    assert "applied" in act(files, "apply", preview_id)
    assert [(files.workspace / name).read_text() for name in ("a", "d/e/a")] == ["theirs\n", "theirs\nmine\n"]


def test_apply_refuses_a_workspace_that_has_moved_or_been_closed(files):
    preview_id = preview(files, "mkdir -p .git/hooks; touch new .git/hooks/pre-commit")
    files.settings["writable_roots"] = []
    assert "writable_roots" in act(files, "apply", preview_id)["error"]
    del files.settings["writable_roots"]
    repository(files.workspace)
    assert "now protected" in act(files, "apply", preview_id)["error"]
    files.workspace.rename(files.home / "moved")
    files.workspace.symlink_to("outside")
    assert act(files, "apply", preview_id)["code"] == "SANDBOX_CONFLICT"
    assert os.listdir(files.home / "outside") == []


def test_an_apply_that_is_interrupted_at_any_step_can_be_finished(files):
    cmd = "rm -r d a; echo f > d; mkdir -m 750 a; echo g > a/g; "
    cmd += "chmod 755 locked; echo h > locked/h; chmod 555 locked"
    original = files.workspace
    for steps_allowed in itertools.count():
        files.workspace = shutil.copytree(original, files.home / f"try{steps_allowed}", symlinks=True)
        if not steps_allowed:
            files.rw(cmd)
            expected = tree(files.workspace)
            continue
        preview_id, counter = preview(files, cmd), itertools.count(1)
        files.interrupted = lambda: next(counter) > steps_allowed  # noqa: B023
        first = act(files, "apply", preview_id)
        files.interrupted = lambda: False
        if "applied" in first:
            break
        assert first["code"] == "SANDBOX_INTERRUPTED"
        assert (
            act(files, "discard", preview_id)["code"]
            == files.run("true", preview=preview_id)["code"]
            == "SANDBOX_BUSY"
        )
        (files.workspace / "locked").chmod(0o755)  # As a kill in the middle of a step would leave it.
        assert "applied" in act(files, "apply", preview_id)
        assert tree(files.workspace) == expected
    assert steps_allowed == 10  # Five removals, four creations and a folder's mode.


def test_a_full_disk_stops_an_apply_with_the_old_file_whole(files, monkeypatch):
    preview_id, before = preview(files, "echo new > a"), tree(files.workspace)
    with monkeypatch.context() as patch, open("/dev/full", "wb", buffering=0) as full:
        patch.setattr(shutil, "copyfileobj", lambda *_: full.write(b"x"))
        assert "No space left" in act(files, "apply", preview_id)["error"]
    assert tree(files.workspace) == before
    assert "applied" in act(files, "apply", preview_id)


def test_every_command_passes_the_guard_at_apply(world):
    preview_id = preview(world, "touch first")
    world.run("touch risky", preview=preview_id)
    world.rejected.add("risky")
    assert act(world, "apply", preview_id)["code"] == "SANDBOX_DENIED"
    assert (world.guarded, os.listdir(world.workspace)) == (
        [("touch first", "local"), ("touch risky", "local")],
        [],
    )


def test_a_preview_belongs_to_its_conversation(world, monkeypatch):
    preview_id = preview(world, "touch new")
    for action in ("run", "diff", "apply", "discard"):
        assert (
            act(world, action, preview_id, session="other", cmd="true")["code"] == "SANDBOX_UNKNOWN_PREVIEW"
        )
    assert act(world, "diff", f"../previews/{preview_id}")["code"] == "SANDBOX_UNKNOWN_PREVIEW"
    monkeypatch.setattr(session, "earlier_ids", lambda session_id: ["chat"])
    assert "applied" in act(world, "apply", preview_id, session="chat after compression")


def test_one_call_at_a_time_and_a_stopped_command_keeps_its_preview(world):
    preview_id, sleep = preview(world, "true"), unique_sleep()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(world.run, f"touch new; {sleep}", preview=preview_id)
        wait_until(lambda: is_running(sleep))
        busy = act(world, "apply", preview_id)
        world.interrupted = lambda: True
    assert busy["code"] == "SANDBOX_BUSY"
    assert (running.result()["code"], running.result()["changes"]["added"]) == (
        "SANDBOX_INTERRUPTED",
        ["new"],
    )


def test_a_preview_survives_a_crash_during_its_command(world, monkeypatch):
    preview_id = preview(world, "true")
    with monkeypatch.context() as patch:
        patch.setattr(changes, "read", lambda preview: 1 / 0)
        assert world.run("touch new", preview=preview_id)["code"] == "SANDBOX_ERROR"
    assert world.run("true", preview=preview_id)["changes"]["added"] == ["new"]


def test_previews_expire(world):
    old, fresh = preview(world, "true"), preview(world, "true")
    os.utime(world.hermes_home / "dsh-sandbox/previews" / old, (0, time.time() - 73 * 3600))
    assert act(world, "diff", old)["code"] == "SANDBOX_UNKNOWN_PREVIEW"
    assert stored(world) == [fresh]


@pytest.mark.parametrize(
    ("record", "cause"), [(json.dumps({"format": store._FORMAT + 1}), "newer"), ("{", "damaged")]
)
def test_a_record_that_cannot_be_read_is_refused(world, record, cause):
    preview_id = preview(world, "true")
    (world.hermes_home / "dsh-sandbox/previews" / preview_id / "record.json").write_text(record)
    assert cause in act(world, "apply", preview_id)["error"]


def test_without_overlays_a_preview_fails_closed(world, bwrap_without, put_on_path, monkeypatch):
    bwrap_without("--overlay")
    mount = put_on_path("mount", "echo \"mount: unknown filesystem type 'overlay'.\" >&2; exit 32")
    find = features.system_program
    monkeypatch.setattr(
        features, "system_program", lambda name: str(mount) if name == "mount" else find(name)
    )
    result = world.run("touch made", mode="preview")
    assert (result["code"], "No overlay" in result["error"]) == ("SANDBOX_UNAVAILABLE", True)
    assert (os.listdir(world.workspace), stored(world)) == ([], [])
