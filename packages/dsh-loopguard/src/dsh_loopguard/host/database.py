"""Where a conversation came from: Hermes' own session store, read only, and its subagent events."""

import logging
import sqlite3
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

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

    def origin(self, session_id: str) -> Origin | None:
        """None until Hermes has stored the conversation."""
        if known := _origins.get(session_id):
            return known
        query = "SELECT parent_session_id, started_at, source = 'subagent' FROM sessions WHERE id = ?"
        for parent, started_at, is_subagent in self._rows(query, session_id):
            return _remember(session_id, Origin(parent, started_at, bool(is_subagent)))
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

    def _rows(self, query: str, *values: str) -> list[sqlite3.Row]:
        rows = []
        for path in self.databases:
            try:
                rows += _query(path, query, *values)
            except sqlite3.Error as failure:
                logging.getLogger(__name__).warning("Can't read %s: %s", path, failure)
        return rows


def _query(path: Path, query: str, *values: str) -> list[sqlite3.Row]:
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
