"""The commands that ran on a preview, with how each ended and whom it spoke to. Secrets are not stored."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from .disk import append_line, read_lines
from .store import Preview

_MAX_CHARS = 4000
_SECRET_NAME = (
    r"(?:token|secret|passw(?:or)?d|passphrase|api[_-]?key|access[_-]?key|private[_-]?key|credential)"
)
_VALUE = r"""(?:"[^"]*"|'[^']*'|[^\s"';&|]+)"""
# What follows each pattern's group is masked.
_SECRETS = [
    re.compile(pattern)
    for pattern in (
        r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----).*?(?=-----END|\Z)",
        r"(://[^/\s:@]*:)[^/\s]+(?=@)",
        r"(://)[^/\s:@]{20,}(?=@)",
        r"(?i)((?:authorization|cookie): *(?:(?:bearer|basic|token) +)?)[^\n\"']+",
        rf"""(?i)({_SECRET_NAME}(?:[_-]\w{{1,30}})?["']?(?:=|: *)){_VALUE}""",
        rf"(?i)(--[\w-]{{0,30}}{_SECRET_NAME} +)(?!-){_VALUE}",
        r"""((?:\s-u|--user)[ =]["']?[^\s:]+:)(?!\d+\b)[^\s"']+""",
        r"\b(sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|pypi-|AIza|A[KS]IA|eyJ)[\w.-]{12,}",
    )
]


class Entry(NamedTuple):
    time: str
    command: str
    exit_code: int | None
    """None if it was left running, or did not run."""
    contacted: list[str]
    refused: list[str]


def masked(text: str) -> str:
    """Also shortened, since a command can hold a whole file."""
    for name, value in os.environ.items():
        if len(value) >= 8 and re.search(_SECRET_NAME, name, re.IGNORECASE):
            text = text.replace(value, "***")
    text, cut = text[: 2 * _MAX_CHARS], len(text) > 2 * _MAX_CHARS
    for pattern in _SECRETS:
        text = pattern.sub(r"\1***", text)
    return f"{text[:_MAX_CHARS]}…" if cut or len(text) > _MAX_CHARS else text


def begin(preview: Preview, command: str) -> None:
    """So that a command is listed even if Hermes is killed before `add`."""
    with suppress(OSError):
        append_line(preview.folder / "log.jsonl", [_now(), masked(command)])


def add(
    preview: Preview,
    command: str,
    exit_code: int | None,
    contacted: Iterable[str] = (),
    refused: Iterable[str] = (),
) -> None:
    hosts, refusals = ([*dict.fromkeys(map(masked, each))] for each in (contacted, refused))
    with suppress(OSError):  # The command has run, and its result matters more than a full disk.
        append_line(preview.folder / "log.jsonl", Entry(_now(), masked(command), exit_code, hosts, refusals))


def read(preview: Preview) -> list[Entry]:
    """A preview of format 1 knows only its commands."""
    entries: list[Entry] = []
    begun: dict[str, list[int]] = {}
    for time, command, *ending in read_lines(preview.folder / "log.jsonl"):
        if not ending:
            begun.setdefault(command, []).append(len(entries))
            entries.append(Entry(time, command, None, [], []))
        elif begun.get(command):
            position = begun[command].pop()
            entries[position] = Entry(entries[position].time, command, *ending)
        else:
            entries.append(Entry(time, command, *ending))
    return entries or [Entry("", masked(script), None, [], []) for script in preview.record.scripts]


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")
