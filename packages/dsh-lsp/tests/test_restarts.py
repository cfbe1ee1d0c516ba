"""A server lives through new files and caches, and is asked to stop before it is killed."""

import pytest

from .helpers import FaultyProject, Project, names, spots
from .test_conformance import SAMPLES, each_server

RESTARTED = ("r-languageserver", "kotlin-language-server")


def session(project):
    [slot] = project.pool._slots.values()
    return slot.supervisor.session


@pytest.mark.parametrize("server", each_server(name for name in SAMPLES if name not in RESTARTED))
def test_a_new_file_or_a_cache_restarts_nothing(tmp_path, server):
    sample = SAMPLES[server]
    address = {"file": sample.lib, "symbol": sample.greet}
    name, text = sample.extra
    with Project(tmp_path, server) as project:
        project.write(sample.files | {".gitignore": ".cache/\n", "node_modules/x/index.js": ""})
        project.check_references(**address)
        first = session(project)
        project.write(
            {"node_modules/.vite-temp/a.mjs": "", ".cache/package.json": "{}", ".cache/.gitignore": "*"}
        )
        if (
            server == "rust-analyzer"
        ):  # The sample's further file is a crate of its own, which does restart it.
            name, text = "src/extra.rs", text.replace("sample::", "crate::")
            project.write({sample.lib: sample.files[sample.lib] + "pub mod extra;\n"})
        project.write({name: text}).check_references(**address)
        _, line, col = max(mark for mark in project.marks("«") if mark[0] == name)
        assert spots(project.ask("definitions", file=name, line=line, col=col)) == [
            tuple(project.at(sample.lib, sample.greet + sample.declaration).values())
        ]
        assert session(project) is first


MISSING_MODULE = {
    "py": (
        {"pyproject.toml": "", "app.py": "from new.deep.lib import save\nsave()\n"},
        {"new/deep/lib.py": "def save(): ...\n", "new/other/user.py": "from new.deep.lib import save\n"},
    ),
    "ts": (
        {"tsconfig.json": "{}", "app.ts": 'import { save } from "./new/deep/lib";\nsave();\n'},
        {
            "new/deep/lib.ts": "export function save() {}\n",
            "new/other/user.ts": 'import { save } from "../deep/lib";\n',
        },
    ),
}


@pytest.mark.parametrize(
    ("server", "extension"),
    [
        ("ty", "py"),
        ("typescript-language-server", "ts"),
        pytest.param("pylsp", "py", marks=pytest.mark.slow),
        pytest.param("pyright", "py", marks=pytest.mark.slow),
        pytest.param("tsc", "ts", marks=pytest.mark.slow),
    ],
)
def test_an_import_resolves_as_soon_as_its_module_is_written(tmp_path, server, extension):
    before, new = MISSING_MODULE[extension]
    use = {"file": f"app.{extension}", "line": 2, "col": 1}
    with Project(tmp_path, server) as project:
        assert "incomplete" in project.write(before).ask("definitions", **use)
        first = session(project)
        project.write(new)
        assert [file for file, *_ in spots(project.ask("definitions", **use))] == [next(iter(new))]
        assert project.ask("references", file=next(iter(new)), symbol="save")["total"] == 3
        assert session(project) is first


def test_a_build_into_an_ignored_folder_restarts_nothing(project):
    project.write({".gitignore": "out/\n", "lib.py": "def save(): ...\n"}).check_references(symbol="save")
    first = session(project)
    project.write({f"out/m{number}.py": "" for number in range(80)})
    project.write({"out/user.py": "from lib import «save\n"}).check_references(symbol="save")
    assert session(project) is first


@pytest.mark.parametrize("fault", [{}, "ignore"])
def test_a_server_is_asked_to_shut_down(tmp_path, fault):
    with FaultyProject(tmp_path, {"shutdown": fault}) as project:
        project.hover()
    [request] = project.received("shutdown")
    assert "params" not in request
    assert len(project.received("exit")) == (not fault)


def test_a_server_that_asks_and_never_reads_is_ended(tmp_path):
    with FaultyProject(tmp_path, {"textDocument/hover": "pester"}) as project:
        assert "kept sending requests without reading the answers" in project.hover()["error"]


def test_a_panic_is_reported_by_its_cause(tmp_path):
    with FaultyProject(tmp_path, {"textDocument/hover": "panic"}) as project:
        assert project.hover()["error"].endswith("exited with 2. It said: panic: no such call")


def test_callees_are_found_although_the_call_hierarchy_kills_the_server(tmp_path):
    def at(line, start, end):
        return {"start": {"line": line, "character": start}, "end": {"line": line, "character": end}}

    uri = (tmp_path.resolve() / "project/a.py").as_uri()
    run = {"name": "run", "kind": 12, "range": at(0, 0, 17), "selectionRange": at(0, 4, 7)}
    capabilities = {"callHierarchyProvider": True, "documentSymbolProvider": True}
    faults = {
        "initialize": {"result": {"capabilities": capabilities}},
        "textDocument/documentSymbol": {"result": [run]},
        "textDocument/definition": {"result": [{"uri": uri, "range": at(0, 4, 7)}]},
        "textDocument/prepareCallHierarchy": "panic",
    }
    with FaultyProject(tmp_path, faults) as project:
        result = project.write({"a.py": "def run(): run()\n"}).ask("callees", file="a.py", line=1, col=5)
        assert names(result) == ["run"]
        assert len(project.received("textDocument/prepareCallHierarchy")) == 1


def test_a_file_name_that_is_not_utf_8_does_not_stop_the_answer(project):
    project.write({"lib.py": "def save(): ...\n«save()\n", "caf\udce9.py": "from lib import ‹save\n"})
    project.check_references(symbol="save")
    assert "its name is not UTF-8. Rename it" in project.ask("symbols", file="caf\udce9.py")["error"]
