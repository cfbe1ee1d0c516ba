"""Automatic shape on a Hermes that has no goal API. The end-to-end tests cover the one that has."""

import json
import re
import threading
from pathlib import Path
from types import SimpleNamespace as Object

import pytest

from dsh_loopguard.host import delegation, terminal
from dsh_loopguard.loops import NODE_BRIEF, hooks
from dsh_loopguard.loops.auto import turn as auto

LOOP = "Fix it until `make test` passes, at most 2 attempts."
GRAPH = "Use subagents for this."
PLAN = "```yaml\nnodes: {a: {task: t}, v: {task: t, kind: verifier, depends_on: a%s}}\n```"


class Hermes:
    def __init__(self):
        self.hooks, self.tools, self.llm = {}, ["terminal", "delegate_task"], None
        hooks.register(self)

    def register_hook(self, name, hook):
        self.hooks[name] = hook

    register_middleware = register_hook

    def prompt(self, text, platform="cli"):
        return self.hooks["pre_llm_call"](session_id="s", turn_id="t", user_message=text, platform=platform)

    def answer(self, text="Done.", calls=()):
        """What the gate sends back to the model, or None if it lets the answer through."""
        message = Object(content=text, tool_calls=[Object(function=Object(name=name)) for name in calls])
        response = Object(choices=[Object(message=message, finish_reason="stop")])
        request = {"tools": [{"function": {"name": name}} for name in self.tools]}
        self.hooks["llm_execution"](request=request, next_call=lambda _: response, turn_id="t")
        if calls or not message.tool_calls:
            return None
        call = {"tool_call_id": message.tool_calls[0].id, "turn_id": "t"}
        return json.loads(self.hooks["tool_execution"](args={}, next_call=lambda _: "{}", **call))[
            "loop_gate"
        ]

    def note(self):
        return self.hooks["transform_llm_output"](response_text="", session_id="s")


@pytest.fixture
def hermes(configure, monkeypatch):
    configure(loops={"auto": True})
    monkeypatch.setattr(terminal, "is_local", lambda: True)
    monkeypatch.setattr(delegation, "in_this_turn", lambda delegate: delegate())
    monkeypatch.setattr(terminal, "run", lambda *_: (1, "red", ""))
    return Hermes()


def test_it_is_off_by_default(hermes, configure, home):
    configure()
    assert (hermes.prompt(LOOP), hermes.answer(), hermes.note()) == (None, None, None)
    assert not (home / "state").exists()


@pytest.mark.parametrize(
    ("text", "platform"),
    [
        (LOOP, "subagent"),
        (LOOP, "cron"),
        (f"[Continuing toward your standing goal]\n{LOOP}", "cli"),
        (f"[ASYNC DELEGATION COMPLETE]\n{LOOP}", "cli"),
        (None, "cli"),
    ],
)
def test_only_a_users_prompt_is_classified(hermes, text, platform):
    assert hermes.prompt(text, platform) is None


def test_without_the_goal_api_it_says_so_and_carries_on(hermes):
    assert (
        "at most 2 attempt" in hermes.prompt([{"type": "text", "text": LOOP}, {"type": "image"}])["context"]
    )
    assert "`make test` exited 1:\n  red" in hermes.answer()
    assert hermes.answer() is None
    note = hermes.note()
    assert "no goal API" in note
    assert "Stopped after attempt 2 of 2" in note


def test_checks_cannot_be_declared_once_the_work_has_begun(hermes):
    hermes.prompt("Fix it until the tests pass.")
    hermes.answer("", calls=["patch"])
    assert hermes.answer("CHECK: `false`") is None


def test_checks_can_be_declared_after_a_look_around(hermes):
    hermes.prompt("Fix it until the tests pass.")
    hermes.answer("", calls=["read_file"])
    hermes.answer("- **CHECK:** make it", calls=["patch"])
    assert "`make it` exited 1" in hermes.answer()


def test_a_fault_in_the_gate_is_told_and_is_no_success(hermes, monkeypatch):
    monkeypatch.setattr(terminal, "run", None)
    hermes.prompt(LOOP)
    assert hermes.answer() is None
    assert "Paused: the gate failed" in hermes.note()


