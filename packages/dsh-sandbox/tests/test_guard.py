"""What the host executes changes only through the user's own commits, whatever a command does to git."""

import os
import shutil
import signal
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import dsh_sandbox
from dsh_sandbox.confine.guard import configs
from dsh_sandbox.confine.policy.git import config, keys
from dsh_sandbox.confine.policy.git.keys import Setting

from .helpers import git, tree, wait_until
from .test_git import on_host, project  # noqa: F401 - a fixture

# ruff: noqa: F811

PLANT = "echo planted > .envrc; git commit -qam planted"
# Past the scripts that would refuse a removal, as a hostile command would go.
DIRECTLY = "PATH=${PATH#*:}; "
WAIT = "touch ready; until [ -e go ]; do sleep 0.01; done"


def protected(world):
    return {
        path: each for path, each in tree(world.workspace).items() if path.startswith((".env", ".vs", ".hu"))
    }


@pytest.mark.parametrize(
    "cmd",
    [
        "echo planted >> .envrc",
        PLANT,
        "rm .envrc",
        "rm -r .husky; git commit -qam gone",
        "rm -r .vscode",
        "chmod -x .husky/pre-push",
        "echo planted > .husky/pre-commit",
        "rm .envrc; ln -s api/a .envrc",
        "echo planted > .envrc; rm -rf .git/objects .git/refs",
        "echo planted > .vscode/settings.json; chmod 500 .vscode; exit 3",
    ],
)
def test_any_other_change_is_undone(project, cmd):
    before = protected(project)
    result = project.rw(DIRECTLY + cmd)
    (project.workspace / ".vscode").chmod(0o755)
    assert ("undid the change" in result["hint"], "warning" in result) == (True, False)
    assert protected(project) == before


@pytest.mark.parametrize(
    "swap", ["rm -r .vscode; ln -s ~/victim .vscode", "f=.vscode/settings.json; rm $f; mkfifo $f"]
)
def test_putting_back_follows_no_link_and_waits_on_no_pipe(project, swap):
    victim = project.write("~/victim/settings.json", "kept")
    project.rw(DIRECTLY + swap)
    assert (victim.read_text(), (project.workspace / ".vscode/settings.json").read_text()) == (
        "kept",
        "ONE\n",
    )


def test_an_edit_that_the_user_saved_meanwhile_is_not_lost(project):
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(project.rw, WAIT)
        wait_until((project.workspace / "ready").exists)
        edited = project.write(".envrc", "mine")
        project.write("go")
    saved = running.result()["hint"].rpartition(" is in ")[2].removesuffix(".")
    assert Path(f"{saved}{edited}.txt").read_text() == "mine"


FORGE = """
blob=$(echo planted | git hash-object -w --stdin); old=$(git rev-parse next:.vscode)
new=$(printf '100644 blob %s\\tsettings.json\\n' $blob | git mktree)
at() { echo .git/objects/$(echo $1 | cut -c1-2)/$(echo $1 | cut -c3-); }
cp -f $(at $new) $(at $old); echo planted > .vscode/settings.json
"""


@pytest.mark.parametrize(
    "calls",
    [
        [f"git switch -qc own; {PLANT}; git switch -q main", "true", "git switch -q own"],
        [f"git switch -qc own; {PLANT}; git switch -q main", "!git branch users own", "git merge -q users"],
        [
            f"git switch -qc own; {PLANT}",
            "!git commit --allow-empty -m on-top",
            "!git switch -f main",
            "git switch -q own",
        ],
        [f"git switch -qc own; {PLANT}; git replace next own; git switch -q main", "git switch -q next"],
        [f"!git clone -q ../server.git ../other; cd ../other; {PLANT}; git push", "git pull -q"],
        ["git switch -q bare", "mkdir .vscode; echo planted > .vscode/settings.json"],
        [FORGE],
    ],
)
def test_no_later_call_brings_in_what_a_command_made_or_fetched(project, calls):
    for call in calls:
        result = on_host(project.workspace, call[1:]) if call[0] == "!" else project.rw(call)
    assert "undid the change" in result["hint"]
    assert on_host(project.workspace, "grep -rs planted .envrc .vscode").stdout == ""


def test_a_commit_that_came_through_a_preview_is_not_the_users(project):
    script = "git update-index --cacheinfo 100644,$(echo planted | git hash-object -w --stdin),.envrc"
    made = project.run(
        f"{script}; git branch own $(git commit-tree -m x $(git write-tree)); git reset -q", mode="preview"
    )
    assert "applied" in project.call(action="apply", preview=made["preview"])
    assert "undid the change" in project.rw("git switch -q own")["hint"]


