"""The remote tools against a real sshd on loopback."""

import json
import os
import re
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dsh_sandbox import cli, plugin
from dsh_sandbox.host import hermes
from dsh_sandbox.remote import session
from dsh_sandbox.tool.remote import files
from harness.sshd import free_port, new_key, running_sshd

from .helpers import is_running, leftovers, unique_sleep, wait_until


def test_list_shows_what_is_permitted_and_no_ssh_detail(box):
    box.world.config["remote_hosts"]["hosts"] |= {
        "plain": "me@plain.example",
        "off": {"host": "off", "enabled": False},
        "bad": {"host": "bad", "identity_file": "secret-name"},
    }
    text = plugin._remote("remote_hosts_list", {})
    listed = json.loads(text)
    assert [(h["host"], h["read"], h["write"], h["roots"]) for h in listed["hosts"]] == [
        ("box", True, True, [str(box.root)]),
        ("plain", False, False, []),
    ]
    assert "bad is misconfigured (identity_file)" in listed["misconfigured"]["bad"]
    assert not re.search(
        r"secret-name|127\.0|example|known_hosts|off",
        text.replace(str(box.root), "").replace(box.root.name, ""),
    )
    assert box.run("true", host="bad")["code"] == "REMOTE_BAD_CONFIG"
    for alias in ("off", "127.0.0.1", "-oProxyCommand=x"):
        assert box.run("true", host=alias)["code"] == "REMOTE_UNKNOWN_HOST"


@pytest.mark.parametrize(
    ("command", "exit_code", "stdout", "stderr"),
    [
        ("echo out; echo err >&2; exit 3", 3, "out\n", "err\n"),
        ("echo 'Permission denied (publickey).' >&2; exit 255", 255, "", "Permission denied (publickey).\n"),
        ("shopt -q login_shell && printf %s \"it's é $#\" '\\n'", 0, "it's é 0\\n", ""),
        ("cat; test -t 1 || echo ${SSH_AUTH_SOCK-no agent} # comment", 0, "no agent\n", ""),
        (r"printf 'a\377 sk-fake-0123456789'", 0, "a\ufffd sk-***", ""),
        ("yes | head -1; sleep 1 & true", 0, "y\n", ""),
        ("kill -KILL 0", 137, "", ""),
    ],
)
def test_terminal_despite_banners_and_noisy_login_scripts(box, command, exit_code, stdout, stderr):
    for name in (".bashrc", ".bash_profile", ".bash_logout"):
        (box.home / name).write_text("printf 'noise {'; echo more >&2; cd /")
    assert box.run(command) == {"exit_code": exit_code, "stdout": stdout, "stderr": stderr}
    assert box.world.guarded == [(command, "ssh")]


def test_workdir(box):
    (box.root / "it's $(sub)").mkdir()
    assert box.run("pwd")["stdout"] == f"{box.root}\n"
    assert box.run("pwd", workdir="it's $(sub)")["stdout"] == f"{box.root}/it's $(sub)\n"
    assert box.run("pwd", workdir="missing")["code"] == "REMOTE_BAD_ARGS"
    box.entry["workdir_only"] = True
    assert box.run("pwd", workdir=".")["code"] == "REMOTE_DENIED"


def test_long_output_is_capped(box):
    result = box.run("seq 1000000")
    assert (result["stdout"][:4], result["stdout"][-8:], "truncated" in result) == (
        "1\n2\n",
        "1000000\n",
        True,
    )
    assert len(json.dumps(result, ensure_ascii=False)) < 39_321


def test_refusals_come_before_any_connection(box, monkeypatch):
    before = box.logins()
    box.world.rejected.add("risky")
    assert box.run("echo risky")["code"] == "REMOTE_DENIED"
    assert "200,000" in box.write("big", "x" * 200_001)["error"]
    for bad in (
        box.run(""),
        box.run("ls", timeout=0),
        box.read("a", offset=0),
        box.run("ls", port=1),
        box.write("a", 5),
    ):
        assert bad["code"] == "REMOTE_BAD_ARGS"
    box.entry["allowed_roots"] = []
    assert "allowed_roots or workdir_only" in box.read("a")["error"]
    box.entry.update(allow_read=False, allow_write=False, workdir_only=True)
    assert ["allow_read" in box.read("a")["error"], "allow_write" in box.write("a", "")["error"]] == [
        True,
        True,
    ]
    del box.world.hermes["COMMAND_GUARD"]
    assert box.run("true")["code"] == "REMOTE_DENIED"
    box.world.hermes["SESSION_VARIABLE"] = lambda *_: "webhook"
    assert json.loads(plugin._remote("remote_hosts_list", {}))["code"] == "REMOTE_DENIED"
    box.world.settings["platforms"] = 5
    assert box.run("true")["code"] == "REMOTE_BAD_CONFIG"
    assert box.logins() == before


