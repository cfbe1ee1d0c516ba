"""Ordinary jobs work unchanged, and a failure gets a hint only when the sandbox caused it."""

import os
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
        ("git config user.name Other", {"mode": "preview"}, ".git/config read-only"),
        ("touch made; true", {}, '"rw-workspace"'),
        *(
            (cmd, {}, "not bash")
            for cmd in ("false &> /tmp/log", "source x", "mkdir /tmp/{a,b}", "[[ a ]]", "a=(1)")
        ),
        ("echo '{a,b} &>' \"{1..2}\" ${HOME} {}; cat <<E\n{a,b}\nE", {}, None),
        (["bash", "-c", "true &> /tmp/{a}"], {}, None),
        ("echo 'int main() {}' | gcc -fsanitize=address -xc - -o /tmp/a && /tmp/a", {}, "max_memory_mb to 0"),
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
        # As py-spy says it.
        (
            r"printf 'Error: Failed to suspend process\n\nCaused by:\n    0: EPERM: Oper' >&2; exit 1",
            {},
            "ebugger",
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


@pytest.mark.slow
def test_chromium_gets_a_hint_that_works(world):
    browse = "chromium --headless --dump-dom 'data:text/html,<p>shown'"
    assert "--no-sandbox" in world.run(browse)["hint"]
    assert "<p>shown" in world.output(f"{browse} --no-sandbox")


def test_the_leak_check_gets_a_hint_that_works(world):
    world.settings["max_memory_mb"] = 0
    build = "echo 'int main() {}' | gcc -fsanitize=address -xc - -o /tmp/a && /tmp/a"
    assert "ASAN_OPTIONS=detect_leaks=0" in world.run(build)["hint"]
    world.output(build, env={"ASAN_OPTIONS": "detect_leaks=0"})


def test_a_project_of_another_group_or_user_has_its_cause_named(world):
    file = world.write("folder/file")
    if os.getuid() == 0:
        os.chown(file, 12345, 0)
        assert "folder/file belongs to another user" in world.rw("echo x >> folder/file")["hint"]
    # Only root, or a member of a second group, can set this up.
    for group in [12345] if os.getuid() == 0 else sorted(set(os.getgroups()) - {os.getgid()})[:1]:
        os.chown(file, os.getuid(), group)
        assert "chgrp" in world.run("echo x >> folder/file", mode="preview")["hint"]
