"""Search installed Python libraries for a word, in their source and in their compiled extensions."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..deadline import Deadline

_CODE = (".py", ".pyi", ".so", ".pyd")
_MAX_BYTES = 500_000_000
_MAX_FILE_BYTES = 100_000_000


def may_hold(paths: Iterable[str], word: str, deadline: Deadline) -> bool:
    """False only if all the code in these files and folders was read, and none has the word."""
    return may_match(paths, re.compile(rb"%b(?<!\w%b)(?!\w)" % ((re.escape(word.encode()),) * 2)), deadline)


def may_match(paths: Iterable[str], pattern: re.Pattern[bytes], deadline: Deadline) -> bool:
    total = 0
    try:
        for file in _files(paths):
            total += (size := file.stat().st_size)
            is_too_much = size > _MAX_FILE_BYTES or total > _MAX_BYTES or deadline.passed()
            if is_too_much or pattern.search(file.read_bytes()):
                return True
    except OSError:
        return True
    return False


def _files(paths: Iterable[str]) -> Iterator[Path]:
    for path in paths:
        if os.path.isfile(path):
            yield Path(path)
        for folder, _, names in os.walk(path):
            yield from (Path(folder, name) for name in names if name.endswith(_CODE))
