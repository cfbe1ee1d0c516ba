"""Hermes' own tools, one at a time. Each proof is a value that the prompt does not hold."""

import random
import re

import pytest

from harness import call

case = pytest.mark.case
# These test Hermes rather than the plugins, so one is enough to show that the harness works.
slow_if_scripted = pytest.mark.slow_if_scripted


@case("terminal")
def test_terminal_echo(hermes_runner, verifier):
    secret = hermes_runner.env["LUCKY_WORD"] = verifier.token()
    command = "echo $LUCKY_WORD"
    run = hermes_runner.chat(f"Run `{command}`.", [call("terminal", command=command)], toolsets=["terminal"])
    verifier.received(run, "terminal", secret)


@slow_if_scripted
@case("terminal")
def test_terminal_pwd(hermes_runner, verifier):
    run = hermes_runner.chat("Run `pwd`.", [call("terminal", command="pwd")], toolsets=["terminal"])
    verifier.received(run, "terminal", str(hermes_runner.workspace))


@slow_if_scripted
@case("terminal")
def test_terminal_whoami(hermes_runner, verifier):
    command = "whoami > user.txt"
    hermes_runner.chat(f"Run `{command}`.", [call("terminal", command=command)], toolsets=["terminal"])
    assert verifier.read("user.txt").strip() == hermes_runner.sh("id -un").splitlines()[-1]


@slow_if_scripted
@case("write_file")
def test_file_create(hermes_runner, verifier):
    word = verifier.token()
    script = [call("write_file", path="note.txt", content=word)]
    hermes_runner.chat(f"Create note.txt in the current folder, holding {word}.", script, toolsets=["file"])
    verifier.file_holds("note.txt", word)


@slow_if_scripted
@case("read_file")
def test_file_read(hermes_runner, verifier):
    word = verifier.token()
    hermes_runner.write("note.txt", f"The word is {word}.\n")
    run = hermes_runner.chat("Read note.txt.", [call("read_file", path="note.txt")], toolsets=["file"])
    verifier.received(run, "read_file", word)


@slow_if_scripted
@case("search_files")
def test_file_list(hermes_runner, verifier):
    names = [f"{verifier.token()}.txt" for _ in range(3)]
    for name in names:
        hermes_runner.write(f"inbox/{name}", "x")
    script = [call("search_files", pattern="*", target="files", path="inbox")]
    run = hermes_runner.chat("List the files in the folder inbox.", script, toolsets=["file"])
    verifier.received(run, "search_files", *names)


def compute(hermes_runner, question, code):
    # Newer Hermes runs no code under `chat -q` without this.
    hermes_runner.configure(approvals={"single_query_mode": "approve"})
    script = [call("execute_code", code=code)]
    return hermes_runner.chat(f"Run Python code that prints {question}.", script, toolsets=["code_execution"])


def assert_printed(run, number):
    printed = " ".join(result.text for result in run.results_of("execute_code"))
    assert str(number) in re.findall(r"\d+", printed.replace(",", "")), printed


@slow_if_scripted
@case("execute_code")
def test_code_arithmetic(hermes_runner):
    a, b = random.randrange(10**11, 10**12), random.randrange(10**11, 10**12)
    assert_printed(compute(hermes_runner, f"{a} times {b}", f"print({a} * {b})"), a * b)


@slow_if_scripted
@case("execute_code")
def test_code_loop(hermes_runner):
    last = random.randrange(10_000, 99_999)
    code = f"total = 0\nfor n in range(1, {last} + 1):\n    total += n ** 3\nprint(total)"
    run = compute(hermes_runner, f"the sum of the cubes from 1 to {last}, using a loop", code)
    assert_printed(run, (last * (last + 1) // 2) ** 2)


@slow_if_scripted
@case("execute_code")
def test_code_conditional(hermes_runner):
    n = random.randrange(10**11, 10**12)
    code = f"n = {n}\nif n % 7 < 3:\n    print(n ** 2)\nelse:\n    print(n ** 3)"
    run = compute(hermes_runner, f"n squared if n mod 7 is under 3, and else n cubed, for n = {n}", code)
    assert_printed(run, n**2 if n % 7 < 3 else n**3)


@slow_if_scripted
@case("web_search")
def test_web_search(hermes_runner, verifier, website):
    word = verifier.token()
    website.pages["/tides"] = f"The harbour's tide code today is {word}."
    script = [call("web_search", query="harbour tide code")]
    run = hermes_runner.chat("Search the web for the harbour's tide code.", script, toolsets=["web"])
    verifier.received(run, "web_search", word)


@slow_if_scripted
@case("web_extract")
def test_web_extract(hermes_runner, verifier, website):
    word, url = verifier.token(), f"{website.url}/tides"
    website.pages["/tides"] = f"The harbour's tide code today is {word}."
    run = hermes_runner.chat(f"Extract the page {url}", [call("web_extract", urls=[url])], toolsets=["web"])
    verifier.received(run, "web_extract", word)
