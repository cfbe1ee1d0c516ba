"""A project on disk that tests write to and ask about, through the same path as the tool."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import time
from dataclasses import replace
from pathlib import Path

from dsh_lsp import render
from dsh_lsp.caller import Caller
from dsh_lsp.catalog.servers import SERVERS
from dsh_lsp.errors import LspError
from dsh_lsp.navigator import navigate
from dsh_lsp.query import parse_query
from dsh_lsp.settings import Settings
from dsh_lsp.wire.pool import Pool

PARTS = Path(os.environ.get("DSH_TEST_PARTS") or Path(__file__).parents[3] / ".cache" / "parts")
FOLDERS = {
    "pyright": ["pyright/node_modules/.bin"],
    "typescript-language-server": ["ts5/node_modules/.bin"],
    "tsc": ["ts7/node_modules/.bin"],
    "gopls": ["go/bin"],
    "jdtls": ["java/bin"],
    "bash-language-server": ["bash/node_modules/.bin"],
    "basedpyright": ["web/node_modules/.bin"],
    "intelephense": ["web/node_modules/.bin"],
    "svelteserver": ["web/node_modules/.bin"],
    "yaml-language-server": ["web/node_modules/.bin"],
    "vscode-json-language-server": ["web/node_modules/.bin"],
    "vscode-css-language-server": ["web/node_modules/.bin"],
    "dart": ["dart/bin"],
    "lua-language-server": ["lua/bin"],
    "r-languageserver": ["r/bin"],
    "fortls": ["fortran/bin"],
    "kotlin-language-server": ["kotlin/bin"],
    "clangd-14": ["/usr/lib/llvm-14/bin"],
}
CONFIRMED, UNCONFIRMED = "«", "‹"


class Project:
    """In the text given to `write`, a mark before a name says in which list it must come back."""

    def __init__(self, base, server="ty", folder="project"):
        self.base = Path(os.path.realpath(base))
        self.root = self.base / folder
        self.root.mkdir(parents=True, exist_ok=True)
        self.pool = Pool()
        self.marked = {}
        folders = [str(PARTS / each) for each in FOLDERS.get(server, [])]
        path = [*folders, sysconfig.get_path("scripts"), "/usr/bin", "/bin", os.environ["PATH"]]
        env = {"PATH": os.pathsep.join(path), "HOME": str(self.base / "home"), "LANG": "C.UTF-8"}
        env |= {"CONDA_PREFIX": str(PARTS / "java")} if server == "jdtls" else {}
        env |= {"GOCACHE": str(PARTS / "go-cache"), "CGO_ENABLED": "0"} if server == "gopls" else {}
        (self.base / "home").mkdir(exist_ok=True)
        self.caller = Caller(str(self.root), str(self.base / "hermes"), Settings(timeout=180), env)
        if (name := server.removesuffix("-14")) in {each.name for each in SERVERS}:
            self.providers({name: {}})

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.pool.close()

    def providers(self, servers):
        path = Path(self.caller.hermes_home, "plugins", "dsh_tools", "providers.json")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(servers if isinstance(servers, str) else json.dumps({"servers": servers}))

    def configure(self, **settings):
        self.caller = replace(self.caller, settings=replace(self.caller.settings, **settings))

    def call_with(self, **fields):
        self.caller = replace(self.caller, **fields)

    def write(self, files, encode=str.encode):
        for name, text in files.items():
            self.marked[name] = text
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(encode(unmarked(text)))
        return self

    def remove(self, name):
        (self.root / name).unlink()
        del self.marked[name]

    def move(self, name, to):
        (self.root / name).rename(self.root / to)
        self.marked[to] = self.marked.pop(name)

    def read(self, name):
        return (self.root / name).read_text()

    def contents(self):
        return {
            str(path.relative_to(self.root)): path.is_file() and path.read_bytes()
            for path in self.root.rglob("*")
        }

    def ask(self, action, **arguments):
        try:
            query = parse_query({"action": action, **arguments})
            return json.loads(render.fitted(navigate(query, self.caller, self.pool), query, str))
        except LspError as error:
            return error.as_result()

    def marks(self, mark):
        return sorted(
            (name, number, len(unmarked(line[: found.start()])) + 1)
            for name, text in self.marked.items()
            for number, line in enumerate(text.split("\n"), 1)
            for found in re.finditer(mark, line)
        )

    def at(self, name, needle, word=None):
        """The `file`, `line` and `col` of `word` within the first `needle`."""
        text = unmarked(self.marked[name])
        offset = text.index(needle) + needle.index(word or needle)
        return {
            "file": name,
            "line": text.count("\n", 0, offset) + 1,
            "col": offset - text.rfind("\n", 0, offset),
        }

    def check(self, result):
        """The result lists exactly what is marked, and claims to be complete."""
        assert "error" not in result, result
        assert "incomplete" not in result, result
        assert (spots(result), spots(result, "unconfirmed")) == (
            self.marks(CONFIRMED),
            self.marks(UNCONFIRMED),
        )
        assert result["total"] == len(self.marks(CONFIRMED))

    def check_references(self, **address):
        self.check(self.ask("references", **address))


def unmarked(text):
    return text.replace(CONFIRMED, "").replace(UNCONFIRMED, "")


def spots(result, key="files"):
    assert "error" not in result, result
    return sorted((file["f"], at["l"], at["c"]) for file in result.get(key, []) for at in file["at"])


def names(result, key="files"):
    assert "error" not in result, result
    return sorted(at["n"] for file in result.get(key, []) for at in file["at"])


def eventually(condition):
    ends = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < ends, "the condition never came true"
        time.sleep(0.02)


def is_running(pid):
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout.strip()
    return bool(state) and not state.startswith("Z")


def python(project, *arguments):
    """What a program of the project prints."""
    run = subprocess.run(
        [sys.executable, "-SB", *arguments], cwd=project.root, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return run.stdout


class FaultyProject(Project):
    """Served by fake_server.py, under ty's name so that it is taken to be ready at once."""

    def __init__(self, base, faults=None, name="ty", **entry):
        super().__init__(base)
        command = [
            sys.executable,
            "-S",
            str(Path(__file__).with_name("fake_server.py")),
            json.dumps(faults or {}),
        ]
        self.providers({name: {"command": command, "extensions": [".py"], **entry}})
        self.write({"pyproject.toml": "", "a.py": "name = 1\n"})

    def hover(self, file="a.py"):
        return self.ask("hover", file=file, line=1, col=1)

    def received(self, method=None):
        log = self.base / "log.jsonl"
        messages = [json.loads(line) for line in log.read_text().split("\n")[:-1]] if log.exists() else []
        return [message for message in messages if message.get("method") == method]
