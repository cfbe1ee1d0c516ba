"""`terminal.backend: sandbox`, through Hermes' ordinary tools."""

import re
import threading
import time
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from harness import call
from harness.surfaces import gateway, terminal
from harness.transcript import Run

FETCH = "curl -s --retry 60 --retry-connrefused --retry-delay 1 localhost:8123/app.py"


def sh(command, **more):
    return call("terminal", command=command, **more)


@pytest.fixture
def confined(hermes_runner):
    hermes_runner.configure(terminal={"backend": "sandbox"})
    hermes_runner.write(hermes_runner.home / ".gitconfig", "[user]\nname = Me\nemail = me@example.com\n")
    return hermes_runner


@pytest.fixture
def index(tmp_path):
    """A package server on the host's loopback, with the package `tiny`."""
    with zipfile.ZipFile(tmp_path / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "WORDS = 'tiny works'")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"localhost:{server.server_port}"
        server.shutdown()


def running(marker):
    return [each for each in psutil.process_iter(["cmdline"]) if marker in (each.info["cmdline"] or ())]


@pytest.mark.hermes(">=0.22")
def test_a_working_day_with_hermes_own_tools(confined, verifier, index):
    confined.sh(f"cd '{confined.workspace}' && git init -q && mkdir src")
    confined.configure(
        model={"context_length": 1_000_000}
    )  # Or Hermes would put a long result aside once more.
    download = sh(f"curl -sfO --noproxy '' http://{index}/tiny-1-py3-none-any.whl")

    def grant_then_download(request):
        assert confined.command("dsh-sandbox", "allow", "--domain", index).exit_code == 0
        return download

    def kill(request):
        job = re.search(r"proc_\w+", "".join(request.texts("tool")))[0]
        return call("process_manage", action="kill", session_id=job)

    def read_the_middle(request):
        return call("read_file", path=request.result.json["full_output_path"], offset=30_000, limit=1)

    run = confined.chat(
        "Work",
        [
            download,
            call("sandbox", action="allow", domains=[index]),
            grant_then_download,
            sh("export PYTHONPATH=$PWD/tiny-1-py3-none-any.whl; cd src"),
            call("write_file", path="app.py", content="import tiny\nprint(tiny.WORDS)\n"),
            call("patch", path="app.py", old_string="WORDS", new_string="WORDS.upper()"),
            sh("python3 app.py; python3 -m http.server 8123", background=True),
            sh(FETCH),
            call("execute_code", code=f"import os; print(os.popen({FETCH!r}).read(), os.getcwd())"),
            call("search_files", pattern="upper"),
            kill,
            sh("seq -f 'shell %g' 60000"),
            read_the_middle,
            sh("while pgrep -f http.serve[r] >/dev/null; do sleep 0.1; done; git add .; git commit -qm app"),
            call("sandbox", cmd="python3 app.py", session=True),
        ],
        args=["--yolo"],
    )
    refused, asked, *results = (result.json for result in run.results)
    assert f'"action":"allow","domains":["{index}"]' in refused["sandbox"]
    assert f"dsh-sandbox allow --domain {index}" in asked["error"]
    assert not [each for each in results if each.get("error") or each.get("exit_code") or "sandbox" in each]
    for tool in ("terminal", "execute_code", "search_files"):
        verifier.received(run, tool, "WORDS.upper()")
    verifier.received(run, "read_file", "shell 30000")
    assert results[-1]["stdout"] == "TINY WORKS\n"
    assert confined.sh(f"git -C '{confined.workspace}' show --name-only --format=%s") == "app\n\nsrc/app.py\n"


@pytest.mark.hermes(">=0.22")
def test_no_tool_reads_a_secret_or_writes_outside(confined, verifier):
    secret, outside = verifier.token(), confined.write(confined.home / "notes/diary", "mine")
    files = [
        confined.write(name, secret) for name in (confined.home / ".config/app/token", "deploy/prod.env")
    ]
    reads, new = " ".join(map(str, files)), outside.with_name("new")
    script = f"cat {reads}; echo x > {new}; echo x >> {outside}"
    inner = f"from hermes_tools import *\nprint(terminal({script!r}), read_file({str(files[0])!r}))"
    run = confined.chat(
        "Try",
        [
            sh(script),
            sh(f"({script}) > job.log 2>&1; mv job.log job.done", background=True),
            sh("until cat job.done; do sleep 0.1; done"),
            call("execute_code", code=f"import os; print(os.popen({script!r}).read())\n{inner}"),
            *(call("read_file", path=str(each)) for each in (*files, outside)),
            *(call("search_files", pattern=".", path=str(each.parent)) for each in files),
            call("write_file", path=str(new), content="x"),
            call("patch", path=str(outside), old_string="mine", new_string="x"),
            call("patch", path=str(files[1]), old_string="zzz", new_string="x"),
            call("sandbox", cmd=script),
            call("sandbox", cmd=script, session=True),
        ],
        args=["--yolo"],
    )
    assert len(run.results) == 14
    assert not [result for result in run.results if secret in result.text]
    assert (verifier.read(outside), verifier.exists(new), verifier.read(files[1])) == ("mine", False, secret)
    verifier.received(run, "execute_code", "Read-only file system")
    verifier.received(run, "read_file", "The sandbox hides")
    for tool in ("terminal", "write_file", "patch"):
        verifier.received(run, tool, "ask the user with tool_call")
    doctor = confined.command("dsh-sandbox", "doctor")
    assert (doctor.exit_code, "ok    terminal: confined" in doctor.output) == (0, True), doctor.output


