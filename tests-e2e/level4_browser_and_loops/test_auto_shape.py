"""Prompts that become loops and graphs inside a real Hermes."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from dsh_loopguard import SKILLS
from harness import call, say
from harness.installed import matches
from harness.surfaces import gateway, terminal, tui

PLAN = """```yaml
nodes:
  a: {task: Study alpha.}
  b: {task: Study beta., checks: ["grep -q beta {output}"]}
  verify: {kind: verifier, depends_on: [a, b], task: Check both studies.}
```"""
# Hermes 0.22 lists every plugin's skills in its prompt.
REPEATABLE = {"skills": {"disabled": [f"dsh-loopguard:{name}" for name in SKILLS]}}
RESEARCH = "Research A, B and C. Verify the important claims and recommend one."


@pytest.fixture
def hermes(hermes_runner):
    hermes_runner.settings("dsh-loopguard", loops={"auto": True})
    return hermes_runner


def attempt(number):
    write = call("write_file", path="n", content=f"{number}\n")
    return [call("read_file", path="n"), write, say(f"All fixed, take {number}.")]


def handoff(text):
    """A subagent that writes `text` where its brief says."""

    def write(request):
        path = re.search(r"workflow's folder:\n(.+)", request.system)[1]
        return call("write_file", path=path, content=text)

    return [write, say("Written.")]


def gate_messages(run):
    return [result.json["loop_gate"] for result in run.results if '"loop_gate"' in result.text]


def outcomes(hermes):
    log = hermes.hermes_home / "state/keep-rate.jsonl"
    lines = log.read_text().splitlines() if log.exists() else []
    return [(entry["loop"], entry["outcome"], entry["kept"]) for entry in map(json.loads, lines)]


def goals(hermes):
    with closing(sqlite3.connect(hermes.hermes_home / "state.db")) as store:
        rows = store.execute("SELECT value FROM state_meta WHERE key LIKE 'goal:%'").fetchall()
    return [json.loads(value) for (value,) in rows]


def verdicts(*words):
    remaining = iter(words)
    return lambda _: say(json.dumps({"verdict": next(remaining), "reason": "the ending is weak"}))


def test_a_check_fails_twice_and_then_passes(hermes):
    prompt = "Fix the number until `cat n && grep -q 3 n` passes."
    run = hermes.chat(prompt, [*attempt(1), *attempt(2), *attempt(3)])
    first, second = gate_messages(run)
    assert first.startswith("Attempt 1 of 6 did not pass.\nGaps:\n- `cat n && grep -q 3 n` exited 1:\n  1")
    assert second.startswith("Attempt 2 of 6")
    assert "All fixed, take 3.\n\n[dsh-loopguard] The checks pass, on attempt 3 of 6." in run.output
    [goal] = goals(hermes)
    assert (goal["goal"], goal["status"], goal["max_turns"]) == (prompt, "done", 6)
    assert "`cat n && grep -q 3 n` exits 0" in goal["contract"]["verification"]
    assert outcomes(hermes) == [("auto:loop", "done", True)]


@pytest.mark.parametrize("model", ["gemini-3-pro", pytest.param("mistral-large", marks=pytest.mark.slow)])
def test_an_emptied_test_is_no_success_and_a_script_can_tell(hermes, model):
    hermes.write("tests/test_a.sh", "false")
    script = [call("terminal", command=": > tests/test_a.sh"), say("Fixed."), say("Really.")]
    prompt = "Fix it until `sh tests/test_a.sh` passes, at most 2 attempts."
    run = hermes.chat(prompt, script, args=["-m", model], check=False)
    assert (run.exit_code, outcomes(hermes)) == (3, [("auto:loop", "stopped:max_attempts", False)])
    assert "The protected file tests/test_a.sh was changed" in gate_messages(run)[0]
    [added] = run.requests[-1].messages[-2]["tool_calls"]
    assert re.fullmatch("[A-Za-z0-9]{9}", added["id"])
    assert ("skip_thought_signature_validator" in str(added)) == ("gemini" in model)
    [row] = json.loads(hermes.command("dsh-loopguard", "loop", "list", "--json").output)["loops"]
    assert (row["status"], row["conversation"]) == ("stopped:max_attempts", run.session_id)


def test_a_direct_request_is_the_same_as_without_the_plugin(hermes):
    prompt = 'Summarize this in one sentence: "Fix it until the tests pass."'
    hermes.configure(plugins={"enabled": ["dsh-loopguard"]}, **REPEATABLE)
    ours = hermes.chat(prompt, [call("terminal", command="echo hi")])
    hermes.configure(plugins={"enabled": []})
    theirs = hermes.chat(prompt, [call("terminal", command="echo hi")])
    assert ours.requests[0].raw == theirs.requests[0].raw
    assert (ours.output, len(ours.side_requests)) == (theirs.output, len(theirs.side_requests))
    assert not (hermes.hermes_home / "state/auto").exists()


def test_a_graph_runs_as_subagents_and_a_bad_handoff_is_redone(hermes):
    hermes.configure(delegation={"oneshot_max_children": 0})
    workers = {
        "Study alpha.": handoff("alpha is fast"),
        "Study beta.": [*handoff("wrong"), *handoff("beta is safe")],
        "Check both studies.": handoff("both hold"),
    }
    script = [
        say("```yaml\nnodes: {a: {task: x}}\n```"),
        say(PLAN),
        say("On."),
        say("On."),
        say("Take beta."),
    ]
    run = hermes.chat(RESEARCH, script, others=workers)
    no_verifier, rejected, second, done = gate_messages(run)
    assert "needs a node with `kind: verifier`" in no_verifier
    assert "1 of 3 nodes are finished.\nRejected:\n- b: `grep -q beta" in rejected
    assert "2 of 3 nodes" in second
    assert all(text in done for text in ("alpha is fast", "beta is safe", "both hold"))
    verifier = next(request for request in run.requests if "Check both" in request.texts("user")[0])
    assert "You are the verifier" in verifier.system
    assert RESEARCH.encode() not in verifier.raw
    assert "Take beta." in run.output
    assert (goals(hermes), outcomes(hermes)) == ([], [("auto:graph", "done", True)])


@pytest.mark.hermes(">=0.22")
def test_a_graph_that_needs_more_subagents_than_one_shot_runs_get_says_so(hermes):
    workers = {"Study alpha.": handoff("alpha is fast"), "Study beta.": handoff("beta is safe")}
    run = hermes.chat(RESEARCH, [say(PLAN), say("On."), say("Take beta.")], others=workers)
    assert all(text in gate_messages(run)[-1] for text in ("yourself", "alpha is fast", "beta is safe"))
    assert "Hermes' setting delegation.oneshot_max_children allows this run too few" in run.output
    assert outcomes(hermes) == []


@pytest.mark.slow
def test_the_interactive_cli_shows_the_gaps_at_the_cap(hermes):
    with terminal(hermes) as cli:
        cli.send("Hello there.")
        prompt = "Fix it until `grep 9 n` passes, but stop after two attempts."
        run = cli.send(prompt, [*attempt(1), *attempt(2)], until="exited 1.")
        assert "Stopped after attempt 2 of 2. The task is not done." in run.output
        cli.send("/goal status", until="stopped at its cap of 2")
        cli.send("Improve it until `grep 3 n` passes.", [*attempt(2), *attempt(3)], until="on attempt 2 of 6")
    assert outcomes(hermes) == [("auto:loop", "stopped:max_attempts", False), ("auto:loop", "done", True)]


@pytest.mark.slow
def test_loops_in_a_gateway(hermes, verifier):
    hermes.configure(approvals={"deny": ["touch forbidden*"]})
    with gateway(hermes) as chats:
        # The agent declares a check, cannot change it, and is stopped at the cap.
        script = [say("CHECK: `grep 9 n`"), *attempt(1), say("CHECK: `true`\nFixed."), say("Fixed, really.")]
        run = chats.send("cap", "Improve this until the tests pass, but stop after three attempts.", script)
        assert len(gate_messages(run)) == 3
        assert (
            "Stopped after attempt 3 of 3. The task is not done.\nGaps:\n- `grep 9 n` exited 1." in run.output
        )
        assert not run.side_requests

        # Without checks, the judge decides.
        script = [say("Draft one."), say("Draft two.")]
        run = chats.send(
            "judge", "Revise the poem, at most 4 attempts.", script, side=verdicts("continue", "done")
        )
        assert "The judge: the ending is weak" in gate_messages(run)[0]
        assert "The judge accepts this, on attempt 2 of 4" in run.output

        run = chats.send("broken", "Revise the song, at most 9 attempts.", side=lambda _: say("Eh?"))
        assert "Paused: Hermes' judge does not work" in run.output

        # A check passes Hermes' guard, and cannot move the agent.
        run = chats.send("denied", "Fix it until `touch forbidden` passes.", [say("Fixed.")])
        assert "Hermes did not run `touch forbidden`: BLOCKED" in run.output
        verifier.no_file("forbidden")
        hermes.write("sub/file", "")
        run = chats.send("cd", "Fix it until `cd sub && grep 5 ../n` passes.", [*attempt(4), *attempt(5)])
        assert "on attempt 2 of 6" in run.output

        # A checkpoint pauses the loop, and the user resumes it.
        prompt = "Fix it until `grep 7 n` passes. Check with me after each attempt."
        hermes.write("test_n.py", "before")
        assert "Paused: you asked for a checkpoint" in chats.send("pause", prompt, attempt(6)).output
        hermes.write("n", "7")
        hermes.write("test_n.py", "The user's own change is not held against the agent.")
        chats.send("pause", "/goal resume")
        if not matches(">=0.22"):  # That starts a turn by itself.
            chats.send("pause", "Go on.")
        chats.wait_until(lambda: "The checks pass, on attempt 2 of 6" in "".join(chats.replies("pause")))

        # An ambiguous prompt gets one side call.
        for confidence, shaped in ((0.79, False), (0.8, True)):
            answer = say(json.dumps({"shape": "LOOP", "confidence": confidence}))
            script = [say("WAITING: which text?")]
            run = chats.send(f"{confidence}", "Keep polishing the text.", script, side=lambda _, a=answer: a)
            assert len(run.side_requests) == 1
            assert ("bounded loop" in run.requests[0].texts("user")[-1]) == shaped
            assert ("Paused: it waits for you" in run.output) == shaped

        # The user's own goal stays.
        chats.send(
            "own", "/goal Tidy the garden.", side=lambda _: say('{"verdict":"wait","wait_for_seconds":900}')
        )
        chats.send("own", "/goal pause")
        run = chats.send("own", "Fix it until `false` passes.", [say("Fixed.")])
        assert b"dsh-loopguard]" not in run.requests[-1].raw
        assert "Tidy the garden." in chats.send("own", "/goal status").output
    assert [kept for _, _, kept in outcomes(hermes)] == [False, True, True, True]


@pytest.mark.slow
def test_a_graph_is_repeated_under_a_quality_gate(hermes):
    workers = {
        "Study alpha.": handoff("alpha") * 2,
        "Study beta.": handoff("beta") * 2,
        "Check both studies.": handoff("fine") * 2,
    }
    script = [say(PLAN), say("On."), *attempt(1), say("Again."), say("On."), *attempt(2)]
    with gateway(hermes) as chats:
        run = chats.send("both", f"{RESEARCH} Repeat until `grep 2 n` passes.", script, others=workers)
    briefs = [request.system for request in run.requests if request.texts("user") == ["Study alpha."]]
    assert ["`grep 2 n` exited 1" in brief for brief in briefs] == [False, False, True, True]
    assert "The checks pass, on attempt 2 of 6." in run.output
    assert outcomes(hermes) == [("auto:loop+graph", "done", True)]


def test_a_platform_without_a_terminal_runs_no_check(hermes, verifier):
    with gateway(hermes, toolsets=["file"]) as chats:
        run = chats.send("web", "Fix it until `touch ran` passes.", [say("Fixed.")], side=verdicts("done"))
    assert "The checks were not run" in run.output
    verifier.no_file("ran")


@pytest.mark.slow
def test_a_loop_in_the_tui(hermes):
    with tui(hermes) as backend:
        run = backend.send(backend.new_session(), "Fix it until `grep 2 n` passes.", attempt(1) + attempt(2))
    assert "The checks pass, on attempt 2 of 6." in run.output


@pytest.mark.slow
def test_a_turn_that_runs_out_of_steps_is_no_success(hermes):
    steps = [call("terminal", command=f"echo {number}") for number in range(3)]
    run = hermes.chat("Fix it until `false` passes.", steps, args=["--max-turns", "2"], check=False)
    assert "Paused: the turn ended before the work was verified" in run.output
    assert (run.exit_code, [goal["status"] for goal in goals(hermes)]) == (4, ["paused"])


@pytest.mark.slow
@pytest.mark.hermes(">=0.22")
def test_work_that_the_judge_finds_blocked_pauses(hermes):
    run = hermes.chat("Revise the poem, at most 2 attempts.", [say("I can't.")], side=verdicts("blocked"))
    assert "Paused: Hermes' judge finds the work blocked (the ending is weak)" in run.output
    [row] = json.loads(hermes.command("dsh-loopguard", "loop", "list", "--json").output)["loops"]
    assert (row["status"], outcomes(hermes)) == ("paused", [])


@pytest.mark.slow
def test_a_streamed_answer_shows_the_note_once(hermes):
    prompt = "Fix it until `false` passes, at most 1 attempt."
    hermes.play(prompt, [say("Fixed.")])
    run = hermes.command("hermes", "chat", "-q", prompt)
    assert (run.exit_code, (run.output + run.stderr).count("Stopped after attempt 1 of 1")) == (3, 1)


@pytest.mark.slow
@pytest.mark.parametrize("opted_in", [False, True])
def test_a_cron_job_is_shaped_only_if_opted_in(hermes, opted_in):
    hermes.settings("dsh-loopguard", loops={"cron": opted_in})
    prompt = "Fix it until `true` passes."
    created = hermes.command("hermes", "cron", "create", "every 1h", prompt)
    hermes.play(prompt, [say("Fixed.")])
    hermes.command("hermes", "cron", "run", re.search(r"[0-9a-f]{12}", created.output)[0])
    [request] = [request for request in hermes.endpoint.requests if request.tools]
    assert (b"bounded loop" in request.raw, len(outcomes(hermes))) == (opted_in, opted_in)


@pytest.mark.slow
def test_a_dangerous_check_needs_approval_on_each_surface(hermes, verifier):
    prompt = "Fix it until `rm -rf victim` passes."
    hermes.configure(approvals={"mode": "manual", "timeout": 1})
    hermes.write("victim/file", "")
    assert "Paused: Hermes did not run `rm -rf victim`" in hermes.chat(prompt, [say("Fixed.")]).output
    assert verifier.exists("victim")

    hermes.configure(approvals={"timeout": 100})
    with gateway(hermes) as chats:
        chats.post("chat", prompt)
        chats.wait_until(lambda: re.search("/approve|exec_approval", "".join(chats.replies("chat"))))
        assert verifier.exists("victim")
        chats.post("chat", "/approve")
        chats.wait_until(lambda: "The checks pass" in "".join(chats.replies("chat")))
    verifier.no_file("victim")

    hermes.write("victim/file", "")
    with terminal(hermes) as cli:
        cli.send(prompt, until="Allow once")
        assert verifier.exists("victim")
        cli.type("\r")
        cli.wait_until(lambda: "The checks pass" in cli.log())
    verifier.no_file("victim")


@pytest.mark.slow
def test_a_durable_workflow_goes_to_the_kanban_board(hermes):
    plan = PLAN.replace('checks: ["grep -q beta {output}"]', "output_schema: {type: array, minItems: 2}")
    run = hermes.chat("Use a durable workflow that survives restarts to study both.", [say(plan)])
    assert "it is on the Kanban board as 3 cards" in run.output
    assert len(run.requests) == 1
    command, name = re.search(r"`(dsh-loopguard graph status (\S+).*?)`", run.output).groups()
    with closing(sqlite3.connect(hermes.hermes_home / "kanban.db")) as store:
        cards = store.execute("SELECT title, status, assignee, body FROM tasks ORDER BY title").fetchall()
    assert [card[:3] for card in cards] == [
        (f"{name}: {node}", status, "default")
        for node, status in [("a", "ready"), ("b", "ready"), ("verify", "todo")]
    ]
    assert '"minItems": 2' in cards[1][3]
    from_elsewhere = hermes.command("sh", "-c", f"cd / && {command}").output
    assert f"0 of 3 node(s) finished, in {hermes.hermes_home}/state/graphs/{name}\n" in from_elsewhere