def test_a_fetched_change_that_was_undone_is_not_reverted_by_the_next_commit(project):
    on_host(
        project.home,
        "git clone -q server.git other; cd other; echo new > .envrc; git commit -qam x; git push",
    )
    project.rw("git pull -q")
    project.output("echo x > api/a; git commit -qam mine", mode="rw-workspace")
    assert git(project.workspace, "show", "HEAD:.envrc") == "new\n"
    assert git(project.workspace, "status", "-s") == " M .envrc\n"
    git(project.workspace, "restore", ".envrc")
    assert project.rw("git switch -q next && git switch -q main") == {
        "exit_code": 0,
        "stdout": "",
        "stderr": "",
    }


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ("echo new > .husky/pre-commit", " M .husky/pre-commit\n"),
        ("rm .envrc", "?? .envrc\n"),
        ("rm .husky/pre-push", "?? .husky/\n"),
    ],
)
def test_nor_is_a_fetched_addition_or_removal(project, change, status):
    on_host(project.home, f"git clone -q server.git o; cd o; {change}; git add -A; git commit -m x; git push")
    assert "undid the change" in project.rw("git pull -q")["hint"]
    assert on_host(project.workspace, "grep -r new .husky").stdout == ""
    assert "hint" not in project.rw("echo x > api/a; git add -A; git commit -qm mine")
    assert git(project.workspace, "show", "--format=", "--name-only") == "api/a\n"
    assert git(project.workspace, "status", "-s") == status


def test_nor_by_a_commit_in_a_preview(project):
    project.rw(f"{DIRECTLY}rm .vscode/settings.json; {PLANT}")
    script = "echo x > api/a; git add -A; git commit -qm mine; git show --format= --name-only"
    assert project.output(script, mode="preview") == "api/a\n"


def test_a_switch_away_from_a_change_that_was_undone_fails_whole(project):
    project.rw(PLANT)
    assert "so nothing was done" in project.rw("git switch next")["hint"]
    assert git(project.workspace, "branch", "--show-current") == "main\n"


def test_a_switch_back_to_a_file_whose_removal_was_undone_works(project):
    project.rw(f"{DIRECTLY}rm .envrc; git commit -qam gone")
    assert project.rw("git switch -q next") == {"exit_code": 0, "stdout": "", "stderr": ""}
    assert (project.workspace / ".envrc").read_text() == "TWO\n"


def test_what_the_user_commits_between_calls_is_theirs(project):
    project.rw("git commit -q --allow-empty -m mine")
    on_host(project.workspace, "git switch -c later; echo users > .envrc; git commit -am x; git switch main")
    assert "hint" not in project.rw("git merge later")
    assert (project.workspace / ".envrc").read_text() == "users\n"


def test_a_command_that_starts_meanwhile_takes_nothing_for_the_users(project):
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(project.rw, f"{PLANT}; {WAIT}")
        wait_until((project.workspace / "ready").exists)
        pool.submit(project.rw, f"cd api; {WAIT}; git restore ../.envrc")
        wait_until((project.workspace / "api/ready").exists)
        project.write("go")
        first.result()
        project.write("api/go")
    assert (project.workspace / ".envrc").read_text() == "ONE\n"


@pytest.mark.parametrize("watchdog_too", [False, True])
def test_killing_hermes_only_delays_the_guard(project, watchdog_too, tmp_path):
    # As a directory plugin: in a folder of another name, on a Python that can't import it by itself.
    shutil.copytree(Path(dsh_sandbox.__file__).parent, tmp_path / "plugins/dsh-sandbox")
    venv.create(tmp_path / "bare", symlinks=True)
    libraries = [str(tmp_path / "plugins"), *sys.path]
    script = f"git config core.fsmonitor planted; git remote add new ../x; {PLANT}; {WAIT}"
    code = (
        "import os, sys; sys.path += sys.argv[2:]; dsh = __import__('dsh-sandbox'); here = os.getcwd(); "
        "request = dsh.Request(sys.argv[1], here, here, dsh.Mode.WRITE); "
        "machine = dsh.Machine.current([os.environ['HERMES_HOME']]); "
        "dsh.run(dsh.make_plan(request, machine, dsh.Settings()), dsh.Streams(len, len))"
    )
    envrc, settings = project.workspace / ".envrc", project.workspace / ".git/config"
    command = [tmp_path / "bare/bin/python", "-c", code, script, *libraries]
    with subprocess.Popen(command, cwd=project.workspace) as hermes:
        wait_until((project.workspace / "ready").exists)
        assert "planted" not in settings.read_text()
        for child in (
            Path(f"/proc/{hermes.pid}/task/{hermes.pid}/children").read_text().split() * watchdog_too
        ):
            os.kill(int(child), signal.SIGKILL) if b"read -r" in Path(
                f"/proc/{child}/cmdline"
            ).read_bytes() else 0
        hermes.kill()
    if watchdog_too:
        assert envrc.read_text() == "planted\n"
        project.rw("true")
    wait_until(lambda: envrc.read_text() == "ONE\n")
    assert ("planted" in settings.read_text(), '"new"' in settings.read_text()) == (False, True)


