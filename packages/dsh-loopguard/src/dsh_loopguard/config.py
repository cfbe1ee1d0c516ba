"""Check a section of Hermes' config.yaml against a table of parsers. The same in each dsh package."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

Parser = Callable[[object], object]
"""Returns the clean value, or raises ValueError with what was expected ("true or false")."""


class Problem(NamedTuple):
    key: str
    """The setting concerned; empty when the whole section is wrong."""
    message: str


def plugin_section(config: object, plugin: str) -> object:
    """The raw `plugins.entries.<plugin>.settings`, or whatever stands in its way."""
    for key in ("plugins", "entries", plugin, "settings"):
        if not isinstance(config, Mapping):
            break
        config = config.get(key)
    return config


def read_section(
    raw: object, parsers: Mapping[str, Parser], where: str
) -> tuple[dict[str, object], list[Problem]]:
    """The valid values of a section, and a problem for each wrong value or unknown key."""
    if raw is None:
        return {}, []
    if not isinstance(raw, Mapping):
        return {}, [Problem("", f"{where} must be a mapping of names to values, not {raw!r:.60}.")]
    values: dict[str, object] = {}
    problems: list[Problem] = []
    for key, value in raw.items():
        if key not in parsers:
            problems.append(_unknown_key(str(key), parsers, where))
        elif value is not None:
            try:
                values[key] = parsers[key](value)
            except ValueError as expected:
                problems.append(Problem(key, f"{where}.{key} must be {expected}, not {value!r:.60}."))
    return values, problems


def _unknown_key(key: str, parsers: Mapping[str, Parser], where: str) -> Problem:
    from difflib import get_close_matches

    close = get_close_matches(key.lower(), parsers, n=1)
    cure = f"Did you mean {close[0]}?" if close else f"The settings are: {', '.join(parsers)}."
    # A misspelt safety setting must count as a wrong value of the setting that was meant.
    return Problem(close[0] if close else key, f"{where}.{key} is not a setting. {cure}")


def boolean(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("true or false")
    return word in ("true", "yes", "on", "1")


def integer(low: int, high: int) -> Callable[[object], int]:
    def parse(value: object) -> int:
        digits = str(value).strip()
        if not digits.removeprefix("-").isdecimal() or not low <= int(digits) <= high:
            raise ValueError(f"a whole number from {low} to {high}")
        return int(digits)

    return parse


def strings(value: object) -> tuple[str, ...]:
    """A list of texts; a lone text counts as a list of one."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) and item for item in items):
        raise ValueError("a list of texts")
    return tuple(items)
