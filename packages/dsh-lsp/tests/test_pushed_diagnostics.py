"""Servers that push diagnostics in parts, or only when there is news."""

import pytest

from . import samples
from .helpers import FaultyProject, Project


def batch(tmp_path, version, *messages):
    where = {"start": {"line": 0, "character": 0}, "end": {"line": 0, "character": 1}}
    params = {
        "uri": (tmp_path.resolve() / "project/a.py").as_uri(),
        "version": version,
        "diagnostics": [{"range": where, "message": each} for each in messages],
    }
    return {"method": "textDocument/publishDiagnostics", "params": params}


def test_a_server_that_is_silent_about_a_clean_file_is_made_to_answer(tmp_path):
    faults = {"textDocument/didChange": {"send": [batch(tmp_path, 3, "syntax"), batch(tmp_path, 4)]}}
    with FaultyProject(tmp_path, faults, name="unknown") as project:
        project.configure(timeout=10)
        assert project.ask("diagnostics", file="a.py") == {"diagnostics": []}
        texts = [each["params"]["contentChanges"] for each in project.received("textDocument/didChange")]
        assert texts == [[{"text": ")\n"}], [{"text": "name = 1\n"}]]


def test_a_slow_server_that_always_answers_is_waited_for(tmp_path):
    faults = {"textDocument/didOpen": {"delay": 1.5, "send": [batch(tmp_path, None, "slow")]}}
    with FaultyProject(tmp_path, faults, name="kotlin-language-server") as project:
        project.configure(timeout=30)
        assert [each["msg"] for each in project.ask("diagnostics", file="a.py")["diagnostics"]] == ["slow"]
        assert project.received("textDocument/didChange") == []


def test_a_late_batch_for_an_older_text_does_not_replace_the_current_one(tmp_path):
    faults = {"textDocument/didChange": {"send": [batch(tmp_path, 4, "now"), batch(tmp_path, 3, "before")]}}
    with FaultyProject(tmp_path, faults, name="unknown") as project:
        project.configure(timeout=10)
        assert [each["msg"] for each in project.ask("diagnostics", file="a.py")["diagnostics"]] == ["now"]


@pytest.mark.slow
def test_the_last_of_luas_batches_counts(tmp_path):
    with Project(tmp_path, "lua-language-server") as project:
        project.write(samples.LUA.files | {"a.lua": "return 1\n"})
        assert project.ask("diagnostics", file="a.lua") == {"diagnostics": []}
        result = project.write({"a.lua": "return gret()\n"}).ask("diagnostics", file="a.lua")
        assert [each["msg"] for each in result["diagnostics"]] == ["Undefined global `gret`."]
