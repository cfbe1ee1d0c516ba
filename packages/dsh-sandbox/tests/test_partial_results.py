"""A removal or a patch that can't be carried out whole is not begun."""

import pytest

from .helpers import git, tree
from .test_git import DATES, on_host, prepare, project, state  # noqa: F401 - a fixture

# ruff: noqa: F811

CLONE = 'git clone -q ../server.git "vendor/Zoë\'s [1]"; ln -s vendor link; echo x > junk'


def assert_refused(world, steps, **args):
    def everything():
        files = {path: each for path, each in tree(world.workspace).items() if path != ".git/index"}
        return state(world.workspace), {path: each for path, each in files.items() if "/objects" not in path}

    before = everything()
    for step in steps:
        result = world.rw(step, **args)
        assert (result["exit_code"], "so nothing was done" in result.get("hint", "")) == (1, True), step
    assert everything() == before


def test_a_clone_of_the_users_is_not_half_deleted(project):
    on_host(project.workspace, CLONE)
    assert_refused(
        project,
        [
            *("rm -rf junk vendor", "rm vendor/* --recursive -f", "rm -fR -- link/", "rm -rf link/*/.git"),
            *(
                "rm -rf .git",
                'cd /tmp; rm -r "$OLDPWD/api/../vendor"',
                "echo junk vendor | xargs rm -r || exit 1",
            ),
            *("git clean -ffdq", "git -C vendor clean -ffd -enothing -- ."),
        ],
    )


@pytest.mark.parametrize("name", ["clone", '-Ł "%s"\\\n\x01*'])
def test_nor_in_a_checkout_with_nothing_else_to_protect(world, name):
    world.write(f"{name}/a")
    on_host(world.workspace, "git init -q; git init -q ./*")
    assert_refused(world, ["git clean -ffd", "rm -rf ./*"])


def test_nor_is_a_folder_with_a_hidden_file(project):
    project.write("deploy/.env", "TOKEN=fake")
    project.write("deploy/a")
    assert_refused(project, ["rm -r deploy", "git clean -fdx"], network=True)


def test_nor_from_the_confined_terminal(project):
    on_host(project.workspace, CLONE)
    project.confine()
    result = project.terminal("rm -rf vendor")
    assert (result["exit_code"], "rm did not start" in result["output"]) == (1, True), result
    assert (project.workspace / "vendor/Zoë's [1]/.git/HEAD").exists()


def test_the_last_of_many_paths_counts_and_each_stays_text(project):
    on_host(project.workspace, CLONE)
    many = "$(seq 3000) '\"$(touch ran)\"' '; touch ran'"
    assert_refused(project, [f"git clean -ffd -- {many} vendor", f"git rm --ignore-unmatch {many} .envrc"])


def test_every_other_removal_is_as_outside(world):
    inside, outside = prepare(world, "in/project"), prepare(world, "out/project")
    script = """
        git clean -ffdn; git clean -ffd -e vendor -e link; git clean -fd -e link
        rm -rv link web vendor/*/api; rm -f vendor missing ''; touch ./-r; rm -- -r vendor; echo $?
        echo n | rm -i api/a; cd api; rm a; git add -A; git commit -qm gone
    """
    for folder in (inside, outside):
        on_host(folder, CLONE)
    result, expected = world.rw(script, workspace=str(inside), env=DATES), on_host(outside, script)
    assert result == {"exit_code": 0, "stdout": expected.stdout, "stderr": expected.stderr}
    assert state(inside) == state(outside)


def test_a_removal_that_would_be_undone_is_neither_begun_nor_committed(project):
    assert_refused(
        project,
        [
            *("rm .envrc && git commit -am gone", "rm -r api .vscode", "cd .husky; rm pre-push"),
            *("unlink .envrc; git commit -qam gone", "unlink .husky/pre-push; cd web; git add -A"),
        ],
    )


def test_a_commit_that_leaves_such_a_removal_out_is_made(project):
    result = project.rw("unlink .envrc; echo x > api/a; git add api && git commit -qm mine")
    assert (result["exit_code"], "undid the change to .envrc" in result["hint"]) == (0, True)
    assert git(project.workspace, "show", "--format=", "--name-only") == "api/a\n"


