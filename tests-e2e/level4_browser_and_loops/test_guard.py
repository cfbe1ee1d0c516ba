"""The loop guard inside a real Hermes."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import HermesRunner, call, say
from harness.installed import matches
from harness.surfaces import gateway, terminal, tui

# The same result to us, but not to Hermes, whose own guard therefore stays out of it.
ECHO = call("terminal", command="date +'took 0.%Ns'")
TODO = "todo_list" if matches(">=0.22") else "todo"


def nudged_at(results):
    return [number for number, result in enumerate(results, start=1) if "loop_guard" in result.text]


def test_identical_calls_all_run_and_are_nudged_ever_more_firmly(hermes_runner, verifier):
    step = call("terminal", command="echo ran >> log; API_TOKEN=fake0secret false")
    same = call("terminal", command="echo same")
    plan = call(TODO, todos=[{"id": "1", "content": "retry", "status": "pending"}])
    run = hermes_runner.chat("Retry.", [step, step, plan, *[step] * 6, *[plan] * 4, *[same] * 9])
    results, quiet = run.results_of("terminal")[:8], run.results_of("terminal")[8:]
    assert nudged_at(run.results_of(TODO)) == []
    assert nudged_at(quiet) == [3, 5, 8]
    assert all(f"called {n} times" in quiet[n - 1].json["loop_guard"] for n in (3, 5, 8))
    # Hermes warns of the failures itself, so only the others get our advice.
    assert ["different approach" in each[2].json["loop_guard"] for each in (results, quiet)] == [False, True]
    assert verifier.read("log") == "ran\n" * 8
    assert nudged_at(results) == [3, 5, 8]
    assert results[2].json["exit_code"] == 1
    assert "terminal has been called 3 times" in results[2].json["loop_guard"]
    assert "API_TOKEN=***" in results[2].json["loop_guard"]
    assert "stop and tell the user what blocks you" in results[7].json["loop_guard"]
    # Hermes still counts each of them as a failure, and no earlier message has changed.
    forgiven = 2 if matches(">=0.22") else 0  # There, writing the plan counts as progress.
    assert all(f"count={number - forgiven};" in results[number - 1].text for number in (5, 8))
    assert run.requests[-1].messages[: len(run.requests[3].messages)] == run.requests[3].messages

    replayed = hermes_runner.command("hermes", "dsh-loopguard", "replay", "--json")
    [timeline] = json.loads(replayed.output)["runs"]
    assert (timeline["id"], timeline["calls_after_reminder"]) == (run.session_id, 18)
    assert [(each["call"], each["rule"]) for each in timeline["reminders"]] == [
        (number, "identical") for number in (4, 6, 9, 16, 18, 21)
    ]
    assert 0 < timeline["tokens_in_loops"] < timeline["tokens"]
    assert run.output.count("[dsh-loopguard] The agent went on looping after a reminder: terminal") == 1


def test_stop_after_refuses_the_repeat_and_no_other_call(hermes_runner, verifier):
    hermes_runner.settings("dsh-loopguard", stop_after=4)
    step = call("terminal", command="echo ran >> log; date +'took 0.%Ns'", timeout="30")
    run = hermes_runner.chat("Spin.", [*[step] * 6, call("terminal", command="echo other")])
    assert verifier.read("log") == "ran\n" * 4
    assert all("tell the user what blocks you" in result.json["error"] for result in run.results[4:6])
    assert run.results[6].json["output"] == "other"
    assert "[dsh-loopguard] Refused a terminal call that was made 4 times" in run.output
    doctor = hermes_runner.command("dsh-loopguard", "doctor")
    assert doctor.exit_code == 0, doctor.output


def test_other_loops_are_named_and_good_work_is_left_alone(hermes_runner, verifier):
    hermes_runner.configure(approvals={"mode": "off"})  # Hermes 0.22 asks before it runs a script.
    hermes_runner.write("a.txt", "one\n")
    hermes_runner.write("b.txt", "old\n")
    do = call("patch", path="a.txt", old_string="one", new_string="two")
    undo = call("patch", path="a.txt", old_string="two", new_string="one")
    script = "from hermes_tools import terminal\nfor _ in range(4): print(sorted(terminal('echo inner')))"
    parts = {
        "edit and test": [
            step
            for number in range(3)
            for step in (
                call("write_file", path="c.txt", content=f"{number}"),
                call("terminal", command="false"),
            )
        ],
        "script": [call("execute_code", code=script)],
        "undone": [do, undo, do, undo, do],
        "rewritten": [
            call("read_file", path="b.txt"),
            *(call("write_file", path="b.txt", content=text) for text in ("new\n", "old\n") * 2 + ("new\n",)),
        ],
        "polling": [call("terminal", command="echo x >> n; wc -l n")] * 3,
        "cycle": [call("terminal", command="echo ping"), call("terminal", command="date; echo pong")] * 3,
        "stubs": [call("read_file", path="a.txt")] * 3,
    }
    run = hermes_runner.chat("Work.", [step for steps in parts.values() for step in steps])
    results = iter(run.results)
    got = {name: [next(results) for _ in steps] for name, steps in parts.items()}
    assert {name: nudged_at(each) for name, each in got.items()} == {
        "edit and test": [],
        "script": [],
        "undone": [5],
        "rewritten": [6],
        "polling": [3],
        "stubs": [3],
        "cycle": [6],
    }
    assert got["script"][0].json["output"].count("exit_code") == 4
    assert "was undone in between" in got["undone"][-1].text
    assert "wait longer between checks" in got["polling"][-1].text
    assert "Use the result you already have" in got["stubs"][-1].text
    assert "alternated 3 times" in got["cycle"][-1].text
    verifier.file_holds("a.txt", "two")


def test_a_reminder_survives_when_hermes_cuts_the_result(hermes_runner):
    hermes_runner.env["DSH_GUARD_THRESHOLDS"] = "2"
    run = hermes_runner.chat("Count.", [call("terminal", command="seq 100000 106500")] * 2)
    assert "<persisted-output>" in run.results[1].text
    assert "terminal has been called 2 times in a row" in run.results[1].text


@pytest.mark.slow
@pytest.mark.parametrize(
    "steps",
    [
        [call("terminal", command="false")] * 9,
        [call("search_files", pattern="a"), call("terminal", command="true")] * 9,
    ],
    ids=["failures", "read-only results"],
)
def test_hermes_hard_stop_fires_on_the_same_call(steps):
    def results_with(plugins):
        with HermesRunner(plugins=plugins) as runner:
            runner.configure(tool_loop_guardrails={"hard_stop_enabled": True})
            run = runner.chat("Go.", steps, check=False)
            assert "I stopped retrying" in run.output
            return run.results

    ours, theirs = results_with(["dsh-loopguard"]), results_with([])
    assert len(ours) == len(theirs) < len(steps)
    assert bool(nudged_at(ours)) != matches(">=0.22")  # Hermes 0.22 compares the results of every tool.
    assert not nudged_at([result for result in ours if result.tool == "search_files"])


@pytest.mark.hermes(">=0.22")
def test_a_gateway_stops_a_spinning_model_at_its_fifth_call(hermes_runner):
    with gateway(hermes_runner) as chats:
        run = chats.send("ann", "Spin.", [call("terminal", command="echo ran >> log")] * 9)
    assert (len(run.requests), nudged_at(run.results)) == (5, [])


def test_our_copy_of_hermes_verdict_agrees_with_hermes():
    # In a process of its own, since importing Hermes has side effects.
    program = """
