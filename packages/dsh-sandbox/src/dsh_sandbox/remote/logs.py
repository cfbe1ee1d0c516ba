"""Take lines from a window of a job's log. It is masked first, so no cut lays a secret bare. No I/O."""

from typing import NamedTuple

from .masks import MARGIN_BYTES, Masking, passages

_EDGE_CHARS = 8192


class Line(NamedTuple):
    start: int
    end: int
    """In bytes of the whole log."""
    shown: str


def lines_from(window: bytes, window_start: int, offset: int, masking: Masking) -> list[Line]:
    """The window's lines, from the one that holds `offset` on."""
    lines, start = [], window_start
    for real, shown in passages(window.decode(errors="surrogateescape"), masking):
        end = start + len(real.encode(errors="surrogateescape"))
        if end > offset:
            text = shown.encode(errors="surrogateescape").decode(errors="replace")
            # A very long line that began before the window may begin in the middle of a secret.
            is_cut = start == window_start == offset - MARGIN_BYTES
            lines.append(Line(start, end, text[_EDGE_CHARS:] if is_cut else text))
        start = end
    return lines