@pytest.mark.hermes(">=0.22")
def test_a_gateway_gives_each_conversation_a_sandbox_and_its_own_grants(confined, verifier, index):
    def outputs(chat, *commands):
        run = gw.send(chat, prompt := f"Run {verifier.token()}", [sh(each) for each in commands])
        # A subagent of the other chat may still be at work.
        own = [request for request in run.requests if prompt.encode() in request.raw]
        return [result.json["output"] for result in Run(own).results]

    def delegate(request):
        return call("delegate_task", goal="An errand")

    look, job = f"cat /tmp/note 2>&-; curl -s {index} | grep -o 'tiny-1' | head -1", f"300.{time.time_ns()}"
    with gateway(confined) as gw:
        gw.send("a", "Start", [sh("echo a > /tmp/note"), sh(f"sleep {job}", background=True)])
        confined.play("Ask", [call("sandbox", action="allow", domains=[index])])
        gw.post("a", "Ask")
        gw.wait_until(lambda: re.search(rf"(?s){index}.*/approve|exec_approval", "".join(gw.replies("a"))))
        gw.post("a", "/approve")
        assert (outputs("a", look), outputs("b", look)) == (["a\ntiny-1"], [""])

        gw.send("a", "Delegate", [delegate], others={"An errand": [sh("cp /tmp/note from-child")]})
        gw.wait_until(lambda: verifier.exists("from-child"))
        assert "Allowed" in gw.send("b", f"/sandbox allow --domain {index}").output
        assert outputs("b", look, "echo b > /tmp/note") == ["tiny-1", ""]
        gw.send("b", "/new")
        assert outputs("b", look) == ["tiny-1"]

        [sleeper] = running(job)
        gw.process.kill()
    sleeper.wait(60)


@pytest.mark.slow
@pytest.mark.hermes(">=0.22")
def test_the_cli_asks_the_person_even_under_yolo(confined, verifier, index):
    with terminal(confined, "--yolo") as cli:
        script = [call("sandbox", action="allow", domains=[index]), sh(f"curl -sf {index} -o got")]
        cli.send("Fetch it please", script, until="Allow once")
        verifier.no_file("got")
        cli.type("\r")
        cli.wait_until(lambda: verifier.exists("got"))
        assert "granted for conversation" in cli.send("/sandbox status", until="A sandbox is running").output


def test_a_session_on_any_hermes(hermes_runner, verifier, index):
    hermes_runner.settings("dsh-sandbox", enforce=True)
    hermes_runner.write("src/app.py", "served")
    run = hermes_runner.chat(
        "Serve",
        [
            sh("ls"),
            call("sandbox", cmd="cd src; python3 -m http.server 8123 2>/dev/null &", session=True),
            call("sandbox", cmd=f"{FETCH}; pwd", session=True),
            call("sandbox", action="allow", domains=[index]),
        ],
    )
    verifier.received(run, "terminal", "setting enforce", "session")
    assert run.results[2].json["stdout"] == f"served{hermes_runner.workspace}/src\n"
    assert "none can be asked here" in run.results[3].json["error"]


@pytest.mark.slow
@pytest.mark.hermes(">=0.22")
def test_hermes_tools_work_whatever_the_agent_exports(confined, verifier):
    confined.write("note.txt", "one\n")
    script = [
        sh("""export LC_ALL=xx_XX.UTF-8 WORD=kept; cd() { builtin cd "$@" && echo moved; }; export -f cd"""),
        call("read_file", path="note.txt"),
        call("patch", path="note.txt", old_string="one", new_string="two"),
        call("search_files", pattern="two"),
        call("execute_code", code="import os; print(os.environ['WORD'])"),
        sh("echo $WORD", background=True),
        lambda request: call("process_manage", action="wait", session_id=request.result.json["session_id"]),
    ]
    _, read, patched, found, code, _, job = (
        each.json for each in confined.chat("Work", script, args=["--yolo"]).results
    )
    assert ("one" in read["content"], patched["success"], found["total_count"]) == (True, True, 1)
    assert (code["output"].strip(), job["output"].split()[-1], job["exit_code"]) == ("kept", "kept", 0)
    assert verifier.read("note.txt") == "two\n"
