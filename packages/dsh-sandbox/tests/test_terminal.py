"""The confined terminal: what lasts, what ends, and what the model is told."""

import gc
import json
import os
import random
import shlex
import signal
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from contextvars import copy_context
from pathlib import Path

import pytest

from dsh_sandbox import plugin
from dsh_sandbox.host.provider import Order
from dsh_sandbox.terminal import confinement, door, sessions
from dsh_sandbox.tool import enforce, terminal

from .helpers import is_running, leftovers, repository, unique_sleep, wait_until

SERVE = "python -m http.server 8123 --bind 127.0.0.1"


@pytest.fixture(autouse=True)
def _confined(world):
    world.confine()


def test_the_directory_variables_tmp_and_loopback_last(world):
    world.write("web app/page.txt", "served")
    world.sh(f"cd 'web app'; export A=$'x\\ny é' B=1; unset PAGER; echo kept > /tmp/note; {SERVE} &")
    world.sh("unset B; trap 'echo mine' EXIT; [[ -n $BASH_VERSION ]] && export C={1,2}")
    assert world.terminal("export D=4; exit 3")["exit_code"] == 3
    fetch = "curl -s --retry 50 --retry-connrefused --retry-delay 1 localhost:8123/page.txt"
    said = world.sh(f'echo "$PWD|$A|${{B-none}}|$C|$D|${{PAGER-none}}"; cat /tmp/note; {fetch}')
    assert said == f"{world.workspace}/web app|x\ny é|none|2|4|none\nkept\nserved"


def test_another_conversation_sees_none_of_it(world):
    world.sh(f"export A=1; echo mine > /tmp/note; {(job := unique_sleep())} &")
    assert world.sh(f"echo ${{A-none}}; ls /tmp/note; pgrep -f '{job}'; true", session="other").split(
        "\n"
    ) == [
        "none",
        "ls: cannot access '/tmp/note': No such file or directory",
    ]


def test_an_ended_sandbox_is_let_go_and_the_conversation_goes_on(world):
    world.sh("export A=1")
    [session] = sessions.everyone()
    ended = weakref.ref(session._confinement)
    session.close("its conversation was closed")
    wait_until(lambda: gc.collect() >= 0 and ended() is None)
    result = world.terminal("echo $A")
    assert result["output"].startswith("1")
    assert "its conversation was closed" in json.dumps(result)


def test_a_subagent_and_the_sandbox_tool_share_it(world):
    plugin.tool_calls._on_subagent(parent_session_id="chat", child_session_id="child")
    world.sh("export A=1; echo shared > /tmp/note")
    assert world.sh("echo $A; cat /tmp/note", session="child") == "1\nshared"
    assert world.output("echo $A; ls /tmp/note 2>&-; true") == "\n"
    result = plugin._sandbox({"cmd": "echo $A; cat /tmp/note", "session": True}, session_id="chat")
    assert '"stdout":"1\\nshared\\n"' in result


def test_a_workdir_holds_for_one_command_and_a_lost_folder_runs_nothing(world):
    world.write("sub/file")
    assert world.sh("pwd", workdir="sub") == f"{world.workspace}/sub"
    assert world.sh("pwd; mkdir gone; cd gone; rmdir ../gone") == str(world.workspace)
    refused = world.terminal("touch made")
    assert (refused["exit_code"], "did not run" in refused["output"]) == (126, True)
    assert (world.sh("pwd"), (world.workspace / "made").exists()) == (str(world.workspace), False)


def test_a_script_of_any_length_is_text_and_in_no_process_list(world):
    text = "x'\"$(false)`é\\" * 50_000
    assert world.sh(f"cat > big <<'END'\n{text}\nEND\npgrep -f 'cat > big' || echo unseen") == "unseen"
    assert (world.workspace / "big").read_text() == f"{text}\n"


def test_a_timeout_or_a_stop_ends_all_of_a_command_and_no_other_job(world):
    other, hidden = unique_sleep(), unique_sleep()
    world.sh(f"{other} &")
    escaping = f"(setsid nohup {hidden} >/dev/null 2>&1 &); echo started; trap '' TERM; sleep 99"
    result = world.terminal(escaping, timeout=1)
    assert (result["timed_out"], result["output"], is_running(hidden)) == (True, "started\n", False)
    world.interrupted = lambda: is_running(hidden)
    assert (world.terminal(escaping)["interrupted"], is_running(hidden), is_running(other)) == (
        True,
        False,
        True,
    )


