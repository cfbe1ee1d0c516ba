"""A rename takes in what it can prove of untyped Python, says on what ground, and warns of the rest."""

import pytest

from .helpers import UNCONFIRMED, python
from .test_families import rename, renamed
from .test_problems import git

# `Bag` has the name too, so only the value can tell.
CLASSES = "class Box:\n    def «old(self): return 1\nclass Bag:\n    def old(self): return 2\n"
PASSED = {
    "by position, by keyword and by default": """
def make(): return Box()
def use(first, it=make(), *, other=None): return (other or it).«old()
assert use(0) + use(0, Box()) + use(Bag(), it=Box(), other=Box()) == 3
""",
    "back out of a function": """
def prepared(it): return it
def main():
    box = Box()
    box = prepared(box)
    return prepared(box).«old()
assert main() == 1
""",
    "through a constructor and a method": """
class Shop:
    def __init__(self, stock): self.stock, self.spare = stock, None
    def sell(self, it): return it.«old()
class Van:
    def __init__(self, load):
        self.load = load
        self.spare = None
    def fill(self, spare): self.spare = spare
    def go(self): return self.load.«old() + self.spare.«old()
van = Van(Box())
van.fill(Box())
assert van.go() + Shop(0).sell(Box()) + Shop.sell(Shop(0), Box()) == 4
""",
}
HOLDER = "class A:\n    def __init__(self, it): self.it = it\n    def go(self): self.it.‹old()\n"
MADE = "def make(): return Box()\n"
OPEN = {
    "two classes": "def use(it): return it.‹old()\nuse(Box()), use(Bag())\n",
    "only the other class": "def use(it): return it.‹old()\nuse(Bag())\n",
    "no call": "def use(it): return it.‹old()\n",
    "a function that is passed on": "def use(it): return it.‹old()\nuse(Box()), map(use, [Bag()])\n",
    "one that a string names": "def use(it): return it.‹old()\nuse(Box()), globals()['use'](Bag())\n",
    "spread arguments": "def use(it=None): return it.‹old()\nuse(Box()), use(*[Bag()])\n",
    "spread keywords": "def use(it=None): return it.‹old()\nuse(Box()), use(**{'it': Bag()})\n",
    "a decorator": "@(lambda f: lambda _: f(Bag()))\ndef use(it): return it.‹old()\nuse(Box())\n",
    "a call of the base": "class A:\n    def use(self, it): ...\n    def go(self): self.use(Bag())\n"
    "class B(A):\n    def use(self, it): it.‹old()\nB().use(Box())\n",
    "a call on an untyped value": "class A:\n    def use(self, it): it.‹old()\n"
    "A().use(Box())\ndef go(a): a.use(Bag())\n",
    "a subclass's constructor": "class A:\n    def __init__(self, it): it.‹old()\n"
    "class B(A): ...\nA(Box()), B(Bag())\n",
    "an attribute set elsewhere": "class A:\n    def __init__(self, it): self.it = it\n"
    "    def go(self): self.it.‹old()\nA(Box())\ndef swap(a): a.it = Bag()\n",
    "one set by its name": HOLDER + "setattr(A(Box()), 'it', Bag())\n",
    "one that is patched": HOLDER + "def test(patch): patch.object(\n    A(Box()), 'it', Bag())\n",
    "one that a loop sets": HOLDER + "def go(a):\n    for a.it in [Bag()]: ...\nA(Box())\n",
    "any attribute": HOLDER + "    def set(self, **kw): self.__dict__.update(kw)\nA(Box())\n",
    "a global": MADE + "it = make()\ndef put(new):\n    global it\n    it = new\ndef go(): it.‹old()\n",
    "a module's attribute": MADE + "it = make()\ndef put(app): app.it = Bag()\ndef go(): it.‹old()\n",
    "a patched function": MADE + "def go(): make().‹old()\ndef test(patch): patch('app.make', Bag)\n",
    "a replaced method": "class A:\n    def make(self): return Box()\n"
    "    def go(self): self.make().‹old()\ndef swap(a): a.make = Bag\n",
    "a name put together": "def on_key(it): it.‹old()\non_key(Box())\nglobals()['on_' + input()](Bag())\n",
    "one put together by its end": "def key_hook(it): it.‹old()\nkey_hook(Box())\n"
    "globals()[input() + '_hook'](Bag())\n",
    "a method picked by name": "class A:\n    def use(self, it): it.‹old()\n"
    "    def go(self, name): getattr(self, name)(Bag())\nA().use(Box())\n",
    "a library's dispatch": "import ast\nclass A(ast.NodeVisitor):\n"
    "    def visit_Bag(self, it): it.‹old()\nA().visit_Bag(Box())\n",
    "a call in an example": "def use(it):\n    '''\n    >>> use(Bag())\n    '''\n    it.‹old()\nuse(Box())\n",
    "a call of a value's class": HOLDER + "type(A(Box()))(Bag())\n",
    "a class that makes another": "class A(Box):\n    def __new__(cls): return Bag()\n"
    "def use(it): it.‹old()\nuse(A())\n",
    "a keyword that is not the parameter": "def use(it, /, **kw): it.‹old()\nuse(Bag(), it=Box())\n",
    "a self that is passed": "def use(it): it.‹old()\nclass A(Box):\n"
    "    @staticmethod\n    def go(self): use(self)\n",
    "a parametrized class": "import pytest\n@pytest.fixture\ndef it(): return Box()\n"
    "@pytest.mark.parametrize('it', [Bag()])\nclass TestIt:\n    def test(self, it): it.‹old()\n",
    "an adopted class": "Box.register(Bag)\ndef use(rows): isinstance(rows[0], Box) and rows[0].‹old()\n",
}


