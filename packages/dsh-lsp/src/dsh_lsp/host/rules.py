"""Put a call under the rules that Hermes has for its own file tools. A missing rule raises `UnmetNeed`."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial

from .._common.settings import warn_once
from .._common.validation import field_types
from ..caller import Caller
from ..errors import LspError
from ..settings import PLUGIN, WHERE, Settings, read_settings
from . import access, hermes, needs, writes


def current_settings() -> Settings:
    settings = read_settings(hermes.config())
    slips = hermes.config_slips(PLUGIN, field_types(Settings))
    return replace(settings, problems=(*slips, *settings.problems))


def agent_caller(task_id: str, session_id: str) -> Caller:
    """For the tool. It must be used on the thread that Hermes called the tool on."""
    needs.REDACT.get()  # Before any file changes, since no result could be given afterwards.
    settings = current_settings()
    for problem in settings.problems:
        warn_once(problem.message)
    refusal = settings.refusal or access.refusal(
        "file",
        session_id=session_id,
        task_id=task_id,
        platforms=settings.platforms,
        allow_host=settings.allow_host,
        where=WHERE,
    )
    if refusal:
        raise LspError("LSP_DENIED", refusal)
    home, task = str(hermes.home()), task_id or "default"
    needs.READ_DENIED.get()
    return Caller(
        cwd=_current_directory(task),
        hermes_home=home,
        settings=settings,
        env=dict(needs.CHILD_ENVIRONMENT()),
        interrupted=access.heartbeat("waiting for a language server"),
        read_refusal=partial(_read_refusal, home),
        write_refusal=partial(writes.text_prohibition, task_id=task),
        writing=partial(_writing, task, session_id),
    )


def person_caller() -> Caller:
    """For the command line, where Hermes' rules for the agent do not apply."""
    without_keys = needs.CHILD_ENVIRONMENT.find() if hermes.is_installed() else None
    env = without_keys() if without_keys else os.environ
    return Caller(os.getcwd(), str(hermes.home()), current_settings(), dict(env))


def redact(text: str) -> str:
    """As Hermes redacts what read_file shows."""
    return str(needs.REDACT(text, file_read=True))


def _current_directory(task: str) -> str:
    """Where the agent's last `cd` left it. Under `chat -q`, the file tools of Hermes 0.22 miss a `cd`."""
    key, folder = needs.TERMINAL_KEY.find(), needs.TERMINAL_FOLDER.find()
    return str(needs.RESOLVE_PATH((key and folder and folder(key(default="") or task)) or ".", task))


# Hermes' check takes half a millisecond, and a common name is in hundreds of files.
@lru_cache(maxsize=16_384)
def _read_refusal(home: str, real_path: str) -> str | None:
    """`home` is here only so that no profile gets another's cached verdict."""
    refusal: str | None = needs.READ_DENIED(real_path)
    return refusal


@contextmanager
def _writing(task: str, session: str, paths: Collection[str], removed: Collection[str]) -> Iterator[None]:
    if refusal := writes.refusal(paths, task):
        raise LspError("LSP_DENIED", f"{refusal} No file was changed.")
    writes.checkpoint(paths, "before lsp")
    # /rollback brings back only the files that were recorded, and a file that is gone can't be.
    writes.record(removed, task, session)
    yield
    writes.record(paths, task, session)
