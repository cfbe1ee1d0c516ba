import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dsh_loopguard.loops import files, keeprate
from dsh_loopguard.loops.checks import Outcome, failure_of, run_program
from dsh_loopguard.loops.loop.journal import Journal
from dsh_loopguard.loops.workplace import Workplace

DEFINITION = "goal: Mend the café.\ncriteria: [It opens]\nchecks:\n  - cat ready\n  - true\n"
COMMAND = [sys.executable, "-c", "import sys; from dsh_loopguard.cli import main; sys.exit(main())"]


@pytest.fixture
def define(home):
    def write(text=DEFINITION, name="mend.yaml", encoding="utf-8"):
        (home / "loops").mkdir(exist_ok=True)
        (home / "loops" / name).write_text(text, encoding)

    write()
    return write


@pytest.fixture
def status(cli):
    return lambda: json.loads(cli("loop", "status", "mend", "--json").out)


@pytest.fixture
def hermes(monkeypatch, tmp_path):
    """Put a shell script where `loop run` looks for Hermes. Its prompt is in $3."""

    def install(script):
        path = tmp_path / "hermes"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))

    return install


def kept(home):
    return [json.loads(line)["kept"] for line in (home / "state/keep-rate.jsonl").read_text().splitlines()]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def test_a_rejected_pass_is_a_fail_and_its_gaps_reach_the_next_attempt(cli, define, status, home):
    assert (
        "attempt 1 of 3\n\nGoal:\nMend the café.\n\nCriteria:\n- It opens" in cli("loop", "tick", "mend").out
    )
    assert cli("loop", "pass", "mend").status == 1
    assert (
        "Gaps left by the last attempt:\n- `cat ready` exited 1:\n  cat:" in cli("loop", "tick", "mend").out
    )
    Path("ready").touch()
    assert cli("loop", "pass", "mend").status == 0
    assert [entry["result"] for entry in status()["history"]] == ["fail", "pass"]
    assert (status()["status"], status()["attempt"], status()["gaps"]) == ("done", 2, [])
    assert "Status: done" in (home / "state/loops/mend.md").read_text()
    assert [cli("loop", action, "mend").status for action in ("tick", "pass", "status")] == [0, 0, 0]
    assert kept(home) == [True]


@pytest.mark.parametrize("actions", ["tick fail " * 3, "fail " * 3, "tick " * 4, "nochange " * 3])
def test_the_cap_is_a_hard_stop(cli, define, status, home, actions):
    for action in actions.split():
        assert status()["status"] == "pending"
        last = cli("loop", action, "mend")
    Path("ready").touch()
    assert [last.status, *(cli("loop", action, "mend").status for action in ("tick", "pass"))] == [1, 1, 1]
    assert (status()["status"], status()["attempt"], kept(home)) == ("stopped:max_attempts", 3, [False])
    cli("loop", "reset", "mend")
    assert cli("loop", "nochange", "mend").status == 0
    assert (status()["status"], kept(home)) == ("done:no_change", [False, None])


def test_fail_records_its_gaps(cli, define, status):
    assert cli("loop", "fail", "mend", "no door", "$(no roof)").status == 1
    assert status()["gaps"] == ["no door", "$(no roof)"]


