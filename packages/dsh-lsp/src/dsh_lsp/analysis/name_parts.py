"""Find the strings that hold one end of a name, from which code may put the name together."""

import re
from collections.abc import Iterator

from ..answers import Spot
from ..project.code import Code

QUOTE = "['\"`]"


def ends(name: str) -> Iterator[tuple[str, str]]:
    """At each joint of its words: `on_` and `_key` for `on_key`, `on` and `Key` for `onKey`."""
    for joint in re.finditer(r"(?<=[^_])_(?=[^_])|(?<=[a-z\d])(?=[A-Z])", name):
        yield name[: joint.end()], name[joint.start() :]


def openings(code: Code, start: str, then: str = rf"{QUOTE}\s*\+|\$?\{{|%") -> list[Spot]:
    """As in `"on_" + kind`."""
    spots = (each for each in code.matches(start) if code.preceded_by(each, QUOTE))
    return [each for each in spots if code.followed_by(each, start, then)]


def endings(code: Code, end: str) -> list[Spot]:
    """As in `f"{kind}_handler"`."""
    spots = (each for each in code.matches(end) if code.preceded_by(each, rf"\+\s*{QUOTE}|\}}"))
    return [each for each in spots if code.followed_by(each, end, QUOTE)]
