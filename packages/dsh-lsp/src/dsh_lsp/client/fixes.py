"""A server's quick fixes. Only their edits are used: no command of the server's is ever run."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..answers import Diagnostic, Span, Spot
from ..wire.connection import Refused
from . import replies
from .diagnostics import reported
from .replies import CodeAction, Problem, WorkspaceEdit
from .requests import Client

_SUPPRESSES = re.compile(r"(?i)(ignore|disable|suppress)\b|.*(\bnoqa\b|: ignore\b|@ts-|#\[allow)")


class Fix(NamedTuple):
    action: CodeAction
    problem: Diagnostic


def fixes(client: Client, path: str, line: int | None) -> list[Fix]:
    """For the problems in a file, or on one line of it. To silence a problem is no fix."""
    if not client.session.offers("codeActionProvider"):
        raise client.lacks("textDocument/codeAction")
    problems = {
        problem: [original]
        for problem, original in reported(client, path).items()
        if line is None or problem.span.start.line <= line <= problem.span.end.line
    }
    found = [fix for problem, originals in problems.items() for fix in _fixes_at(client, problem, originals)]
    # rust-analyzer reports no unresolved name, but offers its import to whoever asks at the name.
    if line is not None and not found:
        found = [
            fix
            for span in _names(client, path, line)
            for fix in _fixes_at(client, _unreported(client, span), [])
        ]
    return found


def edit_of(client: Client, fix: Fix) -> WorkspaceEdit:
    action, encoding = fix.action.original, client.session.encoding
    edit = replies.action_edit(action, encoding)
    return edit if edit.steps else replies.action_edit(client.request("codeAction/resolve", action), encoding)


def _names(client: Client, path: str, line: int) -> Iterator[Span]:
    for word in re.finditer(client.language.word, client.sources.line(path, line)[:400]):
        yield Span(Spot(path, line, word.start()), Spot(path, line, word.end()))


def _unreported(client: Client, span: Span) -> Diagnostic:
    return Diagnostic(span, "h", "", source=client.code.line(span.start))


def _fixes_at(client: Client, problem: Diagnostic, originals: Sequence[Problem]) -> list[Fix]:
    start, end = (client.documents.position(spot) for spot in problem.span)
    params = {
        "textDocument": start["textDocument"],
        "range": {"start": start["position"], "end": end["position"]},
        "context": {"diagnostics": [each.original for each in originals], "only": ["quickfix"]},
    }
    try:
        actions = replies.quick_fixes(client.request("textDocument/codeAction", params))
    except Refused as refusal:
        client.doubt(f"no fixes were given for line {problem.span.start.line + 1}: {refusal}")
        return []
    return [Fix(action, problem) for action in actions if not _SUPPRESSES.match(action.title)]
