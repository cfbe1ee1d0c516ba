"""The same questions, across files, put to every server of a programming language that can be installed."""

import os
import re
from pathlib import Path

import pytest

from dsh_lsp.catalog.servers import SERVERS

from . import samples
from .helpers import CONFIRMED, UNCONFIRMED, Project, names, spots, unmarked
from .test_data_servers import SAMPLES as DATA

SAMPLES = {
    "ty": samples.PYTHON,
    "pylsp": samples.PYTHON,
    "pyright": samples.PYTHON,
    "typescript-language-server": samples.TYPESCRIPT,
    "tsc": samples.TYPESCRIPT,
    "gopls": samples.GO,
    "rust-analyzer": samples.RUST,
    "clangd": samples.CPP,
    "jdtls": samples.JAVA,
    "bash-language-server": samples.BASH,
    "basedpyright": samples.PYTHON,
    "clangd-14": samples.CPP,
    "dart": samples.DART,
    "intelephense": samples.PHP,
    "lua-language-server": samples.LUA,
    "r-languageserver": samples.R,
    "fortls": samples.FORTRAN,
    "kotlin-language-server": samples.KOTLIN,
}
SLOW = SAMPLES.keys() - {"ty", "pylsp", "typescript-language-server", "gopls", "clangd"}
LACKS = {
    "pylsp": {"implementations"},
    "pyright": {"implementations"},
    "bash-language-server": {"implementations", "callees", "type_definitions"},
}
# What docs/servers.md says that a server fails.
FAILS = {
    "intelephense": dict.fromkeys(
        (
            "test_implementations_and_type_definitions",
            "test_diagnostics_rename_and_no_litter",
            "test_line_ends_and_a_bom_change_nothing",
        ),
        "`implementations`, `type_definitions` and `rename` need a licence key",
    ),
    "kotlin-language-server": {"test_implementations_and_type_definitions": "it confirms no implementations"},
}
AWKWARD_FOLDER = "my prójèct #1 %41"


def each_server(names=SAMPLES):
    return [
        pytest.param(name, marks=[pytest.mark.xdist_group(name), *[pytest.mark.slow] * (name in SLOW)])
        for name in names
    ]


@pytest.fixture(autouse=True)
def known_failure(request):
    for server in request.node.callspec.params.values() if hasattr(request.node, "callspec") else ():
        if reason := FAILS.get(server, {}).get(request.function.__name__):
            request.applymarker(pytest.mark.xfail(reason=reason, strict=True))


@pytest.fixture(scope="module", params=each_server())
def served(request, tmp_path_factory):
    """Shared by the tests that change nothing."""
    # As the docs say, R's server garbles such a path, and Kotlin's does not start in it.
    folder = "project" if request.param in ("r-languageserver", "kotlin-language-server") else AWKWARD_FOLDER
    with Project(tmp_path_factory.mktemp("sample"), request.param, folder) as project:
        yield project.write(SAMPLES[request.param].files), SAMPLES[request.param], request.param


@pytest.fixture(params=each_server())
def fresh(request, tmp_path):
    with Project(tmp_path, request.param) as project:
        yield project.write(SAMPLES[request.param].files), SAMPLES[request.param], request.param


def place(address):
    return address["file"], address["line"], address["col"]


def says_it_lacks(result, server, action):
    if action not in LACKS.get(server, ()):
        return False
    assert result["code"] == "LSP_ERROR"
    assert re.search(r"does not offer .* \(-32601\)\. (Use|Read) ", result["error"])
    return True


def test_the_table_says_which_servers_are_run():
    page = (Path(__file__).parents[1] / "docs/servers.md").read_text()
    rows = re.findall(r"(?m)^\|.*\| (\S+) \| `.*` \| (tested|partly|data|untested) \|$", page)
    run = dict.fromkeys(SAMPLES, "tested") | dict.fromkeys(FAILS, "partly") | dict.fromkeys(DATA, "data")
    assert rows == [(server.name, run.get(server.name, "untested")) for server in SERVERS]
    assert {run.get(server.name) for server in SERVERS if server.tested} == {"tested"}


def test_references_by_every_kind_of_address(served):
    project, sample, server = served
    use = project.at(sample.app, sample.greet + (' "a"' if sample is samples.BASH else '("a")'))
    for address in (
        {"symbol": sample.greet},
        {"file": sample.lib, "symbol": sample.greet},
        {"file": sample.app, "symbol": sample.greet},
        {"file": sample.app, "line": use["line"], "symbol": sample.greet},
        use,
    ):
        project.check_references(**address)
    assert project.pool.running() == [(server.removesuffix("-14"), str(project.root))]
    with_declaration = project.ask("references", **use, include_declaration=True)
    assert place(project.at(sample.lib, sample.greet + sample.declaration)) in spots(with_declaration)


def test_definitions_after_wide_characters(served):
    project, sample, _ = served
    _, line, col = max(mark for mark in project.marks(CONFIRMED) if mark[0] == sample.app)
    expected = place(project.at(sample.lib, sample.greet + sample.declaration))
    assert spots(project.ask("definitions", file=sample.app, line=line, col=col)) == [expected]
    result = project.ask("definitions", symbol=sample.greet)
    assert spots(result) == [expected]
    assert result["files"][0]["at"][0]["ec"] == expected[2] + len(sample.greet)


def test_a_method_is_told_from_its_namesake(served):
    project, sample, _ = served
    if not sample.load:
        assert project.ask("references", symbol="Store.load")["code"] == "LSP_BAD_ARGS"
        return
    result = project.ask("references", symbol=f"Store.{sample.load}")
    assert spots(result) == [place(project.at(sample.app, f"store{sample.access}{sample.load}", sample.load))]
    assert result.keys() == {"root", "total", "files"}
    candidates = project.ask("references", symbol=sample.load)["candidates"]
    assert sorted(each["n"] for each in candidates) == [f"Other.{sample.load}", f"Store.{sample.load}"]


