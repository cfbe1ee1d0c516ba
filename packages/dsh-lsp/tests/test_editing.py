"""A workspace edit may add and remove lines, and create, move and delete files: all of it, or none."""

import contextlib
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_lsp.answers import Spot
from dsh_lsp.catalog.providers import load_catalog
from dsh_lsp.client import replies
from dsh_lsp.client.replies import CreateFile, DeleteFile, EditFile, IfExists, MoveFile, Range, TextEdit
from dsh_lsp.client.router import Router
from dsh_lsp.deadline import Deadline
from dsh_lsp.editing import commit
from dsh_lsp.editing.changes import Preview, apply_changes, changes_from
from dsh_lsp.editing.draft import draft_edit
from dsh_lsp.editing.journal import Journal
from dsh_lsp.editing.pipeline import write
from dsh_lsp.editing.plan import make_plan
from dsh_lsp.errors import LspError
from dsh_lsp.project.text import decode

FILES = {"pyproject.toml": "", "a.py": "one\r\ntwo\r\n", "pkg/b.py": "b = 1\n", "pkg/c.py": "c = 1\n"}


@pytest.fixture
def project(project):
    return project.write(FILES)


def edit(path, *ranges_and_texts):
    return EditFile(path, [TextEdit(Range(*where), new) for *where, new in ranges_and_texts])


def plan_for(project, steps):
    def rooted(step):
        paths = {key: getattr(step, key) for key in ("path", "to") if hasattr(step, key)}
        return step._replace(**{key: f"{project.root}/{path}" for key, path in paths.items()})

    caller, whole = project.caller, replies.WorkspaceEdit(list(map(rooted, steps)))
    router = Router(caller, project.pool, load_catalog(caller.hermes_home), Deadline.after(60, bool))
    return router.ask(
        f"{project.root}/a.py", lambda client: make_plan(client, draft_edit(client, whole), "edit")
    )


def apply(project, plan):
    write(Journal(project.caller.hermes_home), plan.record, project.caller)


def files(project):
    return {name: data.decode() for name, data in project.contents().items() if data is not False}


EVERYTHING = [
    edit("a.py", (0, 0, 0, 0, "zero\n"), (1, 0, 2, 0, "")),
    CreateFile("new/deep/d.py"),
    edit("new/deep/d.py", (0, 0, 0, 0, "d = 1\n")),
    MoveFile("pkg", "lib/pkg"),
    edit("lib/pkg/b.py", (0, 0, 0, 1, "moved")),
    DeleteFile("lib/pkg/c.py"),
]
CASES = {
    "lines keep the file's ends": (
        [edit("a.py", (1, 0, 1, 0, "x\ny\n"))],
        {"a.py": "one\r\nx\r\ny\r\ntwo\r\n"},
    ),
    "past the last line": ([edit("pkg/b.py", (2, 0, 2, 0, "x\n"))], {"pkg/b.py": "b = 1\nx\n"}),
    "insertions keep their order": (
        [edit("pkg/b.py", (0, 0, 0, 0, "\n"), (0, 0, 0, 0, "x\n"), (0, 0, 0, 0, "\n"))],
        {"pkg/b.py": "\nx\n\nb = 1\n"},
    ),
    "overwrite": (
        [MoveFile("pkg/b.py", "pkg/c.py", IfExists.REPLACE)],
        {"pkg/b.py": None, "pkg/c.py": "b = 1\n"},
    ),
    "nothing to do": ([CreateFile("a.py", IfExists.SKIP), DeleteFile("gone.py", missing_ok=True)], {}),
    "everything": (
        EVERYTHING,
        {"a.py": "zero\r\none\r\n", "new/deep/d.py": "d = 1\n", "lib/pkg/b.py": "moved = 1\n"}
        | {"pkg/b.py": None, "pkg/c.py": None},
    ),
}


@pytest.mark.parametrize(("steps", "changed"), CASES.values(), ids=CASES)
def test_an_edit_is_planned_without_a_write_then_applied_and_undone(project, steps, changed):
    before, plan = project.contents(), plan_for(project, steps)
    assert files(project) == FILES
    apply(project, plan)
    assert files(project) == {name: text for name, text in (FILES | changed).items() if text is not None}
    if changed:
        assert project.ask("undo")["applied"]
    assert project.contents() == before


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([CreateFile("a.py")], "already exists"),
        ([MoveFile("a.py", "pkg", IfExists.REPLACE)], "already exists"),
        ([MoveFile("gone.py", "x.py")], "does not exist"),
        ([DeleteFile("pkg")], "is a folder"),
        ([DeleteFile("a.py"), edit("a.py", (0, 0, 0, 0, "x"))], "moved or deleted"),
        ([CreateFile("../x.py")], "not part of the workspace"),
        ([MoveFile("a.py", "node_modules/a.py")], "not part of the workspace"),
        ([MoveFile(".", "x")], "not part of the workspace"),
    ],
)
def test_an_edit_that_cannot_be_made_is_refused(project, steps, words):
    with pytest.raises(LspError, match=words):
        plan_for(project, steps)


