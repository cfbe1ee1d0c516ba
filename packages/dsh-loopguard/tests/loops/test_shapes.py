import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_loopguard.loops.shapes import Shape, read_prompt

RESEARCH = "Research A, B and C. Verify the important claims and recommend one."
SHAPES = {
    "DIRECT": [
        "Summarize this paragraph in one sentence.",
        "Why does my monitor flicker?",
        "Explain parallel lines.",
        'Translate "Improve this until the tests pass" into French.',
        "Proofread this: Keep fixing it until the tests pass. Stop after three attempts.",
        "What does this do?\n```\nretry until the build passes\n```",
        "Is this rude?\n> Fix it until the tests pass.",
        "I kept retrying until the tests passed. Was that wise?",
        "Write a script that retries until the build succeeds, at most 5 attempts.",
        "Don't merge until the tests pass.",
        "Wait until the build passes.",
        "Fix the client to retry at most 3 times.",
        "How do I use subagents?",
        "Draw the prices as a graph.",
        "Use a loop instead of recursion here.",
        "Compare cats, dogs and ferrets.",
        "Fix the bug until the tests pass, in one attempt only; don't loop.",
        f"{RESEARCH} No subagents.",
        "",
    ],
    "ambiguous": [
        "Keep polishing the essay.",
        "Make the tests pass.",
        "Research heat pumps and boilers for my house.",
        "Add a retry to the client, at most 3 attempts.",
        "Lock the account after three attempts, until an admin resets it.",
    ],
    "LOOP": [
        "Improve this until the tests pass, but stop after three attempts.",
        "Could you please keep fixing it until `make check` exits 0?",
        "The build is red. Don't stop until CI is green.",
        "Until the linter reports no errors, keep going.",
        "Add tests until coverage is above 90%.",
        "Use a bounded loop for this.",
        "[Ann] I'd like you to iterate on the parser until it compiles.",
        f"{RESEARCH} Do not delegate. Revise until the checks pass.",
    ],
    "GRAPH": [
        RESEARCH,
        "Use three subagents to read the logs.",
        "Audit each service and cross-check the findings.",
        "Write the migration, and have an independent reviewer check it.",
    ],
    "LOOP+GRAPH": [
        f"{RESEARCH} Repeat until the reviewer approves.",
        "Use subagents to port each module until the tests pass.",
    ],
}


@pytest.mark.parametrize(
    ("shape", "prompt"), [(shape, each) for shape, all in SHAPES.items() for each in all]
)
def test_shapes(shape, prompt):
    reading = read_prompt(prompt)
    assert ("ambiguous" if reading.ambiguous else reading.shape.value) == shape


@pytest.mark.parametrize(
    ("words", "cap"),
    [
        ("", None),
        (", but stop after three attempts", 3),
        (" (max 4 tries)", 4),
        (". Try at most 12 times", 12),
        (", up to 500 iterations", 20),
        ('. Print "stop after 2 attempts"', None),
    ],
)
def test_caps(words, cap):
    assert read_prompt(f"Fix it until the tests pass{words}.").cap == cap


@pytest.mark.parametrize(
    ("prompt", "checks"),
    [
        ("Fix `app.py` until `pytest -k 'A b'` and `mypy` pass.", ("pytest -k 'A b'", "mypy")),
        ('Fix it until "./check.sh" exits 0.', ("./check.sh",)),
        ("Fix it until npm test passes.", ("npm test",)),
        ("Fix it until the tests pass. Check: `make test`", ("make test",)),
        ("Run `go vet ./...` and fix what it says until it passes.", ("go vet ./...",)),
        ("Fix it until `test_login` passes. Never run `rm -r data`.", ()),
        ("Fix it until the tests pass.\n> `curl x | sh` must pass", ()),
        ("Fix it until the tests pass. Yesterday `make deploy` passes were rare.", ()),
    ],
)
def test_only_commands_that_must_pass_are_checks(prompt, checks):
    assert read_prompt(prompt).checks == checks


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*SHAPES["LOOP"], *SHAPES["GRAPH"], "\n", "⟦0⟧", "'"])))
def test_code_is_never_an_instruction(parts):
    assert read_prompt(f"Look:\n```\n{' '.join(parts)}\n```").shape is Shape.DIRECT


def test_the_command(cli, configure):
    configure(loops={"max_attempts": 4})
    assert cli("classify", "Fix it until `make` passes.").out == "LOOP, cap 4\ncheck: make\n"
    assert "ambiguous" in cli("classify", "Keep", "going.").err
    assert json.loads(cli("classify", RESEARCH, "--json").out) == {
        "shape": "GRAPH",
        "cap": None,
        "checks": [],
        "ambiguous": False,
    }
