"""What is taken from a confined agent, and how files are read inside. End-to-end tests have the sandbox."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from dsh_loopguard.host import sandbox, terminal
from dsh_loopguard.loops import relay
from dsh_loopguard.loops.graph.offers import Offers
from dsh_loopguard.loops.handoffs import Handoffs
from dsh_loopguard.loops.workplace import Confined, Workplace

# It takes the words of `dsh-sandbox exec`.
ENTRY = """
while [ "$1" != -- ]; do
    case $1 in --cwd=*) cd "${1#*=}" || exit 126;; --env=*) export "${1#*=}";; esac; shift
done; shift; exec "$@"
"""
ENTER = ["/bin/sh", "-c", ENTRY, "entry"]


@pytest.mark.parametrize(
    ("text", "taken"),
    [
        ("dsh-loopguard loop pass a", ("", False, None, ["loop", "pass", "a"])),
        ("cd x &&\n '/a b/dsh-loopguard' keep-rate 2>&1\n", ("cd x", True, None, ["keep-rate"])),
        ("a; HERMES_HOME='/h h' hermes -p default dsh-loopguard graph", ("a", False, "/h h", ["graph"])),
        ("dsh-loopguard loop fail a 'b; $(c)\nd'", ("", False, None, ["loop", "fail", "a", "b; $(c)\nd"])),
        ("cat <<E\ndsh-loopguard loop reset a\nE", None),
        ("sh -c 'a; dsh-loopguard loop reset a'", None),
        ("# a; dsh-loopguard loop reset a", None),
        ("a || dsh-loopguard loop reset a", None),
        ("a ||\ndsh-loopguard loop reset a", None),
        ("echo \\\ndsh-loopguard loop reset a", None),
        ("dsh-loopguard loop pass $(a)", None),
        ("dsh-loopguard loop pass a > b", None),
        ("PYTHONPATH=. dsh-loopguard loop pass a", None),
        ("hermes -p other dsh-loopguard loop pass a", None),
        ("dsh-loopguard replay secret", None),
    ],
)
def test_only_plain_words_at_the_end_are_taken(text, taken):
    assert relay.last_command(text) == (taken and relay.Typed(*taken))


def test_the_terminal_runs_what_comes_before_and_the_plugin_the_rest(home, monkeypatch):
    monkeypatch.setattr(sandbox, "is_on", lambda: True)
    monkeypatch.setattr(sandbox, "entry", lambda session: ENTER)
    monkeypatch.setattr(terminal, "is_forbidden", lambda command: False)
    monkeypatch.setattr(terminal, "starting_folder", os.getcwd)
    monkeypatch.setattr(terminal, "heartbeat", lambda: lambda: False)

    def shell(args):
        done = subprocess.run(["/bin/sh", "-c", args["command"]], capture_output=True, text=True)
        return json.dumps({"output": done.stdout, "exit_code": done.returncode})

    def typed(command):
        return json.loads(relay.answer({"command": command}, shell, "chat", "task"))

    assert typed("false && dsh-loopguard loop list") == {"output": "", "exit_code": 1}
    assert typed("exit 124; dsh-loopguard loop list") == {"output": "", "exit_code": 124}
    assert "last command" in typed("true || dsh-loopguard loop list")["loops"]
    assert "another profile" in typed("HERMES_HOME=/tmp dsh-loopguard loop list")["output"]
    result = typed(
        "echo 'goal: x' | tee a.yaml; dsh-loopguard loop pass a.yaml && dsh-loopguard loop run a.yaml"
    )
    assert result["exit_code"] == 1
    assert re.fullmatch("goal: x\n+a: done, .*\n.*only the user can run it.*", result["output"])


def test_files_read_the_same_inside_as_on_the_host(home):
    folder, inside, host = Path.cwd(), Confined(entry=lambda: ENTER), Workplace()
    for name in ("-a b", "é\n\\", "d/e", "d/node_modules/f", ".ruff_cache/g", os.fsdecode(b"\xff")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(os.fsencode(name))
    (folder / "large").write_bytes(bytes(300_000))
    (folder / "link").symlink_to("d/e")
    (folder / "folder-link").symlink_to("d")
    names = sorted(host.walk(folder, home))
    assert (sorted(inside.walk(folder, home)), len(names)) == (names, 6)
    assert inside.digests(folder, [*names, "gone"]) == host.digests(folder, [*names, "gone"])
    before = inside.fingerprint(folder, home)
    (folder / "d/e").write_text("d/e")
    assert inside.fingerprint(folder, home) == before
    (folder / "d/e").write_text("d/f")
    assert inside.fingerprint(folder, home) != before


@pytest.mark.parametrize("plant", [lambda path: path.symlink_to("/etc/passwd"), os.mkfifo, os.mkdir])
def test_only_an_ordinary_file_is_a_handoff(cli, monkeypatch, plant):
    monkeypatch.setenv(relay.VARIABLE, json.dumps({"entry": ENTER, "folder": os.getcwd(), "start": "/"}))
    Path("g.yaml").write_text("workflow: g\nnodes: {a: {task: x, checks: ['grep -q fine {output}']}}")
    first = json.loads(cli("graph", "advance", "g.yaml", "--node", "a").out)
    handoff = Path(first["next"].partition("The file to write is ")[2].removesuffix("."))
    handoff.parent.mkdir()
    plant(handoff)
    assert json.loads(cli("graph", "advance", "g.yaml").out)["status"] == "ready"
    assert not os.path.lexists(output := first["outputs"]["a"])
    handoff.rename("planted")
    handoff.write_text("fine")
    assert json.loads(cli("graph", "advance", "g.yaml").out)["status"] == "done"
    archive = json.loads(cli("graph", "reset", "g.yaml", "--json").out)["archive"]
    assert (Path(archive, "a.md").read_text(), os.listdir(os.path.dirname(output))) == ("fine", [])


@pytest.mark.parametrize("command", ["ln -s $PWD/mine {output}", "mkdir {output}"])
def test_a_mended_reducer_meets_nothing_that_the_faulty_one_left(cli, monkeypatch, command):
    def advance(command):
        Path("g.yaml").write_text(json.dumps({"nodes": {"a": {"kind": "reduce", "command": command}}}))
        return json.loads(cli("graph", "advance", "g.yaml").out)["status"]

    monkeypatch.setenv(relay.VARIABLE, json.dumps({"entry": ENTER, "folder": os.getcwd(), "start": "/"}))
    Path("mine").write_text("mine")
    assert (advance(command), advance("echo made"), Path("mine").read_text()) == ("rejected", "done", "mine")


class Wave:
    """A graph's first wave, with the tool calls of its agents."""

    def __init__(self, cli):
        self.cli, self.handoffs = cli, Handoffs()
        Path("g.yaml").write_text("nodes: {a: {task: x}, a b: {task: x}, sum: {kind: reduce, task: x}}")
        advanced = json.loads(cli("graph", "advance", "g.yaml").out)
        tasks = advanced["delegate_tasks"] + advanced["reduce_tasks"]
        self.briefs = dict(zip(("a", "a b", "sum"), (each["context"] for each in tasks), strict=True))
        self.paths = {node: Path(re.search("folder:\n(.+)", text)[1]) for node, text in self.briefs.items()}
        self.inbox = self.paths["a"].parents[1]

    def start(self, task, node, parent=""):
        self.handoffs.note_subagent(task, parent)
        self.ask_model(task, node)

    def ask_model(self, task, node):
        self.handoffs.note_request(task, {"system": [{"text": self.briefs.get(node, "Help.")}], "n": 1})

    def writable_by(self, task):
        def write(path):
            args = {"path": str(path), "content": task}
            return json.loads(self.handoffs.answer("write_file", args, pytest.fail, "", task))

        return [node for node, path in self.paths.items() if "error" not in write(path)]

    def shell(self, task, command):
        def run(args):
            return subprocess.check_output(["/bin/sh", "-c", args["command"]], text=True)

        return self.handoffs.answer("terminal", {"command": command}, run, "", task)


