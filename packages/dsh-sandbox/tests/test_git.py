"""Git gives the same repository inside as outside, and what can't work fails whole."""

import os
import random
import subprocess

import pytest

from .helpers import git, repository, tree

DATES = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2020-01-01T00:00:00Z")
USER = """
[user]\nname = Me\nemail = me@example.com\n[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always
[filter "upper"]\nclean = tr A-Z a-z\nsmudge = tr a-z A-Z
[alias]\nco = go -q\ngo = checkout
"""
HISTORY = """
git init -q --bare ../server.git; git init -q ../library; git -C ../library commit -q --allow-empty -m one
git init -q; git remote add origin ../server.git; mkdir .vscode .husky web api
echo '*.up filter=upper' > .gitattributes
for f in .envrc .vscode/settings.json .husky/pre-push web/.envrc web/a api/a A.up; do echo ONE > $f; done
chmod +x .husky/pre-push; git add -A; git commit -qm one
git switch -qc next; for f in .envrc .vscode/settings.json .husky/pre-push A.up; do echo TWO > $f; done
echo TWO > .vscode/tasks.json; git add -A; git commit -qm two
git switch -qc bare main; git rm -qr .vscode web/.envrc; echo THREE > api/a; git commit -qam three
git switch -qc web main; echo FOUR | tee web/a > web/.envrc; git commit -qam four
git switch -q main; git push -q origin main next bare next:theirs; git branch -qu origin/main
"""


def on_host(folder, script):
    return subprocess.run(
        ["sh", "-c", script], cwd=folder, env=os.environ | DATES, capture_output=True, text=True
    )


def prepare(world, name="project"):
    world.write("~/.gitconfig", USER)
    (folder := world.home / name).mkdir(parents=True, exist_ok=True)
    done = on_host(folder, f"set -e\n{HISTORY}")
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def project(world):
    prepare(world)
    return world


def state(folder):
    script = """
        git for-each-ref; git symbolic-ref HEAD; git rev-parse HEAD; git stash list
        git status -s; git ls-files -s
        git config --local -l; git worktree list --porcelain; git submodule status; git ls-remote origin
    """
    files = {path: each for path, each in tree(folder).items() if ".git" not in path.split("/")}
    return on_host(folder, script).stdout.replace(str(folder.parent), ""), files


STEPS = [
    *(f"git switch {branch}" for branch in ("main", "next", "bare", "web", "theirs", "-", "-c topic")),
    *(f"git merge --no-edit {branch} || git merge --abort" for branch in ("next", "bare", "web", "topic")),
    *(f"git rebase {branch} || git rebase --abort" for branch in ("main", "next", "web")),
    *(f"echo N >> {name}; git add -A; git commit -m N" for name in ("web/a", "api/a", "A.up", "new-N")),
    "cd web && git cherry-pick next || git cherry-pick --abort",
    "cd api && git checkout --detach HEAD~",
    "git reset --hard main",
    "echo N >> api/b; git stash -u",
    "git stash pop || git reset --hard",
    "git branch -m renamed-N",
    "git branch -u origin/next",
    "git push -u origin HEAD",
    "git fetch --prune && git pull --ff-only",
    "git remote add rN ../server.git && git fetch rN && git remote rename rN sN",
    "git config pull.rebase true",
    "git worktree add tree next~ && echo tree > .git/info/exclude",
    "git -C tree switch --detach next",
    "git worktree remove --force tree",
    "git submodule add ../library sub && git commit -m sub",
    "cd sub && git commit --allow-empty -m N && git switch -c bN",
    "git submodule update --init",
    "git submodule deinit -f sub",
]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 30))])
def test_random_commands_give_the_same_repository_inside_and_outside(world, seed):
    inside, outside = prepare(world, "in/project"), prepare(world, "out/project")
    world.settings["writable"] = ["~/in/server.git"]
    chance, done = random.Random(seed), []
    for number in range(25):
        done.append(step := chance.choice(STEPS).replace("N", str(number)))
        result = world.rw(step, workspace=str(inside), env=DATES)
        expected = on_host(outside, step)
        assert result["exit_code"] == expected.returncode, (done, result, expected.stderr)
        assert result.keys().isdisjoint({"hint", "warning"}), (done, result)
        assert state(inside) == state(outside), done


