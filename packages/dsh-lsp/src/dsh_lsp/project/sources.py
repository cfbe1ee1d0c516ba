"""The project's text as one query sees it, and whole-word search in it."""

import re
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache

from ..answers import Spot
from ..deadline import Deadline
from .listing.stamps import stamp
from .search import Outcomes, outcomes_for, search_file
from .text import Text, read_text

_TEXTS_KEPT, _TEXTS_ALWAYS_KEPT = 6, 2
_CHARACTERS_KEPT = 600_000
_SEARCHES_KEPT = 256
_FILES_PER_CLOCK_CHECK = 32


@lru_cache(maxsize=64)
def whole_word(word: str) -> re.Pattern[str]:
    # The word comes first because `re` skips quickly only to a literal prefix.
    return re.compile(rf"{re.escape(word)}(?<!\w{re.escape(word)})(?!\w)")


class Files(list[str]):
    """Paths from one `Listing`, which stand for files that do not change. So a search need not look twice."""

    def __init__(self, paths: Iterable[str]) -> None:
        super().__init__(paths)
        self.candidates: dict[Hashable, list[str]] = {}
        """For each recent search, the only files that it has to look at again."""


class Sources:
    """Keeps the lines that matter and only a few whole files, so memory follows the answer, not the tree."""

    def __init__(self, read_refusal: Callable[[str], str | None], deadline: Deadline) -> None:
        self.unsearched: dict[str, str] = {}
        """Files that may hold a word, with the reason why they could not be searched."""
        self._holders: defaultdict[re.Pattern[str], list[str]] = defaultdict(list)
        self.with_bom: set[str] = set()
        self.read_refusal = read_refusal
        self._deadline = deadline
        self._texts: OrderedDict[str, Text] = OrderedDict()
        self._lines: defaultdict[str, dict[int, str]] = defaultdict(dict)

    def text(self, path: str) -> Text:
        text = self._texts.pop(path) if path in self._texts else read_text(path)
        self._texts[path] = text
        while len(self._texts) > _TEXTS_KEPT or (len(self._texts) > _TEXTS_ALWAYS_KEPT and self._is_full()):
            self._texts.popitem(last=False)
        if text.bom:
            self.with_bom.add(path)
        return text

    def release(self) -> None:
        """A query's objects refer to each other, so its texts would stay until the collector ran."""
        self._texts.clear()
        self._lines.clear()

    def _is_full(self) -> bool:
        return sum(len(each.original) for each in self._texts.values()) > _CHARACTERS_KEPT

    def line(self, path: str, number: int) -> str:
        """Raises IndexError past the end of the file."""
        known = self._lines[path]
        if number not in known:
            known[number] = self.text(path).lines[number]
        return known[number]

    def search(self, paths: Iterable[str], word: str) -> list[Spot]:
        needle = _ascii_part(word)
        with outcomes_for(word) as outcomes:
            return self._scan(paths, whole_word(word), lambda data: needle in data, outcomes, word)

    def search_near(self, paths: Iterable[str], word: str, clues: Iterable[str]) -> list[Spot]:
        """Each match of the word in the files that also hold one of the clues."""
        needle, others = _ascii_part(word), [_ascii_part(each) for each in clues]

        def may_match(data: bytes) -> bool:
            return needle in data and any(each in data for each in others)

        return self._scan(paths, whole_word(word), may_match, {}, (word, frozenset(others)))

    def search_part(self, paths: Iterable[str], part: str) -> list[Spot]:
        """Each match of a part of a word, in any case."""
        needle, pattern = _ascii_part(part).lower(), re.compile(re.escape(part), re.IGNORECASE)
        return self._scan(paths, pattern, lambda data: needle in data.lower(), {}, pattern)

    def holding(self, word: str) -> list[str]:
        """The files in which earlier searches met the word, even as part of a longer one."""
        return list(dict.fromkeys(self._holders[whole_word(word)]))

    def _scan(
        self,
        paths: Iterable[str],
        pattern: re.Pattern[str],
        may_match: Callable[[bytes], bool],
        outcomes: Outcomes,
        key: Hashable,
    ) -> list[Spot]:
        found: list[Spot] = []
        now = time.time_ns()
        remembered = paths.candidates if isinstance(paths, Files) else {}
        candidates = []
        for count, path in enumerate(remembered.get(key, paths)):
            if count % _FILES_PER_CLOCK_CHECK == 0 and self._deadline.passed():
                self.unsearched[f"{path} and the files after it"] = "time ran out"
                return found
            current = stamp(path)
            seen, matches = outcomes.get(path, (None, None))
            if not current or seen != current:
                try:
                    matches = search_file(path, pattern, may_match)
                except (OSError, ValueError) as error:
                    self.unsearched[path] = str(error.strerror if isinstance(error, OSError) else error)
                    candidates.append(path)
                    continue
                if current and not current.is_recent(now):
                    outcomes[path] = current, matches
            if matches or (current and current.links > 1):
                candidates.append(path)
            if matches and not self.read_refusal(path):
                self._holders[pattern].append(path)
                self._lines[path].update(matches.lines)
                self.with_bom.update([path] if matches.has_bom else [])
                found += matches.spots
        if len(remembered) >= _SEARCHES_KEPT:
            remembered.clear()
        remembered[key] = candidates
        return found


def _ascii_part(word: str) -> bytes:
    """The longest part that is the same in UTF-8 and in the older encodings."""
    return str(max(re.findall(r"[ -~]+", word), key=len, default="")).encode()
