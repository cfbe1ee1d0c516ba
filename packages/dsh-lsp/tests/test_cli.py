"""The command line, and the plugin's wiring where there is no Hermes."""

import argparse
import dataclasses
import json
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

import dsh_lsp
from dsh_lsp import cli, navigator
from dsh_lsp.actions.table import ACTIONS, ARGUMENTS
from dsh_lsp.cli import doctor
from dsh_lsp.host import need
from dsh_lsp.settings import read_settings


@pytest.fixture
def run(project, monkeypatch, capsys):
    project.write({"lib.py": "class A:\n    def save(self): ...\nclass B(A):\n    def save(self): ...\n"})
    project.write({"app.py": "from lib import A\ndef run(a: A):\n    a.save()  # save \x1b[2J\nrun(1)\n"})
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("HOME", str(project.base / "home"))
    monkeypatch.setenv("HERMES_HOME", project.caller.hermes_home)
    for module in ("hermes_cli", "hermes_constants", "agent.redact", "hermes_cli.config"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr(need, "_absent", set())

    def run(command):
        return cli.main(command.split()), *capsys.readouterr()

    yield run
    navigator.POOL.close()


CASES = [
    ("definitions --file app.py --line 3 --col 7", 0, "lib.py:2:9: def save(self): ...\n", ""),
    ("references --symbol A --limit 1 --offset 1", 0, "app.py:2:12: def run(a: A):\n", "1 of 3 shown."),
    ("references --symbol A.save", 0, "app.py:3:7: a.save()  # save  [2J\n", "1 unconfirmed:\n"),
    ("references --symbol B", 0, "", "None found."),
    ("references --symbol save", 2, "", "lib.py:4:9: B.save"),
    ("implementations --symbol A", 0, "lib.py:3:7: class B(A):\n", ""),
    ("type_definitions --file app.py --symbol a", 0, "lib.py:1:7: class A:\n", ""),
    ("callers --symbol run", 0, "app.py:4:1: run(1)  [<module>]\n", ""),
    ("callees --symbol run", 0, "lib.py:2:9: def save(self): ...  [save]\n", ""),
    ("hover --symbol run", 0, "def run(a: A)", ""),
    ("symbols --file app.py", 0, "app.py:2:5: function run\n", ""),
    ("search --symbol RU", 0, "app.py:2:5: def run(a: A):  [run]\n", ""),
    ("diagnostics --file app.py", 0, "app.py:4:5: error: ", ""),
    ("diagnostics --file lib.py", 0, "", "No diagnostics."),
    ("diagnostics", 0, "[invalid-argument-type]\n", ""),
    ("diagnostics --new", 2, "", "git found none"),
    ("rename --symbol run --new-name A", 1, "", "would clash with the `A` at app.py:2"),
    ("rename --symbol A.save --new-name keep --include app.py:3:17", 0, "a.keep()  # keep", "A preview"),
    (
        "move --file lib.py --new-name pkg/",
        0,
        "lib.py -> pkg/lib.py\ncreated pkg/__init__.py\n",
        "unjudged: ",
    ),
    ("fix --file lib.py", 0, "", "No fixes are offered."),
    ("undo", 2, "", "nothing to undo"),
    ("rename --symbol run --new-name go --apply", 0, "app.py:4:1: go(1)\n", "The files were changed."),
    ("servers", 0, "ty                           installed  .py", ""),
    ("symbols --file pyproject.toml", 1, "", "No language server"),
    ("symbols --file pyproject.toml --json", 1, '"code":"LSP_UNAVAILABLE"', ""),
    ("references --symbol B --include-declaration --json", 0, '"total":1', ""),
    ("definitions --file app.py --line 3 --col 17", 3, "", "incomplete: ty could not resolve"),
    ("doctor", 0, "ok    python: ty found a reference in another file", ""),
]


@pytest.mark.parametrize(("command", "status", "out", "err"), CASES, ids=[case[0] for case in CASES])
def test_commands(run, command, status, out, err):
    actual = run(command)
    assert (actual[0], out in actual[1], err in actual[2], bool(out)) == (
        status,
        True,
        True,
        bool(actual[1]),
    ), actual


def test_every_action_has_a_command():
    assert {case[0].split()[0] for case in CASES} == {*ACTIONS, "doctor"}


def test_the_table_declares_every_argument_of_a_query():
    assert {"action", *(each.name for each in ARGUMENTS)} == {
        each.name for each in dataclasses.fields(dsh_lsp.Query)
    }


def test_registering_loads_neither_the_core_nor_a_library():
    script = (
        "import argparse, sys, dsh_lsp; from unittest.mock import Mock; dsh_lsp.register(ctx := Mock()); "
        "ctx.register_cli_command.call_args.args[2](argparse.ArgumentParser()); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "dsh_lsp.actions.table" in loaded
    assert re.findall(r"dsh_lsp\.(?:client|project)|pydantic|ruamel|chardet", loaded) == []


def test_the_readmes_program_prints_what_it_says(project):
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    program, output = re.search(r"(?s)```python\n(.*?)```.*?```text\n(.*?)```", readme).groups()
    project.write({"config.py": "def load(path): ...\n"})
    project.write({"main.py": 'from config import load as read\n\nread("app.toml")\n'})
    command = [sys.executable, "-c", program]
    assert subprocess.check_output(command, cwd=project.root, env=project.caller.env, text=True) == output
    assert [name for name in dsh_lsp.__all__ if f"`{name}" not in readme or not getattr(dsh_lsp, name)] == []


def test_doctor_names_the_fix(run, project, monkeypatch):
    def failures():
        status, out, _ = run("doctor --json")
        report = json.loads(out)
        assert (status, report["ok"]) == (1, False)
        return {check["name"]: check["fix"] for check in report["checks"] if not check["ok"]}

    project.providers({"ty": {"command": ["no-such-program"]}})
    assert failures()["python"].endswith("pip install --upgrade ty")
    project.providers("{")
    monkeypatch.setattr(doctor, "SKILL", project.root / "missing")
    monkeypatch.setitem(sys.modules, "pathspec", None)
    monkeypatch.setitem(sys.modules, "chardet", None)
    assert failures().keys() == {"providers", "skill", "ignore files", "encodings"}


def test_without_hermes_rules_the_tool_refuses_and_the_command_works(run):
    ctx = Mock()
    dsh_lsp.register(ctx)
    assert (
        json.loads(ctx.register_tool.call_args.kwargs["handler"]({"action": "servers"}))["code"]
        == "LSP_DENIED"
    )
    _, _, add_arguments, command = ctx.register_cli_command.call_args.args
    add_arguments(parser := argparse.ArgumentParser())
    with pytest.raises(SystemExit, match="2"):
        command(parser.parse_args(["references"]))


@pytest.mark.parametrize(
    ("raw", "timeout", "refuses"),
    [
        ({"timeout": "5"}, 5, False),
        ({"timeout": 0}, 60, False),
        ({"project_binarys": False}, 60, True),
        ([], 60, True),
    ],
)
def test_only_a_wrong_safety_setting_refuses(raw, timeout, refuses):
    settings = read_settings({"plugins": {"entries": {"dsh-lsp": {"settings": raw}}}})
    assert (settings.timeout, bool(settings.refusal)) == (timeout, refuses)


def test_the_command_works_in_the_active_profile(run, project, monkeypatch):
    root = project.base / "home/.hermes"
    (root / "profiles/work").mkdir(parents=True)
    (root / "active_profile").write_text("work\n")
    monkeypatch.delenv("HERMES_HOME")
    assert f"{root}/profiles/work/plugins" in run("symbols --file pyproject.toml")[2]


@pytest.mark.parametrize(
    "config",
    [
        "plugins:\n  entries:\n    dsh-lsp:\n      project_binaries: false\n",
        "plugins:\n  entries:\n    dsh_lsp:\n      settings: {project_binaries: false}\n",
        "plugins:\n  entries:\n    dsh-lsp: {settings: {project_binaries: false}}\n  entries: {}\n",
    ],
)
def test_a_misplaced_safety_setting_refuses_and_fails_doctor(run, project, config):
    project.write({"../hermes/config.yaml": config})
    status, out, _ = run("symbols --file app.py --json")
    assert (status, json.loads(out)["code"], "project_binaries" in out) == (1, "LSP_DENIED", True)
    assert not next(check for check in doctor.checks() if check.name == "settings").ok


def test_a_wrong_command_line_is_json_where_that_was_asked_for(run, capsys):
    with pytest.raises(SystemExit, match="2"):
        run("symbols --json")
    assert "--file" in json.loads(capsys.readouterr().out)["error"]
