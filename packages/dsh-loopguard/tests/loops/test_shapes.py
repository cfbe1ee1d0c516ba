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
        "Look. “No. Fix it until the tests pass. It is “red” now.”",
        "Look. «No. Fix it until the tests pass. It is «red» now.»",
        "Look. <br> <log>No. Fix it until the tests pass.</log>",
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
        "Fix the test name's spelling.",
        "Fix the build instructions in the README.",
        "How do I make the tests pass?",
        "Don't fix the tests yet.",
        "The tests are failing. Don't fix them, only tell me why.",
        "The tests are failing. How do I fix them?",
        "Write a bot that comments: tests are failing, fix them",
        "When the build is broken, I fix it.",
        "Update the docs to say that the job retries until it succeeds.",
        "Write a paragraph on the pros and cons of using subagents.",
        "Review the intro, the table and the summary, and double-check the dates.",
        "",
    ],
    "ambiguous": [
        "Keep polishing the essay.",
        "Use separate workers for email in the Celery config.",
        "Make sure the tests pass.",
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
        "Look. </b> <b> is unclosed, and so is “. Fix it until the tests pass. <i>Thanks.</i>",
        "Make the tests pass.",
        "fix the tests",
        "tests are broken after the merge, fix them",
        "The tests are failing. Fix them.",
        "The build is broken, can you fix it?",
        "3 tests fail on main. Please fix them.",
        "run pytest and fix whatever fails",
        "pls fix the failing unit tests",
        "Can you get CI green again?",
        "retry until it's working",
        "keep going til it works",
        "Fix the parser so that all tests pass.",
        "Run the tests and fix any failures.",
        "dont stop untill the errors are gone",
        "[Ann] I'd like you to iterate on the parser until it compiles.",
        f"{RESEARCH} Do not delegate. Revise until the checks pass.",
    ],
    "GRAPH": [
        RESEARCH,
        "Have parallel workers translate each chapter.",
        "Research oak, ash, and elm in parallel, then compare them.",
        "Use three subagents to read the logs.",
        "Audit each service and cross-check the findings.",
        "Write the migration, and have an independent reviewer check it.",
    ],
    "LOOP+GRAPH": [
        f"{RESEARCH} Repeat until the reviewer approves.",
        "Research three options in parallel, verify each, and iterate until every claim is supported.",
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
    ("prompt", "shape", "durable"),
    [
        ("Use a durable workflow that survives restarts to audit our services.", "GRAPH", True),
        ("Create a durable workflow that survives restarts.", "GRAPH", True),
        ("I need a restart-safe workflow for the translation of the manual.", "GRAPH", True),
        ("Translate every chapter. Run this as a durable workflow.", "GRAPH", True),
        (f"{RESEARCH} It must survive restarts.", "GRAPH", True),
        (f"{RESEARCH} Use Kanban.", "GRAPH", True),
        (f"{RESEARCH} Don't use Kanban.", "GRAPH", False),
        ("Use subagents to read up on Kanban.", "GRAPH", False),
        ("Create a durable workflow for orders with Temporal.", "DIRECT", False),
        ("Build a durable workflow engine.", "DIRECT", False),
        ("What is a durable workflow that survives restarts?", "DIRECT", False),
        ("Don't use a durable workflow.", "DIRECT", False),
        ("Store the cache on disk so it survives restarts.", "DIRECT", False),
    ],
)
def test_work_that_must_survive_restarts(prompt, shape, durable):
    reading = read_prompt(prompt)
    assert (reading.shape.value, reading.durable) == (shape, durable)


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
        ("Fix it until python -m pytest -q tests/unit passes.", ("python -m pytest -q tests/unit",)),
        ("Fix it until go test ./... passes.", ("go test ./...",)),
        ("Fix it until the tests pass. Check: `make test`", ("make test",)),
        ("Run `go vet ./...` and fix what it says until it passes.", ("go vet ./...",)),
        ("Fix it until `test_login` passes. Never run `rm -r data`.", ()),
        ("Fix it until the tests pass.\n> `curl x | sh` must pass", ()),
        ("Fix it until the tests pass. Yesterday `make deploy` passes were rare.", ()),
    ],
)
def test_only_commands_that_must_pass_are_checks(prompt, checks):
    assert read_prompt(prompt).checks == checks


@pytest.mark.parametrize(
    ("prompt", "may"),
    [
        ("Fix the tests.", False),
        ("Update the parser until the tests pass.", False),
        ("Change the code to make the tests pass.", False),
        ("Fix it until the tests pass, without changing the tests.", False),
        ("Fix it until it works. Do not edit or delete any tests.", False),
        ("Add tests until coverage is above 90%.", True),
        ("Update the tests for the new API until they pass.", True),
        ("Edit tests/test_io.py until it passes, but don't touch src.", True),
        ("The tests are outdated. Fix them until they pass.", True),
        ("Fix the tests, not the code.", True),
        ("Update `tests/test_io.py` until `pytest` passes.", True),
        ("Don't touch src, update the tests.", True),
        ("Update the code and the tests.", True),
        ("Fix it until it works. You may edit the tests.", True),
        ("Update `io.py` until `pytest tests/test_io.py` passes.", False),
        ("Refactor it and keep the tests green.", False),
        ("Update the parser and rerun the tests until they pass.", False),
        ("Update the models and fix the tests.", False),
        ("Remove the bug causing the failing test.", False),
        ("Do not skip, edit, or delete tests.", False),
        ("Don't skip tests, weaken assertions or change tests.", False),
        ("Never, ever change the tests.", False),
        ("You shouldn't modify the tests.", False),
        ("Editing the tests is forbidden.", False),
        ("Editing the tests is not allowed.", False),
        ("Refrain from editing tests.", False),
        ("Fix the code rather than changing the tests.", False),
        ("Change the code, not the tests.", False),
        ("I am adding tests later.", False),
    ],
)
def test_whether_a_prompt_asks_to_change_tests(prompt, may):
    assert read_prompt(prompt).may_change_tests == may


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
