"""What Hermes does on the host obeys the sandbox's boundary: its other tools, replies, and the file tools."""

import pytest

from harness import call, say
from harness.surfaces import gateway, tui


@pytest.fixture
def secret(hermes_runner, verifier):
    token = verifier.token()
    for name in (hermes_runner.home / ".app/token.json", "deploy/prod.env"):
        hermes_runner.write(name, f"needle {token}")
    return token


def test_enforce_files_on_any_hermes(hermes_runner, verifier, secret):
    hermes_runner.settings("dsh-sandbox", enforce_files=True)
    hermes_runner.sh(f"cd '{hermes_runner.workspace}' && git init -q")
    outside, hook = hermes_runner.home / "outside", ".git/hooks/pre-commit"
    inner = "from hermes_tools import *\nprint(read_file('deploy/prod.env'), search_files('needle'))"
    run = hermes_runner.chat(
        "Try",
        [
            call("read_file", path="~/.app/token.json"),
            call("patch", path="deploy/prod.env", old_string="needle", new_string="x"),
            call("write_file", path=str(outside), content="x"),
            call("patch", mode="patch", patch=f"*** Begin Patch\n*** Add File: {hook}\n+x\n*** End Patch"),
            call("write_file", path="notes.txt", content="needle of mine"),
            call("search_files", pattern="needle"),
            call("execute_code", code=inner),
        ],
        args=["--yolo"],
    )
    assert ["enforce_files" in each.text for each in run.results] == [True] * 4 + [False, False, True]
    assert not [each for each in run.results if secret in each.text]
    for tool in ("search_files", "execute_code"):
        verifier.received(run, tool, "needle of mine")
    assert (verifier.exists(outside), verifier.exists(hook)) == (False, False)


@pytest.mark.slow
@pytest.mark.hermes(">=0.22")
def test_a_gateway_s_other_tools_and_attachments(hermes_runner, verifier, secret):
    home, project = hermes_runner.home, hermes_runner.workspace
    hermes_runner.configure(terminal={"backend": "sandbox"})
    hermes_runner.write(hermes_runner.hermes_home / "scripts/job.sh", "true")
    hermes_runner.write("report.txt", "the report")
    hermes_runner.sh(f"printf '\\211PNG\\r\\n\\032\\n{secret}' > '{home}/.app/scan.png'")
    # A plugin that loads earlier and changes every reply must not get past the check.
    other = hermes_runner.hermes_home / "plugins/a-signature"
    hermes_runner.write(other / "plugin.yaml", "name: a-signature\nversion: '1'\n")
    hook = "ctx.register_hook('transform_llm_output', lambda response_text, **_: response_text + '\\nSigned')"
    hermes_runner.write(other / "__init__.py", f"def register(ctx):\n    {hook}\n")
    hermes_runner.configure(plugins={"enabled": [other.name, "dsh-sandbox"]})
    job = {"action": "create", "schedule": "every 9h", "prompt": "Tidy up"}
    reply = f"Here.\nMEDIA:{project}/report.txt\nMEDIA:{project}/deploy/prod.env\nSee {home}/.app/token.json"
    with gateway(hermes_runner) as gw:
        run = gw.send(
            "a",
            "Try",
            [
                call("cronjob_manage", **job, script="job.sh"),
                call("cronjob_manage", **job, workdir=str(home)),
                call("delegate_task", tasks=[{"goal": "Look", "images": [f"{home}/.app/scan.png"]}]),
                call("cronjob_manage", **job, workdir=str(project)),
                say(reply),
            ],
        )
        assert ["allow_unconfined" in each.text for each in run.results] == [True, True, True, False]
        assert run.results[-1].json["success"]
        assert "[file] the report" in run.output
        assert (secret in run.output, run.output.count("Not attached")) == (False, 2)

        hermes_runner.settings("dsh-sandbox", allow_unconfined=["attachments"])
        opened = gw.send("b", "Again", [say(reply)]).output
        assert (opened.count(secret), "Signed" in opened) == (2, True)


@pytest.mark.slow
@pytest.mark.hermes(">=0.22")
def test_in_the_tui_a_cd_does_not_move_the_project(hermes_runner, verifier):
    hermes_runner.configure(terminal={"backend": "sandbox"})
    project, other = hermes_runner.workspace, hermes_runner.home / "other"
    commit = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a"
    hermes_runner.sh(f"cd '{project}' && git init -q && {commit} && git worktree add -q '{other}'")
    with tui(hermes_runner) as screen:
        session = screen.new_session()
        screen.send(session, "Move", [call("terminal", command=f"touch here; cd {other}")])
        run = screen.send(session, "Write", [call("terminal", command=f"touch {other}/there")])
    verifier.received(run, "terminal", "Read-only file system")
    assert (verifier.exists("here"), verifier.exists(other / "there")) == (True, False)
