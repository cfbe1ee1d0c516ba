"""The rules of .gitignore and .ignore files."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from .text import peek

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

IGNORE_FILES = (".git/info/exclude", ".gitignore", ".ignore")


@dataclass(frozen=True, slots=True)
class Rules:
    layers: tuple[tuple[str, str], ...] = ()
    """Each folder that has ignore files, with their text, outermost first."""

    def within(self, folder: str, names: Iterable[str] = IGNORE_FILES) -> "Rules":
        """These rules, and those that `folder` adds."""
        text = "\n".join(peek(os.path.join(folder, name)) for name in names).strip("\n")
        return Rules((*self.layers, (folder.rstrip("/") + "/", text))) if text else self

    def ignore(self, path: str) -> bool:
        """A folder's path must end in a slash."""
        for folder, text in reversed(self.layers):
            spec = _compile(text)
            if spec and (verdict := spec.check_file(path.removeprefix(folder)).include) is not None:
                return verdict
        return False


def inherited_rules(top: str, folder: str) -> Rules | None:
    """What `folder` inherits from `top` and the folders between. None if these ignore `folder` itself."""
    rules, current = Rules(), top
    for name in filter(None, folder.removeprefix(top).split("/")):
        rules = rules.within(current)
        current = os.path.join(current, name)
        if rules.ignore(current + "/"):
            return None
    return rules


@lru_cache(maxsize=256)
def _compile(text: str) -> "GitIgnoreSpec | None":
    try:
        from pathspec import GitIgnoreSpec
    except ImportError:
        # Searching too much loses nothing; `doctor` prints the cure.
        return None

    def is_valid(line: str) -> bool:
        try:
            GitIgnoreSpec.from_lines([line])
        except (ValueError, re.error):
            return False
        return True

    return GitIgnoreSpec.from_lines(filter(is_valid, text.splitlines()))
