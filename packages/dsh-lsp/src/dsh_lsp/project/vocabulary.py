"""The words in a project's files, for ranking symbols by use and for suggesting a name."""

from collections.abc import Callable, Iterable, Iterator
from difflib import get_close_matches

from ..deadline import Deadline
from .text import read_bytes

# Bytes past ASCII stay, as they belong to names in UTF-8.
_ONLY_WORDS = bytes(byte if byte > 127 or chr(byte).isalnum() or byte in b"_$" else 32 for byte in range(256))
_CLOSE_ENOUGH = 0.75
_LENGTH_SLACK = 3


def words_by_file(
    paths: Iterable[str], read_refusal: Callable[[str], str | None], deadline: Deadline
) -> Iterator[tuple[str, list[bytes]]]:
    """It passes over what cannot be read, and ends early when time runs out."""
    for path in paths:
        if deadline.passed():
            return
        try:
            if not read_refusal(path):
                yield path, read_bytes(path).translate(_ONLY_WORDS).split()
        except (OSError, ValueError):
            continue


def closest(word: str, choices: Iterable[str]) -> str | None:
    """Case and underscores count only between words that are otherwise the same."""
    spellings: dict[str, list[str]] = {}
    for each in choices:
        if each != word and abs(len(each) - len(word)) <= _LENGTH_SLACK:
            spellings.setdefault(_plain(each), []).append(each)
    best = get_close_matches(_plain(word), spellings, n=1, cutoff=_CLOSE_ENOUGH)
    return get_close_matches(word, spellings[best[0]], n=1, cutoff=0)[0] if best else None


def _plain(word: str) -> str:
    return word.lower().replace("_", "")
