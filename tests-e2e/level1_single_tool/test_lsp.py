"""The lsp tool in a real Hermes: each action, and what the model receives."""

import ast
import importlib.metadata
import importlib.util
import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from harness import call, installed
from harness.surfaces import gateway, terminal

STORE = """class Base:
    def load(self, path: str) -> int: ...
class Store(Base):
    def load(self, path: str) -> int:
        return helper(path)
def helper(path: str) -> int:
    return len(path)
"""
MAIN = """from store import Store, helper
def run(store: Store):
    return "😀", store.load("a"), helper("helper")
print(run(Store()))
"""


def lsp(action, **arguments):
    return call("lsp", action=action, **arguments)


def write_project(runner, folder="."):
    for name, text in {"pyproject.toml": "", "store.py": STORE, "main.py": MAIN}.items():
        runner.write(f"{folder}/{name}", text)


def spots(result, key="files"):
    return [(file["f"], at["l"], at["c"]) for file in result[key] for at in file["at"]]


def is_running(runner, pid):
    return runner.sh(f"ps -o stat= -p {pid} || true").strip()[:1] not in ("", "Z")


def test_every_action(hermes_runner, verifier):
    write_project(hermes_runner)
    steps = {
        "definitions": lsp("definitions", file="main.py", line=3, col=23),
        "references": lsp("references", symbol="helper"),
        "declared": lsp("references", file="store.py", symbol="helper", include_declaration=True, limit=1),
        "implementations": lsp("implementations", symbol="Base"),
        "type_definitions": lsp("type_definitions", file="main.py", line=3, symbol="store"),
        "callers": lsp("callers", symbol="helper"),
        "callees": lsp("callees", symbol="run"),
        "hover": lsp("hover", symbol="Store.load"),
        "symbols": lsp("symbols", file="store.py"),
        "map": lsp("symbols", file=".", depth=1),
        "body": lsp("definitions", path="store.py:5", query="helper", body=True),
        "affected": lsp("callers", symbol="helper", depth=2),
        "search": lsp("search", symbol="help"),
        "diagnostics": lsp("diagnostics", file="main.py"),
        "ambiguous": lsp("references", symbol="load"),
        "preview": lsp("rename", symbol="helper", new_name="size"),
        "rename": lsp("rename", symbol="helper", new_name="measure", apply=True),
        "servers": lsp("servers"),
    }
    run = hermes_runner.chat("navigate", list(steps.values()), toolsets=["lsp"])
    got = dict(zip(steps, (result.json for result in run.results), strict=True))
    root = str(hermes_runner.workspace)

    assert ("lsp" in run.requests[0].deferred) == ("the lsp tool to" in run.requests[0].system)
    assert len(json.dumps(run.requests[0].tools.get("lsp")).encode()) <= 1850
    load = {"l": 4, "c": 9, "el": 4, "ec": 13, "in": "Store", "s": "def load(self, path: str) -> int:"}
    assert got["definitions"] == {"root": root, "total": 1, "files": [{"f": "store.py", "at": [load]}]}
    assert spots(got["references"]) == [("main.py", 1, 26), ("main.py", 3, 34), ("store.py", 5, 16)]
    assert spots(got["references"], "unconfirmed") == [("main.py", 3, 42)]
    assert "😀" in run.results[1].text
    assert (got["declared"]["total"], got["declared"]["next_offset"]) == (4, 1)
    assert spots(got["implementations"]) == spots(got["type_definitions"]) == [("store.py", 3, 7)]
    assert [at["n"] for file in got["callers"]["files"] for at in file["at"]] == ["run", "Store.load"]
    assert [at["n"] for at in got["callees"]["files"][0]["at"]] == ["load", "helper"]
    assert "path: str" in got["hover"]["text"]
    assert {"n": "Store.load", "k": "method", "l": 4, "c": 9, "el": 5, "ec": 28} in got["symbols"]["symbols"]
    assert got["references"]["unconfirmed_summary"] == [{"why": "string", "count": 1}]
    assert {"l": 6, "s": "def helper(path: str) -> int"} in got["map"]["files"][0]["at"]
    assert got["body"]["files"][0]["at"][0]["body"] == STORE[STORE.index("def helper") :].rstrip()
    assert [at.get("depth") for at in got["affected"]["files"][0]["at"]] == [None, 2]
    assert spots(got["search"]) == [("store.py", 6, 5)]
    assert got["diagnostics"] == {"diagnostics": []}
    assert [each["n"] for each in got["ambiguous"]["candidates"]] == ["Base.load", "Store.load"]
    assert (got["preview"]["applied"], got["rename"]["applied"], got["rename"]["total"]) == (False, True, 4)
    verifier.file_holds("main.py", 'measure("helper")')
    assert hermes_runner.command("python", "main.py").output == "('😀', 1, 6)\n"
    ty = got["servers"]["servers"][0]
    assert (ty["name"], ty["status"], ty["running"]) == ("ty", "installed", [root])


