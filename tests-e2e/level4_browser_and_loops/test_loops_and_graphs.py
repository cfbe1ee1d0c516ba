"""Loop and graph definitions, worked by a real Hermes."""

import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from harness import call, say

DIAMOND = """
workflow: diamond
nodes:
  split: {task: Split the work.}
  left:
    task: Count the left.
    depends_on: [split]
    output_schema: {type: object, required: [count]}
  right:
    task: Count the right.
    depends_on: [split]
    checks: ["grep -q right {output}"]
  join: {kind: reduce, depends_on: [left, right], command: "cat {inputs}"}
"""


def write_output(text):
    def write(request):
        brief = "\n".join([request.system, *(result.text for result in request.results)])
        return call(
            "write_file", path=re.search(r"workflow's folder:(?:\n|\\n)([^\n\\]+)", brief)[1], content=text
        )

    return write


@pytest.mark.slow
def test_loop_run_gives_each_attempt_to_a_fresh_hermes(hermes_runner):
    hermes_runner.settings("dsh-loopguard", loops={"auto": True})
    definition = "goal: Fix the number until it passes.\nchecks: ['cat n; grep -q 2 n']\n"
    hermes_runner.write(hermes_runner.hermes_home / "loops/count.yaml", definition)
    attempts = {
        f"attempt {n} of 3": [
            call("read_file", path="n"),
            call("write_file", path="n", content=str(n)),
            say(f"I tried {n}.\nSTATUS: done"),
        ]
        for n in (1, 2)
    }
    hermes_runner.play("unused", [], attempts)
    run = hermes_runner.command("dsh-loopguard", "loop", "run", "count")
    assert (run.exit_code, run.output) == (0, "count: done, attempt 2 of 3\n")
    first, second = (request for request in run.requests if not request.results)
    assert len(second.messages) == len(first.messages)
    [prompt] = second.texts("user")
    assert all(
        text in prompt for text in ("Fix the number until it passes.", "exited 1:\n  1", "> I tried 1.")
    )
    assert "bounded loop" not in prompt
    history = json.loads((hermes_runner.hermes_home / "state/loops/count.json").read_text())["history"]
    for number, entry in enumerate(history, start=1):
        assert entry["tokens"] == 6
        assert f"Conversation {entry['conversation']}\n" in run.stderr
        assert f"6 tokens:\n  > I tried {number}." in run.stderr
    assert re.search(r"count +100% +1 +1", hermes_runner.command("dsh-loopguard", "keep-rate").output)


@pytest.mark.slow
def test_an_attempt_that_runs_out_of_steps_is_checked_and_the_loop_goes_on(hermes_runner):
    hermes_runner.configure(agent={"max_turns": 2})
    attempts = {
        f"attempt {n} of 3": [call("terminal", command=f"touch {n}-{step}") for step in range(9)]
        for n in (1, 2)
    }
    hermes_runner.play("unused", [], attempts)
    run = hermes_runner.command(
        "dsh-loopguard", "loop", "run", "--goal", "Touch.", "--check", "ls 2-0", "--json"
    )
    assert run.exit_code == 0, run.output
    assert [entry["result"] for entry in json.loads(run.output)["history"]] == ["fail", "pass"]


def test_a_loop_without_a_file_is_cut_off_at_its_limit_of_tokens(hermes_runner):
    steps = [call("terminal", command=f"sleep 0.5; echo {number}") for number in range(60)]
    hermes_runner.play("Count for ever.", steps)
    words = ["--goal", "Count for ever.", "--check", "false", "--model", "small", "--max-tokens", "4"]
    run = hermes_runner.command("dsh-loopguard", "loop", "run", *words, "--json")
    state = json.loads(run.output)
    assert (run.exit_code, state["status"], state["attempt"]) == (1, "stopped:max_tokens", 1)
    assert 2 <= len(run.requests) < 30
    assert {request.body["model"] for request in run.requests} == {"small"}


