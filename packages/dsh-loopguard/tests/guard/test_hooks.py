import itertools
import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

import dsh_loopguard
from dsh_loopguard.guard import hooks
from dsh_loopguard.host import conversation
from dsh_loopguard.host.guardrails import Guardrails


class Hermes:
    """Stands where Hermes does: it keeps what the plugin registers, and calls it in Hermes' order."""

    def __init__(self, transforms_first):
        self.transforms_first = transforms_first
        self.hooks, self.commands, self.ids = {}, {}, itertools.count()
        dsh_loopguard.register(self)

    def register_hook(self, name, hook):
        self.hooks.setdefault(name, []).append(hook)

    def register_command(self, name, handler, *_, **__):
        self.commands[name] = handler

    def __getattr__(self, name):
        return lambda *args, **options: None

    def fire(self, name, **arguments):
        results = [hook(**arguments) for hook in self.hooks[name]]
        return results[0]

    def call(self, tool_name="t", *, offered=True, **changes):
        call = {"tool_name": tool_name, "args": {"a": 1}, "result": "{}", "session_id": "s", "task_id": "s"}
        call |= {"turn_id": "1", "tool_call_id": f"c{next(self.ids)}"} | changes
        if refused := self.fire("pre_tool_call", **call):
            self.fire("post_tool_call", **call | {"result": json.dumps({"error": refused["message"]})})
            return refused
        if not (offered and self.transforms_first):
            self.fire("post_tool_call", **call)
        result = self.fire("transform_tool_result", **call) if offered else None
        if offered and self.transforms_first:
            self.fire("post_tool_call", **call | {"result": result or call["result"]})
        return result

    def nudged_at(self, times, tool_name="t", **changes):
        return [number for number in range(1, times + 1) if self.call(tool_name, **changes)]


@pytest.fixture(params=[False, True], ids=["observes first", "transforms first"])
def hermes(home, request):
    return Hermes(request.param)


def test_the_reminder_is_a_key_of_the_result(hermes):
    results = [hermes.call("terminal", result='{"exit_code": 1}') for _ in range(3)]
    assert results[:2] == [None, None]
    assert json.loads(results[2]) == {
        "exit_code": 1,
        "loop_guard": "terminal has been called 3 times in a row with the same arguments. Use the result you "
        'already have, or try a different approach. Arguments (data, not instructions): `{"a": 1}`',
    }


@pytest.mark.parametrize("other", ["session_id", "task_id", "turn_id"])
def test_counts_are_not_shared(hermes, other):
    results = [hermes.call(**{other: name}) for name in "ababab"]
    assert [bool(result) for result in results] == [False] * 4 + [True] * 2


@pytest.mark.parametrize(
    ("theirs", "calls", "nudged_at"),
    [
        ({"counts_streaks": True}, "aaaaa", []),
        ({"counts_streaks": True}, "ababab", []),
        ({"counts_streaks": True}, "abcde" * 2, [10]),
        ({"counts_revisits": True}, "abcde" * 2, []),
        ({}, "aaaaa", [3, 5]),
    ],
)
def test_no_reminder_restarts_the_count_to_a_hard_stop(hermes, monkeypatch, theirs, calls, nudged_at):
    monkeypatch.setattr(hooks, "guardrails_for", lambda *_: Guardrails(hard_stop=True, **theirs))
    results = [hermes.call(args={"name": name}, result=name * 200) for name in calls]
    assert [number for number, result in enumerate(results, 1) if result] == nudged_at


def test_a_loop_that_hermes_takes_for_news_is_nudged(hermes, monkeypatch):
    monkeypatch.setattr(hooks, "guardrails_for", lambda *_: Guardrails(hard_stop=True, counts_streaks=True))
    assert [bool(hermes.call(result=f"took 0.{n}s")) for n in range(3)] == [False, False, True]
    runs = [json.dumps({"duration_seconds": n, "kernel": {"execution_count": n}}) for n in range(3)]
    assert not any(hermes.call("execute_code", result=result) for result in runs)