@pytest.mark.parametrize("text", PASSED.values(), ids=PASSED)
def test_a_value_is_followed_through_the_calls_that_pass_it(emptied, text):
    project = emptied.write({"app.py": CLASSES + text})
    result = rename(project)
    assert (project.read("app.py"), result.get("warning")) == (renamed(CLASSES + text), None)
    assert result["inferred"].startswith("Every call in the project passes")
    python(project, "app.py")


@pytest.mark.parametrize("text", OPEN.values(), ids=OPEN)
def test_one_unknown_way_leaves_it_a_likely_use(emptied, text):
    project = emptied.write({"app.py": CLASSES + text})
    result = rename(project)
    [(_, line, _)] = project.marks(UNCONFIRMED)
    assert (project.read("app.py"), result.get("inferred")) == (renamed(CLASSES + text), None)
    assert f": app.py:{line}. " in result["warning"]


CHECKED = """
def asserted(self, rows, at):
    assert isinstance(rows[0].parts[at], Box)
    if rows: rows[0].parts[at].«old()
    rows[1].parts[at].‹old()
    self.assertIsInstance(rows[2], Box)
    rows[2].«old()
    assert rows and isinstance(rows[3], Bag)
    rows[3].old()
    at += 1
    rows[0].parts[at].‹old()
def tested(rows):
    if isinstance(rows[0], Box): rows[0].«old()
    else: rows[0].‹old()
    if rows: assert isinstance(rows[1], Box)
    rows[1].‹old()
    assert isinstance(rows[2], (Box, Bag))
    rows[2].‹old()
    assert isinstance(rows.pop(), Box)
    rows.pop().‹old()
    assert isinstance(rows[3], Box)
    rows.pop()
    rows[3].‹old()
def joined(rows):
    return isinstance(rows[0], Box) and rows[0].«old()
def only_read(self, rows):
    self.assertIsInstance(rows[0], Box)
    self.assertEqual(len(rows), 1)
    if rows[0].«old(): ...
def looped(rows):
    assert isinstance(rows[0], Box)
    while rows:
        rows[0].‹old()
        rows = rows[1:]
"""


