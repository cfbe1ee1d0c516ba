"""Uses that a server cannot see come back as unconfirmed, and other symbols of the same name do not."""

import pytest

from dsh_lsp.analysis.uses import CHECKED_MATCHES

from .helpers import CONFIRMED, UNCONFIRMED, Project, names, spots

LIB = {"lib.py": "def save(key=1):\n    return key\n"}

FUNCTION_CASES = {
    "strings": {
        "app.py": 'import lib\n__all__ = ["‹save"]\ngetattr(lib, "‹save")\n# ‹save, not saved or auto_save\n',
        "pyproject.toml": '[project]\nname = "x"\nversion = "1"\nscripts = { x = "lib:‹save" }\n',
    },
    "untyped receiver": {"app.py": "def f(thing):\n    thing.‹save()\n    thing.‹save = None\n"},
    "namesake": {"app.py": "def save(): ...\nsave()\n", "b.py": "def f(save):\n    return save\n"},
    "a library's symbol under the name": {"app.py": "from os import getcwd as save\nsave()\n"},
    "other symbol under the name": {
        "other.py": "def fetch(): ...\n",
        "app.py": "from other import fetch as save\nsave()\n",
    },
    "alias": {"app.py": "from lib import «save as keep\n«keep()\ndef f(keep):\n    return keep\n"},
    "alias in brackets": {"app.py": "from lib import (  # why (not)\n    «save as keep,\n)\n«keep()\n"},
    "alias in a function": {"app.py": "def f():\n    from lib import «save as keep\n    «keep()\n"},
    "alias of an alias": {
        "mid.py": "try:\n    from lib import «save as keep\nexcept ImportError:\n    raise\n",
        "app.py": "import mid\nfrom mid import «keep as hold\n«hold()\nmid.«keep()\n",
        "unrelated.py": "# keep calm\n",
    },
    "`as` that is no alias": {"app.py": "from lib import «save\nwith «save as handle:\n    print(handle)\n"},
    "import that cannot be followed": {"app.py": "from gone import ‹save\n‹save()\n"},
    "alias that cannot be followed": {"app.py": "from gone import ‹save as keep\n‹keep()\n"},
    "other platforms": {
        "app.py": 'import sys, lib\nif sys.platform == "win32":\n    lib.«save()\n'
        'elif sys.platform == "darwin":\n    lib.«save()\n'
    },
    "unreachable code": {"app.py": "import lib\ndef f():\n    return\n    lib.‹save()\n"},
    "script": {"bin/tool": "#!/usr/bin/env python3\nfrom lib import «save\n«save()\n", "NOTES": "save\n"},
    "folder that the server excludes": {"dist/app.py": "from lib import «save\n"},
    "ignored files": {
        ".gitignore": "out/\n*_gen.py\n!kept_gen.py\n\\\n",
        "out/app.py": "# save\n",
        "a_gen.py": "# save\n",
        "kept_gen.py": "# ‹save\n",
        "sub/.ignore": "/local.py\n",
        "sub/local.py": "# save\n",
        "local.py": "# ‹save\n",
    },
    "environments": {"any_name/pyvenv.cfg": "", "any_name/x.py": "# save\n", "node_modules/x.py": "# save\n"},
    "syntax error": {"app.py": "from lib import «save\ndef f(:\n    pass\n«save()\n"},
    "module __getattr__": {
        "lazy.py": "def __getattr__(name): ...\n",
        "app.py": "import lazy\nlazy.‹save()\n",
    },
    "fallback import": {
        "spare.py": "def save(): ...\n",
        "app.py": "try:\n    from lib import «save\nexcept ImportError:\n"
        "    from spare import ‹save\n«save()\n",
        "apart.py": "def f():\n    from lib import «save\ndef g():\n    from spare import save\n",
    },
    "module shadowed beside a script": {
        "scripts/lib.py": "def save(): ...\n",
        "scripts/job.py": "from lib import ‹save\n",
        "tests/test_it.py": "from lib import «save\n",
    },
    "curly quotes": {"app.py": "# “‹save” but not ésave\n"},
}


@pytest.mark.parametrize("files", FUNCTION_CASES.values(), ids=FUNCTION_CASES)
def test_uses_of_a_function(project, files):
    project.write(LIB | files).check_references(file="lib.py", symbol="save")


