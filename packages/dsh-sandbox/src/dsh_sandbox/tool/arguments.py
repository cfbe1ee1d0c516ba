"""Read a tool call's arguments, naming any that is wrong."""

from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from typing import TypeVar

from .errors import SandboxError

T = TypeVar("T")


class Arguments:
    def __init__(self, given: Mapping[str, object], known: Collection[str], code: str) -> None:
        # Some models fill every argument that they don't need with null.
        self._given = {name: value for name, value in given.items() if value is not None}
        self._code = code
        for name in self._given.keys() - set(known):
            close = get_close_matches(str(name), known, n=1)
            cure = (
                f"Did you mean {close[0]}?" if close else f"The arguments are: {', '.join(known) or 'none'}."
            )
            raise SandboxError(code, f"{name!s:.60} is not an argument. {cure}")

    def get(self, name: str, parse: Callable[[object], T], default: T) -> T:
        """An optional argument; an empty text counts as left out."""
        return default if self._given.get(name, "") == "" else self.require(name, parse)

    def require(self, name: str, parse: Callable[[object], T]) -> T:
        if name not in self._given:
            raise SandboxError(self._code, f"{name} is required.")
        try:
            return parse(self._given[name])
        except ValueError as expected:
            message = f"{name} must be {expected}, not {self._given[name]!r:.60}."
            raise SandboxError(self._code, message) from None


def text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("text")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise ValueError("valid Unicode text") from None
    return value


def system_text(value: object) -> str:
    """Text that can be a path, a program's argument or a variable's value."""
    checked = text(value)
    if "\0" in checked or len(checked.encode()) > 120_000:
        raise ValueError("text of at most 120,000 bytes, without NUL characters")
    return checked


def filled_text(value: object) -> str:
    if not system_text(value).strip():
        raise ValueError("text that is not empty")
    return str(value)


def one_of(*choices: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if (word := str(value).strip().lower()) not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return word

    return parse


def seconds(most: float) -> Callable[[object], float]:
    def parse(value: object) -> float:
        try:
            number = float(str(value))
        except ValueError:
            number = 0
        if not 0 < number <= most:
            raise ValueError(f"a number of seconds above 0 and at most {most:g}")
        return number

    return parse
