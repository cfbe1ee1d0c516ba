"""Where one text's comments, strings and brackets are. No I/O."""

import re
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from ..answers import Spot
from .languages import Language
from .text import Text


class Literal(NamedTuple):
    start: int
    end: int
    is_comment: bool


class Syntax:
    """Places are offsets in `text`, whose lines end in LF."""

    def __init__(self, path: str, text: Text, language: Language) -> None:
        self.text = "\n".join(text.lines)
        self._path = path
        self._line_starts = [0, *accumulate(len(line) + 1 for line in text.lines)]
        self._literals = [
            Literal(*found.span(), found.lastgroup == "comment")
            for found in re.finditer(language.literals, self.text)
        ]

    def offset(self, spot: Spot) -> int:
        return self._line_starts[spot.line] + spot.col

    def spot(self, offset: int) -> Spot:
        line = bisect_right(self._line_starts, offset) - 1
        return Spot(self._path, line, offset - self._line_starts[line])

    def literal_at(self, offset: int) -> Literal | None:
        count = bisect_right(self._literals, offset, key=lambda each: each.start)
        return self._literals[count - 1] if count and offset < self._literals[count - 1].end else None

    def is_code(self, offset: int) -> bool:
        """Outside comments and strings, or in a field of a string that is formatted where it stands."""
        if not (literal := self.literal_at(offset)):
            return True
        is_formatted = re.search(
            r"(?i)(\bf|\bfr|\brf)['\"]$|`$", self.text[max(0, literal.start - 3) : literal.start + 1]
        )
        return bool(
            is_formatted and re.search(r"\{[^{}]*$", self.text[max(literal.start, offset - 200) : offset])
        )

    def is_prose(self, literal: Literal) -> bool:
        """A comment, or a string that stands alone as a docstring does."""
        line_start = self._line_starts[self.spot(literal.start).line]
        is_statement = not self.text[line_start : literal.start].strip(" \trRuU")
        return literal.is_comment or (is_statement and self.opening(literal.start) is None)

    @cached_property
    def code(self) -> str:
        """The text with spaces in place of its comments and strings."""
        pieces, done = [], 0
        for start, end, _ in self._literals:
            pieces += [self.text[done:start], re.sub(r"[^\n]", " ", self.text[start:end])]
            done = end
        return "".join(pieces) + self.text[done:]

    def opening(self, offset: int) -> int | None:
        """The innermost bracket that is open at the offset."""
        places, innermost, _ = self._brackets
        count = bisect_right(places, offset - 1)
        return innermost[count - 1] if count else None

    def closing(self, opening: int) -> int:
        return self._brackets[2].get(opening, len(self.text))

    def items(self, opening: int) -> list[tuple[int, str]]:
        """What commas separate between a pair of brackets, each with the offset of its first character."""
        end = self.closing(opening)
        commas = (each.start() for each in re.compile(",").finditer(self.code, opening, end))
        cuts = [opening, *(each for each in commas if self.opening(each) == opening), end]
        parts = ((start + 1, self.code[start + 1 : stop]) for start, stop in pairwise(cuts))
        return [
            (start + len(part) - len(part.lstrip()), part.strip()) for start, part in parts if part.strip()
        ]

    @cached_property
    def _brackets(self) -> tuple[list[int], list[int | None], dict[int, int]]:
        places: list[int] = []
        innermost: list[int | None] = []
        pairs: dict[int, int] = {}
        stack: list[int] = []
        for bracket in re.finditer(r"[()\[\]{}]", self.code):
            if bracket[0] in "([{":
                stack.append(bracket.start())
            elif stack:
                pairs[stack.pop()] = bracket.start()
            places.append(bracket.start())
            innermost.append(stack[-1] if stack else None)
        return places, innermost, pairs