@pytest.mark.parametrize("failing", range(5))
@pytest.mark.parametrize("failure", [OSError("full"), KeyboardInterrupt()], ids=repr)
def test_a_failure_at_any_step_leaves_everything_as_it_was(project, monkeypatch, failing, failure):
    before, plan, count = project.contents(), plan_for(project, EVERYTHING), iter(range(99))
    has_swap = isinstance(failure, OSError)  # The other half stands for a file system that has none.

    def rename(*arguments, real=commit._rename):
        if next(count) == failing:
            raise failure
        return has_swap and real(*arguments)

    monkeypatch.setattr(commit, "_rename", rename)
    with pytest.raises(LspError if isinstance(failure, OSError) else KeyboardInterrupt):
        apply(project, plan)
    assert project.contents() == before


@pytest.mark.parametrize(("saved", "words"), [("pkg/c.py", "has changed"), ("pkg/new.py", "already exists")])
def test_a_file_that_was_saved_after_the_plan_is_not_lost(project, saved, words):
    plan = plan_for(project, [DeleteFile("pkg/c.py"), CreateFile("pkg/new.py")])
    project.write({saved: "mine"})
    with pytest.raises(LspError, match=words):
        apply(project, plan)
    assert files(project) == FILES | {saved: "mine"}


def test_the_callers_rules_see_every_path_also_inside_a_folder(project):
    seen = []

    def writing(paths, removed):
        seen.extend(sorted(os.path.relpath(path, project.root) for path in each) for each in (paths, removed))
        return contextlib.nullcontext()

    plan = plan_for(project, [MoveFile("pkg", "lib")])
    project.call_with(write_refusal=lambda path: "No." if path.endswith("lib/c.py") else None)
    with pytest.raises(LspError, match="No file was changed"):
        apply(project, plan)
    project.call_with(write_refusal=lambda path: None, writing=writing)
    apply(project, plan)
    old = ["pkg", "pkg/b.py", "pkg/c.py"]
    assert seen == [["lib", "lib/b.py", "lib/c.py", *old], old]


def test_a_servers_file_operations_are_decoded_with_their_options():
    steps = [
        {"kind": "create", "uri": "file:///a", "options": {"overwrite": True, "ignoreIfExists": True}},
        {"kind": "rename", "oldUri": "file:///a", "newUri": "file:///b", "options": {"ignoreIfExists": True}},
        {"kind": "delete", "uri": "file:///b", "options": {"ignoreIfNotExists": True}},
    ]
    assert replies.workspace_edit({"documentChanges": steps}, "utf-16").steps == [
        CreateFile("/a", IfExists.REPLACE),
        MoveFile("/a", "/b", IfExists.SKIP),
        DeleteFile("/b", missing_ok=True),
    ]
    with pytest.raises(replies.Malformed, match="not a file"):
        replies.workspace_edit({"changes": {"jar:x": []}}, "utf-16")


texts = st.lists(st.sampled_from(["a", "bc", " ", "\n", "\n"]), max_size=5).map("".join)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.tuples(texts, texts), max_size=4), st.sampled_from(["\n", "\r\n"]))
def test_any_edits_give_the_text_that_was_meant_and_the_preview_follows_what_lies_between(pairs, line_end):
    def end_of(text):
        return text.count("\n"), len(text.rpartition("\n")[2])

    old, new, edits, marks = "", "", [], []
    for before, after in pairs:
        edits.append(TextEdit(Range(*end_of(old), *end_of(old + before)), after))
        old, new = f"{old}{before}\n", f"{new}{after}\n"
        marks.append((end_of(old), end_of(new)))
        old, new = old + "mark\n", new + "mark\n"
    text = decode(old.replace("\n", line_end).encode())
    changes = changes_from(text, edits, "utf-32")
    edited = apply_changes(text.original, changes)
    assert edited == new.replace("\n", line_end)
    preview = Preview("f", changes, edited)
    assert [preview.place_of(Spot("f", *was))[:2] for was, _ in marks] == [
        (Spot("f", *now), "mark") for _, now in marks
    ]