def test_killing_a_jobs_wrapper_ends_the_whole_job(world):
    job, daemon = unique_sleep(), unique_sleep()
    pid = world.sh(f"true && ( nohup bash -c '(setsid {daemon} &); {job}' >/tmp/log 2>&1; true ) & echo $!")
    wait_until(lambda: is_running(job) and is_running(daemon))
    world.sh(f"kill {pid}", tool="process_manage")
    wait_until(lambda: not is_running(job) and not is_running(daemon))


def test_a_keeper_takes_the_next_command_unless_it_has_a_job_or_has_gone(world):
    def is_gone(pid):
        first_pid = sessions.everyone()[0]._confinement.sandbox._process.first_pid
        return not os.path.exists(f"/proc/{first_pid}/root/proc/{pid}")

    free = wait_until(lambda: (pid := world.sh("echo $PPID")) == world.sh("echo $PPID") and pid)
    wait_until(lambda: is_gone(free))
    with_a_job = world.sh(f"{(job := unique_sleep())} & echo $PPID")
    assert world.sh("echo $PPID") != with_a_job
    assert world.terminal("sleep 99", timeout=0.1)["timed_out"]
    assert world.terminal("kill -9 $PPID")["exit_code"] == 137
    wait_until(lambda: is_running(job))
    assert world.sh("ls /proc/self/fd").split() == ["0", "1", "2", "3", "61"]


def test_a_job_that_prints_outlives_its_command(world):
    world.sh("(while [ ! -e go ]; do sleep 0.05; done; seq 100000; touch done) &")
    world.write("go")
    wait_until((world.workspace / "done").exists)


def test_pkill_spares_the_sandbox_and_a_dead_one_is_replaced(world):
    world.sh("echo old > /tmp/note; export A=1; pkill python; pkill -f server; pkill -f socket; true")
    assert "sandbox" not in (result := world.terminal("cat /tmp/note")), result
    world.terminal("kill -9 -1")
    result = world.terminal("echo $A; ls /tmp/note")
    assert result["output"].startswith("1\nls: cannot access")
    assert "this is a new one. Its background jobs and its /tmp are gone" in result["sandbox"]
    assert "sandbox" not in world.terminal("true")


def test_a_sandbox_is_replaced_even_if_nobody_has_noticed_its_death_yet(world, monkeypatch):
    def ask_as_it_ends(*request):
        with suppress(ProcessLookupError):
            os.kill(first, signal.SIGCONT)
        return ask(*request)

    world.sh("echo old > /tmp/note")
    sandbox = sessions.everyone()[0]._confinement.sandbox
    first, ask = sandbox._process.first_pid, sandbox._ask
    server = int(Path(f"/proc/{first}/task/{first}/children").read_text())
    # Until the first process runs again, nothing hangs up, and the mounts look sound.
    os.kill(first, signal.SIGSTOP)
    os.kill(server, signal.SIGKILL)
    monkeypatch.setattr(sandbox, "_ask", ask_as_it_ends)
    result = world.terminal("ls /tmp/note")
    assert result["output"].startswith("ls: cannot access")
    assert "this is a new one. Its background jobs and its /tmp are gone" in result["sandbox"]


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_whatever_is_exported_lasts_exactly(world, locale):
    rng = random.Random(locale)
    pieces = [*(bytes([n]) for n in range(1, 256)), *[b"\\", b'"', b"'", b"$", "é".encode()] * 30]
    values = [b"", b'x\ndeclare -x PLANTED="1"\n', b"a\\\nb"]
    values += [b"".join(rng.choices(pieces, k=rng.randrange(12))) for _ in range(300)]
    octal = ("".join(f"\\{byte:03o}" for byte in value) for value in values)
    exports = "; ".join(f"export V{n}=$'{value}'" for n, value in enumerate(octal))
    others = """declare -rix N=3; declare -ax LIST=(a $'b\\n'); export EMPTY; unset PAGER
    greet() { cat <<END\n}\nhello $1\nEND\n}; other-one() ( : )
    export -f greet other-one; declare() { :; }"""
    show = "env -0 | grep -azv '^SHLVL=\\|^OLDPWD=' | sort -z | od -An -c"
    assert world.sh(f"export LC_ALL={locale}; {exports}; {others}; {show}") == world.sh(show)
    assert world.sh("greet you; unset -f greet") == "}\nhello you"
    assert world.terminal("greet you")["exit_code"] == 127


