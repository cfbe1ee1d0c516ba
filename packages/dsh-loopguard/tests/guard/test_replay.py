import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from dsh_loopguard.guard import runs

STEP = {"tool": "bash", "args": {"command": "TOKEN=fake0 mäke"}, "result": "no rule", "error": True}
RUNS = [
    {"id": "stuck", "user_turns": [0, 4], "steps": [STEP] * 6},
    {"id": "fine", "steps": [{"tool": "t", "args": '{"a": 1}', "result": {"b": 2}, "error": "boom"}]},
]
TEXT = "".join(json.dumps(run, ensure_ascii=False) + "\n" for run in RUNS)


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        gzip.compress(TEXT.encode()),
        TEXT.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
    ],
    ids=["plain", "gzip", "windows", "utf-16"],
)
def test_a_file_of_runs(cli, data):
    Path("runs").write_bytes(data)
    assert cli("replay", "runs").out == (
        "stuck: 6 calls, 1 after a reminder\n"
        "  call 3    identical       terminal has been called 3 times in a row with the same arguments.\n"
        '                            {"command": "TOKEN=*** mäke"}\n\n'
        "The guard would have sent a reminder in 1 of 2 runs. 1 of 7 calls came after a reminder.\n"
        "The loops cost 2 calls.\n"
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "line 3: not JSON"),
        ("[]", "line 3: no list of `steps`"),
        ('{"steps": [{}]}', "line 3: a step lacks"),
        ('{"steps": [], "user_turns": "0"}', "line 3: `user_turns`"),
    ],
)
def test_a_bad_line_is_named(cli, line, cause):
    Path("runs").write_text(TEXT + line)
    result = cli("replay", "runs")
    assert (result.status, cause in result.err) == (2, True)


def test_what_is_missing_is_named(cli, home):
    assert "Cannot read runs: No such file" in cli("replay", "runs").err
    assert "state.db does not exist" in cli("replay").err
    (home / "state.db").write_text("not a database, though long enough to be taken for one")
    assert "Cannot read Hermes' store" in cli("replay").err
    with pytest.raises(SystemExit, match="2"):
        cli("replay", "--last", "0")


def test_hermes_own_store_is_read_as_the_guard_saw_it(cli, home):
    results = [
        '{"a": 1}\n\n[Subdirectory context discovered: x]\ny',
        '<untrusted_tool_result source="t">\nData.\n\n{"a": 1}\n</untrusted_tool_result>',
        '{"a": 1, "loop_guard": "an \\"old\\" one"}\n\n[Tool loop warning: x]',
    ]
    rows = [("user", "go", None, None)]
    for number in (0, 1, 1, 2):  # Compression has stored one of them twice.
        call = {"id": f"call_{number:020}", "function": {"name": "t", "arguments": "{}"}}
        rows += [("assistant", "", None, json.dumps([call])), ("tool", results[number], call["id"], None)]
    with closing(sqlite3.connect(home / "state.db")) as store, store:
        store.execute(
            "CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, "
            "tool_call_id, tool_calls)"
        )
        store.executemany("INSERT INTO messages VALUES (NULL, 'abc', ?, ?, ?, ?)", rows)
        store.execute(
            "CREATE TABLE sessions AS SELECT 'abc' id, NULL parent_session_id, 500 input_tokens, "
            "100 output_tokens, 3400 cache_read_tokens, NULL cache_write_tokens"
        )
    before = (home / "state.db").read_bytes()
    [run] = json.loads(cli("replay", "--json", "--session", "ab").out)["runs"]
    assert (run["calls"], [(r["call"], r["rule"]) for r in run["reminders"]]) == (3, [(3, "identical")])
    assert (run["calls_in_loops"], run["tokens"], run["tokens_in_loops"]) == (1, 4_000, 1_000)
    assert "The loops cost 1 call, and about 1,000 of the 4,000 tokens" in cli("replay").out
    assert (home / "state.db").read_bytes() == before
    assert "No run with tool calls" in cli("replay", "--session", "x").err


@pytest.mark.parametrize(("batches", "reminders"), [([0] * 6, 0), (range(6), 1)])
def test_the_calls_of_one_batch_count_once(cli, batches, reminders):
    steps = [{**STEP, "args": {"command": f"make {n}x"}, "batch": batch} for n, batch in enumerate(batches)]
    Path("runs").write_text(json.dumps({"steps": steps[:5]}))
    assert len(json.loads(cli("replay", "runs", "--json").out)["runs"][0]["reminders"]) == reminders


def test_a_line_has_a_limit(cli, monkeypatch):
    monkeypatch.setattr(runs, "MAX_LINE_CHARS", 2**20)
    Path("runs").write_bytes(gzip.compress(TEXT.encode() + b" " * 2**21))
    assert "line 3: over 1 MiB" in cli("replay", "runs").err


def test_escapes_do_not_reach_the_terminal(cli):
    Path("runs").write_text(json.dumps({"id": "\x1b]0;x\x07", "steps": [{**STEP, "tool": "\x1b[2J"}] * 3}))
    assert "\x1b" not in cli("replay", "runs").out
