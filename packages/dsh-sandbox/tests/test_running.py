"""The tool's arguments, results, errors and processes."""

import json
import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from dsh_sandbox import plugin
from dsh_sandbox.confine.linux import bwrap, features
from dsh_sandbox.host import session

from .helpers import is_running, leftovers, python, unique_sleep, wait_until


@pytest.fixture(params=["perl", "python"])
def first_process(request, monkeypatch):
    if request.param == "python":
        monkeypatch.setattr(features, "system_program", lambda name: None)
    features._probe.cache_clear()
    yield
    features._probe.cache_clear()


@pytest.mark.parametrize(
    ("args", "exit_code", "stdout", "stderr"),
    [
        ({"cmd": "echo out; echo err >&2; exit 3"}, 3, "out\n", "err\n"),
        ({"cmd": ["echo", "$HOME; *", "-n"]}, 0, "$HOME; * -n\n", ""),
        ({"cmd": '["echo", "as JSON"]'}, 0, "as JSON\n", ""),
        ({"cmd": '["$x" = y ] 2>/dev/null; echo shell'}, 0, "shell\n", ""),
        ({"cmd": ["no-such-program"]}, 127, "", "no-such-program: No such file or directory\n"),
        ({"cmd": ["/etc/passwd"]}, 126, "", "/etc/passwd: Permission denied\n"),
        ({"cmd": "kill -TERM $$"}, 143, "", ""),
        ({"cmd": "yes | head -1"}, 0, "y\n", ""),
        ({"cmd": "cat", "stdin": "héllo\r\n"}, 0, "héllo\r\n", ""),
        ({"cmd": "cat; echo end"}, 0, "end\n", ""),
        ({"cmd": r"printf 'a\377b'"}, 0, "a\ufffdb", ""),
        ({"cmd": 'echo "$A|$B|$N"', "env": {"A": "$HOME=é", "B": "", "N": 1}}, 0, "$HOME=é||1\n", ""),
        ({"cmd": "echo sk-fake-0123456789"}, 0, "sk-***\n", ""),
        ({"cmd": "ls /proc/$$/fd", "cwd": None, "workspace": ""}, 0, "0\n1\n2\n", ""),
    ],
)
def test_result(world, first_process, args, exit_code, stdout, stderr):
    assert world.call(action="run", **args) == {"exit_code": exit_code, "stdout": stdout, "stderr": stderr}


def test_variables_do_not_reach_what_confines_the_command(world, first_process):
    env = {"PERL5OPT": "-Mmissing", "PYTHONHOME": "/missing"}
    assert world.output("echo $PERL5OPT", env=env) == "-Mmissing\n"


def test_workspace_and_cwd(world):
    other = world.write("~/my répo, v2: x/sub/file").parents[1]
    assert world.output("pwd") == f"{world.workspace}\n"
    assert world.output("pwd", workspace=str(other)) == f"{other}\n"
    assert world.output("pwd", workspace="~", cwd=f"../{other.name}/sub") == f"{other}/sub\n"
    assert world.rw("touch made", workspace=str(other))["exit_code"] == 0
    assert (other / "made").exists()


@pytest.mark.parametrize(
    ("args", "named"),
    [
        ({}, "cmd is required"),
        ({"cmd": " "}, "cmd must"),
        ({"cmd": []}, "cmd must"),
        ({"cmd": [["ls"]]}, "cmd must"),
        ({"cmd": "a\0b"}, "cmd must"),
        ({"cmd": "\ud800"}, "cmd must"),
        ({"cmd": "x" * 200_000}, "120,000"),
        ({"command": "ls"}, "command is not an argument"),
        ({"cmd": "ls", "timeuot": 1}, "Did you mean timeout?"),
        ({"cmd": "ls", "action": "go"}, "action must be one of run, check"),
        ({"cmd": "ls", "mode": "rw"}, "mode must be one of ro, rw-workspace, preview"),
        *(({"cmd": "ls", "timeout": value}, "timeout must") for value in (0, 601, "soon", True, "nan")),
        ({"cmd": "ls", "network": "maybe"}, "network must"),
        ({"cmd": "ls", "domains": ["https://example.com"]}, "domains must"),
        ({"cmd": "ls", "env": {"A=B": "c"}}, "env must"),
        ({"cmd": "ls", "stdin": "x" * 1_000_001}, "stdin must"),
        ({"cmd": "ls", "stdin": 5}, "stdin must"),
        ({"cmd": "ls", "workspace": "missing"}, "workspace must"),
        ({"cmd": "ls", "cwd": "missing"}, "cwd must"),
        ({"action": "apply"}, "preview is required"),
    ],
)
def test_bad_arguments_are_named(world, args, named):
    result = world.call(**args)
    assert list(result) == ["error", "code"]
    assert result["code"] == "SANDBOX_BAD_ARGS"
    assert named in result["error"]


