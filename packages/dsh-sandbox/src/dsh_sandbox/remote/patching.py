"""Replace text in a file that the model has seen only with its secrets masked. No I/O.

The text is looked for in what the model is shown, so no answer tells whether it guessed a secret.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..errors import SandboxError
from .masks import Hidden, Masking, hidden_in, shared_ends

_BOM = "\ufeff"


class Patched(NamedTuple):
    data: bytes
    replacements: int


class _Edit(NamedTuple):
    """From `start` to `end` of the shown text, which cut through no mask."""

    start: int
    end: int
    parts: Sequence[str | Hidden]


def patch(data: bytes, old: str, new: str, masking: Masking, *, everywhere: bool, max_bytes: int) -> Patched:
    """Bytes that are not UTF-8 stay as they are, as do a BOM and the kind of line ending."""
    text = data.decode(errors="surrogateescape")
    bom = _BOM * text.startswith(_BOM)
    shown, hidden = hidden_in(text.removeprefix(bom), masking)
    old, new = _with_its_line_endings(shown, old.removeprefix(bom), new.removeprefix(bom))
    starts = _matches(shown, old, everywhere=everywhere)
    if len(data) + len(starts) * (len(new) - len(old)) > max_bytes:
        raise SandboxError("REMOTE_TOO_LARGE", f"The file would grow past {max_bytes:,} bytes. Replace less.")
    edits = [_edit(shown, hidden, start, old, new, masking) for start in starts]
    added = "\n".join({part for edit in edits for part in edit.parts if isinstance(part, str)})
    # A bare `***` is as likely to be Markdown.
    masks = {mask for each in hidden for mask in masking.shape.findall(each.mask) if mask.strip("*")}
    if not masks.isdisjoint(masking.shape.findall(added)):
        raise _masked("would write a secret's mask, which is not the secret")
    pieces, kept, length = [], set(), 0
    for part in _applied(shown, hidden, edits):
        if isinstance(part, Hidden):
            kept.add((length, part.secret, part.mask))
        pieces.append(part.secret if isinstance(part, Hidden) else part)
        length += len(pieces[-1])
    result = "".join(pieces)
    if kept and not kept <= {(each.start, each.secret, each.mask) for each in hidden_in(result, masking)[1]}:
        raise _masked("would change how a secret is masked")
    return Patched((bom + result).encode(errors="surrogateescape"), len(starts))


def _masked(cause: str) -> SandboxError:
    fix = "Change only the text around a mask, or replace all of the mask with a real value."
    return SandboxError("REMOTE_MASKED", f"Nothing was written, because the patch {cause}. {fix}")


def _with_its_line_endings(shown: str, old: str, new: str) -> tuple[str, str]:
    endings = ("\r\n", "\n") if 2 * shown.count("\r\n") > shown.count("\n") else ("\n", "\r\n")
    for ending in endings:
        spelled, replacement = (re.sub(r"\r?\n", ending, text) for text in (old, new))
        # Texts that differ only in their line endings are meant as they are.
        if spelled in shown and spelled != replacement:
            return spelled, replacement
    return old, new


def _matches(shown: str, old: str, *, everywhere: bool) -> list[int]:
    starts, at = [], shown.find(old) if old else -1
    while at >= 0:
        starts.append(at)
        at = shown.find(old, at + len(old))
    if not starts:
        message = "old_string is not in the file, which may have changed. Read it again, and copy the text."
        if "\ufffd" in old:
            message = (
                "\ufffd stands for bytes that are not UTF-8. Leave it out: match only the text beside it."
            )
        raise SandboxError("REMOTE_NO_MATCH", message)
    if not everywhere and (second := shown.find(old, starts[0] + 1)) >= 0:
        first, second = (shown.count("\n", 0, at) + 1 for at in (starts[0], second))
        message = (
            f"old_string is in the file more than once, first on lines {first} and {second}. "
            "Add the text around it, or set replace_all."
        )
        raise SandboxError("REMOTE_AMBIGUOUS", message)
    return starts


def _touched(hidden: Sequence[Hidden], start: int, end: int) -> Sequence[Hidden]:
    first = bisect_right(hidden, start, key=lambda each: each.shown_end)
    return hidden[first : bisect_left(hidden, end, key=lambda each: each.shown_start)]


def _edit(shown: str, hidden: Sequence[Hidden], at: int, old: str, new: str, masking: Masking) -> _Edit:
    head, tail = shared_ends(old, new)
    start, end = at + head, at + len(old) - tail
    if not (touched := _touched(hidden, start, end)):
        return _Edit(start, end, [new[head : len(new) - tail]])
    start, end = min(start, touched[0].shown_start), max(end, touched[-1].shown_end)
    if start < at or end > at + len(old):
        raise _masked("changes a part of a mask")
    before, after = shown[start:end], new[start - at : len(new) - (at + len(old) - end)]
    # Where the new text repeats a mask, its secret stays.
    repeated = sorted((after.find(each.mask), each) for each in touched if each.mask and each.mask in after)
    parts: list[str | Hidden] = []
    done = 0
    for place, each in repeated:
        if before.count(each.mask) > 1 or after.count(each.mask) > 1 or place < done:
            raise _masked("has masks that look alike, so their secrets can't be told apart")
        parts += [after[done:place], each]
        done = place + len(each.mask)
    parts.append(after[done:])
    is_dropped = len(repeated) < len(touched)
    if is_dropped and any(isinstance(part, str) and masking.shape.search(part) for part in parts):
        raise _masked("would put a mask in a secret's place")
    return _Edit(start, end, parts)


def _applied(shown: str, hidden: Sequence[Hidden], edits: Sequence[_Edit]) -> Iterator[str | Hidden]:
    done = index = 0
    for edit in (*edits, _Edit(len(shown), len(shown), ())):
        while index < len(hidden) and hidden[index].shown_end <= edit.start:
            yield from (shown[done : hidden[index].shown_start], hidden[index])
            done, index = hidden[index].shown_end, index + 1
        yield from (shown[done : edit.start], *edit.parts)
        while index < len(hidden) and hidden[index].shown_start < edit.end:
            index += 1
        done = edit.end
