"""The sandbox tool inside a real Hermes."""

import contextlib
import functools
import http.server
import json
import re
import threading

import psutil
import pytest

from harness import call, installed
from harness.surfaces import gateway, terminal

FAKE_KEY = "sk-proj-" + "Fake0123456789" * 3
# Flagged by Hermes' guard, and harmless.
RISKY = "rm -rf ./doomed"


@pytest.fixture
def server(tmp_path, verifier):
    """A port on loopback, and the word that it serves at /word."""
    (tmp_path / "word").write_text(word := verifier.token())
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd.server_port, word
        httpd.shutdown()


def test_run_and_check(hermes_runner, verifier, server):
    port, word = server
    fetch = f"curl -fsS http://127.0.0.1:{port}/word"
    hermes_runner.write("sub/key.txt", FAKE_KEY)
    run = hermes_runner.chat(
        "Use the sandbox",
        [
            call("sandbox", action="check"),
            call("sandbox", action="run", cmd="touch refused"),
            call("sandbox", cmd=["tee", "made"], stdin=word, mode="rw-workspace"),
            call("sandbox", cmd=fetch),
            call("sandbox", cmd=fetch, network=True),
            call("sandbox", cmd="echo $N; sleep 300", env={"N": "so far"}, timeout=2),
            call("sandbox", cmd="seq 1000000"),
            call("terminal", command="cd sub"),
            call("sandbox", cmd="pwd; cat key.txt"),
            call("sandbox", cmd="true", timeout=601),
        ],
    )
    check, refused, made, offline, online, late, long, moved, bad = (
        r.json for r in run.results_of("sandbox")
    )
    assert (check["ok"], "no network" in check["verified"]) == (True, True)
    assert (refused["exit_code"], "rw-workspace" in refused["hint"]) == (1, True)
    verifier.no_file("refused")
    assert made == {"exit_code": 0, "stdout": word, "stderr": ""}
    verifier.file_holds("made", word)
    assert (offline["exit_code"], '"network": true' in offline["hint"], online["stdout"]) == (7, True, word)
    assert (late["code"], late["stdout"]) == ("SANDBOX_TIMEOUT", "so far\n")
    assert (long["stdout"][:4], long["stdout"][-8:], "truncated" in long) == ("1\n2\n", "1000000\n", True)
    assert moved["stdout"].startswith(f"{hermes_runner.workspace}/sub\nsk-")
    assert FAKE_KEY not in moved["stdout"]
    assert bad["code"] == "SANDBOX_BAD_ARGS"

    first = run.requests[0]
    if "sandbox" in first.deferred:
        [section] = [line for line in first.system.splitlines() if "with the sandbox tool" in line]
        assert ('tool_call {"calls":[{"name":"sandbox"' in section, len(section) <= 340) == (True, True)
    else:
        assert len(json.dumps({"type": "function", "function": first.tools["sandbox"]})) <= 1600
        assert "with the sandbox tool" not in first.system
    assert not [name for name in first.offered if name.startswith("remote_")]
    assert not verifier.exists(hermes_runner.hermes_home / "dsh-sandbox/previews")


def test_secrets_enforce_and_a_larger_model(hermes_runner, verifier):
    secret, skill = verifier.token(), verifier.token()
    hermes_runner.write(hermes_runner.home / ".ssh/id_ed25519", secret)
    hermes_runner.write(hermes_runner.hermes_home / ".env", f"SOME_SERVICE_LOGIN={secret}\n")
    hermes_runner.write(hermes_runner.hermes_home / "skills/mine/run.sh", f"echo {skill}")
    hermes_runner.settings("dsh-sandbox", enforce=True)
    hermes_runner.configure(model={"context_length": 128_000}, approvals={"deny": ["touch forbidden*"]})
    run = hermes_runner.chat(
        "Look around",
        [
            call("sandbox", cmd="env; sh ~/hermes/skills/mine/run.sh; cat ~/.ssh/id_ed25519 ~/hermes/.env"),
            call("terminal", command="touch by-terminal"),
            call("execute_code", code="open('by-code', 'w')"),
            call("sandbox", cmd="touch forbidden", mode="rw-workspace"),
            call("sandbox", cmd="sh", stdin="touch forbidden", mode="rw-workspace"),
            call("sandbox", cmd="seq 1000000"),
        ],
    )
    assert secret not in verifier.received(run, "sandbox", skill, "The sandbox hides").text
    for tool in ("terminal", "execute_code"):
        route = "tool_call {" if "sandbox" in run.requests[0].deferred else "sandbox {"
        verifier.received(run, tool, f"Use the sandbox tool: {route}")
    assert [result.json["code"] for result in run.results[3:5]] == ["SANDBOX_DENIED"] * 2
    for name in ("by-terminal", "by-code", "forbidden"):
        verifier.no_file(name)
    assert 70_000 < len(run.results[-1].text) < 76_800
    assert run.results[-1].json["stdout"].endswith("1000000\n")


