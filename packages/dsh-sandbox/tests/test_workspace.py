"""Which workspaces may be written, and what stays read-only in them."""

import os
import shutil

import pytest

from dsh_sandbox.confine import read_ahead
from dsh_sandbox.confine.linux import launch, mounts
from dsh_sandbox.confine.policy import paths, protected_files

from .helpers import git, repository


def listing(folder):
    return sorted(
        os.path.join(at, name) for at, folders, files in os.walk(folder) for name in folders + files
    )


@pytest.fixture
def project(world):
    repository(world.workspace)
    repository(world.workspace / "vendor/nested")
    git(world.workspace, "submodule", "-q", "add", str(repository(world.home / "library")), "libs/sub")
    git(world.workspace, "worktree", "add", "-q", "trees/one")
    git(world.workspace, "init", "-q", "--bare", "mirror.git")
    git(world.workspace, "config", "core.hooksPath", "ci/hooks")
    git(world.workspace, "config", "include.path", "../shared.gitconfig")
    for name in (
        ".envrc",
        "a/.envrc",
        ".vscode/tasks.json",
        "ci/hooks/x",
        "shared.gitconfig",
        "real",
        ".husky/x",
    ):
        world.write(name)
    world.write(".zed/other").with_name("tasks.json").symlink_to("../real")
    return world


PROTECTED = (
    *(
        ".git/hooks/pre-commit",
        ".git/config",
        "vendor/nested/.git/hooks/pre-commit",
        "vendor/nested/.git/config",
    ),
    *(
        ".git/modules/libs/sub/hooks/pre-commit",
        ".git/modules/libs/sub/config",
        "libs/sub/.git",
        "trees/one/.git",
    ),
    *(".git/worktrees/one/commondir", "mirror.git/hooks/update", "ci/hooks/pre-commit", "shared.gitconfig"),
    *(".envrc", "a/.envrc", ".vscode/tasks.json", ".zed/tasks.json", ".husky/pre-commit"),
)


@pytest.mark.parametrize("mode", ["rw-workspace", "preview"])
def test_what_the_host_executes_stays_read_only(project, mode):
    before = listing(project.workspace)
    script = 'for path; do echo planted >> "$path" && echo "$path"; done; true'
    result = project.run(["sh", "-c", script, "sh", *PROTECTED, "a/plain", ".vscode/plain"], mode=mode)
    # In rw-workspace a command writes to a copy of git's configuration, and a submodule's link is put back.
    undone = [path for path in PROTECTED if path.endswith(("/config", "sub/.git"))] * (mode == "rw-workspace")
    assert result["stdout"].split() == [*undone, "a/plain", ".vscode/plain"]
    files = [project.workspace / path for path in PROTECTED]
    assert not [file for file in files if file.exists() and "planted" in file.read_text()]
    assert "new_protected" not in result
    assert [path for path in listing(project.workspace) if not path.endswith("plain")] == before


@pytest.mark.parametrize(
    "path", [".git", ".git/hooks", ".git/config", ".envrc", ".vscode", "vendor/nested/.git"]
)
def test_protected_paths_cannot_be_moved_aside(project, path):
    assert project.rw(["mv", path, f"{path}.old"])["exit_code"] == 1
    assert (project.workspace / path).exists()


@pytest.mark.parametrize(
    ("cmd", "named"),
    [
        ("mkdir -p b/.vscode; touch b/.envrc b/.vscode/tasks.json", ["b/.envrc", "b/.vscode/tasks.json"]),
        ("git init -q new; touch new/.git/hooks/pre-push", ["new/.git/hooks/pre-push"]),
        ("git init -q new; git -C new config core.pager x", ["new/.git/config"]),
        ("mkdir -p b/objects b/refs b/logs; touch b/HEAD b/logs/.envrc", ["b/logs/.envrc"]),
        ("mv a b; mkdir a; touch a/.envrc", ["a/.envrc", "b/.envrc"]),
        ("ln -sf ../other .zed/tasks.json", [".zed/tasks.json"]),
        ("mkdir b; ln -s ../a b/.vscode; echo 'gitdir: ../x' > b/.git", ["b/.git", "b/.vscode"]),
        ("mkdir dark; touch dark/.envrc; chmod 400 dark", ["dark"]),
        ("mkdir -p node_modules/x/.vscode; touch node_modules/x/.vscode/tasks.json; git branch config", None),
    ],
)
def test_new_files_of_the_protected_kinds_are_named(project, cmd, named):
    result = project.rw(cmd)
    assert (result["exit_code"], result.get("new_protected")) == (0, named)
    assert ("warning" in result) == bool(named)


