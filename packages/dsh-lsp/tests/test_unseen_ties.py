"""Ties to a name that the server cannot see. A rename warns where the code shows one, and only there."""

from contextlib import contextmanager

import pytest

from dsh_lsp.actions import optional_fields
from dsh_lsp.analysis.related import other_builds
from dsh_lsp.client.unsaved import with_texts

from .helpers import CONFIRMED, UNCONFIRMED, Project, python
from .test_duck_types import ALSO
from .test_families import rename, renamed
from .test_inference import CLASSES, INSTALLED, SITE, UNIQUE
from .test_other_languages import OFF, ON, SIZED, SWITCHED_OFF, TYPESCRIPT, applied, compiles

HOLDER = """class A:
    def swap(self, it): self.it = it
    def step(self): self.swap(input())
    def count(self): self.calls = 1
    def go(self, rows):
"""
CHANGED = {
    "a method sets it": HOLDER + "        assert isinstance(self.it, {}); self.swap(1); self.it.‹old()\n",
    "through another": HOLDER + "        if not isinstance(self.it, {}): return\n"
    "        self.step()\n        self.it.‹old()\n",
    "later in a loop": HOLDER + "        assert isinstance(self.it, {})\n"
    "        for _ in rows: self.it.‹old(); self.step()\n",
    "a branch sets it": HOLDER + "        if isinstance(self.it, {}): self.it = Box()\n"
    "        self.step()\n        self.it.‹old()\n",
    "an outer check": HOLDER + "        assert isinstance(self.it, {}); self.step()\n"
    "        if isinstance(self.it, int): pass\n        self.it.‹old()\n",
    "a list": "def go(rows: list):\n    if isinstance(rows[0], {}): rows.pop(0); rows[0].‹old()\n",
    "a global": "it = input()\ndef swap(new):\n    global it\n    it = new\n"
    "def go():\n    if isinstance(it, {}): swap(1); it.‹old()\n",
}
KEPT = {
    "a call that sets another": "assert isinstance(self.it, Box); self.count(); self.it.«old()",
    "a call after the use": "while isinstance(self.it, Box): self.it.«old(); self.step()",
    "a call around the use": "assert isinstance(self.it, Box); self.swap(self.it.«old())",
    "a new check": "isinstance(self.it, Bag); self.step(); assert isinstance(self.it, Box); self.it.«old()",
    "a variable": "it = self.it; assert isinstance(it, Box); self.step(); it.«old()",
}


@pytest.mark.parametrize("checked", ["Box", "Bag"])
@pytest.mark.parametrize("text", CHANGED.values(), ids=CHANGED)
def test_the_servers_check_of_a_class_ends_at_a_call_that_changes_the_value(emptied, text, checked):
    project = emptied.write({"app.py": (text := CLASSES + text.format(checked))})
    [(_, line, _)] = project.marks(UNCONFIRMED)
    result = rename(project)
    assert (f": app.py:{line}. " in result["warning"], project.read("app.py")) == (True, renamed(text))
    assert "untyped receiver" in str(result["unconfirmed"])
    project.ask("undo")
    assert rename(project, include=[f"app.py:{line}"])["warning"] == f"{ALSO}app.py:4."
    assert project.read("app.py") == renamed(text.replace(UNCONFIRMED, CONFIRMED))


@pytest.mark.parametrize("line", KEPT.values(), ids=KEPT)
def test_it_holds_past_other_calls(emptied, line):
    project = emptied.write({"app.py": (text := f"{CLASSES}{HOLDER}        {line}\n")})
    assert (rename(project).get("warning"), project.read("app.py")) == (None, renamed(text))


TYPED = {
    "a check that is over": """class A:
    def swap(self, it: Box): self.it: Box = it
    def go(self):
        if isinstance(self.it, int): print(self.it)
        self.swap(Box())
        self.it.«old()
""",
    "another file's global": """from other import reset
def go(it):
    if isinstance(it, Box): reset(); it.«old()
""",
}