def test_an_agent_that_gives_no_plan_is_asked_twice(hermes):
    hermes.prompt(GRAPH)
    assert ["has no plan" in hermes.answer() for _ in range(2)] == [True, True]
    assert hermes.answer() is None
    assert "no subagent has verified" in hermes.note()


def test_a_node_gets_three_tries(hermes):
    hermes.prompt(GRAPH)
    assert ["a: No output file was written." in hermes.answer(PLAN % "") for _ in range(3)] == [True] * 3
    assert hermes.answer() is None
    assert "The graph stopped. The task is not done.\nGaps:\n- a: No output" in hermes.note()


def test_a_durable_plan_has_no_commands_and_a_failed_submission_is_told(hermes):
    assert "Kanban board" in hermes.prompt(f"{GRAPH} It must survive restarts.")["context"]
    assert "can have no `checks`" in hermes.answer(PLAN % ", checks: [ls]")
    assert hermes.answer(PLAN % "") is None
    assert "Paused: The plan is not on the Kanban board" in hermes.note()


def test_an_agent_without_a_terminal_starts_no_kanban_worker(hermes, home):
    hermes.tools.remove("terminal")
    hermes.prompt(f"{GRAPH} It must survive restarts.")
    assert "0 of 2 nodes are finished" in hermes.answer(PLAN % "")
    assert "would not survive a restart" in hermes.note()
    assert not (home / "graphs").exists()


def test_a_plan_gets_no_shell_that_the_agent_lacks(hermes):
    hermes.tools.remove("terminal")
    hermes.prompt(GRAPH)
    assert "there is no terminal here" in hermes.answer(PLAN % ", checks: [ls]")


@pytest.mark.parametrize(
    ("parsed", "shaped"),
    [
        ({"shape": "LOOP", "confidence": 0.9}, True),
        ({"shape": "LOOP", "confidence": 90}, False),
        (None, False),
    ],
)
def test_the_side_call(hermes, parsed, shaped):
    hermes.llm = Object(complete_structured=lambda **_: Object(parsed=parsed))
    assert bool(hermes.prompt("Keep polishing it.")) == shaped


def test_a_side_call_that_hangs_is_given_up(hermes, monkeypatch):
    monkeypatch.setattr(auto, "_SIDE_CALL_SECONDS", 0.01)
    over = threading.Event()
    hermes.llm = Object(complete_structured=lambda **_: over.wait())
    assert hermes.prompt("Keep polishing it.") is None
    over.set()


def test_a_graph_that_hermes_gives_too_few_subagents_names_the_setting(hermes, monkeypatch):
    refusal = json.dumps({"error": "Budget exhausted (0/2 used; delegation.oneshot_max_children)."})
    monkeypatch.setattr(delegation, "in_this_turn", lambda _: refusal)
    hermes.prompt(GRAPH)
    assert "Do the rest of the plan yourself" in hermes.answer(PLAN % "")
    assert hermes.answer() is None
    assert "delegation.oneshot_max_children" in hermes.note()
    by_hand = {"tool_name": "delegate_task", "args": {"context": f"{NODE_BRIEF} a"}, "next_call": None}
    assert "Tell the user to raise that setting" in hermes.hooks["tool_execution"](**by_hand)


@pytest.mark.parametrize(("prompt", "protected"), [(LOOP, True), (f"Update the tests. {LOOP}", False)])
def test_existing_tests_are_protected(hermes, monkeypatch, prompt, protected):
    monkeypatch.setattr(terminal, "run", lambda *_: (0, "", ""))
    tests = ["tests/helper.py", "pkg/io_test.go", "src/a.spec.ts"]
    others = ["tests/run.log", "dist/a.test.js", "src/latest.py"]
    for path in map(Path, tests + others):
        path.parent.mkdir(exist_ok=True)
        path.write_text("assert")
    assert ("are protected" in hermes.prompt(prompt)["context"]) == protected
    for name in [*tests, *others, "tests/test_new.py"]:
        Path(name).write_text("")
    assert re.findall(r"file (\S+) was changed", hermes.answer() or "") == sorted(tests) * protected
