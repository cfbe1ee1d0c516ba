"""An answer as one compact JSON object, paged to a size that Hermes passes whole. No I/O."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence

from ._common import errors
from .actions.query import Query
from .answers import (
    DEFAULT_LIMIT,
    Answer,
    Diagnostic,
    Diagnostics,
    Fixes,
    FolderMap,
    Hover,
    Inventory,
    Outline,
    Place,
    Places,
    Renaming,
    ServerStatus,
    Spot,
)
from .project.paths import shown

# Hermes cuts a result at 39,321 characters for the smallest context that it accepts.
MAX_CHARACTERS = 32_000
_SOURCE_WIDTH = 100
_MAX_MESSAGE = 2_000
_MAX_HOVER = 5_000
_MAX_NEW_DIAGNOSTICS = 30
_MAX_BODY = 20_000
_MAX_RECEIVERS = 6
_MAX_TEST_FILES = 60

Redact = Callable[[str], str]
Result = dict[str, object]


def to_json(result: Result) -> str:
    text = errors.to_json(result)
    if "error" not in result:
        # Hermes takes a result with "error" or "failed" near its start for a failure, so a symbol of
        # that name is written with an escape. It reads the same.
        text = re.sub(
            r'(?i)(?<=[^\\]")[ef](?=(?:rror|ailed)")', lambda letter: f"\\u{ord(letter[0]):04x}", text
        )
    return text


def fitted(answer: Answer, query: Query, redact: Redact) -> str:
    """The longest page that fits. An applied rename can have no next page, so it shows all that it can."""
    body = answer.body
    is_final = isinstance(body, Places) and body.renaming and body.renaming.applied
    is_whole_file = isinstance(body, Outline) or (isinstance(body, Diagnostics) and not body.root)
    limit = min(query.limit or (1000 if is_final or is_whole_file else DEFAULT_LIMIT), 1000)
    if isinstance(body, FolderMap):
        limit = query.limit or len(body.files) or 1
    elif isinstance(body, Places) and not (is_final or query.limit):
        limit = body.page_length(query.offset)
    while len(text := to_json(page(answer, query, limit, redact))) > MAX_CHARACTERS and limit > 1:
        limit = max(1, min(limit - 1, int(limit * 0.9 * MAX_CHARACTERS / len(text))))
    return text


def page(answer: Answer, query: Query, limit: int, redact: Redact = str) -> Result:
    body, window = answer.body, slice(query.offset, query.offset + limit)
    result: Result = {"incomplete": redact("; ".join(answer.doubts))[:_MAX_MESSAGE]} if answer.doubts else {}
    if answer.recovered:
        result["recovered"] = " ".join(answer.recovered)[:_MAX_MESSAGE]
    match body:
        case Places():
            result |= _places(body, window, redact)
        case Hover():
            result["text"] = _shortened(redact(body.text), _MAX_HOVER)
        case Outline():
            result["symbols"] = [_symbol(each) for each in body.symbols[window]]
            result |= _paging(len(body.symbols), window, query)
        case FolderMap():
            result |= _map(body, window, redact) | _paging(len(body.files), window, query)
        case Diagnostics():
            result |= {"root": body.root} if body.root else {}
            result["diagnostics"] = [_diagnostic(each, body.root, redact) for each in body.items[window]]
            result |= _paging(len(body.items), window, query)
        case Fixes():
            numbered = list(enumerate(body.items, 1))[window]
            result["fixes"] = [_fix(number, *each, redact) for number, each in numbered]
            result |= _paging(len(body.items), window, query)
        case Inventory():
            result["servers"] = [_server(each) for each in body.servers[window]]
            result |= _paging(len(body.servers), window, query)
    return result


def _paging(total: int, window: slice, query: Query) -> Result:
    if window.stop < total:
        return {"total": total, "next_offset": window.stop}
    return {"total": total} if query.limit or query.offset else {}


def _places(body: Places, window: slice, redact: Redact) -> Result:
    result: Result = {"root": body.root}
    if renaming := body.renaming:
        result |= _edit(renaming, body.root, min(window.stop - window.start, _MAX_NEW_DIAGNOSTICS), redact)
        if renaming.applied:
            window = slice(0, window.stop - window.start)
    found = body.found[window]
    result |= {"total": len(body.found), "files": _by_file(found, body.root, redact, in_order=True)}
    if len(found) < len(body.found) and not window.start:
        result |= _test_files(body.found, body.root)
    if body.unconfirmed:
        result["unconfirmed_total"] = len(body.unconfirmed)
        if body.unchecked:
            result["unchecked"] = body.unchecked
        result["unconfirmed_summary"] = summary(body.unconfirmed, redact)
        result["unconfirmed"] = _by_file(body.unconfirmed[window], body.root, redact, in_order=False)
    if window.stop < max(len(body.found), len(body.unconfirmed)):
        if renaming and renaming.applied:
            result["cut"] = (
                f"Each list stops after {window.stop}. A text search for the old name finds the rest."
            )
        else:
            result["next_offset"] = window.stop
    return result


def _test_files(places: Sequence[Place], root: str) -> Result:
    """For callers that do not fit on one page."""
    paths = list(dict.fromkeys(shown(each.spot.path, root) for each in places if each.is_test))
    rest: Result = {"test_files_total": len(paths)} if len(paths) > _MAX_TEST_FILES else {}
    return {"test_files": paths[:_MAX_TEST_FILES], **rest} if paths else {}


def summary(places: Sequence[Place], redact: Redact = str) -> list[Result]:
    """For each reason, its likeliest receivers and its commonest ones."""
    reasons: dict[str, Counter[str]] = {}
    for (why, receiver), count in Counter((each.why, each.receiver) for each in places).items():
        reasons.setdefault(why, Counter())[receiver] = count
    rows: list[Result] = []
    for why, counts in reasons.items():
        rows.append({"why": why, "count": counts.total()})
        del counts[""]
        commonest = [name for name, _ in counts.most_common(_MAX_RECEIVERS // 2)]
        likeliest = [name for name in counts if name not in commonest][: _MAX_RECEIVERS // 2]
        if listed := {redact(name): n for name, n in counts.items() if name in commonest + likeliest}:
            rows[-1]["receivers"] = listed
    return rows


def _map(body: FolderMap, window: slice, redact: Redact) -> Result:
    files: list[Result] = []
    others: dict[str, list[str]] = {}
    for file in body.files[window]:
        name = shown(file.path, body.root)
        if file.signatures:
            at = [{"l": each.spot.line + 1, "s": signature(each, redact)} for each in file.signatures]
            files.append({"f": name, "at": at, **({"more": file.more} if file.more else {})})
        else:
            others.setdefault(os.path.dirname(name) or ".", []).append(os.path.basename(name))
    return {"root": body.root, "files": files, **({"other_files": others} if others else {})}


def signature(place: Place, redact: Redact = str) -> str:
    text = redact(place.source)
    return text if len(text) <= _SOURCE_WIDTH else text[:_SOURCE_WIDTH] + "…"


def _edit(edit: Renaming, root: str, most: int, redact: Redact) -> Result:
    optional: Result = {
        "change": redact(edit.title),
        "warning": redact(edit.warning),
        "inferred": redact(edit.inferred),
        "unjudged": redact(edit.unjudged)[:_MAX_MESSAGE],
        "moved": [{"f": shown(old, root), "to": shown(new, root)} for old, new in edit.moves],
        "created": [shown(path, root) for path in edit.created],
        "deleted": [shown(path, root) for path in edit.deleted],
    }
    result = {"applied": edit.applied, **{key: value for key, value in optional.items() if value}}
    if (problems := edit.new_diagnostics) is not None:
        result["new_diagnostics"] = [_diagnostic(each, root, redact) for each in problems[:most]]
        if len(problems) > most:
            result["new_diagnostics_total"] = len(problems)
    return result


def _by_file(places: Sequence[Place], root: str, redact: Redact, *, in_order: bool) -> list[Result]:
    """`in_order` sorts each file's places by line. Otherwise they keep their rank."""
    files: dict[str, list[Place]] = {}
    for place in places:
        files.setdefault(place.spot.path, []).append(place)
    for group in files.values() if in_order else ():
        group.sort(key=lambda place: place.spot)
    return [
        {"f": shown(path, root), "at": [_place(each, redact) for each in group]}
        for path, group in files.items()
    ]