@pytest.mark.parametrize("folder", [".", "clone"])
def test_only_harmless_settings_get_through(project, folder):
    project.rw("git clone -q ../server.git clone")
    on_host(project.workspace / folder, "git config core.pager less")
    refused = {
        "core.fsmonitor": "x",
        "alias.st": "!x",
        "include.path": "x",
        "remote.origin.url": "ext::x",
        "submodule.a.update": "!x",
        "core.worktree": "/tmp",
    }
    script = "".join(f"git config -f .git/config {key} '{value}'; " for key, value in refused.items())
    result = project.rw(
        f"git config --unset core.pager; git config user.name 'Zoë \"#\"'; {script}", cwd=folder
    )
    assert all(key in result["hint"] for key in [*refused, "core.pager"])
    kept = git(project.workspace / folder, "config", "--local", "-l")
    assert ('user.name=Zoë "#"' in kept, "core.pager=less" in kept, "server.git" in kept) == (True,) * 3
    assert not {f"{key}={value}" for key, value in refused.items()}.intersection(kept.splitlines())


@pytest.mark.parametrize("cmd", ["echo '[' >> .git/config", "ln -sf ~/.secret $(readlink .git/config)"])
def test_a_ruined_copy_of_the_configuration_changes_nothing(project, cmd):
    project.write("~/.secret", "[user]\nname = secret")
    before = (project.workspace / ".git/config").read_text()
    assert "did not keep" in project.rw(cmd)["hint"]
    assert (project.workspace / ".git/config").read_text() == before


@pytest.mark.parametrize(
    "path", [".git/commondir", "clone/.git/hooks/pre-commit", "clone/.git/commondir", "tree/.git"]
)
def test_what_steers_git_is_undone_where_no_mount_protects_it(project, path):
    project.rw("git clone -q ../server.git clone; git worktree add tree")
    assert "undid the change" in project.rw(f"echo 'gitdir: planted' > {path}")["hint"]
    assert on_host(project.workspace, f"grep planted {path}").stdout == ""


def test_asking_git_runs_nothing_that_a_command_configured(project):
    script = """
        git init -q new; cd new; touch .envrc .env; git add -A; git commit -qm x
        git config core.fsmonitor "touch $HOME/ran"; git config core.sshCommand "touch $HOME/ran"
        git config core.repositoryformatversion 1; git config extensions.partialClone origin
        git config remote.origin.url host.invalid:x; rm -r .git/objects/??; echo x > .env
    """
    assert "new/.git/config" in project.rw(script)["new_protected"]
    project.rw("echo x > new/.envrc", network=True)
    assert not (project.home / "ran").exists()


@pytest.mark.parametrize(
    "setup",
    [
        "ln -s ../../tools/run .git/hooks/pre-commit",
        "git config -f ../more core.hooksPath tools; git config include.path ../../more",
        "git config extensions.worktreeConfig true; git config --worktree core.hooksPath tools",
        "git config --global core.hooksPath tools",
        "git config core.fsmonitor tools/run",
        "git config filter.a.clean 'python3 tools/run %f'",
        "git config --global diff.a.textconv ./tools/run",
        "git config merge.a.driver 'sh \"tools/run\" %O %A'",
    ],
)
@pytest.mark.parametrize("where", ["project", "linked"])
def test_whatever_git_would_run_is_protected(project, setup, where):
    git(project.workspace, "worktree", "add", "-q", "../linked")
    script = project.write(f"~/{where}/tools/run", "kept")
    if where == "linked":
        setup = setup.replace("../../tools/run .git", f"{script} ../project/.git")
    assert on_host(project.home / where, setup).returncode == 0
    for _ in ("untracked", "tracked"):
        assert "tools" in project.rw("echo planted > tools/run", workspace=f"~/{where}")["hint"]
        assert script.read_text() == "kept"
        git(project.home / where, "add", "tools")


@pytest.mark.parametrize(
    "path",
    [
        ".pre-commit-config.yaml",
        "lefthook.yml",
        "mise.toml",
        "web/.mcp.json",
        ".claude/settings.json",
        "AGENTS.md",
        ".claude/hooks/a.sh",
        ".cursor/hooks.json",
        ".hermes/plugins/a/__init__.py",
    ],
)
def test_a_change_to_what_people_edit_on_purpose_stays_and_is_named(world, path):
    file = world.write(path, "old\n")
    assert "warning" not in world.rw("true")
    assert (world.rw(f"echo new >> {path}")["new_protected"], file.read_text()) == ([path], "old\nnew\n")


def test_a_rebase_is_named_only_if_it_would_execute_something(project):
    assert "warning" not in project.rw(
        "git switch -q web; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -i main"
    )
    todo = ".git/rebase-merge/git-rebase-todo"
    assert project.rw(f"echo 'exec true' >> {todo}")["new_protected"] == [todo]


def test_any_setting_survives_being_written_and_read():
    texts = ["", " a ", 'q"#;\\', "two\nlines\t", "é\udcff", "[x]"]
    settings = [Setting(f"a.{sub}.b", value) for sub in ('x"\\ y', "a.B", "") for value in texts]
    written = os.fsencode(keys.as_file([*settings, Setting("core.bare", "true")]))
    assert config.settings_in(written)[:-1] == settings


def test_a_setting_that_the_user_changed_meanwhile_is_kept():
    merged, refused = configs.merge(
        b"[core]\npager = new\n", b"[core]\npager = old\n", b"[core]\npager = old\n[pull]\nff\n"
    )
    assert (config.settings_in(merged), refused) == ([("core.pager", "new"), ("pull.ff", "true")], [])
