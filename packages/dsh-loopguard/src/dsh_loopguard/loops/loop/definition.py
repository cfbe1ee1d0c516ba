"""A bounded loop's definition. No I/O."""

from dataclasses import dataclass, field
from typing import Annotated

from ..._common.validation import whole_number
from ..definitions import Text, Texts, read_fields, refuse


@dataclass(frozen=True, slots=True)
class Loop:
    name: Text
    goal: Text
    criteria: Texts = ()
    checks: Texts = ()
    max_attempts: Annotated[int, whole_number(1, 1_000)] = 3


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
