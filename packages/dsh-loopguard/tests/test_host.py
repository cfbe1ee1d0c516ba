"""The modules of host/, on the Hermes that is installed."""

import json
import re
import shlex
import sys
from contextvars import ContextVar, copy_context
from pathlib import Path
from types import SimpleNamespace

import pytest

import dsh_loopguard
from dsh_loopguard.cli import main
from dsh_loopguard.errors import LoopguardError
from dsh_loopguard.host import conversation, delegation, needs, terminal
from dsh_loopguard.host.goals import Goal
from dsh_loopguard.host.guardrails import guardrails_for
from dsh_loopguard.host.members import Member
from dsh_loopguard.host.need import Need

pytestmark = pytest.mark.imports_hermes

FAKE_TOKEN = "ghp_" + "0" * 36
MISSING = Need("a test", ("no_such_module:name",))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    home = tmp_path / "profile"
    home.mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("HERMES_HOME", str(home))
    monkeypatch.chdir(tmp_path)
    return home


def test_doctor_passes_and_names_a_need_that_is_not_met(home, capsys, monkeypatch):
    assert main(["doctor"]) == 1
    assert "fix: hermes plugins enable dsh-loopguard" in capsys.readouterr().out
    (home / "config.yaml").write_text("plugins: {enabled: [dsh-loopguard]}")
    assert main(["doctor"]) == 0, capsys.readouterr().out
    monkeypatch.setattr(needs, "RUN_TOOL", MISSING)
    assert main(["doctor"]) == 1
    assert "lacks no_such_module.name" in capsys.readouterr().out


def test_doctor_tries_the_guard_with_the_variables_in_hermes_env_file(home, capsys):
    (home / ".env").write_text("DSH_GUARD_THRESHOLDS=2,4\nDSH_GUARD_ARG_PREVIEW=long\n")
    main(["doctor", "--json"])
    details = {check["name"]: check["detail"] for check in json.loads(capsys.readouterr().out)["checks"]}
    assert details["guard"].endswith("identical call number 2")
    assert details["settings"].startswith("DSH_GUARD_ARG_PREVIEW")


@pytest.mark.parametrize(("exported", "reminded"), [(None, ["2", "4"]), ("3", ["3"])])
def test_replay_takes_them_too_unless_the_shell_has_its_own(home, capsys, monkeypatch, exported, reminded):
    (home / ".env").write_text("DSH_GUARD_THRESHOLDS=2,4\n")
    if exported:
        monkeypatch.setenv("DSH_GUARD_THRESHOLDS", exported)
    steps = [{"tool": "terminal", "args": {"command": "ls"}, "result": "a"}] * 5
    Path("runs").write_text(json.dumps({"id": "stuck", "steps": steps}))
    assert main(["replay", "runs"]) == 0
    assert re.findall(r"call (\d+) +identical", capsys.readouterr().out) == reminded


def test_text_is_withheld_where_secrets_cannot_be_masked(monkeypatch):
    assert FAKE_TOKEN not in terminal.redact(f"key {FAKE_TOKEN}") != terminal.WITHHELD
    monkeypatch.setattr(needs, "MASK_SECRETS", MISSING)
    guard = dsh_loopguard.Guard()
    call = {"tool_name": "t", "args": {"note": "private words"}, "result": "{}", "session_id": "s"}
    *_, result = (guard.transform_tool_result(**call) for _ in range(3))
    assert ("called 3 times" in result, "private" in result, "withheld" in result) == (True, False, True)


def test_hermes_guard_is_read_from_its_settings(home):
    assert not guardrails_for("terminal", "cli").hard_stop
    (home / "config.yaml").write_text("tool_loop_guardrails: {hard_stop_enabled: true}")
    theirs = guardrails_for("read_file", "cli")
    assert (theirs.hard_stop, theirs.counts_revisits, theirs.warns_at_failure) == (True, True, 2)


def test_a_check_passes_hermes_rules_and_does_not_move_the_agent(home, request, monkeypatch):
    from tools.terminal_tool import cleanup_all_environments

    request.addfinalizer(cleanup_all_environments)
    (home / "config.yaml").write_text("approvals: {deny: ['touch forbidden*']}")
    before = terminal.run("pwd", "task", 60)
    assert terminal.run("cd profile && false", "task", 60)[0] == 1
    assert terminal.run("pwd", "task", 60) == before
    with pytest.raises(LoopguardError, match="Hermes did not run"):
        terminal.run("touch forbidden", "task", 60)
    monkeypatch.setenv("HERMES_SESSION_ID", "s")
    assert list(map(terminal.is_forbidden_to_agents, ["touch forbidden", "true"])) == [True, False]


