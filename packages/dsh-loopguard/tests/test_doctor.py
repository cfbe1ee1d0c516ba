import json
import sys

import pytest

from dsh_loopguard.host import guardrails, hermes


@pytest.fixture
def faults(cli):
    def run():
        result = cli("doctor", "--json")
        report = json.loads(result.out)
        assert (result.status == 0) == report["ok"]
        return {check["name"]: check["detail"] for check in report["checks"] if not check["ok"]}

    return run


def test_without_hermes_all_else_is_still_tried(faults, cli):
    assert faults() == {}
    printed = cli("doctor").out
    assert "hermes: not in this Python" in printed
    assert "ok    guard: a reminder came with identical call number 3" in printed


def test_bad_settings(faults, configure, home, monkeypatch):
    configure(exclude="*")
    monkeypatch.setenv("DSH_GUARD_THRESHOLDS", "often")
    assert faults().keys() == {"guard", "settings"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: b: c", "not valid YAML"),
        ("plugins: {entries: {dsh-loopguard: {thresholds: [4]}}}", "has no effect"),
    ],
)
def test_a_slip_in_the_config_file(faults, home, text, cause):
    (home / "config.yaml").write_text(text)
    assert cause in faults()["settings"]


@pytest.mark.parametrize(
    ("reports", "counted"),
    [([(True, "a"), (False, "b")], 16), ([(False, "a")], 0), ([(True, "a"), (True, "a")], 16)],
    ids=["the ids differ", "no result is offered", "offered twice"],
)
def test_a_hermes_whose_hooks_would_be_miscounted(faults, monkeypatch, reports, counted):
    call = {"tool_name": "t", "args": {}, "session_id": "doctor"}
    fired = [(hook, call | {"tool_call_id": f"{name}{n}"}) for n in range(8) for hook, name in reports]
    monkeypatch.setattr(guardrails, "hooks_fired_by", lambda _: fired)
    monkeypatch.setattr("dsh_loopguard.cli.doctor.hermes", Installed())
    assert f"8 calls count as {counted}" in faults()["guard"]


class Installed:
    def __getattr__(self, name):
        return (lambda: True) if name == "is_installed" else getattr(hermes, name)


def test_a_missing_library_costs_only_its_feature(faults, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "jsonschema", None)
    assert faults() == {"libraries": "missing: jsonschema"}
    assert cli("classify", "Hello.").out == "DIRECT\n"
