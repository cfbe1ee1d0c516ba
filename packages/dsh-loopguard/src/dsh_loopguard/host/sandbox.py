"""Find the way into a conversation's sandbox, which dsh-sandbox offers through Hermes' terminal back ends."""

import os
from collections.abc import Mapping
from typing import Any

from ..errors import LoopguardError
from . import hermes, needs

BACKEND = "sandbox"
CONVERSATION_VARIABLE = "DSH_SANDBOX_CONVERSATION"
"""A Hermes that is started with it works in the named conversation's place, and on its held changes."""


def is_on() -> bool:
    """Inside Hermes: whether the agent's terminal is confined."""
    return hermes.is_installed() and _is_ours(needs.TERMINAL_SETTINGS()["env_type"])


def is_configured() -> bool:
    """In a shell: whether this profile's terminal is confined. Hermes' own reader is slow to load."""
    return _is_ours(_setting("backend")) or _is_ours(os.environ.get("TERMINAL_ENV"))


def fixed_folder() -> str | None:
    """Where every confined conversation starts, if that is not where its Hermes did."""
    folder = os.path.expanduser(str(_setting("cwd")))
    return os.path.realpath(folder) if os.path.isabs(folder) else None


def _setting(name: str) -> object:
    terminal = hermes.config().get("terminal")
    return terminal.get(name) if isinstance(terminal, Mapping) else None


def _is_ours(backend: object) -> bool:
    return str(backend).strip().lower() == BACKEND


def entry(session_id: str) -> list[str]:
    """The first words of a `dsh-sandbox exec` in this conversation's sandbox."""
    provider = _provider()
    try:
        return list(provider.exec_command(session_id))
    except Exception as error:  # noqa: BLE001 - another plugin's errors are of its own classes
        raise unavailable(str(error)) from None


def close(session_id: str) -> str:
    """End this conversation's sandbox. Returns what the user should know of it."""
    return str(_provider().close_sandbox(session_id))


def unavailable(cause: str) -> LoopguardError:
    return LoopguardError(
        "LOOPGUARD_UNAVAILABLE",
        f"The terminal is confined, so checks run only in its sandbox, and that failed: {cause.rstrip('.')}.",
    )


def _provider() -> Any:
    if not hermes.is_installed():
        raise unavailable("Hermes is not in this Python. Run `hermes dsh-loopguard …`")
    needs.LOAD_PLUGINS()
    find = needs.TERMINAL_PROVIDER.find()
    if not hasattr(provider := find and find(BACKEND), "close_sandbox"):
        raise unavailable("dsh-sandbox does not offer it here. Run `dsh-sandbox doctor`")
    return provider
