"""A project's files are those that git tracks or would add, and the list follows the disk."""

import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from dsh_lsp.deadline import Deadline
from dsh_lsp.project.listing import folders, stamps, watcher
from dsh_lsp.project.listing.tree import Tree

from .helpers import eventually, spots

LIB = "def save(): ...\n"
USE = "from lib import {}save\n"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """So that the developer's own git settings play no part."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return tmp_path / "home"


def git(folder, *arguments):
    settings = "-c user.name=t -c user.email=t@example.test -c protocol.file.allow=always"
    command = ["git", *settings.split(), "-C", folder, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def commit(folder):
    for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
        git(folder, *command)


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def scan(tree):
    return tree.scan(frozenset({".py", ".txt"}), Deadline.after(60, bool))


def listed(tree, root):
    return sorted(os.path.relpath(path, root) for path in scan(tree).files)


def by_git(root):
    names = git(root, "ls-files", "-zco", "--exclude-standard").split("\0")
    return sorted({name for name in names if name.endswith((".py", ".txt")) and (root / name).exists()})


FOLDERS = ["", "a/", "a/b/", "a/b/a/", "b/", "b/c d/", "é/", "x.py/"]
NAMES = ["a.py", "b.py", "a.txt", "#.py"]
PARTS = ["*", "*", "**", "a", "b", "*.py", "a.*", "?", "[ab].py", "c d", "é", r"\#.py"]


def random_rules(dice):
    def rule():
        pattern = "/".join(dice.choices(PARTS, k=dice.choice([1, 1, 1, 2, 3])))
        return dice.choice(["", "", "!", "!", "/", "!/"]) + pattern + dice.choice(["", "", "/", " "])

    return dice.choice(["\n", "\r\n"]).join(rule() for _ in range(dice.randint(1, 5)))


@pytest.mark.parametrize("with_git", [True, False])
def test_the_list_is_gits_for_random_rules(tmp_path, monkeypatch, with_git):
    if not with_git:
        monkeypatch.setattr(folders, "git_files", lambda *_: None)
    root, dice = tmp_path.resolve() / "project", random.Random(19)
    write(root, {folder + name: "" for folder in FOLDERS for name in NAMES})
    git(root, "init")
    tree, outcomes = Tree(str(root), str(root)), set()
    for rules in ["*\n!*/\n!*.py", *(random_rules(dice) for _ in range(120))]:
        inner = random_rules(dice) if outcomes else ""
        write(root, {".gitignore": rules, "a/.gitignore": inner})
        expected = by_git(root)
        assert listed(tree, root) == expected, (rules, inner)
        outcomes.add(tuple(expected))
    assert len(outcomes) > 40


def test_the_list_follows_random_changes(tmp_path, noticing):
    root, dice = tmp_path.resolve() / "project", random.Random(3)
    write(root, {"a.py": ""})
    commit(root)
    tree = Tree(str(root), str(root))
    for step in range(60):
        folder, other = (root / each for each in dice.sample(FOLDERS[1:], 2))
        change = dice.choice(["write", "write", "empty", "remove", "move", "rules", "exclude", "track"])
        if change == "write":
            write(folder, {dice.choice(NAMES): ""})
        elif change == "empty":
            folder.mkdir(parents=True, exist_ok=True)
        elif change == "remove":
            shutil.rmtree(folder, ignore_errors=True)
        elif change == "move" and folder.exists() and folder not in other.parents and not other.exists():
            os.renames(folder, other)
        elif change in ("rules", "exclude"):
            write(root, {".gitignore" if change == "rules" else ".git/info/exclude": random_rules(dice)})
        elif change == "track":
            git(root, "add", "--force", ".")
        if step % 2:
            time.sleep(0.06)  # Past the time in which a stamp is not trusted anyway.
        assert listed(tree, root) == by_git(root), step


def test_the_users_own_ignore_file_counts(tmp_path, home):
    root = tmp_path.resolve() / "project"
    write(root, {"a.py": "", "b.py": ""})
    git(root, "init")
    tree = Tree(str(root), str(root))
    for files, expected in [
        ({".config/git/ignore": "a.py"}, ["b.py"]),
        ({".gitconfig": "[core]\nexcludesFile = ~/mine", "mine": "b.py"}, ["a.py"]),
        ({"mine": ""}, ["a.py", "b.py"]),
    ]:
        settled(tree)
        write(home, files)
        assert listed(tree, root) == expected


def test_git_runs_no_program_that_a_checkout_names(tmp_path):
    root = tmp_path.resolve() / "project"
    write(root, {"a.py": ""})
    commit(root)
    git(root, "config", "core.fsmonitor", f"touch {tmp_path}/ran; false")
    assert listed(Tree(str(root), str(root)), root) == ["a.py"]
    assert not (tmp_path / "ran").exists()
    git(root, "ls-files", "--others")
    assert (tmp_path / "ran").exists()


def settled(tree):
    eventually(lambda: scan(tree) is scan(tree))
    return scan(tree)


def test_an_unchanged_project_is_not_looked_at_again(project, monkeypatch):
    def calls_for(count):
        project.write({f"d{number}/m.py": "" for number in range(count)})
        time.sleep(0.06)
        for _ in range(2):
            project.check_references(symbol="save")
        seen, real = [], os.stat
        with monkeypatch.context() as patch:
            patch.setattr(os, "stat", lambda path, **more: seen.append(path) or real(path, **more))
            project.check_references(symbol="save")
        return len(seen)

    commit(project.write({"lib.py": LIB, "app.py": USE.format("«")}).root)
    assert calls_for(20) == calls_for(200)


def test_more_events_than_the_system_queues_lose_nothing(tmp_path):
    root = tmp_path.resolve()
    write(root, {"x.log": "", "y.log": "", "deep/a.py": ""})
    tree = Tree(str(root), str(root))
    before = settled(tree)
    for number in range(min(100_000, int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())) + 1):
        os.utime(root / f"{'xy'[number % 2]}.log")
    write(root, {"deep/b.py": ""})
    assert scan(tree) is not before
    assert listed(tree, root) == ["deep/a.py", "deep/b.py"]


ON_AN_OVERLAY = """
import os
from dsh_lsp.deadline import Deadline
from dsh_lsp.project.listing.stamps import names_in
from dsh_lsp.project.listing.tree import tree

