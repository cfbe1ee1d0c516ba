"""The file system as a command sees it: rules about paths, reduced to the mounts that carry them out."""

import os
from dataclasses import dataclass
from enum import Enum, auto

from .places import resolve, within


class Kind(Enum):
    SHOW = auto()
    """Visible, and as writable as the folder around it."""
    READ = auto()
    WRITE = auto()
    OVERLAY = auto()
    PRIVATE = auto()
    """An empty, writable folder that is discarded."""
    EMPTY = auto()
    """An empty folder that is not for writing, there even if the host's is out of sight."""
    HIDE = auto()
    BLANK = auto()
    """A read-only placeholder over a hidden file."""
    SEAL = auto()
    """A hidden file that cannot be opened at all, which is cheaper to mount than a placeholder."""
    LINK = auto()
    FILE = auto()
    """A file of our own making."""


_FROM_HOST = frozenset({Kind.SHOW, Kind.READ, Kind.WRITE, Kind.OVERLAY})


@dataclass(frozen=True, slots=True)
class Mount:
    kind: Kind
    path: str
    text: str = ""
    """A link's target, or the content of a file or placeholder."""


class View:
    """Rules on resolved paths. The deepest rule decides; on one path, the last."""

    def __init__(self) -> None:
        self._rules = {"/": Mount(Kind.READ, "/")}

    def put(self, kind: Kind, path: str, text: str = "") -> None:
        self._rules[path] = Mount(kind, path, text)

    def show(self, path: str) -> None:
        """Make a path work if it exists, also when it is reached through a symlink."""
        if real := resolve(path):
            self.put(Kind.SHOW, real)
            if (spelled := os.path.normpath(path)) != real:
                self.put(Kind.LINK, spelled, real)

    def hide(self, path: str) -> None:
        """Hide a path if it exists, overruling what was said so far about anything below it."""
        if real := resolve(path):
            inside = f"{real}/"
            for below in [at for at in self._rules if at.startswith(inside)]:
                if self._rules[below].kind in _FROM_HOST:
                    del self._rules[below]
            self.put(Kind.HIDE, real)

    def rule(self, path: str) -> Mount:
        return _nearest(self._rules, path)

    def shows(self, path: str) -> bool:
        return self.rule(path).kind in _FROM_HOST

    def hides(self, path: str) -> bool:
        """Whether the path lies in something hidden, rather than just out of sight in a private folder."""
        while (rule := self.rule(path)).kind not in (*_FROM_HOST, Kind.HIDE):
            path = os.path.dirname(rule.path)
        return rule.kind is Kind.HIDE

    def can_write(self, path: str) -> bool:
        while (rule := self.rule(path)).kind in (Kind.SHOW, Kind.LINK):
            path = os.path.dirname(rule.path)
        return rule.kind in (Kind.WRITE, Kind.OVERLAY)

    def hidden_below(self, folder: str) -> list[str]:
        return [at for at, rule in self._rules.items() if rule.kind is Kind.HIDE and within(at, folder)]

    def mounts(self) -> list[Mount]:
        """The fewest mounts that give this view, each after the folders above it. The root is left out."""
        made = {"/": self._rules["/"]}
        for path in sorted(self._rules.keys() - {"/"}):
            if mount := _needed(self._rules[path], around=_nearest(made, path).kind):
                made[path] = mount
        return list(made.values())[1:]


def _nearest(rules: dict[str, Mount], path: str) -> Mount:
    while path not in rules:
        path = path.rpartition("/")[0] or "/"
    return rules[path]


def _needed(rule: Mount, around: Kind) -> Mount | None:
    in_sight = around in _FROM_HOST
    if around is Kind.LINK:
        return None
    match rule.kind:
        case Kind.SHOW:
            return None if in_sight else Mount(Kind.READ, rule.path)
        case Kind.HIDE | Kind.SEAL if in_sight:
            if os.path.isdir(rule.path):
                return Mount(Kind.EMPTY, rule.path)
            return Mount(Kind.BLANK if rule.kind is Kind.HIDE else Kind.SEAL, rule.path)
        case Kind.HIDE | Kind.SEAL:
            return None
        case Kind.LINK if in_sight:
            return None
        case Kind.PRIVATE | Kind.FILE if in_sight:
            # On the host's own folders, a mount needs something of its kind to stand on.
            if os.path.islink(rule.path) or not os.path.exists(rule.path):
                return None
            if os.path.isdir(rule.path):
                return Mount(Kind.PRIVATE, rule.path)
            return Mount(Kind.BLANK, rule.path, rule.text)
        case _:
            return rule