def _range(start: Spot, end: Spot | None) -> Result:
    return {"l": start.line + 1, "c": start.col + 1} | (
        {"el": end.line + 1, "ec": end.col + 1} if end else {}
    )


def _place(place: Place, redact: Redact) -> Result:
    labels = {
        "n": place.name,
        "k": place.kind,
        "in": _shortened(place.owner, _SOURCE_WIDTH),
        "why": place.why,
        "depth": place.depth > 1 and place.depth,
        "test": place.is_test,
    }
    text = _body(*place.body, redact) if place.body else {"s": excerpt(place, redact)}
    return {**_range(place.spot, place.end), **{key: each for key, each in labels.items() if each}, **text}


def _body(first: int, source: str, redact: Redact) -> Result:
    text, lines = redact(source), [first + 1, first + 1 + source.count("\n")]
    if len(text) <= _MAX_BODY:
        return {"lines": lines, "body": text}
    kept = text[:_MAX_BODY].rpartition("\n")[0] or text[:_MAX_BODY]
    rest = lines[0] + kept.count("\n") + ("\n" in kept)
    return {"lines": lines, "body": kept, "cut": f"Read the rest from line {rest}, or ask for one member."}


def excerpt(place: Place, redact: Redact = str) -> str:
    """The line, or the part of a long one around the place. Redaction comes first: it needs secrets whole."""
    start = max(0, place.spot.col - 2_000)
    nearby = place.source[start : place.spot.col + 2_000]
    line = redact(nearby).strip()
    if len(line) <= _SOURCE_WIDTH:
        return line
    col = min(len(line), len(redact(nearby[: place.spot.col - start]).lstrip()))
    left = max(0, min(col - _SOURCE_WIDTH // 3, len(line) - _SOURCE_WIDTH))
    right = left + _SOURCE_WIDTH
    return ("…" if left else "") + line[left:right] + ("…" if right < len(line) else "")


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)"


def _symbol(place: Place) -> Result:
    return {"n": _shortened(place.name, 300), "k": place.kind, **_range(place.spot, place.end)}


def _diagnostic(item: Diagnostic, root: str, redact: Redact) -> Result:
    """With a root, it names its file."""
    return {
        **({"f": shown(item.span.start.path, root)} if root else {}),
        **_range(*item.span),
        "sev": item.severity,
        **({"code": item.code} if item.code else {}),
        "msg": _shortened(redact(item.message), _MAX_MESSAGE),
        "s": excerpt(Place(item.span.start, item.source), redact),
    }


def _fix(number: int, title: str, problem: Diagnostic, redact: Redact) -> Result:
    reason = {"msg": _shortened(redact(problem.message), 200)} if problem.message else {}
    return {
        "choice": number,
        "fix": _shortened(redact(title), 200),
        **_range(problem.span.start, None),
        **reason,
    }


def _server(status: ServerStatus) -> Result:
    return {
        "name": status.name,
        "extensions": list(status.extensions),
        "status": status.state,
        "running": list(status.running),
        "install": status.install,
    }
