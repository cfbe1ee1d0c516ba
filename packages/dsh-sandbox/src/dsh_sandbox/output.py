"""Keep the two ends of a stream, and fit a result into the size that reaches the model whole."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ._common.errors import to_json

# Kept beyond what can be shown, so that a secret that lies across the cut is still recognised.
_SLACK_CHARS = 8192
# Dropped at the cut after redaction, which can shorten a text by more than the slack.
_EDGE_CHARS = 512


class Capture:
    """The head and tail of a stream of any length, in bounded memory."""

    def __init__(self, chars: int) -> None:
        self._end_chars = chars // 2 + _SLACK_CHARS
        self._keep = 4 * self._end_chars  # bytes
        self._head = bytearray()
        self._tail = bytearray()
        self.total = 0

    def write(self, data: bytes) -> None:
        self.total += len(data)
        room = self._keep - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[: -self._keep]

    def ends(self) -> tuple[str, str]:
        """The whole text and "", or its head and tail if it is too long to be shown."""
        text = (self._head + self._tail).decode(errors="replace")
        if self.total <= 2 * self._keep and len(text) <= 2 * self._end_chars:
            return text, ""
        return text[: self._end_chars], text[-self._end_chars :]

    def last(self, chars: int) -> str:
        return "".join(self.ends())[-chars:]


@dataclass(frozen=True, slots=True)
class _Text:
    head: str
    tail: str
    total_bytes: int
    has_gap: bool

    def __len__(self) -> int:
        return len(self.head) + len(self.tail)

    def is_cut(self, chars: int) -> bool:
        return self.has_gap or len(self.head) > chars

    def shortened(self, chars: int) -> str:
        if not self.is_cut(chars):
            return self.head
        ending = self.tail if self.has_gap else self.head
        head, tail = self.head[: chars // 2], ending[max(0, len(ending) - chars // 2) :]
        return f"{head}\n[… middle cut; {self.total_bytes:,} bytes in all …]\n{tail}"


def largest_fit(most: int, fits: Callable[[int], bool]) -> int:
    """The largest size up to `most` that fits, or 0."""
    if fits(most):
        return most
    low, high = 0, most
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low


def render(result: Mapping[str, object], redact: Callable[[str], str], max_chars: int, max_json: int) -> str:
    """One JSON object of at most `max_json` characters, whose Captures show `max_chars` between them."""
    texts = {}
    for key, value in result.items():
        if isinstance(value, Capture):
            head, tail = value.ends()
            if tail:
                texts[key] = _Text(redact(head)[:-_EDGE_CHARS], redact(tail)[_EDGE_CHARS:], value.total, True)
            else:
                texts[key] = _Text(redact(head), "", value.total, False)

    def with_room(room: int) -> str:
        shown, cut = dict(result), []
        # The shorter stream goes first, and leaves what it does not need to the longer.
        for served, (key, text) in enumerate(sorted(texts.items(), key=lambda item: len(item[1]))):
            share = min(len(text), room // (len(texts) - served))
            room -= share
            shown[key] = text.shortened(share)
            if text.is_cut(share):
                cut.append(key)
        if cut:
            shown["truncated"] = (
                f"The middle of {' and '.join(cut)} was cut. Ask for less, as with grep or tail."
            )
        return to_json(shown)

    whole = with_room(max_chars)
    if len(whole) <= max_json:
        return whole
    return with_room(largest_fit(max_chars, lambda room: len(with_room(room)) <= max_json))