@pytest.mark.parametrize(
    ("exports", "lost"),
    [
        ("printf -v A 'é%.0s' {1..70000}; export A", "A"),
        ("printf -v A %131070s; export A", "A"),
        ("for name in A B{1..10}; do printf -v $name %99000s; export $name; done", "the variables"),
        ("set -e; ulimit -f 1; printf -v A %2000s; export A", "the variables"),
    ],
)
def test_exports_that_are_too_large_are_named_and_spoil_nothing_else(world, exports, lost):
    world.sh("export A=old")
    result = world.terminal(f"cd /tmp; {exports}")
    assert (result["exit_code"], f"change of {lost} is too large" in result["output"]) == (0, True)
    assert world.sh("echo $A $PWD") == "old /tmp"


def test_the_longest_variable_that_linux_allows_lasts(world):
    world.sh("printf -v A %131069s; export A")
    assert world.sh("echo ${#A}") == "131069"


def test_set_a_exports_nothing_of_ours(world):
    world.sh("set -a; A=1")
    assert world.sh("env | grep -e ^A= -e __") == "A=1"


@pytest.mark.parametrize(
    "exports",
    [
        "export LC_ALL=xx_XX.UTF-8",
        "export LD_PRELOAD=/missing.so",
        "cd() { echo moved; }; cat() { echo mine; }; export -f cd cat",
        "set -x; export SHELLOPTS",
    ],
)
def test_of_the_exports_only_path_reaches_hermes_own_commands(world, exports):
    def read(_):
        return terminal.execute(Order("cat page; echo ${PATH%%:*}", None, 60, "", False, False)).output

    world.write("page", "text\n")
    world.sh(f"PATH=/mine:$PATH; {exports}")
    assert plugin.tool_calls._around_tool("read_file", {}, read, session_id="chat") == "text\n/mine\n"
    assert str(world.workspace) in world.sh("pwd").splitlines()


def test_a_reused_keeper_passes_nothing_on(world):
    state = "umask; ulimit -n; nice; grep -E 'Sig(Ign|Blk)' /proc/self/status; ls /proc/self/fd"
    change = "umask 077; ulimit -n 200; renice -n 19 $$ >&-; trap '' INT TERM; exec 7</dev/null; echo $PPID"
    before = world.sh(state)

    def state_with_the_same_keeper():
        keeper = world.sh(change).splitlines()[-1]
        next_keeper, _, after = world.sh(f"echo $PPID; {state}").partition("\n")
        return next_keeper == keeper and after

    assert wait_until(state_with_the_same_keeper) == before


def test_an_unused_sandbox_is_reaped_but_not_one_with_a_job(world, monkeypatch):
    monkeypatch.setattr(confinement, "_REAP_SECONDS", 0.3)
    world.sh(f"{(job := unique_sleep())} &", session="busy")
    world.sh("true")
    idle, busy = sessions.everyone()
    wait_until(lambda: not idle.is_running)
    assert (busy.is_running, is_running(job)) == (True, True)
    assert "lay unused" in world.terminal("true")["sandbox"]


def test_caches_past_their_limit_are_emptied_once_no_job_runs(world, monkeypatch):
    monkeypatch.setattr(confinement, "_SETTLE_SECONDS", 0.05)
    world.settings["max_cache_mb"] = 1
    world.sh(f"head -c 2000000 /dev/zero > ~/.cache/big; touch ~/.npm/small; {(job := unique_sleep())} &")
    [session] = sessions.everyone()
    wait_until(lambda: session._confinement._cache_limit.is_passed and is_running(job))
    assert world.sh(f"ls ~/.cache; pkill -f '{job}'") == "big"
    wait_until(lambda: not session.is_running)
    result = world.terminal("ls ~/.cache ~/.npm | grep -v :")
    assert (result["output"].strip(), "max_cache_mb (now 1)" in result["sandbox"]) == ("small", True)