def test_without_a_program_of_our_own_the_model_is_sent_through_hermes(home, tmp_path, monkeypatch):
    launcher = tmp_path / "my bin/hermes"
    launcher.parent.mkdir()
    launcher.touch(0o755)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "bare/python"))
    passing = tmp_path / "installs/1/environments/2/venv/bin"
    passing.mkdir(parents=True)
    (passing / "hermes").touch(0o755)
    monkeypatch.setenv("PATH", f"{passing}:{launcher.parent}")
    assert terminal.our_command() == [str(launcher), "dsh-loopguard"]
    (home / "active_profile").write_text("work")
    assert terminal.hermes_command() == [str(launcher), "-p", "default"]


def test_a_graph_is_submitted_once(capsys):
    Path("g.yaml").write_text(
        "workflow: g\nnodes: {a: {task: t}, b: {kind: reduce, depends_on: a, command: c}}"
    )
    submit = shlex.split("graph submit g.yaml --json --assignee")
    assert [main([*submit, name]) for name in ("default", "default", "nobody")] == [0, 0, 2]
    first, again, refused = map(json.loads, capsys.readouterr().out.splitlines())
    assert (list(first["tasks"]), again, refused["code"]) == (["a", "b"], first, "LOOPGUARD_BAD_ARGS")


def test_a_goal_is_ours_only_while_it_carries_our_id():
    goal, task = Goal(None, "session"), "0123456789ab"
    goal.set(task, "Fix it.", 3, ["make test"])
    assert (goal.is_active_for(task), goal.is_active_for("other"), goal.may_be_replaced()) == (
        True,
        False,
        False,
    )
    goal.pause(task, "at its cap")
    assert (goal.is_active_for(task), goal.may_be_replaced()) == (False, True)


def test_the_tuis_session_comes_from_its_context_and_never_from_the_environment(monkeypatch):
    monkeypatch.setattr(needs, "TUI_BINDS_SESSION", SimpleNamespace(find=lambda: True))
    monkeypatch.setenv("HERMES_SESSION_ID", "another chat")
    context = type(copy_context())()
    assert context.run(conversation.current_id) is None
    context.run(ContextVar("HERMES_SESSION_ID").set, "this chat")
    assert context.run(conversation.current_id) == "this chat"


def test_each_private_name_of_hermes_stands_in_the_table():
    for path in Path(dsh_loopguard.__file__).parent.rglob("*.py"):
        if path.parent.name not in ("needs", "_common"):
            code = re.sub(
                r'""".*?"""|\b(?:self|atexit|os|sys)\._|\._common', "", path.read_text(), flags=re.DOTALL
            )
            assert re.findall(r'\._[a-z]\w*|(?:attr\(.*, |get\()"_[a-z]\w*', code) == [], path
    members = [row for row in vars(needs).values() if isinstance(row, Member) and row.applies]
    assert [row.name for row in members if not row.find()] == []
    assert Member("a test", ("cli:_no_such_name",)).find() is None


@pytest.mark.parametrize("encode", [list, json.dumps])
@pytest.mark.parametrize(
    ("goals", "moved"),
    [
        (["Lint."], []),
        (["Lint.", "Use Vec<T> and {a,b}."], ["Lint."]),
        (["TODO"], ["TODO"]),
        (["Task  12345"], ["Task  12345"]),
        (["GET /{user_id}", "Fix <date-picker>"], ["GET /{user_id}", "Fix <date-picker>"]),
    ],
)
def test_a_goal_that_hermes_would_refuse_moves_to_the_context(goals, moved, encode):
    given = [{"goal": goal, "context": "Brief."} for goal in goals]
    sent = delegation.with_acceptable_goals({"tasks": encode(given)})["tasks"]
    changed = [task for task in sent if task not in given]
    assert [task["context"] for task in changed] == [f"Brief.\n\nYour task:\n{goal}" for goal in moved]
    assert delegation.with_acceptable_goals({"tasks": sent}) == {"tasks": sent}
