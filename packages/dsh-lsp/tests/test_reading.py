"""What saves the model a search or a read: reasons, owners, bodies, maps and the callers of callers."""

import argparse
import ast
import asyncio
import doctest
import inspect
import json
import random
import re

import pytest

from dsh_lsp.analysis.labels.indentation import Indentation
from dsh_lsp.answers import Spot

from .helpers import Project, spots


def rows(result, *keys, of="files"):
    assert "error" not in result, result
    return [tuple(at.get(key) for key in keys) for file in result.get(of, []) for at in file["at"]]


def test_each_unconfirmed_place_says_why_and_the_likeliest_come_first(emptied):
    emptied.write(
        {
            "lib.py": "import queue\nclass Jobs(queue.Queue):\n    def put(self, item): ...\n",
            "a.py": '''# put in a comment
def go(anything, jobs, q: "queue.Queue"):
    """put in a docstring"""
    print("we put it in prose")  # put at the end
    getattr(anything, "put")
    anything.put(1)
    jobs.put(2)
    print(f"{jobs.put}")
    q.put(3)
import queue
''',
            "page.html": "{{ jobs.put }}\n",
        }
    )
    result = emptied.ask("references", symbol="Jobs.put")
    listed = rows(result, "l", "why", "in", of="unconfirmed")
    assert listed == [
        (9, "override", "go"),
        (7, "untyped receiver", "go"),
        (8, "untyped receiver", "go"),
        (5, "string", "go"),
        (6, "untyped receiver", "go"),
        (4, "string", "go"),
        (1, "comment", None),
        (3, "comment", "go"),
        (4, "comment", "go"),
        (1, "other file type", None),
    ]
    assert result["unconfirmed_summary"] == [
        {"why": "override", "count": 1, "receivers": {"q": 1}},
        {"why": "untyped receiver", "count": 3, "receivers": {"jobs": 2, "anything": 1}},
        {"why": "string", "count": 2},
        {"why": "other file type", "count": 1, "receivers": {"jobs": 1}},
        {"why": "comment", "count": 3},
    ]


def test_a_common_method_gets_one_small_page_and_paging_reaches_the_rest(emptied):
    emptied.write(
        {
            "lib.py": "class Context:\n    def invoke(self): ...\nclass Runner:\n    def invoke(self): ...\n"
            "runner = Runner()\nrunner.invoke()\n",
            "a_test.py": "def test_a(runner):\n" + "    runner.invoke()\n" * 150,
            "z_test.py": "def cli(ctx):\n    ctx.invoke()\n",
        }
    )
    first = emptied.ask("references", symbol="Context.invoke")
    assert first["unconfirmed"][0]["f"] == "z_test.py"
    assert first["unconfirmed_summary"] == [
        {"why": "untyped receiver", "count": 151, "receivers": {"ctx": 1, "runner": 150}}
    ]
    assert len(json.dumps(first)) < 1_500
    seen, page = spots(first, "unconfirmed"), first
    while "next_offset" in page:
        page = emptied.ask("references", symbol="Context.invoke", offset=page["next_offset"])
        seen += spots(page, "unconfirmed")
    whole = spots(emptied.ask("references", symbol="Context.invoke", limit=500), "unconfirmed")
    assert (sorted(seen), len(whole)) == (whole, 151)


@pytest.mark.parametrize(
    ("action", "arguments", "why"),
    [
        ("callers", {"symbol": "work"}, {"passed as a value", "string"}),
        ("callees", {"symbol": "work"}, {"untyped receiver", "unresolved name"}),
        ("implementations", {"symbol": "Shape"}, {"has its methods"}),
        ("rename", {"symbol": "work", "new_name": "job"}, {"string"}),
        ("rename", {"symbol": "work", "new_name": "job", "apply": True}, {"string"}),
        ("move", {"file": "lib.py", "new_name": "other.py"}, {"string"}),
    ],
)
def test_every_action_gives_reasons(emptied, action, arguments, why):
    text = """from typing import Protocol
class Shape(Protocol):
    def area(self): ...
class Square:
    def area(self): ...
def work(x):
    x.go(), nowhere()
print(work, "lib.work")
"""
    result = emptied.write({"lib.py": text}).ask(action, **arguments)
    assert {each for [each] in rows(result, "why", of="unconfirmed")} == why
    assert {row["why"] for row in result["unconfirmed_summary"]} == why


