"""Whatever a file, a prompt or a model holds, the readers give a value or an error of ours."""

import json
import shlex
from contextlib import suppress

from hypothesis import example, given, settings
from hypothesis import strategies as st

from dsh_loopguard.errors import LoopguardError
from dsh_loopguard.loops.auto import prompts
from dsh_loopguard.loops.graph import parse_graph
from dsh_loopguard.loops.loop import parse_loop
from dsh_loopguard.loops.relay import last_command
from dsh_loopguard.loops.shapes import read_prompt
from dsh_loopguard.loops.yamlfile import parse_yaml

fuzz = settings(derandomize=True, deadline=None, max_examples=100)


def texts(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=14).map("".join)


YAML = texts(
    *["goal: ", "checks: ", "- ", "&a ", "*a", "<<: ", "? ", ": ", "\n", "  ", "---\n", "%YAML 1.1\n", "x"],
    *["%YAML 1.3\n", "!!set ", "!!int ", "!!map ", "!!str ", "!!null ", '"\\ud800"', *"[]{},'\"|>#=~\t\0"],
)
WORDS = [
    "",
    "a",
    "b",
    "reduce",
    "../x",
    "a/",
    "[",
    "\\",
    "!",
    "**",
    "\0",
    "\ud800",
    "²",
    "type",
    "$ref",
    "{}",
]
VALUES = st.recursive(
    st.none() | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=2),
    max_leaves=4,
)


def fields(*names):
    return st.dictionaries(st.sampled_from(names), VALUES, max_size=2)


@fuzz
@given(YAML)
@example("%YAML 1.3\n---\ngoal: x")
@example('"\\UFFFFFFFF"')
def test_yaml_is_read_as_plain_data_or_refused(text):
    with suppress(LoopguardError):
        json.dumps(parse_yaml(text.encode(), "file"))


@fuzz
@given(fields("goal", "checks", "criteria", "protect", "max_attempts", "name"))
@example({"checks": "\ud800"})
def test_a_loop_that_is_accepted_can_be_run(written):
    with suppress(LoopguardError):
        loop = parse_loop({"goal": "g", **written}, "name", "file")
        assert loop.max_attempts >= 1
        assert all(text.encode().strip() and "\0" not in text for text in (loop.goal, *loop.checks))


@fuzz
@given(fields("task", "kind", "output", "depends_on", "checks", "command", "output_schema"), st.text())
def test_a_graph_that_is_accepted_stays_in_its_folder(written, file):
    with suppress(LoopguardError):
        graph = parse_graph({"nodes": {"a": {"task": "t"}, "b": {"task": "t", **written}}}, file)
        parts = f"{graph.name}/{graph.nodes['b'].output}".encode().split(b"/")
        assert not {b"", b".", b".."} & set(parts)


@fuzz
@given(
    texts(
        *["fix it until ", "`make a`", " passes", "at most ", "٣", "0", " attempts", "update ", "⟦9⟧", "<a>"],
        *["</a>", "```", "use subagents", " and ", *"⟦⟧`'\"“”‘’\n.,:\ud800"],
    )
)
def test_a_prompt_gives_only_checks_that_it_holds(prompt):
    reading = read_prompt(prompt)
    assert reading.cap is None or 1 <= reading.cap <= 20
    assert all(check in prompt for check in reading.checks)


@fuzz
@given(texts("CHECK:", "**", "- ", "ls", "\n", *"` \t\r\v"))
def test_a_declared_check_is_one_line_of_the_reply(reply):
    assert all(check in reply and "\n" not in check for check in prompts.declared_checks(reply))


@fuzz
@given(texts("dsh-loopguard loop ", "hermes ", "HERMES_HOME=h ", "&&", "x", "2>&1", *";\n '\"\\#$|\r"))
def test_a_relayed_command_is_the_same_when_its_words_are_quoted_again(text):
    if typed := last_command(text):
        assert text.lstrip().startswith(typed.before)
        assert last_command(shlex.join(["dsh-loopguard", *typed.words])).words == typed.words
