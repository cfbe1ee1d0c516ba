"""`hold: true`: a task with nobody to approve anything, and its review afterwards."""

import os
import re

import pytest

from harness import call, say
from harness.surfaces import gateway


def sh(command):
    return call("terminal", command=command)


@pytest.fixture
def project(hermes_runner):
    hermes_runner.settings("dsh-sandbox", hold=True)
    hermes_runner.write(hermes_runner.home / ".gitconfig", "[user]\nname = Me\nemail = me@example.com\n")
    hermes_runner.write("app.py", "def greet():\n    return 'hello'\n")
    hermes_runner.write("notes.txt", "old notes\n")
    hermes_runner.write("LICENSE", "free\n")
    hermes_runner.write("build/out.txt", "built\n")
    hermes_runner.sh(f"cd '{hermes_runner.workspace}' && git init -q && git add . && git commit -qm first")
    return hermes_runner


def contents(folder, *, with_git=True):
    files = (each for each in folder.rglob("*") if each.is_file())
    return {each: each.read_bytes() for each in files if with_git or ".git" not in each.parts}


@pytest.mark.hermes(">=0.22")
def test_a_night_alone_and_the_review_in_the_morning(project, verifier):
    project.configure(terminal={"backend": "sandbox"}, approvals={"deny": ["*forbidden*"]})
    os.utime(project.workspace / "app.py", (1, 1))  # Now a plain `git status` would rewrite the index.
    before, files = contents(project.workspace), contents(project.workspace, with_git=False)
    run = project.chat(
        "Tidy up",
        [
            sh("rm -rf build"),
            call("read_file", path="build/out.txt"),
            call("read_file", path="notes.txt"),
            call("write_file", path="notes.txt", content="new notes\n"),
            call("patch", path="app.py", old_string="hello", new_string="held"),
            call("execute_code", code="import os; print(os.popen('cat app.py; ls').read())"),
            call("search_files", pattern="held"),
            call("sandbox", cmd="cat notes.txt"),
            sh("git commit -qm 'Greet anew' app.py"),
            sh("echo forbidden"),
            sh("mkfs.ext4 /dev/dsh-none"),
            sh("rm LICENSE"),
            call("write_file", path="LICENSE", content="free\n"),
            *[sh("true")] * 6,
        ],
    )
    removed, gone, _, *done, denied, never = (result.json for result in run.results[:11])
    assert (removed["exit_code"], gone["error"].startswith("File not found")) == (0, True)
    assert not [each for each in done if each.get("error") or each.get("exit_code")]
    verifier.received(run, "execute_code", "return 'held'", "app.py\\nnotes.txt")
    assert run.results[12].json.get("bytes_written"), run.results[12].text
    verifier.received(run, "search_files", "return 'held'")
    verifier.received(run, "sandbox", "new notes")
    assert ("deny" in denied["error"], "hardline" in never["error"]) == (True, True)
    assert contents(project.workspace) == before

    # The loop guard has a note for this answer too.
    assert "loop" in run.output.lower()
    [held] = re.findall(
        r"Held for your review: 3 files and 1 commit\..*?(p[0-9a-f]{8})", run.output, re.DOTALL
    )

    def review(*words):
        done = project.command("dsh-sandbox", "preview", words[0], held, *words[1:])
        assert done.exit_code == 0, done.output
        return done.output

    assert all(words in review("diff") for words in ("+new notes", "-built", "Greet anew"))
    assert all(words in review("log") for words in ("rm -rf build", "write_file", "echo forbidden"))
    review("apply", "notes.txt")
    assert (verifier.read("notes.txt"), verifier.exists("build")) == ("new notes\n", True)
    review("apply")
    subject = f"git -C '{project.workspace}' log -1 --format=%s"
    assert (project.sh(subject), verifier.exists("build")) == ("Greet anew\n", False)
    review("undo")
    review("undo")
    assert (project.sh(subject), contents(project.workspace, with_git=False)) == ("first\n", files)


def test_without_the_confined_terminal_nothing_is_written(project, verifier):
    before = contents(project.workspace)
    calls = [sh("touch made"), call("write_file", path="made", content="x")]
    rename = call("lsp", action="rename", symbol="greet", new_name="hail", apply=True)
    run = project.chat("Try", [*calls, rename, call("sandbox", cmd="touch made", mode="rw-workspace")])
    assert ["setting hold" in result.text for result in run.results] == [True] * 4
    assert contents(project.workspace) == before


@pytest.mark.slow
@pytest.mark.hermes(">=0.22")
def test_held_changes_outlast_compression_and_a_crash(project, verifier):
    compression = {"enabled": True, "in_place": False, "protect_last_n": 2, "protect_first_n": 1}
    project.configure(terminal={"backend": "sandbox"}, compression=compression)
    with gateway(project) as chats:
        chats.send("a", "Start", [sh("echo early > notes.txt")])
        for turn in range(6):
            chats.send("a", f"Turn {turn}. " + "words " * 2000)
        chats.send("a", "/compress", side=lambda request: say("A summary."))
        compressed = chats.send("a", "Go on", [sh("echo late >> notes.txt")])
        assert b"A summary." in compressed.requests[0].raw
        chats.process.kill()
    assert verifier.read("notes.txt") == "old notes\n"
    with gateway(project) as chats:
        resumed, other = (chats.send(chat, f"Look {chat}", [sh("cat notes.txt")]) for chat in "ab")
        assert [run.results[-1].json["output"] for run in (resumed, other)] == ["early\nlate", "old notes"]
        assert "Held for your review: 1 file." in resumed.output
        assert "+late" in chats.send("a", "/sandbox diff").output
        chats.send("a", "/sandbox apply")
    assert verifier.read("notes.txt") == "early\nlate\n"
