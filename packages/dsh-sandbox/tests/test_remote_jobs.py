"""`remote_terminal` with `stdin` and `background`, and `remote_job`, against a real sshd on loopback."""

import json
import os
import shutil
import signal
import subprocess

import psutil
import pytest

from dsh_sandbox.host import commands

from .helpers import is_running, unique_sleep, wait_until

GATE = "until [ -e go ]; do sleep 0.02; done"


@pytest.fixture(autouse=True)
def store(box):
    """The folder of the jobs' records."""
    yield (folder := box.home / ".local/state/dsh-sandbox/jobs")
    (box.root / "go").touch()
    shutil.rmtree(folder, ignore_errors=True)


def test_stdin_reaches_the_command_and_not_the_profile(box):
    (box.home / ".bash_profile").write_text("read -r eaten")
    text = "é '$(x)'\r\n" * 10_000
    assert box.run("cat > got; true", stdin=text)["exit_code"] == 0
    assert (box.root / "got").read_bytes() == text.encode()
    assert box.run("head -c 2", stdin=text)["stdout"] == "é"
    assert box.job(box.start("cat", stdin="password"), wait=30)["output"] == "password"
    assert not [path for path in box.home.rglob("job.json") if "password" in path.read_text()]


@pytest.mark.parametrize("background", [False, True])
def test_stdin_is_no_way_round_the_guard(box, background):
    before = box.logins()
    box.world.rejected.update(["risky", "python3 <<"])
    box.world.config["approvals"] = {"deny": ["touch*"]}
    box.world.hermes["DENY_RULE"] = lambda command: "touch*" if command.startswith("touch") else None
    for command, stdin in (('b""ash', "risky"), ("$(cat)", "risky"), ("python3", "1"), ("sh", ":\n touch x")):
        assert box.run(command, stdin=stdin, background=background)["code"] == "REMOTE_DENIED"
    assert box.logins() == before


def test_data_that_is_taken_for_a_script_gets_advice(box):
    box.world.rejected.add("json.tool <<")
    assert "put it in a file" in box.run("python3 -m json.tool", stdin="{}")["error"]


@pytest.mark.imports_hermes
@pytest.mark.parametrize(
    "command",
    [
        *("python3 - 2>&1 | tail -5", "python3 -; echo $?", "cd x && python3 && ls", "(python3 -)"),
        *("cd x\npython3 -\nls\n", "python3 \\\n -", "python3 - # it", "bash | cat", "python3 &> log"),
        *("# it's\npython3 -", "ls # it's\npython3 -", "echo 'a #b'; python3 -; ls"),
        *("ls;# it's\npython3 - | tail", "ls &&# it's\nbash", "(# it's\nbash)", "echo $(date)#a; bash"),
        *('echo "$(bash)"', 'echo "a $(date) $(cd x; bash) b"; ls'),
    ],
)
def test_hermes_guard_sees_a_script_wherever_its_interpreter_stands(command):
    from tools.approval import detect_dangerous_command

    assert "heredoc" in detect_dangerous_command(commands.as_here_document(command, "1"))[2]
    harmless = command.replace("python3", "cat").replace("bash", "cat")
    assert not detect_dangerous_command(commands.as_here_document(harmless, "1"))[0]


@pytest.mark.imports_hermes
@pytest.mark.parametrize(
    "command",
    [
        *("cat > notes # reboot later", "cat > f # python3 reads it", "grep -cE '(bash|sh)'"),
        *('grep "a\\" |sh| #"', "grep a\\|sh\\|b", "grep a 2>&1 | sort; echo $(date) $# >&2"),
        *('grep -cE "(bash|sh)"', "grep -c '$(bash)'", "cat > notes;# reboot later"),
    ],
)
def test_it_takes_no_comment_or_quoted_text_for_a_program(command):
    from tools.approval import detect_dangerous_command, detect_hardline_command

    text = commands.as_here_document(command, "hello")
    assert (detect_dangerous_command(text)[0], detect_hardline_command(text)[0]) == (False, False)