def test_a_refactoring_is_whole_checked_and_undone_from_a_later_process(hermes_runner, verifier):
    write_project(hermes_runner)
    hermes_runner.write("loose.py", "def go(it):\n    return it.load(helper('a'))\n")
    commit = "git init -q && git add . && git -c user.name=t -c user.email=t@example.test commit -qm one"
    hermes_runner.sh(f"cd {hermes_runner.workspace} && {commit}")
    steps = {
        "clash": lsp("rename", symbol="helper", new_name="Store", apply=True),
        "preview": lsp("rename", symbol="Base.load", new_name="read"),
        "rename": lsp("rename", symbol="Base.load", new_name="read", include=["loose.py:2"], apply=True),
        "move": lsp("move", file="store.py", new_name="data/", apply=True),
        "fixes": lsp("fix", file="loose.py"),
        "fix": lsp("fix", file="loose.py", choice=1, apply=True),
        "break": call("terminal", command="echo 'run(1)' >> main.py"),
        "new": lsp("diagnostics", new=True),
    }
    run = hermes_runner.chat("refactor", list(steps.values()))
    got = dict(zip(steps, (result.json for result in run.results), strict=True))
    assert (got["clash"]["code"], "store.py:3" in got["clash"]["error"]) == ("LSP_REFUSED", True)
    assert ("loose.py:2" in got["preview"]["warning"], got["preview"]["total"]) == (True, 3)
    assert (got["rename"]["total"], got["rename"]["new_diagnostics"]) == (4, [])
    assert got["move"]["moved"] == [{"f": "store.py", "to": "data/store.py"}]
    assert got["fixes"]["fixes"][0]["fix"] == got["fix"]["change"] == "import data.store.helper"
    assert [(each["f"], each["s"]) for each in got["new"]["diagnostics"]] == [("main.py", "run(1)")]
    hermes_runner.write("main.py", verifier.read("main.py").removesuffix("run(1)\n"))
    assert hermes_runner.command("python", "-B", "main.py").output == "('😀', 1, 6)\n"
    assert [hermes_runner.command("dsh-lsp", "undo").exit_code for _ in range(4)] == [0, 0, 0, 2]
    assert hermes_runner.sh(f"cd {hermes_runner.workspace} && git status --porcelain") == ""


def test_a_rename_names_the_other_class_that_an_untyped_use_means(hermes_runner, verifier):
    shapes = """import copy
class Circle:
    def area(self): return 3
class Square:
    def area(self): return 4
def measure(shape): return shape.area()
print(sum(map(measure, copy.copy([Circle(), Square()]))))
"""
    hermes_runner.write("pyproject.toml", "")
    hermes_runner.write("shapes.py", shapes)
    rename = {"symbol": "Circle.area", "new_name": "extent"}
    script = [
        lsp("rename", **rename, include=["shapes.py:6"]),
        lsp("rename", **rename, include=["shapes.py:5", "shapes.py:6"], apply=True),
    ]
    half, whole = (result.json for result in hermes_runner.chat("rename", script).results)
    assert half["warning"].endswith("which then need `include` too: shapes.py:5.")
    assert "warning" not in whole
    assert verifier.read("shapes.py") == shapes.replace("area", "extent")
    assert hermes_runner.command("python", "shapes.py").output == "7\n"


