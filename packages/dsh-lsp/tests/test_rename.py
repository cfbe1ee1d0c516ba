"""A rename changes all files or none, and only what it should."""

import subprocess
import sys

import pytest

from .helpers import FaultyProject, Project, spots

FILES = {
    "lib.py": '__all__ = ["save"]\ndef save():\n    return 7\n',
    "app.py": 'from lib import save, save as keep\nprint(save(), keep(), "save")\n',
}


@pytest.fixture
def project(project):
    return project.write(FILES)


def rename(project, **arguments):
    return project.ask("rename", **{"symbol": "save", "new_name": "store_it", "apply": True} | arguments)


def test_the_program_still_runs_and_what_was_left_is_listed_where_it_now_stands(project):
    (project.root / "app.py").chmod(0o750)
    result = rename(project)
    assert (
        project.read("app.py")
        == 'from lib import store_it, store_it as keep\nprint(store_it(), keep(), "save")\n'
    )
    assert subprocess.check_output([sys.executable, "-B", "app.py"], cwd=project.root) == b"7 7 save\n"
    assert (project.root / "app.py").stat().st_mode & 0o777 == 0o750
    assert spots(result) == [
        *[("app.py", 1, 17), ("app.py", 1, 27), ("app.py", 2, 7)],
        *[("lib.py", 1, 13), ("lib.py", 2, 5)],
    ]
    assert spots(result, "unconfirmed") == [("app.py", 2, 28)]
    assert (result["new_diagnostics"], "app.py:2" in result["warning"]) == ([], True)
    assert project.contents().keys() == {"pyproject.toml", *FILES}


def test_an_alias_is_renamed_without_its_original(project):
    assert rename(project, file="app.py", symbol="keep")["total"] == 2
    assert project.read("app.py") == FILES["app.py"].replace("keep", "store_it")


@pytest.mark.parametrize("alias", ["keep", "save_it", "save__it", "saveé"])
def test_an_untyped_use_of_an_alias_keeps_its_name_even_if_included(project, alias):
    text = f"from lib import save as {alias}\ndef f(it): return it.{alias}()\n"
    assert "use.py" not in rename(project.write({"use.py": text}), apply=False)["warning"]
    rename(project, include=["use.py:2"])
    assert project.read("use.py") == text.replace("import save", "import store_it")


def test_a_field_that_is_included_in_a_lookup_is_renamed(project):
    text = "class A:\n    save = 1\ndef f(rows): rows.filter(save__in=[], a__save=1)\n"
    rename(project.write({"rows.py": text}), symbol="A.save", include=["rows.py:3"])
    assert project.read("rows.py") == text.replace("save", "store_it")


def test_a_use_that_the_servers_rename_skips_is_renamed_too(project):
    text = "class A:\n    def load(self): ...\nclass B(A):\n    def other(self): super().load()\n"
    rename(
        project.write({"family.py": text, "dist/x.py": "import family\nfamily.A().load()\n"}), symbol="load"
    )
    assert project.read("family.py") == text.replace("load", "store_it")
    assert "A().store_it()" in project.read("dist/x.py")


def test_an_applied_rename_offers_no_next_page(project):
    result = rename(project, limit=1)
    assert (result["total"], "next_offset" in result, "cut" in result) == (5, False, True)


def deny(name):
    return lambda path: f"Denied: {name}." if path.endswith(name) else None


