import json
import sys
from types import SimpleNamespace

import pytest


@pytest.fixture
def faults(cli):
    def run():
        result = cli("doctor", "--json")
        report = json.loads(result.out)
        assert (result.status == 0) == report["ok"]
        return {check["name"]: check["fix"] for check in report["checks"] if not check["ok"]}

    return run


def test_without_hermes_all_else_is_still_tried(faults, cli):
    assert list(faults()) == ["hermes"]
    assert "ok    guard: a reminder came with identical call number 3" in cli("doctor").out


def test_a_plugin_that_is_not_enabled(faults, home, monkeypatch):
    monkeypatch.setitem(sys.modules, "hermes_cli", SimpleNamespace(__version__="0.19.0"))
    assert faults() == {"hermes": "hermes plugins enable dsh-loopguard"}
    (home / "config.yaml").write_text("plugins: {enabled: [dsh-loopguard]}")
    assert faults() == {}


def test_bad_settings(faults, configure, home, monkeypatch):
    configure(exclude="*")
    monkeypatch.setenv("DSH_GUARD_THRESHOLDS", "often")
    assert {"guard", "settings"} <= faults().keys()
    (home / "config.yaml").write_text("a: b: c")
    assert "settings" in faults()


def test_a_missing_library_costs_only_its_feature(faults, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "ruamel.yaml", None)
    assert faults()["libraries"].endswith("ruamel.yaml")
    assert cli("classify", "Hello.").out == "DIRECT\n"
