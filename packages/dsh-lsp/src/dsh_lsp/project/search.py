"""Find a pattern in one file, and remember the outcome for as long as the file stays the same."""

import codecs
import os
import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from ..answers import Spot
from .listing.stamps import Stamp
from .text import Text, decode, read_bytes

__all__ = ["Outcomes", "Spot", "outcomes_for", "search_file"]

_WIDE_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_CHUNK_BYTES = 1 << 20
_WORDS_REMEMBERED = 32
_BYTES_REMEMBERED = 12_000_000
_BYTES_PER_ITEM = 250


class Matches(NamedTuple):
    spots: list[Spot]
    lines: Mapping[int, str]
    has_bom: bool


def search_file(path: str, pattern: re.Pattern[str], may_match: Callable[[bytes], bool]) -> Matches | None:
    """None if `may_match` rules the file out by its bytes, which is much quicker than decoding them.

    Raises OSError or ValueError for a file that may match but cannot be searched.
    """
    try:
        data = read_bytes(path)
        is_wide = data.startswith(_WIDE_BOMS) or b"\0" in data[:2]
        return _matches(path, decode(data), pattern) if is_wide or may_match(data) else None
    except FileNotFoundError:
        return None
    except ValueError:
        if os.path.isfile(path) and _any_chunk(path, may_match):
            raise
        return None


def _matches(path: str, text: Text, pattern: re.Pattern[str]) -> Matches:
    served, spots, lines = text.served, [], {}
    number, line_start, line_end = 0, 0, -1
    for match in pattern.finditer(served):
        offset = match.start()
        if offset > line_end:
            number += served.count("\n", line_start, offset)
            line_start = served.rfind("\n", 0, offset) + 1
            line_end = served.find("\n", offset)
            line_end = len(served) if line_end < 0 else line_end
            lines[number] = served[line_start:line_end].removesuffix("\r")
        spots.append(Spot(path, number, offset - line_start))
    return Matches(spots, lines, bool(text.bom))


def _any_chunk(path: str, may_match: Callable[[bytes], bool]) -> bool:
    """For a file too large to hold. Chunks overlap, so that no word is cut."""
    with open(path, "rb") as file:
        tail = b""
        while chunk := file.read(_CHUNK_BYTES):
            if may_match(tail + chunk):
                return True
            tail = chunk[-1024:]
    return False


Outcomes = dict[str, tuple[Stamp, Matches | None]]

_remembered: OrderedDict[str, tuple[Outcomes, int]] = OrderedDict()
_lock = threading.Lock()


@contextmanager
def outcomes_for(word: str) -> Iterator[Outcomes]:
    """One name is asked about several times running: for its next page, its callers, and to rename it."""
    with _lock:
        outcomes, _ = _remembered.pop(word, ({}, 0))
    yield outcomes
    found = [matches for _, matches in outcomes.values() if matches]
    size = _BYTES_PER_ITEM * (len(outcomes) + sum(len(each.spots) for each in found))
    size += sum(sum(map(len, each.lines.values())) for each in found)
    with _lock:
        _remembered[word] = outcomes, size
        while (
            len(_remembered) > _WORDS_REMEMBERED
            or sum(n for _, n in _remembered.values()) > _BYTES_REMEMBERED
        ):
            _remembered.popitem(last=False)
