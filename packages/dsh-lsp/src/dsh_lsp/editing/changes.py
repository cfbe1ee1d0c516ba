"""Apply a server's edits to a text, and tell which words they changed. No I/O."""

import difflib
import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from ..client.replies import Range
from ..project.text import Text, to_col

_LINE_BREAK = re.compile(r"(\r\n|\r|\n)")


class Change(NamedTuple):
    """Within one line, the characters from `col` to `end` give way to `new`."""

    line: int
    col: int
    end: int
    new: str


def changes_from(
    text: Text, edits: Sequence[tuple[Range, str]], encoding: str, word: str = r"\w+"
) -> list[Change]:
    """The edits cut down to the words that differ, as some servers replace whole files.

    Raises ValueError if they overlap, or add or remove lines, which no renaming does.
    """
    lines = text.lines
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    source = "\n".join(lines)

    def offset(line: int, unit: int) -> int:
        return starts[line] + to_col(lines[line], unit, encoding) if line < len(lines) else len(source)

    pieces, done = [], 0
    for where, new in sorted(dict.fromkeys(edits), key=lambda edit: edit[0]):
        start, end = offset(where.line, where.unit), offset(where.end_line, where.end_unit)
        if not done <= start <= end:
            raise ValueError("its edits overlap")
        pieces += [source[done:start], _LINE_BREAK.sub("\n", new).removeprefix("\ufeff")]
        done = end
    edited = ("".join(pieces) + source[done:]).split("\n")
    if len(edited) != len(lines):
        raise ValueError("its edits add or remove lines")
    return [
        change
        for number, (old, new) in enumerate(zip(lines, edited, strict=True))
        if old != new
        for change in _word_changes(number, old, new, word)
    ]


def _word_changes(number: int, old: str, new: str, word: str) -> list[Change]:
    before, after = re.findall(f"{word}|.", old), re.findall(f"{word}|.", new)
    cols = [0, *accumulate(map(len, before))]
    if len(before) == len(after):
        blocks = [(i, i + 1, i, i + 1) for i in range(len(before)) if before[i] != after[i]]
    else:
        opcodes = difflib.SequenceMatcher(None, before, after, autojunk=len(before) > 1000).get_opcodes()
        blocks = [(i, j, k, m) for tag, i, j, k, m in opcodes if tag != "equal"]
    return [Change(number, cols[i], cols[j], "".join(after[k:m])) for i, j, k, m in blocks]


def apply_changes(original: str, changes: Sequence[Change]) -> str:
    """Every other character, line ends included, stays as it was."""
    pieces = _LINE_BREAK.split(original)
    for change in sorted(changes, reverse=True):
        line = pieces[2 * change.line]
        pieces[2 * change.line] = line[: change.col] + change.new + line[change.end :]
    return "".join(pieces)
