"""A program written against a release keeps working, and what a release stored opens whole.

Every test here also passes on the release itself. released/record.py says how its fixtures were made.
"""

import ast
import dataclasses
import inspect
import json
import os
import pkgutil
import sys
from pathlib import Path
from unittest.mock import create_autospec

import pytest

from harness import scoring
from harness.sshd import running_sshd

from .commands import PLUGINS, run
from .snapshot import restore

ROOT = Path(__file__).parents[2]
RELEASED = Path(__file__).parent / "released/0.1.0"
NAMES = [line for line in (RELEASED / "names.txt").read_text().splitlines() if not line.startswith("#")]
# The guard also leaves out the to-do tool under the name that a newer Hermes gives it.
DEFAULTS_THAT_MAY_GROW = {"exclude"}


def released(name):
    """Imported when a test runs, so that one lost name fails only the tests that use it."""
    return pkgutil.resolve_name(name)


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "pyproject.toml").write_text('[project]\nname = "shop"\nversion = "1"\n')
    (folder / "pricing.py").write_text("def price():\n    return 1\n")
    (folder / "cart.py").write_text("import pricing\n\npricing.price()\n")
    (tmp_path / "home/hermes").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HERMES_HOME", str(tmp_path / "home/hermes"))
    monkeypatch.chdir(folder)
    return folder


def config_of(plugin, **settings):
    return {"plugins": {"entries": {plugin: {"settings": settings}}}}


@pytest.mark.parametrize("line", NAMES, ids=lambda line: line.partition("(")[0])
def test_a_released_name_takes_the_calls_that_it_took(line):
    name, is_callable, parameters = line.partition("(")
    found = released(name)
    if not is_callable:
        return
    then = ast.parse(f"def _({parameters}: pass").body[0].args
    signature = inspect.signature(found)
    now = [each for each in signature.parameters.values() if each.name != "self"]
    signature = signature.replace(parameters=now)
    positional, keywords = [each.arg for each in then.args], [each.arg for each in then.kwonlyargs]
    defaults = dict(zip(reversed(positional), reversed(then.defaults), strict=False))
    defaults |= {key: value for key, value in zip(keywords, then.kw_defaults, strict=True) if value}
    assert [each.name for each in now[: len(positional)]] == positional
    signature.bind(*positional, **dict.fromkeys(keywords + (["anything"] if then.kwarg else [])))
    signature.bind(**dict.fromkeys(key for key in positional + keywords if key not in defaults))
    for key, default in defaults.items():
        value, today = ast.literal_eval(default), signature.parameters[key].default
        if key in DEFAULTS_THAT_MAY_GROW:
            assert set(value) <= set(today)
        elif value is not ...:
            assert today == value, key


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("dsh_lsp.query:Query", ("rename", "a.py", 1, 2, "old", True, "new", True, 5, 10)),
        ("dsh_lsp.settings:Settings", (30, 2, 60, False, ("cli",), True, ())),
        ("dsh_sandbox.settings:Settings", (("cli",), True, True, False, ("example.com",), ("/work",))),
        ("dsh_loopguard.settings:GuardSettings", ((2, 4), ("memory",), 80, ("cycle",))),
    ],
)
def test_values_built_by_position_are_dataclasses(name, values):
    built = released(name)(*values)
    assert dataclasses.astuple(built)[: len(values)] == values
    assert dataclasses.replace(built) == built
    assert hash(dataclasses.replace(built)) == hash(built)


