"""A Python module or package moves, and the imports follow."""

import pytest

from .helpers import python

BASE = {
    "pkg/__init__.py": "",
    "pkg/util.py": "VALUE = 1\n",
    "pkg/mod.py": "from . import util\nfrom .util import VALUE\ndef f(): return util.VALUE + VALUE\n",
    "pkg/sub/__init__.py": "",
}
# Each is a file, then how it reads after pkg/mod.py has gone to pkg/sub/core.py.
IMPORTS = {
    "a.py": ("from pkg.mod import f\nf()\n", "from pkg.sub.core import f\nf()\n"),
    "b.py": (
        "import pkg.mod\nprint(f'{pkg.mod.f()}')\n",
        "import pkg.sub.core\nprint(f'{pkg.sub.core.f()}')\n",
    ),
    "c.py": (
        "import os, pkg.mod as m  # pkg.mod\nm.f()\n",
        "import os, pkg.sub.core as m  # pkg.mod\nm.f()\n",
    ),
    "d.py": (
        "from pkg import mod\nmod.f()\ndef g(mod): mod.x\n",
        "from pkg.sub import core\ncore.f()\ndef g(mod): mod.x\n",
    ),
    "e.py": ("from pkg import mod\ncore = mod.f()\n", "from pkg.sub import core as mod\ncore = mod.f()\n"),
    "f.py": (
        "if True:\n    from pkg import (\n        mod as m,\n        util,\n    )\nm.f()\n",
        "if True:\n    from pkg.sub import core as m\n    from pkg import (\n        util,\n    )\nm.f()\n",
    ),
    "pkg/g.py": ("from .mod import f\n", "from .sub.core import f\n"),
    "pkg/sub/h.py": (
        "from .. import util, mod\nmod.f()\n",
        "from . import core\nfrom .. import util\ncore.f()\n",
    ),
    "j.py": ("from pkg.mod \\\n    import f\n", "from pkg.sub.core \\\n    import f\n"),
    "other/mod.py": ("X = 1\n",) * 2,
    "i.py": ("from other import mod\nfrom other.mod import X\n",) * 2,
}


def move(project, file, to, **arguments):
    return project.ask("move", file=file, new_name=to, **{"apply": True} | arguments)


def test_every_form_of_import_follows_a_module_to_another_folder(emptied):
    project = emptied.write(BASE | {name: texts[0] for name, texts in IMPORTS.items()})
    before = project.contents()
    preview = move(project, "pkg/mod.py", "pkg/sub/core.py", apply=False)
    assert (preview["applied"], "unjudged" in preview, project.contents()) == (False, True, before)
    result = move(project, "pkg/mod.py", "pkg/sub/core.py")
    assert result.get("applied"), result["error"]
    assert {name: project.read(name) for name in IMPORTS} == {
        name: texts[1] for name, texts in IMPORTS.items()
    }
    moved = [each | {"f": each["f"].replace("pkg/mod.py", "pkg/sub/core.py")} for each in preview["files"]]
    assert (result["new_diagnostics"], result["files"], "warning" in result) == ([], moved, False)
    assert project.read("pkg/sub/core.py").startswith("from .. import util\nfrom ..util import VALUE\n")
    python(project, "-c", "import a, b, c, d, e, f, i, pkg.g, pkg.sub.h")
    project.ask("undo")
    assert project.contents() == before


USER = (
    "import pkg.mod\nfrom pkg import mod\nfrom pkg.mod import f\nassert pkg.mod.f() == mod.f() == f() == 2\n"
)


@pytest.mark.parametrize(
    ("top", "file", "to", "first_line"),
    [
        ("", "pkg/mod.py", "pkg/core.py", "import pkg.core"),
        ("", "pkg/mod.py", "core.py", "import core"),
        ("", "pkg/mod.py", "new/deep/", "import new.deep.mod"),
        ("", "pkg", "lib", "import lib.mod"),
        ("", "pkg", "outer/inner", "import outer.inner.mod"),
        ("src/", "src/pkg/mod.py", "src/pkg/sub", "import pkg.sub.mod"),
    ],
)
def test_other_moves_leave_a_program_that_runs(emptied, top, file, to, first_line):
    project = emptied.write({top + name: text for name, text in (BASE | {"app.py": USER}).items()})
    assert move(project, file, to).get("new_diagnostics") == []
    assert project.read(f"{top}app.py").partition("\n")[0] == first_line
    python(project, f"{top}app.py")


def test_a_stub_goes_along_and_strings_are_named_until_they_are_included(emptied):
    files = {
        "pkg/mod.pyi": "def f() -> int: ...\n",
        "t.py": 'T = "pkg.mod.f"\n',
        "x.cfg": "run = pkg.mod:f\n",
    }
    project = emptied.write(BASE | files)
    result = move(project, "pkg/mod.py", "pkg/sub/", include=["x.cfg:1"])
    assert ": t.py:1. " in result["warning"]
    assert (project.read("x.cfg"), project.read("pkg/sub/mod.pyi")) == (
        "run = pkg.sub.mod:f\n",
        files["pkg/mod.pyi"],
    )


