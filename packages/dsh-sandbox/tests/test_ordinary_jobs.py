"""Ordinary jobs work unchanged, and a failure gets a hint only when the sandbox caused it."""

import socket

import pytest

from .helpers import python, repository
from .jobs import JOBS, Job


@pytest.mark.parametrize(
    "job", [pytest.param(job, id=job.name, marks=[pytest.mark.slow] * job.slow) for job in JOBS]
)
def test_job(world, job: Job):
    job.prepare(world.home, world.workspace)
    result = world.rw(job.command, timeout=300)
    assert (result["exit_code"], "hint" in result) == (0, False), result
    assert job.prints in result["stdout"]


@pytest.mark.parametrize(
    ("cmd", "args", "hint"),
    [
        ("touch made", {}, '"rw-workspace"'),
        (python("open('made', 'w')"), {}, '"rw-workspace"'),
        ("touch ~/made", {"mode": "rw-workspace"}, '"workspace"'),
        ("touch .git/hooks/pre-commit", {"mode": "rw-workspace"}, ".git/hooks read-only"),
        ("git config user.name Other", {"mode": "rw-workspace"}, ".git/config read-only"),
        ("cat ~/.ssh/key", {}, "expose"),
        ("cat .ssh/key", {"workspace": "~", "cwd": "~"}, "expose"),
        (python("import os; open(os.environ['HOME'] + '/hermes/my key')"), {}, "hermes/my key"),
        ("cat ~/../elsewhere", {}, "elsewhere"),
        # There is no route out of the sandbox's own network, whatever the host could reach.
        ("echo 'curl: (6) Could not resolve host: example.test' >&2; exit 6", {}, '"network": true'),
        (
            "echo 'OSError: [Errno 101] Network is unreachable'; exit 1",
            {"domains": ["a.test"]},
            "HTTPS_PROXY",
        ),
        ("unshare -U true", {}, "new namespaces"),
        (python("import os; os.rename('folder', 'other')"), {"mode": "preview"}, "Use mv"),
        ("exit 1", {}, None),
        ("cat missing ~/.missing /tmp/missing-file-of-a-test", {}, None),
        ("no-such-program", {}, None),
        (python("assert 1 == 2"), {}, None),
        ("echo 'old log: Read-only file system, MemoryError'", {}, None),
        ("echo 'Could not resolve host'; exit 1", {"network": True}, None),
        ("echo 'npm error ERESOLVE could not resolve'; exit 1", {}, None),
    ],
)
def test_hint(world, cmd, args, hint):
    repository(world.workspace)
    for name in ("~/.ssh/key", "~/hermes/my key", "~/../elsewhere", "folder/file"):
        world.write(name)
    result = world.run(cmd, **args)
    assert "exit_code" in result
    if hint:
        assert hint in result["hint"]
        assert "\n" not in result["hint"]
    else:
        assert "hint" not in result


def test_a_refused_connection_gets_a_hint_only_if_the_host_listens_there(world):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        curl = f"curl -sS http://127.0.0.1:{server.getsockname()[1]}/"
        assert "hint" not in world.run(curl)
        server.listen()
        assert '"network": true' in world.run(curl)["hint"]
        world.settings["allow_network"] = False
        assert "allow_network" in world.run(curl)["hint"]
