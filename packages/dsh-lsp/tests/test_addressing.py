"""The ways a model names a symbol, right and wrong."""

import pytest

from dsh_lsp.actions.query import Query, parse_query
from dsh_lsp.actions.table import ACTIONS
from dsh_lsp.client.replies import dotted

from .helpers import Project, names, spots

FILES = {
    "pyproject.toml": "",
    "pkg/__init__.py": "",
    "pkg/store.py": """import json
class Store:
    def load(self, path):
        return json.dumps(path)
class Other:
    def load(self): ...
def load(): ...
def both(a: Store, b: Other):
    a.load(1), b.load()  # load both

""",
    "notes.txt": "load",
    "web/app.zig": "fn Other() void {}\nfn zigOnly() void {}\n",
}
STORE = "pkg/store.py"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("addressing")) as made:
        made.providers({"zls": {"command": ["no-such-program"]}})
        yield made.write(FILES)


@pytest.mark.parametrize(
    ("address", "line"),
    [
        ({"symbol": "Store.load"}, 3),
        ({"symbol": "Store::load"}, 3),
        ({"symbol": "`Store.load()`"}, 3),
        ({"symbol": "pkg.store.Store.load"}, 3),
        ({"symbol": "pkg.store:load"}, 7),
        ({"symbol": "class Store"}, 2),
        ({"symbol": "Store.load", "file": "pkg"}, 3),
        ({"symbol": "Store.load", "file": "", "line": None, "col": None}, 3),
        ({"file": STORE, "symbol": "load"}, 7),
        ({"file": f"./pkg/../{STORE}", "symbol": "Other.load"}, 6),
        ({"file": STORE, "symbol": "path"}, 3),
        ({"file": STORE, "line": 6}, 6),
        ({"file": STORE, "line": "9", "symbol": "b.load"}, 6),
        ({"file": STORE, "line": 9.0, "col": 10}, 3),
        ({"file": STORE, "line": 9, "col": 18, "symbol": "load"}, 6),
        ({"file": STORE, "line": 3, "col": 1, "symbol": "load"}, 3),
        ({"path": STORE, "query": "Other.load"}, 6),
        ({"file_path": STORE, "file": "", "line": 9, "column": 10}, 3),
        ({"filePath": STORE, "line": 0, "col": 0, "limit": 0, "symbol": "load"}, 7),
        ({"file": f"{STORE}:6"}, 6),
        ({"file": f"{STORE}:9:19"}, 6),
        ({"file": f"{STORE}::Other::load"}, 6),
        ({"file": STORE, "line": 1, "symbol": "Store"}, 2),
        ({"file": STORE, "line": 4, "symbol": "load"}, 3),
    ],
)
def test_an_address_finds_its_symbol(project, address, line):
    assert [spot[:2] for spot in spots(project.ask("definition", **address))] == [(STORE, line)]


@pytest.mark.parametrize(
    ("spelling", "action"),
    [
        *((name, name) for name in ACTIONS),
        ("goToDefinition", "definitions"),
        ("find_references", "references"),
        ("textDocument/typeDefinition", "type_definitions"),
        ("incomingCalls", "callers"),
        ("documentSymbol", "symbols"),
        ("find_symbol", "search"),
    ],
)
def test_an_action_in_another_spelling(spelling, action):
    query = parse_query({"operation": spelling, "uri": "a.py", "name": "a", "newName": "b"})
    assert query == Query(action, "a.py", symbol="a", new_name="b")


def test_line_0_with_a_column_counts_from_0(project):
    [(file, *_)] = spots(project.ask("definitions", uri=(project.root / STORE).as_uri(), line=0, character=7))
    assert "/json/" in file


def test_a_file_from_a_result_can_be_passed_back(tmp_path):
    with Project(tmp_path) as project:
        project.write({".git/HEAD": "", "backend/pyproject.toml": "", "backend/app/m.py": "def f(): ...\n"})
        project.write({"backend/odd.py:1": "", "odd.py": "def f(): ...\n"})
        # First with no server running, as on the command line.
        for _ in range(2):
            assert spots(project.ask("definitions", file="app/m.py", symbol="f")) == [("app/m.py", 1, 5)]
        assert "No language server" in project.ask("symbols", file="backend/odd.py:1")["error"]
        moved = project.ask("move", file="app/m.py", new_name="app/n.py")["moved"]
        assert moved == [{"f": "app/m.py", "to": "app/n.py"}]
        project.pool.close()
        project.write({"worker/pyproject.toml": "", "worker/app/m.py": ""})
        assert "worker/app/m.py. Give its full path" in project.ask("symbols", file="app/m.py")["error"]


