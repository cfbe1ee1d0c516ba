"""A bounded loop's definition. No I/O."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from typing import Annotated

from ..._common.validation import Expect, whole_number
from ..definitions import Text, Texts, read_fields, refuse
from ..files import matcher

_GLOBS = "a list of globs inside the project, such as tests/ or '*.lock'"
# pathspec tries every way to share a name among the stars, so each one multiplies the cost.
_MOST_STARS, _MOST_STARS_IN_A_NAME = 8, 3


def _inside(globs: tuple[str, ...]) -> tuple[str, ...]:
    if any(glob.startswith("~") or ".." in glob.split("/") for glob in globs):
        raise ValueError(_GLOBS)
    for glob in globs:
        stars = [1 if part == "**" else part.count("*") for part in glob.split("/")]
        if sum(stars) > _MOST_STARS or max(stars) > _MOST_STARS_IN_A_NAME:
            raise ValueError(
                f"globs with at most {_MOST_STARS} stars, and {_MOST_STARS_IN_A_NAME} between two slashes"
            )
    try:
        matcher(globs)
    except ValueError:
        raise ValueError(_GLOBS) from None
    return globs


@dataclass(frozen=True, slots=True)
class Loop:
    name: Text
    goal: Text
    criteria: Texts = ()
    checks: Texts = ()
    max_attempts: Annotated[int, whole_number(1, 1_000)] = 3
    protect: Annotated[Texts, Expect(_GLOBS, after=_inside)] = ()

    @property
    def digest(self) -> str:
        """Of what `done` vouches for."""
        return hashlib.sha256(json.dumps([self.goal, self.criteria, self.checks]).encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class _Written(Loop):
    """A file may also hold these notes for people. The file's own name is the loop's."""

    name: Text = field(default="", kw_only=True)
    description: Text = ""


def parse_loop(raw: object, name: str, source: object) -> Loop:
    values, problems = read_fields(_Written, raw, "loop")
    refuse(source, problems)
    values.pop("description", None)
    values["name"] = name
    return Loop(**values)


def name_from_goal(loop: Loop) -> str:
    """For a loop that has no file. The same goal and checks give the same name."""
    words = re.findall(r"[^\W_]{1,12}", loop.goal.lower())[:4]
    return "-".join([*words, loop.digest[:6]])
