"""Run one piece of work against a server until its result can be trusted, or say why it cannot."""

import logging
from collections.abc import Callable
from typing import TypeVar

from ..caller import Caller
from ..deadline import Deadline
from ..errors import LspError
from ..wire.connection import Refused, ServerGone
from .lifecycle.session import Session
from .lifecycle.supervisor import FalseStart, Supervisor
from .replies import Malformed
from .requests import Client

_log = logging.getLogger(__name__)
_Result = TypeVar("_Result")
_MAX_ROUNDS = 4
_MAX_MISREAD = 300
_SHARE_FOR_LOADING = 0.7
# A server with no known signal gets this long to report that it has begun to index.
_GRACE_SECONDS = 0.5


class _Corrected(Exception):
    """The work was done on text that the server has since been given afresh."""


def attempt(
    supervisor: Supervisor,
    caller: Caller,
    deadline: Deadline,
    first_file: str,
    work: Callable[[Client], _Result],
) -> tuple[_Result, dict[str, None]]:
    """The result, and each reason to doubt it. A server that dies is started again once."""
    try:
        return _until_settled(supervisor, caller, deadline, first_file, work)
    except ServerGone:
        supervisor.stop()
    try:
        return _until_settled(supervisor, caller, deadline, first_file, work)
    except ServerGone as gone:
        supervisor.stop()
        raise LspError("LSP_ERROR", f"The server failed again after a restart: {gone}") from None


def _until_settled(
    supervisor: Supervisor,
    caller: Caller,
    deadline: Deadline,
    first_file: str,
    work: Callable[[Client], _Result],
) -> tuple[_Result, dict[str, None]]:
    rounds, restarted = 0, False
    while True:
        rounds += 1
        session = supervisor.refresh(caller, deadline)
        client = Client(supervisor, session, caller, deadline)
        _await_ready(client, first_file)
        tasks_before = session.notifications.tasks_begun
        try:
            result = _do(work, client)
        except (_Corrected, FalseStart):
            continue
        except Refused as refusal:
            if not session.reads_closed_files or first_file in session.versions:
                fix = _report(session) or "Check that the project builds, with the same PATH"
                raise LspError("LSP_ERROR", f"{str(refusal).rstrip('.')}. {fix}.") from None
            # Older versions of a server want every file opened first.
            session.reads_closed_files = False
            continue
        except Malformed as error:
            raise LspError("LSP_ERROR", f"{session.server.name}'s answer made no sense ({error}).") from error
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            # A line can vanish between two reads of its file.
            if rounds < _MAX_ROUNDS and supervisor.disk_moved(deadline):
                continue
            _log.exception("A query failed")
            message = f"This is a fault in dsh-lsp ({error!r:.200}), which was logged. Use a text search."
            raise LspError("LSP_ERROR", message) from error
        finally:
            client.sources.release()
            client.code.syntax.cache_clear()
        unsettled = _unsettled(client, tasks_before)
        if client.documents.out_of_step and not restarted:
            restarted = True
            supervisor.stop()
        elif (
            not unsettled
            or client.documents.out_of_step
            or rounds >= _MAX_ROUNDS
            or deadline.remaining < deadline.seconds / 4
        ):
            return result, client.doubts | dict.fromkeys(
                [*filter(None, [unsettled]), *_standing_doubts(client)]
            )


def _await_ready(client: Client, first_file: str) -> None:
    session = client.session
    # Several servers load a project only when one of its files is opened.
    client.documents.identifier(first_file)
    if not session.was_ready and not session.server.tested and not session.server.ready:
        session.connection.wait(
            lambda: session.notifications.tasks_begun, client.deadline.within(_GRACE_SECONDS)
        )
    try:
        is_ready = session.connection.wait(
            lambda: session.notifications.idle, client.deadline.share(_SHARE_FOR_LOADING)
        )
    finally:
        session.sweep()
    if not is_ready:
        client.doubt(f"{session.server.name} was still loading the project{_busy_with(session)}; ask again")
    elif not session.was_ready:
        # Only now: while loading, a server may put what it reads from disk over what we sent.
        if not session.server.answers_are_final:
            _correct_misread(client)
        session.was_ready = True


def _correct_misread(client: Client) -> bool:
    """Whether there was any file to correct."""
    paths = client.supervisor.newly_misread(client.caller, client.deadline)
    try:
        for path in sorted(paths)[:_MAX_MISREAD]:
            client.documents.impose(path)
    except BaseException:
        client.supervisor.stop()  # The rest would never be corrected.
        raise
    return bool(paths)


def _do(work: Callable[[Client], _Result], client: Client) -> _Result:
    """ty is asked before we have read every file, and again in the rare case that it misreads one."""
    if not client.server.answers_are_final:
        return work(client)
    try:
        result = work(client)
    except Exception:
        if client.deadline.passed() or not _correct_misread(client):
            raise
        raise _Corrected from None
    if _correct_misread(client):
        raise _Corrected
    return result


def _busy_with(session: Session) -> str:
    titles = ", ".join(filter(None, list(session.notifications.tasks.values())[:3]))
    return f" ({titles})" if titles else ""


def _unsettled(client: Client, tasks_before: int) -> str:
    session = client.session
    if client.documents.out_of_step:
        return f"{session.server.name} named places that are not on disk, and they were left out"
    if client.documents.must_repeat:
        return "columns may be off in the first lines of files that have a byte order mark"
    if (
        session.notifications.tasks_begun > tasks_before
        and not session.server.tested
        and not session.notifications.idle
    ):
        return f"{session.server.name} was indexing{_busy_with(session)}; ask again"
    if not client.deadline.passed() and client.supervisor.disk_moved(client.deadline):
        return "files kept changing during the query; ask again"
    return ""


def _standing_doubts(client: Client) -> list[str]:
    supervisor, session = client.supervisor, client.session
    unsearched = list(client.sources.unsearched.items())
    doubts = [f"{client.shown(path)} was not searched: {reason}" for path, reason in unsearched[:3]]
    if len(unsearched) > 3:
        doubts.append(f"{len(unsearched) - 3} more files were not searched")
    if len(supervisor.misread) > _MAX_MISREAD:
        doubts.append(
            f"over {_MAX_MISREAD} files are not UTF-8 or have lone CRs, and the server may misread them"
        )
    return [*doubts, *filter(None, [_report(session), supervisor.listing.gap])]


def _report(session: Session) -> str:
    words = (session.notifications.complaint or session.notifications.last_error).split()
    return f"{session.server.name} reports: {' '.join(words):.300}" if words else ""
