"""Take lines from a window of a job's log. It is masked first, so no cut lays a secret bare. No I/O."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from .masks import MARGIN_BYTES, Masking, Passage, passages, shared_ends

_EDGE_CHARS = 8192
_PIECE_CHARS = 1000


class Line(NamedTuple):
    """A line, or a piece of a long one."""

    start: int
    end: int
    """In bytes of the whole log."""
    shown: str


def lines_from(window: bytes, window_start: int, offset: int, masking: Masking) -> list[Line]:
    """The window's lines, from the one that holds `offset` on."""
    lines, start = [], window_start
    for passage in passages(window.decode(errors="surrogateescape"), masking):
        for real, shown in _pieces(passage, offset - start):
            end = start + len(real.encode(errors="surrogateescape"))
            if end > offset:
                text = shown.encode(errors="surrogateescape").decode(errors="replace")
                # A very long line that began before the window may begin in the middle of a secret.
                is_cut = window_start == offset - MARGIN_BYTES and start < window_start + _EDGE_CHARS
                lines.append(Line(start, end, text[_EDGE_CHARS:] if is_cut else text))
            start = end
    return lines


def _pieces(passage: Passage, break_at_byte: int) -> Iterator[Passage]:
    """A long line is broken up, so that it can be paged. The part from its first mask to its last is not."""
    real, shown = passage
    if len(real) <= _PIECE_CHARS:
        yield passage
        return
    head, tail = shared_ends(real, shown)
    before = real.encode(errors="surrogateescape")[: max(0, break_at_byte)]
    break_at = len(before.decode(errors="surrogateescape"))

    def plain(start: int, end: int) -> Iterator[Passage]:
        inner = (at for at in range(break_at % _PIECE_CHARS, end, _PIECE_CHARS) if at > start)
        return (Passage(real[a:b], real[a:b]) for a, b in pairwise([start, *inner, end]) if a < b)

    yield from plain(0, head)
    if real != shown:
        yield Passage(real[head : len(real) - tail], shown[head : len(shown) - tail])
    yield from plain(len(real) - tail, len(real))
