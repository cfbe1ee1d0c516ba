"""Reduce a tool's result to a digest and a kind. No I/O."""

import re
from enum import Enum
from typing import Any

from ..host.results import is_kernel_counter, is_stub, parse_object, without_hints, without_warnings


class Kind(Enum):
    CONTENT = "content"
    BRIEF = "brief"
    """A short answer, such as a count, that different things may well share."""
    ACK = "ack"
    """A short "ok"."""
    SILENT = "silent"
    """A command that succeeded without output."""
    NO_MATCH = "no match"
    FAILURE = "failure"
    UNCHANGED = "unchanged"
    """Hermes' stand-in for a result that it has already given."""


_BRIEF_CHARS = 120
_COMPARED_IN_FULL = 8_000
_EDGE_WORDS = 150
_CLOCKS_IN_A_LOG = 4

# Every branch follows one leading digit, which lets the engine skip all other text quickly.
# The look-ahead turns plain numbers away before the branches are tried.
_CLOCK = re.compile(
    r"""\d(?<![\w.]\d)(?=[\d.]*+(?:[-/:]\d|\ ?[hmµuns])|\d{9})(?:
        \d{3}[-/]\d\d[-/]\d\d[t ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?
      | (?<!:\d)\d?:\d\d:\d\d(?:[.,]\d+)?(?!\d)
      | \d*+(?:\.\d+)?+(?:[hm]\d[\d.m]*s|\ ?(?:[mµun]?s|secs?|(?:milli)?seconds?|mins?|minutes?))\b
      | (?<=1)[5-9]\d{8}(?:\d{3}|\.\d+)?\b
    )""",
    re.VERBOSE | re.ASCII,
)
# One pattern for each label: a pattern that starts with a fixed word is found far faster.
_LABELLED_NUMBERS = {
    label: re.compile(rf"""{label}(?:_[a-z]+|stamp| id)?[\\"':= ]{{1,6}}\d[\d.]*""")
    for label in ("pid", "process", "elapsed", "duration", "took", "time")
} | {" at 0x": re.compile(" at 0x[0-9a-f]{6,}")}
_LONG_FAILURE = re.compile(
    r'"(?:error": ?"|exit_code": ?-?[1-9]|success": ?false|status": ?"(?:error|failed))'
)
_VOLATILE_KEY = re.compile(
    r"_warning|_hint|loop_guard(?:_verdict)?|verification_evidence|p?pid|ts|time|(?:request|trace)_?id"
    r"|(?=(?:\w+_)?(?:timestamp|duration|elapsed|uptime|took|latency))\w+",
    re.IGNORECASE,
)
_ACK = re.compile(
    r"\b(?:ok(?:ay)?|done|succe\w+|pass(?:ed)?|true|valid|clean|complete|finished|written|saved|sent|added"
    r"|applied|accepted|closed|copied|created|deleted|formatted|moved|queued|removed|unchanged|updated)\b",
    re.IGNORECASE,
)
_NO_MATCH = re.compile(
    r"\b(?:no|0|zero) (?:\w+ ){0,2}(?:match\w*|results?|hits?|found|files|items|records|rows)\b"
    r"|\bnothing\b|\bnot? match|^\W*(?:not found|none|null)\W*$",
    re.IGNORECASE,
)
_STATUS_KEYS = frozenset({"success", "ok", "status", "query", "pattern", "exit_code", "exit_code_meaning"})


def read_result(result: object) -> tuple[int, Kind]:
    """A digest that ignores clocks, process ids and Hermes' warnings, and what sort of result it is."""
    text = without_warnings(result if isinstance(result, str) else repr(result))
    if len(text) > _COMPARED_IN_FULL:
        return _read_long_result(text)
    fields = parse_object(text)
    if is_stub(text, fields or {}):
        return 0, Kind.UNCHANGED
    if fields is None:
        return _digest(text), _kind_of_text(text, failed=text[:5].lower() == "error")
    fields = {
        key: value
        for key, value in fields.items()
        if not (_VOLATILE_KEY.fullmatch(key) or is_kernel_counter(key, value))
    }
    parts = {key: str(value) for key, value in fields.items() if value}
    digest = hash((frozenset(fields), frozenset((key, _digest(part)) for key, part in parts.items())))
    return digest, _kind_of_object(fields, parts)


def _kind_of_object(fields: dict[str, Any], parts: dict[str, str]) -> Kind:
    failed = bool(
        fields.get("error")
        or fields.get("exit_code")
        or fields.get("isError")
        or fields.get("success") is False
        or fields.get("status") in ("error", "failed")
    )
    said = [parts[key] for key, value in fields.items() if key not in _STATUS_KEYS and _has_content(value)]
    if said:
        return _kind_of_text(" ".join(part[: _BRIEF_CHARS * 2] for part in said), failed)
    if failed:
        # grep and its like exit with 1, silently, when they find nothing.
        return Kind.NO_MATCH if fields.get("exit_code") == 1 else Kind.FAILURE
    if "exit_code" in fields:
        return Kind.SILENT
    return Kind.ACK if fields and fields.keys() <= _STATUS_KEYS else Kind.NO_MATCH


def _has_content(value: object, depth: int = 2) -> bool:
    if isinstance(value, dict) and depth:
        return any(_has_content(item, depth - 1) for item in value.values())
    return bool(value)


def _kind_of_text(text: str, failed: bool) -> Kind:
    text = text.strip()
    if len(text) > _BRIEF_CHARS:
        return Kind.FAILURE if failed else Kind.CONTENT
    if text in ("", "[]", "{}") or _NO_MATCH.search(text):
        return Kind.NO_MATCH
    if failed:
        return Kind.FAILURE
    return Kind.ACK if _ACK.search(text) else Kind.BRIEF


def _digest(text: str) -> int:
    return hash(_without_clocks(text)[0])


def _read_long_result(text: str) -> tuple[int, Kind]:
    """Parsers and patterns are too slow for a long text, so only its ends are read."""
    reach = _COMPARED_IN_FULL // 4
    text = text[:-reach] + without_hints(text[-reach:])
    # The ends are measured in words, so that a duration with one more digit does not move the cut.
    head = _length_of(text[:reach].split(" ")[:_EDGE_WORDS])
    tail = len(text) - _length_of(text[-reach:].split(" ")[-_EDGE_WORDS:])
    ends, clocks = _without_clocks(f"{text[:head]} {text[tail:]}")
    middle = text[head:tail].encode(errors="replace")
    if clocks >= _CLOCKS_IN_A_LOG:
        middle = middle.translate(None, b"0123456789")
    return hash((ends, middle)), Kind.FAILURE if _LONG_FAILURE.search(ends) else Kind.CONTENT


def _length_of(words: list[str]) -> int:
    return len(" ".join(words))


def _without_clocks(text: str) -> tuple[str, int]:
    text, clocks = _CLOCK.subn("", text.lower().replace("\\n", "\n"))
    for label, pattern in _LABELLED_NUMBERS.items():
        if label in text:
            text, found = pattern.subn("", text)
            clocks += found
    return text.strip(), clocks
