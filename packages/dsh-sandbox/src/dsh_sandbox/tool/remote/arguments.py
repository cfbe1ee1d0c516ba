"""The remote tools' arguments as types."""

from dataclasses import dataclass
from typing import Annotated

from ..._common.validation import Expect, Flag, whole_number
from ..arguments import FilledText, SystemText, seconds

Alias = Annotated[str, Expect("a host's alias", before=lambda value: str(value).strip())]
LineCount = Annotated[int, whole_number(1, 2**31)]
Content = Annotated[str, Expect("text of at most 200,000 characters (split the file)", max_length=200_000)]


@dataclass(frozen=True, slots=True)
class ListCall:
    pass


@dataclass(frozen=True, slots=True)
class TerminalCall:
    host: Alias
    command: FilledText
    workdir: SystemText | None = None
    timeout: Annotated[float, seconds(10**9)] = 10**9


@dataclass(frozen=True, slots=True)
class ReadCall:
    host: Alias
    path: FilledText
    offset: LineCount = 1
    limit: LineCount = 500


@dataclass(frozen=True, slots=True)
class WriteCall:
    host: Alias
    path: FilledText
    content: Content


@dataclass(frozen=True, slots=True)
class PatchCall:
    host: Alias
    path: FilledText
    old_string: Annotated[str, Expect("text of 1 to 200,000 characters", min_length=1, max_length=200_000)]
    new_string: Content
    replace_all: Flag = False
