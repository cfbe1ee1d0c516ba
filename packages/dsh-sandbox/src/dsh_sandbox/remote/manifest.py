"""The list of what a copy holds. Another machine or a sandbox makes it, so it is checked here. No I/O."""

import posixpath
from collections.abc import Callable, Sequence
from itertools import dropwhile
from typing import Literal, NamedTuple

from ..errors import SandboxError

MAX_BYTES = 512 << 20
MAX_ENTRIES = 20_000


class Entry(NamedTuple):
    name: str
    """Below what is copied, which itself has the name ""."""
    kind: Literal["file", "folder", "link", "special"]
    mode: int
    size: int
    detail: str
    """A link's target, or a stamp that changes when a file does."""


class Selection(NamedTuple):
    entries: list[Entry]
    left_out: dict[str, str]
    """Each name, and why."""


def read(listed: Sequence[Sequence[object]]) -> list[Entry]:
    """Each entry must lie in a folder that came before it, so none can lead out or through a link."""
    entries = [Entry(*each) for each in listed]  # type: ignore[arg-type]
    kinds: dict[str, str] = {}
    for entry in entries:
        parent, _, last = entry.name.rpartition("/")
        is_placed = kinds.get(parent) == "folder" and last not in ("", ".", "..") and entry.name[0] != "/"
        is_sound = entry.size >= 0 and 0 <= entry.mode <= 0o777 and entry.name not in kinds
        if not (is_sound and (is_placed if kinds else entry.name == "")):
            raise SandboxError(
                "REMOTE_ERROR", f"The list of files is unsafe at {entry.name!r:.200}. Tell the user."
            )
        kinds[entry.name] = entry.kind
    if not 0 < len(entries) <= MAX_ENTRIES or size_of(entries) > MAX_BYTES:
        raise SandboxError("REMOTE_ERROR", "The list of files is empty or too long. Tell the user.")
    return entries


def size_of(entries: Sequence[Entry]) -> int:
    return sum(entry.size for entry in entries if entry.kind == "file")


def select(entries: Sequence[Entry], why_withheld: Callable[[str], str | None]) -> Selection:
    chosen, left_out, folders = [], {}, set[str]()
    for entry in entries:
        if entry.name and posixpath.dirname(entry.name) not in folders:
            continue
        if reason := _why_unfit(entry) or why_withheld(entry.name):
            left_out[entry.name] = reason
            continue
        chosen.append(entry)
        if entry.kind == "folder":
            folders.add(entry.name)
    return Selection(chosen, left_out)


def _why_unfit(entry: Entry) -> str | None:
    if entry.kind == "link":
        return None if _stays_inside(entry) else "a link that leads out of the folder"
    return None if entry.kind in ("file", "folder") else "not a regular file"


def _stays_inside(link: Entry) -> bool:
    """A `..` after a name could climb from wherever another link leads, so it may only come first."""
    steps = [step for step in link.detail.split("/") if step not in ("", ".")]
    downwards = list(dropwhile(lambda step: step == "..", steps))
    climbs = len(steps) - len(downwards)
    is_relative = bool(link.name) and not link.detail.startswith("/")
    return is_relative and ".." not in downwards and climbs <= link.name.count("/")
