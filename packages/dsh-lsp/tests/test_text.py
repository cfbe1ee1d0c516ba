"""Encodings, line ends and columns."""

import os
import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_lsp.client.replies import Range, TextEdit
from dsh_lsp.editing.changes import apply_changes, changes_from
from dsh_lsp.project.listing import stamps
from dsh_lsp.project.paths import to_path, to_uri
from dsh_lsp.project.search import search_file
from dsh_lsp.project.sources import whole_word
from dsh_lsp.project.text import decode, is_misread, read_text, to_col, to_units

from .helpers import Project, spots, unmarked

quick = settings(derandomize=True, deadline=None, max_examples=100)
encodings = st.sampled_from(["utf-8", "utf-16", "utf-32"])
sources = st.lists(
    st.sampled_from(["old", "older", " ", "\t", "\f", "é", "😀", "\u2028", "\n", "\r", "\r\n"])
).map("".join)


@quick
@given(st.text(), st.integers(0, 30), encodings)
def test_columns_convert_there_and_back(line, col, encoding):
    col = min(col, len(line))
    size = {"utf-8": 1, "utf-16": 2, "utf-32": 4}[encoding]
    units = to_units(line, col, encoding)
    assert units * size == len(line[:col].encode(encoding + "-le" * (size > 1)))
    assert to_col(line, units, encoding) == col


@quick
@given(st.text(), st.integers(0, 200), encodings)
def test_any_offset_gives_the_character_that_holds_it(line, units, encoding):
    col = to_col(line, units, encoding)
    assert to_units(line, col, encoding) <= units
    assert col == len(line) or to_units(line, col + 1, encoding) > units


