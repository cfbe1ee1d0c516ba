"""A rename covers the symbol's family, names what it cannot prove, and is refused if it breaks the code."""

import pytest

from .helpers import CONFIRMED, UNCONFIRMED, names, python, spots, unmarked

# The first mark is the target. What is CONFIRMED is renamed; what is UNCONFIRMED is named in the warning.
WHOLE = {
    "overrides, a sibling and a stranger": """
class Base:
    def «old(self, v): return v
    def __call__(self, v): return self.«old(v)
class Int(Base):
    def «old(self, v): return int(v)
class Text(Base):
    def «old(self, v): return super().«old(v)
class Stranger:
    def old(self, v): return 0
assert (Int()("1"), Text().«old(2), Stranger().old(1)) == (1, 2, 0)
""",
    "a generic base behind a variable": """
from typing import Generic, TypeVar
T = TypeVar("T")
class Base(Generic[T]):
    def «old(self): return 1
Alias = Base
class Sub(Alias):
    def «old(self): return 2
class Holder(Base["Stranger"], metaclass=type): ...
class Stranger:
    def old(self): ...
""",
    "an attribute that subclasses set": """
class Base:
    «old = 1
    def show(self): return self.«old
class A(Base):
    «old = 2
class B(Base):
    def __init__(self): self.«old = 3
assert (A().show(), B().show()) == (2, 3)
""",
    "a protocol and what fits it": """
from typing import Protocol
class Shape(Protocol):
    def «old(self) -> int: ...
    def name(self) -> str: ...
class Square:
    def «old(self) -> int: return 4
    def name(self) -> str: return ""
class Unfit:
    def old(self) -> int: return 0
def measure(shape: Shape): return shape.«old()
assert measure(Square()) == 4
""",
    "a union": """
class Cat:
    def «old(self): return 1
class Dog:
    def «old(self): return 2
def hear(pet: Cat | Dog): return pet.«old()
assert hear(Dog()) + Dog().«old() == 4
""",
    "the parameter of an override": """
class Job:
    def run(self, «old=False): return «old
    def other(self, old=1): return old
class Sub(Job):
    def run(
        self,
        «old=False,  # (old, then
    ):
        «old = not «old
        return «old
def go(x: Job): return x.run(«old=True)
assert (go(Sub()), Sub().run(«old=False), Job().other(old=2)) == (False, True, 2)
""",
    "a constructor's parameter is its own": """
class Base:
    def __init__(self, «old): self.old = «old
class Sub(Base):
    def __init__(self, old): super().__init__(«old=old)
Sub(old=1), Base(«old=1)
""",
    "unless the class is called through a variable": """
class Base:
    def __init__(self, «old): ...
    @classmethod
    def make(cls): return cls(«old=1)
class Sub(Base):
    def __init__(self, «old): ...
Sub.make()
""",
    "overloads": """
from typing import overload
@overload
def conv(«old: int) -> int: ...
@overload
def conv(«old: str) -> str: ...
def conv(«old): return «old
conv(«old=1), conv(«old="")
""",
    "another class's private field is no clash": """
class Box:
    def «old(self): return 1
class Bag:
    def __init__(self): self.new = 0
def f(new): return Box().«old() + Bag().new + new
""",
    "likely uses, apart from prose": '''
class Box:
    """The old way."""
    def «old(self): return 1
def f(thing):
    print("an old box")  # old
    thing.‹old()
    getattr(thing, "‹old")
    return f"{thing.‹old()}"
class FakeBox:
    def ‹old(self): ...
''',
    "a keyword that is passed on": """
def real(«old=1): return «old
def wrapper(**options): return real(**options)
def counter(**options): return len(options), real(**options)
def later(): counter(‹old=2)
"{old}".format(old=1)
assert wrapper(«old=2) == 2
""",
    "a keyword that reaches a base, or is bound early": """
from functools import partial
class Base:
    def __init__(self, «old): self.size = «old
class Sub(Base):
    def __init__(self, **options): super().__init__(**options)
class Leaf(Sub): ...
assert Leaf(«old=1).size + partial(Base, «old=2)().size == 3
""",
    "an override that takes the keyword from a mapping": """
class Base:
    def run(self, «old=1): ...
class Sub(Base):
    def run(self, **given): return given.pop("‹old")
""",
    "values of functions without annotations": """
class Box:
    def «old(self): return 1
    def me(self): return self
    @classmethod
    def make(cls): return cls()
    @property
    def twin(self): return make()
class Bag:
    def old(self): return 2
def make(empty=False): return None if empty else Box()
def bag(): return Bag()
def either(it): return it or make()
def mixed(): return bag() or make()
é = make()
assert é.«old() + Box.make().me().twin.«old() + bag().old() == 4
def later(): either(0).‹old()
def last(): mixed().‹old()
""",
    "a value that a subclass makes of another class": """
class Box:
    def «old(self): return 1
class Bag:
    def old(self): return 2
class Shop:
    def __init__(self): self.stock = self.box()
    def box(self): return Box()
    def bag(self): return Bag()
    def same(self): return Box()
    def one(self): return self.box().‹old()
    def two(self): return self.bag().‹old()
    def three(self): return self.same().«old()
class Other(Shop):
    def box(self): return Bag()
    def bag(self): return Box()
    def same(self): return Box()
assert Other().three() == 1
""",
    "a mixin, and the classes that share one": """
class Sized:
    def «old(self): return 1
class Shows:
    def show(self): return self.«old()
class Shared:
    def share(self): return self.«old()
class Box(Sized, Shows, Shared): ...
class Bag(Shared):
    def «old(self): return 2
class Stranger:
    def old(self): return 3
assert (Box().show(), Bag().share()) == (1, 2)
""",
    "a fixture's value": """
def fixture(function): return function
class Box:
    def «old(self): ...
@fixture
def box(): yield Box()
def test_it(box, other):
    box.«old()
    other.‹old()
""",
    "a field in a pattern and in a copy": """
from dataclasses import dataclass, replace
@dataclass
class Box:
    «old: int
box = Box(«old=1)
match replace(box, «old=2):
    case Box(«old=2): pass
    case _: raise SystemExit(1)
""",
    "examples in the module's own docstrings": """
def «old():
    '''The old way.

    >>> «old()
    '''
def other():
    '''
    >>> ‹old = 1
    '''
import doctest
assert doctest.testmod() == (0, 2)
""",
}


