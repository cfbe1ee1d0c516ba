"""The `lsp` tool: Hermes' rules first, then the query. It never raises."""

import logging
from collections.abc import Mapping
from functools import lru_cache, partial

from . import access, host, render
from .caller import Caller
from .errors import LspError
from .navigator import navigate
from .query import parse_query
from .settings import WHERE, Settings, read_settings

_log = logging.getLogger(__name__)


def handle(arguments: Mapping[str, object], task_id: str, session_id: str) -> str:
    try:
        try:
            caller = _caller(task_id, session_id)
            query = parse_query(arguments)
            return render.fitted(navigate(query, caller), query, host.redact)
        except LspError as error:
            return render.to_json(error.as_result() | {"error": host.redact(str(error))})
    except ImportError as error:
        message = f"Hermes' file rules could not be loaded ({error}). Run `hermes dsh-lsp doctor`."
        return render.to_json(LspError("LSP_DENIED", message).as_result())
    except Exception as error:  # noqa: BLE001 - the model must never be shown a traceback
        _log.exception("The lsp tool failed")
        message = (
            f"The query failed ({type(error).__name__}). Hermes' log has the details; use a text search."
        )
        return render.to_json(LspError("LSP_ERROR", message).as_result())


def _caller(task_id: str, session_id: str) -> Caller:
    settings = _settings()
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
    home, task = host.hermes_home(), task_id or "default"
    return Caller(
        cwd=host.current_directory(task),
        hermes_home=home,
        settings=settings,
        env=host.child_environment(),
        interrupted=host.interrupted,
        read_refusal=partial(host.read_refusal, home),
        write_refusal=partial(host.write_refusal, task_id=task),
    )


def _settings() -> Settings:
    settings = read_settings(host.config())
    for problem in settings.problems:
        _warn_once(problem.message)
    return settings


@lru_cache(maxsize=64)
def _warn_once(message: str) -> None:
    _log.warning("%s", message)