def test_the_users_uncommitted_edit_survives_a_stash_across_calls(project):
    edited = project.write(".vscode/settings.json", "mine\n")
    for step, content in (
        ("git stash -q", "ONE"),
        ("git rebase -q next", "TWO"),
        ("git reset -q --hard @{1}", "ONE"),
    ):
        assert (project.rw(step).keys(), edited.read_text()) == (
            {"exit_code", "stdout", "stderr"},
            f"{content}\n",
        )
    assert "hint" not in project.rw("git stash pop")
    assert edited.read_text() == "mine\n"


def test_lfs_works_with_the_users_own_configuration(project):
    on_host(project.workspace, "git lfs install; git lfs track '*.bin'; echo weights > model.bin; git add -A")
    script = "git commit -qm lfs; rm model.bin; git restore model.bin; echo more > b.bin; git add b.bin"
    assert project.rw(script) == {"exit_code": 0, "stdout": "", "stderr": ""}
    assert (project.workspace / "model.bin").read_text() == "weights\n"
    assert git(project.workspace, "show", ":b.bin").startswith("version https://git-lfs")


@pytest.mark.parametrize("scope", ["--global", "--local"])
def test_a_filter_that_cannot_run_fails_the_command(project, scope):
    project.write("~/.hidden/filter", "#!/bin/sh\ntr a-z A-Z").chmod(0o755)
    on_host(project.workspace, f"git config {scope} filter.own.clean ~/.hidden/filter")
    project.write(".gitattributes", "*.own filter=own")
    result = project.rw("echo x > a.own; git add a.own")
    assert (result["exit_code"], "hides" in result["hint"]) == (128, True), result
    assert git(project.workspace, "ls-files", "a.own") == ""


def test_from_a_subfolder_only_that_and_the_git_folder_are_writable(project):
    web = {"workspace": "web"}
    script = "git switch -q web && echo x > a && git commit -qam mine && git branch -qu origin/main"
    assert project.rw(f"{script} && git stash -q && git rebase -q main", **web)["exit_code"] == 0
    assert git(project.workspace, "status", "-sb") == "## web...origin/main [ahead 2]\n"
    for path in ("../api/a", "../new", "../.git/hooks/pre-commit"):
        assert project.rw(f"echo x > {path}", **web)["exit_code"] != 0


@pytest.mark.parametrize("args", [{"workspace": "web"}, {"mode": "preview"}, {"network": True}])
def test_what_would_change_a_file_that_is_read_only_fails_whole(project, args):
    if "network" in args:
        project.write(".envrc", "export TOKEN=mine")
    before = state(project.workspace)
    for step in (
        *("switch next", "checkout theirs", "-C . merge next", "rebase next", "reset --hard next"),
        *("cherry-pick next", "pull origin next", "checkout -b new origin/next"),
        *("co next", "rm api/a .envrc", "bisect start next main", "switch --orphan new"),
        *["sparse-checkout set web"] * ("workspace" in args),
        *("checkout next -- :/", "checkout next :/", "restore -s next :/", "restore --source=next -S -W :/"),
    ):
        result = project.run(f"git {step}", **{"mode": "rw-workspace", **args})
        assert (result["exit_code"], "so nothing was done" in result["hint"]) == (1, True), step
    assert state(project.workspace) == before


def test_what_leaves_those_files_alone_is_not_refused(project):
    project.write("api/a", "the user's")
    for step in (
        *("checkout web -- a", "restore --staged :/", "restore .", "checkout main --", "checkout -qb a"),
        *("restore -s web -S -W a", "checkout HEAD .", "-C .. bisect start --no-checkout next main"),
    ):
        assert project.rw(f"git {step}", workspace="web")["exit_code"] == 0, step
    assert git(project.workspace, "status", "-s") == " M api/a\n"