@pytest.mark.parametrize(
    ("prepare", "arguments", "code", "words"),
    [
        (None, {"new_name": "two words"}, "LSP_BAD_ARGS", "plain name"),
        (None, {"new_name": "class"}, "LSP_BAD_ARGS", "plain name"),
        (None, {"include": ["app.py:9"]}, "LSP_BAD_ARGS", "no likely use"),
        (None, {"new_name": "1st"}, "LSP_BAD_ARGS", "plain name"),
        (None, {"new_name": "save"}, "LSP_BAD_ARGS", "already has"),
        (None, {"file": "app.py", "symbol": "lib"}, "LSP_BAD_ARGS", "is a module"),
        (None, {"file": "app.py", "symbol": "print"}, "LSP_DENIED", "not part of the workspace"),
        (lambda p: p.call_with(write_refusal=deny("lib.py")), {}, "LSP_DENIED", "Denied: lib.py"),
        (lambda p: p.call_with(read_refusal=deny("app.py")), {}, "LSP_DENIED", "Denied: app.py"),
        (lambda p: (p.root / "lib.py").chmod(0o444), {}, "LSP_ERROR", "read-only"),
        (lambda p: p.write({"blob.py": "save\0"}), {}, "LSP_ERROR", "may be incomplete"),
        (
            lambda p: p.write({"old.py": "# coding: latin-1\nfrom lib import save\n"}),
            {"new_name": "保存"},
            "LSP_BAD_ARGS",
            "cannot be written in iso8859-1",
        ),
    ],
)
def test_a_refused_rename_changes_nothing(project, prepare, arguments, code, words):
    if prepare:
        prepare(project)
    before = project.contents()
    result = rename(project, **arguments)
    assert (result.get("code"), project.contents()) == (code, before)
    assert words in result["error"]


def test_an_edit_made_at_the_last_moment_is_not_overwritten(project):
    project.call_with(write_refusal=lambda path: project.write({"lib.py": "mine"}) and None)
    assert "has changed since it was read" in rename(project)["error"]
    assert (project.read("lib.py"), project.read("app.py")) == ("mine", FILES["app.py"])


def edit(start, end, text):
    return {
        "range": {"start": {"line": 0, "character": start}, "end": {"line": 0, "character": end}},
        "newText": text,
    }


@pytest.mark.parametrize(
    ("steps", "words", "files"),
    [
        (lambda at: [], "cannot rename", {"a.py"}),
        (lambda at: [("a.py", [edit(0, 4, "x"), edit(2, 4, "y")])], "overlap", {"a.py"}),
        (lambda at: [("a.py", [edit(0, 4, "x\n")])], "add or remove lines", {"a.py"}),
        (lambda at: [{"kind": "delete", "uri": at("a.py")}], "would delete a file", {"a.py"}),
        (
            lambda at: [("a.py", [edit(0, 4, "x")]), move(at, "../b.py")],
            "not part of the workspace",
            {"a.py"},
        ),
        (lambda at: [("a.py", [edit(0, 4, "x")]), move(at, "pyproject.toml")], "already exists", {"a.py"}),
        (lambda at: [move(at, "b.py"), ("b.py", [edit(0, 4, "x")])], "'to': 'b.py'", {"b.py"}),
    ],
)
def test_a_servers_edits_are_not_taken_on_trust(tmp_path, steps, words, files):
    def at(name):
        return (tmp_path.resolve() / "project" / name).as_uri()

    changes = [
        {"textDocument": {"uri": at(step[0])}, "edits": step[1]} if isinstance(step, tuple) else step
        for step in steps(at)
    ]
    faults = {
        "initialize": {"result": {"capabilities": {"diagnosticProvider": {}}}},
        "textDocument/rename": {"result": {"documentChanges": changes}},
        "textDocument/definition": {"result": {"uri": at("a.py"), "range": edit(0, 4, "")["range"]}},
    }
    with FaultyProject(tmp_path, faults) as project:
        assert words in str(project.ask("rename", file="a.py", line=1, col=1, new_name="x", apply=True))
        [name] = files
        assert project.contents() == {
            "pyproject.toml": b"",
            name: b"x = 1\n" if name == "b.py" else b"name = 1\n",
        }


def move(at, to):
    return {"kind": "rename", "oldUri": at("a.py"), "newUri": at(to)}


def test_a_shorthand_property_keeps_its_key(tmp_path):
    with Project(tmp_path, "typescript-language-server") as project:
        project.write({"tsconfig.json": "{}", "lib.ts": "export function save() {}\n"})
        project.write({"app.ts": 'import { save } from "./lib";\nexport const api = { save };\n'})
        assert rename(project, file="app.ts", line=1)["applied"]
        assert project.read("app.ts").endswith("{ save: store_it };\n")
        assert project.read("lib.ts") == "export function store_it() {}\n"
