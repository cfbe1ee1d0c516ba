"""Reduce a finished tool call to the digests that the rules compare. No I/O."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from .edits import Edit, Effect, edits_of, effect_of, script_of, version_read
from .lines import Shown, body_of, last_error
from .results import Kind, read_result


class Gain(Enum):
    """What a call brought."""

    NEW = auto()
    QUIET_CHANGE = auto()
    """It may have changed something, and had nothing new to say."""
    SILENCE = auto()
    NOTHING = auto()
    """An empty search, or only what had been shown before."""


@dataclass(frozen=True, slots=True)
class Call:
    tool: str
    exact: int
    """The tool and its arguments, whatever the order of their keys."""
    gist: int
    """The same, without whitespace and incidental arguments."""
    shape: int
    """The gist without its counters."""
    stem: int
    """The tool and its arguments without any digit, even one in a word or a path."""
    subject: int
    """The paths, addresses and search terms in a command. For other calls, the gist."""
    result: int
    kind: Kind
    batch: int
    """Shared by the calls of one model response, which could not see each other's results."""
    effect: Effect
    edits: tuple[Edit, ...]
    waits: bool
    watches: bool
    """It looks at the state of something that runs by itself."""
    error: int | None
    """The last line of its result that names an error."""
    repeats_result: bool
    """An earlier response has had this answer, for a call that it could be expected from."""
    gain: Gain
    progress: bool
    """It made a new change, or it repeated an earlier call and got a new answer."""


_INCIDENTAL = re.compile(
    r"(?=\w*timeout)\w+|description|explanation|reason|comment|(?:request|trace)_?id|nonce|attempt"
    r"|retry|retries",
    re.IGNORECASE,
)
_TIMEOUT_OPTION = re.compile(r"(?:--(?:connect-)?timeout|--max-time|timeout)[= ]\d+[sm]?")
_COMMIT_MESSAGE = re.compile(r"""(?<=commit)((?: -[-\w]+){0,12}? -\w*m) ?(?:'[^']*'|\\".*?\\"|[\w-]+)""")
_BLANKS = re.compile(r"\\[nrt]| ")
_COUNTER = re.compile(r"\d(?<![\w/.]\d)(?<!\w-\d)\d*+(?![\w/]|\.[A-Za-z])")
_SLEEP = re.compile(r"sleep[ (]\d")
_STATUS_CALL = re.compile(r"status|health|\b(?:tail|logs?|ps|pgrep|jobs|watch|squeue)\b")
_STATUS_ANSWER = re.compile(
    r"\d ?%|running|pending|queued|waiting|progress|\A\W*\d+\W*\S*\s*\Z", re.IGNORECASE
)
_BUILD = re.compile(r"\b(?:mvnw?|gradlew?|javac|sbt|ant|bazel|make|cargo|dotnet|tsc|go (?:build|vet))\s")
_TROUBLE = re.compile(r"error|fail|exception", re.IGNORECASE)
_BANNER_CHARS = 600
_SEARCH_TERM = re.compile(
    r"(?:grep|\brg|\bag|\back|-i?name|-i?path|which|locate)(?: +-\S+)* +('[^']*'|\"[^\"]*\"|\S+)"
)
_SEPARATORS = str.maketrans("\"'(),;=<>|\\", " " * 11)
_SCANNED_CHARS = 2_000
_ENCODER = json.JSONEncoder(sort_keys=True, ensure_ascii=False, default=repr)


def as_asked(tool: str, args: Mapping[str, object]) -> int:
    """The same before and after Hermes turns an argument such as "30" or "true" into its type."""
    typed = {
        key: str(value).lower() if isinstance(value, int | float) else value for key, value in args.items()
    }
    return hash((tool, _canonical(typed)))


