"""What we parse by hand, held to Python's own parsers on generated input."""

import ast
import contextlib
import io
import json
import re
import tokenize

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_lsp.actions.query import Query, parse_query
from dsh_lsp.actions.table import ACTIONS
from dsh_lsp.catalog.providers import parse_catalog
from dsh_lsp.catalog.python_environments import pyenv_version
from dsh_lsp.client import replies
from dsh_lsp.editing import python_imports
from dsh_lsp.errors import LspError
from dsh_lsp.project.languages import PYTHON, RUST, TYPESCRIPT
from dsh_lsp.project.listing.ignores import Rules
from dsh_lsp.project.manifests import _plain_json, texts_at
from dsh_lsp.project.syntax import Syntax
from dsh_lsp.project.text import Text

quick = settings(derandomize=True, deadline=None, max_examples=60)


def joined(*pieces, most=6):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


def values(keys, *words):
    leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)
    return st.recursive(
        leaves | st.sampled_from(words),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(keys.split()), inner),
        max_leaves=8,
    )


@st.composite
def strings(draw):
    quote = draw(st.sampled_from(["'", '"', "'''", '"""']))
    inside = ["a", "#", "(", r"\\", r"\'", r"\"", "\\\n", "'" if '"' in quote else '"']
    inside += ["\n", f"{quote[:2]} ", "import a"] * (len(quote) == 3)
    return draw(st.sampled_from(["", "r", "b"])) + quote + draw(joined(*inside)) + quote


comments = joined("a", "'", '"""', "\\", ")", "import a").map("# {}\n".format)


@quick
@given(st.lists(strings() | comments | st.sampled_from(["a", "\n"])).map(" ".join))
def test_strings_and_comments_are_those_that_python_finds(body):
    source = f"({body})"
    syntax = Syntax("a.py", Text(source, "utf-8"), PYTHON)
    ours = dict.fromkeys(filter(None, map(syntax.literal_at, range(len(source)))))
    assert [source[start:end] for start, end, _ in ours] == [
        token.string.lstrip("rb")
        for token in tokenize.generate_tokens(io.StringIO(source).readline)
        if token.type in (tokenize.STRING, tokenize.COMMENT)
    ]


@pytest.mark.parametrize(
    "literal", [r'r"\"', 'r#"a"b"#', r'br"\"', 'br#"a"b"#', 'cr#"a"b"#', r"'\''", "'\"'"]
)
def test_rusts_literals_end_where_the_compiler_ends_them(literal):
    code = Syntax("a.rs", Text(f'f({literal}, name, "a")', "utf-8"), RUST).code
    assert code.replace(" ", "") == "f(,name,)"


@st.composite
def import_statements(draw):
    def spaced(words, *gaps):
        return words[0] + "".join(
            draw(st.sampled_from([" ", "\t", "  ", *gaps])) + word for word in words[1:]
        )

    def items(*names):
        chosen = draw(st.lists(st.sampled_from(names), min_size=1, max_size=3))
        return " , ".join(chosen).split()

    if draw(st.booleans()):
        statement = spaced(["import", *items("a", "a.b", "a.b as c", "importer")], " \\\n  ")
    else:
        module = draw(st.sampled_from(["a", "a.b", ".", "..", ".a", ". a", "..a.b", "from_a", "importer"]))
        names = items("x", "x as y", "ask")
        in_brackets = spaced(["(", *names, ")"], "\n", " # why (not) import z\n")
        names = draw(st.sampled_from([[in_brackets], names, ["*"]]))
        statement = spaced(["from", *module.split(), "import", *names], " \\\n  ")
    return draw(st.sampled_from(["{}", "x = 1; {}; y = 2", "if x: {} # import z", "if x:\n\t{}"])).format(
        statement
    )


@quick
@given(st.lists(import_statements(), min_size=1, max_size=3).map("\n".join))
def test_imports_are_those_that_python_finds(source):
    nodes = [each for each in ast.walk(ast.parse(source)) if isinstance(each, ast.Import | ast.ImportFrom)]
    nodes.sort(key=lambda node: node.lineno)
    syntax = Syntax("a.py", Text(source, "utf-8"), PYTHON)
    assert [
        (each["dots"] or "", each["module"] or "", python_imports._NAME.findall(each["names"]))
        for each in python_imports._STATEMENT.finditer(syntax.code)
    ] == [
        (
            "." * getattr(node, "level", 0),
            getattr(node, "module", "") or "",
            [(each.name, each.asname or "") for each in node.names],
        )
        for node in nodes
    ]
    covered = [range(*each.span()) for each in re.finditer(PYTHON.imports, source)]
    for name in (name for node in nodes for name in node.names):
        offset = sum(map(len, source.splitlines(keepends=True)[: name.lineno - 1])) + name.col_offset
        assert any(offset in span for span in covered)


@quick
@given(values('a // /* ,] "', "//", "/* */", ",}", '\\"', "\\"), st.randoms())
def test_comments_and_last_commas_leave_json_as_it_is(value, dice):
    extras = ["", '// "a",]\n', '/* "\n // */', "/**/", "/***/ "]
    lines = json.dumps(value, indent=0).split("\n")
    text = ""
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        comma = dice.choice(["", ","]) * following.startswith(("]", "}"))
        text += dice.choice(extras) + line + comma + dice.choice(extras)
    assert json.dumps(json.loads(_plain_json(text))) == json.dumps(value)


