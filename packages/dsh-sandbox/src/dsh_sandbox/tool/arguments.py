"""The tools' arguments as types, checked with a message that names any that is wrong."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import MISSING, dataclass, field, fields
from enum import StrEnum
from typing import Annotated, Any, TypeVar

from .._common.validation import Expect, Flag, as_word, check_fields
from ..confine.request import Mode
from ..domains import Domains
from ..errors import SandboxError

T = TypeVar("T")
MAX_SECONDS = 600

_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def parse(kind: type[T], given: Mapping[str, object], code: str) -> T:
    # Some models fill every argument that they don't need with null, or with an empty text.
    required = {each.name for each in fields(kind) if each.default is each.default_factory is MISSING}  # type: ignore[arg-type]
    filled = {name: value for name, value in given.items() if value not in (None, "") or name in required}
    values, problems = check_fields(kind, filled, noun="argument")
    if problems:
        raise SandboxError(code, problems[0].message)
    return kind(**values)


def valid_unicode(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("valid Unicode text") from None
    return text


def _system_text(text: str) -> str:
    """Text that can be a path, a program's argument or a variable's value."""
    if len(valid_unicode(text).encode()) > 120_000 or "\0" in text:
        raise ValueError("text of at most 120,000 bytes, without NUL characters")
    return text


def _filled(text: str) -> str:
    if not _system_text(text).strip():
        raise ValueError("text that is not empty")
    return text


def _as_command(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith('["'):
        with suppress(ValueError):  # Some models send a list as its JSON text.
            value = json.loads(value)
    return [str(w) if isinstance(w, int | float) else w for w in value] if isinstance(value, list) else value


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _command(command: str | tuple[str, ...]) -> str | tuple[str, ...]:
    words = (command,) if isinstance(command, str) else command
    _filled(next(iter(words), ""))
    _system_text(" ".join(words))
    return command


def _variables(given: Mapping[str, object]) -> dict[str, str]:
    if not all(_VARIABLE_NAME.fullmatch(n) and isinstance(v, str | int | float) for n, v in given.items()):
        raise ValueError(_VARIABLES)
    return {n: _system_text(v if isinstance(v, str) else json.dumps(v)) for n, v in given.items()}


def one_of(choices: type[StrEnum]) -> Expect:
    return Expect(f"one of {', '.join(choices)}", before=as_word)


def seconds(most: int) -> Expect:
    return Expect(f"a number of seconds above 0 and at most {most}", before=as_word, gt=0, le=most)


class Action(StrEnum):
    RUN = "run"
    CHECK = "check"
    DIFF = "diff"
    APPLY = "apply"
    DISCARD = "discard"
    UNDO = "undo"
    ALLOW = "allow"


class Reach(StrEnum):
    CONVERSATION = "conversation"
    PROJECT = "project"


_VARIABLES = 'an object of variable names and texts, such as {"DEBUG":"1"}'
SystemText = Annotated[str, Expect("text", after=_system_text)]
FilledText = Annotated[str, Expect("text", after=_filled)]
CommandLine = Annotated[
    str | tuple[str, ...],
    Expect("a shell command, or a list of a program and its arguments", before=_as_command, after=_command),
]
Input = Annotated[str, Expect("text of at most 1,000,000 characters (put more in a file)", max_length=10**6)]


@dataclass(frozen=True, slots=True)
class SandboxCall:
    action: Annotated[Action, one_of(Action)] = Action.RUN
    cmd: CommandLine | None = None
    mode: Annotated[Mode, one_of(Mode)] | None = None
    workspace: SystemText | None = None
    cwd: SystemText | None = None
    timeout: Annotated[float, seconds(10**9)] = 60
    network: Flag = False
    domains: Domains = ()
    env: Annotated[dict[str, Any], Expect(_VARIABLES, after=_variables)] = field(default_factory=dict)
    stdin: Input = ""
    preview: FilledText | None = None
    session: Flag = False
    paths: Annotated[tuple[FilledText, ...], Expect("a list of paths", before=_as_list)] = ()
    ports: Annotated[tuple[int, ...], Expect("a list of port numbers", before=_as_list)] = ()
    scope: Annotated[Reach, one_of(Reach)] = Reach.CONVERSATION
