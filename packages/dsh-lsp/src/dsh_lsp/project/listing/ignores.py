"""The rules of .ignore files, and those of .gitignore files for where git cannot be asked."""

import os
import re
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from ..text import peek

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

GIT_IGNORE_FILES = (".git/info/exclude", ".gitignore")
IGNORE_FILES = (*GIT_IGNORE_FILES, ".ignore")

# pathspec lets a pattern for a folder match all that is below it, which git leaves to its walk.
# With one more part at the end of both the pattern and the path, only the path itself can match.
_END = "/\x01"
_TRAILING_SPACES = re.compile(r"(\\.| ++(?!$))| +")
"""The group holds what is kept: an escaped character, or spaces that are not at the end."""
# pathspec tries every way to share a name among the stars, so each one multiplies the cost.
_MOST_STARS, _MOST_STARS_IN_A_NAME = 8, 4


class Rules(NamedTuple):
    layers: tuple[tuple[str, str], ...] = ()
    """Each folder that has rules, with their text, outermost first."""

    def adding(self, folder: str, text: str) -> "Rules":
        return Rules((*self.layers, (folder.rstrip("/") + "/", text))) if text.strip() else self

    def verdict(self, path: str, *, is_folder: bool) -> bool | None:
        """Whether the last rule that matches ignores the path. The folders above it are not judged."""
        for folder, text in reversed(self.layers):
            relative = path.removeprefix(folder) + _END + ("d" if is_folder else "f")
            if (verdict := _verdict(text, relative)) is not None:
                return verdict
        return None


def rules_text(folder: str, names: tuple[str, ...]) -> str:
    return "\n".join(peek(os.path.join(folder, name)) for name in names)


def inherited_rules(top: str, folder: str, names: tuple[str, ...] = IGNORE_FILES) -> Rules | None:
    """What `folder` inherits from `top` and the folders between. None if these ignore `folder` itself."""
    rules, current = Rules(), top
    for name in filter(None, folder.removeprefix(top).split("/")):
        rules = rules.adding(current, rules_text(current, names))
        current = os.path.join(current, name)
        if rules.verdict(current, is_folder=True):
            return None
    return rules


@lru_cache(maxsize=16_384)
def _verdict(text: str, relative: str) -> bool | None:
    spec = _compile(text)
    return spec.check_file(_bytewise(relative)).include if spec else None


def _bytewise(text: str) -> str:
    """To git, `?` stands for one byte."""
    return text.encode(errors="surrogateescape").decode("ascii", "surrogateescape")


@lru_cache(maxsize=256)
def _compile(text: str) -> "GitIgnoreSpec | None":
    try:
        from pathspec import GitIgnoreSpec
    except ImportError:
        # Searching too much loses nothing; `doctor` prints the fix.
        return None

    def is_valid(line: str) -> bool:
        try:
            GitIgnoreSpec.from_lines([line])
        except (ValueError, re.error):
            return False
        return True

    return GitIgnoreSpec.from_lines(filter(is_valid, map(_exact, _bytewise(text).splitlines())))


def _exact(line: str) -> str:
    negation = "!" * line.startswith("!")
    pattern = _TRAILING_SPACES.sub(r"\1", line.removeprefix(negation))
    stars = [1 if name == "**" else name.count("*") for name in pattern.split("/")]
    if sum(stars) > _MOST_STARS or max(stars) > _MOST_STARS_IN_A_NAME:
        pattern = "*" if negation else ""  # Either way, more is searched.
    body = pattern.removesuffix("/")
    if not body or line.startswith("#"):
        return ""
    anchor = "" if "/" in body else "**/"
    body += "/*" * (body.rpartition("/")[2] == "**")
    return f"{negation}{anchor}{body}{_END}{'d' if pattern.endswith('/') else '?'}"