import itertools, json
from agent.display import _detect_tool_failure
from dsh_loopguard.host.results import hermes_sees_failure, parse_object
members = [("error", None), ("error", "x"), ("message", "m"), ("success", True), ("success", False),
           ("exit_code", 0), ("exit_code", 2), ("bytes_written", 1), ("pad", "x" * 600), ("status", "FAILED")]
texts = [json.dumps(dict(chosen)) for chosen in itertools.permutations(members, 3)]
texts += ["Error: x", "error", "[]"]
for tool, text in itertools.product(["terminal", "patch", "write_file", "mcp_x"], texts):
    ours = hermes_sees_failure(tool, text, parse_object(text))
    assert ours == _detect_tool_failure(tool, text)[0], (tool, text)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.slow
def test_conversations_and_subagents_in_a_gateway_count_apart(hermes_runner):
    with gateway(hermes_runner) as chats:
        with ThreadPoolExecutor() as pool:
            sent = [
                pool.submit(chats.send, chat, f"Echo for {chat}.", [ECHO] * times)
                for chat, times in (("ann", 2), ("bob", 3))
            ]
        assert all(each.result().requests for each in sent)
        assert nudged_at(chats.send("ann", "Once more.", [ECHO, ECHO]).results) == []
        assert "4 calls, 0 reminders" in chats.send("ann", "/loopguard").output
        assert "3 calls, 1 reminder." in chats.send("bob", "/loopguard").output
        assert "is off for this conversation" in chats.send("bob", "/loopguard off").output
        assert nudged_at(chats.send("bob", "Unwatched.", [ECHO] * 3).results) == []
        assert "went on looping" in chats.send("ann", "Watched.", [ECHO] * 5).output
        chats.send("bob", "/loopguard on")
        assert nudged_at(chats.send("bob", "Watched again.", [ECHO] * 3).results) == [3]

        child = []
        look = [ECHO, ECHO, lambda request: child.append(request) or ECHO, lambda r: child.append(r) or ECHO]
        steps = [ECHO, ECHO, call("delegate_task", goal="Echo as a child.")]
        chats.send("cy", "Delegate.", steps, others={"Echo as a child.": look})
        chats.wait_until(lambda: len(child) == 2)
        assert nudged_at([request.result for request in child]) == [2]