@quick
@given(
    st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"])),
    st.sampled_from(["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]),
    st.booleans(),
)
def test_any_unicode_text_decodes_and_comes_back(source, encoding, marked):
    mark = "\ufeff" * (marked or encoding != "utf-8")
    data = f"{mark}x{source}".encode(encoding)
    text = decode(data)
    assert (text.original, text.encode(text.original)) == (f"x{source}", data)
    assert len(text.served) == len(text.original)


@pytest.mark.parametrize(
    ("source", "encoding"),
    [
        ("# Le café de l’hôtel coûte 5 € — “très cher”, dit l’élève.\nx = 1\n", "cp1252"),
        ("# 設定ファイルを読み込んで、結果を表示します。\nx = 1\n", "shift_jis"),
        ("# Загружает настройки из файла и показывает результат.\nx = 1\n", "cp1251"),
        ("# output encoding: latin-1\nx = 'é'\n", "utf-8"),
        ("x = '\x1b[2J'\n", "utf-8"),
    ],
)
def test_an_undeclared_encoding_is_detected(source, encoding):
    text = decode(data := source.encode(encoding))
    assert (text.original, text.encode(source)) == (source, data)


def test_without_chardet_utf_8_is_read_and_another_file_is_named(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "chardet", None)
    project.write({"lib.py": "def save(): 'é'\nsave()\n"}).write(
        {"old.py": "save # é"}, lambda text: text.encode("latin-1")
    )
    result = project.ask("references", file="lib.py", symbol="save")
    assert result["total"] == 1
    assert "old.py was not searched: its encoding can't be told without chardet" in result["incomplete"]


@quick
@given(
    st.text(st.characters(exclude_characters="\0/", exclude_categories=["Cs"]), min_size=1).filter(".".__ne__)
)
def test_any_name_survives_a_uri(name):
    assert to_path(to_uri(f"/a/{name}")) == f"/a/{name}"


@quick
@given(sources, encodings)
def test_replacing_each_match_through_positions_changes_nothing_else(tmp_path_factory, source, encoding):
    path = tmp_path_factory.getbasetemp() / "sample.txt"
    path.write_bytes(source.encode())
    text, edits = decode(source.encode()), []
    for _, line, col in search_file(str(path), whole_word("old"), lambda data: True).spots:
        start = to_units(text.lines[line], col, encoding)
        edits.append(TextEdit(Range(line, start, line, start + 3), "nëw"))
    expected = re.sub(r"\bold\b", "nëw", source)
    assert apply_changes(source, changes_from(text, edits, encoding)) == expected
    whole_file = [TextEdit(Range(0, 0, len(text.lines), 0), decode(expected.encode()).served)]
    assert apply_changes(source, changes_from(text, whole_file, encoding)) == expected


def test_a_rewrite_that_the_clock_cannot_see_is_noticed(tmp_path, monkeypatch):
    path = tmp_path / "a.py"
    path.write_text("one")
    frozen = stamps.stamp(str(path))
    monkeypatch.setattr(stamps, "stamp", lambda _: frozen)
    monkeypatch.setattr(stamps.time, "time_ns", lambda: frozen.changed)
    before = stamps.Snapshot([str(path)])
    assert stamps.Snapshot([str(path)]).changes_since(before).paths == []
    path.write_text("two")
    assert stamps.Snapshot([str(path)]).changes_since(before).edited == [str(path)]


LIB = "def save(): ...  # {}\n\f\nx = 'é', «save\n"
APP = "from lib import «save  # {}\n\f\nif x := 'é':\n\tx = 'é', «save()\n"
FORMS = {
    "crlf": ("", lambda text: text.replace("\n", "\r\n").encode()),
    "lone cr": ("", lambda text: text.replace("\n", "\r").encode()),
    "mixed": ("", lambda text: text.replace("\n", "\r", 1).replace("\n", "\r\n", 1).encode()),
    "bom": ("", lambda text: text.encode("utf-8-sig")),
    "utf-16": ("", lambda text: text.encode("utf-16")),
    "utf-16, big-endian": ("", lambda text: f"\ufeff{text}".encode("utf-16-be")),
    "latin-1": ("# -*- coding: latin-1 -*-\n", lambda text: text.encode("latin-1")),
    "latin-1, undeclared": ("", lambda text: text.encode("latin-1")),
    "shift-jis": ("# coding: shift_jis\n", lambda text: text.replace("é", "表").encode("shift_jis")),
    "wide characters": ("", lambda text: text.replace("é", "😀").encode()),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "server",
    ["ty", pytest.param("pylsp", marks=pytest.mark.slow), pytest.param("pyright", marks=pytest.mark.slow)],
)
def test_any_form_of_a_file_gives_the_answers_of_a_clean_one(tmp_path, server, form):
    head, encode = FORMS[form]
    files = {"lib.py": head + LIB, "app.py": head + APP}
    with Project(tmp_path, server) as project:
        project.write({"pyproject.toml": "", "clean.py": "import lib\nlib.«save\n"}).write(files, encode)
        definition = tuple(project.at("lib.py", "save").values())
        assert spots(project.ask("definitions", file="clean.py", line=2, col=5)) == [definition]
        project.check_references(file="clean.py", symbol="save")
        assert [
            each for each in project.ask("diagnostics", file="app.py")["diagnostics"] if each["sev"] == "e"
        ] == []
        assert project.ask("rename", symbol="save", new_name="keeping", apply=True).get("applied")
        for name, text in files.items():
            assert (project.root / name).read_bytes() == encode(unmarked(text).replace("save", "keeping"))


def test_links_lead_to_the_same_answer(project):
    project.write({"lib.py": "def save(): ...\n", "app.py": "from lib import «save\n"})
    project.write({"other.py": "from twin import «save\n"})
    (project.base / "link").symlink_to(project.root)
    (project.root / "twin.py").symlink_to("lib.py")
    (project.root / "loop").symlink_to(".")
    (project.root / "dangling.py").symlink_to("nowhere")
    project.call_with(cwd=str(project.base / "link"))
    project.check_references(symbol="save")
    project.check_references(file="twin.py", symbol="save")
    project.write({"lib.py": "\n\ndef save(): ...\n"}).check_references(
        file="loop/loop/app.py", symbol="save"
    )
    assert project.pool.running() == [("ty", str(project.root))]
    assert project.ask("rename", symbol="save", new_name="keep", apply=True).get("total") == 3
    assert (project.root / "twin.py").is_symlink()
    assert project.ask("diagnostics", file="other.py") == {"diagnostics": []}


def test_a_file_linked_in_from_outside_belongs_to_the_project(project):
    project.write({"../shared/lib.py": "def save(): ...\n", "app.py": "from lib import «save\n"})
    (project.root / "lib.py").symlink_to("../shared/lib.py")
    project.check_references(file="lib.py", symbol="save")
    project.check_references(symbol="save")
    assert project.ask("rename", file="app.py", symbol="save", new_name="keep")["code"] == "LSP_DENIED"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.write_bytes(b"\x7fELF\0\0"), "it is a binary file"),
        (lambda path: path.write_bytes(b"#" * 5_000_001), "the limit is 5,000,000"),
        (os.mkfifo, "not a regular file"),
        (os.mkdir, "not a regular file"),
    ],
)
def test_what_is_not_source_is_refused_before_any_server_starts(project, make, words):
    make(project.root / "a.py")
    result = project.ask("hover", file="a.py", line=1, col=1)
    assert (result["code"], project.pool.running()) == ("LSP_BAD_ARGS", [])
    assert words in result["error"]


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        (b"", False),
        ("# caf\u00e9\n".encode(), False),
        (b"\r", True),
        ("\u2028".encode(), True),
        ("\u2029".encode(), True),
        ("# caf\u00e9\n".encode("latin-1"), True),
    ],
)
@pytest.mark.parametrize("line", [b"name = 1\n", b"name = 1\r\n"])
def test_a_long_file_is_known_to_be_misread_by_its_end(tmp_path, line, ending, expected):
    (path := tmp_path / "long.py").write_bytes(line * 8_000 + ending)
    assert is_misread(str(path)) is read_text(str(path)).misread_from_disk is expected