PATCHES = """
mkdir ../mail; git switch -qc patches
echo mine > web/a; git commit -qam first; git format-patch -1 --stdout > ../mail/harmless
echo mine | tee web/a.txt > .envrc; git add -A; git commit -qm second
git format-patch -2 --stdout > ../mail/series; git format-patch -1 --attach --stdout > ../mail/attached
git diff main > ../mail/diff
git reset -q --hard main; git mv .envrc web/moved; git commit -qm moved
git format-patch -1 --stdout > ../mail/rename; git switch -q main
"""


@pytest.mark.parametrize("args", [{"workspace": "web"}, {"network": True}])
def test_a_patch_to_a_read_only_file_is_not_begun(project, args):
    on_host(project.workspace, PATCHES)
    if "network" in args:
        project.write(".envrc", "export TOKEN=mine")
    steps = [
        *("git am ~/mail/series", "git am -3 < ~/mail/series", "cat ~/mail/attached | git am"),
        *("git am ~/mail/harmless ~/mail/rename", "cd ~/project; git apply --index - < ~/mail/diff"),
        "cd ~/project; git apply --whitespace fix -C 1 -p 1 < ~/mail/diff",
        "cd ~/project; git apply ~/mail/harmless /dev/stdin < ~/mail/diff",
    ]
    assert_refused(project, steps, **args)


@pytest.mark.slow
def test_nor_however_the_patch_is_given(project):
    on_host(project.workspace, f"{PATCHES}git config alias.take 'am -3'")
    steps = [
        *("git apply --stat --apply ~/mail/diff", "git apply --exclude 'a b' ~/mail/diff"),
        *("git apply <(cat ~/mail/diff)", "git -C . take <(cat ~/mail/harmless) <(cat ~/mail/rename) -q"),
        *(
            "cat ~/mail/diff | git apply /dev/fd/0",
            "git apply --build-fake-ancestor /tmp/i --apply < ~/mail/diff",
        ),
        *(
            f"git am {option} < ~/mail/series"
            for option in ("--empty keep", "--quoted-cr strip", "--resolvemsg x")
        ),
        *("git apply --whitesp fix < ~/mail/diff", "git apply --whitespace=fix --exc=other ~/mail/diff"),
        *(
            "git apply --w fix < ~/mail/diff",
            "git apply --e other < ~/mail/diff",
            "git am --p mbox < ~/mail/series",
        ),
    ]
    assert_refused(project, [f'cd ~/project; bash -c "{step}"' for step in steps], workspace="web")


@pytest.mark.parametrize(
    "step",
    [
        *("cat ~/mail/harmless | git am", "git am --exclude .envrc ~/mail/series", "git am ~/mail/harmless"),
        "bash -c 'git apply --check <(cat ~/mail/diff) && git -C . am <(cat ~/mail/harmless) -q'",
    ],
)
def test_any_other_patch_is_applied(project, step):
    on_host(project.workspace, PATCHES)
    result = project.rw(f"{step} >&2; ls /dev/shm", workspace="web")
    assert (result["stdout"], "hint" in result) == ("", False), result
    assert git(project.workspace, "show", "HEAD:web/a") == "mine\n"
    assert git(project.workspace, "status", "-s") == ""


@pytest.mark.parametrize("step", ["git commit -qam gone", "git add -A", "git rm -q .husky/pre-push"])
def test_a_removal_that_the_user_made_is_recorded(project, step):
    on_host(project.workspace, "rm .husky/pre-push")
    assert project.rw(step) == {"exit_code": 0, "stdout": "", "stderr": ""}
    assert git(project.workspace, "ls-files", ".husky") == ""


def test_and_does_not_open_the_rest_of_its_folder(project):
    on_host(project.workspace, "echo x > .husky/z; git add -A; git commit -m z; rm .husky/z")
    assert_refused(project, ["rm -r .husky", "git rm -r .husky"])


def test_a_clean_of_another_work_tree_is_judged_by_that_tree(project):
    on_host(project.workspace, CLONE)
    script = "mkdir /tmp/out; touch /tmp/out/junk; git --work-tree=/tmp/out clean -ffd"
    assert project.rw(script) == {"exit_code": 0, "stdout": "Removing junk\n", "stderr": ""}


@pytest.mark.parametrize("option", ["--allow-empty", "--cont", "--abort"])
def test_resuming_a_series_reads_no_input(project, option):
    assert project.rw(f"echo unread | {{ git am {option}; cat; }}", workspace="web")["stdout"] == "unread\n"