def test_places_name_what_encloses_them_after_an_edit_too(emptied):
    text = "def f(): ...\nf()\nclass A:\n    x = f()\n    def m(self):\n        y = f()\n"
    result = emptied.write({"a.py": text}).ask("references", symbol="f")
    assert rows(result, "l", "in") == [(2, None), (4, "A"), (6, "A.m")]
    result = emptied.write({"a.py": text.replace("A", "B")}).ask("references", symbol="f")
    assert rows(result, "l", "in") == [(2, None), (4, "B"), (6, "B.m")]


NESTED = '''def f(): ...
class A:
    @wrap(
        f,  # A.m
    )
    async def m(
        self, x=f,  # A.m
    ) -> f:  # A.m
        sample = """
def other(it):
    it.f()  # A.m
"""
# Not code: """
        if sample:
            def inner(): f()  # A.m.inner
        return '"""', sample.f  # A.m
    x = [
        f,  # A
    ]
if A:
    f()
'''


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_code_in_a_string_misleads_neither_owners_nor_reasons(emptied, line_end):
    emptied.write({"a.py": NESTED}, lambda text: text.replace("\n", line_end).encode())
    result = emptied.ask("references", symbol="f")
    assert sorted(rows(result, "l", "in") + rows(result, "l", "in", of="unconfirmed")) == [
        (number, line.partition("# ")[2] or None)
        for number, line in enumerate(NESTED.split("\n"), 1)
        if number > 1 and re.search(r"\bf\b", line)
    ]
    assert sorted(rows(result, "l", "why", of="unconfirmed")) == [(11, "string"), (16, "untyped receiver")]


@pytest.mark.parametrize("module", [argparse, doctest, asyncio.base_events])
def test_indentation_gives_the_owners_that_the_parser_does(module):
    def owners(node, around):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            around = [*around, node.name]
        elif isinstance(node, ast.Name):
            yield Spot("", node.lineno - 1, node.col_offset), ".".join(around)
        for child in ast.iter_child_nodes(node):
            yield from owners(child, around)

    text = inspect.getsource(module)
    everywhere = list(owners(ast.parse(text), []))
    for count in (1, 30, len(everywhere)):
        expected = dict(random.Random(count).sample(everywhere, count))
        assert dict(Indentation(text.split("\n")).owners(expected)) == expected


def test_a_table_of_functions_is_not_itself_called(emptied):
    text = "class Box(list): ...\ndef work(table):\n    table['a'](), Box[int]()\n"
    result = emptied.write({"a.py": text}).ask("callees", symbol="work")
    assert "table" not in {name for [name] in rows(result, "n")}
    assert ("Box",) in rows(result, "n")
    assert rows(result, "n", "why", of="unconfirmed") == [("table", "unresolved name")]


def test_a_remembered_cross_check_gives_way_to_any_change(project, noticing):
    project.write({"lib.py": "def save(): ...\n", "a.py": "from lib import «save as keep\n", "x.toml": ""})
    project.write({"b.py": "from a import «keep\n", "c.py": "def f(it): it.‹save()\n"})
    for change in (
        {},
        {},
        {"x.toml": "‹save = 1"},
        {"c.py": "class A:\n  save = 1\ndef f(it: A): it.save\n"},
    ):
        project.write(change).check_references(file="lib.py", symbol="save")
    project.call_with(read_refusal=lambda path: "No." if path.endswith("/b.py") else None)
    assert spots(project.ask("references", file="lib.py", symbol="save")) == [("a.py", 1, 17)]


BODIES = '''import functools
TABLE = {
    "a": ")",
}
class Store:
    @functools.cache
    def load(
        self,
    ):
        """Its text."""
        return 1

    def short(self): ...
def long():
'''


@pytest.mark.parametrize(
    ("symbol", "lines"), [("Store.load", [6, 11]), ("TABLE", [2, 4]), ("short", [13, 13]), ("Store", [5, 13])]
)
def test_a_definition_with_its_body(emptied, symbol, lines):
    result = emptied.write({"a.py": BODIES + "    pass\n"}).ask("definitions", symbol=symbol, body=True)
    assert rows(result, "lines", "body") == [(lines, "\n".join(BODIES.split("\n")[lines[0] - 1 : lines[1]]))]