def test_it_follows_the_agents_cd_and_its_edits(hermes_runner):
    write_project(hermes_runner, "sub dir")
    commit = "git init -q && git add . && git -c user.name=t -c user.email=t@example.test commit -qm one"
    script = [
        call("terminal", command=f"cd 'sub dir' && {commit}"),
        lsp("references", file="store.py", symbol="helper"),
        call("terminal", command="echo 'import store; store.helper(1)' > new.py && rm main.py"),
        lsp("references", symbol="helper"),
        lsp("diagnostics", file="new.py"),
        call("terminal", command="git checkout -q HEAD main.py && rm new.py"),
        lsp("references", file="store.py", symbol="helper", offset=0),
    ]
    before, changed, problems, restored = hermes_runner.chat("edit", script).results_of("lsp")
    assert (before.json["root"], before.json["total"]) == (str(hermes_runner.workspace / "sub dir"), 3)
    assert spots(changed.json) == [("new.py", 1, 21), ("store.py", 5, 16)]
    [problem] = problems.json["diagnostics"]
    assert (problem["l"], problem["c"], problem["ec"], problem["sev"]) == (1, 28, 29, "e")
    assert restored.json == before.json


def copy_hermes_source(folder):
    source = Path(importlib.util.find_spec("hermes_constants").origin).parent
    # Installed from a checkout, Hermes lists no files, and has its folder to itself.
    owners = importlib.metadata.packages_distributions().get("hermes_cli", ())
    listed = [file for name in owners for file in importlib.metadata.files(name) if file.parts[0] != ".."]
    if Path("utils.py") not in map(Path, listed):
        listed = [path.relative_to(source) for path in source.glob("[!.]*/**/*.py")] + ["utils.py"]
        listed = [each for each in listed if "site-packages" not in str(each)] + ["hermes_constants.py"]
    for file in (each for each in listed if str(each).endswith(".py")):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / file, folder / file)


def lines_that_name(name, folder):
    """By Python's own parser: where the name is imported or used."""
    return {
        (str(path.relative_to(folder)), node.lineno)
        for path in folder.rglob("*.py")
        if name in (text := path.read_text())
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Name | ast.alias) and name == getattr(node, "id", getattr(node, "name", ""))
    }


@pytest.mark.slow
def test_all_references_in_hermes_own_source(hermes_runner):
    copy_hermes_source(hermes_runner.workspace)
    script = [
        lsp("references", symbol="atomic_json_write", limit=300),
        lsp("references", file="utils.py", symbol="atomic_json_write", limit=300),
        lsp("references", file="hermes_constants.py", symbol="get_hermes_home", limit=1000),
    ]
    hermes_runner.settings("dsh-lsp", timeout=200)
    first, second, long = hermes_runner.chat("find", script, toolsets=["lsp"], timeout=400).results
    assert first.text == second.text
    assert (first.json["total"], "incomplete" in first.json) == (len(spots(first.json)), False)
    expected = lines_that_name("atomic_json_write", hermes_runner.workspace)
    assert len(expected) > 50
    assert expected <= {spot[:2] for spot in spots(first.json)}
    assert first.json["total"] == 67 or not installed.matches("==0.19.0")
    # Hermes would have replaced a longer result by its start.
    assert len(spots(json.loads(long.text))) == long.json["next_offset"] < long.json["total"]