@pytest.mark.parametrize("how", ["timeout", "command_timeout", "interrupt", "connection"])
def test_stopping_kills_the_remote_process_group(box, how):
    sleep = unique_sleep()
    box.run("true")
    if how == "command_timeout":
        box.entry["command_timeout"] = 3
    with ThreadPoolExecutor() as pool:
        command = f"echo so far; trap '' TERM HUP; {sleep} & timeout 99 {sleep}"
        running = pool.submit(box.run, command, timeout=3 if how == "timeout" else 600)
        wait_until(lambda: is_running(sleep))
        box.world.interrupted = lambda: how == "interrupt"
        if how == "connection":
            os.kill(box.masters()[0], signal.SIGKILL)
    codes = {"interrupt": "REMOTE_INTERRUPTED", "connection": "REMOTE_DISCONNECTED"}
    assert running.result()["code"] == codes.get(how, "REMOTE_TIMEOUT")
    assert how in codes or running.result()["stdout"] == "so far\n"
    assert how != "command_timeout" or "can't exceed this host's 3 s" in running.result()["hint"]
    wait_until(lambda: not is_running(sleep))


def test_connections_are_reused_and_recover(box):
    before = box.logins()
    assert box.run("true")["exit_code"] == 0
    clean = leftovers()
    with ThreadPoolExecutor(5) as pool:
        assert [r["stdout"] for r in pool.map(box.run, [f"printf {n}" for n in range(10)])] == list(
            "0123456789"
        )
    assert box.logins() == before + 1
    os.kill(box.masters()[0], signal.SIGKILL)
    assert [box.run("echo back")["stdout"] for _ in range(2)] == ["back\n"] * 2
    assert box.logins() == before + 2
    wait_until(lambda: leftovers() == clean)


def test_twenty_calls_at_once_share_one_new_connection(box):
    before = box.logins()
    # They overlap, and sshd allows ten sessions on a connection.
    with ThreadPoolExecutor(20) as pool:
        results = list(pool.map(box.run, [f"sleep 0.3; printf {n}" for n in range(20)]))
    assert [result.get("stdout", result) for result in results] == list(map(str, range(20)))
    assert box.logins() == before + 1


def test_a_call_does_not_wait_for_ever_behind_long_ones(box, monkeypatch):
    monkeypatch.setattr(session, "_PATIENCE_SECONDS", 0.2)
    with running_sshd(box.world.home / "one", [f"SetEnv HOME={box.home}", "MaxSessions 1"]) as one:
        box.entry.update(
            port=one.port, identity_file=str(one.identity_file), known_hosts_file=str(one.known_hosts_file)
        )
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(box.run, "touch began; until [ -e go ]; do sleep 0.05; done", timeout=30)
            wait_until((box.root / "began").exists)
            assert (box.run("touch go")["exit_code"], waiting.result()["exit_code"]) == (0, 0)


@pytest.mark.parametrize("hops", [0, 1])
def test_ssh_config_neither_forwards_variables_nor_breaks_the_session(box, put_on_path, monkeypatch, hops):
    lines = ("SendEnv *", "StdinNull yes", "SessionType none", "ForkAfterAuthentication yes")
    config = box.world.write("~/ssh_config", "\n".join(lines))
    put_on_path("ssh", f'exec {shutil.which("ssh")} -F {config} "$@"')
    monkeypatch.setenv("FAKE_API_KEY", "made-up")
    box.entry["proxy_jump"] = [f"{box.sshd.user}@127.0.0.1:{box.sshd.port}"] * hops
    for _ in range(2):
        assert box.run("echo ${FAKE_API_KEY-none} ${HERMES_HOME-none}")["stdout"] == "none none\n"


def test_what_a_command_leaves_running_can_go_on_printing(box):
    (box.root / "job.sh").write_text("until [ -e go ]; do sleep 0.02; done; seq 100000 && touch done")
    assert box.run("nohup sh job.sh &")["exit_code"] == 0
    os.kill(box.masters()[0], signal.SIGKILL)
    (box.root / "go").touch()
    wait_until((box.root / "done").exists)


def test_a_program_that_only_an_interactive_shell_finds_gets_a_hint_that_works(box):
    (box.root / "mytool").write_text("#!/bin/sh\necho found")
    (box.root / "mytool").chmod(0o755)
    (box.home / ".bashrc").write_text(f'case $- in *i*) ;; *) return;; esac\nPATH="{box.root}:$PATH"')
    (box.home / ".bash_profile").write_text(". ~/.bashrc")
    result = box.run("mytool")
    assert (result["exit_code"], "`bash -ic`" in result["hint"]) == (127, True)
    assert box.run("bash -ic mytool")["stdout"] == "found\n"


