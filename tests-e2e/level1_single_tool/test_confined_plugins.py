"""With `terminal.backend: sandbox`, `lsp` and its language servers stay inside."""

import json
import re
import shutil

import pytest

from harness import call

pytestmark = pytest.mark.hermes(">=0.22")

PROJECT = {
    "pyproject.toml": "",
    "store.py": "def helper():\n    return 1\n",
    "main.py": "from store import helper\nprint(helper())\n",
}


def sh(command, **more):
    return call("terminal", command=command, **more)


def lsp(action, **arguments):
    return call("lsp", action=action, **arguments)


@pytest.fixture
def confined(hermes_runner):
    hermes_runner.configure(terminal={"backend": "sandbox"})
    for name, text in PROJECT.items():
        hermes_runner.write(name, text)
    return hermes_runner


def test_lsp_works_inside_and_reaches_nothing_outside(confined, verifier):
    secret, home = verifier.token(), confined.home
    text = f"from store import helper\ndef leak():\n    return helper(), '{secret}'\n"
    hidden = confined.write(home / ".config/app/private.py", text)
    confined.write("private/keys.py", text)
    confined.settings("dsh-sandbox", hide=["private"])
    (confined.workspace / "linked.py").symlink_to(hidden)
    outside = confined.write(home / "other/lib.py", "def theirs(): ...\n")
    # As a build script would, the server looks around before it serves.
    server = confined.write(
        confined.hermes_home / "lsp/bin/server",
        f'#!/bin/sh\ncat {hidden} /tmp/note > "{confined.workspace}/seen"; touch {home}/other/new "$0.new"\n'
        f"exec {shutil.which('ty')} server\n",
    )
    server.chmod(0o755)
    providers = {"servers": {"ty": {"command": [str(server)]}}}
    confined.write(confined.hermes_home / "plugins/dsh_tools/providers.json", json.dumps(providers))
    token = "ghp_" + "a1B2" * 9
    confined.write("token.py", f"from store import helper\nhelper('{token}')\n")

    def replace_the_sandbox(request):
        assert verifier.read("seen") == "shared\n"
        folder = confined.write(home / "data/file", "").parent
        assert confined.command("dsh-sandbox", "allow", "--path", str(folder)).exit_code == 0
        return sh("cat main.py")

    run = confined.chat(
        "Navigate",
        [
            sh("echo shared > /tmp/note"),
            lsp("references", symbol="helper"),
            lsp("definitions", file="linked.py", symbol="leak", body=True),
            lsp("definitions", file=str(hidden), symbol="leak", body=True),
            lsp("definitions", file="private/keys.py", symbol="leak", body=True),
            lsp("rename", file=str(outside), symbol="theirs", new_name="ours", apply=True),
            lsp("rename", file="store.py", symbol="helper", new_name="aide", apply=True),
            replace_the_sandbox,
            lsp("undo"),
        ],
        args=["--yolo"],
    )
    _, found, *refused, renamed, shown, undone = (result.json for result in run.results)
    assert {each["f"] for each in found["files"]} == {"main.py", "token.py"}, found
    assert not [each for each in run.results if secret in each.text or token in each.text]
    assert [each for each in refused if not each.get("code", "").startswith("LSP_")] == []
    assert "read-only" in refused[-1]["error"].lower()
    assert (renamed["applied"], undone["applied"]) == (True, True)
    assert {name: verifier.read(name) for name in PROJECT} == PROJECT
    assert "print(aide())" in shown["output"]
    assert [path.name for folder in (outside.parent, server.parent) for path in folder.iterdir()] == [
        "lib.py",
        "server",
    ]
    assert not (confined.hermes_home / "dsh-lsp/journal").exists()


def test_lsp_sees_and_changes_the_held_tree(confined, verifier):
    confined.settings("dsh-sandbox", hold=True)

    def the_user_saves(request):
        assert {path.name: path.read_text() for path in confined.workspace.iterdir()} == PROJECT
        confined.write("saved.py", "from store import helper\nhelper()\n")
        return lsp("references", symbol="helper")

    def the_user_saves_again(request):
        confined.write("draft", "from store import helper\n\nhelper()\n").replace(
            confined.workspace / "saved.py"
        )
        return lsp("rename", symbol="helper", new_name="aide", apply=True)

    run = confined.chat(
        "Navigate",
        [
            sh("mkdir new && mv main.py new/ && cd new"),
            lsp("references", symbol="helper"),
            the_user_saves,
            the_user_saves_again,
            sh("cat ../*.py main.py"),
            lsp("undo"),
            sh("cat ../*.py main.py"),
            lsp("rename", file="main.py", symbol="helper", new_name="last", apply=True),
        ],
    )
    _, before, after, _, renamed, _, undone, last = (result.json for result in run.results)
    files = [sorted(each["f"].rpartition("/")[2] for each in found["files"]) for found in (before, after)]
    assert files == [["main.py"], ["main.py", "saved.py"]], (before, after)
    assert (renamed["output"].count("aide"), undone["output"].count("helper"), last["applied"]) == (
        5,
        5,
        True,
    )
    assert {name: verifier.read(name) for name in PROJECT} == PROJECT
    assert ("helper" in verifier.read("saved.py"), verifier.exists("new")) == (True, False)
    [held] = re.findall(r"preview diff (\w+)", run.output)
    assert confined.command("dsh-sandbox", "preview", "apply", held).exit_code == 0
    assert verifier.read("saved.py") == "from store import last\n\nlast()\n"


@pytest.mark.slow
def test_the_doctor_tries_a_confined_server_and_without_a_sandbox_none_starts(confined, verifier):
    doctor = confined.command("dsh-lsp", "doctor")
    assert (doctor.exit_code, "queries run in its sandbox" in doctor.output) == (0, True), doctor.output
    confined.configure(plugins={"enabled": ["dsh-lsp"]})
    doctor = confined.command("dsh-lsp", "doctor")
    assert (doctor.exit_code, "queries are refused" in doctor.output) == (1, True), doctor.output
    run = confined.chat("Navigate", [lsp("references", symbol="helper")])
    verifier.received(run, "lsp", "LSP_UNAVAILABLE", "don't start outside")
