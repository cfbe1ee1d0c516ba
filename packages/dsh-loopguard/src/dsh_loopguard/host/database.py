"""Read Hermes' state.db, never writing it: where a conversation came from, and the calls made in it."""

import json
import logging
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import LoopguardError
from . import hermes, needs
from .results import as_hooks_saw_it, parse_object

MAX_REMEMBERED = 10_000


@dataclass(frozen=True, slots=True)
class Origin:
    parent: str | None
    started_at: float
    is_subagent: bool = False


# An origin never changes, so each is looked up once.
_origins: dict[str, Origin] = {}
_lock = threading.Lock()
_reading = threading.Lock()


def note_subagent(child: str, parent: str) -> None:
    _remember(child, Origin(parent, time.time(), is_subagent=True))


@dataclass(frozen=True, slots=True)
class Lineage:
    databases: Sequence[Path]

    @classmethod
    def here(cls) -> "Lineage":
        """A gateway that serves several profiles keeps all their sessions in its own home."""
        homes = [hermes.home(), *([needs.PROCESS_HOME()] if hermes.is_installed() else [])]
        return cls([home / "state.db" for home in dict.fromkeys(homes)])

    def origin(self, session_id: str) -> Origin | None:
        """None until Hermes has stored the conversation."""
        if known := _origins.get(session_id):
            return known
        query = "SELECT parent_session_id, started_at, source, model_config FROM sessions WHERE id = ?"
        for parent, started_at, source, details in self._rows(query, session_id):
            # After /new, a gateway names the old conversation as the parent. Compression copies the mark.
            is_fresh = (parse_object(details or "") or {}).get(needs.RESET_MARK.name) == parent
            return _remember(
                session_id, Origin(None if is_fresh else parent, started_at, source == "subagent")
            )
        return None

    def has_begun(self, session_id: str) -> bool:
        """Whether the model has ever answered in it."""
        query = "SELECT 1 FROM messages WHERE session_id = ? AND role = 'assistant' LIMIT 1"
        return bool(self._rows(query, session_id))

    def stored_ids(self) -> set[str]:
        """Empty if any store can't be read, since then no conversation is known to be gone."""
        try:
            return {row[0] for path in self.databases for row in _query(path, "SELECT id FROM sessions")}
        except sqlite3.Error:
            return set()

    def _rows(self, query: str, *values: str) -> list[Any]:
        rows = []
        for path in self.databases:
            try:
                rows += _query(path, query, *values)
            except sqlite3.Error as failure:
                logging.getLogger(__name__).warning("Can't read %s: %s", path, failure)
        return rows


class StoredCall(NamedTuple):
    tool: str
    arguments: object
    result: str
    turn: int
    batch: str


def stored_calls(prefix: str, last: int) -> Iterator[tuple[str, list[StoredCall]]]:
    """The latest conversations with tool calls whose id starts with `prefix`, newest first."""
    path = hermes.home() / "state.db"
    if not path.is_file():
        raise LoopguardError(
            "LOOPGUARD_BAD_FILE", f"{path} does not exist. Set HERMES_HOME, or name a JSONL file of runs."
        )
    latest = (
        "SELECT session_id FROM messages WHERE role = 'tool' AND instr(session_id, ?) = 1 "
        "GROUP BY session_id ORDER BY max(id) DESC LIMIT ?"
    )
    try:
        for (session_id,) in _query(path, latest, prefix, last):
            yield session_id, list(_calls_in(path, session_id))
    except (sqlite3.Error, ValueError) as error:
        raise LoopguardError("LOOPGUARD_BAD_FILE", f"Cannot read Hermes' store {path}: {error}.") from None


def tokens_used(session_id: str, *, with_children: bool = False) -> int | None:
    """Input, cached and output tokens, or None if none were recorded. Children are subagents and the like."""
    query = (
        "WITH RECURSIVE family(id) AS (VALUES (?) UNION SELECT sessions.id FROM sessions, family "
        "WHERE parent_session_id = family.id AND ?) "
        "SELECT total(input_tokens) + total(output_tokens) + total(cache_read_tokens) "
        "+ total(cache_write_tokens) FROM sessions WHERE id IN family"
    )
    try:
        rows = _query(hermes.home() / "state.db", query, session_id, with_children)
    except sqlite3.Error:
        return None
    return int(rows[0][0]) or None if rows else None


def conversation_with(text: str, since: float) -> str | None:
    """The first conversation begun since then whose prompt holds this text."""
    query = (
        "SELECT session_id FROM messages WHERE session_id IN (SELECT id FROM sessions WHERE started_at >= ?) "
        "AND role = 'user' AND instr(content, ?) ORDER BY id LIMIT 1"
    )
    return next(iter(_column(query, since, text)), None)


def tools_called(session_id: str) -> list[str]:
    query = "SELECT tool_name FROM messages WHERE session_id = ? AND role = 'tool' ORDER BY id"
    return _column(query, session_id)


def final_answer(session_id: str) -> str:
    """Empty unless the conversation ends with one."""
    query = (
        "SELECT coalesce(content, '') FROM messages WHERE role = 'assistant' "
        "AND id = (SELECT max(id) FROM messages WHERE session_id = ?)"
    )
    return "".join(_column(query, session_id))


def _column(query: str, *values: object) -> list[str]:
    """Empty while a Hermes that is starting has not made its tables."""
    try:
        return [str(value) for (value,) in _query(hermes.home() / "state.db", query, *values)]
    except sqlite3.Error:
        return []


def _calls_in(path: Path, session_id: str) -> Iterator[StoredCall]:
    query = (
        "SELECT id, role, content, tool_call_id, tool_calls FROM messages WHERE session_id = ? ORDER BY id"
    )
    turn, batch = 0, ""
    asked: dict[str, Any] = {}
    seen: set[tuple[str, str]] = set()
    for row, role, content, call_id, tool_calls in _query(path, query, session_id):
        if role == "user":
            turn += 1
        elif tool_calls:
            batch, asked = str(row), {call.get("id"): call.get("function") for call in json.loads(tool_calls)}
        elif role == "tool" and (function := asked.get(call_id)):
            # Compression stores the messages that it keeps a second time. Short ids may be reused.
            identity = (call_id, str(function))
            if identity not in seen or len(call_id) < 16:
                seen.add(identity)
                result = as_hooks_saw_it(str(content or ""))
                yield StoredCall(str(function.get("name")), function.get("arguments"), result, turn, batch)


def _query(path: Path, query: str, *values: object) -> list[Any]:
    if not path.exists():
        return []
    # One at a time: while Hermes has the file open, SQLite keeps a descriptor for each concurrent reader.
    with _reading, closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
        return database.execute(query, values).fetchall()


def _remember(session_id: str, origin: Origin) -> Origin:
    with _lock:
        _origins[session_id] = origin
        if len(_origins) > MAX_REMEMBERED:
            del _origins[next(iter(_origins))]
    return origin