@pytest.fixture
def wave(cli, monkeypatch):
    monkeypatch.setenv(relay.VARIABLE, json.dumps({"entry": ENTER, "folder": os.getcwd(), "start": "/"}))
    monkeypatch.setattr(sandbox, "entry", lambda session: ENTER)
    yield (wave := Wave(cli))
    for link in Path("/tmp").glob("dsh-draft-*"):
        if Path(os.path.realpath(link)).parent == wave.inbox:
            link.unlink()


def test_each_agent_can_write_only_its_own_handoff(wave):
    wave.start("first", "a")
    wave.start("second", "a b")
    wave.start("forged", "a b", parent="first")
    wave.start("helper", None, parent="second")
    wave.ask_model("first", "a b")
    writable = {task: wave.writable_by(task) for task in ("first", "second", "forged", "helper", "parent")}
    assert writable == {
        "first": ["a"],
        "second": ["a b"],
        "forged": ["a"],
        "helper": ["a b"],
        "parent": ["sum"],
    }
    wave.cli("graph", "advance", "g.yaml")
    assert [wave.writable_by(task) for task in writable] == [[]] * 5


def test_naming_a_node_makes_no_other_node_its_worker(wave, monkeypatch):
    wave.start("first", "a")
    Offers(cards={"t_1": "a"}).write(wave.inbox)
    wave.cli("graph", "advance", "g.yaml", "--node", "a b")
    assert (wave.writable_by("parent"), wave.writable_by("first")) == (["a b", "sum"], ["a"])
    monkeypatch.setenv("HERMES_KANBAN_TASK", "t_1")
    assert wave.writable_by("worker") == ["a"]
    assert "A node may not" in wave.cli("graph", "reset", "g.yaml").err


def test_a_brief_opens_nothing_to_a_conversation_that_does_not_see_the_graph(wave, monkeypatch):
    wave.start("stranger", "a")
    monkeypatch.setattr(sandbox, "entry", lambda session: ["false"])
    assert (wave.writable_by("stranger"), os.listdir(wave.inbox)) == ([], [])


