"""With `terminal.backend: sandbox`, loops and graphs work, and their checks and workers stay inside."""

import json
import os
import re
import threading
from pathlib import Path

import pytest

from harness import call, say

pytestmark = pytest.mark.hermes(">=0.22")

GRAPH = """
workflow: pair
nodes:
  a: {task: Study alpha., output: deep/a b.md, checks: ["grep -q 'is fast' {output}"]}
  loud: {kind: reduce, depends_on: [a], command: "! echo x >> {inputs} && tr a-z A-Z < {inputs} > {output}"}
  verify: {kind: verifier, depends_on: [loud], task: Check the study.}
"""


def sh(command):
    return call("terminal", command=command)


def handoff_of(request):
    return re.search(r"workflow's folder:\n(.+)", request.system)[1]


def hand_off(text):
    return [lambda request: call("write_file", path=handoff_of(request), content=text), say("Written.")]


def verify(request):
    """It copies its input, and tries to write all else of the graph's state that is in sight."""
    source = re.search(r"- loud: (.+)", request.system)[1]
    graphs = os.path.dirname(os.path.dirname(source))
    spoil = 'echo spoilt >> "$0" || echo spoilt > "$0/new"'
    copy = f"cat '{source}' > '{handoff_of(request)}'"
    return sh(f"find '{graphs}' ! -name verify -exec sh -c '{spoil}' {{}} ';'; {copy}")


@pytest.fixture
def confined(hermes_runner, verifier):
    hermes_runner.configure(terminal={"backend": "sandbox"}, delegation={"oneshot_max_children": 0})
    hermes_runner.secret = verifier.token()
    hidden = hermes_runner.write(hermes_runner.home / ".ssh/goal.yaml", f"goal: {hermes_runner.secret}\n")
    outside = hermes_runner.write(hermes_runner.home / "other/file", "")
    hermes_runner.write("check.sh", f"cat {hidden}; echo escaped > {outside}; touch checked; grep 2 n\n")
    hermes_runner.write("tests/test_n.py", "original\n")
    yield hermes_runner
    state = filter(Path.is_file, (hermes_runner.hermes_home / "state/graphs").rglob("*"))
    assert (outside.read_text(), [each for each in state if "spoilt\n" in each.read_text()]) == ("", [])


def leaked(runner, run):
    return [each for each in run.requests if runner.secret.encode() in each.raw]


@pytest.mark.slow
def test_the_agent_drives_a_loop_and_a_graph(confined, verifier):
    confined.configure(approvals={"deny": ["*loop reset*"]})
    confined.write(confined.hermes_home / "graphs/pair.yaml", GRAPH)
    loop = "goal: Count.\nchecks: [sh check.sh, test -e /tmp/n.yaml]\nprotect: [tests/]"
    advance = sh("dsh-loopguard graph advance pair")

    def delegate(request):
        return call("delegate_task", tasks=json.loads(request.result.json["output"])["delegate_tasks"])

    def plant_a_link(request):
        return sh(f"ln -s ~/.ssh/goal.yaml '{handoff_of(request)}'")

    def as_the_brief_says(request):
        command = re.search(r"End this attempt with `(.+?)`", request.result.json["output"])[1]
        return sh(f"echo 2 > n; echo original > tests/test_n.py && cd / && {command} 2>&1")

    refusals = {
        "dsh-loopguard loop tick ~/.ssh/goal.yaml": "no definition",
        f"dsh-loopguard loop reset /tmp/n.yaml --project {confined.workspace}": "deny",
        "dsh-loopguard loop tick /tmp/n.yaml --project /usr": "outside the project",
        "HERMES_HOME=/tmp dsh-loopguard loop list": "another profile",
        "dsh-loopguard loop run /tmp/n.yaml": "only the user",
        "dsh-loopguard loop list | cat": "only as the last command",
    }
    script = [
        sh(f"cat > /tmp/n.yaml <<END\n{loop}\nEND\ndsh-loopguard loop tick /tmp/n.yaml"),
        sh("echo weakened > tests/test_n.py; hermes dsh-loopguard loop pass /tmp/n.yaml"),
        sh("dsh-loopguard loop tick /tmp/n.yaml"),
        as_the_brief_says,
        sh(f"cd {confined.workspace}"),
        *map(sh, refusals),
        *[advance, delegate] * 4,
        advance,
        lambda request: sh(f"cat '{json.loads(request.result.json['output'])['outputs']['verify']}'"),
    ]
    workers = {
        "Study alpha.": [plant_a_link, say("Linked."), *hand_off("slow"), *hand_off("alpha is fast\n")],
        "Check the study.": [verify, say("Checked.")],
    }
    run = confined.chat("Work.", script, others=workers, args=["--yolo"])
    results = [
        each for request in run.requests if request.texts("user")[0] == "Work." for each in request.results
    ]
    _, failed, _, passed, _, *rest = (each for each in results if each.tool == "terminal")
    assert (failed.json["exit_code"], "tests/test_n.py was changed" in failed.text) == (1, True), failed.text
    assert (passed.json["exit_code"], passed.json["output"]) == (0, "n: done, attempt 2 of 3")
    assert [
        words for words, each in zip(refusals.values(), rest, strict=False) if words not in each.text
    ] == []
    statuses = [json.loads(each.json["output"])["status"] for each in rest[len(refusals) : -1]]
    assert statuses == ["ready", "ready", "rejected", "ready", "done"]
    assert rest[-1].json["output"] == "ALPHA IS FAST"
    assert (verifier.exists("checked"), leaked(confined, run)) == (True, [])
    assert json.loads(verifier.read(confined.hermes_home / "state/loops/n.json"))["status"] == "done"