def test_the_whole_of_a_cut_result_is_copied_inside_but_no_file_that_a_command_names(world):
    def after(tool, **result):
        def run(args):
            return enforce.around_tool(tool, args, lambda _: json.dumps(result), task_id="task")

        return json.loads(plugin.tool_calls._around_tool(tool, {}, run, session_id="chat", task_id="task"))

    page = str(world.write("~/hermes/cache/web/example.com-01.md", "page é"))
    log = str(world.write("~/hermes/cache/terminal-output/out-1.log", "log"))
    named = {"output": json.dumps({"full_output_path": log, "page": page})}
    assert after("terminal", **named) == named
    key = {"stdout_spill_path": str(world.write("~/hermes/cache/exec/../../key.txt", "secret"))}
    assert after("execute_code", **key) == key
    world.sh("mkdir /tmp/hermes-output; cd /tmp/hermes-output; touch -d yesterday old{1..30}")
    copies = [
        after("terminal", full_output_path=log)["full_output_path"],
        after("web_extract", text=page)["text"],
    ]
    assert world.sh(f"cat {shlex.join(copies)}; ls | wc -l") == "logpage é20"


def test_conversations_that_end_leave_nothing(world):
    world.sh("true", session="first")
    plugin._end_conversation("first")
    door.open_door()
    wait_until(lambda: not any("caretaker" in each.name for each in threading.enumerate()))
    before, job = leftovers(), unique_sleep()
    threads = [
        threading.Thread(target=world.sh, args=(f"{job} &",), kwargs={"session": f"c{n}"}) for n in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sum(each.is_running for each in sessions.everyone()) == 4
    for number in range(4):
        plugin._end_conversation(f"c{number}")
    assert not is_running(job)
    wait_until(lambda: leftovers() == before)


def test_the_poll_of_a_job_starts_no_sandbox_for_a_conversation_that_has_ended(world):
    def poll():
        return context.run(terminal.execute, Order("echo alive", None, 60, "", False, False))

    context = plugin.tool_calls._around_tool("terminal", {}, lambda _: copy_context(), session_id="chat")
    world.sh("true")
    assert poll().output == "alive\n"
    plugin._end_conversation("chat")
    [session] = sessions.everyone()
    assert (poll().exit_code, session.is_running) == (125, False)
    wait_until(lambda: not session._confinement)
    assert (poll().exit_code, session.is_running) == (125, False)
    assert "its conversation was closed" in world.terminal("true")["sandbox"]


def test_nothing_outlives_a_killed_hermes(world):
    job = unique_sleep()
    code = f"""
import os, sys
from dsh_sandbox import Machine, Settings
from dsh_sandbox.terminal import boundary, session, shell
machine, here = Machine.current([os.environ["HERMES_HOME"]]), os.getcwd()
place = boundary.place_of(here, machine, Settings())
mine = session.Session("c", boundary.boundary_of(place, "c", machine, Settings()))
mine.run_script(shell.Script("(setsid {job} &)", here), lambda: None, len, len)
sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-c", code], cwd=world.workspace, stdin=subprocess.PIPE) as hermes:
        wait_until(lambda: is_running(job))
        hermes.send_signal(signal.SIGKILL)
    wait_until(lambda: not is_running(job))


def test_the_project_is_the_whole_checkout_and_commands_start_where_the_user_was(world):
    top = repository(world.workspace)
    world.workspace = world.write("apps/web/file").parent
    assert world.sh("pwd; touch ../../at-the-top") == str(world.workspace)
    assert (top / "at-the-top").exists()


@pytest.mark.parametrize("start", ["", "hermes"])
def test_home_is_read_only_and_the_result_says_how_to_name_a_project(world, start):
    world.workspace = world.home / start
    result = world.terminal("pwd; touch project/made")
    assert result["output"].startswith(f"{world.home}\ntouch: ")
    assert "hermes config set terminal.cwd FOLDER" in result["sandbox"]
    assert not (world.home / "project/made").exists()


def test_if_it_cannot_be_confined_nothing_runs(world, put_on_path):
    world.settings["hide"] = "~/a, ~/b"
    assert "Nothing runs until config.yaml is corrected" in world.terminal("touch made")["output"]
    del world.settings["hide"]
    put_on_path("bwrap", "exit 1")
    assert world.terminal("touch made")["exit_code"] == 125
    assert "bwrap is broken" in world.terminal("cat > made", tool="write_file", path="made")["sandbox"]
    assert os.listdir(world.workspace) == []


@pytest.mark.parametrize(
    ("tool", "path", "hint"),
    [
        ("read_file", "~/.ssh/key", "The sandbox hides"),
        ("read_file", ".env", "shows a stand-in"),
        ("write_file", "~/notes/new", '{"action":"allow","paths":["FOLDER"]}'),
        ("patch", ".envrc", "the host may execute"),
        ("write_file", "/tmp/new", None),
    ],
)
def test_a_file_tool_is_told_what_stands_in_its_way(world, tool, path, hint):
    for name in ("~/.ssh/key", ".env", "~/notes/old", ".envrc"):
        world.write(name, "text")
    world.sh("true")
    result = world.terminal("true", tool=tool, path=os.path.expanduser(path))
    assert hint in result["sandbox"] if hint else "sandbox" not in result


def exec_in(world, *words, **options):
    command = [*plugin._terminal().exec_command("chat"), *words]
    return subprocess.run(command, cwd=world.workspace, capture_output=True, text=True, **options)


def test_exec_runs_a_program_there_with_its_streams(world):
    world.sh("export A=1; echo shared > /tmp/note")
    script = "cat - /tmp/note; echo $A$B >&2; touch ../outside; exit 7"
    done = exec_in(world, "--env", "B=2", "--", "sh", "-c", script, input="piped\n")
    assert (done.returncode, done.stdout, done.stderr[:3]) == (7, "piped\nshared\n", "12\n")
    assert not (world.home / "outside").exists()
    assert exec_in(world, "--", "no-such-program").returncode == 127
    by_hand = [sys.executable, "-c", "import sys, dsh_sandbox.cli as c; sys.exit(c.main())", "exec", "--"]
    found = subprocess.run(
        [*by_hand, "cat", "/tmp/note"], cwd=world.workspace, capture_output=True, text=True
    )
    assert found.stdout == "shared\n", found
    elsewhere = subprocess.run([*by_hand, "true"], cwd=world.home, capture_output=True, text=True)
    assert (elsewhere.returncode, "No conversation has a sandbox here" in elsewhere.stderr) == (125, True)


def test_exec_gets_no_variable_that_was_unset(world):
    world.sh("export A=1 B=1")
    world.sh("unset A B PAGER")
    assert exec_in(world, "--env=B=2", "--", "sh", "-c", "echo $A$B$PAGER").stdout == "2\n"


def test_exec_shows_an_installation_only_while_it_runs_and_never_a_secret(world, tmp_path):
    server = world.write("~/hermes/lsp/bin/server", "a server").parent
    output = world.write("~/hermes/graphs/node/output", "")
    scratch = world.write(tmp_path / "scratch/tool", "a tool")
    key, config = world.write("~/.ssh/key", "secret"), world.write("~/hermes/.env", "secret")
    world.sh(f"{(job := unique_sleep())} &")
    shown = [f"--show={each}" for each in (server, scratch.parent, key.parent, world.hermes_home, world.home)]
    script = (
        f"cat {server}/server {scratch} {key} {config}; echo result > {output}; touch {server}/x {output}2"
    )
    done = exec_in(world, *shown, f"--write={output}", "--", "sh", "-c", script)
    assert (done.stdout, output.read_text()) == ("a servera tool", "result\n")
    assert (os.listdir(server), os.listdir(output.parent)) == (["server"], ["output"])
    assert world.sh(f"cat {server}/server {scratch} {output} 2>/dev/null; true") == ""
    assert is_running(job)


def test_a_program_ends_with_its_visitor_and_no_command_reaches_the_door(world):
    job, visit = unique_sleep(), plugin._terminal().exec_command("chat")
    with subprocess.Popen([*visit, "--", *job.split()], cwd=world.workspace) as visitor:
        wait_until(lambda: is_running(job))
        visitor.kill()
    wait_until(lambda: not is_running(job))
    world.hermes["TERMINAL_SETTINGS"] = lambda: {"env_type": "local"}
    result = world.run(shlex.join([*visit, "--", "touch", "made"]), network=True)
    assert (result["exit_code"] != 0, os.listdir(world.workspace)) == (True, [])