def test_the_first_requests_that_lead_into_tys_stubs_are_all_answered(project):
    """With a new cache folder ty unpacks each stub at its first use, and two requests for one collide."""
    names = ["os.getcwd", "json.dumps", "shlex.quote", "glob.escape", "heapq.merge", "textwrap.dedent"]
    files = {
        f"use_{name[:2]}.py": "from {} import {} as save\nsave()\n".format(*name.split(".")) for name in names
    }
    project.write(LIB | files).check_references(file="lib.py", symbol="save")


FAMILY = """from typing import Protocol
class Base:
    def {base}load(self): ...
class Middle(Base): ...
class Sub(
    Middle,
):
    def {sub}load(self): ...
class Stranger:
    def load(self): ...
def f(base: Base, sub: Sub, stranger: Stranger, table: dict):
    base.{base_call}load(), sub.{sub_call}load(), stranger.load()
"""
U, C = UNCONFIRMED, CONFIRMED

MEMBER_CASES = {
    "overridden": ("Base.load", FAMILY.format(base="", sub=C, base_call=C, sub_call=C)),
    "overriding": ("Sub.load", FAMILY.format(base=C, sub="", base_call=C, sub_call=C)),
    "mixin": (
        "Base.load",
        "class Base:\n    def load(self): ...\nclass Mixin:\n    def «load(self): ...\n"
        "class Both(Mixin, Base): ...\nBoth().«load()\n",
    ),
    "protocol": (
        "Store.load",
        "from typing import Protocol\nclass P(Protocol):\n    def «load(self): ...\n"
        "class Store:\n    def load(self): ...\ndef f(p: P):\n    p.«load()\n",
    ),
    "library's base class": (
        "Table.get",
        "class Table(dict):\n    def get(self, key): ...\n"
        "def f(d: dict, t: Table):\n    d.‹get(1), t.«get(1)\n",
    ),
    "library's namesake": (
        "Table.get",
        "class Table:\n    def get(self, key): ...\ndef f(d: dict, t: Table):\n    d.get(1), t.«get(1)\n",
    ),
    "attribute": (
        "Box.size",
        "class Box:\n    def __init__(self):\n        self.size = 1\n    def grow(self):\n"
        "        self.«size = 2\n"
        "class Bag:\n    def __init__(self):\n        self.size = 1\nBox().«size, Bag().size\n",
    ),
    "property": (
        "size",
        "class Box:\n    @property\n    def size(self): ...\n    @«size.setter\n    def size(self, v): ...\n"
        "Box().«size = 1\n",
    ),
    "field as a keyword": (
        "Point.x",
        "import dataclasses\n@dataclasses.dataclass\nclass Point:\n    x: int\nPoint(«x=1).«x\n",
    ),
    "field in a lookup": (
        "Author.nickname",
        "class Author:\n    nickname = ''\ndef f(rows, my_nickname):\n"
        "    rows.filter(‹nickname__icontains=1, author__‹nickname=2, my_nickname=3)\n"
        "    rows.order_by('a__‹nickname')\n",
    ),
    "reassigned": ("LEVEL", "LEVEL = 1\n«LEVEL = 2\nprint(«LEVEL)\n"),
    "defined in two branches": (
        "beep",
        "import os\nif os.getcwd():\n    def beep(): ...\nelse:\n    def beep(): ...\n«beep()\n",
    ),
    "pytest fixture": (
        "database",
        "import pytest\n@pytest.fixture\ndef database(): ...\n"
        "def test_it(‹database):\n    ‹database.query()\n",
    ),
}


@pytest.mark.parametrize(("symbol", "text"), MEMBER_CASES.values(), ids=MEMBER_CASES)
def test_uses_of_members_and_variables(project, symbol, text):
    project.write({"app.py": text}).check_references(symbol=symbol)


@pytest.mark.slow
def test_pyright_is_not_believed_about_a_fallback_import(tmp_path):
    with Project(tmp_path, "pyright") as project:
        project.write(LIB | FUNCTION_CASES["fallback import"]).check_references(file="lib.py", symbol="save")
        rename = {"file": "lib.py", "symbol": "save", "new_name": "keep", "apply": True}
        refusal = project.ask("rename", **rename)["error"]
        assert ("possibly unbound" in refusal, "not changed: app.py:4" in refusal) == (True, True)
        assert project.ask("rename", **rename, force=True)["applied"]
        assert "from spare import save" in project.read("app.py")