def test_a_command_works_on_a_draft(wave):
    wave.start("first", "a")
    path = wave.paths["a"]
    path.parent.mkdir()
    path.symlink_to("/etc/passwd")
    assert wave.shell("first", f"cat {path}; printf '\\377' > {path}; ls {path}") == f"{path}\n"
    assert "as it was before" in wave.shell("first", f'rm -r "$(dirname {path})"')
    draft = wave.shell("first", f"echo more >> {path}; echo {path} | rev")[::-1].strip()
    assert (path.read_bytes(), Path(draft).parent.readlink()) == (b"\xffmore\n", path.parent)
    wave.shell("first", f"rm {path}")
    assert not path.exists()


@pytest.mark.parametrize(
    ("node", "command"),
    [
        ("a", "mkdir -p {inbox}/a /tmp && echo {inbox}/a/a.md > {inbox}/a/a.md"),
        ("a", "cd {inbox}/a && echo $PWD/a.md > a.md; ! test -e '{inbox}/a b/a b.md'"),
        ("a", "echo {inbox}/a/a.md | tee ~/{from_home}/a/a.md"),
        ("a", 'echo {inbox}/a/a.md > "$HOME/{from_home}/a/a.md"'),
        ("a b", "cd '{inbox}/a b' && echo \"$PWD/a b.md\" > 'a b.md'"),
        ("a b", r"echo {inbox}/a\ b/a\ b.md > ${{HOME}}/{from_home}/a\ b/a\ b.md"),
    ],
)
def test_a_handoff_is_written_however_its_path_is_spelt(wave, monkeypatch, node, command):
    def run(args):
        assert f".handoffs/{node}/" not in args["command"].replace("\\", "")
        return subprocess.check_output(["/bin/sh", "-c", args["command"]], text=True)

    monkeypatch.setenv("HOME", str(home := wave.inbox.parents[3]))
    wave.start("worker", node)
    command = command.format(inbox=wave.inbox, from_home=wave.inbox.relative_to(home))
    wave.handoffs.answer("terminal", {"command": command}, run, "", "worker")
    assert wave.paths[node].read_text() == f"{wave.paths[node]}\n"


def test_only_the_files_of_a_patch_are_redirected_and_not_its_text(wave):
    wave.start("first", "a")
    path, given = wave.paths["a"], []
    patch = f"*** Add File: {path}\n+done\n*** Add File: NOTES.md\n+See {path}\n"
    wave.handoffs.answer("patch", {"patch": patch}, given.append, "", "first")
    assert re.sub(r"/tmp/dsh-draft-\w+", "DRAFT", given[0]["patch"]) == patch.replace(
        str(path.parent), "DRAFT", 1
    )


def test_a_node_whose_write_cannot_work_is_told_what_does(wave):
    def keys(task, output, **args):
        result = wave.handoffs.answer("terminal", args, lambda _: json.dumps({"output": output}), "", task)
        return list(json.loads(result))

    wave.start("first", "a")
    refused, advised = "a.md: Read-only file system", ["output", "handoff"]
    assert keys("first", refused, command="echo > $OUT") == advised
    assert keys("first", "Started", command=f"make > {wave.paths['a']}", background=True) == advised
    assert keys("first", "fine", command="make") == keys("other", refused, command="make") == ["output"]


def test_a_persons_command_has_a_sandbox_only_while_it_needs_one(cli, home, monkeypatch):
    events = []
    monkeypatch.setattr(sandbox, "entry", lambda name: events.append("enter") or ENTER)
    monkeypatch.setattr(sandbox, "close", lambda name: events.append("close") or "Some are held.")
    (home / "config.yaml").write_text("terminal: {backend: sandbox, cwd: /usr}")
    Path("g.yaml").write_text("workflow: g\nnodes: {a: {kind: reduce, command: echo made}}")
    assert (cli("graph", "run", "g.yaml").status, events) == (0, [])
    advanced = cli("graph", "advance", "g.yaml")
    assert Path(json.loads(advanced.out)["outputs"]["a"]).read_text() == "made\n"
    assert (events[-2:], advanced.err) == (["enter", "close"], "Some are held.\n")
    assert "each attempt work in /usr" in cli("loop", "run", "--goal", "x").err


def test_a_check_that_cannot_be_confined_does_not_run(cli, home, monkeypatch):
    Path("a.yaml").write_text("goal: x\nchecks: [touch ran]")
    (home / "config.yaml").write_text("terminal: {backend: sandbox}")
    assert cli("loop", "status", "a.yaml").status == 0
    assert "Run `hermes dsh-loopguard" in cli("loop", "pass", "a.yaml").err
    gone = ["/bin/sh", "-c", "echo 'dsh-sandbox: It has ended.' >&2; exit 125"]
    monkeypatch.setenv(relay.VARIABLE, json.dumps({"entry": gone, "folder": os.getcwd(), "start": "/"}))
    assert "that failed: It has ended." in cli("loop", "pass", "a.yaml").err
    assert not Path("ran").exists()