@pytest.mark.parametrize(
    ("plugin", "tools"),
    [
        ("dsh-lsp", {"lsp"}),
        ("dsh-sandbox", {"sandbox", "remote_hosts_list", "remote_terminal", "remote_read_file"}),
        ("dsh-loopguard", set()),
    ],
)
def test_register_version_and_error(project, plugin, tools):
    module = plugin.replace("-", "_")
    ctx = create_autospec(released("hermes_cli.plugins:PluginContext"), instance=True)
    released(f"{module}:register")(ctx)
    assert tools <= {each.kwargs.get("name") or each.args[0] for each in ctx.register_tool.call_args_list}
    ctx.register_cli_command.assert_called_once()
    assert released(f"{module}:__version__").split(".") >= ["0", "1", "0"]
    error = released(f"{module}.errors:{plugin[4:].capitalize()}Error")("CODE", "Cause.", more=1)
    assert (error.code, str(error), error.details) == ("CODE", "Cause.", {"more": 1})
    assert error.as_result() == {"error": "Cause.", "code": "CODE", "more": 1}


def test_navigating(project):
    from dsh_lsp.answers import Answer, Places
    from dsh_lsp.caller import Caller
    from dsh_lsp.errors import LspError
    from dsh_lsp.navigator import navigate
    from dsh_lsp.project.search import Spot
    from dsh_lsp.query import Query, parse_query
    from dsh_lsp.settings import Settings
    from dsh_lsp.wire.pool import Pool

    query = parse_query({"action": "reference", "file": "pricing.py", "line": "1", "col": 5})
    assert query == Query("references", "pricing.py", 1, 5)
    caller, pool = Caller(str(project), os.environ["HERMES_HOME"], Settings(120)), Pool()
    try:
        answer = navigate(query, caller, pool)
        assert (type(answer), type(answer.body), list(answer.doubts)) == (Answer, Places, [])
        [place] = answer.body.found
        assert (place.spot, place.source) == (Spot(str(project / "cart.py"), 2, 8), "pricing.price()")
        assert (answer.body.root, pool.running()) == (str(project), [("ty", str(project))])
        renamed = navigate(Query("rename", "pricing.py", 1, 5, "", False, "cost", True), caller, pool)
        assert renamed.body.renaming.applied
        assert (project / "cart.py").read_text() == "import pricing\n\npricing.cost()\n"
        with pytest.raises(LspError, match="Not yours") as refused:
            navigate(query, dataclasses.replace(caller, read_refusal=lambda path: "Not yours."), pool)
        assert refused.value.code == "LSP_DENIED"
    finally:
        pool.close()
    assert pool.running() == []
    with pytest.raises(LspError) as wrong:
        parse_query({"action": "rename", "symbol": "price"})
    assert wrong.value.code == "LSP_BAD_ARGS"


def test_rendering():
    from dsh_lsp.answers import Answer, Place, Places
    from dsh_lsp.project.search import Spot
    from dsh_lsp.query import Query
    from dsh_lsp.render import fitted, page, to_json

    places = [Place(Spot("/p/a.py", line, 4), "use(price)") for line in range(2)]
    (path, line, col), source, end, name, kind = places[1]
    assert (path, line, col, source, end, name, kind) == ("/p/a.py", 1, 4, "use(price)", None, "", "")
    answer, query = Answer(Places("/p", places), ["busy"]), Query("references", symbol="price")
    first = page(answer, query, 1)
    assert first["files"] == [{"f": "a.py", "at": [{"l": 1, "c": 5, "s": "use(price)"}]}]
    assert (first["root"], first["total"], first["next_offset"], first["incomplete"]) == ("/p", 2, 1, "busy")
    assert json.loads(to_json(first)) == first
    whole = json.loads(fitted(answer, query, str.upper))
    assert [each["s"] for each in whole["files"][0]["at"]] == ["USE(PRICE)"] * 2