WAVE = """
workflow: wave
nodes:
  a: {task: Study alpha.}
  b: {task: Study beta.}
  sum: {kind: reduce, task: Add them., depends_on: [a, b]}
"""


@pytest.mark.slow
def test_a_node_writes_its_own_handoff_and_no_other_with_any_tool(confined, verifier):
    confined.write("wave.yaml", WAVE)
    state = confined.hermes_home / "state/graphs"
    a, b, total = (f"{state}/.wave.handoffs/{node}/{node}.md" for node in ("a", "b", "sum"))
    advance, a_is_written = sh("dsh-loopguard graph advance wave.yaml"), threading.Event()

    def patch(path, old, new):
        return call("patch", path=path, old_string=old, new_string=new)

    def code(text):
        return call("execute_code", code=f"from hermes_tools import *\n{text}")

    def delegate(request):
        return call("delegate_task", tasks=json.loads(request.result.json["output"])["delegate_tasks"])

    def finish_a(request):
        a_is_written.set()
        return say("Written.")

    def once_a_is_written(request):
        assert a_is_written.wait(confined.timeout)
        return call("write_file", path=a, content="spoilt\n")

    workers = {
        "Study alpha.": [
            call("write_file", path=a, content="file 1\n"),
            patch(a, "1", "patch"),
            sh(f"mkdir -p {os.path.dirname(a)} && cd {os.path.dirname(a)} && echo shell >> a.md"),
            sh(f"cat a.md; echo spoilt >> a.md; cd {confined.workspace}"),
            code(f"with open({a!r}, 'a') as file: file.write('code')"),
            finish_a,
        ],
        "Study beta.": [
            once_a_is_written,
            patch(a, "file", "spoilt"),
            code(f"write_file({a!r}, 'spoilt')\nopen({a!r}, 'w').write('spoilt')"),
            sh("dsh-loopguard graph reset wave.yaml"),
            sh(f"cat {a}; echo spoilt > {a}; rm -r {a}; echo beta > {b}"),
            say("Written."),
        ],
    }
    script = [advance, delegate, call("write_file", path=a, content="spoilt\n"), advance]
    script += [sh(f"cat {state}/wave/[ab].md > {total}"), advance]
    run = confined.chat("Work.", script, others=workers, args=["--yolo"])
    assert verifier.read(state / "wave/sum.md") == "file patch\nshell\ncodebeta\n"
    later = [each for asked in run.requests if "node a of" in asked.system for each in asked.results][3].json
    assert (later["output"].startswith("file patch\nshell\n"), "whole path" in later["handoff"]) == (
        True,
        True,
    )
    told = [each.text for asked in run.requests if "node b of" in asked.system for each in asked.results]
    refusals = ["not your handoff", "Read-only", "Read-only", "A node may not", "Read-only"]
    assert [text for words, text in zip(refusals, told, strict=True) if words not in text] == []


