"""A write is all or none across kills, saves and other processes, and can be undone."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from dsh_lsp.deadline import Deadline
from dsh_lsp.editing import commit, journal
from dsh_lsp.editing.journal import Journal, Record, locked
from dsh_lsp.editing.steps import Folder, Move, Write
from dsh_lsp.errors import LspError

FILES = {"lib.py": "def save(): ...\n"} | {f"use{n}.py": "from lib import save\n" for n in range(3)}


@pytest.fixture
def project(project):
    return project.write(FILES)


def every_step(root):
    steps = [
        Write(f"{root}/use0.py", FILES["use0.py"].encode(), b"0"),
        Write(f"{root}/lib.py", FILES["lib.py"].encode(), b"lib"),
        Folder(f"{root}/pkg", True),
        Move(f"{root}/lib.py", f"{root}/pkg/lib.py"),
        Write(f"{root}/pkg/__init__.py", None, b""),
        Write(f"{root}/use1.py", FILES["use1.py"].encode(), None),
    ]
    return Record(str(root), str(root), "edit", steps)


def killed_at(count, work):
    """Whether a child that does the work was killed, just before its nth change to the disk."""
    if pid := os.fork():
        status = os.waitpid(pid, 0)[1]
        assert status in (0, signal.SIGKILL)
        return bool(status)
    changes = iter(range(999))

    def fatal(real):
        def call(*arguments, **options):
            if next(changes) == count:
                os.kill(os.getpid(), signal.SIGKILL)
            return real(*arguments, **options)

        return call

    try:
        for name in ("rename", "mkdir", "rmdir", "unlink", "fsync"):
            setattr(os, name, fatal(getattr(os, name)))
        commit._rename = fatal(commit._rename)
        work()
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_a_kill_at_any_moment_the_next_use_finishes_or_takes_back(project):
    before, book, outcomes = project.contents(), Journal(project.caller.hermes_home), set()
    after = {name: data for name, data in before.items() if name not in ("lib.py", "use1.py")}
    after |= {"use0.py": b"0", "pkg": False, "pkg/lib.py": b"lib", "pkg/__init__.py": b""}
    for count in range(999):
        was_killed = killed_at(count, lambda: book.write(every_step(project.root)))
        # The repair is killed too.
        killed_at(count % 5, lambda: book.repair(str(project.root)))
        said = project.ask("hover", file="nothing.py", line=1, col=1)["error"]
        outcomes |= {words for words in ("been finished", "been taken back") if words in said}
        if project.contents() != before:
            assert project.contents() == after
            killed_at(count % 12, lambda: project.ask("undo"))
            project.ask("undo")
        assert project.contents() == before
        if not was_killed:
            break
    assert outcomes == {"been finished", "been taken back"}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_killed_edit_that_the_user_finished_by_hand_is_not_taken_back(project):
    root, book = str(project.root), Journal(project.caller.hermes_home)
    renamed = {name: text.replace("save", "keep") for name, text in FILES.items()}
    steps = [Write(f"{root}/{name}", FILES[name].encode(), renamed[name].encode()) for name in FILES]
    for count in range(999):
        killed_at(count, lambda: book.write(Record(root, root, "edit", steps)))
        if project.read("lib.py") == renamed["lib.py"]:
            break
        book.repair(root)
    assert project.read("use2.py") == FILES["use2.py"]
    project.write(renamed)
    assert book.repair(root) == ["The edit was interrupted, and has been finished."]
    assert {name: project.read(name) for name in FILES} == renamed


def rename(project, **arguments):
    return project.ask("rename", **{"symbol": "save", "new_name": "keep", "apply": True} | arguments)


def in_place(path):
    path.write_text("mine")


def by_replacing(path):
    path.with_name("draft").write_text("mine")
    path.with_name("draft").replace(path)


@pytest.mark.parametrize("save", [in_place, by_replacing])
def test_a_save_in_the_instant_before_the_swap_survives(project, monkeypatch, save):
    before, saves = project.contents(), [save]

    def swap(slot, path, real=commit._swap):
        if path.endswith("use1.py") and saves:
            saves.pop()(Path(path))
        real(slot, path)

    monkeypatch.setattr(commit, "_swap", swap)
    assert "use1.py has changed since it was read. No file was changed." in rename(project)["error"]
    assert project.contents() == before | {"use1.py": b"mine"}


def test_a_save_over_a_half_written_edit_survives_its_repair(project, monkeypatch):
    before = project.contents()

    def swap(slot, path, real=commit._swap):
        if path.endswith("use2.py"):
            in_place(project.root / "use0.py")
            raise OSError(28, "No space left on device")
        real(slot, path)

    monkeypatch.setattr(commit, "_swap", swap)
    assert f"any part of the edit: {project.root}/use0.py" in rename(project)["error"]
    assert project.contents() == before | {"use0.py": b"mine"}


def test_a_second_process_waits_and_then_works_on_what_the_first_left(project):
    command = [sys.executable, "-c", WAITER, project.caller.hermes_home]
    with locked(str(project.root), Deadline.after(5, bool)):
        child = subprocess.Popen(command, cwd=project.root, env=project.caller.env, stdout=subprocess.PIPE)
        assert child.stdout.readline() == b"waiting\n"
        with (
            pytest.raises(LspError, match="Another edit"),
            locked(str(project.root), Deadline.after(0.1, bool)),
        ):
            pass
        late = Write(f"{project.root}/late.py", None, b"from lib import save\n")
        Journal(project.caller.hermes_home).write(
            Record(str(project.root), str(project.root), "edit", [late])
        )
        assert project.read("lib.py") == FILES["lib.py"]
    child.communicate()
    assert (child.returncode, project.read("late.py")) == (0, "from lib import keep\n")


WAITER = """
import os, sys
from dsh_lsp import Caller, Query, Settings, navigate
from dsh_lsp.editing import pipeline
def locked(*arguments, real=pipeline.locked):
    print("waiting", flush=True)
    return real(*arguments)
