"""A workspace's text, read with its language's syntax. It asks no server."""

import os
import re
from collections.abc import Callable, Iterable

from ..answers import Place, Span, Spot
from .languages import Language
from .sources import Files, Sources, whole_word
from .tree import Listing, suffix

_IMPORT_REACH = 400
_PREFIX_REACH = 80
HEADER_LINES = 12


class Code:
    def __init__(
        self, language: Language, sources: Sources, listing: Listing, is_served: Callable[[str], bool]
    ) -> None:
        self.language = language
        self.sources = sources
        self.is_served = is_served
        self._listing = listing
        self._matches: dict[str, list[Spot]] = {}

    @property
    def searched_files(self) -> list[str]:
        """The source, and the other files that can name its symbols, each once under its real path."""
        return self._files("own", self._listing.files, (*self.language.ids, *self.language.related))

    @property
    def ignored_files(self) -> list[str]:
        """The source that git ignores."""
        return self._files("ignored", self._listing.ignored, ())

    def _files(self, name: str, paths: list[str], related: tuple[str, ...]) -> Files:
        def real() -> Files:
            links = self._listing.links
            wanted = (path for path in paths if self.is_served(path) or suffix(path) in related)
            return Files(dict.fromkeys(os.path.realpath(path) if path in links else path for path in wanted))

        return self._listing.derived((name, *self.language.ids), real)

    def matches(self, word: str) -> list[Spot]:
        if word not in self._matches:
            self._matches[word] = self.sources.search(self.searched_files, word)
        return self._matches[word]

    def line(self, spot: Spot) -> str:
        return self.sources.line(spot.path, spot.line)

    def place(self, spot: Spot) -> Place:
        return Place(spot, self.sources.line(spot.path, spot.line))

    def word_at(self, spot: Spot) -> re.Match[str] | None:
        words = re.finditer(self.language.word, self.line(spot))
        return next((word for word in words if word.end() > spot.col >= word.start()), None)

    def preceded_by(self, spot: Spot, pattern: str) -> bool:
        start = max(0, spot.col - _PREFIX_REACH)
        return bool(re.compile(f"(?:{pattern})$").search(self.line(spot), start, spot.col))

    def followed_by(self, spot: Spot, name: str, pattern: str) -> bool:
        return bool(re.compile(pattern).match(self.line(spot), spot.col + len(name)))

    def may_declare(self, spot: Spot, name: str) -> bool:
        return self.language.may_declare(self.line(spot), spot.col, name)

    def class_header(self, name: Spot) -> str:
        """A class's declaration, up to the end of its bases."""
        lines = self.sources.text(name.path).lines[name.line : name.line + HEADER_LINES]
        found = re.match(self.language.class_header, "\n".join(lines))
        return found[0] if found else ""

    def in_comment(self, spot: Spot) -> bool:
        """Whether the whole line is a comment."""
        line = self.sources.line(spot.path, spot.line).lstrip()
        return line.startswith(self.language.comment) and "*/" not in line.rstrip("*/ ")

    def in_import(self, spot: Spot) -> bool:
        def covered(text: str, offset: int) -> bool:
            return any(
                each.start() <= offset < each.end() for each in re.finditer(self.language.imports, text)
            )

        if covered(self.line(spot), spot.col):
            return True
        if not re.match(self.language.import_line, self.line(spot)):
            return False
        lines = self.sources.text(spot.path).lines
        before = "".join(f"{line}\n" for line in lines[max(0, spot.line - _IMPORT_REACH) : spot.line])
        return covered(
            before + "\n".join(lines[spot.line : spot.line + _IMPORT_REACH]), len(before) + spot.col
        )

    def name_in(self, span: Span, name: str) -> Spot | None:
        """Where the name stands in a span, which may cover `self.name` or a whole declaration."""
        start = span.start
        if span.end == (start.path, start.line, start.col + len(name)) and self.line(start).startswith(
            name, start.col
        ):
            return start
        pattern = whole_word(name)
        if span.end == (start.path, 0, 0):
            return None  # The whole file: a module.
        for number in range(start.line, min(span.end.line, start.line + 20) + 1):
            line = self.sources.line(start.path, number)
            found = pattern.search(line, start.col if number == start.line else 0)
            if found and Spot(start.path, number, found.start()) <= span.end:
                return Spot(start.path, number, found.start())
        return None

    def names_in(self, spans: Iterable[Span], name: str) -> set[Spot]:
        """The name in each span, or else its start."""
        return {self.name_in(span, name) or span.start for span in spans}

    def narrowed(self, span: Span, name: str) -> Span:
        start = self.name_in(span, name)
        return Span(start, start._replace(col=start.col + len(name))) if start else span
