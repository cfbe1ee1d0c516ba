"""Find the folders of handoffs in a tool call's text, however a model spells them."""

import re
from collections.abc import Iterator
from pathlib import Path

from . import INBOX_SUFFIX
from .graph.layout import state_folder
from .relay import reachable_homes

_HOME = r"(?:~|\$HOME|\$\{HOME\})"
_INBOX = rf"\.[^/\0]{{1,200}}?{re.escape(INBOX_SUFFIX)}"
# A node's name may hold spaces, but only a slash or a quote shows that they belong to it.
_NODE = r"""\w(?:[\w .-]|\\ ){0,79}(?<! )(?=[/'"])|\w(?:[\w.-]|\\ ){0,79}"""


def folders_named(text: str) -> list[Path]:
    """Each node's folder in an inbox, once, in the order of the text."""
    return list(dict.fromkeys(folder for _, folder in _mentions(text)))


def redirect(text: str, folder: Path, target: Path) -> str:
    """The text with `target` wherever it names this folder."""
    pieces, position = list[str](), 0
    for match, named in _mentions(text):
        if named == folder:
            pieces += text[position : match.start()], str(target)
            position = match.end()
    return "".join([*pieces, text[position:]])


def _mentions(text: str) -> Iterator[tuple[re.Match[str], Path]]:
    if f"{INBOX_SUFFIX}/" not in text:
        return
    states = [state_folder(home).resolve() for home in reachable_homes()]
    any_state = "|".join(f"({_spellings(state)})" for state in states)
    for match in re.finditer(rf"(?:{any_state})/({_INBOX}/(?:{_NODE}))", text):
        *spelt, below = match.groups()
        state = next(state for state, words in zip(states, spelt, strict=True) if words)
        yield match, state / below.replace("\\ ", " ")


def _spellings(folder: Path) -> str:
    """A pattern for the path, whole or from HOME, with or without a shell's backslash before a space."""
    home = Path.home().resolve()
    whole = re.escape(str(folder))
    short = f"|{_HOME}/{re.escape(str(folder.relative_to(home)))}" if folder.is_relative_to(home) else ""
    return f"{whole}{short}".replace(r"\ ", r"\\?\ ")
