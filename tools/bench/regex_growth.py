"""Every call of `re` in the packages and the installer is found in the source, and its
pattern is worked out, once for each language where it comes from the table of languages. Texts are made from
the pattern itself: the start of a match, then one stretch of it many times over, then an end that may fail.
The three slowest at 2,000 characters are run again at 20,000, in the way that the code applies the pattern.
More than 25 times the CPU time counts as faster than linear. This finds slow patterns; it proves none fast.
"""

import math
import re
import signal
import string
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

from figures import Figure, Setup, Table
from regex_sites import ANCHORED, Site, Tree

TITLE = "Regular expressions"
SHORT, LONG, MOST_GROWTH, PATIENCE_SECONDS = 2_000, 20_000, 25, 0.5
CHARACTERS = "a 0\n" + string.punctuation + string.ascii_letters + string.digits + "\t\r\0"
ENDS = ("", "\n\0", "\0a")
LIMITED = {
    ("code.py", "preceded_by"): "80 characters before a name",
    ("languages.py", "may_declare"): "200 characters on each side of a name",
    ("placed.py", "add_skill"): "the skills that we ship",
}
"""The functions and constants whose patterns meet only a short text, and what that is."""


class Piece(NamedTuple):
    text: str
    repeats: bool = False


class Shape(NamedTuple):
    start: str
    stretch: str
    end: str

    def text(self, length: int) -> str:
        return self.start + self.stretch * (length // len(self.stretch)) + self.end


def measure(setup: Setup) -> list[Figure | Table]:
    sites = sorted(Tree().sites(), key=lambda site: (site.file, site.line))
    slow, limited = [], []
    for site, pattern, shape in _too_slow(sites):
        if limit := LIMITED.get((site.file.rpartition("/")[2], site.owner)):
            limited.append([_place(site), limit])
        else:
            text = f"{shape.start!r} + {shape.stretch!r} * n + {shape.end!r}"
            slow.append([_place(site), f"`{pattern.pattern!r}`", f"`{text}`"])
    unknown = sorted({(_place(site),) for site in sites if not site.is_complete})
    tables = [
        Table("Faster than linear", ["Where", "Pattern", "Text"], slow),
        Table("Kept cheap by a short text", ["Where", "What it reads"], sorted(set(map(tuple, limited)))),
        Table("Patterns that could not be worked out in full", ["Where"], unknown),
    ]
    return [
        Figure("Measured", "patterns", len({pattern for site in sites for pattern in site.patterns})),
        Figure("Cost grows faster than the text", "patterns", len(slow), target="none", met=not slow),
        Figure("The same, but given only a short text", "patterns", len(limited)),
        *(table for table in tables if table.rows),
    ]


def _place(site: Site) -> str:
    return f"`{site.owner}` in `{site.file.rpartition('src/')[2]}`"


def _too_slow(sites: Sequence[Site]) -> Iterator[tuple[Site, re.Pattern[Any], Shape]]:
    for site in sites:
        for pattern in sorted(site.patterns, key=repr):
            if shape := next(
                filter(None, (slow_shape(pattern, each) for each in sorted(site.methods))), None
            ):
                yield site, pattern, shape


@cache
def slow_shape(pattern: re.Pattern[Any], method: str) -> Shape | None:
    """A kind of text on which the pattern's cost grows faster than the text."""

    def cost(shape: Shape, length: int, runs: int) -> float:
        return min(_seconds(pattern, method, shape.text(length)) for _ in range(runs))

    costs = {}
    for shape in _shapes(pattern):
        costs[shape] = cost(shape, SHORT, 1)
        if costs[shape] > PATIENCE_SECONDS / 10:
            break
    for shape in sorted(costs, key=costs.__getitem__, reverse=True)[:3]:
        allowed = min(MOST_GROWTH * max(cost(shape, SHORT, 2), 1e-4), PATIENCE_SECONDS)
        if all(cost(shape, LONG, 1) > allowed for _ in range(2)):
            return shape
    return None


def _seconds(pattern: re.Pattern[Any], method: str, text: str) -> float:
    subject = text if isinstance(pattern.pattern, str) else text.encode()
    signal.signal(signal.SIGVTALRM, _give_up)
    start = time.thread_time()
    with suppress(TimeoutError):
        signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE_SECONDS)
        if method in {*ANCHORED, "search"}:
            getattr(pattern, method)(subject)
        else:
            deque(pattern.finditer(subject), 0)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        return time.thread_time() - start
    return math.inf


def _give_up(*_: object) -> None:
    raise TimeoutError


def _shapes(pattern: re.Pattern[Any]) -> list[Shape]:
    pairs = {}
    for path in _paths(_parser.parse(pattern.pattern, pattern.flags)):
        texts = [piece.text for piece in path]
        # An opening mark that is escaped, as in "\"\"\", begins a match and never ends one.
        pairs["", "\\" + "".join(texts)[:1]] = None
        loops = [index for index, piece in enumerate(path) if piece.repeats]
        for first in [0, *loops]:
            for last in {each + more for each in loops if each >= first for more in (0, 1, 2)}:
                for gap in ("", " "):
                    pairs["".join(texts[:first]), "".join(texts[first:last]) + gap] = None
    return [Shape(start, stretch, end) for start, stretch in pairs if stretch for end in ENDS]


def _paths(items: Any) -> list[list[Piece]]:
    """Ways through a pattern, so that each choice is taken by at least one."""
    choices = [_choices(items.state, *item) for item in items]
    usual = [each[0] for each in choices]
    ways = [usual] + [
        [*usual[:index], other, *usual[index + 1 :]]
        for index, each in enumerate(choices)
        for other in each[1:]
    ]
    return [[piece for part in way for piece in part] for way in ways]


def _choices(state: Any, operator: Any, operand: Any) -> list[list[Piece]]:
    match str(operator):
        case "LITERAL":
            return [[Piece(chr(operand))]]
        case "IN" | "ANY" | "NOT_LITERAL":
            fits = _compiler.compile(_parser.SubPattern(state, [(operator, operand)])).match
            members = [
                each for each in CHARACTERS if fits(each if state.flags & re.UNICODE else each.encode())
            ]
            return [[Piece(each)] for each in members[:4]] or [[]]
        case "BRANCH":
            return [path for branch in operand[1] for path in _paths(branch)]
        case "SUBPATTERN":
            return _paths(operand[-1])
        case "ATOMIC_GROUP":
            return _paths(operand)
        case "ASSERT" | "ASSERT_NOT" if operand[1]:
            inside = _paths(operand[1])
            return [*inside, []] if str(operator) == "ASSERT" else [[], *inside]
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, body = operand
            ways = [[Piece("", most > 1), *path * max(least, 1)] for path in _paths(body)]
            whole = [[Piece("".join(piece.text for piece in way), most > 1)] for way in ways]
            nested = [way for way in ways if any(piece.repeats for piece in way[1:])]
            return whole + nested + [[]] * (least == 0)
    return [[]]