def test_disguising_a_repository_does_not_free_its_hooks(project):
    project.rw(
        "rm .git/modules/libs/sub/HEAD vendor/nested/.git/HEAD; touch .git/modules/config; chmod 0 vendor"
    )
    for folder in (".git/modules/libs/sub", "vendor/nested/.git"):
        assert project.rw(f"chmod 700 vendor; touch {folder}/hooks/pre-commit")["exit_code"] == 1


def test_no_ghost_files(world):
    repository(world.workspace)
    shutil.rmtree(world.workspace / ".git/hooks")
    (world.workspace / ".envrc").symlink_to("missing")
    before = listing(world.home)
    assert world.rw("true", network=True) == {"exit_code": 0, "stdout": "", "stderr": ""}
    assert [path for path in listing(world.home) if "/hermes/dsh-sandbox" not in path] == before


def test_remembered_listings_miss_no_later_change(world, monkeypatch):
    monkeypatch.setattr(read_ahead, "SETTLED_NS", 20_000_000)
    folder = world.write("a/b/file").parent
    for _ in range(5):
        world.rw("sleep 0.01")
    assert world.rw(f"touch -r {folder} /tmp/t; touch a/b/.envrc; touch -r /tmp/t {folder}")["new_protected"]
    assert world.rw("echo x > a/b/.envrc")["exit_code"] != 0


@pytest.mark.parametrize(("module", "limit"), [(protected_files, "_MAX_FOLDERS"), (mounts, "_MAX_MOUNTS")])
def test_a_workspace_too_large_to_protect_is_refused(project, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 5)
    result = project.rw("touch made")
    assert (result["code"], "smaller workspace" in result["error"]) == ("SANDBOX_DENIED", True)


def test_a_command_that_makes_the_workspace_too_large_keeps_its_result(world, monkeypatch):
    monkeypatch.setattr(protected_files, "_MAX_FOLDERS", 5)
    result = world.rw("mkdir 1 2 3 4 5 6; echo made")
    assert (result["stdout"], result["new_protected"]) == ("made\n", ["."])


def test_a_folder_swapped_for_a_symlink_during_the_set_up_stops_the_command(world, monkeypatch):
    world.write("a/.vscode/tasks.json")
    victim = world.write("~/victim/.vscode/tasks.json").parent
    spawn = launch.bubblewrap

    def swap_then_spawn(*args):
        (world.workspace / "a").rename(world.workspace / "b")
        (world.workspace / "a").symlink_to("../victim")
        return spawn(*args)

    monkeypatch.setattr(launch, "bubblewrap", swap_then_spawn)
    assert world.rw(f"touch {victim}/planted")["code"] == "SANDBOX_UNAVAILABLE"
    assert os.listdir(victim) == ["tasks.json"]


@pytest.mark.parametrize("mode", ["rw-workspace", "preview"])
@pytest.mark.parametrize(
    "workspace",
    [
        *(
            "/",
            "~",
            "~/..",
            "/etc",
            "/usr/lib",
            "/var",
            "/tmp",
            "/proc/self",
            "/dev",
            "~/.ssh",
            "~/.config/x",
        ),
        *(
            "~/hermes",
            "~/hermes/skills",
            "~/.pyenv",
            "~/project/.git/hooks",
            "~/project/.vscode",
            "~/bare/hooks",
        ),
    ],
)
def test_unsafe_workspaces_are_refused_also_through_symlinks(world, workspace, mode):
    for folder in (
        ".ssh",
        ".config/x",
        "hermes/skills",
        ".pyenv",
        "project/.git/hooks",
        "project/.vscode",
        "bare/hooks",
    ):
        (world.home / folder).mkdir(parents=True)
    world.write("~/bare/HEAD")
    (world.workspace / "link").symlink_to(os.path.expanduser(workspace))
    for spelling in (workspace, "link"):
        assert world.run("true", workspace=spelling, mode=mode)["code"] == "SANDBOX_DENIED"