@pytest.mark.parametrize(
    ("text", "is_named"),
    [
        ('COMMAND = "python -m pkg.mod --help"\n', True),
        ('COMMAND = "python pkg/mod.py --help"\n', True),
        ('SCRIPT = """import os\nfrom pkg.mod import f\n"""\n', True),
        ('"""See pkg.mod for more."""\n', False),
        ("X = 1  # See pkg.mod for more.\n", False),
    ],
)
def test_a_module_inside_a_longer_string_is_named_unless_that_is_prose(emptied, text, is_named):
    result = move(emptied.write(BASE | {"t.py": text}), "pkg/mod.py", "pkg/sub/")
    assert ("t.py:" in result.get("warning", "")) == is_named


def test_a_move_that_causes_errors_is_taken_back_unless_forced(emptied):
    project = emptied.write(BASE | {"app.py": "import new\nprint(new.X)\n", "new.py": "X = 1\n"})
    before = project.contents()
    refusal = move(project, "pkg/mod.py", "new/mod.py")
    assert (refusal["code"], "app.py:2" in refusal["error"], project.contents()) == (
        "LSP_REFUSED",
        True,
        before,
    )
    assert [
        each["l"] for each in move(project, "pkg/mod.py", "new/mod.py", force=True)["new_diagnostics"]
    ] == [2]


@pytest.mark.parametrize(
    ("file", "to", "words"),
    [
        ("gone.py", "x.py", "does not exist"),
        ("pkg/mod.py", "pkg/util.py", "already exists"),
        ("pkg", "pkg/sub", "inside what is moved"),
        ("pkg/mod.py", "core", "ends in .py"),
        ("pkg/mod.py", "pkg/mod.pyi", "ends in .py"),
        ("pkg/util.py", "pkg/my-util.py", "no name that Python can import"),
        ("pkg/mod.py", "../x.py", "not part of the workspace"),
        ("pkg/__init__.py", "x.py", "Move the folder"),
    ],
)
def test_a_move_that_cannot_work_is_refused(emptied, file, to, words):
    before = emptied.write(BASE).contents()
    assert words in move(emptied, file, to)["error"]
    assert emptied.contents() == before


def test_a_module_that_its_package_imports_from_follows(emptied):
    files = {"pkg/__init__.py": "from .util import VALUE\nfrom .mod import f\n"}
    project = emptied.write(BASE | files)
    assert move(project, "pkg/util.py", "pkg/sub/core.py").get("new_diagnostics") == []
    assert python(project, "-c", "import pkg; print(pkg.f())") == "2\n"


def test_a_new_name_that_hides_another_module_is_refused(emptied):
    project = emptied.write({"a.py": "", "b.py": "import json\njson.dumps(1)\n"})
    assert "b.py:2" in move(project, "a.py", "json.py")["error"]


LOADER = "import importlib\nimportlib.import_module('.a', __package__)\n"


@pytest.mark.parametrize(
    ("files", "to", "words"),
    [
        ({"p/a.py": "# __file__\nopen(__file__ + '/../data')\n"}, "p/q/a.py", "where it lies: p/a.py:2."),
        ({"p/a.py": "open(__file__ + '/../data')\n"}, "p/b.py", ""),
        ({"p/a.py": "", "p/__init__.py": LOADER}, "p/b.py", "load it by name: p/__init__.py:2."),
        ({"p/a.py": "", "p/__init__.py": "__all__ = ['a']\n"}, "p/b.py", "by name: p/__init__.py:1."),
        ({"p/a.py": "", "p/x.py": "SUFFIX = '.a'\n"}, "p/b.py", ""),
        ({"s/a.py": "", "s/run.py": "import a\n"}, "t/a.py", "`sys.path`: s/run.py:1."),
        ({"s/a.py": "", "s/run.py": "import a\n"}, "s/b.py", ""),
        ({"test_a.py": ""}, "a.py", "treats the name a.py differently"),
        ({"test_a.py": ""}, "test_b.py", ""),
    ],
)
def test_what_depends_on_a_files_place_or_name_is_warned_of(emptied, files, to, words):
    result = move(emptied.write(files), next(iter(files)), to)
    assert result["applied"], result
    assert words in result["warning"] if words else "warning" not in result, result


def test_a_module_becomes_a_package_and_the_result_names_its_new_file(emptied):
    files = {"p/__init__.py": "", "p/b.py": "Y = 1\n", "p/a.py": "from .b import Y\nfrom . import b\n"}
    files |= {"p/a.pyi": "Y: int\n", "main.py": "from p.a import Y\nfrom p import a\nprint(Y, a.Y)\n"}
    result = move(emptied.write(files), "p/a.py", "p/a/__init__.py")
    assert ([each["f"] for each in result["files"]], result["new_diagnostics"]) == (["p/a/__init__.py"], [])
    assert (python(emptied, "main.py"), emptied.read("p/a/__init__.pyi")) == ("1 1\n", "Y: int\n")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("import p.a\nprint(p.a.X, p.Z)\n", "import p\nimport q.a\nprint(q.a.X, p.Z)\n"),
        ("import p, p.a\nprint(p.a.X, p.Z)\n", "import p, q.a\nprint(q.a.X, p.Z)\n"),
        ("import p.a\nprint(p.a.X, 'p')\n", "import q.a\nprint(q.a.X, 'p')\n"),
    ],
)
def test_a_file_keeps_the_package_that_its_import_gave_it(emptied, before, after):
    files = {"p/__init__.py": "Z = 1\n", "p/a.py": "X = 1\n", "main.py": before}
    assert move(emptied.write(files), "p/a.py", "q/a.py").get("applied")
    assert emptied.read("main.py") == after
