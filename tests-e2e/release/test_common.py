"""`_common/` and the table of needs, which every package holds a copy of."""

import importlib
import json
import sys
import types
from dataclasses import dataclass, field
from typing import Annotated, Literal

import pytest


@pytest.fixture(params=["dsh_lsp", "dsh_sandbox", "dsh_loopguard"])
def load(request):
    return lambda module: importlib.import_module(f"{request.param}.{module}")


@pytest.mark.parametrize(
    ("raw", "values", "problem"),
    [
        (None, {}, None),
        (
            {"timeout": " 5", "quiet": "Yes", "names": "a"},
            {"timeout": 5, "quiet": True, "names": ("a",)},
            None,
        ),
        ({"timeout": None, "quiet": False}, {"quiet": False}, None),
        ({"timeout": True}, {}, ("timeout", "s.timeout must be a whole number from 1 to 9, not True")),
        ({"timeout": 10, "quiet": 1}, {"quiet": True}, ("timeout", "not 10")),
        ({"quiet": "maybe"}, {}, ("quiet", "true or false")),
        ({"names": [1]}, {}, ("names", "a list of texts")),
        ({"names": [""]}, {}, ("names", "a list of texts")),
        ({"mode": "c"}, {}, ("mode", "s.mode must be one of 'a' or 'b', not 'c'.")),
        ({"Timout": 1}, {}, ("timeout", "Did you mean timeout?")),
        ({"problems": 1}, {}, ("problems", "The settings are: timeout, quiet, names, mode.")),
        (["timeout"], {}, ("", "must be a mapping")),
    ],
)
def test_fields_are_checked_one_by_one(load, raw, values, problem):
    validation = load("_common.validation")

    @dataclass
    class Settings:
        timeout: Annotated[int, validation.whole_number(1, 9)] = 1
        quiet: validation.Flag = False
        names: validation.Texts = ()
        mode: Literal["a", "b"] = "a"
        problems: tuple = field(default=(), metadata=validation.INTERNAL)

    read, problems = validation.check_fields(Settings, raw, "s")
    assert read == values
    assert [(each.key, problem[1] in each.message) for each in problems] == (
        [(problem[0], True)] if problem else []
    )


def test_sections_required_fields_and_records(load):
    validation = load("_common.validation")

    def even(number):
        if number % 2:
            raise ValueError("even")
        return number

    @dataclass
    class Section:
        size: Annotated[int, validation.Expect("a number", after=even)] = 0
        auto: validation.Flag = False

    @dataclass
    class Call:
        name: str
        loops: Section = field(default_factory=Section)

    assert validation.check_fields(Call, {"loops": {"size": 3, "auto": "on"}, "nam": 1}, noun="argument") == (
        {"loops": Section(auto=True)},
        [
            ("loops.size", "loops.size must be even, not 3."),
            ("name", "nam is not an argument. Did you mean name?"),
        ],
    )
    assert validation.check_fields(Call, {})[1] == [("name", "name is required.")]
    assert validation.check_value(list[Call], [{"name": "a"}], "file") == [Call("a")]
    with pytest.raises(ValueError, match=r"^file\[0\].name is required\.$"):
        validation.check_value(list[Call], [{}], "file")