@pytest.mark.parametrize("text", TYPED.values(), ids=TYPED)
def test_a_use_stays_proved_if_no_check_of_it_has_gone_stale(emptied, text):
    other = "def reset():\n    global it\n    it = None\n"
    project = emptied.write({"app.py": (text := CLASSES + text), "other.py": other})
    assert (rename(project).get("warning"), project.read("app.py")) == (None, renamed(text))


def test_a_caller_outside_the_repository_shows_only_as_an_inference(emptied):
    project = emptied.write({"app.py": CLASSES + "def use(it): return it.«old()\nuse(Box())\n"})
    result = rename(project)
    assert (result.get("warning"), result["inferred"].endswith("app.py:5.")) == (None, True)
    script = "import app\nclass Own:\n    def old(self): ...\napp.use(Own())"
    with pytest.raises(AssertionError, match="'Own' object has no attribute 'new'"):
        python(project, "-c", script)


PROXY = "class Client:\n    def __getattr__(self, name): ...\ndef connect(url): return Client()\n"
REMOTE = "import dep\nclass Shop:\n    def __init__(self): self.api = dep.connect('')\n"
REMOTE += "    def go(self): self.api.weigh_crate()\n"


@pytest.mark.parametrize(
    ("files", "is_inferred"),
    [
        ({"api/scales.proto": "service Scales { rpc WeighCrate (Crate) returns (Weight); }\n"}, False),
        ({"openapi.json": '{"operationId": "weigh_crate"}\n'}, False),
        ({"openapi.json": '{"operationId": "weigh_crates"}\n'}, True),
        ({"user.py": REMOTE, f"{SITE}/dep.py": PROXY}, False),
        ({"user.py": REMOTE, f"{SITE}/dep.py": "def connect(url): return url\n"}, True),
        ({f"{SITE}/dep.py": PROXY}, True),
    ],
)
def test_methods_that_a_library_makes_from_a_schema(project, files, is_inferred):
    project.write({"app.py": UNIQUE, **INSTALLED, **files})
    result = project.ask("rename", symbol="Box.weigh_crate", new_name="new")
    assert ("inferred" in result, "warning" in result) == (is_inferred, not is_inferred)


PRIVATE = "def f(row): row._crate_id\nclass Box:\n    def __init__(self): self._crate_id = 1\n"
FILLERS = {
    "import types\ndef load(data): return types.SimpleNamespace(**data)\n": True,
    "class Row:\n    def __init__(self, data): self.__dict__.update(data)\n": True,
    "def fill(row, data):\n    for key, value in data.items():\n        setattr(row, key, value)\n": True,
    "class Row:\n    def __setstate__(self, state): self.__dict__.update(state)\n": False,
    "def copy(row, other): row.__dict__.update(other.__dict__)\n": False,
    "def put(row, name): setattr(row, name, 1)\n": False,
}


@pytest.mark.parametrize(("text", "is_filled"), FILLERS.items())
def test_a_private_field_may_be_another_objects_where_data_makes_attributes(emptied, text, is_filled):
    project = emptied.write({"app.py": PRIVATE, "rows.py": text})
    result = project.ask("rename", symbol="Box._crate_id", new_name="_new")
    assert ("app.py:1" in result.get("warning", ""), "inferred" in result) == (is_filled, not is_filled)


def test_a_field_that_only_data_sets(emptied):
    base = "class Row:\n    def __init__(self, data):\n"
    base += "        self.__dict__.update(data)\n        self.seen = 0\n"
    project = emptied.write({"app.py": base + "class User(Row):\n    _id = None\n    def key(self): ...\n"})
    warnings = [
        project.ask("rename", symbol=name, new_name="new").get("warning")
        for name in ("User._id", "User.key", "Row.seen")
    ]
    assert warnings == ["It may be a key of stored data: app.py:6.", None, None]


