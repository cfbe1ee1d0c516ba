"""The blocks of a Python file, read from its indentation. That costs far less than an outline. No I/O."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...answers import Spot
from ...project.languages import PYTHON

_HEADER = re.compile(r"\s*(?:async\s+)?(?:def|class)\s+([^\s(:\[]+)")
_LITERAL = re.compile(PYTHON.literals)


class _Block(NamedTuple):
    depth: int
    name: str
    """Empty unless it is a function or a class."""


class Indentation:
    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        self._strings = _long_strings(lines)
        self._in_strings: set[int] = set()
        self._read_to = 0

    def is_header(self, number: int) -> bool:
        """Whether a function or a class begins on this line."""
        return bool(_HEADER.match(self._lines[number])) and not self._in_string(number)

    def owners(self, spots: Iterable[Spot]) -> Iterator[tuple[Spot, str]]:
        """Each spot with the full name of the function or class around it. No line is read twice."""
        blocks: list[_Block] = []
        done = -1
        for spot in sorted(spots):
            if new := list(self._outwards(range(spot.line, done, -1))):
                blocks = [each for each in blocks if each.depth < new[-1].depth] + new[::-1]
            done, line = spot.line, self._lines[spot.line]
            header = _HEADER.match(line)
            is_own_name = header and header.start(1) == spot.col
            stands_outside = (is_own_name or line.lstrip()[:1] == "#") and not self._in_string(done)
            around = [each for each in blocks if not stands_outside or each.depth < _depth(line)]
            yield spot, ".".join(each.name for each in around if each.name)

    def _in_string(self, number: int) -> bool:
        """The file is read only as far as it is asked about."""
        while self._read_to <= number:
            stretch = next(self._strings, range(number + 1, number + 1))
            self._in_strings.update(stretch)
            self._read_to = stretch.stop
        return number in self._in_strings

    def _outwards(self, numbers: range) -> Iterator[_Block]:
        """Going up, each line that is indented less than those before it."""
        lines, margin = self._lines, "\n"
        for number in numbers:
            line = lines[number]
            if line.startswith(margin) or line.lstrip()[:1] in "#)]}" or self._in_string(number):
                continue
            margin = line[: _depth(line)]
            yield _Block(len(margin), self._name(number))
            if not margin:
                return

    def _name(self, number: int) -> str:
        """A decorator belongs to what it decorates."""
        if self._lines[number].lstrip().startswith("@"):
            number = next(filter(self.is_header, range(number, len(self._lines))), number)
        header = _HEADER.match(self._lines[number])
        return header[1] if header else ""


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _long_strings(lines: Sequence[str]) -> Iterator[range]:
    """The lines that begin inside a string in triple quotes."""
    quotes, opened = "", 0
    for number in (number for number, line in enumerate(lines) if '"""' in line or "'''" in line):
        if quotes:
            yield range(opened + 1, number + 1)
        *_, last = _LITERAL.finditer(f"{quotes}{lines[number]}\n")
        quotes, opened = last[2] if last[0].endswith("\n") else "", number
