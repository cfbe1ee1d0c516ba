"""Definitions and state in the forms that Tumnis Loopworks has."""

import json
from pathlib import Path

import pytest

from dsh_loopguard.loops.graph import parse_graph

TALLY = """
nodes:
  count: {task: Count the sheep., output: count.txt}
  double:
    kind: reduce
    task: Double the count.
    depends_on: [count]
    output: double.txt
    checks: ['grep -qx 14 "{output}"']
"""


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("/a.b/tally.yaml", "tally"),
        ("tally.v2.yml", "tally"),
        ("cafe\u0301 (1).yaml", "café -1"),
        ("?", "graph"),
    ],
)
def test_a_graph_without_a_name_has_its_files(file, name):
    assert parse_graph({"nodes": {"a": {"task": "t"}}}, file).name == name


def test_a_reducer_with_only_a_task_is_the_parents_and_is_validated(cli, home):
    def advance(**outputs):
        for name, text in outputs.items():
            (home / f"state/graphs/tally/{name}.txt").write_text(text)
        return json.loads(cli("graph", "advance", "tally.yaml").out)

    Path("tally.yaml").write_text(TALLY)
    _, wave = json.loads(cli("graph", "run", "tally.yaml").out)["waves"]
    assert (wave["reduce_nodes"], wave["delegate_tasks"]) == (["double"], [])
    ready = advance(count="7")
    assert (ready["status"], ready["delegate_tasks"]) == ("ready", [])
    assert ready["next"].startswith("Do each of reduce_tasks yourself")
    [task] = ready["reduce_tasks"]
    assert [task] == wave["reduce_tasks"]
    assert task["goal"] == "Double the count."
    assert all(text in task["context"] for text in ("execute_code", "count.txt", ready["outputs"]["double"]))
    rejected = advance(double="15")
    assert rejected["status"] == "rejected"
    assert "The last handoff was rejected" in rejected["reduce_tasks"][0]["context"]
    assert advance(double="14")["status"] == "done"


@pytest.fixture
def left_behind(home):
    def write(attempt, *entries):
        (home / "loops").mkdir()
        (home / "loops/memo.yaml").write_text("name: memo\ngoal: Write.\ncriteria: [Short]\nchecks: [exit 0]")
        history = [
            {"attempt": number, "action": word, "ts": 86_400, "passed": False} for number, word in entries
        ]
        state = {"attempt": attempt, "status": "pending", "gaps": ["too long"], "history": history}
        (home / "state/loops").mkdir(parents=True)
        (home / "state/loops/memo.json").write_text(json.dumps(state))

    return write


def test_an_open_last_attempt_can_pass_however_many_entries_came_before(cli, home, left_behind):
    left_behind(3, (1, "pass"), (1, "pass"), (1, "fail"), (2, "fail"))
    assert "1970-01-02T00:00:00+00:00" in cli("loop", "list").out
    assert cli("loop", "pass", "memo").out == "memo: done, attempt 3 of 3\n"
    assert "- 1: fail at 1970-01-02T" in (home / "state/loops/memo.md").read_text()


def test_an_attempt_that_has_ended_does_not_end_again(cli, left_behind):
    left_behind(2, (2, "fail"))
    state = json.loads(cli("loop", "tick", "memo", "--json").out)
    assert (state["attempt"], state["gaps"]) == (3, ["too long"])
    assert [entry["result"] for entry in state["history"]] == ["fail"]