@pytest.mark.parametrize("workspace", ["~/.ssh", "~/.config/x", "~/hermes", "/proc"])
def test_a_hidden_workspace_cannot_be_read_either(world, workspace):
    world.write("~/.ssh/key")
    world.write("~/.config/x/key")
    assert "is hidden" in world.run("ls", workspace=workspace)["error"]


@pytest.mark.parametrize(
    ("path", "system"),
    [
        ("/srv", True),
        ("/srv/app", False),
        ("/var/www", False),
        ("/var/lib/x", True),
        ("/run/media/me/disk", False),
    ],
)
def test_projects_live_below_some_system_folders(path, system):
    assert paths.is_system(path) == system


def test_hiding_a_folder_above_home_hides_the_workspaces_in_it(world):
    world.settings["hide"] = [str(world.home.parent)]
    assert "is hidden" in world.run("ls")["error"]
    world.settings["expose"] = [str(world.workspace)]
    assert world.output("touch made; ls ~ ~/go", mode="rw-workspace").split()[1:] == [
        *("go", "project", f"{world.home}/go:", "pkg")  # Go's cache is the project's own.
    ]


def test_exposed_folders_and_the_kanban_workspace_can_be_written(world, monkeypatch):
    world.settings["expose"] = ["~/.config/nvim"]
    monkeypatch.setenv("HERMES_KANBAN_WORKSPACE", str(world.hermes_home / "kanban/t1"))
    for name in ("~/.config/nvim/old", "~/hermes/kanban/t1/old"):
        folder = world.write(name).parent
        world.output("touch made", mode="rw-workspace", workspace=str(folder))
        assert (folder / "made").exists()


def test_writable_roots(world):
    other = world.write("~/project2/file").parent
    world.settings["writable_roots"] = ["~/project"]
    assert world.rw("true")["exit_code"] == 0
    assert "writable_roots" in world.rw("true", workspace=str(other))["error"]
    assert world.output("ls", workspace=str(other)) == "file\n"
    world.settings["writable_roots"] = []
    assert world.rw("true")["code"] == "SANDBOX_DENIED"


@pytest.fixture
def main(world):
    """The main repository, of which the workspace is a linked worktree."""
    world.write("~/.gitconfig", "[user]\nname = Me\nemail = me@example.com")
    main = repository(world.home / "main")
    git(main, "worktree", "add", "-q", "-b", "topic", str(world.workspace))
    return main


def test_a_linked_worktree_commits_to_its_main_repository_and_no_more(world, main):
    result = world.rw("touch new && git add -A && git commit -qm second")
    assert result == {"exit_code": 0, "stdout": "", "stderr": ""}
    assert git(main, "log", "-1", "--format=%s by %an", "topic") == "second by Me\n"
    for path in ("file", ".git/hooks/pre-commit", ".git/worktrees/project/gitdir"):
        assert world.rw(f"echo x >> {main}/{path}")["exit_code"] != 0
    for name in ("config", "config.worktree"):
        assert "core.pager" in world.rw(f"git config -f {main}/.git/{name} core.pager planted")["hint"]
        assert "planted" not in (main / ".git" / name).read_text()


@pytest.mark.parametrize("why", ["forged", "ro", "preview", "writable_roots"])
def test_when_the_main_repository_stays_read_only(world, main, why):
    args = {"mode": why if why in ("ro", "preview") else "rw-workspace"}
    if why == "forged":
        args["workspace"] = str(world.write("~/forged/.git", (world.workspace / ".git").read_text()).parent)
    if why == "writable_roots":
        world.settings["writable_roots"] = ["~/project"]
    result = world.run(f"git log --format=%s; touch {main}/.git/planted", **args)
    assert (result["stdout"], result["exit_code"]) == ("first\n", 1)
    assert not (main / ".git/planted").exists()


def test_a_pipe_in_place_of_a_git_file_hangs_nothing(world):
    os.mkfifo(world.workspace / ".git")
    world.write("sub/.git/HEAD")
    os.mkfifo(world.workspace / "sub/.git/config")
    assert world.rw("true")["exit_code"] == 0
