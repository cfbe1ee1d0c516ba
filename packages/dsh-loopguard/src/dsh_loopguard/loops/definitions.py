"""What loop and graph definitions share: finding the file, and checking its fields."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ..config import Parser, read_section
from ..errors import LoopguardError

_NAME = re.compile(r"\w(?:[\w .-]{0,78}[\w-])?")
_SUFFIXES = (".yaml", ".yml")
_TEXT_CHARS = 20_000
_PROBLEMS_SHOWN = 10


def find_definition(word: str, folder: Path) -> Path:
    """`word` is a path, or the name of a file in `folder`."""
    path = Path(word).expanduser()
    if ("/" in word or path.suffix.lower() in (*_SUFFIXES, ".json")) and path.is_file():
        return path.absolute()
    files = sorted(file for file in folder.glob("*") if file.suffix.lower() in _SUFFIXES)
    for spelling in (str, str.casefold):
        for file in files:
            if spelling(word) in (spelling(file.stem), spelling(file.name)):
                return file
    if path.is_file():
        return path.absolute()
    close = get_close_matches(word, [file.stem for file in files], n=1)
    cure = f"Did you mean {close[0]}?" if close else f"Create {folder / 'NAME.yaml'}, or give a file's path."
    raise LoopguardError(
        "LOOPGUARD_BAD_ARGS", f"There is no definition {word!r}, here or in {folder}. {cure}"
    )


def read_fields(
    raw: object, parsers: Mapping[str, Parser], where: str, required: tuple[str, ...]
) -> tuple[dict[str, Any], list[str]]:
    """The valid fields of a mapping, and a sentence for each problem."""
    values, problems = read_section(raw, parsers, where)
    named = {problem.key for problem in problems}
    missing = [] if "" in named else [key for key in required if key not in values and key not in named]
    messages = [problem.message for problem in problems]
    return values, messages + [f"{where}.{key} is missing." for key in missing]


def refusal(source: object, problems: list[str]) -> LoopguardError:
    lines = problems[:_PROBLEMS_SHOWN] + ["…and more."] * (len(problems) > _PROBLEMS_SHOWN)
    separator = " " if len(lines) == 1 else "\n  "
    return LoopguardError("LOOPGUARD_BAD_FILE", f"{source}:{separator}{separator.join(lines)}")


def refuse(source: object, problems: list[str]) -> None:
    if problems:
        raise refusal(source, problems)


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise ValueError("text (in quotes, if it holds `: ` or starts with a bracket)")
    if len(value) > _TEXT_CHARS:
        raise ValueError(f"at most {_TEXT_CHARS:,} characters (put the rest in a file, and name that)")
    return value.strip()


def texts(value: object) -> tuple[str, ...]:
    try:
        return tuple(text(item) for item in (value if isinstance(value, list) else [value]))
    except ValueError as expected:
        raise ValueError(f"a list in which each item is {expected}") from None


def name(value: object) -> str:
    """It becomes part of a file's name."""
    if not isinstance(value, str) or not _NAME.fullmatch(value):
        raise ValueError(
            "up to 80 letters, digits, spaces, dots, dashes and underscores, with no dot at an end"
        )
    return str(value)
