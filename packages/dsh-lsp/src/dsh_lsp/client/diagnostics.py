"""A file's diagnostics, pulled or pushed, for its text as it is now."""

import os
import shutil
from collections.abc import Sequence

from ..answers import Diagnostic
from ..errors import LspError
from ..project.text import Text
from ..wire.connection import Refused
from . import replies
from .pushed import pushed
from .replies import Problem
from .requests import Client

_TSSERVER_REQUEST = "typescript.tsserverRequest"
_SHARE_FOR_MANY = 0.6


class NotChecked(LspError):
    """The server failed to check a file."""


def diagnostics(client: Client, path: str) -> list[Diagnostic]:
    """Errors come first."""
    return diagnostics_of_each(client, [path])[path]


def diagnostics_of_each(client: Client, paths: Sequence[str]) -> dict[str, list[Diagnostic]]:
    """Files for which time runs short are left out, with a doubt."""
    found: dict[str, list[Diagnostic]] = {}
    patience = client.deadline.share(_SHARE_FOR_MANY)
    for path in paths:
        if found and patience.passed():
            client.doubt(f"time ran out after {len(found)} of {len(paths)} files; ask about fewer")
            break
        found[path] = list(reported(client, path))
    if client.server.skips_excluded_files and _pulls(client):
        skipped = [path for path, items in found.items() if not items and not _is_checked(client, path)]
        if skipped:
            files = "this file" if len(paths) == 1 else _some([client.shown(path) for path in skipped])
            client.doubt(f"{client.server.name} did not check {files}, which its configuration excludes")
    if caveat := _caveat(client):
        client.doubt(caveat)
    return found


def reported(client: Client, path: str) -> dict[Diagnostic, Problem]:
    """Each with the server's own form of it. Errors come first."""
    try:
        if client.session.offers_command(_TSSERVER_REQUEST):
            items = _from_tsserver(client, path)
        else:
            items = _pulled(client, path) if _pulls(client) else _pushed(client, path)
    except Refused as refusal:
        raise NotChecked(refusal.code, str(refusal)) from None
    last_line = len(client.sources.text(path).lines) - 1
    found = {}
    for item in items:
        # "Unexpected end of file" may lie past the last line.
        where = item.where._replace(line=max(0, min(item.where.line, last_line)))
        if span := client.documents.span(path, where):
            found[Diagnostic(span, item.severity, item.message, item.code, client.code.line(span.start))] = (
                item
            )
    return dict(sorted(found.items(), key=lambda pair: by_severity(pair[0])))


def by_severity(item: Diagnostic) -> tuple[int, Diagnostic]:
    return "ewih".index(item.severity), item


def _pulls(client: Client) -> bool:
    return client.session.offers("diagnosticProvider") or client.session.notifications.pulls_diagnostics


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _caveat(client: Client) -> str:
    server = client.server
    folders = [os.path.dirname(os.path.realpath(client.session.program)), client.caller.env.get("PATH", "")]
    if server.linter and not shutil.which(server.linter, path=os.pathsep.join(folders)):
        return f"{server.name} finds little or nothing without {server.linter}, which is not installed"
    return server.diagnostics_caveat


def _report(client: Client, path: str) -> list[Problem] | None:
    reply = client.request("textDocument/diagnostic", client.documents.identifier(path))
    return replies.diagnostic_report(reply)


def _pulled(client: Client, path: str) -> list[Problem]:
    client.documents.open(path)
    items = _report(client, path)
    if items is None:
        client.doubt(f"{client.server.name} gave no report for {client.shown(path)}")
    return items or []


def _is_checked(client: Client, path: str) -> bool:
    """Whether the server objects to a syntax error in the file, made only in the text that it is sent."""
    text = client.sources.text(path)
    client.session.open(path, Text(")\n", text.encoding))
    try:
        return bool(_report(client, path))
    finally:
        client.session.open(path, text)


def _from_tsserver(client: Client, path: str) -> list[Problem]:
    """typescript-language-server pushes an empty batch before the real one, so tsserver is asked directly."""
    file = {"file": client.documents.identifier(path)["textDocument"]["uri"]}
    items = []
    for kind in ("syntactic", "semantic", "suggestion"):
        command = {"command": _TSSERVER_REQUEST, "arguments": [f"{kind}DiagnosticsSync", file]}
        report = replies.tsserver_report(client.request("workspace/executeCommand", command))
        if report is None:
            client.doubt(f"tsserver gave no {kind} report for this file")
        items += report or []
    return items


def _pushed(client: Client, path: str) -> list[Problem]:
    items = pushed(client, path)
    # A server may announce only now that it wants to be asked instead.
    return _pulled(client, path) if client.session.notifications.pulls_diagnostics else items
