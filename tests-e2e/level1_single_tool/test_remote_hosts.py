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


def test_a_platform_without_the_terminal_is_refused(hermes_runner, verifier, app):
    touch = call("remote_terminal", host="box", command="touch made")
    with gateway(hermes_runner, toolsets=["web"]) as gw:
        verifier.received(gw.send("a", "Touch it", [touch]), "remote_terminal", "REMOTE_DENIED")
        assert not (app / "made").exists()
        hermes_runner.settings("dsh-sandbox", platforms=["loopback"])
        gw.send("b", "Touch it now", [touch])
    assert (app / "made").exists()