def test_the_slash_command_in_the_cli(hermes_runner):
    with terminal(hermes_runner) as cli:
        cli.send("Echo three times.", [ECHO] * 3)
        assert "3 calls, 1 reminder." in cli.send("/loopguard", until="call 3 (identical)").output
        # The user hears of a loop while the turn is still going on.
        hold = lambda _: cli.wait_until(lambda: "went on looping" in cli.log()) and say("Seen.")  # noqa: E731
        cli.send("Echo on.", [*[ECHO] * 5, hold], until="Seen.")


def test_the_slash_command_in_the_tui(hermes_runner):
    with tui(hermes_runner) as backend:
        session = backend.new_session()
        backend.send(session, "Echo three times.", [ECHO] * 3)
        assert "3 calls, 1 reminder." in backend.send(session, "/loopguard").output


@pytest.mark.slow
def test_the_background_review_counts_apart(hermes_runner):
    hermes_runner.configure(skills={"creation_nudge_interval": 1})
    # The whole list can hold our own skill, whose description says "loop_guard".
    listing, seen = call("skills_list", category="none"), []
    review = [listing, *[lambda request: seen.append(request.result) or listing] * 3]
    with gateway(hermes_runner) as chats:
        chats.send("ann", "List twice.", [listing] * 2, others={"Review the conversation above": review})
        chats.wait_until(lambda: len(seen) == 3)
        assert nudged_at(seen) == [3]
        assert "2 calls, 0 reminders" in chats.send("ann", "/loopguard").output


MCP_SERVER = """
try:
    from mcp.server.mcpserver import MCPServer
except ImportError:  # Hermes 0.19 pins version 1 of the library.
    from mcp.server.fastmcp import FastMCP as MCPServer

server = MCPServer("tickets")


@server.tool(description="Look a ticket up.")
def look_up(ticket: str) -> str:
    return "The ticket system has nothing new to report for this account since it was last asked."


server.run()
"""


def test_a_real_mcp_tool_gets_facts_inside_its_untrusted_wrapper(hermes_runner):
    server = hermes_runner.write("server.py", MCP_SERVER)
    tickets = {"command": sys.executable, "args": [str(server)]}
    hermes_runner.configure(mcp_servers={"tickets": tickets}, mcp_discovery_timeout=100)

    def look_up(request):
        [name] = [name for name in request.offered if name.endswith("look_up")]
        return call(name, ticket="T-1")

    results = hermes_runner.chat("Look it up.", [look_up] * 3).results
    assert nudged_at(results) == [3]
    assert results[2].text.startswith("<untrusted_tool_result")
    assert "nothing new to report" in results[2].json["result"]
    assert "has been called 3 times" in results[2].json["loop_guard"]
    assert "Use the result" not in results[2].json["loop_guard"]