def renamed(text):
    return unmarked(text.replace(f"{CONFIRMED}old", "new"))


def rename(project, file="app.py", mark=0, **arguments):
    _, line, col = [each for each in project.marks(CONFIRMED) if each[0] == file][mark]
    return project.ask("rename", file=file, line=line, col=col, new_name="new", apply=True, **arguments)


@pytest.mark.parametrize("text", WHOLE.values(), ids=WHOLE)
def test_the_whole_family_is_renamed_and_the_program_runs(emptied, text):
    project = emptied.write({"app.py": text})
    result = rename(project)
    assert (result.get("new_diagnostics"), project.read("app.py")) == ([], renamed(text)), result
    python(project, "app.py")
    likely = ", ".join(f"app.py:{line}" for _, line, _ in project.marks(UNCONFIRMED))
    assert f": {likely}. " in result["warning"] if likely else "warning" not in result, result


def test_overloads_from_their_body_and_what_the_body_calls(emptied):
    text = WHOLE["overloads"].replace("return «old", "return helper(«old)") + "def helper(v): return v\n"
    project = emptied.write({"app.py": text})
    assert names(project.ask("callees", symbol="conv")) == ["helper"]
    assert ("app.py", 7, 5) in spots(project.ask("definitions", file="app.py", line=8, col=1))
    rename(project, mark=2)
    assert project.read("app.py") == renamed(text)


ACROSS_FILES = {
    "exports": {
        "app.py": '__all__ = [\n    "«old",\n]\ndef «old(): ...\n',
        "pkg/__init__.py": 'from app import «old as «old\n__all__ = ("x",) + ("«old",)\nx = 1\n',
        "star.py": 'from app import *\n__all__ = ["«old"]\n«old()\n',
        "other.py": '__all__ = ["old"]\ndef old(): ...\n',
    },
    "a stub": {
        "app.py": "def «old(key): ...\n",
        "app.pyi": "def «old(key: int) -> None: ...\n",
        "user.py": "from app import «old\n«old(1)\n",
    },
    "a stub's parameter": {
        "app.py": "class A:\n    def f(self, «old): return «old\n",
        "app.pyi": "class A:\n    def f(self, «old: int) -> int: ...\n",
        "user.py": "from app import A\nA().f(«old=1)\n",
    },
    "a union from another file, and a base under another name": {
        "app.py": "class Cat:\n    def «old(self): ...\nclass Dog:\n    def «old(self): ...\n",
        "user.py": "from app import Cat, Dog as D\ndef f(pet: Cat | D): pet.«old()\n"
        "class Pup(D):\n    def «old(self): ...\n",
    },
}


