import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from dsh_loopguard import host
from dsh_loopguard.host import database as lineage
from dsh_loopguard.skillenv.cli import open_commands
from dsh_loopguard.skillenv.parser import execute, split

from .samples import PROMPT


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A Hermes home with three skills. Only Hermes' discovery is stood in for."""
    home = tmp_path / "hermès home"
    home.mkdir()
    monkeypatch.setenv("HERMES_HOME", str(home))
    monkeypatch.delenv("DSH_SKILL_ENV", raising=False)
    monkeypatch.setattr(lineage, "_origins", {})
    paths = {"deploy": "ops/deploy-dir", "rollback": "ops/rollback", "sonnet": "poetry/sonnet"}
    skills = [(name, Path("/skills", path), path) for name, path in paths.items()]
    monkeypatch.setattr(host, "installed_skills", lambda: skills)
    monkeypatch.setattr(host, "skill_catalog", lambda: PROMPT)
    return home


@pytest.fixture
def hev():
    return lambda line, session="chat": execute(open_commands(session), split(line))


@pytest.fixture
def ops(hev):
    """The environment `ops`, with one skill, in use in the conversation `chat`."""
    hev("env create ops")
    hev("skill add deploy ops")
    hev("env use ops")


@pytest.fixture
def stored_session(home):
    """Adds a row to a session store with the columns that we read."""

    def add(session_id, parent=None, source="cli", answered=False):
        with closing(sqlite3.connect(home / "state.db")) as database, database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS sessions (id, parent_session_id, started_at, source)"
            )
            database.execute("CREATE TABLE IF NOT EXISTS messages (session_id, role)")
            database.execute(
                "INSERT INTO sessions VALUES (?, ?, ?, ?)", (session_id, parent, time.time(), source)
            )
            database.execute(
                "INSERT INTO messages VALUES (?, ?)", (session_id, "assistant" if answered else "user")
            )

    return add
