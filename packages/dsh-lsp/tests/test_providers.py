"""providers.json, and the built-in table."""

from pathlib import Path

import pytest

from dsh_lsp.catalog.providers import load_catalog, parse_catalog
from dsh_lsp.catalog.servers import SERVERS
from dsh_lsp.errors import LspError
from dsh_lsp.project.languages import LANGUAGES

PACKAGE = Path(__file__).parents[1]
ZLS = '{"servers": {"mine": {\n"command": ["zls", "-v"],\n"extensions": [".zig"]\n}}}'


def serving(text, path):
    return [server.name for server in parse_catalog(text, "providers.json").serving(path)]


@pytest.mark.parametrize(
    ("text", "path", "expected"),
    [
        ("", "a.PY", ["ty", "pyright", "basedpyright", "pylsp"]),
        ('{"servers": {"pylsp": {}}}', "a.py", ["pylsp"]),
        (
            '{"version": 1, "servers": {"ty": {"disabled": true}}}',
            "a.py",
            ["pyright", "basedpyright", "pylsp"],
        ),
        ('{"servers": {"x": {"command": "x", "extensions": [".pyi"]}}}', "a.pyi", ["x"]),
        (ZLS, "a.zig", ["mine"]),
        (ZLS, "a.go", ["gopls"]),
        (ZLS, "a.unknown", []),
    ],
)
def test_a_users_entry_wins(text, path, expected):
    assert serving(text, path) == expected


@pytest.mark.parametrize(
    "data",
    [
        ZLS.encode("utf-8-sig"),
        ZLS.encode("utf-16"),
        ZLS.replace("\n", "\r\n").encode(),
        ZLS.replace('[".zig"]', '"*.ZIG"').encode(),
        ZLS.replace('["zls", "-v"]', '"zls -v"').encode(),
    ],
)
def test_an_ordinary_file_reads_like_a_clean_one(tmp_path, data):
    path = tmp_path / "plugins/dsh_tools/providers.json"
    path.parent.mkdir(parents=True)
    path.write_bytes(data)
    assert load_catalog(str(tmp_path)).custom == parse_catalog(ZLS, str(path)).custom


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (ZLS.replace('"-v"],', '"-v"]'), 3, "plain JSON"),
        (ZLS.replace('"extensions"', '"extension"'), 3, "Did you mean extensions?"),
        (ZLS.replace('["zls", "-v"]', "[]"), 2, "servers.mine.command must be a list"),
        (ZLS.replace('["zls", "-v"]', '"zls \'"'), 2, "command must be a list"),
        (ZLS.replace('".zig"', '".zig, .zon"'), 3, "one dot in each"),
        (ZLS.replace('"extensions": [".zig"]', '"env": {"A": null}'), 3, "names and texts"),
        (ZLS.replace('"extensions": [".zig"]', '"language_id": 3'), 3, "must be a text"),
        (ZLS.replace('"extensions": [".zig"]', '"settings": {}'), 1, "needs extensions"),
        (ZLS.replace('"extensions"', '"command"'), 3, "given twice"),
        ('{\n"server": {}}', 2, "Did you mean servers?"),
        ('{"servers":\n{"ty": true}}', 2, "must be a mapping"),
        ('{"servers": []}', 1, "must be an object"),
        ("[]", 1, "must be a mapping"),
        ('{\n"version": 2, "new": 1}', 2, "needs a newer dsh-lsp"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, line, words):
    with pytest.raises(LspError, match=rf"^providers\.json, line {line}: ") as raised:
        parse_catalog(text, "providers.json")
    assert words in str(raised.value)


def test_an_edit_to_the_file_counts_in_the_next_query(project):
    project.write({"sub/a.py": "def save(): ...\n", "sub/ROOT": ""})
    assert project.ask("definitions", symbol="save")["root"] == str(project.root)
    project.providers(
        {"ty": {"command": ["sh", "-c", 'echo "$WORD" > ../said; exec ty server'], "env": {"WORD": 7}}}
    )
    assert project.ask("definitions", symbol="save")["total"] == 1
    assert (project.base / "said").read_text() == "7\n"
    project.providers(
        {"mine": {"command": ["ty", "server"], "extensions": [".py"], "root_markers": ["ROOT"]}}
    )
    assert project.ask("definitions", file="sub/a.py", symbol="save")["root"] == str(project.root / "sub")
    project.providers("{")
    assert "line 1" in project.ask("servers")["error"]
    project.providers("\0")
    assert "binary" in project.ask("servers")["error"]


def test_servers_tells_installed_from_dead_missing_and_disabled(project):
    project.write(
        {
            "a.py": "",
            "bin/dead": "#!/bin/sh\nexit 1\n",
            "node_modules/.bin/tsc": "#!/bin/sh\necho Version 5.9\n",
        }
    )
    for program in ("bin/dead", "node_modules/.bin/tsc"):
        (project.root / program).chmod(0o755)
    (project.root / "node_modules/.bin/rust-analyzer").symlink_to("../../bin/dead")
    project.providers({"pylsp": {"disabled": True}, "zls": {"command": ["bin/dead"]}})
    project.call_with(env={"PATH": "/nowhere"})
    project.ask("symbols", file="a.py")
    servers = {each["name"]: each for each in project.ask("servers")["servers"]}
    states = [servers[name]["status"] for name in ("ty", "zls", "pylsp", "rust-analyzer", "tsc")]
    assert states == ["installed", "installed", "disabled", "missing", "missing"]
    assert (servers["ty"]["running"], servers["tsc"]["running"]) == ([str(project.root)], [])
    project.write({"a.ts": "", "a.rs": ""})
    assert project.ask("symbols", file="a.ts")["code"] == "LSP_UNAVAILABLE"
    assert "rustup component add" in project.ask("symbols", file="a.rs")["error"]


def test_the_shipped_example_is_valid():
    text = (PACKAGE / "src/dsh_lsp/providers.example.json").read_text()
    assert serving(text, "a.zig") == ["zls"]


@pytest.mark.parametrize("page", ["docs/servers.md", "src/dsh_lsp/skills/lsp-code-navigation/SKILL.md"])
def test_every_language_has_a_server_whose_install_command_is_documented(page):
    assert {server.language.name for server in SERVERS} == {language.name for language in LANGUAGES}
    assert sum(language.is_code for language in LANGUAGES) >= 20
    rows = (PACKAGE / page).read_text().splitlines()
    for server in SERVERS:
        assert sum(f"| {server.name} | `{server.install}` |" in row for row in rows) == 1, server.name