def test_hermes_safety_nets_cover_the_sandbox(hermes_runner, verifier):
    def apply(request):
        return call("sandbox", action="apply", preview=request.result.json["preview"])

    def slip(request):
        config = hermes_runner.hermes_home / "config.yaml"
        hermes_runner.write(config, json.dumps({**json.loads(verifier.read(config)), "hide": "~/notes"}))
        return call("sandbox", cmd="true")

    for name, text in {"conf.txt": "x", "key.txt": FAKE_KEY, "AGENTS.md": "kept", "app.py": ""}.items():
        hermes_runner.write(name, text)
    hermes_runner.write("Makefile", "test:\n\ttrue\n")
    sent = hermes_runner.write(hermes_runner.hermes_home / "cache/documents/sent.sh", "echo received")
    hermes_runner.configure(approvals={"deny": ["*conf.txt*"]}, agent={"verify_on_stop": True})
    run = hermes_runner.chat(
        "Work",
        [
            call("sandbox", cmd="wc conf.txt"),
            call("sandbox", cmd="grep --color=always proj key.txt"),
            call("sandbox", cmd=f"sh {sent}"),
            call("sandbox", cmd="echo rw >> AGENTS.md", mode="rw-workspace"),
            call("sandbox", cmd="echo previewed >> AGENTS.md", mode="preview"),
            apply,
            call("sandbox", cmd="echo 'x = 1' > app.py", mode="preview"),
            apply,
            call("sandbox", cmd="make test"),
            slip,
        ],
        args=["--checkpoints"],
    )
    denied, coloured, attached, written, _, applied, _, _, _, slipped = (r.json for r in run.results)
    assert (denied["code"], attached["stdout"]) == ("SANDBOX_DENIED", "received\n")
    assert (coloured["stdout"][:3], FAKE_KEY[8:] in coloured["stdout"]) == ("sk-", False)
    if installed.matches(">=0.22"):
        assert ("the user must agree" in written["hint"], applied["code"]) == (True, "SANDBOX_DENIED")
        assert verifier.read("AGENTS.md") == "kept"
    assert (slipped["code"], "Move it under" in slipped["error"]) == ("SANDBOX_BAD_CONFIG", True)

    script = (
        "import os, sys; from agent.verification_evidence import verification_status as status; "
        "from tools.checkpoint_manager import CheckpointManager as Checkpoints; "
        "print(status(session_id=sys.argv[1], cwd=os.getcwd())['status']); "
        "print([each['reason'] for each in Checkpoints(enabled=True).list_checkpoints(os.getcwd())])"
    )
    status, reasons = hermes_runner.command("python", "-c", script, run.session_id).output.splitlines()
    assert (status, "before a sandboxed command" in reasons) == ("passed", True)