@pytest.mark.parametrize(
    "step",
    [
        "rm .envrc",
        "rm -r api .vscode",
        "-C web rm .envrc",
        "rm -r web",
        "mv .husky/pre-push api",
        "stash -u",
        "worktree remove 'my tree'",
        "worktree remove --force beside",
        "worktree move '../project/my tree' moved",
    ],
)
def test_so_does_what_would_take_a_protected_file_away(project, step):
    project.write(".vscode/launch.json")
    if step == "rm -r web":
        project.write("web/node_modules/a")
    on_host(project.workspace, "git worktree add -d 'my tree'; git worktree add ../beside; echo x > api/a")
    before = state(project.workspace)
    result = project.rw(f"git {step}")
    assert (result["exit_code"], "so nothing was done" in result["hint"]) == (1, True), result
    assert state(project.workspace) == before


def test_also_among_more_files_than_a_command_line_holds(project):
    for number in range(700):
        project.write(f"api/{number:0200}")
    git(project.workspace, "add", "-A")
    assert "so nothing was done" in project.rw("git rm -qrf api .envrc")["hint"]
    assert (project.workspace / "api/a").exists()


@pytest.mark.parametrize(
    "steps",
    [
        ["git rm -r web", "git rm --cached .envrc", "git mv api/a .vscode", "git rm A.up"],
        ["git sparse-checkout set api", "git switch next", "git sparse-checkout disable"],
        ["git fetch --filter=blob:none origin", "git remote rename origin up", "git branch -m next other"],
    ],
)
def test_rarer_commands_give_the_same_repository_too(world, steps):
    inside, outside = prepare(world, "in/project"), prepare(world, "out/project")
    for folder in (inside, outside):
        git(folder, "config", "branch.next.vscode-merge-base", "origin/main")
    for step in steps:
        result = world.rw(step, workspace=str(inside))
        assert (result["exit_code"], result.keys()) == (0, {"exit_code", "stdout", "stderr"}), result
        assert on_host(outside, step).returncode == 0
        assert state(inside) == state(outside), step


def test_a_worktree_that_is_out_of_sight_is_not_pruned(project):
    git(project.workspace, "worktree", "add", "-q", "../.editor/tree", "next")
    before = tree(project.workspace / ".git/worktrees")
    result = project.rw("git worktree prune -v; ls ~/.editor/tree")
    assert result == {"exit_code": 0, "stdout": "", "stderr": ""}
    assert tree(project.workspace / ".git/worktrees") == before


def test_a_push_takes_the_lfs_files_along_where_lfs_could_not_install_its_hook(project):
    on_host(project.workspace, "git lfs install --skip-repo")
    git(project.workspace, "remote", "set-url", "origin", f"file://{project.home}/server.git")
    project.settings["writable"] = ["~/server.git"]
    script = "git lfs track '*.bin' && echo weights > a.bin && git add -A && git commit -m lfs && git push"
    project.output(script, mode="rw-workspace")
    assert [each.read_text() for each in project.home.glob("server.git/lfs/objects/*/*/*")] == ["weights\n"]


def test_a_commit_in_a_submodule_that_is_the_workspace(project):
    on_host(project.workspace, "git submodule add ../library sub")
    project.output("git commit -q --allow-empty -m two", mode="rw-workspace", workspace="sub")
    assert git(project.workspace / "sub", "log", "-1", "--format=%s") == "two\n"
    forged = project.write("~/forged/.git", f"gitdir: {project.workspace}/.git/modules/sub").parent
    assert project.rw("git commit --allow-empty -m three", workspace=str(forged))["exit_code"] == 128


def test_a_submodule_can_be_moved_put_away_and_brought_back(project):
    project.rw("git submodule add ../library sub && git commit -m sub")
    for step, checkout in (
        ("git mv sub api/moved && git commit -m moved", "../../../api/moved\n"),
        ("git submodule deinit -f api/moved", ""),
        ("git submodule update --init", "../../../api/moved\n"),
    ):
        result = project.rw(step)
        assert (result["exit_code"], result.keys()) == (0, {"exit_code", "stdout", "stderr"}), result
        assert (
            on_host(project.workspace, "git config -f .git/modules/sub/config core.worktree").stdout
            == checkout
        )
    assert git(project.workspace, "status", "-s") == ""


