"""With a confined terminal, keep a gateway from attaching a hidden file that the model's reply names."""

import logging

from ...host import outside
from .. import lasting
from .paths import View

_MAX_ROUNDS = 3
_WITHHELD = "Not attached: `{}`, which the sandbox hides or has its own copy of."
_UNCHECKED = (
    "Nothing was attached, because the files named here could not be checked. Run `dsh-sandbox doctor`."
)


def without_hidden_files(text: str, session_id: str) -> str | None:
    """None if the reply may go as it is. It never raises, since Hermes would then send everything."""
    try:
        if outside.REPLIES in lasting.current_settings().allow_unconfined:
            return None
        return _cleaned(text, View(session_id, ""))
    except Exception:
        logging.getLogger(__name__).exception("A reply's attachments could not be checked")
        return _without_paths(text)


def _cleaned(original: str, view: View) -> str | None:
    text = original
    # Taking one tag out can join the text around it into another.
    for _ in range(_MAX_ROUNDS):
        paths, rest = outside.attachments(text)
        reasons = {path: view.why_unreadable(path, but_for=outside.SCREENSHOTS) for path in paths}
        if not any(reasons.values()):
            return None if text is original else text
        notes = [_WITHHELD.format(path) for path, why in reasons.items() if why]
        allowed = [path for path, why in reasons.items() if not why]
        text = outside.with_attachments("\n".join([rest, "", *notes]).lstrip(), allowed)
    return _without_paths(original)


def _without_paths(text: str) -> str:
    """The words are kept, since they may explain what is wrong."""
    return text.replace("/", "\N{DIVISION SLASH}") + f"\n\n{_UNCHECKED}"