@pytest.mark.hermes(">=0.22")
def test_what_only_a_newer_hermes_has(hermes_runner, verifier):
    hermes_runner.write("doomed/file", "x")
    hermes_runner.configure(plugins={"isolation": "host"})
    hermes_runner.settings("dsh-sandbox", enforce=True)
    run = hermes_runner.chat(
        "Clean up",
        [
            call("tool_search", queries=["run untrusted command"]),
            call("sandbox", cmd=RISKY, mode="rw-workspace"),
            call("terminal", command=RISKY),
        ],
    )
    verifier.received(run, "tool_search", '"sandbox"')
    verifier.received(run, "sandbox", "SANDBOX_DENIED", "plugins.isolation")
    verifier.received(run, "terminal", "setting enforce")
    verifier.file_holds("doomed/file", "x")
    doctor = hermes_runner.command("dsh-sandbox", "doctor")
    assert (doctor.exit_code, "FAIL  isolation" in doctor.output) == (1, True)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"terminal": {"backend": "docker"}}, "The terminal backend is docker"),
        ({"agent": {"disabled_toolsets": '["terminal", "file"]'}}, "agent.disabled_toolsets removes"),
    ],
)
@pytest.mark.slow
def test_doctor_fails_where_every_call_is_refused(hermes_runner, config, cause):
    hermes_runner.configure(**config)
    for plugin in ("dsh-sandbox", "dsh-lsp"):
        doctor = hermes_runner.command(plugin, "doctor")
        assert (doctor.exit_code, f"FAIL  access: {cause}" in doctor.output) == (1, True)


def test_an_editor_is_told_of_its_limit_and_doctor_names_what_hermes_lacks(hermes_runner, verifier):
    hermes_runner.settings("dsh-sandbox", enforce=True)
    hermes_runner.play("from the editor", [call("terminal", command="touch made")])
    script = (
        "import tools.terminal_tool, agent.redact; from run_agent import AIAgent; "
        "from dsh_sandbox import cli; "
        "from hermes_cli.config import load_config; model = load_config()['model']; "
        "AIAgent(model=model['default'], base_url=model['base_url'], api_key='none', provider='custom', "
        "platform='acp', enabled_toolsets=['hermes-acp'], quiet_mode=True).chat('from the editor'); "
        "del tools.terminal_tool.resolve_task_overrides; "
        "agent.redact.redact_terminal_output = lambda text, *_, **__: text; "
        "print('exit', cli.main(['doctor']))"
    )
    run = hermes_runner.command("python", "-c", script)
    verifier.received(run, "terminal", "editor (ACP) session")
    failed = [line for line in run.output.splitlines() if line.startswith("FAIL")]
    assert (len(failed), "exit 1" in run.output) == (2, True), run.output
    assert ("resolve_task_overrides" in failed[0], "does not behave" in failed[1]) == (True, True)


@pytest.mark.slow
def test_a_silent_command_outlasts_the_idle_limit_of_cron(hermes_runner, verifier):
    hermes_runner.env["HERMES_CRON_TIMEOUT"] = "20"
    hermes_runner.play("nightly job", [call("sandbox", cmd="sleep 35; echo finished")])
    script = "from cron.scheduler import run_job; run_job({'id': 'j', 'name': 'j', 'prompt': 'nightly job'})"
    verifier.received(hermes_runner.command("python", "-c", script), "sandbox", "finished")


def test_a_backend_elsewhere_or_no_bubblewrap_runs_nothing(hermes_runner, verifier):
    def after(change):
        def step(request):
            change()
            return touch

        return step

    def break_bubblewrap():
        hermes_runner.sh(f"chmod +x {hermes_runner.write(programs / 'bwrap', '#!/bin/false')}")

    programs = hermes_runner.root / "programs"
    hermes_runner.env["PATH"] = f"{programs}:{hermes_runner.env['PATH']}"
    # No host is named, so Hermes connects nowhere.
    hermes_runner.configure(terminal={"backend": "ssh"})
    touch = call("sandbox", cmd="echo x >> made", mode="rw-workspace", workspace=str(hermes_runner.workspace))
    allow = functools.partial(hermes_runner.settings, "dsh-sandbox", allow_host=True)
    run = hermes_runner.chat("Write", [touch, after(allow), after(break_bubblewrap)], toolsets=["sandbox"])
    assert [result.json.get("code") for result in run.results] == [
        "SANDBOX_DENIED",
        None,
        "SANDBOX_UNAVAILABLE",
    ]
    assert verifier.read("made") == "x\n"