def test_a_job_outlives_the_connection(box):
    job = box.start(f"echo one; {GATE}; echo two sk-fake-0123456789 >&2; pwd; exit 3")
    wait_until(lambda: box.job(job)["output"] == "one\n")
    os.kill(box.masters()[0], signal.SIGKILL)
    first = box.job(job, wait=0.1)
    assert (first["state"], first["next_offset"], "exit_code" in first) == ("running", 4, False)
    (box.root / "go").touch()
    last = box.job(job, wait=30, offset=4)
    assert (last["state"], last["exit_code"], last["output"]) == ("exited", 3, f"two sk-***\n{box.root}\n")
    [listed] = box.job()["jobs"]
    assert (listed["job"], listed["exit_code"], "two sk-***" in listed["command"]) == (job, 3, True)
    assert box.job(job, kill=True)["state"] == "exited"


def test_a_connection_lost_while_starting_leaves_a_listed_job_or_none(box, put_on_path):
    with box.cut_off(50_000):
        assert box.run("touch made", stdin="x\n" * 50_000, background=True)["code"] == "REMOTE_DISCONNECTED"
    assert (box.job(), os.listdir(box.root)) == ({"jobs": []}, [])
    # Only the greeting gets through.
    cutter = put_on_path("ssh", f'{shutil.which("ssh")} "$@" | head -n 2')
    assert "remote_job lists" in box.run(GATE, background=True)["error"]
    cutter.unlink()
    assert [each["state"] for each in box.job()["jobs"]] == ["running"]


@pytest.mark.parametrize(
    "before",
    ["trap 'echo bye; exit 9' TERM", "trap '' TERM", "exec >&- 2>&-"],
)
def test_kill_ends_all_that_the_job_started(box, before):
    sleep = unique_sleep()
    job = box.start(f"{before}; timeout 99 {sleep} & {sleep} & touch began; wait")
    wait_until(lambda: is_running(sleep) and (box.root / "began").exists())
    result = box.job(job, kill=True)
    assert (result["state"], result["exit_code"]) == ("killed", 143)
    assert ("bye" in result["output"]) == ("bye" in before)
    wait_until(lambda: not is_running(sleep))


def test_a_job_that_writes_elsewhere_also_gets_time_to_end(box):
    (box.root / "job.sh").write_text(f"trap 'sleep 0.3; touch saved; exit' TERM; touch began; {GATE}")
    job = box.start("sh job.sh &> log")
    wait_until((box.root / "began").exists)
    assert (box.job(job, kill=True)["state"], (box.root / "saved").exists()) == ("killed", True)


@pytest.mark.parametrize("kill", [False, True])
def test_a_job_lasts_as_long_as_what_it_left_running(box, kill):
    job = box.start(f"nohup sh -c 'echo $$ > pid; {GATE}' > log 2>&1 &")
    wait_until(lambda: (box.root / "pid").exists() and (box.root / "pid").read_text())
    left = psutil.Process(int((box.root / "pid").read_text()))
    assert box.job(job, wait=0.3)["state"] == "running"
    if not kill:
        (box.root / "go").touch()
    assert box.job(job, wait=30, kill=kill)["state"] == ("killed" if kill else "exited")
    wait_until(lambda: not left.is_running() or left.status() == psutil.STATUS_ZOMBIE)


def test_a_job_whose_keeper_is_gone_is_lost_and_nothing_is_signalled(box, store):
    job = box.start(f"echo $$; {GATE}")
    wait_until(lambda: box.job(job)["output"])
    bash = psutil.Process(int(box.job(job)["output"]))
    bash.parent().kill()
    wait_until(lambda: box.job(job)["state"] == "lost")
    # Its id may be another program's by now.
    assert (box.job(job, kill=True)["state"], bash.status() != psutil.STATUS_ZOMBIE) == ("lost", True)
    record = json.loads((store / job / "job.json").read_text())
    (store / job / "job.json").write_text(json.dumps(record | {"machine": "another"}))
    assert box.job(job)["state"] == "elsewhere"


