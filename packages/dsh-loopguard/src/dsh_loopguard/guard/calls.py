"""Reduce a finished tool call to the digests that the rules compare. No I/O."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .edits import Edit, Effect, edits_of, effect_of, script_of, version_read
from .results import Kind, read_result


@dataclass(frozen=True, slots=True)
class Call:
    tool: str
    exact: int
    """The tool and its arguments, whatever the order of their keys."""
    gist: int
    """The same, without whitespace and incidental arguments."""
    shape: int
    """The gist without its counters."""
    subject: int
    """The paths, addresses and search terms in a command. For other calls, the gist."""
    result: int
    kind: Kind
    batch: int
    """Shared by the calls of one model response, which could not see each other's results."""
    effect: Effect
    edits: tuple[Edit, ...]
    waits: bool
    progress: bool
    """It made a new change, or it repeated an earlier call and got a new answer."""


_INCIDENTAL = re.compile(
    r"\w*timeout\w*|description|explanation|reason|comment|(?:request|trace)_?id|nonce|attempt|retry|retries",
    re.IGNORECASE,
)
_TIMEOUT_OPTION = re.compile(r"(?:--(?:connect-)?timeout|--max-time|timeout)[= ]\d+[sm]?")
_BLANKS = re.compile(r"\\[nrt]| ")
_COUNTER = re.compile(r"\d(?<![\w/.]\d)(?<!\w-\d)\d*+(?![\w/]|\.[A-Za-z])")
_SLEEP = re.compile(r"sleep[ (]\d")
_SEARCH_TERM = re.compile(
    r"(?:grep|rg|ag|ack|-i?name|-i?path|which|locate)(?: +-\S+)* +('[^']*'|\"[^\"]*\"|\S+)"
)
_SEPARATORS = str.maketrans("\"'(),;=<>|\\", " " * 11)
_SCANNED_CHARS = 2_000
_ENCODER = json.JSONEncoder(sort_keys=True, ensure_ascii=False, default=repr)


def describe(
    tool: str, args: Mapping[str, object], result: object, batch: int, earlier: Sequence[Call]
) -> Call:
    text, script = _canonical(args), script_of(args)
    exact = gist = shape = subject = hash((tool, text))
    digest, kind = read_result(result)
    effect = effect_of(tool, args, failed=kind is Kind.FAILURE)
    # In an edit, a space or a digit can be the whole point.
    if effect is not Effect.EDIT and len(text) <= _SCANNED_CHARS:
        essential = {key: value for key, value in args.items() if not _INCIDENTAL.fullmatch(str(key))}
        if effect is Effect.NONE and 0 < len(essential) < len(args):
            text = _canonical(essential)
        text = _TIMEOUT_OPTION.sub("", text)
        gist = hash((tool, _BLANKS.sub("", text)))
        shape = hash((tool, _BLANKS.sub("", _COUNTER.sub("", text))))
        subject = _subject_of(script) or gist
    previous = [call for call in earlier if call.gist == gist]
    if kind is Kind.UNCHANGED:
        digest, kind = (previous[-1].result if previous else gist), Kind.CONTENT
    progress = all(call.result != digest for call in previous) if previous else effect is not Effect.NONE
    edits = version_read(tool, args, result) if effect is Effect.NONE else edits_of(args)
    waits = args.get("action") in ("poll", "wait") or bool(_SLEEP.search(script))
    return Call(
        sys.intern(tool), exact, gist, shape, subject, digest, kind, batch, effect, edits, waits, progress
    )


def _canonical(args: Mapping[str, object]) -> str:
    try:
        return _ENCODER.encode(args)
    except (TypeError, ValueError):  # Keys that JSON cannot sort, or a value that holds itself.
        return repr(sorted(args.items(), key=repr))


def _subject_of(script: str) -> int | None:
    paths = [word for word in script.translate(_SEPARATORS).split() if "/" in word or "." in word]
    terms = [term.strip("'\"") for term in _SEARCH_TERM.findall(script)]
    return hash(frozenset(paths + terms)) if paths or terms else None