def test_a_stuck_shared_connection_is_dropped(box):
    box.run("true")
    [master] = box.masters()
    os.kill(master, signal.SIGSTOP)
    try:
        assert "nothing ran" in box.run("touch made", timeout=0.5)["error"]
        assert box.run("ls") == {"exit_code": 0, "stdout": "", "stderr": ""}
    finally:
        os.kill(master, signal.SIGKILL)


def test_a_control_folder_that_others_can_enter_is_not_used(box):
    box.control.chmod(0o755)
    assert (box.run("true")["exit_code"], os.listdir(box.control)) == (0, [])


def test_faults_are_told_apart(box, tmp_path):
    def code(**changes):
        box.world.config["remote_hosts"]["hosts"]["box"] = box.entry | changes
        result = box.run("true", timeout=changes.get("command_timeout"))
        assert str(tmp_path) not in json.dumps(result)
        return result.get("code")

    other_key, known = new_key(tmp_path / "other"), tmp_path / "known"
    assert code() is None
    assert code(identity_file=str(other_key)) == "REMOTE_AUTH"
    assert code(known_hosts_file=str(known)) == "REMOTE_HOST_KEY"
    assert code(known_hosts_file=str(known), strict_host_key_checking=False) is None
    changed = tmp_path / "changed"
    changed.write_text(f"[127.0.0.1]:{box.sshd.port} {Path(f'{other_key}.pub').read_text()}")
    assert code(known_hosts_file=str(changed), strict_host_key_checking=False) == "REMOTE_HOST_KEY"
    assert code(port=free_port()) == "REMOTE_UNREACHABLE"
    with socket.create_server(("127.0.0.1", 0)) as mute:
        assert code(port=mute.getsockname()[1], connect_timeout=1) == "REMOTE_UNREACHABLE"
        assert code(port=mute.getsockname()[1], command_timeout=1) == "REMOTE_TIMEOUT"


def test_missing_programs(box, monkeypatch):
    (box.home / ".bash_profile").write_text("exit 0")
    assert "profile ends it" in box.run("true")["error"]
    with running_sshd(box.world.home / "bare", ["SetEnv PATH=/nowhere"]) as bare:
        box.entry.update(
            port=bare.port, identity_file=str(bare.identity_file), known_hosts_file=str(bare.known_hosts_file)
        )
        assert "Install Python" in box.run("true")["error"]
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "/nowhere")
        assert box.run("true")["code"] == "REMOTE_UNAVAILABLE"


@pytest.mark.parametrize(
    "shell", ["dash", *(pytest.param(name, marks=pytest.mark.slow) for name in ("tcsh", "fish"))]
)
def test_a_login_shell_that_is_not_bash(box, shell):
    assert shutil.which(shell), f"{shell} is not installed; tools/test --all installs it"
    config = [f"SetEnv HOME={box.home}", f'ForceCommand exec {shell} -c "$SSH_ORIGINAL_COMMAND"']
    with running_sshd(box.world.home / "other", config) as other:
        box.entry.update(
            port=other.port,
            identity_file=str(other.identity_file),
            known_hosts_file=str(other.known_hosts_file),
        )
        assert box.run("[[ a ]] && echo 'bash!'\necho \"$((1 + 1))\"")["stdout"] == "bash!\n2\n"


@pytest.mark.parametrize("hops", [1, 2])
def test_proxy_jump(box, hops):
    before = box.logins()
    box.entry["proxy_jump"] = ",".join([f"{box.sshd.user}@127.0.0.1:{box.sshd.port}"] * hops)
    assert [box.run("echo through")["stdout"] for _ in range(2)] == ["through\n"] * 2
    assert box.logins() == before + hops + 1
    box.entry["port"] = free_port()
    assert box.run("true")["code"] == "REMOTE_UNREACHABLE"


def test_an_alias_from_ssh_config_and_ipv6(box, put_on_path):
    # ssh finds ~/.ssh through the password file, whatever HOME says.
    config = box.world.write("~/ssh_config", f"Host nickname\nHostName 127.0.0.1\nPort {box.sshd.port}\n")
    put_on_path("ssh", f'exec {shutil.which("ssh")} -F {config} "$@"')
    assert box.run("true")["exit_code"] == 0
    box.entry.update(
        host="::ffff:127.0.0.1", known_hosts_file=str(box.world.home / "new"), strict_host_key_checking=False
    )
    assert box.run("true")["exit_code"] == 0
    box.entry.update(host="nickname", port=None)
    assert box.run("true")["exit_code"] == 0