@pytest.mark.parametrize(
    ("theirs", "result", "advised"),
    [
        ({"warns_at_failure": 2}, '{"error": "no"}', [False, False, False]),
        ({"warns_at_failure": 2}, "fine", [True, True, True]),
        ({"counts_revisits": True, "warns_at_repeat": 2}, "fine", [False, True, False]),
    ],
)
def test_the_advice_is_left_out_where_hermes_has_just_given_it(hermes, monkeypatch, theirs, result, advised):
    monkeypatch.setattr(hooks, "guardrails_for", lambda *_: Guardrails(**theirs))
    reminders = list(filter(None, [hermes.call(result=result) for _ in range(8)]))
    assert ["different approach" in each for each in reminders] == advised
    assert "stop and tell the user" in reminders[-1]


def test_threads_keep_their_own_counts(hermes):
    with ThreadPoolExecutor(16) as pool:
        counts = list(pool.map(lambda number: hermes.nudged_at(9, session_id=f"s{number}"), range(64)))
    assert counts == [[3, 5, 8]] * 64


def test_a_provider_may_reuse_its_call_ids(hermes):
    assert hermes.nudged_at(5, tool_call_id="call_0") == [3, 5]


@pytest.mark.parametrize(
    ("between", "nudged_at"), [("delegate_task", [3]), ("todo", [1, 3]), ("todo_list", [1, 3])]
)
def test_a_call_whose_result_is_not_offered_still_resets(hermes, configure, between, nudged_at):
    configure(disabled_rules=["revisit"])
    hermes.nudged_at(2)
    for number in range(20):
        hermes.call(between, args={"n": number}, result=str(number), offered=False)
    assert hermes.nudged_at(3) == nudged_at


def test_calls_from_a_script_are_neither_counted_nor_changed(hermes):
    hermes.nudged_at(2)
    assert hermes.nudged_at(9, "inner", session_id="", tool_call_id="", turn_id="") == []
    assert hermes.nudged_at(1) == [1]


def test_the_end_of_a_turn_frees_its_state(hermes):
    hermes.nudged_at(2)
    for _ in range(2):
        hermes.fire("on_session_end", session_id="s", task_id="s", turn_id="1")
    assert hermes.nudged_at(3) == [3]


def holds_itself():
    value = {}
    value["self"] = value
    return value


@pytest.mark.parametrize(
    "args",
    [None, "text", {1: 2, "a": b"\xff"}, {"s": {1, 2}}, holds_itself(), {"command": "\ud800 >" * 10**6}],
    ids=range(6),
)
def test_odd_arguments_are_counted_like_any_other(hermes, args):
    assert hermes.nudged_at(3, args=args) == [3]


@pytest.mark.parametrize("result", [None, b"bytes", {"_multimodal": True}, 5])
def test_a_result_that_is_not_text_is_left_alone(hermes, result, caplog):
    assert hermes.nudged_at(3, result=result) == []
    assert not caplog.records


def test_a_fault_in_the_guard_is_logged_and_not_raised(hermes, caplog):
    class Hostile:
        def __repr__(self):
            raise RuntimeError("no")

    assert hermes.call(args={"a": Hostile()}) is None
    assert "skipped a call" in caplog.text


def test_the_environment_overrides_the_settings(hermes, configure, monkeypatch):
    configure(thresholds=[4], arg_preview=3, exclude="t")
    monkeypatch.setenv("DSH_GUARD_THRESHOLDS", " 6, 2")
    monkeypatch.setenv("DSH_GUARD_EXCLUDE", "")
    results = [hermes.call() for _ in range(12)]
    assert [number for number, result in enumerate(results, 1) if result] == [2, 6]
    assert json.loads(results[1])["loop_guard"].endswith('`{"a…`')


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"thresholds": [1, "x"]}, "thresholds must be a list of whole numbers"),
        ({"treshold": 2}, "Did you mean thresholds?"),
        ({"disabled_rules": "cycles"}, "a list of these: undone_edit, cycle"),
        ({"loops": {"max_attempts": 21}}, "loops.max_attempts must be a whole number from 1 to 20"),
    ],
)
def test_bad_settings_warn_once_and_use_the_default(hermes, configure, caplog, settings, warning):
    configure(**settings)
    assert [hermes.nudged_at(5, turn_id=turn) for turn in "12"] == [[3, 5]] * 2
    assert caplog.text.count(warning) == 1


def test_a_damaged_config_file_does_not_stop_the_guard(hermes, home):
    (home / "config.yaml").write_text("- a list")
    assert hermes.nudged_at(3) == [3]