@pytest.mark.slow
def test_a_diamond_runs_with_a_rejected_handoff_and_resumes(hermes_runner, verifier):
    hermes_runner.configure(delegation={"oneshot_max_children": 0})
    hermes_runner.write(hermes_runner.hermes_home / "graphs/diamond.yaml", DIAMOND)
    hermes_runner.env["HERMES_WRITE_SAFE_ROOT"] = str(hermes_runner.workspace)
    manifest = json.loads(hermes_runner.command("hermes", "dsh-loopguard", "graph", "run", "diamond").output)
    advance = call("terminal", command=re.search("Then run `(.+)`", manifest["execution"])[1])

    def delegate(request):
        return call("delegate_task", tasks=json.loads(request.result.json["output"])["delegate_tasks"])

    workers = {
        "Split the work.": [write_output("two halves"), say("Done.")],
        "Count the left.": [write_output("{}"), say("Done."), write_output('{"count": 1}'), say("Done.")],
        "Count the right.": [write_output("right: 2"), say("Done.")],
    }
    first = hermes_runner.chat("Run it.", [advance, delegate, advance, delegate, advance], others=workers)
    rejected = json.loads(first.results_of("terminal")[-1].json["output"])
    assert (rejected["status"], rejected["nodes"]) == ("rejected", ["left"])
    assert "'count' is a required property" in rejected["rejected"]["left"][0]

    second = hermes_runner.chat("Resume it.", [advance, delegate, advance])
    assert {request.texts("user")[0] for request in second.requests} == {"Resume it.", "Count the left."}
    done = json.loads(second.results_of("terminal")[-1].json["output"])
    assert done["status"] == "done"
    assert verifier.read(done["outputs"]["join"]) == '{"count": 1}right: 2'


def test_a_definition_is_no_way_round_the_operators_deny_rules(hermes_runner, verifier):
    hermes_runner.configure(approvals={"deny": ["touch forbidden*"]})
    hermes_runner.write("own.yaml", "goal: x\nchecks: [touch forbidden]")
    program = Path(sys.executable).with_name("dsh-loopguard")
    run = hermes_runner.chat("Pass it.", [call("terminal", command=f"{program} loop pass own.yaml")])
    verifier.received(run, "terminal", "Hermes forbids agents to run `touch forbidden`")
    verifier.no_file("forbidden")


def test_a_submitted_graph_is_on_the_board_once_with_its_dependencies(hermes_runner):
    hermes_runner.write("my diamond.yaml", DIAMOND)
    submit = ("dsh-loopguard", "graph", "submit", "my diamond.yaml", "--json", "--assignee")
    assert (
        "There is no profile 'nobody'" in json.loads(hermes_runner.command(*submit, "nobody").output)["error"]
    )
    cards, again = (json.loads(hermes_runner.command(*submit, "default").output)["tasks"] for _ in range(2))
    assert cards == again
    board = json.loads(hermes_runner.command("hermes", "kanban", "list", "--json").output)
    assert {task["title"]: task["status"] for task in board} == {
        "diamond: split": "ready",
        **{f"diamond: {node}": "todo" for node in ("left", "right", "join")},
    }
    join = json.loads(hermes_runner.command("hermes", "kanban", "show", cards["join"], "--json").output)
    assert sorted(join["parents"]) == sorted([cards["left"], cards["right"]])
    with closing(sqlite3.connect(hermes_runner.hermes_home / "kanban.db")) as store:
        assert store.execute("SELECT id FROM tasks WHERE goal_mode").fetchall() == [(cards["right"],)]


@pytest.mark.slow
def test_kanban_workers_finish_a_submitted_graph(hermes_runner, verifier):
    hermes_runner.write(
        "pair.yaml",
        "workflow: pair\nnodes:\n  a: {task: Write a., checks: ['grep -q hello {output}']}\n"
        "  b: {kind: reduce, depends_on: a, command: 'tr a-z A-Z < {inputs}'}\n",
    )
    submitted = hermes_runner.command(
        "dsh-loopguard", "graph", "submit", "pair.yaml", "--assignee=default", "--json"
    )
    for node, card in json.loads(submitted.output)["tasks"].items():
        commands = []

        def read_card(request, node=node, commands=commands):
            commands += re.findall(r"^HERMES_HOME=.*", request.result.json["task"]["body"], re.MULTILINE)
            return write_output("hello")(request) if node == "a" else call("terminal", command="true")

        script = [
            call("kanban_show"),
            read_card,
            lambda _, commands=commands: call("terminal", command=commands[0]),
        ]
        script += [call("kanban_complete", summary="Handed off.")]
        hermes_runner.play(card, script, side=lambda _: say('{"verdict": "done", "reason": "accepted"}'))
        assert hermes_runner.work_on_card(card) == "done"
    assert verifier.read(hermes_runner.hermes_home / "state/graphs/pair/b.md") == "HELLO"


