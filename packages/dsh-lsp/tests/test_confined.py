"""The worker, and the caller's rules across the link. The end-to-end suite has it in a real sandbox."""

import json
import os
import shutil
import signal
from contextlib import closing, contextmanager

import pytest

from dsh_lsp.confined import launch, link
from dsh_lsp.errors import LspError

from .helpers import eventually, is_running

# It takes the words of `dsh-sandbox exec`. A file named `fault` runs in the worker's place.
ENTRY = """
base=${0%/*}
case "$*" in *--standby*) echo $$ > "$base/pid"; [ -e "$base/fault" ] && exec sh "$base/fault";; esac
while [ "$1" != -- ]; do shift; done; shift; exec "$@"
"""
RENAME = {"action": "rename", "file": "a.py", "symbol": "old", "new_name": "new", "apply": True}
REFERENCES = {"action": "references", "file": "a.py", "symbol": "old"}


@pytest.fixture
def ask(project):
    project.write({"a.py": "def old(): ...\n", "b.py": "from a import old\nold('sk-secret')\n"})
    project.call_with(env=project.caller.env | {k: v for k, v in os.environ.items() if "COVERAGE" in k})
    (project.base / "entry").write_text(ENTRY)

    def ask(arguments, conversation="one"):
        entry = ["/bin/sh", str(project.base / "entry"), f"--conversation={conversation}"]
        try:
            return json.loads(
                workers.ask(entry, arguments, project.caller, lambda text: text.replace("secret", "***"))
            )
        except LspError as error:
            return error.as_result()

    with closing(link.Workers()) as workers:
        yield ask


def worker(project):
    return int((project.base / "pid").read_text())


def test_the_callers_rules_hold_and_undo_outlasts_the_worker(project, ask):
    events, before = [], project.contents()

    @contextmanager
    def writing(paths, removed):
        events.append(sorted(map(os.path.basename, paths)))
        if len(events) == 1:
            raise LspError("LSP_DENIED", "The user said no.")
        yield
        events.append(project.read("a.py"))

    expected = json.dumps(project.ask(**REFERENCES)).replace("secret", "***")
    assert ask(REFERENCES) == json.loads(expected)
    assert ask({**REFERENCES, "symbol": "odl"}) == project.ask(**{**REFERENCES, "symbol": "odl"})
    first = worker(project)
    project.call_with(write_refusal=lambda path: "Not that one.")
    assert "Not that one." in ask(RENAME)["error"]
    project.call_with(write_refusal=lambda path: None, writing=writing)
    assert (ask(RENAME), project.contents()) == ({"error": "The user said no.", "code": "LSP_DENIED"}, before)
    assert ask(RENAME)["applied"]
    assert (events[1:], worker(project)) == ([["a.py", "b.py"], "def new(): ...\n"], first)

    # The agent can write its journal, so no other conversation and no command line may trust it.
    for other in (project.ask("undo"), ask({"action": "undo"}, conversation="two")):
        assert "nothing to undo" in other["error"]
    os.kill(first, signal.SIGKILL)
    assert (ask({"action": "undo"})["applied"], project.contents()) == (True, before)


def test_the_worker_of_a_directory_plugin_runs_that_copy(project, ask, monkeypatch):
    copy = shutil.copytree(launch._PACKAGE, project.base / "plugins/dsh-lsp")
    with (copy / "confined/worker.py").open("a") as source:
        source.write(f"open({str(project.base / 'ran')!r}, 'w').close()")
    monkeypatch.setattr(launch, "_PACKAGE", copy)
    assert (ask(REFERENCES)["total"], (project.base / "ran").exists()) == (2, True)


def test_a_worker_is_replaced_when_the_servers_change_and_ends_when_idle(project, ask):
    project.call_with(read_refusal=lambda path: "Private." if path.endswith("b.py") else None)
    assert ask({"action": "symbols", "file": "b.py"})["code"] == "LSP_DENIED"
    first = worker(project)
    project.providers({"ty": {"disabled": True}, "pylsp": {"command": ["/nowhere"]}})
    project.configure(idle_seconds=1)
    assert ask(REFERENCES)["code"] == "LSP_UNAVAILABLE"
    assert (is_running(first), worker(project) == first) == (False, False)
    eventually(lambda: not is_running(worker(project)))


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        (
            "echo 'dsh-sandbox: bubblewrap is missing.' >&2",
            "LSP_UNAVAILABLE",
            "there: bubblewrap is missing.",
        ),
        ("echo nonsense; exec sleep 60", "LSP_UNAVAILABLE", "something unexpected"),
        ("""echo '["result", 7]'; exec sleep 60""", "LSP_UNAVAILABLE", "something unexpected"),
        ("exec cat /dev/zero", "LSP_UNAVAILABLE", "too much"),
        ("""read _; echo '["will_write", [], []]'; read _""", "LSP_ERROR", "The edit was cut short"),
        ("exec sleep 60", "LSP_TIMEOUT", "within 1 s"),
    ],
)
def test_a_worker_that_misbehaves_is_ended(project, ask, monkeypatch, fault, code, words):
    (project.base / "fault").write_text(fault)
    monkeypatch.setattr("dsh_lsp.confined.visit._MAX_MESSAGE_BYTES", 1 << 20)
    if code == "LSP_TIMEOUT":
        monkeypatch.setattr(link, "_GRACE_SECONDS", 0)
        project.configure(timeout=1)
    result = ask(REFERENCES)
    assert (result["code"], words in result["error"], is_running(worker(project))) == (code, True, False)


def test_the_user_can_stop_a_query(project, ask):
    started = project.base / "started"
    project.providers({"ty": {"command": ["/bin/sh", "-c", f"touch '{started}'; exec sleep 60"]}})
    project.call_with(interrupted=started.exists)
    assert ask(REFERENCES)["code"] == "LSP_INTERRUPTED"
