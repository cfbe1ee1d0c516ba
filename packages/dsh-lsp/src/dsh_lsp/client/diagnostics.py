"""A file's diagnostics, pulled or pushed, for its text as it is now."""

import os
import shutil
import time

from ..answers import Diagnostic, Diagnostics
from ..project.text import Text
from ..wire.framing import Json
from . import replies as translate
from .requests import View

_SEVERITIES = {1: "e", 2: "w", 3: "i", 4: "h"}
_TSSERVER_REQUEST = "typescript.tsserverRequest"
_TSSERVER_SEVERITIES = {"error": 1, "warning": 2, "message": 3, "suggestion": 4}
# Only for pushes without a version: nothing else tells that a server has no second batch to send.
_QUIET_SECONDS = 0.5


def diagnostics(view: View, path: str) -> Diagnostics:
    session = view.session
    commands = (session.capabilities.get("executeCommandProvider") or {}).get("commands", ())
    if _TSSERVER_REQUEST in commands:
        items = _from_tsserver(view, path)
    elif session.offers("diagnosticProvider") or session.signals.pulls_diagnostics:
        items = _pulled(view, path)
    else:
        items = _pushed(view, path)
    if caveat := _caveat(view):
        view.doubt(caveat)
    last_line = len(view.sources.text(path).lines) - 1
    found = set()
    for item in items:
        where = translate.to_range(item["range"])
        # "Unexpected end of file" may lie past the last line.
        if span := view.span(path, where._replace(line=max(0, min(where.line, last_line)))):
            message = item["message"]["value"] if isinstance(item["message"], dict) else item["message"]
            found.add(Diagnostic(span, _SEVERITIES.get(item.get("severity"), "e"), message))
    return Diagnostics(sorted(found, key=lambda each: ("ewih".index(each.severity), each)))


def _caveat(view: View) -> str:
    server = view.session.server
    folders = [os.path.dirname(os.path.realpath(view.session.program)), view.caller.env.get("PATH", "")]
    if server.linter and not shutil.which(server.linter, path=os.pathsep.join(folders)):
        return f"{server.name} finds little or nothing without {server.linter}, which is not installed"
    return server.diagnostics_caveat


def _pulled(view: View, path: str) -> list[Json]:
    view.open(path)
    report = view.ask("textDocument/diagnostic", view.document(path))
    if not isinstance(report, dict) or not isinstance(report.get("items"), list):
        view.doubt(f"{view.session.server.name} gave no report for this file")
        return []
    if not report["items"] and view.session.server.skips_excluded_files and not _is_checked(view, path):
        view.doubt(f"{view.session.server.name} did not check this file, which its configuration excludes")
    return list(report["items"])


def _is_checked(view: View, path: str) -> bool:
    """Whether the server objects to a syntax error in the file, made only in the text that it is sent."""
    text = view.sources.text(path)
    view.session.open(path, Text(text.original + "\n)\n", text.encoding))
    try:
        return bool(view.ask("textDocument/diagnostic", view.document(path))["items"])
    finally:
        view.session.open(path, text)


def _from_tsserver(view: View, path: str) -> list[Json]:
    """typescript-language-server pushes an empty batch before the real one, so tsserver is asked directly."""

    def position(place: Json) -> Json:
        return {"line": place["line"] - 1, "character": place["offset"] - 1}

    file = {"file": view.document(path)["textDocument"]["uri"]}
    items = []
    for kind in ("syntactic", "semantic", "suggestion"):
        command = {"command": _TSSERVER_REQUEST, "arguments": [f"{kind}DiagnosticsSync", file]}
        reply = view.ask("workspace/executeCommand", command) or {}
        if "body" not in reply:
            view.doubt(f"tsserver gave no {kind} report for this file")
        items += [
            {
                "range": {"start": position(each["start"]), "end": position(each["end"])},
                "severity": _TSSERVER_SEVERITIES.get(each["category"]),
                "message": each["text"],
            }
            for each in reply.get("body", ())
        ]
    return items


def _pushed(view: View, path: str) -> list[Json]:
    """Opening the file afresh makes the server check it again, against the other files as they are now."""
    session, signals = view.session, view.session.signals
    patience = view.deadline.share(0.9)
    view.supervisor.watch(path)
    if path in session.versions:
        session.close(path)
        # Servers clear a closed file's diagnostics. That empty batch must pass before we listen.
        session.responds(patience)
    signals.awaited_path, signals.published = path, None
    version = session.open(path, view.sources.text(path))

    def is_current() -> bool:
        published = signals.published
        if not published or published.version is not None:
            return bool(published and published.version == version)
        return signals.idle and time.monotonic() - published.at > _QUIET_SECONDS

    try:
        # A server may announce only now that it wants to be asked instead.
        answered = session.connection.wait(lambda: signals.pulls_diagnostics or is_current(), patience)
        if signals.pulls_diagnostics:
            return _pulled(view, path)
        if answered and signals.published:
            return list(signals.published.diagnostics)
    finally:
        signals.awaited_path, signals.published = "", None
    view.doubt(f"{session.server.name} sent no diagnostics in time, so the file may still have errors")
    return []
