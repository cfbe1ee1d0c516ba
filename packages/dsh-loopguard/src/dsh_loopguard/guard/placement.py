"""Put a reminder into a result where the model will see it and Hermes' verdict stays. No I/O."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ..host.results import JUDGED_CHARS, KEPT_WHEN_CUT, NEVER_CUT, hermes_sees_failure, parse_object

KEY = "loop_guard"
MARK = f"[{KEY}]"

_SEPARATOR = re.compile(r"\s*[:,]?\s*")


def with_reminder(tool: str, result: str, reminder: str) -> str:
    fields = parse_object(result)
    if fields is not None and KEY in fields:
        return json.dumps(fields | {KEY: reminder}, ensure_ascii=False)
    failed = hermes_sees_failure(tool, result, fields)
    places = _in_text(result, reminder) if fields is None else _in_object(result, fields, reminder)
    return next((text for text in places if hermes_sees_failure(tool, text, fields) == failed), result)


def _in_text(result: str, reminder: str) -> Iterator[str]:
    note = f"{MARK} {reminder}"
    if len(result) <= NEVER_CUT:
        yield f"{result}\n\n{note}"
    yield f"{note}\n\n{result}"
    line_end = result.find("\n", JUDGED_CHARS, KEPT_WHEN_CUT - len(note) - 4)
    cut = max(line_end, JUDGED_CHARS)
    yield f"{result[:cut]}\n\n{note}\n\n{result[cut:]}"


def _in_object(result: str, fields: dict[str, Any], reminder: str) -> Iterator[str]:
    """The key is spliced in, so that every other byte stays as the tool wrote it."""
    member = f'"{KEY}": {json.dumps(reminder, ensure_ascii=False)}'
    start, end = result.index("{") + 1, result.rindex("}")
    if len(result) <= NEVER_CUT or not fields:
        yield f"{result[:end]}{', ' if fields else ''}{member}{result[end:]}"
    yield f"{result[:start]}{member}, {result[start:]}"
    for position in _member_ends(result, start, KEPT_WHEN_CUT - len(member) - 2):
        yield f"{result[:position]}, {member}{result[position:]}"
    # Only a word deep in one long value marks this as a failure, and our key pushes it out of sight.
    yield f'{result[:start]}"{KEY}_verdict": "failed", {member}, {result[start:]}'


def _member_ends(text: str, position: int, limit: int) -> Iterator[int]:
    decoder = json.JSONDecoder()
    while True:
        for _key_then_value in range(2):
            separator = _SEPARATOR.match(text, position)
            _, position = decoder.raw_decode(text, separator.end() if separator else position)
        if position > limit or text[position:].lstrip().startswith("}"):
            return
        yield position