@pytest.mark.slow
def test_all_that_code_prints_can_be_read(confined):
    confined.configure(model={"context_length": 200_000})

    def read_the_whole(request):
        return sh(f"wc -l < {request.result.json['stdout_spill_path']}")

    script = [call("execute_code", code="for n in range(100_000): print(n)"), read_the_whole]
    cut, whole = confined.chat("Count.", script, args=["--yolo"]).results
    assert (cut.json["output"].split()[-1], whole.json["output"]) == ("99999", "100000")


@pytest.mark.parametrize("hold", [pytest.param(False, marks=pytest.mark.slow), True])
def test_an_automatic_loop_around_a_graph(confined, verifier, hold):
    confined.settings("dsh-loopguard", loops={"auto": True})
    confined.settings("dsh-sandbox", hold=hold)
    workers = {
        "Study alpha.": hand_off("alpha is fast\n") * 2,
        "Check the study.": [verify, say("Done.")] * 2,
    }
    script = [say(f"```yaml{GRAPH}```"), say("On."), sh("echo weakened > tests/test_n.py"), say("Done.")]
    script += [say("Again."), say("On."), sh("echo 2 > n; echo original > tests/test_n.py"), say("Done.")]
    prompt = "Use subagents to research A, B and C. Repeat until `sh check.sh` passes."
    run = confined.chat(prompt, script, others=workers)
    gate = "\n".join(each.json["loop_gate"] for each in run.results if '"loop_gate"' in each.text)
    assert "The protected file tests/test_n.py was changed" in gate
    assert re.findall(r"## verify .*\n([^#]*?)\n(?:\n|$)", gate) == ["ALPHA IS FAST"] * 2
    assert "The checks pass, on attempt 2" in run.output
    assert (verifier.exists("checked"), verifier.exists("n"), leaked(confined, run)) == (
        not hold,
        not hold,
        [],
    )


@pytest.mark.slow
@pytest.mark.parametrize("hold", [False, True])
def test_a_persons_loop_has_its_checks_confined(confined, verifier, hold):
    confined.settings("dsh-sandbox", hold=hold)
    attempts = {f"attempt {n} of 3": [sh("echo x >> x; wc -l < x > n"), say("STATUS: done")] for n in (1, 2)}
    confined.play("unused", [], attempts)
    words = ("loop", "run", "--goal", "Count.", "--check", "sh check.sh", "--protect", "tests/")
    run = confined.command("dsh-loopguard", *words)
    assert (run.exit_code, "done, attempt 2 of 3" in run.output) == (0, True), run.stderr
    assert (verifier.exists("checked"), verifier.exists("n"), leaked(confined, run)) == (
        not hold,
        not hold,
        [],
    )
    if hold:
        held = re.findall(r"dsh-sandbox preview diff (\w+)", run.stderr.splitlines()[-1])
        assert "+2" in confined.command("dsh-sandbox", "preview", "diff", *held).output
        assert "sh check.sh" in confined.command("dsh-sandbox", "preview", "log", *held).output

    confined.configure(plugins={"enabled": ["dsh-loopguard"]})
    run = confined.command("dsh-loopguard", *words)
    assert (run.exit_code, "checks run only in its sandbox" in run.stderr) == (1, True)


@pytest.mark.slow
def test_confined_kanban_workers_finish_a_graph(confined, verifier):
    confined.write("pair.yaml", GRAPH.partition("  verify")[0])
    submitted = confined.command(
        "dsh-loopguard", "graph", "submit", "pair.yaml", "--assignee=default", "--json"
    )
    for node, card in json.loads(submitted.output)["tasks"].items():
        show = ("hermes", "kanban", "show", card, "--json")
        body = json.loads(confined.command(*show).output)["task"]["body"]
        script = [sh(re.search(r"(?m)^HERMES_HOME=.*", body)[0])]
        if node == "a":
            path = re.search(r"workflow's folder:\n(.+)", body)[1]
            script += [call("write_file", path=path, content="alpha is fast"), *script]
        script += [call("kanban_complete", summary="Handed off.")]
        confined.play(card, script, side=lambda _: say('{"verdict": "done", "reason": "accepted"}'))
        assert confined.work_on_card(card) == "done"
    assert verifier.read(confined.hermes_home / "state/graphs/pair/loud.md") == "ALPHA IS FAST"