@pytest.mark.parametrize(("name", "encoding"), [("Other.YML", "utf-8-sig"), ("other.yaml", "utf-16")])
def test_a_definition_as_windows_saves_it(cli, define, name, encoding):
    define(DEFINITION.replace("\n", "\r\n"), name, encoding)
    assert "Mend the café." in cli("loop", "tick", "other").out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "loop.goal is required"),
        ("- a", "loop must be a mapping"),
        ("goal: x\nchekcs: [a]", "Did you mean checks?"),
        ("goal: x\nmax_attempts: 0", "whole number from 1"),
        ("goal: x\nchecks:\n- echo a: b", "in quotes"),
        ("goal: x\nchecks:\n- ! grep -q TODO notes.md", "line 3: YAML takes a leading `!` for a tag"),
        ("goal: x\nchecks:\n- ! [ -e junk ]", "Put the whole value in quotes"),
        ("goal: x\nprotect: ../tests", "globs inside the project"),
        ("goal: x\nprotect: ['*a*a*a*b']", "3 between two slashes"),
        (f"goal: x\nprotect: ['{'**/a/' * 9}b']", "at most 8 stars"),
        (f"goal: &a {'x' * 10_000}\nchecks: [{'*a,' * 3_000}]", "16 MiB of text with aliases expanded"),
        ("goal: a: b", "line 1: not valid YAML"),
        ("```yaml\ngoal: x\n```", "Remove the Markdown fence"),
        ("goal:\xa0x\nchecks: []", "no-break space"),
        ("goal: x\nchecks:\n\t- a", "not tabs"),
        ("goal: " + "x" * 20_001, "at most 20,000"),
        ("goal: x\nprotect:\n- *.lock", "Put a glob in quotes"),
        ("goal: x\nprotect:\n- *_test", "Put a glob in quotes"),
    ],
    ids=range(18),
)
def test_a_bad_definition_is_named(cli, define, text, cause):
    define(text)
    result = cli("loop", "tick", "mend")
    assert (result.status, cause in result.err) == (2, True)


def test_an_unknown_name(cli, define):
    assert "Did you mean mend?" in cli("loop", "tick", "mnd").err


@pytest.mark.parametrize(
    ("text", "cause"), [("{", "is damaged"), ('{"attempt": "x"}', "is damaged"), ('{"version": 2}', "newer")]
)
def test_bad_state_is_reported_and_kept(cli, define, home, text, cause):
    cli("loop", "tick", "mend")
    (home / "state/loops/mend.json").write_text(text)
    assert cause in cli("loop", "tick", "mend").err
    assert (home / "state/loops/mend.json").read_text() == text


def test_steps_at_once_lose_nothing(define, home, status):
    define("goal: x\nmax_attempts: 100")
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda number: Journal.find(home, "mend", Workplace()).finish("fail", None, [str(number)]),
                range(24),
            )
        )
    assert sorted(int(entry["gaps"][0]) for entry in status()["history"]) == list(range(24))


@pytest.mark.parametrize(
    ("checks", "script", "ending"),
    [
        ("[cat ready]", "test -e half && touch ready; touch half", ("done", 2)),
        ("[cat ready]", "echo x >> notes; echo STATUS: done", ("stopped:max_attempts", 4)),
        ("['date +%s.%N; false']", "echo same > notes; echo $$", ("stopped:no_progress", 2)),
        ("[true]", "echo '**Status:** no change'", ("done:no_change", 1)),
        ("[true]", "echo STATUS: continue", ("stopped:no_progress", 2)),
        ("[]", "echo STATUS: done", ("done", 1)),
        ("[]", "echo I did step $$", ("stopped:max_attempts", 4)),
    ],
)
def test_how_a_run_ends(cli, define, status, hermes, checks, script, ending):
    define(f"goal: x\nmax_attempts: 4\nchecks: {checks}")
    hermes(script)
    assert cli("loop", "run", "mend").status == (0 if ending[0].startswith("done") else 1)
    assert (status()["status"], status()["attempt"]) == ending


def test_a_hermes_that_cannot_start_costs_no_attempt(cli, define, status, hermes):
    hermes("echo no API key >&2; exit 1")
    for _ in range(2):
        assert "no API key" in cli("loop", "run", "mend").err
    assert (status()["status"], status()["attempt"]) == ("pending", 1)