ENTRY = "plugins:\n  entries:\n    dsh-sandbox:\n"
GOOD = ENTRY + "      settings:\n        hide: [~/a]\n"
ENDLESS = {
    "itself": "a: &a {" + ", ".join(f"k{n}: *a" for n in range(30)) + "}",
    "lists": "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 30}]\n" for n in range(8)),
    "merges": "a0: &a0 {k: x}\n"
    + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n},' * 30}]}}\n" for n in range(8)),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", None),
        (GOOD, None),
        ("\ufeff" + GOOD.replace("\n", "\r\n"), None),
        (GOOD + "      allow_tool_override: false\nplatforms: {}\nmodel: a\nmodel: b\n", None),
        (
            GOOD + "    other:\n      settings:\n        hide: x\n    dsh-lsp: {settings: {platforms: x}}",
            None,
        ),
        ("base: &b {hide: x}\n" + ENTRY + "      settings:\n        <<: *b\n        hide: y\n", None),
        (ENTRY + "      settings:\n      hide: [~/a]\n", ("hide", "line 5: hide has no effect at plugins.")),
        (ENTRY + "      hide: [~/a]\n", ("hide", "Move it under plugins.entries.dsh-sandbox.settings")),
        (ENTRY + "      enforced: true\n", ("enforce", "enforced has no effect")),
        (GOOD.replace("dsh-sandbox", "dsh_sandbox"), ("hide", "plugins.entries.dsh_sandbox.settings")),
        (GOOD.replace("dsh-sandbox", "sandbox"), ("hide", "no effect")),
        (GOOD.replace("settings", "setings"), ("hide", "no effect")),
        (GOOD.replace("entries", "entry"), ("hide", "no effect")),
        (GOOD.replace("plugins", "plugin"), ("hide", "no effect")),
        (ENTRY + "    settings:\n      hide: [~/a]\n", ("hide", "at plugins.entries.settings")),
        (GOOD.replace("dsh-sandbox", "dsh-tools"), ("hide", "at plugins.entries.dsh-tools.settings")),
        (GOOD.replace("settings", "Settings").replace("hide", "Hide"), ("hide", "Hide has no effect")),
        (GOOD.replace("-", "_").replace("hide", "enforced"), ("enforce", "enforced has no effect")),
        (GOOD + "        settings:\n          enforce: true\n", ("enforce", "at plugins.entries.dsh-")),
        (GOOD + "        sandbox: {enforce: true}\n", ("enforce", "dsh-sandbox.settings.sandbox.")),
        (
            GOOD.replace("hide", "hide_paths"),
            ("hide", "line 5: hide_paths has no effect. Did you mean hide?"),
        ),
        (GOOD.replace("hide", "hidden-paths"), ("hide", "Did you mean hide?")),
        (GOOD + "        colour: red\n        platforms: {hide: x}\n", None),
        (GOOD.replace("hide", "denyRead"), ("hide", "denyRead has no effect. Did you mean hide?")),
        (GOOD.replace("dsh-sandbox", "dsh-lsp"), ("hide", "at plugins.entries.dsh-lsp.settings")),
        (GOOD.replace("dsh-sandbox", "dsh-lsp").replace("hide", "platforms"), None),
        (GOOD.replace("dsh-sandbox", "weather"), None),
        (GOOD + "        allowed_domains:\n        # - example.com\n", ("allowed_domains", "has no value")),
        (GOOD + "        allowed_domains: null\n        enforce:\n", None),
        (GOOD + "mcp_servers:\n  sandbox: {platforms: [linux]}\n", None),
        ("enforce: true\n", ("enforce", "at the top level")),
        ("plugins.entries.dsh-sandbox.settings.hide: x\n", ("hide", "a line of its own")),
        (GOOD + "  entries:\n    dsh-lsp: {}\n", ("hide", "repeated further down")),
        (GOOD + "plugins: {enabled: [dsh-sandbox]}\n", ("hide", "repeated further down")),
        ("plugins: {enabled: [dsh-sandbox]}\n" + GOOD, ("plugins", "line 1: plugins.enabled has no effect")),
        (GOOD + "        hide: [~/b]\n", ("hide", "line 5")),
        ("remote_hosts: {hosts: {a: {user: x, user: y}}}\n", ("remote_hosts", "remote_hosts.hosts.a.user")),
        (GOOD + "\t- tab\n", ("", "line 6: not valid YAML")),
        (GOOD + "        expose:\n        - !keep.env\n", ("", "line 7: not valid YAML")),
        (GOOD + "since: 2025-13-01\n", ("", "not valid YAML")),
        (GOOD + "name: {{ template }}\n", ("", "not valid YAML")),
        ("a: &a\n  <<: *a\n", ("", "an alias holds itself")),
        *(pytest.param(text, ("", "over 20,000 values"), id=name) for name, text in ENDLESS.items()),
        ("- a\n", ("", "must be a mapping")),
        (GOOD.encode("utf-16"), ("", "not UTF-8")),
    ],
)
def test_slips_in_the_config_file(load, tmp_path, text, expected):
    file = tmp_path / "config.yaml"
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    names = ("allowed_domains", "hide", "enforce", "platforms")
    slips = load("_common.slips").find_slips(file, "dsh-sandbox", names, ["remote_hosts"])
    assert [(slip.key, expected[1] in slip.message) for slip in slips] == (
        [(expected[0], True)] if expected else []
    ), slips