LIBRARY = """export interface Options { url: string; old?: number; done?(): void }
export function send(options: Options): void;
export function batch(all: { first: Options }): void;
export function plain(options: { url: string }): void;
export function reply(): { url: string; old: number };
"""
MINE = "interface Mine { url: string; «old: number }\ndeclare const it: Mine;\n"
# What follows the import, and the line that is warned of.
PASSED_ON = [
    ('const it = { url: "", «old: 1 };\ndep.send(it);\n', 3),
    (MINE + "dep.send(it);\n", 4),
    (MINE + 'dep.send({ ...it, url: "" });\n', 4),
    (MINE + "const all = { first: it };\ndep.batch(all);\n", 5),
    ('class Mine {\n  url = "";\n  constructor(public «old: number) {}\n}\ndep.send(new Mine(1));\n', 6),
    ("interface Mine { url: string; «old?: number }\nconst it: Mine = dep.reply();\n", 3),
    ('class Mine {\n  url = "";\n  #«old = 1;\n}\ndep.send(new Mine());\n', None),
    ('class Mine {\n  url = "";\n  static «old = 1;\n}\ndep.send(new Mine());\n', None),
    (
        MINE
        + 'dep.plain(it);\ndep.send({ url: "", old: it.«old });\nconst b: Mine = { url: "", «old: 1 };\n',
        None,
    ),
]


@pytest.mark.slow
@pytest.mark.parametrize("server", ["typescript-language-server", "tsc"])
def test_typescript_objects_that_meet_a_librarys_optional_field(tmp_path, server):
    with Project(tmp_path, server) as project:
        project.write({"tsconfig.json": TYPESCRIPT["tsconfig.json"], "node_modules/dep/index.d.ts": LIBRARY})
        warnings = []
        for text, _ in PASSED_ON:
            project.write({"a.ts": (text := f'import * as dep from "dep";\n{text}')})
            result = applied(project, "rename", **project.at("a.ts", "old"), new_name="next")
            assert project.read("a.ts") == text.replace("«old", "next")
            warnings.append(result.get("warning", "").rpartition(": ")[2])
        assert warnings == [f"a.ts:{line}." if line else "" for _, line in PASSED_ON]