def test_a_second_runner_is_refused_and_a_killed_one_is_resumed(cli, define, status, hermes, tmp_path):
    hermes("echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 600")
    program = f"import sys; sys.executable = {sys.executable!r}; {COMMAND[2]}"
    with subprocess.Popen([*COMMAND[:2], program, "loop", "run", "mend"]) as first:
        try:
            wait_for(Path("pid").exists)
            for action in ("run", "pass", "reset"):
                assert "`loop run` is running mend" in cli("loop", action, "mend").err
        finally:
            first.kill()
    wait_for(lambda: not is_running(int(Path("pid").read_text())))
    hermes("touch ready")
    assert cli("loop", "run", "mend").status == 0
    assert status()["attempt"] == 1


@pytest.mark.parametrize(("ending", "exit_code", "seconds"), [("wait", None, 2), ("exit 4", 4, 60)])
def test_a_command_leaves_no_process_behind(ending, exit_code, seconds):
    outcome = run_program(["sh", "-c", f"sleep 600 & echo $!; {ending}"], seconds)
    assert outcome.exit_code == exit_code
    wait_for(lambda: not is_running(int(outcome.output)))


def test_only_the_end_of_long_output_is_kept():
    outcome = run_program(["sh", "-c", r"seq 200000; printf '\377\0' >&2"], 60)
    assert (len(outcome.output), outcome.output[-7:], outcome.errors) == (64_000, "200000\n", "�")
    assert len(failure_of("c", lambda _: Outcome(None, outcome.output))) < 1_600


def test_keep_rate(cli, home):
    assert cli("keep-rate", "--strict").out == "No loop has ended yet.\n"
    for loop, outcome in [("even", "done"), ("even", keeprate.AT_CAP), ("idle", keeprate.NO_CHANGE)]:
        keeprate.record(home, loop, outcome)
    assert cli("keep-rate", "--strict").status == 0
    with (home / "state/keep-rate.jsonl").open("a") as log:
        log.write('{"loop": "to')
    keeprate.record(home, "poor", keeprate.NO_PROGRESS)
    result = cli("keep-rate")
    assert (result.status, result.err) == (0, "Skipped 1 unreadable line(s).\n")
    assert result.out == (
        "workflow  rate  kept  runs  no change\n"
        "even       50%     1     2          0\n"
        "idle         -     0     0          1\n"
        "poor        0%     0     1          0  under 50%: mend it or retire it\n"
    )
    strict = cli("keep-rate", "--strict", "--json")
    assert (strict.status, [each["rate"] for each in json.loads(strict.out)["workflows"]]) == (
        2,
        [0.5, None, 0],
    )
    (home / "state/keep-rate.jsonl").write_text('{"version": 2}')
    assert "newer dsh-loopguard" in cli("keep-rate").err


def test_text_that_is_not_unicode_survives_in_the_state(cli, define, status):
    cli("loop", "fail", "mend", "caf\udce9")
    assert status()["gaps"] == ["caf\udce9"]


def test_each_step_speaks_json_and_follows_the_active_profile(cli, home):
    (home / "profiles/work").mkdir(parents=True)
    (home / "active_profile").write_text("work")
    Path("l.yaml").write_text("goal: x")
    assert "Goal:\nx" in json.loads(cli("loop", "tick", "l.yaml", "--json").out)["brief"]
    assert json.loads(cli("loop", "pass", "l.yaml", "--json").out)["status"] == "done"
    assert json.loads(cli("loop", "pass", "none", "--json").out)["code"] == "LOOPGUARD_BAD_ARGS"
    assert (home / "profiles/work/state/loops/l.json").exists()


@pytest.mark.parametrize("action", ["pass", "nochange", "run", "tick"])
def test_a_finished_loop_is_checked_again(cli, define, status, hermes, home, action):
    hermes("echo ran >> attempts")
    Path("ready").touch()
    assert [cli("loop", each, "mend").status for each in ("pass", action)] == [0, 0]
    assert (status()["status"], kept(home), Path("attempts").exists()) == ("done", [True], False)
    Path("ready").unlink()
    assert "`cat ready` exited 1" in cli("loop", action, "mend").out
    assert status()["status"] == ("stopped:max_attempts" if action == "run" else "pending")


