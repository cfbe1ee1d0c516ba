"""The docs' examples run, their data parses, and their links lead somewhere."""

import json
import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    path
    for pattern in (
        "*.md",
        "packages/*.md",
        "packages/*/*.md",
        "packages/*/docs/*.md",
        "skills/**/*.md",
        "t*/**/README.md",
    )
    for path in ROOT.glob(pattern)
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def pages(keep=lambda page: True):
    return pytest.mark.parametrize(
        "page", list(filter(keep, PAGES)), ids=lambda page: str(page.relative_to(ROOT))
    )


def matches(expected, printed):
    """`...` stands for anything, and runs of white space count as one."""
    parts = [re.escape(" ".join(part.split())) for part in expected.split("...")]
    return re.fullmatch(".*".join(parts), " ".join(printed.split())) is not None


def test_matching_can_fail():
    assert matches("a ...\nc\n", "a b\n  c")
    assert not matches("a ... c", "a b d")
    assert leads_somewhere(ROOT / "README.md", "#limits")
    assert not leads_somewhere(ROOT / "README.md", "packages/README.md#no-such-heading")


@pages(lambda page: blocks(page, "console"))
def test_examples_print_what_the_page_says(page, hermes_runner):
    hermes_runner.env["DSH_CHECKOUT"] = str(ROOT)
    # People paste the examples, so none may replace a file that they are likely to have.
    own = [
        hermes_runner.write(path, "{}")
        for path in (
            hermes_runner.home / ".aws/credentials",
            hermes_runner.hermes_home / "plugins/dsh_tools/providers.json",
            "main.py",
        )
    ]
    examples = re.findall(
        r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.MULTILINE
    )
    # One shell for the page, so that a `cd` or an `export` lasts.
    script = "exec 2>&1\n" + "".join(f"{command}\nprintf '\\036'\n" for command, _ in examples)
    outputs = hermes_runner.command("bash", "-c", script).output.split("\x1e")[:-1]
    for (command, expected), printed in zip(examples, outputs, strict=True):
        assert matches(expected, printed), f"$ {command}\n{printed}\nThe page says:\n{expected}"
    assert [path for path in own if path.read_text() != "{}"] == []


@pages()
def test_data_parses_and_links_resolve(page):
    for block in blocks(page, "json"):
        for document in block.splitlines() if block.count("\n{") else [block]:
            json.loads(document)
    for block in blocks(page, "yaml"):
        YAML(typ="safe").load(block)
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    assert [link for link in links if not leads_somewhere(page, link)] == []
