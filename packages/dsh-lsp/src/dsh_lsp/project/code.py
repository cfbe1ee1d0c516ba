"""A workspace's text, read with its language's syntax. It asks no server."""

import os
import re
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache

from ..answers import Place, Span, Spot
from .languages import Language
from .listing.tree import Listing, suffix
from .paths import is_inside
from .sources import Files, Sources, whole_word
from .syntax import Syntax
from .workspace import is_dependency

_IMPORT_REACH = 400
# One long line can hold thousands of names, so only so many characters beside each are read.
_PREFIX_REACH, SUFFIX_REACH = 80, 1000
_SYNTAXES_KEPT = 16
HEADER_LINES = 12
DOCTEST_PROMPT = r"[^\S\n]*(?:>>>|\.\.\.) "


class Code:
    def __init__(
        self,
        root: str,
        language: Language,
        sources: Sources,
        listing: Callable[[], Listing],
        is_served: Callable[[str], bool],
    ) -> None:
        self.language = language
        self.sources = sources
        self.is_served = is_served
        self.syntax = lru_cache(_SYNTAXES_KEPT)(lambda path: Syntax(path, sources.text(path), language))
        self._root = root
        self._list = listing
        self._matches: dict[str, list[Spot]] = {}

    @cached_property
    def _listing(self) -> Listing:
        return self._list()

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

    def is_own(self, path: str) -> bool:
        """Whether a file is the project's, and not a dependency's or another checkout's."""
        is_foreign = is_dependency(path[len(self._root) :]) or self._listing.in_other_checkout(path)
        return is_inside(path, self._root) and not is_foreign

    def line(self, spot: Spot) -> str:
        return self.sources.line(spot.path, spot.line)

    def lines(self, spots: Iterable[Spot]) -> list[str]:
        """Each once, since one long line can hold thousands of the spots."""
        return list(dict.fromkeys(map(self.line, spots)))

    def place(self, spot: Spot) -> Place:
        return Place(spot, self.sources.line(spot.path, spot.line))

    def word_at(self, spot: Spot) -> re.Match[str] | None:
        words = re.finditer(self.language.word, self.line(spot))
        return next((word for word in words if word.end() > spot.col >= word.start()), None)

    def preceded_by(self, spot: Spot, pattern: str) -> bool:
        start = max(0, spot.col - _PREFIX_REACH)
        return bool(re.compile(f"(?:{pattern})$").search(self.line(spot), start, spot.col))

    def followed_by(self, spot: Spot, name: str, pattern: str) -> bool:
        start = spot.col + len(name)
        return bool(re.compile(pattern).match(self.line(spot), start, start + SUFFIX_REACH))

    def spells(self, spot: Spot, name: str) -> bool:
        """Whether the name stands there, and not a longer one, such as `name_2` or JavaScript's `name$`."""
        is_word = whole_word(name).match(self.line(spot), spot.col)
        return bool(is_word) and not self.followed_by(spot, name, self.language.word)

    def may_declare(self, spot: Spot, name: str) -> bool:
        return self.language.may_declare(self.line(spot), spot.col, name)

    def sets_own_attribute(self, spot: Spot, name: str) -> bool:
        language = self.language
        return self.preceded_by(spot, language.own_attribute) and self.followed_by(
            spot, name, language.assignment
        )

    def decorators(self, declaration: Spot) -> list[str]:
        """The names of those above a function, apart from the ones that leave its parameters as they are."""
        above = self.sources.text(declaration.path).lines[
            max(0, declaration.line - HEADER_LINES) : declaration.line
        ]
        block = re.split(r"\n\s*\n|\bdef\s.*", "\n".join(["", *above, ""]))[-1]
        names = re.findall(r"(?m)^[ \t]*@(?:[\w.]+\.)?(\w+)", block)
        return [name for name in names if name not in self.language.plain_decorators]

    def is_lookup(self, spot: Spot, name: str) -> bool:
        """Whether the name is joined to others, as in `author__name__startswith`."""
        joint = self.language.lookup_separator
        if not joint or not self.line(spot).startswith(name, spot.col):
            return False
        return self.preceded_by(spot, joint) or self.followed_by(spot, name, joint)

    def is_decorator(self, spot: Spot) -> bool:
        return self.preceded_by(spot, r"^\s*@[\w.]*")

    def is_overload(self, declaration: Spot) -> bool:
        return "overload" in self.decorators(declaration)

    def is_injected(self, function: Spot) -> bool:
        """Whether a framework fills the function's parameters by their names."""
        word = self.word_at(function)
        is_test = word and re.fullmatch(self.language.test_function, word[0])
        return bool(is_test) or not self.language.injecting_decorators.isdisjoint(self.decorators(function))

    def class_header(self, name: Spot) -> str:
        """A class's declaration, up to the end of its bases."""
        lines = self.sources.text(name.path).lines[name.line : name.line + HEADER_LINES]
        found = re.match(self.language.class_header, "\n".join(lines))
        return found[0] if found else ""

    def in_comment(self, spot: Spot) -> bool:
        """Whether the whole line is a comment."""
        line = self.sources.line(spot.path, spot.line).lstrip()
        return line.startswith(self.language.comment) and "*/" not in line.rstrip("*/ ")

    def in_doctest(self, spot: Spot) -> bool:
        return bool(re.match(DOCTEST_PROMPT, self.line(spot)))

    def looks_like_code(self, spot: Spot, name: str) -> bool:
        """In a file of any language: whether the name is a member, a template's field, imported or called."""
        is_reached = self.preceded_by(spot, r"[\w)\]][.:]|\{\{\s*|\bimport\b.*")
        return is_reached or self.followed_by(spot, name, r"\(")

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

    def names_module(self, spot: Spot) -> bool:
        """Whether the word at the spot is a module that is imported or declared there."""
        return self.in_import(spot) or self.preceded_by(spot, self.language.module_statement)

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