@pytest.mark.parametrize("checked", ["Box", "Bag"])
@pytest.mark.parametrize(
    "then",
    [
        "swap(rows); rows[0].‹old()",
        "rows.popleft(); rows[0].‹old()",
        "same[0] = 1; rows[0].‹old()",
        "yield; rows[0].‹old()",
        "return rows.pop(0), rows[0].‹old()",
        "return swap() or rows[0].‹old()",
        "match same:\n        case [*rows]: rows[0].‹old()",
    ],
)
def test_other_code_may_change_what_was_checked(emptied, checked, then):
    text = f"{CLASSES}def use(rows, same, swap):\n    assert isinstance(rows[0], {checked})\n    {then}\n"
    project = emptied.write({"app.py": text})
    [(_, line, _)] = project.marks(UNCONFIRMED)
    assert f": app.py:{line}. " in rename(project)["warning"]
    assert project.read("app.py") == renamed(text)


def test_a_check_of_its_class_holds_until_the_value_may_have_changed(emptied):
    project = emptied.write({"app.py": CLASSES + CHECKED})
    result = rename(project)
    likely = ", ".join(f"app.py:{line}" for _, line, _ in project.marks(UNCONFIRMED))
    assert (project.read("app.py"), f": {likely}. " in result["warning"]) == (
        renamed(CLASSES + CHECKED),
        True,
    )


UNIQUE = '''class Box:
    def weigh_crate(self): return 1
def total(rows, weigh_crate=0):
    """Calls weigh_crate.

    >>> [Box()][0].weigh_crate()
    1
    """
    return sum(row.weigh_crate() for row in rows) + weigh_crate
'''
SITE = ".venv/lib/python3.11/site-packages"
INSTALLED = {".venv/pyvenv.cfg": "home = /usr/bin\n", f"{SITE}/dep.py": "", "user.py": "import dep\n"}


def test_a_name_that_nothing_else_has_can_only_mean_the_member(project):
    project.write({"app.py": UNIQUE, **INSTALLED})
    result = project.ask("rename", symbol="Box.weigh_crate", new_name="new", apply=True)
    assert project.read("app.py") == UNIQUE.replace("weigh_crate(", "new(")
    assert "warning" not in result
    assert result["inferred"].endswith("has this name: app.py:6, app.py:9.")


@pytest.mark.parametrize(
    "files",
    [
        {"other.py": "class Bag:\n    weigh_crate = 1\n"},
        {"other.py": "def weigh_crate(): ...\n"},
        {"other.py": "def f(it): it.weigh_crate = 1\n"},
        {"other.py": "def f(make): make(weigh_crate=1)\n"},
        {"other.py": "def f(namedtuple): namedtuple('Row', 'size weigh_crate')\n"},
        {"other.py": "def f(parser): parser.add_argument('--weigh-crate')\n"},
        {"other.py": "import not_installed\n"},
        {"other.py": "import os, not_installed\n"},
        {"far/other.py": "def f():\n    from not_installed import it\n"},
        {"other.py": "import app.not_built\n"},
        {"other.py": "import xmlrpc.client\n"},
        {"other.py": "class Remote:\n    def __getattr__(self, name): ...\n"},
        {"other.py": "import app\nclass A(app.Box):\n    def weigh_crate(self): self.raw.weigh_crate()\n"},
        {"fast.c": 'PyMethodDef methods[] = {{"weigh_crate", weigh}};\n'},
        {"src/lib.rs": "#[pymethods]\nimpl Bag { fn weigh_crate(&self) {} }\n"},
        {"fast.so": "\0weigh_crate\0"},
        {"other.py": "class Bag(\n    def weigh_crate(self): ...\n"},
        {"settings.yaml": "weigh_crate: 1\n"},
        {"other.pyx": "cdef class Bag:\n    def weigh_crate(self): ...\n"},
    ],
    ids=str,
)
def test_a_name_that_the_project_may_give_to_something_else(emptied, files):
    project = emptied.write({"app.py": UNIQUE, **files})
    result = project.ask("rename", file="app.py", symbol="Box.weigh_crate", new_name="new")
    assert ("inferred" in result, "app.py:9" in result["warning"]) == (False, True)


def test_a_name_that_generated_code_has(project):
    git(project, "init")
    project.write(
        {"app.py": UNIQUE, ".gitignore": "made.py", "made.py": "class Stub:\n    weigh_crate = 1\n"}
    )
    result = project.ask("rename", file="app.py", symbol="Box.weigh_crate", new_name="new")
    assert ("inferred" in result, "app.py:9" in result["warning"]) == (False, True)