@pytest.mark.slow
def test_a_shell_function_is_confirmed_only_where_its_file_is_sourced(tmp_path):
    files = {
        ".git/HEAD": "",
        "lib.sh": "my-help() { :; }\n«my-help\n",
        "user.sh": "source ./lib.sh\n«my-help\n",
        "apart.sh": "‹my-help() { :; }\n‹my-help\n",
        "dynamic.sh": 'source "$(which x)"\n‹my-help\n',
    }
    with Project(tmp_path, "bash-language-server") as project:
        project.write(files).check_references(file="lib.sh", symbol="my-help")
        assert (
            project.ask("rename", file="lib.sh", symbol="my-help", new_name="usage", apply=True)["total"] == 3
        )
        assert project.read("apart.sh") == "my-help() { :; }\nmy-help\n"


def test_a_module_that_only_a_script_can_import(project):
    project.write(LIB | {"scripts/lib.py": "def save(): ...\n", "scripts/job.py": "from lib import ‹save\n"})
    project.write({"app.py": "from lib import save\n"}).check_references(file="scripts/lib.py", symbol="save")
    assert project.ask("rename", file="lib.py", symbol="save", new_name="keep", apply=True)["total"] == 2
    assert project.read("scripts/job.py") == "from lib import save\n"


def test_asking_at_an_alias_finds_the_uses_of_the_original(project):
    project.write(
        LIB | {"a.py": "from lib import «save as keep\n«keep()\n", "b.py": "import lib\nlib.«save\n"}
    )
    project.check_references(file="a.py", line=2, col=1)


def test_a_stub_does_not_hide_the_uses_of_its_module(project):
    project.write(
        LIB | {"lib.pyi": "def save(key: int = ...) -> int: ...\n", "app.py": "import lib\nlib.save()\n"}
    )
    for file in ("lib.py", "lib.pyi"):
        result = project.ask("references", file=file, symbol="save")
        assert ("app.py", 2, 5) in spots(result) + spots(result, "unconfirmed")


def test_a_local_is_not_searched_for_in_files_that_cannot_reach_it(project):
    files = {"lib.py": "def save(key=1):\n    return «key\n", "app.py": "import lib\nlib.save(«key=2)\n"}
    project.write(files | {"far.py": "# key\n"}).check_references(file="lib.py", symbol="key")


def test_what_is_called_without_its_name_says_so(project):
    project.write({"app.py": "class Box:\n    def __len__(self): return 0\nlen(Box())\n"})
    assert "without being named" in project.ask("references", symbol="__len__")["incomplete"]


def test_a_name_that_does_not_resolve_says_so(project):
    project.write(LIB | {"app.py": "from gone import lost\ndef f(thing):\n    thing.save(), lost()\n"})
    result = project.ask("references", file="app.py", line=3, symbol="save")
    assert "could not resolve `save`" in result["incomplete"]
    assert spots(result, "unconfirmed") == [("app.py", 3, 11), ("lib.py", 1, 5)]
    for action in ("references", "definitions"):
        result = project.ask(action, file="app.py", line=3, symbol="lost")
        assert "could not follow the import" in result["incomplete"]
    for action in ("hover", "definitions", "callees", "implementations"):
        result = project.ask(action, file="app.py", line=3, symbol="save")
        assert result.get("text") or "could not resolve" in result["incomplete"]


def test_matches_past_the_budget_are_counted_and_can_be_paged(project):
    many = CHECKED_MATCHES + 50
    project.write(LIB | {"app.py": "def f(thing):\n" + "    thing.‹save()\n" * many})
    seen, offset = [], 0
    while offset is not None:
        result = project.ask("references", symbol="save", offset=offset)
        assert (result["total"], result["unconfirmed_total"], result["unchecked"]) == (0, many, 50)
        seen += spots(result, "unconfirmed")
        offset = result.get("next_offset")
    assert seen == project.marks(UNCONFIRMED)


def test_files_that_cannot_be_searched_are_named_only_if_they_may_matter(project):
    project.write(LIB | {"huge.py": "#" * 6_000_000, "blob.py": "\0\1"}).check_references(symbol="save")
    project.write({"huge.py": "#" * 6_000_000 + " save", "blob.py": "\0 save"})
    doubt = project.ask("references", symbol="save")["incomplete"]
    assert "blob.py was not searched: it is a binary file" in doubt
    assert "huge.py was not searched: it has 6,000,005 bytes" in doubt