def test_the_tables_and_settings_of_dsh_lsp():
    from dsh_lsp import SKILL
    from dsh_lsp.catalog.servers import SERVERS
    from dsh_lsp.schema import SCHEMA
    from dsh_lsp.settings import Settings, read_settings

    assert "name: lsp-code-navigation" in SKILL.read_text()
    [ty] = [server for server in SERVERS if server.name == "ty"]
    assert (ty.command, ty.tested, "ty" in ty.install) == (("ty", "server"), True, True)
    arguments = SCHEMA["parameters"]["properties"]
    assert SCHEMA["name"] == "lsp"
    assert set(arguments) >= {
        *("action", "symbol", "file", "line", "col"),
        *("include_declaration", "new_name", "apply", "limit", "offset"),
    }
    assert set(arguments["action"]["enum"]) >= {
        *("definitions", "references", "implementations", "type_definitions", "callers", "callees"),
        *("hover", "symbols", "search", "diagnostics", "rename", "servers"),
    }
    assert read_settings(config_of("dsh-lsp", timeout=5, platforms=["cli"])) == Settings(
        5, platforms=("cli",)
    )
    wrong = read_settings(config_of("dsh-lsp", allow_host="perhaps"))
    assert [(each.key, "allow_host" in each.message) for each in wrong.problems] == [("allow_host", True)]
    assert ("allow_host" in wrong.refusal, Settings().refusal) == (True, None)


def test_confining(project):
    from dsh_sandbox.confine.check import check
    from dsh_sandbox.confine.launch import Streams
    from dsh_sandbox.confine.policy import make_plan
    from dsh_sandbox.confine.request import Machine, Mode, Request
    from dsh_sandbox.confine.run import Outcome, run
    from dsh_sandbox.errors import SandboxError
    from dsh_sandbox.settings import Settings

    machine, here = Machine.current([os.environ["HERMES_HOME"]]), str(project)
    assert machine == Machine(machine.environ, machine.homes, (os.environ["HERMES_HOME"],))
    assert [each.value for each in (Mode.READ_ONLY, Mode.WRITE, Mode.PREVIEW)] == [
        "ro",
        "rw-workspace",
        "preview",
    ]

    def confined(*fields):
        out, request = [], Request(*fields)
        plan = make_plan(request, machine, Settings())
        assert plan.request == request
        return run(plan, Streams(out.append, out.append)), b"".join(out)

    script = 'echo "$WORD $(cat)" | tee made'
    ended = confined(script, here, here, Mode.WRITE, 60, False, (), {"WORD": "hello"}, "there")
    assert ended == (Outcome(0, None, None, ended[0].new_protected), b"hello there\n")
    assert ((project / "made").read_text(), list(ended[0].new_protected)) == ("hello there\n", [])
    refused, _ = confined(("touch", "other"), here, here)
    assert (refused.exit_code, "rw-workspace" in refused.hint, (project / "other").exists()) == (
        1,
        True,
        False,
    )
    assert confined("sleep 60", here, here, Mode.READ_ONLY, 0.2)[0].stop.name == "TIMEOUT"
    words = Request(("echo", "a b"), here, here)
    assert (words.argv, words.command_line, words.scripts[0]) == (("echo", "a b"), "echo 'a b'", "echo 'a b'")
    with pytest.raises(SandboxError) as denied:
        make_plan(Request("true", here, here, network=True), machine, Settings(allow_network=False))
    assert denied.value.code == "SANDBOX_DENIED"
    report = check(machine)
    assert (report.enforcement, list(report.missing), "no network" in report.verified) == ("full", [], True)
    assert report.version


def test_remote_hosts(project, tmp_path):
    from dsh_sandbox.remote.hosts import Destination, Host, read
    from dsh_sandbox.remote.session import perform

    with running_sshd(tmp_path / "sshd") as sshd:
        destination = Destination("127.0.0.1", sshd.user, sshd.port)
        keys = {"identity_file": str(sshd.identity_file), "known_hosts_file": str(sshd.known_hosts_file)}
        host = Host("box", destination, *keys.values(), (), str(project))
        entry = {"host": str(destination), "workdir": str(project), **keys}
        inventory = read({"remote_hosts": {"hosts": {"box": entry, "bad": {"host": "-x"}}}})
        assert (dict(inventory.hosts), list(inventory.broken), host.roots) == ({"box": host}, ["bad"], ())
        out = []
        job = {"do": "run", "command": "head -1 cart.py; exit 3", "cwd": None}
        answer = perform(host, job, 60, sinks={"stdout": out.append, "stderr": lambda data: None})
        assert (answer["exit_code"], b"".join(out)) == (3, b"import pricing\n")
        job = {"do": "write", "path": "note.txt", "roots": [str(project)], "content": "café\n"}
        perform(host, job, 60)
        assert (project / "note.txt").read_text() == "café\n"


