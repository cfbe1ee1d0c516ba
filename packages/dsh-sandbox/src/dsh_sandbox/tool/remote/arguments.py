"""The remote tools' arguments as types."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from ..._common.validation import Expect, Flag, as_list, as_word, whole_number
from ..arguments import FilledText, SystemText, one_of, seconds, valid_unicode

Alias = Annotated[str, Expect("a host's alias", before=lambda value: str(value).strip())]
LineCount = Annotated[int, whole_number(1, 2**31)]
Content = Annotated[str, Expect("text of at most 200,000 characters (split the file)", max_length=200_000)]


def _job_id(text: str) -> str:
    if not re.fullmatch(r"[0-9a-z]{1,32}", text):
        raise ValueError("the id that remote_terminal gave")
    return text


def _judgeable(text: str) -> str:
    """Hermes' guard refuses a command that is much longer, and can take minutes over one long line."""
    if len(text) > 100_000 or any(len(line) > 4000 for line in text.split("\n")):
        raise ValueError("text of at most 100,000 characters, and 4,000 to a line (put more in a file)")
    return valid_unicode(text)


class Direction(StrEnum):
    UPLOAD = "upload"
    DOWNLOAD = "download"


@dataclass(frozen=True, slots=True)
class ListCall:
    pass


@dataclass(frozen=True, slots=True)
class TerminalCall:
    host: Alias
    command: FilledText
    workdir: SystemText | None = None
    timeout: Annotated[float, seconds(10**9)] = 10**9
    stdin: Annotated[str, Expect("text", after=_judgeable)] = ""
    background: Flag = False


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


@dataclass(frozen=True, slots=True)
class JobCall:
    host: Alias
    job: (
        Annotated[str, Expect("a job's id", before=lambda value: str(value).strip(), after=_job_id)] | None
    ) = None
    wait: Annotated[float, Expect("a number of seconds", before=as_word, ge=0)] = 0
    offset: Annotated[int, whole_number(0, 2**62)] | None = None
    kill: Flag = False


@dataclass(frozen=True, slots=True)
class CopyCall:
    host: Alias
    direction: Annotated[Direction, one_of(Direction)]
    local_path: FilledText
    remote_path: FilledText
    overwrite: Flag = False
    exclude: Annotated[tuple[FilledText, ...], Expect("a list of names or globs", before=as_list)] = ()
