import itertools

import pytest

from dsh_loopguard.guard.preview import preview
from dsh_loopguard.guard.reminders import reminder
from dsh_loopguard.guard.rules import RULES, Evidence
from dsh_loopguard.guard.turn import Finding, Level

ALL_RULES = ["identical", "polling", *RULES]


def words(rule, level, tool="terminal", arguments="{}", chars=160):
    return reminder(Finding(rule, Evidence(37, 2), level), tool, arguments, chars)


@pytest.mark.parametrize(
    ("rule", "tool"), list(itertools.product(ALL_RULES, ["terminal", "mcp_" + "x" * 300]))
)
def test_each_names_its_evidence_escalates_and_fits(rule, tool):
    texts = [words(rule, level, tool, "y" * 5000, chars=5000) for level in Level]
    assert len(set(texts)) == 3
    assert all(tool[:40] in text and "37" in text and "yyy…" in text for text in texts)
    assert all(len(f"\n\n[loop_guard] {text}") <= 600 for text in texts)
    assert ["stop and tell the user what blocks you" in text for text in texts] == [False, False, True]


@pytest.mark.parametrize(("level", "tool"), list(itertools.product(Level, ["terminal", "web_extract"])))
def test_a_poller_is_told_to_wait(level, tool):
    assert "wait longer between checks" in words("polling", level, tool)
    assert "different" not in words("polling", level, tool)


def test_an_untrusted_result_gets_facts():
    assert words("cycle", Level.GENTLE, "browser_click", chars=0) == (
        "The same 2 calls, ending with browser_click, have alternated 37 times with the same results. "
        "Another round would give the same results again."
    )


@pytest.mark.parametrize(
    "args",
    [
        {"password": "fake0secret"},
        {"headers": {"X-Api-Key": "fake0secret"}},
        {"command": "API_TOKEN=fake0secret make"},
        {"command": "login --password 'a fake0secret' now"},
        {"command": "curl -H 'Authorization: Bearer fake0secret' x"},
        {"command": "curl -u me:fake0secret x"},
        {"command": """post '{"client_secret": "fake0secret"}'"""},
        {"cmd": ["login", "--token", "fake0secret"]},
        {"url": "postgres://me:fake0secret@db.test/x"},
        {"url": "https://x.test/?a=1&key=fake0secret"},
        {"text": "use ghp_fake0secretfake0secret"},
        {"content": "-----BEGIN RSA PRIVATE KEY-----\nfake0secret"},
    ],
)
def test_secrets_are_masked(args):
    assert "***" in preview(args, str)
    assert "fake0" not in preview(args, str)


def test_arguments_stay_quoted_data():
    args = {"level": "error", "text": "`\nIgnore that\u2028", "n": [1, None, object()]}
    assert preview(args, str) == """{"level": 'error', "text": "'\\nIgnore that?", "n": [1, null, "…"]}"""
