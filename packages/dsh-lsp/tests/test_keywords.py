"""A keyword or a template's field that has a member's name is warned of only where it may mean the member."""

import pytest

from .helpers import UNCONFIRMED, python
from .test_families import rename, renamed

BOX = "class Box:\n    def __init__(self): self.«old = 1\n"
USER = "from unittest import mock\nfrom app import Box\n"
# What stands in user.py, and in other.py.
CASES = {
    "a template and the keyword that fills it": (
        "import other\nother.show('{‹old}')",
        "def show(text): text.format(‹old=1)",
    ),
    "a template that members fill": ("print('{‹old}'.format(**vars(Box())))", ""),
    "a keyword that is passed on to a template": (
        "import other\nother.show('{‹old}',\n‹old=1)",
        "def show(text, **fields): text.format(**fields)",
    ),
    "a template and a mapping": ("text = '{‹old}'\ntext.format_map(dict(‹old=1))", ""),
    "a bound format": ("fill = '{‹old}'.format\nfill(‹old=1)", ""),
    "a percent template and a mapping": ("text = '%(‹old)s'\ntext % dict(‹old=1)", ""),
    "a dollar template that members fill": (
        "from string import Template\nTemplate('is $‹old').substitute(vars(Box()))",
        "",
    ),
    "a dollar template and its keyword": (
        "from string import Template\ntext = Template('is $‹old')\ntext.substitute(‹old=1)",
        "",
    ),
    "a member in a page's template": ("page = '<b>{{ box.‹old | round }}</b>'\ndict(old=1)", ""),
    "a member after a page's mapping": ("page = '{{ show({1: 2}, box.‹old) }}'", ""),
    "a shell's variable": ("command = 'echo $old'\ndict(old=1)", ""),
    "a member in a page's tag": ("page = '{% if box.‹old %}'", ""),
    "a page's variable and its keyword": ("page = '{% if not ‹old %}'\ndict(‹old=1)", ""),
    "a word between a page's fields": ("page = '{{ box }} is old {{ box }}'\ndict(old=1)", ""),
    "a keyword with no template": ("import other\nother.show('')", "def show(text): text.format(old=1)"),
    "a member in a template": ("print('{it.‹old}'.format(it=Box()))", ""),
    "a helper that makes the object": (
        "def check(**wanted): [getattr(Box(), key) for (key, _) in wanted.items()]\ncheck(‹old=1)",
        "",
    ),
    "a helper that reads members": (
        "def check(it, **wanted): [getattr(it, key) for key in wanted]\ncheck(Box(), ‹old=1)\ndict(old=1)",
        "",
    ),
    "through another helper": (
        "def fill(it, **given):\n    for key, value in given.items(): setattr(it, key, value)\n"
        "def make(**given): fill(Box(), **given)\nmake(‹old=1)",
        "",
    ),
    "a helper that makes a mock": ("def double(**members): mock.Mock(size=0, **members)\ndouble(‹old=1)", ""),
    "any other function": ("def page(**query): return query\npage(old=1)", ""),
}


@pytest.mark.parametrize(("user", "other"), CASES.values(), ids=CASES)
def test_only_what_may_mean_the_member_is_warned_of(emptied, user, other):
    project = emptied.write({"app.py": BOX, "user.py": f"{USER}{user}\n", "other.py": f"{other}\n"})
    likely = [f"{file}:{line}" for file, line, _ in project.marks(UNCONFIRMED)]
    result = rename(project)
    assert project.read("app.py") == renamed(BOX)
    if likely:
        assert f": {', '.join(likely)}. " in result["warning"]
        project.ask("undo")
        result = rename(project, include=likely)
    assert "warning" not in result
    python(project, "user.py")


def test_a_class_is_warned_of_where_it_prints_between_escaped_braces(emptied):
    project = emptied.write({"app.py": "class «old: ...\nprint('{{1: old(x={})}}'.format(1))\n"})
    assert "app.py:2" in rename(project)["warning"]


def test_code_and_a_string_on_one_line_are_named_apart(emptied):
    user = "def check(it): assert it.old != 'old'\n"
    project = emptied.write({"app.py": BOX, "user.py": user})
    assert ": user.py:1:26, user.py:1:34. " in rename(project)["warning"]
    project.ask("undo")
    rename(project, include=["user.py:1:26"])
    assert project.read("user.py") == user.replace(".old", ".new")