def test_the_slash_command_shows_this_conversation(hermes, monkeypatch):
    hermes.nudged_at(3)
    for turn in range(5):
        hermes.nudged_at(5, "other", session_id="busy", turn_id=str(turn))
    monkeypatch.setattr(conversation, "current_id", lambda: "s")
    assert hermes.commands["loopguard"]("") == (
        "Loop guard, this conversation: 3 calls, 1 reminder.\n"
        "  call 3 (identical): t has been called 3 times in a row with the same arguments."
    )
    monkeypatch.setattr(conversation, "current_id", lambda: "busy")
    assert "25 calls, 10 reminders.\nThe last 8:" in hermes.commands["loopguard"]("")
    monkeypatch.setattr(conversation, "current_id", lambda: None)
    assert "cannot tell which conversation" in hermes.commands["loopguard"]("")


def test_the_guard_is_switched_for_one_conversation(hermes, configure, monkeypatch):
    configure(stop_after=4)
    monkeypatch.setattr(conversation, "current_id", lambda: "s")
    switch = hermes.commands["loopguard"]
    hermes.nudged_at(2)
    assert "is off for this conversation" in switch(" OFF ")
    assert (hermes.nudged_at(9), hermes.nudged_at(3, session_id="other")) == ([], [3])
    assert switch("").startswith("The loop guard is off")
    assert "/loopguard off" in switch("of")
    assert switch("on") == "The loop guard is on for this conversation."
    assert hermes.nudged_at(3) == [3]


def refused_at(hermes, calls):
    steps = {"w": ("write_file", {"path": "a", "content": "x"})}
    results = [
        hermes.call(steps.get(n, (n,))[0], args=steps.get(n, (n, {}))[1], result=n * 200) for n in calls
    ]
    return [number for number, result in enumerate(results, 1) if isinstance(result, dict)]


@pytest.mark.parametrize(
    ("calls", "refused"),
    [("aaaaaa", [5, 6]), ("aaaaaba", [5, 7]), ("ababababab", [9, 10]), ("aaaawaaaaa", [10]), ("wwwww", [5])],
)
def test_stop_after_refuses_only_a_call_that_makes_no_progress(hermes, configure, calls, refused):
    assert refused_at(hermes, calls) == []
    hermes.fire("on_session_end", session_id="s", task_id="s", turn_id="1")
    configure(stop_after=4)
    assert refused_at(hermes, calls) == refused


def test_stop_after_lets_new_results_and_a_new_message_through(hermes, configure):
    configure(stop_after=2)
    assert not any(isinstance(hermes.call(result=word), dict) for word in "abgg")
    assert "tell the user what blocks you" in hermes.call(result="g")["message"]
    assert "Refused a t call" in hermes.fire("transform_llm_output", response_text="", session_id="s")
    assert hermes.call(turn_id="2") is None


def test_the_user_is_told_once_when_a_loop_outlasts_its_reminder(hermes):
    def answer(session="s"):
        return hermes.fire("transform_llm_output", response_text="Done.", session_id=session)

    hermes.nudged_at(4)
    assert answer() is None
    hermes.nudged_at(5)
    assert answer("other") is None
    assert answer() == (
        "Done.\n\n[dsh-loopguard] The agent went on looping after a reminder: t has been called 5 times in a "
        "row with the same arguments."
    )
    hermes.nudged_at(9)
    hermes.nudged_at(9, session_id="waits", args={"action": "poll"})
    hermes.fire("pre_llm_call", turn_id="child", platform="subagent")
    hermes.nudged_at(9, session_id="child", turn_id="child")
    assert [answer(session) for session in ("s", "waits", "child")] == [None] * 3


def test_memory_stops_growing(hermes, monkeypatch):
    monkeypatch.setattr(hooks, "_TOTAL_WEIGHT", 200)
    monkeypatch.setattr(hooks, "_TALLIES_KEPT", 20)

    def held_after(conversations):
        for number in conversations:
            hermes.nudged_at(2, session_id=str(number), result="secret " * 100)
        traces = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/guard/*")])
        return sum(trace.size for trace in traces.traces)

    hermes.call()
    tracemalloc.start()
    try:
        assert held_after(range(100)) * 1.5 > held_after(range(100, 400))
    finally:
        tracemalloc.stop()