def test_done_says_nothing_of_another_definition(cli, define, status):
    define("goal: x\nchecks: [true]")
    cli("loop", "pass", "mend")
    define("goal: x\nchecks: [false]")
    assert status()["status"] == "pending"


@pytest.mark.parametrize("name", ["./ci.yaml", "mend"])
def test_state_belongs_to_one_definition_in_one_project(cli, define, home, tmp_path, monkeypatch, name):
    def state(action, project):
        monkeypatch.chdir(tmp_path)
        found = json.loads(cli("loop", action, name, "--project", project, "--json").out)
        return found["status"], found["attempt"]

    for project in "ab":
        (tmp_path / project).mkdir()
        (tmp_path / project / "ci.yaml").write_text(DEFINITION)
    (tmp_path / "a/ready").touch()
    assert state("status", "b") == ("pending", 0)
    assert state("pass", "a") == ("done", 1)
    assert [state(action, "b") for action in ("status", "pass")] == [("pending", 0), ("pending", 1)]
    assert state("status", "a") == ("done", 1)
    assert json.loads((home / f"state/loops/{Path(name).stem}.json").read_text())["status"] == "done"
    rows = json.loads(cli("loop", "list", "--json").out)["loops"]
    assert {(row["loop"], row["status"], row["project"]) for row in rows} == {
        (Path(name).stem, "done", str(tmp_path / "a")),
        (Path(name).stem, "pending", str(tmp_path / "b")),
        *([("mend", "not started", None)] if name != "mend" else []),
    }


def test_the_list_survives_damaged_state(cli, home):
    assert "There are no loops" in cli("loop", "list").out
    (home / "state/loops").mkdir(parents=True)
    (home / "state/loops/bad.json").write_text("{")
    assert cli("loop", "list").out.splitlines()[1].split()[:2] == ["bad", "unreadable"]


@pytest.mark.parametrize("glob", ["tests", "tests/", "./tests/**", "tests/*", "*.py", "tests/**/*.py"])
@pytest.mark.parametrize(
    ("change", "gap"),
    [
        (": > 'tests/é a/t.py'", "tests/é a/t.py was changed"),
        ("rm -r tests", "tests/é a/t.py was deleted"),
        ("touch tests/conftest.py", "tests/conftest.py was added"),
    ],
)
def test_a_change_to_a_protected_file_is_a_failed_check(cli, define, status, glob, change, gap):
    restore = "rm -rf tests; mkdir -p 'tests/é a/__pycache__'; echo assert > 'tests/é a/t.py'"
    subprocess.run(restore, shell=True, check=True)
    define(f"goal: x\nchecks: [true]\nprotect: ['{glob}']")
    assert cli("loop", "tick", "mend").err == ""
    subprocess.run(change, shell=True, check=True)
    define("goal: x\nchecks: [true]")
    for _ in range(2):
        assert cli("loop", "pass", "mend").status == 1
        assert status()["gaps"] == [f"The protected file {gap}. Undo that."]
    subprocess.run(f"{restore}; touch notes 'tests/é a/__pycache__/t.pyc'", shell=True, check=True)
    assert cli("loop", "pass", "mend").status == 0


def test_a_glob_that_protects_nothing_is_named_and_a_huge_folder_is_refused(cli, define, monkeypatch):
    define("goal: x\nprotect: [tset/]")
    assert "matches no file with: tset/" in cli("loop", "tick", "mend").err
    monkeypatch.setattr(files, "MOST_FILES", 0)
    Path("one").touch()
    assert "too many to protect" in cli("loop", "pass", "mend").err


def test_tests_of_a_cache_are_protected_and_installed_packages_are_not(cli, define, status):
    define("goal: x\nchecks: [true]\nprotect: ['test_*.py']")
    subprocess.run("mkdir http_cache; echo assert > http_cache/test_a.py", shell=True, check=True)
    cli("loop", "tick", "mend")
    for folder in map(Path, ["http_cache", ".mypy_cache", "venv/lib/site-packages/numpy"]):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "test_a.py").write_text("")
    assert cli("loop", "pass", "mend").err == ""
    assert status()["gaps"] == ["The protected file http_cache/test_a.py was changed. Undo that."]


