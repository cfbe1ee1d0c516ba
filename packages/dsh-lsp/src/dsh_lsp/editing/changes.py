"""Cut edits down to what they change in a text, apply that, and tell where things then stand. No I/O."""

import difflib
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from ..answers import Place, Spot
from ..client.replies import TextEdit
from ..project.text import Text, to_col

_LINE_BREAK = re.compile(r"\r\n|\r|\n")


class Change(NamedTuple):
    """The characters from one line and column up to another give way to `new`, whose lines end in LF."""

    line: int
    col: int
    end_line: int
    end_col: int
    new: str

    @property
    def start(self) -> tuple[int, int]:
        return self.line, self.col

    @property
    def end(self) -> tuple[int, int]:
        return self.end_line, self.end_col


def changes_from(text: Text, edits: Sequence[TextEdit], encoding: str, word: str = r"\w+") -> list[Change]:
    """In order. Some servers replace whole lines or files, so only the words or lines that differ are kept.

    Raises ValueError if the edits overlap.
    """
    lines = text.lines

    def position(line: int, unit: int) -> tuple[int, int]:
        if line >= len(lines):
            return len(lines) - 1, len(lines[-1])
        return line, to_col(lines[line], unit, encoding)

    hunks: list[list[Change]] = []
    done = (0, 0)
    # The sort is stable: insertions at one place keep their order.
    for where, new in sorted(edits, key=lambda edit: edit[0]):
        start, end = position(where.line, where.unit), position(where.end_line, where.end_unit)
        if not done <= start <= end:
            raise ValueError("its edits overlap")
        if not hunks or start[0] > done[0]:
            hunks.append([])
        hunks[-1].append(Change(*start, *end, _LINE_BREAK.sub("\n", new).removeprefix("\ufeff")))
        done = end
    return [change for hunk in hunks for change in _narrowed(lines, hunk, word)]


def _narrowed(lines: Sequence[str], hunk: Sequence[Change], word: str) -> Iterator[Change]:
    """A hunk is a run of changes, each of which starts on the line where the last one ended."""
    first = hunk[0].line
    old = lines[first : hunk[-1].end_line + 1]
    local = [each._replace(line=each.line - first, end_line=each.end_line - first) for each in hunk]
    new = apply_changes("\n".join(old), local).split("\n")
    if len(old) != len(new):
        yield from (_without_same_lines(lines, change) for change in hunk)
        return
    for number, (before, after) in enumerate(zip(old, new, strict=True), first):
        if before != after:
            yield from _word_changes(number, before, after, word)


def _without_same_lines(lines: Sequence[str], change: Change) -> Change:
    old = list(lines[change.line : change.end_line + 1])
    old[-1] = old[-1][: change.end_col]
    old[0] = old[0][change.col :]
    new = change.new.split("\n")
    spare = min(len(old), len(new)) - 1
    head = next((count for count in range(spare) if old[count] != new[count]), spare)
    start = (change.line + head, 0) if head else change.start
    tail = next((count for count in range(spare - head) if old[~count] != new[~count]), spare - head)
    last = change.end_line - tail
    end = (last, len(lines[last])) if tail else change.end
    return Change(*start, *end, "\n".join(new[head : len(new) - tail]))


def _word_changes(number: int, old: str, new: str, word: str) -> list[Change]:
    before, after = re.findall(f"{word}|.", old), re.findall(f"{word}|.", new)
    cols = [0, *accumulate(map(len, before))]
    if len(before) == len(after):
        blocks = [(i, i + 1, i, i + 1) for i in range(len(before)) if before[i] != after[i]]
    else:
        opcodes = difflib.SequenceMatcher(None, before, after, autojunk=len(before) > 1000).get_opcodes()
        blocks = [(i, j, k, m) for tag, i, j, k, m in opcodes if tag != "equal"]
    return [Change(number, cols[i], number, cols[j], "".join(after[k:m])) for i, j, k, m in blocks]


def apply_changes(original: str, changes: Sequence[Change]) -> str:
    """Every other character, line ends included, stays as it was. New lines end as the first line does."""
    breaks = list(_LINE_BREAK.finditer(original))
    starts, line_end = [0, *(each.end() for each in breaks)], breaks[0][0] if breaks else "\n"
    pieces, done = [], 0
    for change in changes:
        pieces += [original[done : starts[change.line] + change.col], change.new.replace("\n", line_end)]
        done = starts[change.end_line] + change.end_col
    return "".join(pieces) + original[done:]


def changes_at(changes: Sequence[Change], spot: Spot, length: int) -> Sequence[Change]:
    """Those of the changes, which are in order, that lie in or next to the characters at the spot."""
    first = bisect_left(changes, (spot.line, spot.col), key=lambda change: change.end)
    return changes[first : bisect_right(changes, (spot.line, spot.col + length), key=lambda each: each.start)]


class Preview:
    """One file as it will read."""

    def __init__(self, path: str, changes: Sequence[Change], edited: str) -> None:
        self._changes = changes
        self._lines = _LINE_BREAK.split(edited)
        self._new_ends: list[tuple[int, int]] = []
        self.changed: list[Place] = []
        """Where each change begins."""
        for count, change in enumerate(changes):
            self.changed.append(place := self._moved(Spot(path, *change.start), count))
            added, last = change.new.count("\n"), change.new.rpartition("\n")[2]
            self._new_ends.append((place.spot.line + added, len(last) + (0 if added else place.spot.col)))

    def place_of(self, spot: Spot) -> Place:
        """Where a spot of the old text will stand."""
        return self._moved(spot, bisect_left(self._changes, spot[1:], key=lambda change: change.start))

    def _moved(self, spot: Spot, changes_before: int) -> Place:
        if changes_before:
            old, (line, col) = self._changes[changes_before - 1], self._new_ends[changes_before - 1]
            if spot.line <= old.end_line:
                spot = Spot(spot.path, line, max(0, col + spot.col - old.end_col))
            else:
                spot = spot._replace(line=spot.line + line - old.end_line)
        return Place(spot, self._lines[spot.line])