def test_a_long_body_says_where_to_read_on(emptied):
    text = BODIES + "".join(f"    print({number:9})\n" for number in range(2_000))
    [(body, cut)] = rows(
        emptied.write({"a.py": text}).ask("definitions", symbol="long", body=1), "body", "cut"
    )
    rest = text.split("\n")[int(re.search(r"\d+", cut)[0]) - 1 :]
    assert "\n".join([body, *rest]) == text[text.index("def long") :]


def test_a_folders_map_names_every_file_and_the_most_used_symbols(emptied):
    rare = "".join(f"def rare_{number}(first, second, third): ...\n" for number in range(40))
    files = {f"pkg/part{number}.py": rare for number in range(8)} | {
        "pkg/__init__.py": "",
        "pkg/tests/test_store.py": "def test_it(): ...\n",
        "pkg/store.py": f"{rare}class Store:\n    def load(  # why\n        self,\n        tag='#(',\n"
        "    ) -> int:\n        return 1\n",
    }
    users = {f"use{number}.py": "from pkg.store import Store\nStore().load()\n" for number in range(3)}
    result = emptied.write(files | users).ask("symbols", file="pkg")
    top = result["files"][0]
    assert (top["f"], len(top["at"]) + top["more"]) == ("pkg/store.py", 42)
    assert top["at"][-2:] == [
        {"l": 41, "s": "class Store"},
        {"l": 42, "s": " def load(self, tag='#(') -> int"},
    ]
    others = [f"{folder}/{name}" for folder, names in result["other_files"].items() for name in names]
    assert sorted([*(each["f"] for each in result["files"]), *others]) == sorted(files)
    assert result.keys() == {"root", "files", "other_files"}
    grep = [f"{name}:1:{line}\n" for name in files for line in re.findall(".*(?:def|class) .*", files[name])]
    assert len(json.dumps(result)) < len("".join(grep)) / 2
    assert "def load" not in json.dumps(emptied.ask("symbols", file="pkg", depth=1))
    assert [each["n"] for each in emptied.ask("symbols", file="pkg/store.py", depth=1)["symbols"]][
        -1
    ] == "Store"


def test_a_map_leaves_out_what_may_not_be_read(project):
    project.write({"a.py": "def shown(): ...\n", "secret.py": "def hidden(): ...\n"})
    project.call_with(read_refusal=lambda path: "No." if "secret" in path else None)
    assert rows(result := project.ask("symbols", file="."), "s") == [("def shown(): ...",)]
    assert "other_files" not in result
    assert "hidden`?" not in project.ask("definitions", symbol="hiden")["error"]


CHAIN = {
    "lib.py": """def low(): return low()
def middle():
    def inner(): low()
class Store:
    def __init__(self): middle()
def top(): Store(), Store()
""",
    "tests/test_lib.py": "from lib import *\ndef test_low(): low()\ndef test_store(): Store()\n"
    "def test_top(): top()\ndef test_loose(it): it.middle()\n",
}


def test_callers_of_callers_with_their_tests(emptied):
    emptied.write(CHAIN)
    levels = [
        {("low", None, None), ("middle.inner", None, None), ("test_low", None, True)},
        {("Store.__init__", 2, None)},
        {("top", 3, None), ("test_store", 3, True)},
        {("test_top", 4, True)},
    ]
    for depth in (1, 3, 99):
        result = emptied.ask("callers", symbol="low", depth=depth)
        assert "incomplete" not in result
        assert sorted(rows(result, "n", "depth", "test"), key=str) == sorted(
            set().union(*levels[:depth]), key=str
        )
    assert rows(result, "in", "depth", "test", of="unconfirmed") == [("test_loose", 2, True)]
    assert emptied.ask("callers", symbol="low", depth=9, limit=1)["test_files"] == ["tests/test_lib.py"]


