"""The remote tools inside a real Hermes, against a real sshd on loopback."""

import contextlib

import psutil
import pytest

from harness import call
from harness.sshd import running_sshd
from harness.surfaces import gateway

FAKE_KEY = "sk-proj-" + "Fake0123456789" * 3


@pytest.fixture
def app(hermes_runner, tmp_path):
    """A folder on the host `box`."""
    (folder := tmp_path / "far/app").mkdir(parents=True)
    with running_sshd(tmp_path / "sshd", [f"SetEnv HOME={folder.parent}"]) as sshd:
        box = {
            "host": f"{sshd.user}@127.0.0.1:{sshd.port}",
            "identity_file": str(sshd.identity_file),
            "known_hosts_file": str(sshd.known_hosts_file),
            "workdir": "~/app",
            "workdir_only": True,
            "allow_read": True,
            "allow_write": True,
        }
        hermes_runner.configure(remote_hosts={"hosts": {"box": box, "bad": {"host": "-x"}}})
        yield folder
        # The shared connection would wait for its next call.
        for session in psutil.Process(sshd.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                session.terminate()


def test_each_tool(hermes_runner, verifier, app):
    word = verifier.token()
    (app / "key.txt").write_text(f"{word}\n{FAKE_KEY}\n")
    hermes_runner.configure(approvals={"deny": ["touch forbidden*"]})
    run = hermes_runner.chat(
        "Work on the box",
        [
            call("remote_hosts_list"),
            call("remote_write_file", host="box", path="run.sh", content="cat key.txt; exit 255"),
            call(
                "remote_terminal",
                host="box",
                command="sh run.sh | grep --color=always -e proj -e $; exit 255",
            ),
            call("remote_read_file", host="box", path="key.txt"),
            call("remote_write_file", host="box", path="../escaped", content="x"),
            call("remote_terminal", host="box", command="touch forbidden"),
            call("remote_terminal", host="box", command="sleep 300", timeout=1),
            call("remote_terminal", host="elsewhere", command="true"),
        ],
    )
    listed, written, ran, read, *refused = (result.json for result in run.results)
    assert ([host["host"] for host in listed["hosts"]], list(listed["misconfigured"])) == (["box"], ["bad"])
    assert written == {"path": f"{app}/run.sh", "bytes": 21}
    assert (ran["exit_code"], read["total_lines"]) == (255, 2)
    for text in (ran["stdout"], read["content"]):
        assert text.startswith(f"{word}\nsk-")
        assert FAKE_KEY[8:] not in text
    codes = ["REMOTE_DENIED", "REMOTE_DENIED", "REMOTE_TIMEOUT", "REMOTE_UNKNOWN_HOST"]
    assert [result["code"] for result in refused] == codes
    assert sorted(path.name for path in app.parent.rglob("*")) == ["app", "key.txt", "run.sh"]


def on_box(tool, **arguments):
    return call(f"remote_{tool}", host="box", **arguments)


def copy(direction, local, remote, **more):
    return on_box("copy", direction=direction, local_path=local, remote_path=remote, **more)


def test_copy_patch_and_a_job_that_outlives_hermes(hermes_runner, verifier, app):
    word = verifier.token()
    script = f"key={FAKE_KEY}\nuntil [ -e go ]; do sleep 0.1; done\necho draft $key | tee result\n"
    hermes_runner.write("job.sh", script)
    hermes_runner.write(".env", f"TOKEN={word}")
    hermes_runner.configure(approvals={"deny": ["touch forbidden*"]})
    first = hermes_runner.chat(
        "Start the job",
        [
            copy("upload", ".", "."),
            on_box("patch", path="job.sh", old_string="draft", new_string="final"),
            on_box("terminal", command='read -r name; sh "$name"', stdin="job.sh\n", background=True),
            on_box("terminal", command="sleep 300", background=True),
            on_box("write_file", path="job.sh", content=script.replace(FAKE_KEY, "sk-pro...6789")),
            on_box("terminal", command="sh", stdin="true\ntouch forbidden"),
            copy("upload", str(hermes_runner.hermes_home / "config.yaml"), "config"),
            copy("download", str(hermes_runner.hermes_home / ".env"), "job.sh", overwrite=True),
        ],
    )
    sent, _, job, sleeper, *refused = (result.json for result in first.results)
    assert list(sent["left_out"]) == [".env"]
    assert [result["code"] for result in refused] == ["REMOTE_MASKED"] + ["REMOTE_DENIED"] * 3
    assert {path.name: path.read_text() for path in app.iterdir()} == {
        "job.sh": script.replace("draft", "final")
    }
    (app / "go").touch()
    second = hermes_runner.chat(
        "Fetch the result",
        [
            on_box("job", job=job["job"], wait=30),
            on_box("job", job=sleeper["job"], kill=True),
            copy("download", "got/", "result"),
        ],
    )
    ended, killed, _ = (result.json for result in second.results)
    assert (ended["exit_code"], ended["output"], killed["state"]) == (0, "final sk-pro...6789\n", "killed")
    verifier.file_holds(hermes_runner.workspace / "got/result", f"final {FAKE_KEY}")


@pytest.mark.hermes(">=0.22")
def test_a_copy_obeys_the_confined_terminal_and_its_hold(hermes_runner, app):
    hermes_runner.configure(terminal={"backend": "sandbox"})
    hermes_runner.settings("dsh-sandbox", hold=True)
    hermes_runner.write("prod.env", "made-up")
    (app / "result").write_text("42")
    run = hermes_runner.chat(
        "Copy",
        [
            call("terminal", command="echo held > code"),
            copy("upload", ".", "sent"),
            copy("download", "result", "result"),
            copy("download", "~/result", "result"),
            call("terminal", command="cat result"),
        ],
    )
    _, sent, _, outside, shown = (result.json for result in run.results)
    assert (list(sent["left_out"]), outside["code"], shown["output"]) == (["prod.env"], "REMOTE_DENIED", "42")
    assert {path.name: path.read_text() for path in (app / "sent").iterdir()} == {"code": "held\n"}
    assert [path.name for path in hermes_runner.workspace.iterdir()] == ["prod.env"]


def test_a_platform_without_the_terminal_is_refused(hermes_runner, verifier, app):
    touch = call("remote_terminal", host="box", command="touch made")
    with gateway(hermes_runner, toolsets=["web"]) as gw:
        verifier.received(gw.send("a", "Touch it", [touch]), "remote_terminal", "REMOTE_DENIED")
        assert not (app / "made").exists()
        hermes_runner.settings("dsh-sandbox", platforms=["loopback"])
        gw.send("b", "Touch it now", [touch])
    assert (app / "made").exists()