def describe(
    tool: str, args: Mapping[str, object], result: object, batch: int, earlier: Sequence[Call], shown: Shown
) -> Call:
    """The result's lines are added to `shown`."""
    text, script, body = _canonical(args), script_of(args), body_of(result)
    exact = gist = shape = stem = subject = hash((tool, text))
    digest, kind = read_result(result)
    effect = effect_of(tool, args, failed=kind is Kind.FAILURE or (kind is Kind.NO_MATCH and bool(script)))
    if len(text) <= _SCANNED_CHARS:
        stem = hash((tool, text.encode(errors="replace").translate(None, b"0123456789")))
        if effect is not Effect.EDIT:  # In an edit, a space or a digit can be the whole point.
            text = _essence(args, text, effect)
            gist = hash((tool, _BLANKS.sub("", text)))
            shape = hash((tool, _BLANKS.sub("", _COUNTER.sub("", text))))
            subject = _subject_of(script) or gist
    previous = [call for call in earlier if call.gist == gist]
    if kind is Kind.UNCHANGED:
        digest, kind = (previous[-1].result if previous else gist), Kind.CONTENT
    elif kind in (Kind.CONTENT, Kind.BRIEF) and _is_only_a_banner(script, body):
        kind = Kind.ACK
    progress = all(call.result != digest for call in previous) if previous else effect is not Effect.NONE
    twins = [call for call in earlier if call.result == digest and call.batch != batch]
    repeats_result = _repeats_result(kind, gist, subject, twins)
    # Edits of line 1, line 2 and so on are real work if anything else happens between them.
    alike = earlier[-1:] if effect is Effect.EDIT else twins
    renumbered = any((call.stem, call.result) == (stem, digest) for call in alike)
    known = shown.add(body) and not progress
    if repeats_result and not progress:
        gain = Gain.NOTHING
    else:
        gain = _gain(kind, effect, script, known=known, renumbered=renumbered)
    return Call(
        tool=sys.intern(tool),
        exact=exact,
        gist=gist,
        shape=shape,
        stem=stem,
        subject=subject,
        result=digest,
        kind=kind,
        batch=batch,
        effect=effect,
        edits=version_read(tool, args, result) if effect is Effect.NONE else edits_of(args),
        waits=args.get("action") in ("poll", "wait") or tool == "remote_job" or bool(_SLEEP.search(script)),
        watches=bool(previous and (_STATUS_CALL.search(script or tool) or _STATUS_ANSWER.search(body[:200]))),
        error=last_error(body) if script or effect is Effect.EDIT else None,
        repeats_result=repeats_result,
        gain=gain,
        progress=progress,
    )


def _essence(args: Mapping[str, object], text: str, effect: Effect) -> str:
    essential = {key: value for key, value in args.items() if not _INCIDENTAL.fullmatch(str(key))}
    if effect is Effect.NONE and 0 < len(essential) < len(args):
        text = _canonical(essential)
    text = _TIMEOUT_OPTION.sub("", text)
    return _COMMIT_MESSAGE.sub(r"\1", text) if "commit" in text else text


def _is_only_a_banner(script: str, body: str) -> bool:
    """What a quiet build prints when it succeeds means "ok", whichever module it built."""
    if not script or len(body) > _BANNER_CHARS:
        return False
    only_the_jvm = body.startswith("Picked up ") and "\n" not in body.strip()
    return only_the_jvm or bool(_BUILD.search(script) and not _TROUBLE.search(body))


def _repeats_result(kind: Kind, gist: int, subject: int, twins: Sequence[Call]) -> bool:
    """The shorter an answer, the more alike two calls must be for it to count as the same."""
    if kind in (Kind.CONTENT, Kind.FAILURE):
        return bool(twins)
    if kind in (Kind.BRIEF, Kind.SILENT):
        return any(twin.subject == subject for twin in twins)
    return any(twin.gist == gist for twin in twins)


def _gain(kind: Kind, effect: Effect, script: str, *, known: bool, renumbered: bool) -> Gain:
    """`renumbered`: a call that differed only in its digits had the same result."""
    if effect is not Effect.NONE or kind is Kind.ACK:
        quiet = renumbered or (kind is Kind.SILENT and effect is Effect.CHANGE)
        return Gain.QUIET_CHANGE if script and quiet else Gain.NEW
    if kind is Kind.NO_MATCH or known or (kind is Kind.SILENT and _SEARCH_TERM.search(script[:500])):
        return Gain.NOTHING
    return Gain.SILENCE if kind is Kind.SILENT or renumbered else Gain.NEW


def _canonical(args: Mapping[str, object]) -> str:
    try:
        return _ENCODER.encode(args)
    except (TypeError, ValueError):  # Keys that JSON cannot sort, or a value that holds itself.
        return repr(sorted(args.items(), key=repr))


def _subject_of(script: str) -> int | None:
    paths = [word for word in script.translate(_SEPARATORS).split() if "/" in word or "." in word]
    terms = [term.strip("'\"") for term in _SEARCH_TERM.findall(script)]
    return hash(frozenset(paths + terms)) if paths or terms else None
