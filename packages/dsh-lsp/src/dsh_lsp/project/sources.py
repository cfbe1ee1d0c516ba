"""The project's text as one query sees it, and whole-word search in it."""

import os
import re
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ..deadline import Deadline
from .text import BOMS, Text, decode, read_bytes, read_text

_TEXTS_KEPT = 6
_WIDE_BOMS = tuple(bom for bom, encoding in BOMS.items() if encoding != "utf-8")
_CHUNK_BYTES = 1 << 20


class Spot(NamedTuple):
    """Lines and columns count from 0, and columns count characters."""

    path: str
    line: int
    col: int


def whole_word(word: str) -> re.Pattern[str]:
    # The word comes first because `re` skips quickly only to a literal prefix.
    return re.compile(rf"{re.escape(word)}(?<!\w{re.escape(word)})(?!\w)")


class Sources:
    """Keeps the lines that matter and only a few whole files, so memory follows the answer, not the tree."""

    def __init__(self, read_refusal: Callable[[str], str | None], deadline: Deadline) -> None:
        self.unsearched: dict[str, str] = {}
        """Files that may hold a word, with the reason why they could not be searched."""
        self.with_bom: set[str] = set()
        self._read_refusal = read_refusal
        self._deadline = deadline
        self._texts: OrderedDict[str, Text] = OrderedDict()
        self._lines: defaultdict[str, dict[int, str]] = defaultdict(dict)

    def text(self, path: str) -> Text:
        text = self._texts.pop(path) if path in self._texts else read_text(path)
        self._texts[path] = text
        if len(self._texts) > _TEXTS_KEPT:
            self._texts.popitem(last=False)
        if text.bom:
            self.with_bom.add(path)
        return text

    def line(self, path: str, number: int) -> str:
        """Raises IndexError past the end of the file."""
        known = self._lines[path]
        if number not in known:
            known[number] = self.text(path).lines[number]
        return known[number]

    def search(self, paths: Iterable[str], word: str, also: Iterable[str] = ()) -> list[Spot]:
        """Each match of the word, in files that also hold one of `also`, if that is given."""
        needle = max(re.findall(r"[ -~]+", word), key=len, default="").encode()
        pattern, others = whole_word(word), [each.encode() for each in also if each.isascii()]
        return self.scan(
            paths,
            pattern,
            lambda data: needle in data and (not others or any(each in data for each in others)),
        )

    def scan(
        self, paths: Iterable[str], pattern: re.Pattern[str], may_match: Callable[[bytes], bool]
    ) -> list[Spot]:
        """`may_match` rules files out by their bytes, which is much quicker than decoding them."""
        found: list[Spot] = []
        for path in paths:
            if self._deadline.passed():
                self.unsearched[path] = "time ran out"
                break
            text = self._text_if(path, may_match)
            first = text and pattern.search(text.served)
            if text and first and not self._read_refusal(path):
                found += self._matches(path, text, pattern, first.start())
        return found

    def _text_if(self, path: str, may_match: Callable[[bytes], bool]) -> Text | None:
        try:
            data = read_bytes(path)
            return decode(data) if may_match(data) or data.startswith(_WIDE_BOMS) else None
        except FileNotFoundError:
            return None
        except OSError as error:
            self.unsearched[path] = str(error.strerror)
        except ValueError as error:
            if _any_chunk(path, may_match):
                self.unsearched[path] = str(error)
        return None

    def _matches(self, path: str, text: Text, pattern: re.Pattern[str], start: int) -> Iterator[Spot]:
        if text.bom:
            self.with_bom.add(path)
        served, lines = text.served, self._lines[path]
        number, line_start, line_end = 0, 0, -1
        for match in pattern.finditer(served, start):
            offset = match.start()
            if offset > line_end:
                number += served.count("\n", line_start, offset)
                line_start = served.rfind("\n", 0, offset) + 1
                line_end = served.find("\n", offset)
                line_end = len(served) if line_end < 0 else line_end
                lines[number] = served[line_start:line_end].removesuffix("\r")
            yield Spot(path, number, offset - line_start)


def _any_chunk(path: str, may_match: Callable[[bytes], bool]) -> bool:
    """For a file too large to hold. Chunks overlap, so that no word is cut."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        tail = b""
        while chunk := file.read(_CHUNK_BYTES):
            if may_match(tail + chunk):
                return True
            tail = chunk[-1024:]
    return False