def test_callers_that_are_not_followed_are_owned_up_to(emptied, monkeypatch):
    monkeypatch.setattr("dsh_lsp.actions.navigation.callers._MAX_FOLLOWED", 2)
    assert "`Store` at depth 3" in emptied.write(CHAIN).ask("callers", symbol="low", depth=9)["incomplete"]


HEIRS = {
    "base.py": """class Root:
    def both(self): ...
    def first(self): ...
    def __init__(self): self.size = 0
class Left(Root): ...
class Right(Root):
    def both(self): ...
class Apart:
    def first(self): ...
""",
    "app.py": "import json\nfrom base import *\nclass App(Left, Right, Apart, json.JSONEncoder): ...\n",
    "main.py": "from app import App\n",
}


@pytest.mark.parametrize("file", [None, "app.py", "main.py"])
def test_inherited_members_resolve_as_they_do_at_run_time(emptied, file):
    emptied.write(HEIRS)
    owners = {"both": "Right", "first": "Root", "size": "Root.__init__", "encode": "JSONEncoder"}
    for member, owner in owners.items():
        assert rows(emptied.ask("definitions", file=file, symbol=f"App.{member}"), "in") == [(owner,)]
    assert "Did you mean `App.first`?" in emptied.ask("hover", file=file, symbol="App.frist")["error"]


def test_typescript(tmp_path):
    others = {
        f"use{number}.ts": "import type { Context } from './context'\n"
        "/** @param c */\nexport const it = { json(c: Context) {} }\n"
        for number in range(3)
    }
    context = """export interface Shape { area(): number }
export class Square implements Shape { area() { return 1 } }
export const none: Shape[] = []
class Base { param() {} }
export class Context extends Base {
  json(
    value: { a: number },
  ): string {
    return ''
  }
}
export const twice = (c: Context) => { c.param() }
"""
    with Project(tmp_path, "typescript-language-server") as project:
        project.write({"tsconfig.json": "{}", "context.ts": context, **others})
        result = project.ask("definitions", symbol="Context.json", body=True)
        assert rows(result, "lines") == [([6, 10],)]
        [slot] = project.pool._slots.values()
        assert list(slot.supervisor.session.versions) == [str(project.root / "context.ts")]
        result = project.ask("references", symbol="Context.param")
        assert rows(result, "in") == [("twice",)]
        assert result["unconfirmed_summary"] == [{"why": "comment", "count": 3}]
        assert rows(project.ask("implementations", symbol="Shape"), "l") == [(2,)]
        assert rows(project.ask("implementations", symbol="Shape.area"), "n") == [("Square.area",)]
        signatures = rows(project.ask("symbols", file="."), "s")
        assert {(" json(value: { a: number }): string",), ("export class Context extends Base",)} <= {
            *signatures
        }


def test_go(tmp_path):
    files = {
        "go.mod": "module m\n\ngo 1.21\n",
        "types.go": "package m\n\ntype Base struct{}\n\ntype App struct {\n\t*Base\n}\n",
        "run.go": "package m\n\nfunc (b *Base) Run() {\n}\n\nfunc Start(a App) { a.Run() }\n",
        "run_test.go": 'package m\n\nimport "testing"\n\nfunc TestStart(t *testing.T) { Start(App{}) }\n',
    }
    with Project(tmp_path, "gopls") as project:
        result = project.write(files).ask("callers", symbol="App.Run", depth=2)
        assert rows(result, "n", "test") == [("Start", None), ("TestStart", True)]
        assert ("func (b *Base) Run()",) in rows(project.ask("symbols", file="."), "s")


@pytest.mark.slow
def test_rust(tmp_path):
    text = """pub trait Greet {
    fn hello(&self) {}
}
#[derive(Clone)]
pub struct App;
impl Greet for App {}
impl Default for App {
    fn default() -> Self { App }
}
#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn greets() { App.hello(); }
}
"""
    manifest = '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n'
    with Project(tmp_path, "rust-analyzer") as project:
        project.write({"Cargo.toml": manifest, "src/lib.rs": text})
        assert rows(project.ask("callers", symbol="App::hello"), "n", "test") == [("tests.greets", True)]
        result = project.ask("implementations", **project.at("src/lib.rs", "Default"))
        assert (result["files"][0]["f"], rows(result, "l")[0]) == ("src/lib.rs", (7,))
