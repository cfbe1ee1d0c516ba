"""Commits in a preview are held as commits, while the user goes on committing."""

import random
import tempfile

import pytest

from dsh_sandbox.confine.preview.git.scratch import unshared_rows

from .helpers import git, repository, tree
from .previewing import act, checkout, on_host, preview

HELD = "echo held > a; git commit -qam held"
MINE = "echo mine > b; git commit -qam mine"


@pytest.fixture(autouse=True)
def _checkout(world):
    checkout(world)


def history(world, *words):
    git(world.workspace, "fsck", "--no-dangling")
    return git(world.workspace, "log", "--format=%s", *words).split()[:-2]


def status(world):
    return git(world.workspace, "status", "--short").splitlines()


def refs(world):
    return git(world.workspace, "show-ref", "--head") + (world.workspace / ".git/HEAD").read_text()


def test_the_review_lists_commits_and_no_files_of_gits(world):
    result = world.run(f"{HELD}; git tag v1; git branch side", mode="preview")
    assert (result["changes"], "folded" in result) == ({"added": [], "modified": ["a"], "deleted": []}, False)
    commit, main, side, tag = result["commits"]
    new = commit.split()[1].rstrip(":")
    assert (commit, main[-7:]) == (f"Commit {new}: held", new)
    assert (side, tag) == (f"Ref: side is new, at {new}", f"Ref: tags/v1 is new, at {new}")
    assert ".git" not in act(world, "diff", result["preview"])["diff"]


@pytest.mark.parametrize(
    "script",
    [
        HELD,
        f"git switch -qc topic/x; {HELD}",
        f"{HELD}; git gc -q; git tag -am note v1",
        f"{HELD}; git reset -q --hard HEAD~2",
        f"{HELD}; git switch -q --detach; git branch -qD main old",
        f"{HELD}; echo staged > n; git add n; git rm -q c; echo more >> n",
        "echo held > a; git commit -qa --amend -m amended",
        "echo held > a; git stash -q; echo again > b; git stash -q",
        f"git switch -qc side; {HELD}; git switch -q main; echo x > a; git commit -qam x; ! git merge side",
        f"git switch -qc side; {HELD}; git switch -q main; {MINE}; git merge -q --no-edit side",
    ],
)
def test_after_apply_git_says_what_it_said_in_the_preview_and_undo_takes_it_back(world, script):
    look = "git show-ref --head; cat .git/HEAD; git status --short; git stash list; git fsck --no-dangling"
    on_host(world, "git branch old")
    before, preview_id = world.output(look), preview(world, script)
    held = world.output(look, preview=preview_id)
    on_host(world, "touch a b c; git status")  # It rewrites the index.
    for action, expected in (("apply", held), ("undo", before), ("apply", held)):
        assert "error" not in act(world, action, preview_id)
        assert world.output(look) == expected


@pytest.mark.parametrize("then", ["", "git gc -q", "git pack-refs --all"])
@pytest.mark.parametrize("continued", [False, True])
def test_held_commits_go_on_top_of_the_users(world, then, continued):
    preview_id = preview(world, f"{HELD}; {then}")
    on_host(world, f"{MINE}; echo staged > c; git add c; {then}")
    if continued:
        said = world.output("git log -2 --format=%s; git status --short", preview=preview_id)
        assert said == "held\nmine\nM  c\n"
    assert "applied" in act(world, "apply", preview_id)
    assert (history(world), status(world)) == (["held", "mine"], ["M  c"])
    assert "undone" in act(world, "undo", preview_id)
    assert (history(world), status(world)) == (["mine"], ["M  c"])


def test_a_held_branch_follows_the_users_commits(world):
    preview_id = preview(world, f"git switch -qc topic; {HELD}")
    on_host(world, MINE)
    assert "applied" in act(world, "apply", preview_id)
    assert (history(world), history(world, "main"), status(world)) == (["held", "mine"], ["mine"], [])


