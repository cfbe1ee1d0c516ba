"""Follow Hermes' tool calls, to know whose commands reach the terminal, and to add hints to the results."""

import json
import logging
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from . import needs, session

_MAX_REMEMBERED = 4096


@dataclass(slots=True)
class ToolCall:
    tool: str
    args: Mapping[str, object]
    session_id: str
    task_id: str
    is_over: bool = False
    """A thread that polls a background job keeps the call that started the job."""
    cleanup: ExitStack = field(default_factory=ExitStack)
    """Closed when the tool has returned."""
    hint: Callable[[], str] | None = None
    """Asked after that."""
    on_result: Callable[[object], None] | None = None
    state: Any = None
    """Whatever the terminal keeps from one command of the call to the next."""


_current: ContextVar[ToolCall | None] = ContextVar("dsh_sandbox_tool_call", default=None)
_lock = threading.Lock()
_parents: OrderedDict[str, str] = OrderedDict()
_conversations: OrderedDict[str, str] = OrderedDict()
_latest_by_chat: OrderedDict[str, str] = OrderedDict()


def watch(ctx: Any) -> None:
    ctx.register_middleware("tool_execution", _around_tool)
    ctx.register_hook("subagent_start", _on_subagent)


def current() -> ToolCall | None:
    return _current.get()


def conversation_of(session_id: str = "") -> str:
    """The id with which a conversation began, the same for its subagents and after compression.

    Without `session_id` it is that of the running tool call, or else of the chat's last one.
    """
    if named := os.environ.get("DSH_SANDBOX_CONVERSATION"):  # As the attempts of one loop are started.
        return named
    call = current()
    chat = _chat()
    session_id = (
        session_id or (call.session_id if call else "") or _latest_by_chat.get(chat, chat) or "default"
    )
    if not (conversation := _conversations.get(session_id)):
        first = [session_id, *session.earlier_ids(session_id)][-1]
        parent = _parents.get(first) or _parents.get(session_id)
        _remember(_conversations, session_id, conversation := conversation_of(parent) if parent else first)
    return conversation


def is_subagent(session_id: str) -> bool:
    return session_id in _parents


def _chat() -> str:
    key = needs.TERMINAL_KEY.find()
    return str(key(default="")) if key else ""


def _remember(table: OrderedDict[str, str], key: str, value: str) -> None:
    with _lock:
        table[key] = value
        table.move_to_end(key)
        while len(table) > _MAX_REMEMBERED:
            table.popitem(last=False)


def _on_subagent(parent_session_id: str = "", child_session_id: str = "", **_: object) -> None:
    if parent_session_id and child_session_id and parent_session_id != child_session_id:
        _remember(_parents, child_session_id, parent_session_id)


def _around_tool(
    tool_name: str,
    args: Mapping[str, object],
    next_call: Callable[[Mapping[str, object]], object],
    session_id: str = "",
    task_id: str = "",
    **_: object,
) -> object:
    outer = current()
    if session_id and (chat := _chat()):
        _remember(_latest_by_chat, chat, session_id)
    # A call from inside execute_code names no session.
    call = ToolCall(tool_name, args, session_id or (outer.session_id if outer else ""), task_id or "")
    token = _current.set(call)
    try:
        with call.cleanup:
            result = next_call(args)
            if call.on_result:
                _tell(call.on_result, result)
    finally:
        call.is_over = True
        _current.reset(token)
    return _with_hint(result, hint) if call.hint and (hint := call.hint()) else result


def _tell(listener: Callable[[object], None], result: object) -> None:
    try:
        listener(result)
    except Exception:
        logging.getLogger(__name__).exception("A tool's result could not be noted")


def _with_hint(result: object, hint: str) -> object:
    """As a key, since text after the object would keep Hermes from reading it."""
    if not isinstance(result, str):
        return result
    with suppress(ValueError):
        fields, end = json.JSONDecoder().raw_decode(result)
        if isinstance(fields, dict):
            return json.dumps({**fields, "sandbox": hint}, ensure_ascii=False) + result[end:]
    return f"{result}\n\n{hint}"
