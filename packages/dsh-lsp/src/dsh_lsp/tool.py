"""The `lsp` tool: Hermes' rules first, then the query. It never raises."""

import logging
from collections.abc import Mapping

from . import render
from .actions.query import parse_query
from .errors import LspError
from .host import access, rules
from .host.need import UnmetNeed
from .navigator import navigate

_log = logging.getLogger(__name__)


def handle(arguments: Mapping[str, object], task_id: str, session_id: str) -> str:
    try:
        try:
            caller = rules.agent_caller(task_id, session_id)
            query = parse_query(arguments)
            if access.is_confined(task_id):
                from .confined.link import WORKERS
                from .host import sandbox

                return WORKERS.ask(sandbox.entry(session_id), arguments, caller, rules.redact)
            return render.fitted(navigate(query, caller), query, rules.redact)
        except LspError as error:
            return render.to_json(error.as_result() | {"error": rules.redact(str(error))})
    except UnmetNeed as error:
        message = f"Hermes' file rules could not be loaded: {error}. Run `hermes dsh-lsp doctor`."
        return render.to_json(LspError("LSP_DENIED", message).as_result())
    except Exception as error:  # noqa: BLE001 - the model must never be shown a traceback
        _log.exception("The lsp tool failed")
        message = (
            f"This is a fault in dsh-lsp ({type(error).__name__}). "
            "Hermes' log has the details; use a text search."
        )
        return render.to_json(LspError("LSP_ERROR", message).as_result())
