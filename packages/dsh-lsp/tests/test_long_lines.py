"""A long line that nearly matches a pattern changes no answer. A pattern that backtracks would not finish."""

import re
from types import SimpleNamespace

import pytest

from dsh_lsp.analysis.matches.values import _CALLS_ANY_CLASS
from dsh_lsp.analysis.related.other_builds import _CONDITIONAL_ITEM
from dsh_lsp.analysis.related.switched_off import _CONDITIONAL_BINDING
from dsh_lsp.answers import Spot
from dsh_lsp.project.code import Code
from dsh_lsp.project.languages import LANGUAGES

from .test_families import rename
from .test_inference import CLASSES, UNIQUE


@pytest.mark.slow
def test_an_import_after_another_kind_of_from(emptied):
    other = f"def f(rows): yield from{' ' * 50_000}(rows); import os\n"
    project = emptied.write({"app.py": UNIQUE, "other.py": other})
    result = project.ask("rename", file="app.py", symbol="Box.weigh_crate", new_name="new")
    assert result["inferred"].endswith("has this name: app.py:6, app.py:9.")


@pytest.mark.parametrize(
    ("end", "is_called"),
    [("", False), ("type(it)(1)", True), ("it.__class__()", True), ("self.__class__()", False)],
)
def test_a_call_of_any_class_after_many_types(end, is_called):
    assert bool(re.search(_CALLS_ANY_CLASS, "type(it) " * 50_000 + end)) == is_called


@pytest.mark.parametrize("stretch", ["#[cfg(a)] pub use a", "]pub", "] use a"])
def test_what_rust_binds_under_a_condition(stretch):
    text = f"""#[cfg(a)]{stretch * 20_000} {{}}
    #[cfg(unix)] #[allow(unused)]
    pub(crate) type Handle = i32;
    #[cfg(unix)] let mut first = rows[0];
    #[cfg(windows)]
    use std::fs::File as Source;
    struct S {{ #[cfg(unix)] fd: i32, #[cfg(windows)] fd: usize }}
    """
    assert _CONDITIONAL_BINDING.findall(text) == ["Handle", "first", "Source", "fd", "fd"]


@pytest.mark.parametrize("stretch", ["a", "#[cfg(a)] use a ", "#[cfg(a)]pub", "\n#[cfg(a)]"])
def test_the_rust_items_under_a_condition(stretch):
    text = f"""#[cfg(a)] use {stretch * 50_000} {{}}
    #[cfg(unix)] pub(in crate::io) unsafe trait Handle {{}}
    #[cfg(unix)] use std::fs::File as Source;
    #[cfg(unix)] use sys::*;
    """
    assert [each["name"] for each in _CONDITIONAL_ITEM.finditer(text)][-3:] == ["Handle", "Source", "*"]


@pytest.mark.slow
def test_a_constructors_argument_beside_many_types(emptied):
    user = "class User:\n    def __init__(self, it): it.«old()\nUser(Box())\n"
    project = emptied.write({"app.py": CLASSES + user, "other.py": f"kinds = [{'type(1), ' * 30_000}]\n"})
    assert rename(project)["inferred"].endswith("app.py:6.")


@pytest.mark.slow
def test_what_follows_each_of_many_names():
    line = f"rows = [{'price(), ' * 100_000}f'{{price=}}']"
    code = Code("/", LANGUAGES[0], SimpleNamespace(line=lambda *_: line), list, bool)
    spots = [Spot("app.py", 0, each.start()) for each in re.finditer("price", line)]
    assert [each for each in spots if code.followed_by(each, "price", r"[^{}]*?=\}")] == spots[-1:]
