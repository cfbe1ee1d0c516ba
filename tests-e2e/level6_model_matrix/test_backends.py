"""Where Hermes runs. SSH is tested for real on loopback; of Docker, all that needs no engine."""

import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from harness import HermesRunner, Verifier, call
from harness.backends import BackendError, Docker, Ssh
from harness.sshd import running_sshd

CASES = "tests-e2e/level1_single_tool/test_cases_hermes_tools.py"


@pytest.fixture
def docker_stand_in(tmp_path):
    """A folder with a `docker` that notes its arguments and runs the container's command in place."""
    program = tmp_path / "bin/docker"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nprintf "%s|" "$@" > {tmp_path}/docker-arguments\nshift 4\nexec "$@"\n')
    program.chmod(0o755)
    return program.parent


@pytest.fixture
def ssh(tmp_path, docker_stand_in):
    with running_sshd(tmp_path / "sshd", [f"SetEnv PATH={docker_stand_in}:/usr/bin:/bin"]) as sshd:
        options = ["-F", "none", "-p", str(sshd.port), "-i", str(sshd.identity_file)]
        yield sshd, (*options, f"-oUserKnownHostsFile={sshd.known_hosts_file}")


@pytest.mark.slow
def test_cases_run_and_are_verified_over_ssh(run_suite, ssh, tmp_path):
    sshd, options = ssh
    root = tmp_path / "it's writable"
    done = run_suite(
        CASES,
        "-k",
        "whoami or web_search",
        HERMES_BACKEND="baremetal-ssh",
        HERMES_SSH_HOST=f"{sshd.user}@127.0.0.1",
        HERMES_SSH_OPTIONS=shlex.join(options),
        HERMES_BIN=str(Path(sys.executable).parent),
        HERMES_WRITE_SAFE_ROOT=str(root),
    )
    assert done.exit_code == 0, done.output
    assert [run["passed"] for run in done.report["runs"]] == [True, True]
    assert "Accepted publickey" in sshd.log_file.read_text()
    assert list(root.iterdir()) == []


@pytest.mark.slow
def test_the_old_suites_settings_lead_to_docker_over_ssh(run_suite, ssh, docker_stand_in, tmp_path):
    sshd, _ = ssh
    done = run_suite(
        CASES,
        "-k",
        "whoami",
        HERMES_SSH_HOST=f"{sshd.user}@127.0.0.1",
        HERMES_SSH_PORT=str(sshd.port),
        HERMES_SSH_KEY_PATH=str(sshd.identity_file),
        HERMES_SSH_OPTIONS=f"-F none -oUserKnownHostsFile={sshd.known_hosts_file}",
        HERMES_CONTAINER_NAME="box",
        HERMES_DOCKER_BIN=str((docker_stand_in / "docker").rename(tmp_path / "podman")),
        HERMES_BINARY=str(Path(sys.executable).with_name("hermes")),
    )
    assert [run["passed"] for run in done.report["runs"]] == [True], done.output
    assert (tmp_path / "docker-arguments").read_text() == "exec|-i|--|box|sh|-s|"


def test_docker_exec_over_ssh_and_a_cut_off_ends_the_command_there(ssh, tmp_path):
    backend = Ssh("127.0.0.1", ssh[1], Docker("my hermes; true"))
    with HermesRunner(backend) as runner:
        runner.write("a b.txt", "it's $HOME")
        assert Verifier(runner).read("a b.txt") == "it's $HOME"
        run = runner.command("sh", "-c", "echo $$; exec sleep 600", timeout=5)
    assert run.timed_out
    assert not Path("/proc", run.output.strip()).exists()
    assert (tmp_path / "docker-arguments").read_text() == "exec|-i|--|my hermes; true|sh|-s|"


def test_an_unreachable_backend_says_why(ssh):
    with pytest.raises(BackendError, match="Host key verification failed"):
        HermesRunner(Ssh("127.0.0.1", (*ssh[1][:-1], "-oUserKnownHostsFile=/dev/null")))


def test_hermes_reaches_no_host_but_the_harness(hermes_runner):
    with socket.create_server(("127.0.0.2", 0)) as elsewhere:
        url = f"http://127.0.0.2:{elsewhere.getsockname()[1]}/"
        fetch = call("terminal", command=f"curl -s -m 20 -o /dev/null -w '%{{http_code}}' {url}")
        run = hermes_runner.chat("Fetch it.", [fetch], toolsets=["terminal"])
    assert run.results[0].json["output"] == "403"
    assert url in hermes_runner.endpoint.refused_hosts


@pytest.mark.slow
def test_the_compose_file_is_valid_and_shares_the_hosts_loopback(parts, pytestconfig):
    command = [parts / "lint/bin/docker-compose", "-f", "tests-e2e/docker/compose.yaml", "config"]
    resolved = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, check=True)
    assert "network_mode: host" in resolved.stdout
    assert f"context: {pytestconfig.rootpath}" in resolved.stdout