@pytest.mark.slow
def test_typescript_is_not_asked_about_members_that_no_other_type_can_see(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(optional_fields, "diagnostics_of_each", lambda _, paths: asked.append(paths) or {})
    members = {
        "export class A { private readonly old = 1 }": False,
        "export class A { protected async old() {} }": False,
        "export class A { constructor(private old: number) {} }": False,
        "export enum A { old }": False,
        "export class A { private x = 1; old = 1 }": True,
    }
    with Project(tmp_path, "tsc") as project:
        for text, is_asked in members.items():
            asked.clear()
            project.write({"tsconfig.json": TYPESCRIPT["tsconfig.json"], "a.ts": f"{text}\n"})
            applied(project, "rename", **project.at("a.ts", "old"), new_name="next")
            assert bool(asked) == is_asked, text


@pytest.mark.slow
def test_a_rename_goes_on_when_the_check_of_optional_fields_runs_out_of_time(tmp_path, monkeypatch):
    def run_out(client, _):
        raise client.deadline.timeout("No answer")

    monkeypatch.setattr(optional_fields, "diagnostics_of_each", run_out)
    with Project(tmp_path, "tsc") as project:
        text = "export const it = { old: 1 };\nexport const size: number = it.old;\n"
        project.write({"tsconfig.json": TYPESCRIPT["tsconfig.json"], "a.ts": text})
        result = project.ask("rename", **project.at("a.ts", "old"), new_name="next")
        assert (
            result["warning"] == "The server could not check whether an optional field depends on it: a.ts:1."
        )
        assert "old: number" in str(project.ask("hover", file="a.ts", line=1, col=14))


@pytest.mark.slow
@pytest.mark.parametrize("server", ["typescript-language-server", "tsc"])
def test_a_member_with_a_hash_stays_private(tmp_path, server):
    text = "export class A {\n  #«old = 1;\n  old = 2;\n  next = 3;\n"
    text += "  sum(it: object) { return #«old in it ? this.#«old + this.old : this.next }\n}\n"
    text += "export const read = (json: string) => JSON.parse(json).old;\n"
    with Project(tmp_path, server) as project:
        for file, name in [("a.ts", "next"), ("b.js", "#next")]:
            project.write({"tsconfig.json": TYPESCRIPT["tsconfig.json"], file: text})
            asked = (
                project.ask("rename", file=file, symbol=each, new_name="x") for each in ("A.old", "#old")
            )
            assert [("this.x" in str(each), "this.#x" in str(each)) for each in asked] == [
                (True, False),
                (False, True),
            ]
            result = applied(project, "rename", file=file, symbol="A.#old", new_name=name)
            assert (project.read(file), result.get("warning")) == (text.replace("«old", "next"), None)


MODULES = "pub mod a { pub fn «len() {} }\npub mod b { pub fn len() {} }\n"
# The use is in the last line, and is switched on in every build.
BUILDS = [
    f"{SIZED}{OFF}type T = S;\n{ON}type T = String;\npub fn f(it: T) -> usize {{ it.len() }}\n",
    f"{SIZED}{ON}type T = S;\n{OFF}type T = String;\npub fn f(it: T) -> usize {{ it.«len() }}\n",
    f"{MODULES}{OFF}use a as sys;\n{ON}use b as sys;\npub fn f() {{ sys::len() }}\n",
    f"{MODULES}{OFF}use a::*;\n{ON}use b::*;\npub fn f() {{ len() }}\n",
    f"{SIZED}{OFF}fn make() -> S {{ S }}\n{ON}fn make() -> String {{ String::new() }}\n"
    "pub fn f() -> usize { make().len() }\n",
    f"pub struct S;\n{OFF}impl S {{ pub fn «len(&self) -> usize {{ 0 }} }}\n"
    f"{ON}type T = String;\n{OFF}type T = S;\npub fn f(it: T) -> usize {{ it.len() }}\n",
]
SAME_IN_BOTH = f"{SIZED}{OFF}type T = u8;\n{ON}type T = u16;\n"
SAME_IN_BOTH += "pub fn f(all: Vec<T>, _: T) -> usize { all.len() + S.«len() }\n"


@pytest.mark.slow
def test_rust_where_a_use_changes_its_meaning_with_the_build(tmp_path):
    with Project(tmp_path, "rust-analyzer") as project:
        project.write({"Cargo.toml": SWITCHED_OFF["Cargo.toml"]})
        warnings = []
        for text in [*BUILDS, SAME_IN_BOTH]:
            project.write({"src/lib.rs": text})
            result = applied(project, "rename", **project.at("src/lib.rs", "len"), new_name="next")
            assert project.read("src/lib.rs") == text.replace("«len", "next")
            warnings.append(result.get("warning", "").rpartition(": ")[2])
        assert warnings == [*(f"src/lib.rs:{len(text.splitlines())}." for text in BUILDS), ""]
        compiles(project, "cargo check --offline && cargo check --offline --features more")


@pytest.mark.slow
def test_a_rename_goes_on_when_the_check_of_another_build_runs_out_of_time(tmp_path, monkeypatch):
    @contextmanager
    def without_time(client, texts):
        with with_texts(client, texts) as other:
            other.deadline = other.deadline.within(0)
            yield other

    monkeypatch.setattr(other_builds, "with_texts", without_time)
    with Project(tmp_path, "rust-analyzer") as project:
        project.write({"Cargo.toml": SWITCHED_OFF["Cargo.toml"], "src/lib.rs": SAME_IN_BOTH})
        file, line, _ = project.marks(CONFIRMED)[0]
        result = applied(project, "rename", **project.at(file, "len"), new_name="next")
        assert project.read(file) == SAME_IN_BOTH.replace("«len", "next")
        assert result["warning"] == f"The server could not check its uses in another build: {file}:{line}."