@pytest.mark.slow
def test_other_servers_errors_and_no_survivors(hermes_runner, parts, verifier):
    hermes_runner.env["PATH"] += f":{parts}/ts5/node_modules/.bin"
    hermes_runner.env["OPENROUTER_API_KEY"] = secret = verifier.token()
    servers = {
        "pylsp": {"command": ["sh", "-c", "echo $$ > ../pid; env > ../env; exec pylsp"]},
        "zls": {"command": ["no-such-program"]},
        "broken": {"command": ["sh", "-c", "echo out of cheese >&2"], "extensions": [".bad"]},
    }
    hermes_runner.write(
        hermes_runner.hermes_home / "plugins/dsh_tools/providers.json", json.dumps({"servers": servers})
    )
    write_project(hermes_runner)
    for name, text in {"a.ts": "export function go() {}\n", "b.tsx": 'import { go } from "./a";\n'}.items():
        hermes_runner.write(name, text)
    for name in ("a.zig", "a.bad"):
        hermes_runner.write(name, "x")
    script = [
        lsp("references", file="a.ts", symbol="go") + lsp("references", file="store.py", symbol="helper"),
        lsp("implementations", file="store.py", symbol="Base"),
        lsp("symbols", file="a.zig"),
        lsp("symbols", file="a.bad"),
        lsp("hover", file="main.py", line=0),
    ]
    typescript, python, *errors = hermes_runner.chat("try", script, toolsets=["lsp"]).results
    assert (spots(typescript.json), python.json["total"]) == ([("b.tsx", 1, 10)], 3)
    expected = {
        "LSP_ERROR": "(-32601). Use `references`",
        "LSP_UNAVAILABLE": "brew install zls",
        "LSP_SPAWN": "out of cheese",
        "LSP_BAD_ARGS": "`line`",
    }
    for result, (code, words) in zip(errors, expected.items(), strict=True):
        assert (result.json["code"], words in result.json["error"]) == (code, True)
    assert secret not in verifier.read("../env")
    assert not is_running(hermes_runner, verifier.read("../pid").strip())


def test_hermes_file_rules_hold(hermes_runner, verifier):
    key = "ghp_" + "a1B2" * 9
    write_project(hermes_runner)
    hermes_runner.write("keys.py", f'from store import helper\nTOKEN = "{key}"; helper(TOKEN)\n')
    hidden = hermes_runner.write(
        hermes_runner.hermes_home / "mcp-tokens/x.py", "import store\nstore.helper('hidden')\n"
    )
    hermes_runner.sh(f"ln -s {hidden} {hermes_runner.workspace}/linked.py")
    hermes_runner.write("safe/keep", "")
    hermes_runner.env["HERMES_WRITE_SAFE_ROOT"] = str(hermes_runner.workspace / "safe")
    script = [
        lsp("symbols", file=str(hidden)),
        lsp("hover", file="linked.py", line=2, col=1),
        lsp("rename", symbol="run", new_name="go", apply=True),
        lsp("references", symbol="helper"),
        lsp("hover", symbol="TOKEN"),
        lsp("hover", file="keys.py", line=2, col=6),
    ]
    run = hermes_runner.chat("peek", script, toolsets=["lsp"])
    assert [result.json.get("code") for result in run.results] == [
        *["LSP_DENIED"] * 3,
        None,
        None,
        "LSP_BAD_ARGS",
    ]
    assert "HERMES_WRITE_SAFE_ROOT" in run.results[2].text
    assert verifier.read("main.py") == MAIN
    assert "redacted" in run.results[3].text
    assert [result.text for result in run.results if key in result.text or "'hidden'" in result.text] == []


def test_a_platform_without_the_file_toolset_is_refused(hermes_runner):
    write_project(hermes_runner)
    ask = [lsp("references", symbol="helper")]
    with gateway(hermes_runner, toolsets=["web"]) as platform:
        [refused] = platform.send("a", "first", ask).results
        assert (refused.json["code"], "platforms" in refused.text) == ("LSP_DENIED", True)
        hermes_runner.settings("dsh-lsp", platforms=["loopback"])
        assert platform.send("b", "second", ask).results[0].json["total"] == 3
        hermes_runner.settings("dsh-lsp", platforms=7)
        assert "platforms must be" in platform.send("c", "third", ask).results[0].json["error"]
        hermes_runner.settings("dsh-lsp", platforms=[])
        hermes_runner.configure(platform_toolsets={"loopback": ["file"]})
        assert platform.send("d", "fourth", ask).results[0].json["total"] == 3


def test_a_terminal_elsewhere_is_refused_unless_the_operator_allows_the_host(hermes_runner):
    write_project(hermes_runner)
    hermes_runner.configure(terminal={"backend": "docker"})
    ask = [lsp("references", file=str(hermes_runner.workspace / "store.py"), symbol="helper")]
    [refused] = hermes_runner.chat("first", ask, toolsets=["lsp"]).results
    assert (refused.json["code"], "allow_host" in refused.text) == ("LSP_DENIED", True)
    hermes_runner.settings("dsh-lsp", allow_host=True)
    assert hermes_runner.chat("second", ask, toolsets=["lsp"]).results[0].json["total"] == 3


