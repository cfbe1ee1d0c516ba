"""Read the suite's `.env`. No error quotes a value, since it could be a key."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from io import StringIO
from pathlib import Path

from dotenv.parser import parse_stream
from dotenv.variables import parse_variables

_MOST_BYTES = 65_536
_LINE_CHARS = 4_096  # The library's parser is quadratic on some lines.


class SettingsError(Exception):
    """A wrong setting, and its cure."""


def assignments(path: Path) -> list[tuple[str, str]]:
    """Each line's name, in upper case, and its value as written."""
    found = []
    text = _text(path)
    if any(len(line) > _LINE_CHARS for line in text.split("\n")):
        raise SettingsError(f"{path} has a line of over {_LINE_CHARS:,} characters. Export that setting.")
    for line in parse_stream(StringIO(text, newline=None)):
        where = f"{path}, line {line.original.line}"
        if line.error or (line.key and line.value is None):
            raise SettingsError(f"{where}: write it as NAME=value.")
        if line.key and line.value is not None:
            if "\n" in line.value and "HERMES_" in line.value.upper():
                raise SettingsError(f"{where}: a quote is left open, and hides the settings below it.")
            found.append((line.key.upper(), line.value))
    return found


def expanded(written: Iterable[tuple[str, str]], environment: Mapping[str, str]) -> dict[str, str]:
    """With each `${NAME}` filled in, from the environment or an earlier line."""
    values: dict[str, str] = {}
    known, size = ChainMap(dict(environment), values), 0
    for name, value in written:
        parts = (part for line in value.splitlines(keepends=True) for part in parse_variables(line))
        values[name] = "".join(part.resolve(known) for part in parts)
        if (size := size + len(values[name])) > _MOST_BYTES:
            raise SettingsError(f"The .env is over {_MOST_BYTES // 1024} KiB with its variables filled in.")
    return values


def _text(path: Path) -> str:
    # A folder of this name is a virtual environment. A pipe is how a password manager serves the file.
    if path.is_dir() or not (path.exists() or path.is_symlink()):
        return ""
    try:
        with path.open("rb") as file:
            raw = file.read(_MOST_BYTES + 1)
    except OSError as failure:
        raise SettingsError(f"Cannot read {path}: {failure.strerror}. Mend it, or remove it.") from None
    if len(raw) > _MOST_BYTES:
        raise SettingsError(f"{path} is over {_MOST_BYTES // 1024} KiB. Keep only the suite's settings.")
    text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
    if "\0" in text or "\N{REPLACEMENT CHARACTER}" in text:
        raise SettingsError(f"{path} is not UTF-8. Save it as UTF-8.")
    return text
