import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_loopguard.guard.placement import with_reminder
from dsh_loopguard.guard.results import Kind, read_result
from dsh_loopguard.host.results import hermes_sees_failure, parse_object

FILLER = "some words of output\n" * 3000
LOG = "2025-01-0{0} 10:00:0{0} waiting for the lock\n" * 2000


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("at 2025-01-02T10:00:00.123Z", "at 2025-01-03T11:30:59.9Z"),
        ("Fri 9:59:59 up", "Fri 10:00:00 up"),
        ("1 failed in 0.52s", "1 failed in 10.1s"),
        ("real 0m1.002s, 35 ms", "real 1m2.5s, 120 ms"),
        ("started, PID: 99", "started, PID: 100"),
        ("<Job at 0x7f3a2b10>", "<Job at 0x7f3a9c50>"),
        ("now 1735689600", "now 1735689601"),
        ('{"a": 1, "uptime_seconds": 5, "pid": 7}', '{"pid": 8, "uptime_seconds": 6, "a": 1}'),
        ('{"job": {"elapsed": 1.5}}', '{"job": {"elapsed": 2.5}}'),
        ('{"a": 1}', '{"a": 1, "_warning": "You have read this 3 times"}'),
        ('{"a": 1}', '{"a": 1}\n\n[Tool loop warning: repeated; count=2; Stop.]'),
        (f"{FILLER}done in 9.9s", f"{FILLER}done in 10.1s"),
        (LOG.format(1), LOG.format(2)),
        (json.dumps({"output": LOG.format(1)}), json.dumps({"output": LOG.format(2), "_warning": "again"})),
    ],
    ids=range(14),
)
def test_results_that_are_the_same(one, other):
    assert read_result(one) == read_result(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("3 failed in 1s", "2 failed in 1s"),
        ("10% done", "20% done"),
        ("a.py:10:12: bad", "a.py:11:12: bad"),
        ("5 steps", "6 steps"),
        ('{"output": "", "exit_code": 0}', '{"output": "", "exit_code": 1}'),
        (f"{FILLER}job 1{FILLER}", f"{FILLER}job 2{FILLER}"),
        (LOG.format(1) + "7 left", LOG.format(1) + "6 left"),
    ],
    ids=range(7),
)
def test_results_that_differ(one, other):
    assert read_result(one)[0] != read_result(other)[0]


@pytest.mark.parametrize("output", ["short", FILLER], ids=["short", "long"])
@pytest.mark.parametrize("exit_code", [0, 2])
def test_an_exit_code_tells_a_failure(output, exit_code):
    _, kind = read_result(json.dumps({"output": output, "exit_code": exit_code, "error": None}))
    assert (kind is Kind.FAILURE) == bool(exit_code)


REMINDER = 'Stop. Arguments: `{"a": "b\\n"}` ' + "x" * 550
texts = st.lists(
    st.sampled_from(['"error"', '"failed"', "Error", "\n", "é", "x" * 480, "y\n" * 300, "z" * 9000]),
    max_size=4,
).map("".join)
values = texts | st.sampled_from([None, True, False, 0, 1, "failed", "error"])
keys = st.sampled_from(["error", "message", "success", "status", "exit_code", "output", "bytes_written"])
objects = st.dictionaries(keys, values | st.dictionaries(keys, values, max_size=2), max_size=4)
tools = st.sampled_from(["terminal", "patch", "write_file", "mcp_x"])


def verdict(tool, text):
    return hermes_sees_failure(tool, text, parse_object(text))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(tools, objects, st.sampled_from([None, 2]))
def test_an_object_keeps_its_values_and_its_verdict(tool, fields, indent):
    result = json.dumps(fields, indent=indent)
    changed = with_reminder(tool, result, REMINDER)
    parsed = json.loads(changed)
    parsed.pop("loop_guard_verdict", None)
    assert parsed == fields | {"loop_guard": REMINDER}
    assert verdict(tool, changed) == verdict(tool, result)
    assert len(result) <= 8000 or json.dumps(REMINDER) in changed[:1500]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(tools, texts)
def test_text_keeps_its_words_and_its_verdict(tool, result):
    changed, note = with_reminder(tool, result, REMINDER), f"[loop_guard] {REMINDER}"
    assert verdict(tool, changed) == verdict(tool, result)
    if len(result) <= 8000:
        assert changed == f"{result}\n\n{note}"
    else:
        assert f"{note}\n" in changed[:1500]
        assert result in (changed.replace(f"\n\n{note}\n\n", ""), changed.removeprefix(f"{note}\n\n"))


@pytest.mark.parametrize(
    ("fields", "keys"),
    [
        ({"status": "failed", "log": FILLER}, ["status", "loop_guard", "log"]),
        ({"job": {"status": "failed", "log": FILLER}}, ["loop_guard_verdict", "loop_guard", "job"]),
        ({"loop_guard": "old", "a": 1}, ["loop_guard", "a"]),
    ],
)
def test_where_the_key_goes(fields, keys):
    changed = json.loads(with_reminder("mcp_x", json.dumps(fields), REMINDER))
    assert (list(changed), changed["loop_guard"]) == (keys, REMINDER)


def test_the_bytes_of_an_object_are_kept():
    assert (
        with_reminder("t", '{"n":1.10,"s":"\\u00e9"}\n', "R")
        == '{"n":1.10,"s":"\\u00e9", "loop_guard": "R"}\n'
    )
