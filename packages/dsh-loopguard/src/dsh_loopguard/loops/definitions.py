"""What loop and graph definitions share: finding the file, and checking its fields."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from .._common.validation import Expect, as_list, check_fields
from ..errors import LoopguardError

_NAME = re.compile(r"\w(?:[\w .-]{0,78}[\w-])?")
_NAME_WORDS = "up to 80 letters, digits, spaces, dots, dashes and underscores, with no dot at an end"
_HALF_A_CHARACTER = re.compile(r"[\ud800-\udc7f\udd00-\udfff]")  # The others stand for a path's bytes.
_QUOTE_IT = "text (in quotes, if it holds `: ` or starts with a bracket)"
_SUFFIXES = (".yaml", ".yml")
_TEXT_CHARS = 20_000
_PROBLEMS_SHOWN = 10


class Plain(str):
    """An unquoted scalar that YAML would take for a number, a flag or a date. Its reader decides."""

    __slots__ = ()


def read_definition(path: Path, data: bytes | None = None) -> object:
    """`data` is what the file holds, if that has been read already."""
    from . import yamlfile  # The YAML library is slow to load, and most commands don't need it.

    return yamlfile.read_yaml(path) if data is None else yamlfile.parse_yaml(data, path)


def definitions_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*") if file.suffix.lower() in _SUFFIXES)


def find_definition(
    word: str, folder: Path, here: str = ".", is_file: Callable[[Path], bool] = Path.is_file
) -> Path:
    """`word` is a path from `here`, or the name of a file in `folder`."""
    path = here / Path(word).expanduser()
    if ("/" in word or path.suffix.lower() in (*_SUFFIXES, ".json")) and is_file(path):
        return path.absolute()
    files = definitions_in(folder)
    for spelling in (str, str.casefold):
        for file in files:
            if spelling(word) in (spelling(file.stem), spelling(file.name)):
                return file
    if is_file(path):
        return path.absolute()
    close = get_close_matches(word, [file.stem for file in files], n=1)
    fix = f"Did you mean {close[0]}?" if close else f"Create {folder / 'NAME.yaml'}, or give a file's path."
    raise LoopguardError("LOOPGUARD_BAD_ARGS", f"There is no definition {word!r}, here or in {folder}. {fix}")


def read_fields(kind: type, raw: object, where: str) -> tuple[dict[str, Any], list[str]]:
    """The valid fields of the dataclass `kind` in a mapping, and a sentence for each problem."""
    values, problems = check_fields(kind, raw, where, "field")
    return values, [problem.message for problem in problems]


def refusal(source: object, problems: list[str]) -> LoopguardError:
    lines = problems[:_PROBLEMS_SHOWN] + ["…and more."] * (len(problems) > _PROBLEMS_SHOWN)
    separator = " " if len(lines) == 1 else "\n  "
    return LoopguardError("LOOPGUARD_BAD_FILE", f"{source}:{separator}{separator.join(lines)}")


def refuse(source: object, problems: list[str]) -> None:
    if problems:
        raise refusal(source, problems)


def _trimmed(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError(_QUOTE_IT)
    if _HALF_A_CHARACTER.search(text):
        raise ValueError("valid Unicode text")
    if len(text) > _TEXT_CHARS:
        raise ValueError(f"at most {_TEXT_CHARS:,} characters (put the rest in a file, and name that)")
    return text.strip()


def _file_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(_NAME_WORDS)
    return name


Text = Annotated[str, Expect(_QUOTE_IT, after=_trimmed)]
Texts = Annotated[
    tuple[str, ...],
    Expect(
        f"a list in which each item is {_QUOTE_IT}",
        before=as_list,
        after=lambda texts: tuple(map(_trimmed, texts)),
    ),
]
Name = Annotated[str, Expect(_NAME_WORDS, after=_file_name)]
"""It becomes part of a file's name."""