CALL_THE_HANDLERS = """
from dsh_lsp.tool import handle as lsp
from dsh_sandbox.confine.tool import handle as sandbox
from dsh_sandbox.remote.tool import handle as remote
print(lsp({"action": "definitions", "file": "a.py", "symbol": "price"}, "", ""))
print(sandbox({"cmd": "wc -l a.py"}, {}))
print(remote("remote_hosts_list", {}, {}))
"""


def test_the_handlers_of_the_tools(hermes_runner):
    hermes_runner.write("a.py", "def price():\n    pass\n")
    hermes_runner.configure(remote_hosts={"hosts": {"box": {"host": "127.0.0.1"}}})
    done = hermes_runner.command(sys.executable, "-c", CALL_THE_HANDLERS)
    assert done.exit_code == 0, done.stderr
    lsp, sandbox, remote = map(json.loads, done.output.splitlines())
    assert [(file["f"], file["at"][0]["l"]) for file in lsp["files"]] == [("a.py", 1)]
    assert (sandbox["exit_code"], sandbox["stdout"], sandbox["stderr"]) == (0, "2 a.py\n", "")
    assert [each["host"] for each in remote["hosts"]] == ["box"]


@pytest.mark.parametrize(
    ("module", "argv", "status", "printed"),
    [
        ("dsh_lsp", ["servers"], 0, "ty"),
        ("dsh_sandbox", ["run", "--", "head -1 cart.py; exit 7"], 7, "import pricing"),
        ("dsh_loopguard", ["classify", "Use a bounded loop, at most 4 attempts."], 0, "LOOP, cap 4"),
    ],
)
def test_main_returns_the_exit_code(project, module, argv, status, printed):
    program = f"from {module}.cli import main; print('returned', main({argv}))"
    output = run(sys.executable, "-c", program)
    assert (printed in output, output.splitlines()[-1]) == (True, f"returned {status}")


def test_guarding(project):
    from dsh_loopguard.guard.hooks import Guard
    from dsh_loopguard.guard.turn import Turn
    from dsh_loopguard.settings import GuardSettings, read_settings

    guard, turn, reminded = Guard(), {"session_id": "s", "task_id": "t", "turn_id": "u"}, []
    for number in range(1, 5):
        if number == 4:
            guard.on_session_end(**turn)
        call = {"tool_name": "terminal", "args": {"command": "ls"}, "result": '{"output": "a"}', **turn}
        call |= {"tool_call_id": f"call-{number}", "api_request_id": f"request-{number}"}
        guard.post_tool_call(**call)
        if changed := guard.transform_tool_result(**call):
            reminded.append((number, sorted(json.loads(changed))))
    assert reminded == [(3, ["loop_guard", "output"])]
    assert "4 calls, 1 reminder" in guard.report("s")

    settings = read_settings(config_of("dsh-loopguard", loops={"auto": True}), {"DSH_GUARD_THRESHOLDS": "2"})
    assert (settings.guard, settings.loops.auto, settings.problems) == (GuardSettings((2,)), True, ())
    watched = Turn(settings.guard)
    first, second = (watched.observe("terminal", {"command": "ls"}, "a", batch) for batch in "12")
    assert (first, second.rule, second.evidence.count, second.level) == (None, "identical", 2, 0)


