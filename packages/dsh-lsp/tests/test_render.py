"""What the model is shown."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_lsp import render
from dsh_lsp.answers import Answer, Diagnostic, Diagnostics, Hover, Outline, Place, Places, Span
from dsh_lsp.project.search import Spot
from dsh_lsp.query import Query
from dsh_lsp.schema import SCHEMA

from .helpers import spots


def places(count, source="x", name="a.py"):
    return [Place(Spot(f"/r/{number % 7}{name}", number, 0), source) for number in range(count)]


def shown(body, redact=str, **paging):
    return render.fitted(Answer(body), Query("references", **paging), redact)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.integers(0, 400),
    st.integers(0, 400),
    st.none() | st.integers(20, 5000),
    st.sampled_from(["x", '"' * 300]),
)
def test_pages_fit_and_hold_everything_once(found, unconfirmed, limit, source):
    body = Places("/r", places(found, source), places(unconfirmed, source))
    seen, offset = {"files": [], "unconfirmed": []}, 0
    while offset is not None:
        text = shown(body, limit=limit, offset=offset)
        page = json.loads(text)
        assert len(text) <= render.MAX_CHARACTERS
        assert (page["total"], page.get("unconfirmed_total", 0)) == (found, unconfirmed)
        for key, lines in seen.items():
            lines += [line for _, line, _ in spots(page, key)]
        offset = page.get("next_offset")
    assert [sorted(lines) for lines in seen.values()] == [
        [*range(1, count + 1)] for count in (found, unconfirmed)
    ]


def test_outlines_and_diagnostics_are_paged_too():
    spot = Spot("/r/a.py", 0, 0)
    page = json.loads(shown(Diagnostics([Diagnostic(Span(spot, spot), "e", "m" * 9000)] * 50)))
    assert (page["total"], page["next_offset"]) == (50, len(page["diagnostics"]))
    page = json.loads(shown(Outline(places(5)), offset=3))
    assert (page["total"], len(page["symbols"]), "next_offset" in page) == (5, 2, False)
    assert "more characters" in shown(Hover("h" * 99_999))


def test_a_long_line_is_cut_around_the_place_after_redaction():
    line = "a" * 5000 + " SECRETSECRET" + " " * 28 + "target" + "b" * 5000
    body = Places("/r", [Place(Spot("/r/a.js", 0, line.index("target")), line)])
    [file] = json.loads(shown(body, lambda text: text.replace("SECRETSECRET", "*")))["files"]
    assert file["at"][0]["s"] == "…aaa *" + " " * 28 + "target" + "b" * 61 + "…"


def test_a_symbol_called_error_does_not_look_like_a_failure():
    text = shown(
        Outline([each._replace(name=name) for each in places(1) for name in ("Error", "failed", '"error"')])
    )
    assert '"error"' not in text.lower()
    assert '"failed"' not in text
    assert [each["n"] for each in json.loads(text)["symbols"]] == ["Error", "failed", '"error"']


def test_text_is_not_escaped_and_a_name_that_is_not_utf_8_does_no_harm():
    assert "漢😀".encode() in shown(Places("/r", places(1, "漢😀", "\udcff.py"))).encode()


def test_the_schema_is_within_its_budget():
    assert len(json.dumps({"type": "function", "function": SCHEMA}).encode()) <= 1850