@pytest.mark.parametrize("member", ["crate_weight = 1", "@property\n    def crate_weight(self): ..."])
def test_a_public_field_may_share_its_name_with_one_that_data_makes(emptied, member):
    project = emptied.write({"app.py": f"def f(row): row.crate_weight\nclass Box:\n    {member}\n"})
    assert "app.py:1" in project.ask("rename", symbol="Box.crate_weight", new_name="new")["warning"]


@pytest.mark.parametrize("file", ["its_need/core.py", "fast.so"])
def test_a_name_that_a_dependency_has(project, file):
    project.write({"app.py": UNIQUE, **INSTALLED, f"{SITE}/{file}": "\0weigh_crate\0"})
    assert "app.py:9" in project.ask("rename", symbol="Box.weigh_crate", new_name="new")["warning"]


@pytest.mark.parametrize("name", ["raw_decode", "with_traceback", "is_integer"])
def test_a_name_that_the_standard_library_has(emptied, name):
    project = emptied.write({"app.py": UNIQUE.replace("weigh_crate", name)})
    assert "app.py:9" in project.ask("rename", symbol=f"Box.{name}", new_name="new")["warning"]


def test_a_module_that_mirrors_the_name_is_warned_of(emptied):
    project = emptied.write({"app.py": "def «old(): ...\n", "fast.py": "import app\nold = id(app.old)\n"})
    assert rename(project)["warning"] == "Another module offers it under the old name: fast.py:2."
    assert project.read("fast.py") == "import app\nold = id(app.new)\n"


GUIDE = """The old way.

>>> from app import Box, load
>>> [each.old for each in load(size=1)]
[1]
>>> load(
...     size=0)
Traceback (most recent call last):
app.Empty
>>> dict(size=1)
{'size': 1}
"""
DOCUMENTED = """class Empty(Exception): ...
class Box:
    old = 1
def load(size):
    if not size: raise Empty
    return [Box()]
"""


def test_examples_in_a_document_count_where_the_project_uses_doctest(emptied):
    project = emptied.write({"app.py": DOCUMENTED, "guide.md": GUIDE})
    assert "warning" not in project.ask("rename", symbol="Box.old", new_name="new")
    project.write({"tox.ini": "[pytest]\naddopts = --doctest-glob=*.md\n"})
    for word, lines in {"old": [4], "size": [4, 7], "Empty": [9]}.items():
        change = {**project.at("app.py", word), "new_name": f"{word}2"}
        places = ", ".join(f"guide.md:{line}" for line in lines)
        assert f": {places}. " in project.ask("rename", **change)["warning"]
        assert "warning" not in project.ask("rename", **change, include=["guide.md"], apply=True)
    result = project.ask("rename", symbol="load", new_name="fetch", apply=True)
    assert result["inferred"].endswith(": guide.md:3, guide.md:4, guide.md:6.")
    python(project, "-m", "doctest", "guide.md")


@pytest.mark.parametrize(
    "examples",
    [
        ">>> from app import (\n...     «sum)\n>>> 'é', «sum()\n",
        ">>> ‹sum([1])\n1\n>>> from app import «sum\n>>> «sum()\n",
        ">>> from app import «sum as total\n>>> ‹sum([1])\n",
        ">>> from app import «sum\n>>> '''a\n... ‹sum'''\n",
        ">>> from app import ‹sum\n>>> ‹sum, other = 1, 2\n",
        ">>> from app import ‹sum\n>>> from numpy import (\n...     ‹sum)\n",
        ">>> from app import *\n>>> ‹sum([1])\n",
        ">>> from app import other; ‹sum([1])\n",
    ],
)
def test_an_example_is_renamed_only_where_the_name_means_the_symbol(emptied, examples):
    project = emptied.write({"app.py": "def «sum(): ...\n", "tox.ini": "doctest", "guide.md": examples})
    result = rename(project)
    assert project.read("guide.md") == examples.replace("«sum", "new").replace(UNCONFIRMED, "")
    assert ("warning" in result) == (UNCONFIRMED in examples)
