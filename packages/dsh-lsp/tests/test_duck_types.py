"""A use on an untyped value may mean the members of several classes, so a rename names the others."""

import pytest

from .helpers import Project, python
from .test_families import rename, renamed
from .test_other_languages import applied

ALSO = "An untyped use may also mean these, which then need `include` too: "
# Box's is the target. Line 5 has Bag's, and line 6 the use that means both.
SHARED = {
    "a method": ("def «old(self): ...", "def «old(self): ...", "it.«old()"),
    "a field": ("«old = 1", "def __init__(self): self.«old = 2", "it.«old"),
    "a string": ("def «old(self): ...", "def «old(self): ...", 'getattr(it, "«old")'),
    "a keyword": ("def go(self, «old): «old", "def go(self, «old): «old", "it.go(«old=1)"),
    "a keyword of a variable": (
        "def go(self, «old): ...",
        "def go(self, «old): ...",
        "go = it.go; go(«old=1)",
    ),
    "a keyword that is passed on": (
        "def go(self, «old): ...",
        "def go(self, «old): ...",
        "(lambda **rest: it.go(**rest))(«old=1)",
    ),
}
PROGRAM = """import copy
class Box:
    {}
class Bag:
    {}
def use(it): {}
list(map(use, copy.copy([Box(), Bag()])))
"""


@pytest.mark.parametrize("parts", SHARED.values(), ids=SHARED)
def test_the_other_class_is_named_until_it_is_included(emptied, parts):
    project = emptied.write({"app.py": (text := PROGRAM.format(*parts))})
    for include in ([], ["app.py:6"], ["app.py"]):
        assert rename(project, include=include)["warning"].endswith(f"{ALSO}app.py:5.")
        assert "old" in project.read("app.py").splitlines()[4]
        project.ask("undo")
    assert "warning" not in rename(project, include=["app.py:5", "app.py:6"])
    assert project.read("app.py") == renamed(text)
    python(project, "app.py")


def test_an_included_member_takes_its_typed_uses_and_its_overrides_along(emptied):
    text = PROGRAM.format(*SHARED["a method"]) + "class Sack(Bag):\n    def «old(self): ...\nBag().«old()\n"
    project = emptied.write({"app.py": text})
    assert "warning" not in rename(project, include=["app.py:5", "app.py:6"])
    assert project.read("app.py") == renamed(text)


def test_the_constructor_of_another_class_is_named(emptied):
    parts = (*["def __init__(self, «old): ..."] * 2, "it(«old=1)")
    project = emptied.write({"app.py": PROGRAM.format(*parts).replace("Box(), Bag()", "Box, Bag")})
    assert rename(project, include=["app.py:6"])["warning"] == f"{ALSO}app.py:5."


def test_a_member_on_the_line_of_a_likely_use_is_named_by_its_column(emptied):
    text = PROGRAM.format("«old = 1", "def copy(self, it): self.«old = it.«old", "pass")
    project = emptied.write({"app.py": text})
    for include in ([], ["app.py:5"]):
        assert rename(project, include=include)["warning"].endswith(f"{ALSO}app.py:5:30.")
        project.ask("undo")
    assert "warning" not in rename(project, include=["app.py:5", "app.py:5:30"])
    assert project.read("app.py") == renamed(text)


@pytest.mark.parametrize(
    ("head", "last", "warning"),
    [
        (
            "class Bag(enum.Enum)",
            "Bag[input()]",
            "Its enumeration's members are looked up by name: app.py:8.",
        ),
        ("@dataclasses.dataclass\nclass Bag", "def make(kind): kind(old=3)", "are not changed: app.py:9."),
    ],
)
def test_an_included_member_gets_its_own_warnings(emptied, head, last, warning):
    text = PROGRAM.format("«old = 1", "«old: int = 2", "it.«old").replace("class Bag", head) + f"{last}\n"
    project = emptied.write({"app.py": text.replace("import copy", "import copy, dataclasses, enum")})
    line = 5 + head.count("\n")
    assert warning in rename(project, include=[f"app.py:{line}", f"app.py:{line + 1}"])["warning"]


def test_an_included_field_of_a_test_double_takes_its_uses_along(emptied):
    text = PROGRAM.format(*SHARED["a field"]) + "Bag().«old\n"
    project = emptied.write({"app.py": (text := text.replace("Bag", "FakeBox"))})
    assert "warning" not in rename(project, include=["app.py:5", "app.py:6"])
    assert project.read("app.py") == renamed(text)


@pytest.mark.parametrize(
    "parts",
    [
        ("def «old(self): ...", "def old(self): ...", "Box().«old()"),
        ("def «old(self): ...", "def go(self): old = 1", "it.«old()"),
        ("def go(self, «old): ...", "def go(self, other): ...", "it.go(«old=1)"),
        ("def go(self, «old): ...", "def stop(self, old): ...", "it.go(«old=1)"),
    ],
)
def test_nothing_is_named_that_no_untyped_use_can_mean(emptied, parts):
    project = emptied.write({"app.py": (text := PROGRAM.format(*parts))})
    assert "warning" not in rename(project, include=["app.py:6"])
    assert project.read("app.py") == renamed(text)


@pytest.mark.slow
@pytest.mark.parametrize(("file", "any_type"), [("app.js", ""), ("app.ts", ": any")])
def test_javascript_and_typescript(tmp_path, file, any_type):
    text = "class Box { «old() {} }\nclass Bag { «old() {} }\nconst sack = { «old() {} };\n"
    text += f"const use = (it{any_type}) => it.«old();\n[new Box(), new Bag(), sack].map(use);\n"
    with Project(tmp_path, "typescript-language-server") as project:
        project.write({"package.json": "{}", file: text})
        change = {**project.at(file, "old"), "new_name": "next"}
        warning = project.ask("rename", **change, include=[f"{file}:4"])["warning"]
        assert warning == f"{ALSO}{file}:2, {file}:3."
        all_three = [f"{file}:{line}" for line in (2, 3, 4)]
        assert "warning" not in applied(project, "rename", **change, include=all_three)
        assert project.read(file) == text.replace("«old", "next")


@pytest.mark.slow
def test_a_method_that_is_set_on_a_prototype_is_named(tmp_path):
    with Project(tmp_path, "typescript-language-server") as project:
        app = "export class Box { old() {} }\nexport const use = (it) => it.old();\n"
        bag = "function Bag() {}\nBag.prototype.old = function () {};\n"
        project.write({"package.json": "{}", "app.js": app, "bag.js": bag})
        result = project.ask("rename", **project.at("app.js", "old"), new_name="next", include=["app.js:2"])
        assert f"{ALSO}bag.js:2" in result["warning"]
