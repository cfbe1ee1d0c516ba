"""Each plugin.yaml is true to its code and to its pyproject.toml. Hermes installs and validates by it."""

import dataclasses
import importlib
import json
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from ruamel.yaml import YAML

from .commands import FOLDERS, PLUGINS, folder_of, run

PACKAGES = Path(__file__).parents[2] / "packages"
each_plugin = pytest.mark.parametrize("plugin", PLUGINS)

# The settings that make a plugin register all that it can.
EVERYTHING_ON = {"dsh-loopguard": {"skill_envs": {"agent_tools": True}, "loops": {"auto": True}}}
RECORD_REGISTRATIONS = """
import importlib, json, sys
from unittest.mock import create_autospec
from hermes_cli.plugins import PluginContext

ctx = create_autospec(PluginContext, instance=True)
importlib.import_module(sys.argv[1]).register(ctx)
kinds = {"tools": ctx.register_tool, "hooks": ctx.register_hook, "middleware": ctx.register_middleware}
print(json.dumps({
    f"provides_{kind}": sorted({[*call.args, *call.kwargs.values()][0] for call in method.call_args_list})
    for kind, method in kinds.items()
}))
"""
TYPE_NAMES = {bool: "bool", int: "int", float: "float", str: "str", tuple: "list"}


def module_of(plugin):
    return plugin.replace("-", "_")


def manifest(plugin):
    return YAML(typ="safe").load(PACKAGES / plugin / "src" / module_of(plugin) / "plugin.yaml")


def default_settings(plugin):
    settings = importlib.import_module(f"{module_of(plugin)}.settings")
    if (
        plugin == "dsh-loopguard"
    ):  # The guard's settings stand at the top, beside the other features' sections.
        return dataclasses.asdict(settings.GuardSettings()) | {"loops": {}, "skill_envs": {}}
    defaults = settings.Settings()
    # A field with metadata is internal.
    return {f.name: getattr(defaults, f.name) for f in dataclasses.fields(defaults) if not f.metadata}


@each_plugin
def test_the_package_folder_has_the_same_manifest(plugin):
    assert YAML(typ="safe").load(PACKAGES / plugin / "plugin.yaml") == manifest(plugin)


@each_plugin
def test_it_agrees_with_pyproject(plugin):
    declared = manifest(plugin)
    project = tomllib.loads((PACKAGES / plugin / "pyproject.toml").read_text())["project"]
    for key in ("name", "version", "description", "license"):
        assert declared[key] == project[key]
    assert declared["version"] == importlib.import_module(module_of(plugin)).__version__
    assert sorted(declared["python_dependencies"]) == sorted(project["dependencies"])
    for needed in map(Requirement, project["dependencies"]):
        assert any(each.operator == "<" for each in needed.specifier), f"{needed} has no upper bound"


@each_plugin
def test_it_declares_what_the_plugin_registers(plugin, tmp_path):
    config = {"plugins": {"entries": {plugin: {"settings": EVERYTHING_ON.get(plugin, {})}}}}
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    env = {"HERMES_HOME": str(tmp_path)}
    registered = json.loads(run(sys.executable, "-P", "-c", RECORD_REGISTRATIONS, module_of(plugin), env=env))
    assert {kind: sorted(manifest(plugin)[kind]) for kind in registered} == registered


@each_plugin
def test_it_describes_every_setting(plugin):
    schema, defaults = manifest(plugin)["config_schema"], default_settings(plugin)
    assert schema.keys() == defaults.keys()
    for key, default in defaults.items():
        assert schema[key]["description"], key
        if default is not None:
            assert schema[key]["type"] == TYPE_NAMES.get(type(default), "dict"), key
        if isinstance(default, int | float | str):
            assert schema[key]["default"] == default, key


@each_plugin
@pytest.mark.hermes(">=0.22")
@pytest.mark.parametrize("folder", [FOLDERS[0], pytest.param(FOLDERS[1], marks=pytest.mark.slow)])
def test_hermes_validates_it_and_gives_the_verdict_that_the_docs_name(plugin, folder, clone, hermes_runner):
    done = hermes_runner.command(
        "hermes", "plugins", "validate", "--json", str(clone / folder_of(plugin, folder))
    )
    report = json.loads(done.output)
    assert ([check for check in report["checks"] if not check["ok"]], done.exit_code) == ([], 0)
    [verdict] = [check["detail"] for check in report["checks"] if check["name"] == "security scan"]
    assert f"| {plugin} | `{verdict}` |" in (clone / "tools/installer/README.md").read_text(), report[
        "warnings"
    ]
