"""Diagnostics from a server that cannot be asked for them, and never says that it has sent the last."""

import time

from ..deadline import Deadline
from ..project.text import Text
from . import replies
from .replies import Problem
from .requests import Client

# Nothing else tells that a server has no further batch to send.
_QUIET_SECONDS = 0.5
_QUIET_SECONDS_BETWEEN_PARTS = 1.0
_SILENCE_SECONDS = 1.0


def pushed(client: Client, path: str) -> list[Problem]:
    """Opening the file afresh makes the server check it again, against the other files as they are now."""
    session, notifications = client.session, client.session.notifications
    patience, text = client.deadline.share(0.9), client.sources.text(path)
    client.supervisor.watch(path)
    if path in session.versions:
        session.close(path)
        # Servers clear a closed file's diagnostics. That empty batch must pass before we listen.
        session.responds(patience)
    notifications.awaited_path, notifications.published = path, None
    try:
        version = session.open(path, text)
        if _may_keep_silent(client) and not session.connection.wait(
            lambda: notifications.published or notifications.pulls_diagnostics,
            patience.within(_SILENCE_SECONDS),
        ):
            version = _provoke(client, path, text, patience)
        answered = session.connection.wait(
            lambda: notifications.pulls_diagnostics or _is_final(client, version), patience
        )
        if answered:
            return replies.problems(notifications.published.diagnostics) if notifications.published else []
    finally:
        notifications.awaited_path, notifications.published = "", None
    client.doubt(f"{session.server.name} sent no diagnostics in time, so the file may still have errors")
    return []


def _may_keep_silent(client: Client) -> bool:
    server = client.server
    return not server.tested if server.pushes_only_news is None else server.pushes_only_news


def _provoke(client: Client, path: str, text: Text, patience: Deadline) -> int:
    """A server that says nothing of a clean file must still take back a syntax error that it was sent."""
    session, notifications = client.session, client.session.notifications
    session.open(path, Text(")\n", text.encoding))
    try:
        session.connection.wait(
            lambda: notifications.published and notifications.published.diagnostics, patience.share(0.3)
        )
        session.responds(patience.share(0.3))
    finally:
        notifications.published = None
        version = session.open(path, text)
    return version


def _is_final(client: Client, version: int) -> bool:
    notifications = client.session.notifications
    published = notifications.published
    if not published or published.version not in (None, version):
        return False
    in_parts = client.server.pushes_in_parts or not client.server.tested
    if published.version and not in_parts:
        return True
    quiet = _QUIET_SECONDS_BETWEEN_PARTS if in_parts else _QUIET_SECONDS
    return notifications.idle and time.monotonic() - published.at > quiet