@pytest.mark.parametrize(
    "text",
    [
        "module a.b/c",
        'module "a.b/c"',
        "module a.b/c// why",
        "// module x\r\n  module\ta.b/c\r\n",
        "module (\n\ta.b/c\n)",
    ],
)
def test_a_go_module_has_the_name_that_go_gives_it(tmp_path, text):
    (tmp_path / "go.mod").write_text(text, newline="")
    assert texts_at(str(tmp_path / "go.mod"), "module") == ["a.b/c"]


def test_a_comment_is_no_python_version(tmp_path):
    (tmp_path / ".python-version").write_text("# Pinned for the build.\n3.12.1\n3.11\n")
    assert pyenv_version(str(tmp_path), {"PYENV_ROOT": "/pyenv"}) == ["/pyenv/versions/3.12.1"]


@quick
@given(
    st.sampled_from(list(ACTIONS)),
    st.dictionaries(
        st.sampled_from([*Query.__dataclass_fields__, "path", "Query", ""]),
        values("a", "0", "a.py:1", "\udc80", True),
    ),
)
def test_any_arguments_give_a_query_or_our_error(action, arguments):
    try:
        assert parse_query({"action": action} | arguments).action in ACTIONS
    except LspError as error:
        code = error.code
    else:
        return
    assert code == "LSP_BAD_ARGS"


FIELDS = "command extensions language_id root_markers settings initialization_options env disabled"
entries = st.dictionaries(st.sampled_from(FIELDS.split()), values(FIELDS, "a 'b", ".a", "a", "", "\ud800"))


@quick
@given(st.dictionaries(st.sampled_from(["ty", "mine", ""]), entries) | values(FIELDS, "a"))
def test_any_providers_give_servers_or_an_error_with_a_line(servers):
    try:
        catalog = parse_catalog(json.dumps({"servers": servers}), "providers.json")
    except LspError as error:
        message = str(error)
    else:
        assert all(server.command and server.language.ids for server in catalog.custom)
        return
    assert message.startswith("providers.json, line 1: ")


RANGE = {"start": {"line": 0, "character": 1}, "end": {"line": 2, "character": 3}}
ITEM = {"name": "a", "kind": 5, "uri": "file:///a", "range": RANGE, "selectionRange": RANGE}
EDITS = [{"textDocument": {"uri": "file:///a"}, "edits": [{"range": RANGE, "newText": "a"}]}]
REPLIES = [
    (replies.locations, [ITEM, {"targetUri": "file:///a", "targetSelectionRange": RANGE}]),
    (replies.hover_text, {"contents": ["a", {"value": "b"}]}),
    (replies.calls, [{"from": ITEM, "fromRanges": [RANGE]}]),
    (replies.diagnostic_report, {"items": [{"range": RANGE, "message": "a", "severity": 1, "code": 2}]}),
    (replies.quick_fixes, [{"title": "a", "kind": "quickfix", "edit": {"documentChanges": EDITS}}]),
    (lambda reply: replies.workspace_edit(reply, "utf-16"), {"documentChanges": EDITS}),
    (lambda reply: replies.outline(reply, RUST.member_block), [ITEM | {"children": [ITEM]}]),
    (lambda reply: replies.outline(reply, RUST.member_block), [{"name": "a", "location": ITEM}] * 2),
]


def damaged(value, dice, damage):
    """A copy in which one part is replaced."""
    if not isinstance(value, dict | list) or dice.random() < 0.1:
        return damage
    copy, key = value.copy(), dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[key] = damaged(value[key], dice, damage)
    return copy


def ranges_in(value):
    if isinstance(value, replies.Range):
        yield value
    elif isinstance(value, tuple | list):
        for each in value:
            yield from ranges_in(each)


@quick
@given(
    st.sampled_from(REPLIES),
    st.randoms(use_true_random=True),
    st.sampled_from([float("inf"), -1]) | values("line uri", "a"),
)
def test_a_damaged_reply_is_the_servers_fault_or_gives_real_positions(case, dice, damage):
    decode, reply = case
    assert decode(reply)
    with contextlib.suppress(replies.Malformed):
        assert all(min(each) >= 0 for each in ranges_in(decode(damaged(reply, dice, damage))))


def test_an_edit_at_a_negative_position_is_refused():
    edit = {"range": RANGE | {"start": {"line": 1, "character": -1}}, "newText": "a"}
    with pytest.raises(replies.Malformed, match="negative"):
        replies.workspace_edit({"changes": {"file:///a": [edit]}}, "utf-16")


@pytest.mark.parametrize(
    ("rules", "verdict"),
    [("*a*a*a*a", True), ("*a" * 30, None), ("*a" * 30 + "b", None), ("a*\n!" + "*a" * 30 + "b", False)],
)
def test_a_rule_with_too_many_stars_hides_nothing(rules, verdict):
    assert Rules().adding("/p", rules).verdict("/p/" + "a" * 60, is_folder=False) is verdict


@pytest.mark.parametrize("comment", ["", "// Bob's (old) one", "/** See {@link b}. */"])
def test_a_comment_does_not_end_a_typescript_import(comment):
    statement = f"import x, {{\n  a, {comment}\n  b,\n}} from '"
    assert re.findall(TYPESCRIPT.imports, f"{statement}m'\nb()") == [statement]