def test_callers_sees_aliases_decorators_and_functions_passed_as_values(project):
    app = """from lib import save as keep
class Job:
    def run(self):
        return «keep()
@«keep
def decorated(): ...
def later(thing):
    return map(‹keep, []), thing.‹save()
"""
    result = project.write(LIB | {"app.py": app}).ask("callers", symbol="save")
    project.check(result)
    assert names(result)[0] == "Job.run"


def test_callees_lists_calls_that_resolve_to_nothing(project):
    app = (
        "import lib\nLEVEL = 1\ndef run(thing):\n    # note(this)\n    lib.save(), lib.save(), thing.‹go()\n"
    )
    result = project.write(LIB | {"app.py": app}).ask("callees", symbol="run")
    assert (spots(result), names(result)) == ([("lib.py", 1, 5)], ["save"])
    assert spots(result, "unconfirmed") == project.marks(UNCONFIRMED)
    assert "not a function" in project.ask("callees", symbol="LEVEL")["error"]


def test_implementations_that_the_server_cannot_see(project):
    project.write(
        {
            "lib.py": "from typing import Protocol\nclass Saver(Protocol):\n    def save(self): ...\n"
            "    def close(self): ...\n",
            "app.py": "from lib import Saver\nclass «Named(Saver): ...\nclass Half:\n"
            "    def close(self): ...\n"
            "class ‹Duck:\n    def save(self): ...\n    def close(self): ...\n",
            "far.py": "from gone import Saver\nclass ‹Lost(Saver): ...\n",
        }
    )
    project.check(project.ask("implementations", symbol="Saver"))
    assert spots(project.ask("implementations", symbol="Saver.save"), "unconfirmed") == [("app.py", 6, 9)]


OTHER_LANGUAGES = {
    "typescript without a tsconfig": (
        "typescript-language-server",
        {"file": "lib.js", "symbol": "$save"},
        {
            "package.json": "{}",
            "lib.js": "export function $save() {}\n",
            "a.js": 'import { «$save as keep } from "./lib.js";\n«keep();\n',
            "b.js": 'import { ‹$save } from "gone";\n‹$save();\n',
            "c.js": "function f(thing) {\n  const { ‹$save } = thing;\n  thing.‹$save();\n}\n",
            "d.js": "export function $save() {}\n$save();\n",
            "e.vue": "<script>‹$save()</script>\n",
            "f.js": 'import * as lib from "./lib.js";\nconst text = "\u2028"; lib.«$save();\n',
        },
    ),
    "typescript default export": (
        "typescript-language-server",
        {"symbol": "save"},
        {
            "package.json": "{}",
            "lib.ts": "export default function save() {}\n",
            "a.ts": 'import «keep from "./lib";\n«keep();\n',
        },
    ),
    "go build tags": (
        "gopls",
        {"file": "lib.go", "symbol": "Save"},
        {
            "go.mod": "module example.test/x\n\ngo 1.21\n",
            "lib.go": "package x\n\nfunc Save() {}\n",
            "lib_test.go": "package x\n\nfunc inTest() { «Save() }\n",
            "on_windows.go": "package x\n\nfunc onWindows() { «Save() }\n",
            "tagged.go": "//go:build special\n\npackage x\n\nfunc tagged() { ‹Save() }\n",
        },
    ),
    "c preprocessor": (
        "clangd",
        {"file": "lib.h", "symbol": "save"},
        {
            "lib.h": "int save(void);\n",
            "lib.c": '#include "lib.h"\nint save(void) { return 1; }\n',
            "a.c": '#include "lib.h"\n#ifdef _WIN32\nint w(void) { return ‹save(); }\n#endif\n'
            "int a(void) { return «save(); }\n",
            "b.c": "static int save(void) { return 2; }\nint b(void) { return save(); }\n",
            "c.c": "extern int «save(void);\nint c(void) { return «save(); }\n",
        },
    ),
}


@pytest.mark.parametrize(("server", "address", "files"), OTHER_LANGUAGES.values(), ids=OTHER_LANGUAGES)
def test_other_languages(tmp_path, server, address, files):
    with Project(tmp_path, server) as project:
        project.write(files)
        project.check_references(**address)
        project.check_references(**address)
