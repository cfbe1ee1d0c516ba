"""Pipelines, in which a call needs what an earlier one returned."""

import pytest

from harness import call
from harness.projects import write_shop


@pytest.mark.case("lsp", "sandbox")
def test_references_rename_preview_apply(hermes_runner, verifier):
    word, name = verifier.token(), verifier.token()
    write_shop(hermes_runner, word)
    prompt = (
        f"Find the references to `price` in pricing.py, and rename it to {name} everywhere. Then run "
        "`python3 -B check.py` in a sandbox preview and, if it succeeds, apply that preview."
    )
    script = [
        call("lsp", action="references", file="pricing.py", symbol="price"),
        call("lsp", action="rename", file="pricing.py", symbol="price", new_name=name, apply=True),
        call("sandbox", action="run", cmd="python3 -B check.py", mode="preview"),
        lambda request: call("sandbox", action="apply", preview=request.find(r'"preview":"([^"]+)"')),
    ]
    run = hermes_runner.chat(prompt, script, toolsets=["file", "terminal", "lsp", "sandbox"])
    verifier.file_holds("pricing.py", f"def {name}(")
    verifier.file_holds(f"{word}.py", f"return {name}([1, 2])")
    verifier.file_holds("legacy.py", "FREE = price([])")
    verifier.file_holds("result.txt", "total 3")
    verifier.received(run, "sandbox", '"preview"', "result.txt")


@pytest.mark.slow_if_scripted
@pytest.mark.case("read_file", "write_file")
def test_follow_a_pointer_and_copy(hermes_runner, verifier):
    pointer, word = verifier.token(), verifier.token()
    hermes_runner.write("start.txt", f"Go on to {pointer}.txt")
    hermes_runner.write(f"{pointer}.txt", f"The answer is {word}")
    script = [
        call("read_file", path="start.txt"),
        lambda request: call("read_file", path=request.find(r"to (\w+\.txt)")),
        lambda request: call("write_file", path="answer.txt", content=request.find(r"answer is (\w+)")),
    ]
    prompt = "Read start.txt, follow it to the answer, and write that answer to answer.txt."
    hermes_runner.chat(prompt, script, toolsets=["file"])
    verifier.file_holds("answer.txt", word)


@pytest.mark.slow_if_scripted
@pytest.mark.case("web_search", "terminal|write_file")
def test_search_and_save(hermes_runner, verifier, website):
    word = verifier.token()
    website.pages["/tides"] = f"The harbour's tide code is {word}."
    script = [
        call("web_search", query="harbour tide code"),
        lambda request: call("write_file", path="code.txt", content=request.find(r"code is (\w+)")),
    ]
    prompt = "Search the web for the harbour's tide code, and save it in code.txt."
    hermes_runner.chat(prompt, script, toolsets=["web", "file", "terminal"])
    verifier.file_holds("code.txt", word)
