"""What a command may do with each path. The deepest rule decides."""

import os
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from .paths import resolve, upwards, within


class Intent(Enum):
    SHOW = auto()
    """Visible, and as writable as the folder around it."""
    READ = auto()
    WRITE = auto()
    """Writable. A folder with a rule of its own can't be renamed."""
    HOLD = auto()
    """Writable, but the changes go to the policy's overlay."""
    PRIVATE = auto()
    """An empty, writable folder that is discarded."""
    CACHE = auto()
    """Shows the rule's layers. Writes go to the folder that its text names, or with none are discarded."""
    WARM_CACHE = auto()
    """The same, with the host's own folder as the lowest layer."""
    EMPTY = auto()
    """An empty folder that is not for writing, there even if the host's is out of sight."""
    HIDE = auto()
    """A folder looks empty, and a file reads as one comment line."""
    DENY = auto()
    """A file that can't be opened at all."""
    LINK = auto()
    """A symlink to the rule's text."""
    FILE = auto()
    """A file that holds the rule's text."""


FROM_HOST = frozenset({Intent.SHOW, Intent.READ, Intent.WRITE, Intent.HOLD, Intent.WARM_CACHE})


class Rule(NamedTuple):
    intent: Intent
    path: str
    text: str = ""
    layers: tuple[str, ...] = ()
    executable: bool = False


class Rules:
    """Rules on resolved paths, over a host that is read-only. It has no way to be changed."""

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self._rules = {rule.path: rule for rule in (Rule(Intent.READ, "/"), *rules)}

    def __iter__(self) -> Iterator[Rule]:
        """Each folder's rule comes before those of the paths in it."""
        return (self._rules[path] for path in sorted(self._rules))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rules) and self._rules == other._rules

    def __hash__(self) -> int:
        return hash(tuple(self))

    def rule(self, path: str) -> Rule:
        while path not in self._rules:
            path = path.rpartition("/")[0] or "/"
        return self._rules[path]

    def shows(self, path: str) -> bool:
        return self.rule(path).intent in FROM_HOST

    def hides(self, path: str) -> bool:
        """Whether the path lies in something hidden, rather than just out of sight in a private folder."""
        while (rule := self.rule(path)).intent not in (*FROM_HOST, Intent.HIDE):
            path = os.path.dirname(rule.path)
        return rule.intent is Intent.HIDE

    def can_write(self, path: str) -> bool:
        while (rule := self.rule(path)).intent in (Intent.SHOW, Intent.LINK):
            path = os.path.dirname(rule.path)
        return rule.intent in (Intent.WRITE, Intent.HOLD)

    def holds(self, path: str) -> bool:
        """Whether the path lies on an overlay, where no write reaches the host."""
        return any(self.rule(folder).intent is Intent.HOLD for folder in upwards(path))

    def hidden_below(self, folder: str) -> list[str]:
        return [at for at, rule in self._rules.items() if rule.intent is Intent.HIDE and within(at, folder)]


class Draft(Rules):
    """Rules that are still being made. On one path the last wins. `Rules(draft)` finishes them."""

    def put(self, intent: Intent, path: str, text: str = "") -> None:
        self.add(Rule(intent, path, text))

    def add(self, rule: Rule) -> None:
        self._rules[rule.path] = rule

    def show(self, path: str) -> None:
        """Make a path work if it exists, also when it is reached through a symlink."""
        if real := resolve(path):
            self.put(Intent.SHOW, real)
            if (spelled := os.path.normpath(path)) != real:
                self.put(Intent.LINK, spelled, real)

    def hide(self, path: str) -> None:
        """Hide a path if it exists, overruling what was said so far about anything below it."""
        if real := resolve(path):
            inside = f"{real}/"
            for below in [at for at in self._rules if at.startswith(inside)]:
                if self._rules[below].intent in FROM_HOST:
                    del self._rules[below]
            self.put(Intent.HIDE, real)