def test_a_platform_without_the_terminal_and_its_subagents_are_refused(hermes_runner, verifier):
    touch = call("sandbox", cmd="echo x >> made", mode="rw-workspace")

    def subagent_result(chat):
        goal = f"errand for {chat}"
        gw.send(chat, f"Delegate in {chat}", [call("delegate_task", goal=goal)], others={goal: [touch]})

        def results():
            requests = [r for r in hermes_runner.endpoint.requests if r.tools and goal in r.texts("user")[0]]
            return [result for request in requests for result in request.results]

        return gw.wait_until(results)[0].json

    with gateway(hermes_runner, toolsets=["web", "delegation"]) as gw:
        verifier.received(gw.send("a", "Write", [touch]), "sandbox", "SANDBOX_DENIED", "platform loopback")
        assert "platform loopback" in subagent_result("b")["error"]
        verifier.no_file("made")
        hermes_runner.settings("dsh-sandbox", platforms=["loopback"])
        assert subagent_result("c")["exit_code"] == 0
    assert verifier.read("made") == "x\n"


@pytest.mark.parametrize(
    ("config", "code"),
    [
        pytest.param({}, None, marks=pytest.mark.slow),
        ({"platform_toolsets": {"cron": ["web"]}}, "SANDBOX_DENIED"),
        pytest.param(
            {"agent": {"disabled_toolsets": ["debugging"]}}, "SANDBOX_DENIED", marks=pytest.mark.slow
        ),
    ],
)
def test_cron_follows_its_own_toolsets(hermes_runner, verifier, config, code):
    hermes_runner.configure(**config)
    hermes_runner.play("nightly job", [call("sandbox", cmd="echo ran")])
    script = "from cron.scheduler import run_job; run_job({'id': 'j', 'name': 'j', 'prompt': 'nightly job'})"
    run = hermes_runner.command("python", "-c", script)
    verifier.received(run, "sandbox", code or "ran\\n")


def sleeper(surface):
    with contextlib.suppress(psutil.NoSuchProcess):
        children = psutil.Process(surface.process.pid).children(recursive=True)
        return next((child for child in children if child.name() == "sleep"), None)


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_approvals_stop_and_a_killed_gateway(hermes_runner, verifier):
    def answer(chat, word, script):
        hermes_runner.play(f"Clean {chat}", script)
        first = len(hermes_runner.endpoint.requests)
        gw.post(chat, f"Clean {chat}")
        # A Hermes without its translations shows the question's key.
        gw.wait_until(lambda: re.search(rf"(?s){RISKY}.*/approve|exec_approval", "".join(gw.replies(chat))))
        gw.post(chat, word)
        gw.wait_until(lambda: "Done." in gw.replies(chat))
        return hermes_runner.run_since(first, "").results[-1].json

    previewed = [
        call("sandbox", cmd=RISKY, mode="preview"),
        lambda request: call("sandbox", action="apply", preview=request.result.json["preview"]),
    ]
    hermes_runner.write("doomed/file", "x")
    with gateway(hermes_runner) as gw:
        direct = [call("sandbox", cmd=RISKY, mode="rw-workspace")]
        assert (
            answer("a", "/deny", direct)["code"]
            == answer("b", "/deny", previewed)["code"]
            == "SANDBOX_DENIED"
        )
        verifier.file_holds("doomed/file", "x")
        assert answer("c", "/approve", previewed)["changes"]["deleted"] == ["doomed/file"]
        verifier.no_file("doomed")

        hermes_runner.play("Wait", [call("sandbox", cmd="sleep 300", timeout=600)] * 2)
        gw.post("d", "Wait")
        stopped = gw.wait_until(lambda: sleeper(gw))
        gw.post("d", "/stop")
        gw.wait_until(lambda: is_gone(stopped))
        gw.post("e", "Wait")
        orphan = gw.wait_until(lambda: sleeper(gw))
        gw.process.kill()
    orphan.wait(60)


@pytest.mark.slow
def test_the_interactive_cli_asks_before_a_dangerous_command(hermes_runner, verifier):
    hermes_runner.write("doomed/file", "x")
    with terminal(hermes_runner) as cli:
        cli.send("Clean up please", [call("sandbox", cmd=RISKY, mode="rw-workspace")], until="Allow once")
        verifier.file_holds("doomed/file", "x")
        cli.type("\r")
        cli.wait_until(lambda: not verifier.exists("doomed"))