def test_a_librarys_symbol_is_found_from_its_use(project):
    [(file, *_)] = spots(project.ask("definitions", symbol="json.dumps"))
    assert file.startswith("/")
    assert "/json/__init__.py" in file


@pytest.mark.parametrize(
    ("address", "candidates"),
    [
        ({"symbol": "load"}, [(3, 9), (6, 9), (7, 5)]),
        ({"file": STORE, "line": 9, "symbol": "load"}, [(9, 7), (9, 18)]),
    ],
)
def test_an_ambiguous_name_returns_the_candidates(project, address, candidates):
    result = project.ask("references", **address)
    assert (result["code"], result["total"]) == ("LSP_BAD_ARGS", len(candidates))
    assert [(each["f"], each["l"], each["c"]) for each in result["candidates"]] == [
        (STORE, *at) for at in candidates
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"file": STORE, "line": 3, "col": 1}, "`def load(self, path):`, with load (col 9), self (col 14)"),
        ({"file": STORE, "line": 3, "col": 5}, "no symbol at pkg/store.py:3:5"),
        ({"file": STORE, "line": 3, "col": 500}, "no symbol"),
        ({"file": STORE, "line": 10, "col": 1}, "That line is blank"),
        ({"file": STORE, "line": 4}, "Nothing is declared"),
        ({"file": STORE, "line": 99, "col": 1}, "has 10 lines"),
        ({"file": STORE, "line": 5, "symbol": "Store"}, "The nearest `Store` is on line 2"),
        ({"file": STORE, "line": 8, "symbol": "load"}, "ambiguous"),
        ({"symbol": "Stoer.load"}, "Did you mean `Store.load`?"),
        ({"file": STORE, "symbol": "Both"}, "Did you mean `both`?"),
        ({"file": f"{STORE}:0"}, "needs `symbol`"),
        ({"symbol": "Store.save"}, "No symbol `Store.save` was found"),
        ({"symbol": "Nope.load"}, "No symbol"),
        ({"symbol": ".*"}, "No symbol"),
        ({"symbol": "..."}, "No symbol"),
        ({"symbol": "a\nb"}, "`symbol` must be one line"),
        ({"file": 7, "symbol": "load"}, "`file` must be a path"),
        ({"file": STORE, "line": -1, "col": 1}, "`line` must be a whole number from 1"),
        ({"file": STORE, "line": True}, "`line` must be"),
        ({"file": STORE}, "needs `symbol`"),
        ({"line": 1, "col": 1}, "`line` needs `file`"),
        ({"file": STORE, "col": 1}, "`col` needs `line`"),
        ({"symbol": "load", "fil": STORE}, "`fil` is not an argument"),
        ({"symbol": "load", "file": STORE, "path": "pkg"}, "`file` is given twice"),
        ({"action": "textDocument/formatting"}, "`action` must be one of"),
        ({"action": None}, "`action` is missing"),
        ({"action": "symbols"}, "needs `file`"),
        ({"action": "search"}, "needs `symbol`"),
        ({"action": "rename", "symbol": "load"}, "needs `new_name`"),
    ],
)
def test_a_wrong_address_says_what_is_wrong(project, arguments, words):
    result = project.ask(**{"action": "references"} | arguments)
    assert result.get("code") == "LSP_BAD_ARGS"
    assert words in result["error"]


def test_a_language_without_a_server_is_reported(project):
    assert "web/app.zig" in project.ask("definitions", symbol="Other")["incomplete"]
    missing = project.ask("definitions", symbol="zigOnly")
    assert (missing["code"], "brew install zls" in missing["error"]) == ("LSP_UNAVAILABLE", True)
    assert "providers.json" in project.ask("symbols", file="notes.txt")["error"]


def test_search_puts_exact_names_first(project):
    assert names(project.ask("search", symbol="OAD")) == ["Other.load", "Store.load", "load"]
    assert names(project.ask("search", symbol="both", file=STORE)) == ["both"]
    assert names(project.ask("search", symbol="other.lo")) == ["Other.load"]
    assert project.ask("search", symbol="absent")["total"] == 0


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("(*Store).Load", "Store.Load"),
        ("(*Store[T]).Load", "Store.Load"),
        ("ns::Store<int, std::pair<A, B>>::load", "ns.Store.load"),
        ("load(String, int)", "load"),
        ("(get) size", "size"),
        ("#private", "#private"),
        ("operator<", "operator<"),
    ],
)
def test_servers_names_are_made_plain(name, plain):
    assert dotted(name) == plain