def test_a_long_log_keeps_its_ends(box, store):
    job = box.start("seq 3000000")
    last = box.job(job, wait=60)
    size = len(subprocess.run(["seq", "3000000"], capture_output=True).stdout)
    assert (last["next_offset"], last["output"][-9:], len(last["output"]) <= 8000) == (
        size,
        "\n3000000\n",
        True,
    )
    assert sum(path.stat().st_size for path in (store / job).iterdir()) < 12 << 20
    first = box.job(job, offset=0)
    second = box.job(job, offset=first["next_offset"])
    numbers = (first["output"] + second["output"]).split()
    assert numbers == [str(n) for n in range(1, len(numbers) + 1)]
    assert "bytes before this are gone" in box.job(job, offset=5 << 20)["truncated"]
    across = list(map(int, box.job(job, offset=(20 << 20) - 100)["output"].split()))
    assert across == list(range(across[0], across[-1] + 1))


@pytest.mark.parametrize("secret", ["", "sk-fake-0123456789"])
def test_a_very_long_line_is_read_whole_page_by_page(box, secret):
    numbers = ",é".join(map(str, range(15_000)))
    (box.root / "line").write_text(f"{numbers} {secret} {numbers}\nend\n")
    job = box.start("cat line")
    tail, pages = box.job(job, wait=30), [box.job(job, offset=0)]
    while pages[-1]["next_offset"] < tail["next_offset"]:
        pages.append(box.job(job, offset=pages[-1]["next_offset"]))
    first, mask, second = "".join(page["output"] for page in pages).split(" ")
    assert (first, second, mask == secret) == (numbers, f"{numbers}\nend\n", not secret)
    assert (second.endswith(tail["output"]), 5000 < len(tail["output"]) <= 8000) == (True, True)


def test_what_no_page_can_hold_between_two_secrets_is_owned_up_to(box):
    job = box.start("printf 'sk-fake-0123456789 %60000s sk-fake-0123456789' x")
    assert "of a long line are left out" in box.job(job, wait=30, offset=10)["truncated"]


@pytest.mark.parametrize("filler", [10, 32_768 - 10])
def test_no_offset_cuts_a_secret_out_of_its_mask(box, filler):
    job = box.start(f"printf 'sk-fake-0123456789 %{filler}s \\377' x")
    box.job(job, wait=30)
    for offset in (3, 8, filler + 13):
        result = box.job(job, offset=offset)
        assert result["output"]
        assert "456789" not in result["output"]


def test_output_is_masked_as_its_command_calls_for(box):
    box.world.hermes["REDACT_OUTPUT"] = lambda text, command: "***" if "env" in command.split() else text
    assert box.run("bash", stdin="true\nenv\n")["stdout"] == "***"
    assert box.job(box.start("bash", stdin="true\nenv\n"), wait=30)["output"] == "***"


def test_old_jobs_are_removed_but_not_running_or_newer_ones(box, store):
    running, done = box.start(GATE), box.start("true")
    box.job(done, wait=30)
    for name in (*range(55), "newer"):
        shutil.copytree(store / done, store / f"j{name}", ignore=shutil.ignore_patterns("control"))
    (store / "jnewer/job.json").write_text('{"version": 2}')
    assert box.job("jnewer", kill=True)["code"] == "REMOTE_UNSUPPORTED"
    box.start("true")
    assert (len(os.listdir(store)), (store / "jnewer").exists()) == (53, True)
    assert (box.job(running)["state"], store.stat().st_mode & 0o777) == ("running", 0o700)


def test_mistakes(box):
    for text in ("x\n" * 50_001, "x" * 4001):
        assert "4,000 to a line" in box.run("cat", stdin=text)["error"]
    assert "valid Unicode" in box.run("cat", stdin="\ud800", background=True)["error"]
    assert box.job("j0")["code"] == "REMOTE_UNKNOWN_JOB"
    for result in (box.job("../x"), box.job(kill=True), box.run("true", workdir="missing", background=True)):
        assert result["code"] == "REMOTE_BAD_ARGS"
    assert "bash -ic" in box.job(box.start("no-such-program"), wait=30)["hint"]
    (box.home / ".bash_profile").write_text("exit 0")
    ended = box.job(box.start("true"), wait=30)
    assert (ended["exit_code"], "profile ends it" in ended["output"]) == (126, True)