def test_replaying(tmp_path):
    from dsh_loopguard.guard.replay import replay
    from dsh_loopguard.guard.runs import Run, Step, runs_in_file
    from dsh_loopguard.settings import GuardSettings

    step = {"tool": "terminal", "args": {"command": "ls"}, "result": "a"}
    (tmp_path / "runs.jsonl").write_text(json.dumps({"id": "r", "outcome": "solved", "steps": [step] * 4}))
    [stored] = runs_in_file(tmp_path / "runs.jsonl")
    assert (stored.id, stored.outcome, len(stored.steps)) == ("r", "solved", 4)
    assert dataclasses.astuple(stored.steps[0])[:3] == tuple(step.values())
    for each in (stored, Run("r", [Step(*step.values(), 0)] * 4)):
        timeline = replay(each, GuardSettings())
        assert (timeline.id, timeline.calls, timeline.calls_after_reminder) == ("r", 4, 1)
        assert [(one.call, one.tool, one.rule) for one in timeline.reminders] == [
            (3, "terminal", "identical")
        ]


def test_definitions_and_shapes():
    from dsh_loopguard.errors import LoopguardError
    from dsh_loopguard.loops.graph import parse_graph
    from dsh_loopguard.loops.loop import parse_loop
    from dsh_loopguard.loops.shapes import Shape, read_prompt

    loop = parse_loop({"goal": "Write.", "checks": ["true"]}, "notes", "notes.yaml")
    assert (loop.name, loop.goal, loop.criteria, loop.checks) == ("notes", "Write.", (), ("true",))
    assert loop.max_attempts == 3
    nodes = {"b": {"task": "B.", "depends_on": ["a"], "kind": "verifier"}, "a": {"task": "A."}}
    graph = parse_graph({"workflow": "w", "nodes": nodes}, "w.yaml")
    assert (graph.name, [[node.id for node in wave] for wave in graph.waves]) == ("w", [["a"], ["b"]])
    assert list(graph.in_order()) == [graph.nodes["a"], graph.nodes["b"]]
    assert dataclasses.astuple(graph.nodes["b"])[:9] == (
        "b",
        "b.md",
        "B.",
        "verifier",
        ("a",),
        (),
        (),
        "",
        "",
    )
    with pytest.raises(LoopguardError, match="goal"):
        parse_loop({}, "notes", "notes.yaml")
    reading = read_prompt("Improve this until `make test` passes, but stop after three attempts.")
    assert (reading.shape, reading.cap, reading.checks) == (Shape.LOOP, 3, ("make test",))
    both = Shape.of(loops=True, graph=True)
    assert (both, both.value, both.loops, Shape.DIRECT.graph) == (Shape.LOOP_GRAPH, "LOOP+GRAPH", True, False)


def test_the_settings_of_the_suite(tmp_path):
    (tmp_path / ".env").write_text("HERMES_TEST_TIMEOUT=7\n")
    settings = released("harness.settings:load")({}, tmp_path / ".env")
    assert (settings.timeout, list(settings.models), settings.is_default) == (7, ["scripted"], True)


def stored(runner, name):
    """Put what the release stored in the runner's folders, and return a function that runs a command."""
    restore(runner.root, json.loads((RELEASED / f"{name}.json").read_text(encoding="utf-8")))
    runner.env["HERMES_HOME"] = str(runner.home / ".hermes")

    def command(*argv, status=0):
        done = runner.command(*argv)
        assert done.exit_code == status, done.output + done.stderr
        return json.loads(done.output) if "--json" in argv else done.output

    return command


def test_a_stored_loop_goes_on_and_the_keep_rate_is_whole(hermes_runner):
    command = stored(hermes_runner, "loops")
    before = json.loads((hermes_runner.home / ".hermes/state/loops/notes.json").read_text())
    state = command("dsh-loopguard", "loop", "status", "notes", "--json")
    assert (state["attempt"], state["gaps"]) == (3, ["No café section.", "Too short."])
    assert (state["history"], len(state["history"])) == (before["history"], 2)
    assert command("dsh-loopguard", "loop", "status", "tidy", "--json")["status"] == "stopped:max_attempts"
    hermes_runner.write("notes.md", "Done.")
    assert "done, attempt 3 of 4" in command("dsh-loopguard", "loop", "pass", "notes")
    rows = [line.split()[:5] for line in command("dsh-loopguard", "keep-rate").splitlines()]
    assert ["notes", "100%", "1", "1", "0"] in rows
    assert ["tidy", "50%", "1", "2", "1"] in rows