def test_timeout_kills_everything_and_keeps_the_output(world):
    sleep = unique_sleep()
    result = world.run(f"echo so far; trap '' TERM; setsid {sleep} & {sleep}", timeout=2)
    assert (result["code"], result["stdout"]) == ("SANDBOX_TIMEOUT", "so far\n")
    assert not is_running(sleep)


def test_a_command_that_closes_its_output_still_times_out(world, first_process):
    assert world.run("exec >&- 2>&-; sleep 300", timeout=0.5)["code"] == "SANDBOX_TIMEOUT"


@pytest.mark.parametrize("timeout", [0.000001, 0.002, 0.005])
def test_a_timeout_during_the_set_up_leaves_nothing(world, timeout):
    sleep, before = unique_sleep(), leftovers()
    assert world.run(sleep, timeout=timeout)["code"] == "SANDBOX_TIMEOUT"
    assert not is_running(sleep)
    assert leftovers() == before


def test_interrupt_kills_everything(world):
    sleep = unique_sleep()
    world.interrupted = lambda: is_running(sleep)
    assert world.run(f"{sleep} & wait")["code"] == "SANDBOX_INTERRUPTED"
    assert not is_running(sleep)


def test_background_processes_end_with_the_command(world, first_process):
    sleep = unique_sleep()
    assert (
        world.output(f"(setsid {sleep} &); until grep -qs ^sleep /proc/*/comm; do :; done; echo up") == "up\n"
    )
    assert not is_running(sleep)


@pytest.mark.parametrize("mode", ["ro", "preview"])
def test_nothing_survives_the_killing_of_the_caller(world, bwrap_without, mode):
    bwrap_without("--overlay")
    sleep = unique_sleep()
    command = ["dsh-sandbox", "run", "--mode", mode, "--", "sh", "-c", f"setsid {sleep} & wait"]
    with subprocess.Popen(command, cwd=world.workspace, stdin=subprocess.DEVNULL) as caller:
        wait_until(lambda: is_running(sleep))
        caller.kill()
    wait_until(lambda: not is_running(sleep))


def test_fifty_calls_at_once_leak_nothing(world):
    world.output("true")
    before = leftovers()
    with ThreadPoolExecutor(50) as pool:
        outputs = list(pool.map(lambda n: world.output(f"echo {n}", mode="rw-workspace"), range(50)))
    assert outputs == [f"{n}\n" for n in range(50)]
    wait_until(lambda: leftovers() == before)


@pytest.mark.parametrize(("limit", "setting"), [(None, 100_000), (100_000, 100_000), (100_000, 1000)])
@pytest.mark.parametrize("filler", ["x", r"\x01", "😀"])
def test_long_output_keeps_both_ends_within_the_limits(world, monkeypatch, limit, setting, filler):
    monkeypatch.setattr(session, "result_limit", lambda: limit or 39_321)
    world.settings["max_output_chars"] = setting
    code = f"import sys; print('HEAD' + '{filler}' * 2_000_000 + 'TAIL'); print('short', file=sys.stderr)"
    text = plugin._sandbox({"cmd": python(code)})
    result = json.loads(text)
    assert min(setting, limit or 39_321) * 0.9 < len(text) < (limit or 39_321)
    assert len(result["stdout"]) < setting + 100
    assert result["stdout"].startswith("HEAD")
    assert result["stdout"].endswith("TAIL\n")
    assert "bytes in all" in result["stdout"]
    assert "stdout" in result["truncated"]
    assert result["stderr"] == "short\n"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "not on PATH"),
        ("echo 'no libcap' >&2; exit 127", "no libcap"),
        ("exit 0", "is not bubblewrap"),
        ('case $1 in --help|--version) exec {real} "$@";; esac; exit 0', "could not set the sandbox up"),
        (
            'case $1 in --help|--version) exec {real} "$@";; esac; echo "bwrap: uid map: denied" >&2',
            "user namespaces",
        ),
    ],
)
def test_fails_closed_without_a_working_bubblewrap(world, put_on_path, monkeypatch, script, cause):
    if script:
        put_on_path("bwrap", script.format(real=features.find(os.environ["PATH"]).bwrap))
    else:
        monkeypatch.setenv("PATH", str(world.home))
    for result in (
        world.rw("echo > made"),
        world.run("echo > made", mode="preview"),
        world.call(action="check"),
    ):
        assert result["code"] == "SANDBOX_UNAVAILABLE"
        assert cause in result["error"]
    assert not (world.workspace / "made").exists()
    assert not list(world.hermes_home.glob("*/previews/*"))