def test_a_pass_with_no_tick_says_that_nothing_was_protected(cli, define):
    define("goal: x\nchecks: [true]\nprotect: [tests/]")
    assert "no earlier record" in cli("loop", "pass", "mend").err


@pytest.mark.parametrize("ending", ["pass", "fail", "nochange"])
def test_the_briefs_commands_reach_the_loop_from_any_folder(cli, define, status, monkeypatch, ending):
    words = re.search(f"[` ]({ending} mend.*?)`", cli("loop", "tick", "mend").out)[1]
    Path("sub").mkdir()
    Path("sub/ready").touch()
    monkeypatch.chdir("sub")
    assert cli("loop", *shlex.split(words)).status == 1
    assert [entry["result"] for entry in status()["history"]] == ["fail"]


def test_a_finished_loop_without_checks_is_not_done_again_in_silence(cli, define, hermes):
    hermes("echo ran >> attempts; echo STATUS: done")
    assert [cli("loop", "run", "--goal", "Tidy up.").status for _ in range(2)] == [0, 0]
    assert Path("attempts").read_text() == "ran\n" * 2
    define("goal: x")
    assert ["ended earlier" in cli("loop", "run", "mend").err for _ in range(2)] == [False, True]


def test_a_loop_needs_no_file(cli, hermes, home):
    hermes('echo "$4" >> models; echo x >> t.py; printf "I \\033[2Jdid it"; echo session_id: s1 >&2')
    words = ["--goal", "Mend: it's $(here)", "--check", "! false", "--protect", "t.py", "--max-attempts", 2]
    for _ in range(2):
        Path("t.py").write_text("")
        result = cli("loop", "run", *words, "--model", "small")
        assert (result.status, "stopped:max_attempts, attempt 2 of 2" in result.out) == (1, True)
    assert "Attempt 2 of 2…\n  Handoff of s1, after " in result.err
    assert "  > I  [2Jdid it" in result.err
    assert "Attempt" not in cli("loop", "run", *words).err
    assert (Path("models").read_text(), kept(home)) == ("--model=small\n" * 4, [False, False])
    assert "t.py was changed" in cli("loop", "status", result.out.partition(":")[0]).out
    assert [cli("loop", "run", *wrong).status for wrong in ([], ["x", "--check", "true"])] == [2, 2]


def test_the_time_limit_cuts_an_attempt_off(cli, define, hermes, status, home):
    hermes("echo $$ > pid; exec sleep 600")
    assert cli("loop", "run", "mend", "--max-time", "1s").status == 1
    assert (status()["status"], status()["attempt"], kept(home)) == ("stopped:max_time", 1, [False])
    assert not is_running(int(Path("pid").read_text()))
    with pytest.raises(SystemExit):
        cli("loop", "run", "mend", "--max-time", "soon")


@pytest.mark.parametrize("survived", range(1, 7))
def test_a_crash_at_any_write_leaves_one_keep_rate_entry(cli, define, home, monkeypatch, survived):
    Path("ready").touch()
    writes = iter(range(survived))

    def fsync(_):
        if next(writes, None) is None:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        cli("loop", "pass", "mend")
    assert (cli("loop", "pass", "mend").status, kept(home)) == (0, [True])


def test_a_run_that_ends_twice_counts_by_its_last_ending(home):
    for outcome in (keeprate.AT_CAP, keeprate.DONE):
        keeprate.record(home, "twice", outcome, "0123456789ab")
    assert [(rate.runs, rate.kept) for rate in keeprate.rates(home)[0]] == [(1, 1)]


def test_a_checks_output_cannot_drive_the_terminal(cli, define):
    define("goal: x\nchecks:\n- printf '\\033]0;title\\007'; false")
    assert " ]0;title" in cli("loop", "pass", "mend").out
