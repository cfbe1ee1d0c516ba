"""What the core needs to know of whoever asks: Hermes' tool or the command line."""

import os
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from .settings import Settings


def _no_objection(path: str) -> str | None:
    return None


def _unobserved(paths: Collection[str], removed: Collection[str]) -> AbstractContextManager[object]:
    return nullcontext()


@dataclass(frozen=True, slots=True)
class Caller:
    cwd: str
    hermes_home: str
    settings: Settings = field(default_factory=Settings)
    env: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    """The environment that servers inherit."""
    interrupted: Callable[[], bool] = lambda: False
    read_refusal: Callable[[str], str | None] = _no_objection
    """Given a path with no links in it."""
    write_refusal: Callable[[str], str | None] = _no_objection
    writing: Callable[[Collection[str], Collection[str]], AbstractContextManager[object]] = _unobserved
    """Entered around each write, with all the paths that change and those that go. It may refuse."""
    journal_home: str = ""
    """The folder that holds the journal, if that is not Hermes' own."""
