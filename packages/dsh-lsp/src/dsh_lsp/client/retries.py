"""Run one piece of work against a server until its result can be trusted, or say why it cannot."""

from collections.abc import Callable
from typing import TypeVar

from ..caller import Caller
from ..deadline import Deadline
from ..errors import LspError
from ..wire.connection import Refused, ServerGone
from .requests import View
from .session import Session
from .supervisor import Supervisor

_Result = TypeVar("_Result")
_MAX_ROUNDS = 4
_MAX_MISREAD = 300
_SHARE_FOR_LOADING = 0.7
# A server with no known signal gets this long to report that it has begun to index.
_GRACE_SECONDS = 0.5


def attempt(
    supervisor: Supervisor,
    caller: Caller,
    deadline: Deadline,
    first_file: str,
    work: Callable[[View], _Result],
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
    work: Callable[[View], _Result],
) -> tuple[_Result, dict[str, None]]:
    rounds, restarted = 0, False
    while True:
        rounds += 1
        session = supervisor.refresh(caller, deadline)
        view = View(supervisor, session, caller, deadline)
        _await_ready(view, first_file)
        tasks_before = session.signals.tasks_begun
        try:
            result = work(view)
        except Refused as refusal:
            if not session.reads_closed_files or first_file in session.versions:
                cure = _report(session) or "Check that the project builds, with the same PATH"
                raise LspError("LSP_ERROR", f"{str(refusal).rstrip('.')}. {cure}.") from None
            # Older versions of a server want every file opened first.
            session.reads_closed_files = False
            continue
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            if rounds < _MAX_ROUNDS and supervisor.disk_moved(deadline):
                continue
            raise LspError(
                "LSP_ERROR", f"{session.server.name}'s answer made no sense ({error!r})."
            ) from error
        unsettled = _unsettled(view, tasks_before)
        if view.out_of_step and not restarted:
            restarted = True
            supervisor.stop()
        elif (
            not unsettled
            or view.out_of_step
            or rounds >= _MAX_ROUNDS
            or deadline.remaining < deadline.seconds / 4
        ):
            return result, view.doubts | dict.fromkeys([*filter(None, [unsettled]), *_standing_doubts(view)])


def _await_ready(view: View, first_file: str) -> None:
    session = view.session
    # Several servers load a project only when one of its files is opened.
    view.document(first_file)
    if not session.was_ready and not session.server.tested and not session.server.ready:
        session.connection.wait(lambda: session.signals.tasks_begun, view.deadline.within(_GRACE_SECONDS))
    try:
        is_ready = session.connection.wait(
            lambda: session.signals.idle, view.deadline.share(_SHARE_FOR_LOADING)
        )
    finally:
        session.sweep()
    if not is_ready:
        view.doubt(f"{session.server.name} was still loading the project{_busy_with(session)}; ask again")
    elif not session.was_ready:
        # Only now: while loading, a server may put what it reads from disk over what we sent.
        for path in sorted(view.supervisor.misread)[:_MAX_MISREAD]:
            view.impose(path)
        session.was_ready = True


def _busy_with(session: Session) -> str:
    titles = ", ".join(filter(None, list(session.signals.tasks.values())[:3]))
    return f" ({titles})" if titles else ""


def _unsettled(view: View, tasks_before: int) -> str:
    session = view.session
    if view.out_of_step:
        return f"{session.server.name} named places that are not on disk, and they were left out"
    if view.must_repeat:
        return "columns may be off in the first lines of files that have a byte order mark"
    if session.signals.tasks_begun > tasks_before and not session.server.tested and not session.signals.idle:
        return f"{session.server.name} was indexing{_busy_with(session)}; ask again"
    if not view.deadline.passed() and view.supervisor.disk_moved(view.deadline):
        return "files kept changing during the query; ask again"
    return ""


def _standing_doubts(view: View) -> list[str]:
    supervisor, session = view.supervisor, view.session
    unsearched = list(view.sources.unsearched.items())
    doubts = [f"{view.shown(path)} was not searched: {reason}" for path, reason in unsearched[:3]]
    if len(unsearched) > 3:
        doubts.append(f"{len(unsearched) - 3} more files were not searched")
    if len(supervisor.misread) > _MAX_MISREAD:
        doubts.append(
            f"over {_MAX_MISREAD} files are not UTF-8 or have lone CRs, and the server may misread them"
        )
    return [*doubts, *filter(None, [_report(session), supervisor.listing.gap])]


def _report(session: Session) -> str:
    words = (session.signals.complaint or session.signals.last_error).split()
    return f"{session.server.name} reports: {' '.join(words):.300}" if words else ""