@pytest.mark.parametrize(
    "content", ["", "\ufeffé\r\n'$(touch x)'", "😀" * 200_000], ids=["empty", "odd", "largest"]
)
def test_write(box, content):
    name = "new/it's $(a) `b`\n-é"
    assert box.write(name, content) == {"path": f"{box.root}/{name}", "bytes": len(content.encode())}
    assert (box.root / name).read_bytes() == content.encode()
    assert os.listdir(box.root / "new") == [name[4:]]


def test_write_replaces_atomically_and_keeps_the_mode(box):
    script = box.root / "run.sh"
    script.write_text("old")
    script.chmod(0o751)
    (box.root / "link").symlink_to("run.sh")
    with script.open() as reader:
        box.write("link", "new")
        assert reader.read() == "old"
    assert (script.read_text(), script.stat().st_mode & 0o777, (box.root / "link").is_symlink()) == (
        "new",
        0o751,
        True,
    )


def test_a_connection_lost_in_mid_write_leaves_the_old_file(box):
    (box.root / "file").write_text("old")
    with box.cut_off(50_000):
        assert box.write("file", "x" * 100_000)["code"] == "REMOTE_DISCONNECTED"
    assert {path.name: path.read_text() for path in box.root.iterdir()} == {"file": "old"}


def test_read_by_lines(box):
    (box.root / "file").write_bytes(b"\xef\xbb\xbfone\r\ntwo\x0c\xff\nsk-fake-0123456789")
    exact = {"path": f"{box.root}/file", "total_lines": 3}
    page = exact | {"warning": files._INEXACT}
    assert box.read("file") == page | {"content": "\ufeffone\r\ntwo\x0c\ufffd\nsk-***"}
    assert box.read("file", offset=2, limit=1) == page | {"next_offset": 3, "content": "two\x0c\ufffd\n"}
    assert box.read("file", offset=9) == exact | {"content": ""}


def test_paging_through_a_large_file_loses_nothing(box):
    text = "".join(f'{number} "{"é" * 90}"\n' for number in range(1500))
    (box.root / "file").write_text(text + "x" * 500_000 + "\nlast")
    pages = [box.read("file", limit=10_000)]
    while "next_offset" in pages[-1]:
        pages.append(box.read("file", offset=pages[-1]["next_offset"], limit=10_000))
    assert "".join(page["content"] for page in pages[:-2]) == text
    assert ("Line 1501 is too long" in pages[-2]["truncated"], pages[-1]["content"]) == (True, "last")
    assert max(len(json.dumps(page, ensure_ascii=False)) for page in pages) < 39_321


def test_files_that_cannot_be_read(box):
    (box.root / "blob").write_bytes(b"\0")
    (box.root / "folder").mkdir()
    os.mkfifo(box.root / "pipe")
    assert {box.read(name)["code"] for name in ("blob", "folder", "pipe", "missing")} == {"REMOTE_FILE"}
    assert box.write("folder", "")["code"] == "REMOTE_FILE"


@pytest.mark.parametrize("confinement", [{}, {"workdir_only": True, "allowed_roots": ["/tmp", "/var"]}])
def test_paths_are_checked_on_the_host_after_resolving(box, confinement):
    box.entry.update(confinement)
    outside = Path(f"{box.root}2")
    outside.mkdir()
    (outside / "file").write_text("kept")
    (box.root / "folder").symlink_to(outside)
    (box.root / "dangling").symlink_to(outside / "new")
    for path in (
        outside / "file",
        f"../{outside.name}/file",
        "folder/file",
        "dangling",
        "no/../folder/new",
        "~/file",
    ):
        assert box.read(path)["code"] == box.write(path, "x")["code"] == "REMOTE_DENIED"
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"file": "kept"}
    assert box.write(f"~/{box.root.name}/a/../inside", "x")["path"] == f"{box.root}/inside"


def test_doctor_checks_each_host(box, monkeypatch, capsys):
    box.world.config["remote_hosts"]["hosts"] |= {"down": box.entry | {"port": free_port()}, "bad": "-x"}
    monkeypatch.setattr(hermes, "checks", lambda plugin: ())
    assert cli.main(["doctor", "--json"]) == 1
    checks = {check["name"]: check for check in json.loads(capsys.readouterr().out)["checks"]}
    assert [checks[f"host {alias}"]["ok"] for alias in ("box", "down", "bad")] == [True, False, False]
    assert "Connection refused" in checks["host down"]["detail"]
