"""Find the way into a conversation's sandbox, which dsh-sandbox offers through Hermes' terminal back ends."""

from ..errors import LspError
from . import access, needs


def entry(session_id: str) -> list[str]:
    """The first words of a `dsh-sandbox exec` in this conversation's sandbox."""
    find = needs.TERMINAL_PROVIDER.find()
    if not (command := getattr(find and find(access.CONFINED_BACKEND), "exec_command", None)):
        raise LspError(
            "LSP_UNAVAILABLE",
            "The terminal backend is sandbox, but dsh-sandbox does not offer it here, and language servers "
            "don't start outside it. Run `dsh-sandbox doctor`.",
        )
    try:
        return list(command(session_id))
    except Exception as error:  # noqa: BLE001 - another plugin's errors are of its own classes
        raise LspError("LSP_UNAVAILABLE", f"Language servers can't be confined: {error}") from None


def entry_for_a_trial() -> list[str]:
    """For `doctor`, which runs outside any conversation."""
    if needs.LOAD_PLUGINS.applies and (load := needs.LOAD_PLUGINS.find()):
        load()
    return entry("dsh-lsp-doctor")