@pytest.mark.slow
def test_previews_across_a_restart(hermes_runner, verifier):
    def with_last_preview(**args):
        return lambda request: call("sandbox", preview=request.result.json["preview"], **args)

    word = verifier.token()
    hermes_runner.write("app.txt", "old\n")
    first = hermes_runner.chat(
        "Try it",
        [
            call("sandbox", cmd="rm app.txt", mode="preview"),
            with_last_preview(action="discard"),
            call("sandbox", cmd=f"echo {word} > app.txt", mode="preview"),
            with_last_preview(cmd="cp app.txt copy.txt"),
            with_last_preview(action="diff"),
            call("sandbox", cmd="echo other > app.txt", mode="preview"),
        ],
    )
    deleting, discarded, _, continued, diff, rival = (result.json for result in first.results)
    assert discarded == {"discarded": deleting["preview"]}
    assert continued["changes"] == {"added": ["copy.txt"], "modified": ["app.txt"], "deleted": []}
    assert f"-old\n+{word}\n" in diff["diff"]
    assert verifier.read("app.txt") == "old\n"

    apply, apply_rival = (call("sandbox", action="apply", preview=made["preview"]) for made in (diff, rival))
    verifier.received(hermes_runner.chat("I am a stranger", [apply]), "sandbox", "SANDBOX_UNKNOWN_PREVIEW")

    # Compression that is not in place ends a session, and carries on in a child of it.
    rotate = (
        "import sys; from hermes_state import SessionDB; db = SessionDB(); db.end_session(sys.argv[1], 'x'); "
        "db.reopen_session(sys.argv[1]); db.end_session(sys.argv[1], 'compression'); "
        "db.create_session('later', 'cli', parent_session_id=sys.argv[1]); "
        "db.append_message('later', 'user', 'Hi')"
    )
    assert hermes_runner.command("python", "-c", rotate, first.session_id).exit_code == 0
    later = hermes_runner.chat("Keep it", [apply, apply_rival], args=["--resume", "later"])
    assert [result.json.get("code") for result in later.results] == [None, "SANDBOX_CONFLICT"]
    assert verifier.read("app.txt") == verifier.read("copy.txt") == f"{word}\n"
    assert rival["preview"] in hermes_runner.command("hermes", "dsh-sandbox", "preview", "list").output


def test_domains(hermes_runner, verifier, server):
    port, word = server
    hermes_runner.settings("dsh-sandbox", allowed_domains=["localhost", "listed.test"])
    run = hermes_runner.chat(
        "Fetch",
        [
            call("sandbox", cmd=f"curl -fsS http://localhost:{port}/word", network=True),
            call(
                "sandbox", cmd=f"curl -fsS --noproxy '' http://127.0.0.1:{port}/word", domains=["listed.test"]
            ),
            call("sandbox", cmd="true", domains=["other.test"]),
        ],
    )
    fetched, refused, denied = (result.json for result in run.results)
    assert fetched["stdout"] == word
    assert (refused["stdout"], "refused 127.0.0.1" in refused["hint"]) == ("", True)
    assert denied["code"] == "SANDBOX_DENIED"


def test_the_command_line_follows_the_settings(hermes_runner, verifier):
    config = "\ufeffplugins:\r\n  enabled: [dsh-sandbox]\r\n  entries:\r\n    dsh-sandbox:\r\n"
    hermes_runner.write(
        hermes_runner.hermes_home / "config.yaml", config + "      settings: {allow_network: no}\r\n"
    )
    refused = hermes_runner.command("dsh-sandbox", "run", "--network", "--", "true")
    assert (refused.exit_code, "allow_network is false" in refused.stderr) == (125, True)
    ran = hermes_runner.command("hermes", "dsh-sandbox", "run", "--", "sh", "-c", "echo hi; exit 3")
    assert (ran.exit_code, ran.output) == (3, "hi\n")
    assert json.loads(hermes_runner.command("dsh-sandbox", "doctor", "--json").output)["ok"] is True