pipeline.locked = locked
query = Query("rename", symbol="save", new_name="keep", apply=True)
navigate(query, Caller(os.getcwd(), sys.argv[1], Settings(180)))
"""


def test_undo_goes_back_change_by_change_and_refuses_a_file_that_has_changed(project):
    before = project.contents()
    rename(project)
    assert project.ask("move", file="lib.py", new_name="a/b/core.py", apply=True)["applied"]
    for name in ("use1.py", "a/b/core.py", "lib.py"):
        was = project.contents()
        project.write({name: "mine"})
        refusal = project.ask("undo")
        assert (refusal["code"], name in refusal["error"]) == ("LSP_REFUSED", True)
        assert project.contents() == was | {name: b"mine"}
        project.write({name: was[name].decode()}) if name in was else project.remove(name)
    assert project.ask("undo")["moved"] == [{"f": "a/b/core.py", "to": "lib.py"}]
    result = project.ask("undo")
    assert (result["change"], result["total"]) == ("undo of the rename of save to keep", 4)
    assert project.contents() == before
    assert "nothing to undo" in project.ask("undo")["error"]


def test_undo_is_under_the_callers_rules_and_keeps_to_its_project(project):
    rename(project)
    (project.base / "other").mkdir()
    assert "nothing to undo" in project.ask("undo", file="../other")["error"]
    project.call_with(write_refusal=lambda path: "No.")
    assert (project.ask("undo")["code"], project.read("lib.py")) == ("LSP_DENIED", "def keep(): ...\n")


def test_a_record_of_version_1_opens_and_a_later_one_is_named(project):
    done = Path(project.caller.hermes_home, "dsh-lsp/journal/done")
    done.mkdir(parents=True)
    root = str(project.root)
    head = {"version": 2, "project": root, "root": root, "title": "fix", "undoes": "", "name": "1"}
    body = {"steps": [["write", f"{root}/pyproject.toml", "eA==", "", None]], "digests": {}}
    file = done / f"1-{journal._key(root)}.jsonl"
    file.write_text(f"{json.dumps(head)}\n{json.dumps(body)}\n")
    assert "its version is 2" in project.ask("undo")["error"]
    file.write_text(f"{json.dumps(head | {'version': 1})}\n{json.dumps(body)}\n")
    assert (project.ask("undo")["applied"], project.read("pyproject.toml")) == (True, "x")


def test_the_journal_is_bounded_and_private(project):
    book, root = Journal(project.caller.hermes_home), str(project.root)
    for number in range(journal.KEPT_PER_PROJECT + 2):
        book.write(Record(root, root, "edit", [Write(f"{root}/{number}", None, b"")]))
    assert len(book.state()) == journal.KEPT_PER_PROJECT
    assert book.state()[0].parent.stat().st_mode & 0o077 == 0