def test_hover_symbols_and_search(served):
    project, sample, _ = served
    assert sample.greet in project.ask("hover", file=sample.app, symbol=sample.greet)["text"]
    [greet] = [
        each for each in project.ask("symbols", file=sample.lib)["symbols"] if sample.greet in each["n"]
    ]
    assert (sample.lib, greet["l"], greet["c"]) == place(
        project.at(sample.lib, sample.greet + sample.declaration)
    )
    assert greet["k"] in ("function", "method")
    assert greet["el"] > greet["l"]
    assert (sample.lib, greet["l"], greet["c"]) in spots(project.ask("search", symbol="REE"))


def test_implementations_and_type_definitions(served):
    project, sample, server = served
    result = project.ask("implementations", symbol="Loader" if sample.load else sample.greet)
    if not sample.load and server not in LACKS:
        assert not result.get("total"), "the sample has no types"
        return
    if not says_it_lacks(result, server, "implementations"):
        assert [at["s"] for file in result["files"] for at in file["at"] if "Store" not in at["s"]] == []
        assert result["total"] == 1
    result = project.ask(
        "type_definitions", **project.at(sample.app, f"store{sample.access}" if sample.load else "run")
    )
    if not says_it_lacks(result, server, "type_definitions"):
        assert spots(result) == spots(project.ask("definitions", symbol="Store"))


def test_callers_and_callees(served):
    project, sample, server = served
    result = project.ask("callers", symbol=sample.greet)
    assert spots(result) == project.marks(CONFIRMED)[-2:]
    assert [name.removeprefix("App.") for name in names(result)] == ["run", "run"]
    assert spots(result, "unconfirmed") == project.marks(UNCONFIRMED)
    result = project.ask("callees", symbol="run")
    if not says_it_lacks(result, server, "callees"):
        assert names(result) == list(filter(None, [sample.greet, sample.load, sample.load]))
        assert "unconfirmed" not in result


def test_every_change_on_disk_counts_in_the_next_answer(fresh):
    project, sample, _ = fresh
    address = {"file": sample.lib, "symbol": sample.greet}
    name, text = sample.extra
    project.check_references(**address)
    project.write({name: text}).check_references(**address)
    project.move(name, sample.moved)
    project.check_references(**address)

    # The same size and the same modification time.
    before = os.stat(project.root / sample.moved)
    project.write({sample.moved: re.sub(r"\n(\s)(.*«.*)\n", r"\n\n\1\2", text)})
    os.utime(project.root / sample.moved, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert os.stat(project.root / sample.moved).st_size == before.st_size
    project.check_references(**address)

    project.remove(sample.moved)
    project.check_references(**address)
    project.write({sample.app: sample.files[sample.app].replace("\n", "\n\n")}).check_references(**address)
    project.write({sample.lib: sample.files[sample.lib].replace("\n", "\n\n")}).check_references(**address)


def test_diagnostics_rename_and_no_litter(fresh):
    project, sample, server = fresh
    before = project.contents()

    def error_lines():
        result = project.ask("diagnostics", file=sample.app)
        assert "in time" not in result.get("incomplete", "")
        return {each["l"] for each in result["diagnostics"] if each["sev"] == "e"}

    assert error_lines() == set()
    project.write({sample.app: sample.files[sample.app].replace(*sample.mistake)})
    assert project.at(sample.app, sample.mistake[1])["line"] in error_lines()
    project.write({sample.app: sample.files[sample.app]})
    assert error_lines() == set()

    # These two do not look for a missing method.
    if sample.load and server not in ("pylsp", "rust-analyzer"):
        [(name, text)] = [
            (n, t)
            for n, t in sample.files.items()
            if n != sample.app and "Store" in t and f"{sample.load}(" in t
        ]
        project.write({name: text.replace(f"{sample.load}(", "gone(")})
        assert project.at(sample.app, f"store{sample.access}{sample.load}")["line"] in error_lines()
        project.write({name: text})

    new = sample.greet + "ing"
    preview = project.ask("rename", symbol=sample.greet, new_name=new)
    assert preview.get("applied") is False, preview
    assert project.contents() == before
    applied = project.ask("rename", symbol=sample.greet, new_name=new, apply=True)
    assert applied.get("applied") is True, applied
    assert applied["files"] == preview["files"]
    assert applied["unconfirmed_total"] == 2
    renamed = sample.files[sample.app].replace(CONFIRMED + sample.greet, CONFIRMED + new)
    assert project.read(sample.app) == unmarked(renamed)
    assert new + sample.declaration in project.read(sample.lib)
    assert project.ask("references", symbol=new)["total"] == len(project.marks(CONFIRMED))
    assert error_lines() == set()
    project.pool.close()
    assert project.contents().keys() == before.keys()


ENCODINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
}


def test_line_ends_and_a_bom_change_nothing(fresh):
    project, sample, _ = fresh
    name, text = sample.extra
    project.write({sample.app: sample.files[sample.app]}, ENCODINGS["bom"])
    project.write({sample.lib: sample.files[sample.lib]}, ENCODINGS["crlf"])
    project.write({name: text}, ENCODINGS["cr"])
    project.check_references(symbol=sample.greet)
    before = project.contents()
    assert project.ask("rename", symbol=sample.greet, new_name="Zz", apply=True).get("applied")
    after = project.contents()
    for path in (sample.app, sample.lib, name):
        assert b"Zz" in after[path]
        assert after[path].replace(b"Zz", sample.greet.encode()) == before[path]
