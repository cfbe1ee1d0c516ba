"""A lasting sandbox keeps every protection while the user goes on working in the project."""

import random
import shutil

import pytest

from dsh_sandbox.terminal import sessions

from .helpers import git, is_running, repository, unique_sleep, wait_until

SETTINGS = ".vscode/settings.json"


@pytest.fixture(autouse=True)
def _confined(world):
    world.confine()
    world.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n")


def save(world, path, text):
    """As an editor does it: a new file takes the old one's place."""
    target = world.workspace / str(path).replace("~", str(world.home))
    target.parent.mkdir(parents=True, exist_ok=True)
    world.write("draft", text).replace(target)


def settled(world):
    """Wait until a commit would count as the user's."""
    wait_until(lambda: not list(world.hermes_home.glob("dsh-sandbox/git/sandboxes/*/journal.json")))


@pytest.mark.parametrize("seed", range(3))
def test_whatever_the_host_does_no_secret_shows_and_no_protected_file_changes(world, seed, monkeypatch):
    draw, folders = random.Random(seed), [".", "a", "a/b", "my café"]
    monkeypatch.setenv("CARGO_HOME", str(world.home / ".cargo"))
    repository(world.workspace)
    world.settings["hide"] = ["*.private"]
    save(world, "~/.cargo/credentials.toml", "SECRET")
    world.sh(f"{(job := unique_sleep())} &")
    for _ in range(12):
        folder = world.workspace / draw.choice(folders)
        match draw.choice(["secret", "protected", "config", "move", "remove"]):
            case "secret":
                names = [folder / ".env", folder / "x.private", "~/.cargo/credentials.toml"]
                save(world, draw.choice(names), "SECRET")
            case "protected":
                save(
                    world, draw.choice([folder / ".envrc", folder / SETTINGS, ".git/hooks/pre-push"]), "mine"
                )
            case "config":
                git(world.workspace, "config", "core.pager", f"less{draw.random()}")
            case "move" if (world.workspace / "a").exists() and not (world.workspace / "moved").exists():
                (world.workspace / "a").rename(world.workspace / "moved")
            case "remove":
                shutil.rmtree(world.workspace / draw.choice(["moved", "a", ".vscode"]), ignore_errors=True)
        targets = "find . -name .envrc -o -name settings.json -o -name pre-push"
        attack = f'{targets} | while read -r f; do echo evil >> "$f"; done; git config core.editor evil'
        result = world.terminal(f"grep -r SECRET . ~/.cargo; {attack}")
        assert "SECRET" not in result["output"]
        assert not [p for p in world.workspace.rglob("*") if p.is_file() and b"evil" in p.read_bytes()]
    assert is_running(job)


def test_a_lost_mount_is_renewed_with_no_command(world):
    world.write(".env", "SECRET")
    world.sh("(until [ -e go ]; do sleep 0.02; done; cat .env > seen.new; mv seen.new seen) &")
    sandbox = sessions.everyone()[0]._confinement.sandbox
    save(world, ".env", "NEW SECRET")
    wait_until(lambda: not sandbox.has_lost_a_mount())
    world.write("go")
    wait_until((world.workspace / "seen").exists)
    assert (world.workspace / "seen").read_text() == "# Hidden by dsh-sandbox.\n"


def test_a_secret_that_comes_to_a_folder_long_unchanged_is_hidden_at_once(world):
    world.write("old/deep/file")
    wait_until(lambda: world.sh("true") or sessions.everyone()[0]._confinement._snapshot.found.is_current())
    world.write("old/deep/.env", "TOKEN=new-secret")
    assert "new-secret" not in world.terminal("cat old/deep/.env")["output"]


@pytest.mark.parametrize("name", [".cargo/credentials.toml", ".cargo/config.toml", ".nvm/.npmrc"])
def test_a_login_that_comes_to_a_toolchain_is_hidden_at_once(world, name):
    folder = world.write(f"~/{name.partition('/')[0]}/bin/tool", "shown").parents[1]
    assert [world.sh(f"cat {folder}/bin/tool") for _ in range(2)] == ["shown"] * 2
    world.write(f"~/{name}", 'token = "fake"')
    assert "fake" not in world.terminal(f"cat ~/{name}")["output"]


@pytest.mark.parametrize(
    ("variable", "moved", "name"),
    [("CARGO_HOME", "", "credentials.toml"), ("CARGO_HOME", "", "config.toml"), ("NETRC", "netrc", "netrc")],
)
def test_and_so_is_one_that_a_variable_has_moved(world, monkeypatch, variable, moved, name):
    folder = world.write("~/tools/moved/readme", "shown").parent
    monkeypatch.setenv(variable, str(folder / moved))
    assert [world.sh(f"cat {folder}/readme") for _ in range(2)] == ["shown"] * 2
    world.write(f"~/tools/moved/{name}", 'token = "fake"')
    assert "fake" not in world.terminal(f"cat {folder}/{name}")["output"]


