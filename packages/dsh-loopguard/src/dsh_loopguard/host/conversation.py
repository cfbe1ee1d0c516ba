"""Tell which conversation typed a slash command, and who began a turn.

Hermes gives a command's handler only the words. HERMES_SESSION_ID in the environment is no answer:
in a gateway it can hold another chat's id.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from . import needs


# Named tuples, since this loads at every start and a dataclass takes several times as long to define.
class Conversation(NamedTuple):
    id: str
    profile_home: Path | None = None
    """Set where one process serves several profiles, since commands run outside the chat's own."""


class _Message(NamedTuple):
    source: Any
    gateway: Any
    session_store: Any


# The gateway handles each message in a task of its own, so a context variable keeps chats apart.
_message: ContextVar[_Message | None] = ContextVar("dsh_loopguard_message", default=None)
_context: Any = None


def track(ctx: Any) -> None:
    global _context
    if _context is not ctx:
        _context = ctx
        ctx.register_hook("pre_gateway_dispatch", _note_message)


def current() -> Conversation | None:
    """None where the conversation can't be known for sure."""
    try:
        return _in_gateway() or _in_cli() or _in_tui()
    except (AttributeError, KeyError, TypeError):
        return None  # These are Hermes' internals, and another release may have moved them.


def current_id() -> str | None:
    conversation = current()
    return conversation.id if conversation else None


def _note_message(event: Any = None, gateway: Any = None, session_store: Any = None, **_: Any) -> None:
    _message.set(_Message(event.source, gateway, session_store))


def _in_gateway() -> Conversation | None:
    message = _message.get()
    if message is None:
        return None
    session_id = message.session_store.get_or_create_session(message.source).session_id
    if not getattr(message.gateway.config, "multiplex_profiles", False):
        return Conversation(session_id)
    return Conversation(session_id, needs.CHAT_PROFILE.of(message.gateway)(message.source))


def _in_tui() -> Conversation | None:
    if not needs.TUI_BINDS_SESSION.find():
        return _in_calling_frame()
    # Hermes' own reader would fall back on the environment.
    bound = {variable.name: value for variable, value in copy_context().items() if isinstance(value, str)}
    if not (session_id := bound.get("HERMES_SESSION_ID")):
        return None
    name = bound.get("HERMES_SESSION_PROFILE")
    return Conversation(session_id, needs.PROFILE_HOME(name) if name and needs.PROFILE_EXISTS(name) else None)


def _in_calling_frame() -> Conversation | None:
    """The TUI's server in Hermes 0.19 names the session nowhere else."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_globals.get("__name__", "").startswith("tui_gateway.") and "session" in frame.f_locals:
            session = frame.f_locals["session"]
            session_id = getattr(session.get("agent"), "session_id", None) or session["session_key"]
            home = session.get("profile_home")
            return Conversation(session_id, Path(home) if home else None)
        frame = frame.f_back
    return None


def _in_cli() -> Conversation | None:
    cli = interactive_cli(_context)
    return Conversation(cli.session_id) if cli else None


def interactive_cli(ctx: Any) -> Any:
    return needs.MANAGER_CLI.of(needs.CONTEXT_MANAGER.of(ctx))


@contextmanager
def in_profile(home: Path | None) -> Iterator[None]:
    """Act in the profile with this home, if one is given."""
    token = needs.ENTER_PROFILE(str(home)) if home else None
    try:
        yield
    finally:
        if home:
            needs.LEAVE_PROFILE(token)


def in_background_review() -> bool:
    in_review = needs.IN_REVIEW.find()
    return bool(in_review and in_review())


def is_a_worker(platform: object) -> bool:
    """Whether this turn serves another agent or Hermes itself."""
    in_kanban = bool(os.environ.get("HERMES_KANBAN_TASK"))
    return platform in ("subagent", "curator") or in_kanban or in_background_review()
