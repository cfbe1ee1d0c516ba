"""The three packages share no code at run time, so these tests hold them to the same behaviour."""

import ast
import importlib
import json
import re
from pathlib import Path

import pytest

MODULES = ["dsh_lsp", "dsh_sandbox", "dsh_loopguard"]
HERMES_MODULES = (
    "agent",
    "cli",
    "cron",
    "gateway",
    "hermes",
    "model_tools",
    "run_agent",
    "tools",
    "toolsets",
    "tui",
)
BRIDGE = {"tool_search", "tool_describe", "tool_call"}
each_package = pytest.mark.parametrize("package", MODULES)


def folder(package):
    return Path(importlib.import_module(package).__file__).parent


def test_shared_files_are_identical():
    """`tools/sync-shared PLUGIN` copies them."""
    shared = {
        path.relative_to(folder(package))
        for package in MODULES
        for path in folder(package).rglob("*.py")
        if path.parent.name == "_common" or "The same in each dsh package" in path.read_text()
    }
    assert Path("host/hermes.py") in shared
    for file in shared:
        copies = [path.read_bytes() for package in MODULES if (path := folder(package) / file).exists()]
        assert len(set(copies)) == 1, file
        assert len(copies) == 3 or file.parent.name != "_common", file


def test_the_tables_of_needs_agree_where_they_share_a_row():
    rows = {}
    for package in MODULES:
        for name, row in vars(importlib.import_module(f"{package}.host.needs")).items():
            if hasattr(row, "places") and not isinstance(row, type):
                assert rows.setdefault(name, row.places) == row.places, (package, name)
    assert "CONFIG" in rows


@each_package
def test_errors_lead_with_the_message_and_carry_a_code(package):
    name = package.removeprefix("dsh_").capitalize() + "Error"
    error = getattr(importlib.import_module(f"{package}.errors"), name)("X_CODE", "Cause. Cure.", more=1)
    assert list(error.as_result().items()) == [("error", "Cause. Cure."), ("code", "X_CODE"), ("more", 1)]


@each_package
def test_only_host_imports_hermes_and_no_package_another(package):
    wrong = []
    for path in folder(package).rglob("*.py"):
        place = path.relative_to(folder(package)).parts
        for node in ast.walk(ast.parse(path.read_text())):
            if not isinstance(node, ast.Import | ast.ImportFrom) or getattr(node, "level", 0):
                continue
            names = [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
            for top in (name.split(".")[0] for name in names):
                is_hermes = top in HERMES_MODULES or top.split("_")[0] in ("hermes", "tui")
                if top in MODULES or (is_hermes and place[0] != "host"):
                    wrong.append((place, top))
    assert wrong == []


@each_package
def test_doctor_and_exit_codes(package, hermes_runner):
    name = package.replace("_", "-")
    healthy = hermes_runner.command(name, "doctor", "--json")
    assert (healthy.exit_code, json.loads(healthy.output)["ok"]) == (0, True), healthy.output
    assert hermes_runner.command(name, "--no-such-flag").exit_code == 2
    assert "0." in hermes_runner.command(name, "--version").output

    hermes_runner.settings(name, no_such_setting=1)
    faulty = hermes_runner.command("hermes", name, "doctor", "--json")
    [check] = [
        check for check in json.loads(faulty.output)["checks"] if "no_such_setting" in json.dumps(check)
    ]
    assert (faulty.exit_code, check["ok"], set(check)) == (1, False, {"name", "ok", "detail", "fix"})


def test_by_default_the_plugins_add_two_small_schemas_and_nothing_else(hermes_runner):
    def state():
        return {path.relative_to(hermes_runner.home).parts[:3] for path in hermes_runner.home.rglob("*")}

    hermes_runner.configure(plugins={"enabled": []})
    [bare] = hermes_runner.chat("Hello.").requests
    (hermes_runner.hermes_home / "plugins").mkdir(exist_ok=True)  # Hermes 0.22 makes it for any plugin.
    before = state()
    hermes_runner.configure(plugins={"enabled": [package.replace("_", "-") for package in MODULES]})
    # As tools/install does; Hermes 0.22 would start with the toolsets of the chat before.
    (hermes_runner.hermes_home / "cache/plugin_toolset_keys.json").unlink(missing_ok=True)
    run = hermes_runner.chat("Hello.")
    [ours] = run.requests
    assert ours.offered - bare.offered - BRIDGE == {"lsp", "sandbox"}
    assert ours.messages[1:] == bare.messages[1:]
    assert len(ours.raw) - len(bare.raw) < 4000
    if ours.deferred:
        # Hermes then lists the plugins' skills, and each plugin with a tool says how to call it.
        sections = dict(re.findall(r"^## Plugin Context: (.*)\n<!--.*\n\n(.*)", ours.system, re.MULTILINE))
        assert sections.keys() == {"dsh-lsp", "dsh-sandbox"}
        assert max(len(text.encode()) for text in sections.values()) <= 400
        rest = re.sub(
            r"(?s)## Skills\n.*</available_skills>|<!-- hermes-plugin-sections:start.*:end -->",
            "",
            ours.system,
        )
        assert rest.split() == bare.system.split()
    else:
        assert ours.system == bare.system
    assert run.side_requests == []
    assert {parts[1] for parts in state() - before} <= {"logs", "sessions", "cache"}