def test_an_interrupt_cancels_the_query(hermes_runner):
    fake = Path(__file__).parents[2] / "packages/dsh-lsp/tests/fake_server.py"
    servers = {"ty": {"command": [sys.executable, str(fake), '{"textDocument/hover": "ignore"}']}}
    hermes_runner.write(
        hermes_runner.hermes_home / "plugins/dsh_tools/providers.json", json.dumps({"servers": servers})
    )
    hermes_runner.settings("dsh-lsp", timeout=600)
    write_project(hermes_runner)
    log = hermes_runner.write("../log.jsonl", "")
    with terminal(hermes_runner, "-t", "lsp") as cli:
        cli.send("wait", [lsp("hover", file="store.py", line=1, col=7)], until="wait")
        cli.wait_until(lambda: "textDocument/hover" in log.read_text())
        cli.type("\x03")
        assert cli.wait_until(lambda: "$/cancelRequest" in log.read_text())


def test_the_command_line_inside_hermes(hermes_runner):
    write_project(hermes_runner)
    found = hermes_runner.command("hermes", "dsh-lsp", "references", "--symbol", "Store.load")
    assert (found.exit_code, found.output.splitlines()) == (
        0,
        [
            'main.py:3:23: return "😀", store.load("a"), helper("helper")',
            "store.py:2:9: def load(self, path: str) -> int: ...",
        ],
    )
    assert hermes_runner.command("hermes", "dsh-lsp", "references", "--symbol", "nothing").exit_code == 2
    report = json.loads(hermes_runner.command("dsh-lsp", "doctor", "--json").output)
    assert (report["ok"], report["checks"][0]["detail"]) == (True, f"enabled in Hermes {installed.version()}")


@pytest.mark.hermes(">=0.22")
def test_where_the_tool_is_deferred_the_model_is_told_and_can_search_for_it(hermes_runner):
    write_project(hermes_runner)
    hermes_runner.write("loader.py", "from store import Store\nStore().load('a')\n")

    def follow_the_prompt(request):
        tool, arguments = re.search(r"lsp tool.*like this: (\w+) (\{.*\})\.", request.system).groups()
        return call(tool, **json.loads(arguments))

    searches = [call("tool_search", queries=[words]) for words in ("find references", "rename symbol")]
    run = hermes_runner.chat("find", [*searches, follow_the_prompt])
    [section] = re.findall(r"To find a code symbol.*", run.requests[0].system)
    assert len(section.encode()) <= 400
    assert {"references", "rename", "symbol"} <= set(re.findall(r"\w+", run.requests[0].deferred["lsp"]))
    assert [result.json["results"][0]["matches"][0] for result in run.results[:2]] == ["lsp", "lsp"]
    assert spots(run.results[2].json) == [("loader.py", 2, 9), ("main.py", 3, 23), ("store.py", 2, 9)]
    assert len(re.findall(r"lsp-code-navigation: \w", run.requests[0].system)) == 1


def test_the_model_is_told_what_a_rename_inferred_and_what_it_could_not(hermes_runner, verifier):
    write_project(hermes_runner)
    untyped = "from store import Store\ndef f(it): it.load('')\nf(Store())\ndef g(it): it.load('')\n"
    hermes_runner.write("untyped.py", untyped)
    script = [lsp("rename", symbol="Store.load", new_name="fetch", apply=True)]
    result = hermes_runner.chat("rename", script, toolsets=["lsp"]).results[0].json
    assert result["inferred"] == "Every call in the project passes a value that has it: untyped.py:2."
    assert ": untyped.py:4. " in result["warning"]
    assert verifier.read("untyped.py") == untyped.replace("load", "fetch", 1)