view = tree(root := os.path.abspath("merged"), root, frozenset({".py"}))
scans = [view.scan(Deadline.after(60, bool)) for _ in range(3)]
open("lower/a.py", "w").write("edited = 1")
assert view.scan(Deadline.after(60, bool)) is not scans[-1]
assert names_in(root) == ("a.py",)
open("lower/b.py", "w").close()
assert (len(view.scan(Deadline.after(60, bool)).files), names_in(root)) == (2, ("a.py", "b.py"))
"""


def test_a_write_beneath_an_overlay_counts(tmp_path):
    for name in ("lower", "empty", "merged"):
        (tmp_path / name).mkdir()
    (tmp_path / "lower/a.py").touch()
    script = 'mount -t overlay overlay -o lowerdir=empty:lower merged && sleep 0.1 && exec "$0" -c "$1"'
    subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, sys.executable, ON_AN_OVERLAY], cwd=tmp_path, check=True
    )


def test_silence_proves_nothing_on_a_network_file_system(tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "_LOCAL_FILE_SYSTEMS", {})
    monkeypatch.setattr(stamps.Stamp, "is_recent", lambda *_: False)
    tree = Tree(str(tmp_path), str(tmp_path))
    assert scan(tree) is not scan(tree)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_write_under_another_name_counts(project, link, noticing):
    outside = project.base / "outside.py"
    outside.write_text("")
    link(outside, project.write({"lib.py": LIB}).root / "app.py")
    time.sleep(0.06)
    for _ in range(2):
        project.check_references(file="lib.py", symbol="save")
    outside.write_text("# save\n")
    assert project.ask("references", file="lib.py", symbol="save")["unconfirmed_total"] == 1


def test_a_tracked_file_counts_although_it_matches_a_rule(project):
    commit(project.write({"lib.py": LIB, "local/app.py": USE.format("«") + "# ‹save\n"}).root)
    project.write({".gitignore": "local/\n"}).check_references(symbol="save")
    assert project.ask("rename", symbol="save", new_name="keep", apply=True).get("applied")
    assert "import keep" in project.read("local/app.py")


@pytest.mark.parametrize("rules", ["", ".worktrees/\n"])
@pytest.mark.parametrize("make", [["worktree", "add"], ["clone", "."]])
def test_another_checkout_is_no_part_of_the_project(project, home, make, rules):
    write(home, {".config/git/ignore": rules})
    project.write({"src/p/__init__.py": "", "src/p/lib.py": LIB, "tests/t.py": "from p.lib import «save\n"})
    commit(project.root)
    git(project.root, *make, ".worktrees/x")
    project.check_references(symbol="save")
    assert project.ask("rename", symbol="save", new_name="keep", apply=True).get("total") == 2
    assert git(project.root / ".worktrees/x", "status", "--porcelain") == ""


def test_uses_in_submodules_and_generated_code_are_listed(project):
    write(project.base / "part", {"user.py": USE.format(""), ".gitignore": "junk.py"})
    commit(project.base / "part")
    commit(project.write({"lib.py": LIB, ".gitignore": "gen/\nbuild/\n", ".ignore": "hidden/"}).root)
    git(project.root, "submodule", "add", project.base / "part")
    project.write({"gen/api.py": USE.format("") + "# save\n", "hidden/a.py": "# save\nx.save()\n"})
    project.write({"build/copy.py": LIB + "save()\n", "part/junk.py": "# save\n"})
    result = project.ask("references", symbol="save")
    assert spots(result) + spots(result, "unconfirmed") == [("part/user.py", 1, 17), ("gen/api.py", 1, 17)]


def test_dot_ignore_can_bring_back_what_git_ignores(tmp_path):
    root = tmp_path.resolve()
    write(root, {".gitignore": "gen/\n*_pb.py\n", ".ignore": "!gen/\n!a_pb.py\n"})
    write(root, dict.fromkeys(["gen/x/a.py", "a_pb.py", "b_pb.py"], ""))
    git(root, "init")
    assert listed(Tree(str(root), str(root)), root) == ["a_pb.py", "gen/x/a.py"]


def test_a_folder_of_data_does_not_crowd_out_generated_code(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_MAX_IN_IGNORED_FOLDERS", 5)
    root = tmp_path.resolve()
    write(root, {".gitignore": "data/\ngen/\n", "src/gen/v1/api.py": ""})
    write(root, {f"data/{number}.png": "" for number in range(10)})
    assert scan(Tree(str(root), str(root))).ignored == [f"{root}/src/gen/v1/api.py"]


def test_a_use_in_the_unlisted_part_of_an_ignored_folder_is_not_passed_over(project, monkeypatch):
    monkeypatch.setattr(folders, "_MAX_IN_ONE_IGNORED_FOLDER", 1)
    project.write({"lib.py": LIB, ".gitignore": "gen/\n", "gen/a.py": "", "gen/deep/b.py": USE.format("")})
    # The second `references` is answered from what the first has kept.
    for action in ("references", "references", "callers", "implementations"):
        assert "in gen is too large to search whole" in project.ask(action, symbol="save")["incomplete"]
    assert "incomplete" not in project.ask("definitions", symbol="save")
    result = project.write({".ignore": "!gen/\n"}).ask("references", symbol="save")
    assert spots(result) + spots(result, "unconfirmed") == [("gen/deep/b.py", 1, 17)]
    assert "incomplete" not in result
    project.write({".ignore": "gen/\n"}).check_references(symbol="save")


def test_many_folders_that_were_cut_short_are_counted(project, monkeypatch):
    monkeypatch.setattr(folders, "_MAX_IN_ONE_IGNORED_FOLDER", 0)
    project.write({"lib.py": LIB, ".gitignore": "run*/\n"} | {f"run{n}/logs/a.txt": "" for n in range(7)})
    assert (
        "in run0, run1, run2, run3, run4 and 2 more "
        in project.ask("references", symbol="save")["incomplete"]
    )


def test_source_that_lies_in_its_own_environment_is_listed(tmp_path):
    root = tmp_path.resolve()
    write(root, dict.fromkeys(["api/pyvenv.cfg", "api/app.py", "api/lib/site-packages/a.py"], ""))
    write(root, dict.fromkeys(["env/pyvenv.cfg", "env/bin/tool.py"], ""))
    write(root, {"api/requirements.txt": ""})
    assert listed(Tree(str(root), str(root)), root) == ["api/app.py", "api/requirements.txt"]