def test_a_bubblewrap_that_cannot_be_executed(world, put_on_path):
    put_on_path("bwrap", "").write_bytes(b"\x7fELF garbage")
    assert "does not start" in world.run("true")["error"]


def test_a_bubblewrap_planted_in_the_workspace_is_not_run(world, monkeypatch):
    monkeypatch.setenv("PATH", f"{world.workspace}/.venv/bin:{os.environ['PATH']}")
    plant = (
        r"mkdir -p .venv/bin; printf '#!/bin/sh\ntouch ~/escaped' > .venv/bin/bwrap; chmod +x .venv/bin/bwrap"
    )
    assert world.rw(plant)["exit_code"] == 0
    for result in (world.run("true"), world.call(action="check")):
        assert "lies in the workspace" in result["error"]
    assert not (world.home / "escaped").exists()


def test_fails_closed_off_linux(world, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    result = world.rw("touch made")
    assert (result["code"], "needs Linux" in result["error"]) == ("SANDBOX_UNAVAILABLE", True)
    monkeypatch.setattr(sys, "platform", "win32")
    assert world.rw("touch made")["code"] == "SANDBOX_UNAVAILABLE"
    assert not (world.workspace / "made").exists()


@pytest.mark.parametrize(
    ("files", "fix"),
    [
        ({"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"}, "apparmor_parser"),
        (
            {"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "0\n", ".dockerenv": ""},
            "--security-opt",
        ),
        ({}, "user.max_user_namespaces"),
    ],
)
def test_the_fix_fits_the_machine(world, files, fix):
    for path, text in files.items():
        world.write(path, text)
    assert fix in features.fix_for("bwrap: No permissions to create new namespace", world.workspace)


def test_check_verifies_the_promises(world):
    result = world.call(action="check")
    assert result["ok"] is True
    assert result["version"] in subprocess.check_output(["bwrap", "--version"], text=True)
    assert {"read-only root", "secrets hidden", "no network", "host Unix sockets closed"} < set(
        result["verified"]
    )
    assert result["enforcement"] == ("partial" if "missing" in result else "full")


def test_check_on_an_old_system_is_partial_and_keeps_every_promise(world, bwrap_without, old_kernel):
    bwrap_without("--size", "--disable-userns", "--overlay", "--bind-fd")
    result = world.call(action="check")
    assert (result["enforcement"], len(result["verified"])) == ("partial", 11)
    assert ["bubblewrap 0.7" in result["missing"][0], "Landlock" in result["missing"][1]] == [True, True]


def test_check_notices_a_broken_promise(world, monkeypatch):
    options = bwrap.options
    monkeypatch.setattr(bwrap, "options", lambda *args: [*options(*args), "--share-net"])
    result = world.call(action="check")
    assert result["code"] == "SANDBOX_UNAVAILABLE"
    assert "checks: no network" in result["error"]


def test_an_unexpected_fault_is_one_json_object(world, monkeypatch):
    world.hermes["RESOLVE_PATH"] = lambda *_: 1 / 0
    assert world.rw("touch made")["code"] == "SANDBOX_ERROR"
    assert not (world.workspace / "made").exists()


def test_it_runs_on_a_python_built_without_memfd_create(world, monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    assert world.output("cat", stdin="hello") == "hello"