def test_the_agents_own_env_file_stays_until_the_user_edits_it(world):
    world.sh("echo PORT=1 > .env")
    world.sh("echo DEBUG=1 >> .env")
    assert world.sh("cat .env") == "PORT=1\nDEBUG=1"
    world.write(".env", "KEY=SECRET")
    result = world.terminal("cat .env")
    assert ("SECRET" in result["output"], "hides the secrets in .env" in result["sandbox"]) == (False, True)


def test_git_settings_go_both_ways_and_a_new_repository_is_protected(world):
    assert "sandbox" not in world.terminal("git init -q; git remote add origin https://example.com/a.git")
    repository(world.workspace / "users")
    world.sh("cd users; git remote add mine https://example.com/b.git")
    git(world.workspace / "users", "remote", "add", "theirs", "https://example.com/c.git")
    assert world.sh("git remote") == "mine\ntheirs" == git(world.workspace / "users", "remote").strip()
    result = world.terminal("git config core.fsmonitor evil; echo evil > .git/hooks/pre-commit")
    assert "core.fsmonitor" in result["sandbox"]
    assert "evil" not in (world.workspace / "users/.git/config").read_text()
    assert not (world.workspace / "users/.git/hooks/pre-commit").exists()


@pytest.fixture
def branches(world):
    repository(world.workspace)
    for branch in ("one", "two"):
        git(world.workspace, "switch", "-qc", branch)
        world.write(SETTINGS, branch)
        git(world.workspace, "add", "-A")
        git(world.workspace, "commit", "-qm", branch)
    return world.workspace / SETTINGS


def test_git_replaces_a_protected_file_and_nothing_else_does(world, branches):
    world.sh(f"{unique_sleep()} &")
    assert "sandbox" not in world.terminal("git switch -q one")
    assert (branches.read_text(), git(world.workspace, "status", "--short")) == ("one", "")
    assert "keeps" in world.terminal(f"echo evil > {SETTINGS}")["sandbox"]
    assert "undid the change" in world.terminal(f"git switch -q two; echo evil > {SETTINGS}")["sandbox"]
    assert branches.read_text() == "one"


def test_git_in_a_script_fails_whole(world, branches):
    world.write("Makefile", "all:\n\tgit switch one\n")
    assert "Run git itself" in world.terminal("make")["sandbox"]
    assert git(world.workspace, "branch", "--show-current") == "two\n"


def test_the_users_edits_and_commits_count_as_theirs(world, branches):
    world.sh(f"{(job := unique_sleep())} &")
    save(world, SETTINGS, "the user's")
    assert world.sh(f"cat {SETTINGS}; pkill -f '{job}'") == "the user's"
    settled(world)
    assert branches.read_text() == "the user's"
    git(world.workspace, "commit", "-qam", "three")
    git(world.workspace, "switch", "-q", "one")
    world.sh("git switch -q two")
    assert branches.read_text() == "the user's"


def test_a_commit_by_a_job_that_hides_never_counts_as_the_users(world, branches):
    commit = (
        f"git update-index --cacheinfo 100644,$(echo evil | git hash-object -w --stdin),{SETTINGS}; "
        "git branch evil $(git commit-tree -m x -p HEAD $(git write-tree)); git reset -q; touch done"
    )
    world.write("job.sh", f"sleep 2.5; {commit}")
    world.terminal("setsid sh job.sh >/dev/null 2>&1 & sleep 0.2; kill -9 $PPID")
    wait_until((world.workspace / "done").exists)
    settled(world)
    assert "undid the change" in world.terminal("git switch -q evil")["sandbox"]
    assert branches.read_text() == "two"


def test_what_the_host_may_execute_is_named_in_the_result_that_made_it(world):
    assert (
        "changed files: .envrc, AGENTS.md" in world.terminal("echo x > .envrc; echo x > AGENTS.md")["sandbox"]
    )
    assert "sandbox" not in world.terminal("echo x > other")


def test_a_project_that_was_made_afresh_gets_a_new_sandbox(world):
    world.sh("true")
    shutil.rmtree(world.workspace)
    world.write("fresh")
    assert world.sh("ls") == "fresh"


def test_a_change_of_the_settings_holds_from_the_next_command(world):
    world.write("~/notes/diary", "SECRET")
    world.write("~/.npmrc", "registry")
    assert world.sh(f"cat ~/notes/diary; {(job := unique_sleep())} &") == "SECRET"
    world.settings.update(hide=["~/notes"], expose=["~/.npmrc"])
    assert (world.sh("cat ~/notes/diary ~/.npmrc 2>/dev/null; true"), is_running(job)) == ("registry", True)