def test_commits_that_clash_go_to_a_branch_of_their_own(world):
    preview_id = preview(world, f"echo held > c; {HELD}")
    on_host(world, "echo mine > a; git commit -qam mine")
    assert world.output("git log -2 --format=%s", preview=preview_id) == "held\nfiles\n"
    before = tree(world.workspace)
    assert "changed a after" in act(world, "apply", preview_id)["error"]
    assert tree(world.workspace) == before
    assert "still change a" in act(world, "discard", preview_id, paths=["a"])["hint"]
    branch = act(world, "apply", preview_id)["hint"].split("the branch ")[1].split(",")[0]
    assert (history(world), history(world, branch), status(world)) == (["mine"], ["held"], [" M c"])


def test_files_and_commits_are_applied_or_discarded_apart(world):
    preview_id = preview(world, f"echo held > c; {HELD}")
    assert "commits" not in act(world, "apply", preview_id, paths=["a"])
    assert (history(world), status(world)) == ([], [" M a"])
    assert world.output("git log -1 --format=%s; git status --short", preview=preview_id) == "held\n"
    assert "commits" in act(world, "apply", preview_id)
    assert (history(world), status(world)) == (["held"], [])
    act(world, "undo", preview_id)
    assert "commits" in act(world, "discard", preview_id, paths=[".git"])
    act(world, "apply", preview_id)
    assert (history(world), status(world)) == ([], [" M a", " M c"])


def test_undo_refuses_once_the_user_has_committed_on_top(world):
    act(world, "apply", preview_id := preview(world, HELD))
    on_host(world, MINE)
    assert "changed the branch main" in act(world, "undo", preview_id)["error"]
    assert (history(world), status(world)) == (["mine", "held"], [])


def test_nothing_is_applied_while_the_users_git_is_at_work(world):
    preview_id, before = preview(world, HELD), refs(world)
    lock = world.write(".git/index.lock")
    assert act(world, "apply", preview_id)["code"] == "SANDBOX_BUSY"
    assert (refs(world), (world.workspace / "a").read_text()) == (before, "a\n")
    lock.unlink()
    assert "applied" in act(world, "apply", preview_id)


@pytest.mark.parametrize("meanwhile", ["true", "git commit -q --allow-empty -m mine"])
def test_a_repository_inside_the_project(world, meanwhile):
    inner, go = repository(world.workspace / "lib"), "cd lib"
    preview_id = preview(world, f"{go}; touch n; git add n; git commit -qm held")
    on_host(world, f"{go}; {meanwhile}")
    assert " in lib/.git: held" in act(world, "apply", preview_id)["commits"][0]
    expected = ["held", *["mine"] * (meanwhile != "true"), "first"]
    assert (git(inner, "log", "--format=%s").split(), git(inner, "status", "-s")) == (expected, "")


def test_commits_whose_parent_the_user_has_pruned_never_reach_the_repository(world):
    on_host(world, MINE)
    preview_id = preview(world, HELD)
    on_host(
        world, "git commit -q --amend -m other; git reflog expire --expire=now --all; git gc -q --prune=now"
    )
    assert "no longer in your repository" in act(world, "apply", preview_id)["error"]
    act(world, "discard", preview_id, paths=[".git"])
    act(world, "apply", preview_id)
    assert (history(world, "--all"), status(world)) == (["other"], [" M a"])


def test_the_index_follows_a_commit_even_with_no_room_for_its_listing(world, monkeypatch):
    held = preview(world, HELD)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: open("/dev/full", "wb"))  # noqa: SIM115
    act(world, "apply", held)
    assert (history(world), status(world)) == (["held"], [])


def test_comparing_large_indexes_finds_every_changed_row_and_no_other():
    draw = random.Random(0)
    rows = [b"100644 %040d 0\tfile%04d" % (version, n) for n in range(500) for version in (1, 2)]
    for changed in [0, 1, 2, 10, 100, 500, 1000] * 5:
        before = set(draw.sample(rows, draw.choice([0, 500, 1000])))
        after = before ^ set(draw.sample(rows, changed))
        listings = (b"".join(row + b"\0" for row in rows if row in each) for each in (before, after))
        assert unshared_rows(*listings) == (before - after, after - before)