@pytest.mark.parametrize("files", ACROSS_FILES.values(), ids=ACROSS_FILES)
def test_across_files(emptied, files):
    result = rename(emptied.write(files), mark=-1 if "star.py" in files else 0)
    assert {name: emptied.read(name) for name in files} == {n: renamed(t) for n, t in files.items()}, result


def test_references_and_callers_confirm_the_same_family(emptied):
    project = emptied.write({"app.py": WHOLE["overrides, a sibling and a stranger"]})
    result = project.ask("references", symbol="Int.old", include_declaration=True)
    assert (spots(result), spots(result, "unconfirmed")) == (project.marks(CONFIRMED), [])
    assert names(project.ask("callers", symbol="Int.old")) == ["<module>", "Base.__call__", "Text.old"]


REFUSED = {
    "a dependency's member": (
        "import json\nclass E(json.JSONEncoder):\n    def «default(self, o): ...\n",
        "json/encoder.py",
    ),
    "its parameter": (
        "import json\nclass E(json.JSONEncoder):\n    def default(self, «o): ...\n",
        "encoder.py",
    ),
    "one that a mixin overrides": (
        "class M:\n    def «get(self, k): ...\nclass T(M, dict): ...\n",
        "not part of the project",
    ),
    "a field": (
        "class Box:\n    def __init__(self): self.new = 0\n    def «size(self): return self.new\n",
        "clash with the `new` at app.py:2",
    ),
    "a subclass's member": (
        "class A:\n    def «f(self): ...\nclass B(A):\n    def new(self): ...\n",
        "clash with the `new` at app.py:4",
    ),
    "a function": ("def «f(): ...\ndef new(): ...\n", "clash with the `new` at app.py:2"),
    "an import": ("from os import sep as new\ndef «f(): ...\n", "clash with the `new` at app.py:1"),
    "a parameter": ("def f(«a, new): ...\n", "clash"),
    "a local": ("def f():\n    «a = 1\n    print(a)\n    new = 2\n", "clash with the `new` at app.py:4"),
    "a local that would hide it": ("def «f(): ...\ndef g(new):\n    return f()\n", "at app.py:2"),
    "a global that it would hide": ("new = 1\ndef g(«a):\n    return a + new\n", "at app.py:3"),
}


@pytest.mark.parametrize(("text", "words"), REFUSED.values(), ids=REFUSED)
def test_what_is_known_to_break_is_refused_even_with_force(emptied, text, words):
    result = rename(emptied.write({"app.py": text}), force=True)
    assert (result.get("code"), emptied.read("app.py")) == ("LSP_REFUSED", unmarked(text)), result
    assert words in result["error"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("class V:\n    def «on_load(self): ...\n    def f(self, k): getattr(self, 'on_' + k)\n", "run time"),
        ("class V:\n    def «onLoad(self): ...\n    def f(self, k): getattr(self, 'on' + k)\n", "run time"),
        ("class «Name: ...\ndef visitName(v): getattr(v, 'visit' + v.__name__)\n", "made from it: app.py:2"),
        ("kinds = ['NE']\n«t_NE = 1\ndef f(names): [n for n in names if n[:2] == 't_']\n", "time: app.py:1"),
        ("from gone import Base\nclass A(Base):\n    def «f(self): ...\n", "base that was not found"),
        ("class A:\n    «name = ''\ndef f(rows): rows.filter(name__in=[])\n", "app.py:3"),
        ("def test_it(«tmp_path): ...\n", "framework passes"),
        ("class «Box: ...\nassert repr(Box()).startswith('<app.Box at')\n", "app.py:2"),
        ('class A:\n    def «f(self):\n        """\n        >>> A().f()\n        """\n', "app.py:4"),
        ("«a = 1\ndict(b=a)\nf'{a == 1} {dict(b=a)}'\nf'{a=}'\n", "prints the name: app.py:4."),
        ("def «f(): ...\neval('f(1)')\n", "app.py:2"),
        ("def f(«a):\n    return '%(a)s' % locals()\n", "app.py:2"),
        ("class A:\n    def «f(self): ...\nimport types\ntypes.SimpleNamespace(f=1)\n", "app.py:4"),
        ("class V:\n    def «on_x(self): [n for n in dir(self) if n.startswith('on_')]\n", "run time"),
        ("class «Name: ...\nclass V:\n    def visit_Name(self): ...\n", "made from it: app.py:3"),
        ("class «BigBox: ...\nkey = int.__name__.lower()\nkey == 'bigbox'\n", "made from it: app.py:3"),
        ("class A:\n    def «__f(self): ...\nA()._A__f()\n", "made from it: app.py:3"),
        ("import cmd\nclass A(cmd.Cmd):\n    def «do_go(self, line): ...\n", "start of its name"),
        ("class A:\n    def «read(self): ...\n", "call it by this name"),
        ("import enum\nclass E(enum.Enum):\n    «A = 1\nE[input()]\n", "by name: app.py:4"),
    ],
)
def test_what_may_depend_on_the_name_is_warned_of(emptied, text, words):
    assert words in rename(emptied.write({"app.py": text}))["warning"]