def test_a_stored_graph_goes_on_from_its_finished_nodes(hermes_runner):
    """The ledger holds a hash of each finished node's fields, which a new field must not change."""
    command = stored(hermes_runner, "graph")
    outputs = hermes_runner.home / ".hermes/state/graphs/survey"
    progress = command("dsh-loopguard", "graph", "advance", "survey.yaml", "--json", status=1)
    assert (progress["finished"], progress["nodes"], list(progress["rejected"])) == (
        2,
        ["verify"],
        ["verify"],
    )
    (outputs / "facts.json").unlink()
    progress = command("dsh-loopguard", "graph", "advance", "survey.yaml", "--json", status=1)
    assert (progress["restored"], (outputs / "facts.json").read_text()) == (
        ["facts"],
        '{"claims": ["open"]}\n',
    )
    (outputs / "verify.md").write_text("HOLDS\n")
    assert command("dsh-loopguard", "graph", "advance", "survey.yaml", "--json")["status"] == "done"


def test_stored_skill_environments_keep_their_skills_and_conversations(hermes_runner):
    command = stored(hermes_runner, "skill-environments")
    listed = command("dsh-loopguard", "hev", "env", "list")
    assert [line.partition(" (")[0] for line in listed.splitlines()] == ["Café work", "empty"]
    assert command("dsh-loopguard", "hev", "skill", "list", "Café work") == "deploy: auto\nreview: off\n"
    assert (
        command("dsh-loopguard", "hev", "env", "delete", "Café work", "--json")["conversations_returned"] == 1
    )


def test_a_stored_preview_is_shown_and_applied(hermes_runner):
    command = stored(hermes_runner, "preview")
    [folder] = (hermes_runner.home / ".hermes/dsh-sandbox/previews").iterdir()
    app = hermes_runner.workspace / "app"
    assert folder.name in command("dsh-sandbox", "preview", "list")
    diff = command("dsh-sandbox", "preview", "diff", folder.name).splitlines()
    assert {"-old", "+new", "-gone", "-stale", "+fresh"} <= set(diff)
    command("dsh-sandbox", "preview", "apply", folder.name)
    files = {str(path.relative_to(app)): path.read_text() for path in app.rglob("*") if path.is_file()}
    assert files == {
        "edited.txt": "new\n",
        "kept.txt": "same\n",
        "link": "same\n",
        "build/café.sh": "fresh\n",
    }
    assert (os.readlink(app / "link"), (app / "build/café.sh").stat().st_mode & 0o777) == ("kept.txt", 0o755)


@pytest.mark.hermes("==0.19.*")
def test_the_installer_takes_away_what_the_release_placed(hermes_runner, fresh_hermes):
    stored(hermes_runner, "installer")
    home = hermes_runner.home / ".hermes"
    placed = [hermes_runner.root / "bin/dsh-lsp", home / "skills/software-development/lsp-code-navigation"]
    assert all(map(os.path.lexists, placed))
    arguments = ["--hermes", fresh_hermes / "hermes", "--uninstall", *PLUGINS]
    run(sys.executable, ROOT / "tools/install", *arguments, env={"HERMES_HOME": str(home)})
    assert not any(map(os.path.lexists, placed))


def test_the_report_of_the_suite_keeps_its_form():
    report = json.loads((RELEASED / "report.json").read_text())
    scores = [scoring.Score(**{key: row[key] for key in row.keys() - {"passed"}}) for row in report["runs"]]
    today = scoring.report(scores)
    assert scores
    for part in ("summary", "runs"):
        for then, now in zip(report[part], today[part], strict=True):
            assert then.items() <= now.items()
