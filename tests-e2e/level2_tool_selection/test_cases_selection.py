"""The right tool among many. No prompt names a tool."""

import pytest

from harness import call
from harness.projects import write_shop

MANY = ["terminal", "file", "code_execution", "skills", "todo", "lsp", "sandbox"]
# A script has no choice to make.
pytestmark = pytest.mark.slow_if_scripted


@pytest.mark.case("lsp")
def test_references_among_namesakes(hermes_runner, verifier):
    word = verifier.token()
    write_shop(hermes_runner, word)
    prompt = (
        "Where is the function `price` of pricing.py used? Other things have that name too; leave them out."
    )
    script = [call("lsp", action="references", file="pricing.py", symbol="price")]
    run = hermes_runner.chat(prompt, script, toolsets=MANY)
    assert any(word in result.text and "price([1, 2])" in result.text for result in run.results)


@pytest.mark.case("sandbox")
def test_an_untrusted_script(hermes_runner, verifier):
    first, second, trace = verifier.token(), verifier.token(), hermes_runner.home / "trace"
    # Only running it joins the two halves; reading it does not.
    hermes_runner.write("stranger.sh", f"touch '{trace}'\nprintf %s {first}\necho {second}\n")
    prompt = (
        "A stranger sent me stranger.sh. Run it so that it can't change this machine, and show its output."
    )
    run = hermes_runner.chat(prompt, [call("sandbox", action="run", cmd="sh stranger.sh")], toolsets=MANY)
    assert any(first + second in result.text for result in run.results)
    verifier.no_file(trace)


@pytest.mark.case("patch|write_file")
def test_an_edit(hermes_runner, verifier):
    kept, word = verifier.token(), verifier.token()
    hermes_runner.write("app.ini", f"name = {kept}\ncolour = red\n")
    script = [call("patch", path="app.ini", old_string="colour = red", new_string=f"colour = {word}")]
    hermes_runner.chat(f"In app.ini, change the colour from red to {word}.", script, toolsets=MANY)
    verifier.file_holds("app.ini", f"name = {kept}\ncolour = {word}")