def test_a_rename_can_be_rolled_back_and_hermes_asks_where_write_file_would(hermes_runner, verifier):
    write_project(hermes_runner)
    hermes_runner.write("rules.py", "def rule(): ...\n")
    hermes_runner.configure(security={"protected_instruction_extra_patterns": ["rules.py"]})
    asks = installed.matches(">=0.22")
    with terminal(hermes_runner, "-t", "lsp", "--checkpoints") as cli:
        cli.send("rename it", [lsp("rename", symbol="helper", new_name="measure", apply=True)])
        verifier.file_holds("main.py", "measure(")
        cli.send("/rollback 1", until="/rollback 1")
        assert cli.wait_until(lambda: (verifier.peek("store.py"), verifier.peek("main.py")) == (STORE, MAIN))
        if asks:
            cli.send(
                "and the rule", [lsp("rename", symbol="rule", new_name="law", apply=True)], until="Allow once"
            )
            assert verifier.read("rules.py") == "def rule(): ...\n"
            cli.type("\r")
            assert cli.wait_until(lambda: verifier.peek("rules.py") == "def law(): ...\n")


def test_after_a_rename_hermes_wants_verification_and_no_instruction_changes_unasked(hermes_runner, verifier):
    write_project(hermes_runner)
    hermes_runner.write("Makefile", "test:\n\ttrue\n")
    hermes_runner.write(".hermes/hook.py", "def rule(): ...\n")
    hermes_runner.configure(agent={"verify_on_stop": True})
    script = [
        lsp("rename", file=".hermes/hook.py", symbol="rule", new_name="law", apply=True),
        lsp("rename", symbol="helper", new_name="measure", apply=True),
    ]
    run = hermes_runner.chat("rename", script, toolsets=["lsp", "terminal"])
    if installed.matches(">=0.22"):
        assert (run.results[0].json["code"], "approval" in run.results[0].text) == ("LSP_DENIED", True)
        assert verifier.read(".hermes/hook.py") == "def rule(): ...\n"
    assert "main.py" in run.requests[-1].texts("user")[-1]


def test_a_slip_in_the_configuration_or_a_disabled_toolset_refuses_the_call(hermes_runner):
    write_project(hermes_runner)
    ask = lsp("references", symbol="helper")

    def after(**sections):
        return lambda request: hermes_runner.configure(**sections) or ask

    script = [
        after(plugins={"entries": {"dsh-lsp": {"project_binaries": False}}}),
        after(plugins={"entries": {"dsh-lsp": None}}, agent={"disabled_toolsets": '["file"]'}),
    ]
    slip, disabled = hermes_runner.chat("try", script, toolsets=["lsp"]).results
    assert (slip.json["code"], "project_binaries has no effect" in slip.text) == ("LSP_DENIED", True)
    assert (disabled.json["code"], "file toolset" in disabled.text) == ("LSP_DENIED", True)


WITHOUT_EACH_NEED = """
import json, sys, time
from unittest.mock import patch
from dsh_lsp.cli import doctor
from dsh_lsp import tool
from dsh_lsp.host import rules
from tools.environments.base import set_activity_callback

rename = {"action": "rename", "symbol": "helper", "new_name": "measure", "apply": True}
outcomes = {}
for place in sys.argv[1:]:
    with patch(place, None):
        check = next(doctor.checks())
        result = json.loads(tool.handle(rename, "", ""))
        outcomes[place] = [result.get("code"), check.ok, place in check.detail]
set_activity_callback(lambda text: outcomes.update(beat=text))
interrupted = rules.agent_caller("", "").interrupted
with patch("time.monotonic", return_value=time.monotonic() + 60):
    interrupted()
print(json.dumps(outcomes))
"""


def test_a_missing_rule_refuses_the_call_and_fails_doctor_and_a_wait_sends_heartbeats(
    hermes_runner, verifier
):
    write_project(hermes_runner)
    places = [
        "tools.terminal_tool.resolve_task_overrides",
        "agent.redact.redact_sensitive_text",
        "agent.file_safety.get_read_block_error",
        "agent.file_safety.get_write_denied_error",
    ]
    run = hermes_runner.command("python", "-P", "-c", WITHOUT_EACH_NEED, *places)
    outcomes = json.loads(run.output or pytest.fail(run.stderr))
    assert "language server" in outcomes.pop("beat")
    assert outcomes == {place: ["LSP_DENIED", False, True] for place in places}
    assert verifier.read("store.py") == STORE
