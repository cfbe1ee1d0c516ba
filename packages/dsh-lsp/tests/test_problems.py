"""Diagnostics of a folder and since the last commit, and the server's fixes for them."""

import subprocess

from .helpers import FaultyProject, Project, python


def git(project, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.test"]
    subprocess.run(["git", *identity, *arguments], cwd=project.root, env=project.caller.env, check=True)


def problems(result):
    assert "diagnostics" in result and "incomplete" not in result, result  # noqa: PT018
    return [(each["f"], each["l"], each["code"]) for each in result["diagnostics"]]


def test_a_folder_and_what_the_last_commit_did_not_have(project):
    files = {
        "pkg/lib.py": "def size(text: str): ...\nold: int = ''\n",
        "pkg/gone.py": "def f(): ...\n",
        "app.py": "from pkg.lib import size\nsize('a')\nsize(1)\n",
        "user.py": "from pkg.gone import f\n",
    }
    project.write(files)
    for command in ("init -q", "add .", "commit -qm one"):
        git(project, *command.split())
    [old] = project.ask("diagnostics", file="pkg")["diagnostics"]
    assert (old["f"], old["code"], old["s"]) == ("pkg/lib.py", "invalid-assignment", "old: int = ''")
    assert problems(project.ask("diagnostics", new=True)) == []

    project.write(
        {"pkg/lib.py": "\n\ndef size(text: bytes): ...\nold: int = ''\n", "fresh é.py": "nothing\n"}
    )
    project.remove("pkg/gone.py")
    before = {path: path.stat().st_mtime_ns for path in project.root.rglob("*")}
    assert problems(project.ask("diagnostics", new=True)) == [
        ("app.py", 2, "invalid-argument-type"),
        ("fresh é.py", 1, "unresolved-reference"),
        ("user.py", 1, "import-not-found"),
    ]
    assert project.ask("diagnostics", file="pkg/lib.py", new=True) == {"diagnostics": []}
    assert len(project.ask("diagnostics", file="app.py")["diagnostics"]) == 2
    assert {path: path.stat().st_mtime_ns for path in project.root.rglob("*")} == before


def test_a_checkout_of_many_projects_is_checked_whole_and_only_changed_ones_for_new(project):
    project.configure(max_servers=2)
    for name in "abc":
        project.write({f"examples/{name}/setup.py": "", f"examples/{name}/app.py": "old: int = ''\n"})
    project.write({"build.zig": ""})
    for command in ("init -q", "add .", "commit -qm one"):
        git(project, *command.split())
    assert (problems(project.ask("diagnostics", new=True)), project.pool.running()) == ([], [])
    project.write({"examples/c/late.py": "nothing\n"})
    assert problems(project.ask("diagnostics", new=True)) == [
        ("examples/c/late.py", 1, "unresolved-reference")
    ]
    result = project.ask("diagnostics", file=".")
    assert (len(result["diagnostics"]), "build.zig could not be checked" in result["incomplete"]) == (4, True)


def test_a_moved_file_keeps_its_old_problems_and_its_broken_imports_are_new(project):
    project.write({"pkg/util.py": "", "pkg/lib.py": "from .util import *\nold: int = ''\n", "far/x.py": ""})
    for command in ("init -q", "add .", "commit -qm one"):
        git(project, *command.split())
    project.move("pkg/lib.py", "far/core.py")
    assert problems(project.ask("diagnostics", new=True)) == [("far/core.py", 1, "import-not-found")]


def test_fixes_are_listed_previewed_applied_and_undone(project):
    text = "def twin(): ...\n"
    app = "import os\r\nprint(os.sep, only(), only())\r\ntwin()\r\n"
    project.write({"a.py": text + "def only(): ...\n", "b.py": text, "app.py": app})
    before = project.contents()
    listed = project.ask("fix", file="app.py")["fixes"]
    assert [(each["choice"], each["fix"], each["l"]) for each in listed] == [
        (1, "import a.only", 2),
        (2, "import a.twin", 3),
        (3, "import b.twin", 3),
    ]
    assert (
        "1. import a.twin; 2. import b.twin" in project.ask("fix", file="app.py", line=3, apply=True)["error"]
    )
    preview = project.ask("fix", file="app.py", line=3, choice=2)
    assert (preview["change"], preview["new_diagnostics"], project.contents()) == (
        "import b.twin",
        [],
        before,
    )
    assert project.ask("fix", file="app.py", line=2, apply=True)["applied"]
    assert project.ask("fix", file="app.py", choice=2, apply=True)["applied"]
    python(project, "app.py")
    assert project.contents()["app.py"].count(b"\n") == project.contents()["app.py"].count(b"\r\n")
    assert "no fix here" in project.ask("fix", file="app.py", apply=True)["error"]
    project.ask("undo"), project.ask("undo")
    assert project.contents() == before


def test_a_server_that_fails_to_check_an_edit_leaves_it_unjudged(tmp_path):
    faults = {
        "initialize": {"result": {"capabilities": {"diagnosticProvider": {}}}},
        "textDocument/diagnostic": {"error": {"code": -32603, "message": "panicked"}},
    }
    with FaultyProject(tmp_path, faults) as project:
        result = project.ask("move", file="a.py", new_name="b.py", apply=True)
        assert ("panicked" in result["unjudged"], "new_diagnostics" in result) == (True, False)
        assert "panicked" in project.ask("diagnostics", file="b.py")["error"]


def test_no_command_of_a_fix_is_run(tmp_path):
    where = {"start": {"line": 0, "character": 0}, "end": {"line": 0, "character": 0}}
    uri = (tmp_path.resolve() / "project/a.py").as_uri()
    command = {"title": "run", "command": "install"}
    actions = [
        command,
        {"title": "only a command", "kind": "quickfix", "command": command},
        {"title": "both", "command": command, "edit": {"changes": {uri: [{"range": where, "newText": "x"}]}}},
    ]
    faults = {
        "initialize": {"result": {"capabilities": {"codeActionProvider": True, "diagnosticProvider": {}}}},
        "textDocument/diagnostic": {"result": {"items": [{"range": where, "message": "wrong"}]}},
        "textDocument/codeAction": {"result": actions},
    }
    with FaultyProject(tmp_path, faults) as project:
        assert project.ask("fix", file="a.py", apply=True)["change"] == "both"
        assert (project.read("a.py"), project.received("workspace/executeCommand")) == ("xname = 1\n", [])


def test_clangd_forgets_a_header_that_it_was_only_shown(tmp_path):
    with Project(tmp_path, "clangd") as project:
        project.write({"size.h": "#define SIZE 11\n", "a.c": '#include "size.h"\nint a = SIZE + unknown;\n'})
        for command in ("init -q", "add .", "commit -qm one"):
            git(project, *command.split())
        project.write({"size.h": "#define SIZE 22\n"})
        assert problems(project.ask("diagnostics", new=True)) == []
        assert "SIZE 22" in project.ask("hover", **project.at("a.c", "SIZE"))["text"]


def test_an_old_problem_is_not_new_because_a_name_around_it_changed(project):
    project.write({"app.py": "def size(text: str): ...\nsize(1)\nprint(old)\n"})
    for command in ("init -q", "add .", "commit -qm one"):
        git(project, *command.split())
    project.write({"app.py": "def length(text: str): ...\nlength(1)\nprint(other)\n"})
    assert problems(project.ask("diagnostics", new=True)) == [("app.py", 3, "unresolved-reference")]


def test_an_import_is_offered_once_although_the_hints_differ(project):
    project.write({"app.py": "os.sep\nclass A:\n    os = 1\n    def f(self): os.sep\n"})
    assert [each["fix"] for each in project.ask("fix", file="app.py")["fixes"]].count("import os") == 1