@pytest.mark.parametrize("text", ENDLESS.values(), ids=ENDLESS)
def test_a_config_whose_aliases_never_end_is_not_loaded(load, tmp_path, monkeypatch, text):
    monkeypatch.setenv("HERMES_HOME", str(tmp_path))
    profile, file = load("_common.profile"), tmp_path / "config.yaml"
    file.write_text(text)
    assert not profile.read_config(file)
    with pytest.raises(profile.ToolError, match=r"config\.yaml: an alias .* Remove that alias"):
        profile.activate()
    file.write_text("a: &a {k: x}\nb: *a\n")
    profile.activate()
    assert profile.read_config(file)["b"] == {"k": "x"}


@pytest.mark.parametrize(
    ("variables", "active", "expected"),
    [
        ({}, None, ".hermes"),
        ({}, "default\n", ".hermes"),
        ({}, "\ufeffwork\r\n", ".hermes/profiles/work"),
        ({"HERMES_HOME": "~/.hermes"}, "work", ".hermes/profiles/work"),
        ({"HERMES_HOME": "~/.hermes", "HERMES_SESSION_ID": "s"}, "work", ".hermes"),
        ({"HERMES_HOME": "~/.hermes/profiles/play"}, "work", ".hermes/profiles/play"),
    ],
)
def test_the_active_profile(load, tmp_path, monkeypatch, variables, active, expected):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".hermes").mkdir()
    if active:
        (tmp_path / ".hermes/active_profile").write_text(active)
    assert load("_common.profile").homes(variables) == (tmp_path / expected, tmp_path / ".hermes")


@pytest.mark.parametrize(
    ("failure", "status", "code"),
    [
        ("X_BAD_ARGS", 2, "X_BAD_ARGS"),
        ("X_DENIED", 1, "X_DENIED"),
        (OSError("full"), 1, "X_ERROR"),
        (KeyError("bug"), 1, "X_ERROR"),
    ],
)
def test_a_failure_becomes_a_message_and_an_exit_code(load, capsys, failure, status, code):
    console = load("_common.console")

    def work():
        raise console.ToolError(failure, "\x1b[2JCause. \x9bFix.") if isinstance(failure, str) else failure

    assert console.run("dsh-x", work, as_json=True) == console.run("dsh-x", work, as_json=False) == status
    printed = capsys.readouterr()
    assert json.loads(printed.out)["code"] == code
    assert printed.err.startswith("dsh-x: ")
    assert not {"\x1b", "\x9b"} & set(printed.out + printed.err)


def test_a_wrong_command_line_is_json_if_that_was_asked_for(load, capsys):
    console = load("_common.console")
    parser = console.Parser(prog="dsh-x")
    command = parser.add_subparsers().add_parser("list")
    console.add_json_flag(command)
    command.add_argument("name")
    with pytest.raises(SystemExit, match="2"):
        parser.parse_args(["list", "--json"])
    assert json.loads(capsys.readouterr().out)["code"] == "BAD_ARGS"


def test_a_need_is_found_wherever_a_hermes_keeps_it(load, monkeypatch):
    need = load("host.need")
    row = need.Need("adding", ("no_such_module:add", "moved.maths:add"))
    newer_only = need.Need("more", ("no_such_module:more",), since=row)
    assert not newer_only.applies
    with pytest.raises(
        need.UnmetNeed, match=r"lacks no_such_module\.add or moved\.maths\.add, .* for adding"
    ):
        row(1, 2)
    monkeypatch.setitem(sys.modules, "hermes_agent.moved.maths", types.SimpleNamespace(add=int.__add__))
    assert (row(1, 2), newer_only.applies) == (3, True)