def test_a_new_name_that_python_treats_specially(emptied):
    text = "class A:\n    def go(self): self.inner()\n    def inner(self): ...\nA().go()\n"
    project = emptied.write({"app.py": text})
    assert "at app.py:2, app.py:4." in project.ask("rename", symbol="A.go", new_name="__go")["error"]
    assert "may call `__bool__`" in project.ask("rename", symbol="A.go", new_name="__bool__")["warning"]
    assert project.ask("rename", symbol="A.inner", new_name="__inner", apply=True)["applied"]
    python(project, "app.py")


def test_a_test_that_would_no_longer_be_collected_is_warned_of(emptied):
    project = emptied.write({"test_a.py": "def test_it(): ...\n", "app.py": "def test_link(): ...\n"})
    asked = [("test_it", "check"), ("test_it", "test_more"), ("test_link", "check")]
    results = [project.ask("rename", symbol=old, new_name=new) for old, new in asked]
    assert [(each["total"], "warning" in each) for each in results] == [(1, True), (1, False), (1, False)]


def test_likely_uses_can_be_included(emptied):
    text = WHOLE["likely uses, apart from prose"] + "FakeBox().‹old()\n"
    project = emptied.write({"app.py": text, "app.cfg": "run = app:Box.old\n"})
    result = rename(
        project, include=["app.py:7", "app.py:8:21", "app.py:9", "app.py:11", "app.cfg", "app.py:4"]
    )
    assert "warning" not in result
    assert project.read("app.py") == renamed(text.replace(UNCONFIRMED, CONFIRMED))
    assert project.read("app.cfg") == "run = app:Box.new\n"


def test_new_errors_are_shown_and_refused_unless_forced_and_old_ones_are_not(emptied):
    text = """from typing import Protocol
class Closer(Protocol):
    def «clear(self) -> None: ...
class Bag(list): ...
def shut(it: Closer): it.«clear(1)
"""
    project = emptied.write({"app.py": text, "user.py": "from app import Bag, shut\nshut(Bag())\n"})
    before = project.contents()
    [problem] = project.ask("rename", symbol="Closer.clear", new_name="new")["new_diagnostics"]
    assert [problem[key] for key in ("f", "l", "code", "s")] == [
        "user.py",
        2,
        "invalid-argument-type",
        "shut(Bag())",
    ]
    refusal = rename(project)
    assert (refusal["code"], "user.py:2" in refusal["error"], project.contents()) == (
        "LSP_REFUSED",
        True,
        before,
    )
    assert project.ask("diagnostics", file="user.py") == {"diagnostics": []}
    assert rename(project, force=True)["new_diagnostics"] == [problem]


def test_a_union_with_a_dependencys_class_is_refused(emptied):
    text = "class Table:\n    def «get(self, key): ...\ndef f(it: Table | dict): it.get(1)\n"
    assert rename(emptied.write({"app.py": text}))["code"] == "LSP_REFUSED"


def test_a_file_that_the_server_does_not_check_is_not_called_clean(project):
    project.write({"pyproject.toml": "[tool.ty.src]\nexclude = ['app.py']\n", "app.py": "def «old(): ...\n"})
    assert "did not check" in rename(project)["unjudged"]
