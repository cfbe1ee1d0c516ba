import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from dsh_loopguard.host import database, skills
from dsh_loopguard.skillenv.parser import execute, split
from dsh_loopguard.skillenv.slash import open_commands

from .samples import PROMPT


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A Hermes home with three skills. Only Hermes' discovery is stood in for."""
    home = tmp_path / "hermès home"
    home.mkdir()
    monkeypatch.setenv("HERMES_HOME", str(home))
    monkeypatch.delenv("DSH_SKILL_ENV", raising=False)
    monkeypatch.setattr(database, "_origins", {})
    paths = {"deploy": "ops/deploy-dir", "rollback": "ops/rollback", "sonnet": "poetry/sonnet"}
    found = [skills.Skill(name, Path("/skills", path), path) for name, path in paths.items()]
    monkeypatch.setattr(skills, "installed", lambda: found)
    monkeypatch.setattr(skills, "full_catalog", lambda: PROMPT)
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

    def add(session_id, parent=None, source="cli", answered=False, details=None):
        with closing(sqlite3.connect(home / "state.db")) as store, store:
            store.execute(
                "CREATE TABLE IF NOT EXISTS sessions "
                "(id, parent_session_id, started_at, source, model_config)"
            )
            store.execute("CREATE TABLE IF NOT EXISTS messages (session_id, role)")
            store.execute(
                "INSERT INTO sessions VALUES (?, ?, ?, ?, ?)",
                (session_id, parent, time.time(), source, details),
            )
            store.execute(
                "INSERT INTO messages VALUES (?, ?)", (session_id, "assistant" if answered else "user")
            )

    return add
