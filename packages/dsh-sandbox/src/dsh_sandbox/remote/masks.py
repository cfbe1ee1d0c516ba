"""Tell where in a text Hermes' redaction hides something, knowing only what goes in and comes out. No I/O."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

MARGIN_BYTES = 32_768
"""How much to mask with a page, on each side of it. The longest secrets, private keys, are far shorter."""
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


@dataclass(frozen=True, slots=True)
class Masking:
    redact: Callable[[str], str]
    shape: re.Pattern[str]
    """What a mask looks like."""


class Passage(NamedTuple):
    """One line as it is shown. It stands for several where a mask, as of a private key, covers them."""

    real: str
    shown: str


class Hidden(NamedTuple):
    start: int
    """In the real text."""
    shown_start: int
    secret: str
    mask: str

    @property
    def shown_end(self) -> int:
        return self.shown_start + len(self.mask)


def passages(text: str, masking: Masking) -> Iterator[Passage]:
    real, shown = _LINE.findall(text), _LINE.findall(masking.redact(text))
    at = 0
    for number, line in enumerate(shown):
        surplus = len(real) - at - (len(shown) - number)
        count = (
            1 if surplus == 0 or real[at : at + 1] == [line] else _covered(real, at, surplus, line, masking)
        )
        if not count:
            yield Passage("".join(real[at:]), "".join(shown[number:]))
            return
        yield Passage("".join(real[at : at + count]), line)
        at += count
    if rest := "".join(real[at:]):
        yield Passage(rest, "")


def _covered(real: list[str], at: int, surplus: int, line: str, masking: Masking) -> int:
    """How many lines from `at` on are shown as this one, or 0 if that can't be told."""

    def suffice(count: int) -> bool:
        return masking.redact("".join(real[at : at + count])).startswith(line)

    most = 1
    while not suffice(most):
        if most > surplus:
            return 0
        most *= 2
    return bisect_left(range(most), True, lo=most // 2 + 1, key=suffice) if most > 1 else 1


def lines_as_shown(before: str, lines: Sequence[str], after: str, masking: Masking) -> list[str]:
    """Masked with the text around them, so that a page of a private key is masked too."""
    ends = list(accumulate(map(len, lines)))
    shown: list[list[str]] = [[] for _ in lines]
    start = -len(before)
    for passage in passages("".join([before, *lines, after]), masking):
        if start + len(passage.real) > 0 and (number := bisect_right(ends, start)) < len(lines):
            shown[number].append(passage.shown)
        start += len(passage.real)
    return list(map("".join, shown))


def hidden_in(text: str, masking: Masking) -> tuple[str, list[Hidden]]:
    """The text as it is shown, and what is hidden. Two secrets on a line count as one, with all between."""
    shown, found = [], []
    start = shown_start = 0
    for passage in passages(text, masking):
        real, line = passage
        if real != line:
            head, tail = shared_ends(real, line)
            # A mask keeps the secret's first and last characters, and those belong to it.
            for mask in masking.shape.finditer(line):
                if mask.end() > head and mask.start() < len(line) - tail:
                    head, tail = min(head, mask.start()), min(tail, len(line) - mask.end())
            secret, mask_text = real[head : len(real) - tail], line[head : len(line) - tail]
            found.append(Hidden(start + head, shown_start + head, secret, mask_text))
        shown.append(line)
        start, shown_start = start + len(real), shown_start + len(line)
    return "".join(shown), found


def shared_ends(one: str, other: str) -> tuple[int, int]:
    """How many characters two texts share at their start, and then at their end."""
    head = _shared_start(one, other)
    return head, _shared_start(one[head:][::-1], other[head:][::-1])


def _shared_start(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (ours, theirs) in pairs if ours != theirs), min(len(one), len(other)))


def mask_written_back(old: str, new: str, masking: Masking) -> int | None:
    """The number of a line of `new` that may put a mask in the place of a secret of `old`."""
    seen = list(passages(old, masking))
    secrets = (real for real, shown in seen if real != shown and masking.shape.search(shown))
    # Where every secret is still there, what looks like a mask is something else, such as `f(a, b,...rest)`.
    before, after = (Counter(map(str.strip, _LINE.findall(text))) for text in (old, new))
    if all(after[line] >= before[line] for real in secrets for line in map(str.strip, _LINE.findall(real))):
        return None
    plain = {real.strip() for real, shown in seen if real == shown}
    lines = enumerate(_LINE.findall(new), 1)
    return next((n for n, line in lines if masking.shape.search(line) and line.strip() not in plain), None)