def test_hermes_reads_our_tool_call_in_each_wire_format():
    # In a process of its own, since importing Hermes has side effects.
    program = """
from types import SimpleNamespace as Object
from agent.transports import get_transport
from dsh_loopguard.host.messages import add_tool_call, read_reply
from openai.types.chat import ChatCompletion
from openai.types.responses import Response
message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed",
           "content": [{"type": "output_text", "text": "Done.", "annotations": []}]}
choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Done."}}
responses = {
    "chat_completions": ChatCompletion.construct(choices=[choice]),
    "bedrock_converse": ChatCompletion.construct(choices=[choice]),
    "codex_responses": Response.construct(output=[message], status="completed"),
    "anthropic_messages": Object(content=[Object(type="text", text="Done.")], stop_reason="end_turn"),
}
for mode, response in responses.items():
    assert read_reply(response).is_final, mode
    add_tool_call(response, "call_1", "terminal", {"command": "true"})
    seen = get_transport(mode).normalize_response(response)
    [call] = seen.tool_calls
    assert (seen.content, seen.finish_reason) == ("Done.", "tool_calls"), mode
    assert (call.id, call.name, call.arguments) == ("call_1", "terminal", '{"command": "true"}'), mode
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.slow
def test_the_parent_runs_a_reducer_that_has_only_a_task(hermes_runner, verifier):
    hermes_runner.write(
        "tally.yaml",
        "nodes:\n  count: {task: Count the sheep.}\n"
        "  double: {kind: reduce, task: Double it., depends_on: [count], checks: ['grep 14 {output}']}\n",
    )
    program = Path(sys.executable).with_name("dsh-loopguard")
    advance = call("terminal", command=f"{program} graph advance tally.yaml")

    def delegate(request):
        return call("delegate_task", tasks=json.loads(request.result.json["output"])["delegate_tasks"])

    def reduce(request):
        [task] = json.loads(request.result.json["output"])["reduce_tasks"]
        source, target = re.findall(r"/\S+\.md", task["context"])[:2]
        return call("terminal", command=f"expr $(cat {source}) '*' 2 > {target}")

    worker = {"Count the sheep.": [write_output("7"), say("Done.")]}
    run = hermes_runner.chat("Run it.", [advance, delegate, advance, reduce, advance], others=worker)
    assert json.loads(run.results[-1].json["output"])["status"] == "done"
    assert verifier.read(hermes_runner.hermes_home / "state/graphs/tally/double.md") == "14\n"


@pytest.mark.slow
@pytest.mark.hermes(">=0.22")
@pytest.mark.parametrize("auto", [False, True])
def test_a_task_that_hermes_takes_for_a_template_reaches_its_subagent(hermes_runner, auto):
    tasks = {"a": "Lint.", "b": "Document GET /users/{user_id}.", "c": "Review the <date-picker> element."}
    nodes = {node: {"task": task} for node, task in tasks.items()}
    nodes["check"] = {"task": "Check them all.", "kind": "verifier", "depends_on": list(tasks)}
    graph = json.dumps({"workflow": "terse", "nodes": nodes})
    hermes_runner.configure(delegation={"oneshot_max_children": 0})
    hermes_runner.settings("dsh-loopguard", loops={"auto": auto})
    hermes_runner.write("terse.yaml", graph)

    def delegate(request):
        batch = json.loads(hermes_runner.command("dsh-loopguard", "graph", "advance", "terse.yaml").output)
        return call("delegate_task", tasks=batch["delegate_tasks"])

    def hand_off_the_task(request):
        if request.results:
            return say("Written.")
        task = request.system.partition("Your task:\n")[2].partition("\n")[0]
        path = re.search(r"workflow's folder:\n(.+)", request.system)[1]
        return call("write_file", path=path, content=task or "Checked.")

    script = [say(f"```yaml\n{graph}\n```")] if auto else [delegate]
    workers = {cue: [hand_off_the_task] * 6 for cue in ("Your task", "Check them all.")}
    hermes_runner.chat("Use subagents to research A, B and C.", script, others=workers)
    outputs = (hermes_runner.hermes_home / "state/graphs").glob("*/[abc].md")
    assert {each.stem: each.read_text() for each in outputs} == tasks