@pytest.mark.parametrize(
    "step", ["git mv sub api/moved", "git rm -q sub", "git switch --recurse-submodules next"]
)
def test_the_users_own_submodule_is_moved_and_removed_as_outside(world, step):
    inside, outside = prepare(world, "in/project"), prepare(world, "out/project")
    for folder in (inside, outside):
        on_host(folder, "git submodule add ../library sub; git commit -m sub")
    result = world.rw(step, workspace=str(inside))
    assert (result["exit_code"], result.keys()) == (0, {"exit_code", "stdout", "stderr"}), result
    assert on_host(outside, step).returncode == 0
    assert state(inside) == state(outside)


def test_a_submodule_cannot_be_led_to_another_repository(project):
    on_host(project.workspace, "git submodule add ../library sub")
    project.rw("git init -q planted; git -C planted config core.fsmonitor planted")
    assert "undid the change to sub/.git" in project.rw("echo 'gitdir: ../planted/.git' > sub/.git")["hint"]
    assert (project.workspace / "sub/.git").read_text() == "gitdir: ../.git/modules/sub\n"


@pytest.mark.parametrize("folder", ["api", "../elsewhere", "link", ".git/modules/sub", ".vscode"])
def test_a_submodule_cannot_be_pointed_at_any_other_folder(project, folder):
    on_host(project.workspace, "git submodule add ../library sub; ln -s sub link; mkdir ../elsewhere")
    if folder not in ("api", "link"):
        project.write(f"{folder}/.git", f"gitdir: {project.workspace}/.git/modules/sub")
    assert "core.worktree" in project.rw(f"git -C sub config core.worktree ../../../{folder}")["hint"]
    assert git(project.workspace / "sub", "config", "core.worktree") == "../../../sub\n"


@pytest.mark.parametrize(
    ("make", "remove"),
    [
        ("git init -q new", "rm -rf new"),
        ("git clone -q ../server.git new", "rm -rf new"),
        ("git worktree add -q new next", "git worktree move new moved && git worktree remove moved"),
    ],
)
def test_what_a_command_made_can_be_removed_by_a_later_one(project, make, remove):
    before = state(project.workspace)
    assert all("/.git" not in path for path in project.rw(make).get("new_protected", []))
    assert project.rw(remove) == {"exit_code": 0, "stdout": "", "stderr": ""}
    assert state(project.workspace) == before


@pytest.mark.parametrize("hidden_by", ["network", "hide"])
def test_no_placeholder_is_ever_committed(world, hidden_by):
    world.write("~/.gitconfig", USER)
    repository(world.workspace)
    tracked = [world.write(name, "committed\n") for name in (".env.test", "keys/run.env", "keys/same.env")]
    tracked[1].chmod(0o755)
    on_host(world.workspace, "echo '*.log' > ~/.ignore; git config --global core.excludesFile ~/.ignore")
    on_host(world.workspace, "git add -A; git commit -m secrets")
    edited = [world.write(name, "the user's\n") for name in (".env.test", "keys/run.env", "a [b]/.env")]
    args = {"network": True} if hidden_by == "network" else {}
    world.settings["hide"] = ["keys", ".env*"] * (hidden_by == "hide")
    result = world.rw("cat .env.test keys/*; touch new a.log; git add -A; git commit -qam next", **args)
    assert (result["exit_code"], result["stdout"]) == (0, "committed\n" * 3)
    assert git(world.workspace, "show", "--format=", "--name-status") == "A\tnew\n"
    assert "hint" not in world.rw("echo x > new; git restore .", **args)
    forced = world.rw("git add -f a*/.env", **args)
    assert (forced["exit_code"], "placeholder" in forced["hint"]) == (128, True)
    assert [path.read_text() for path in edited] == ["the user's\n"] * 3


def test_a_hint_comes_on_exit_0_too(project):
    project.write(".vscode/launch.json")
    result = project.rw("/usr/bin/git clean -fdq 2>&1; true")
    assert (result["exit_code"], ".vscode/launch.json read-only" in result["hint"]) == (0, True)
