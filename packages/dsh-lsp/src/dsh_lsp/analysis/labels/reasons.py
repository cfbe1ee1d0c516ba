"""Why each unconfirmed place could not be confirmed, and how likely it is to be a use."""

import re
import sys
from collections import Counter
from collections.abc import Iterable
from enum import IntEnum, auto
from functools import cached_property
from typing import NamedTuple

from ...answers import Place, Spot, Why
from ...client.requests import Client
from ...project.languages import PYTHON
from ...project.paths import is_inside
from ...project.syntax import Syntax
from ...project.text import Text
from ..matches.cross_check import Uses
from ..related.family import Role
from ..related.hierarchy import Hierarchy
from .indentation import Indentation

_RECEIVER_REACH = 80
# For the text before a name, read backwards: the access, any brackets, and the receiver's last word.
_ACCESS = re.compile(r"(?:\.(?!\.)[?!]?|::|>-)(?:(\)[^()]*\(|\][^\[\]]*\[)?([\w$]{1,40}+)(?![\w$]))?")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


class Chance(IntEnum):
    HIGH = auto()
    FAIR = auto()
    LOW = auto()
    PROSE = auto()
    COMMENT = auto()


class Ranked(NamedTuple):
    places: list[Place]
    likely: int
    """How many of the first have a fair chance."""


def ranked(client: Client, uses: Uses, spots: Iterable[Spot] | None = None) -> Ranked:
    """The unconfirmed places, or else the given ones, each with its reason, the likeliest first."""
    reasons = _Reasons(client, uses)
    groups: dict[tuple[Chance, Why, str], list[Place]] = {}
    for spot in sorted([*uses.unconfirmed, *uses.unchecked] if spots is None else spots):
        line = client.code.line(spot)
        receiver = receiver_of(line, spot.col)
        why, chance = reasons.of(spot, line, receiver)
        shown = receiver or "" if chance < Chance.PROSE else ""
        groups.setdefault((chance, why, shown), []).append(Place(spot, line, why=why, receiver=shown))
    # One receiver with hundreds of matches must not crowd out the rare ones.
    order = sorted(groups, key=lambda key: (key[0], key[1] is Why.UNCHECKED, len(groups[key])))
    likely = sum(len(groups[key]) for key in order if key[0] <= Chance.FAIR)
    return Ranked([place for key in order for place in groups[key]], likely)


def receiver_of(line: str, col: int) -> str | None:
    """`ctx` in `self.ctx.invoke`. Empty if it has no name on this line, and None if there is no receiver."""
    if not (access := _ACCESS.match(line[max(0, col - _RECEIVER_REACH) : col][::-1])):
        return None
    brackets, word = access.groups("")
    return sys.intern(word[::-1] + brackets[-1:] + brackets[:1])


class _Literals:
    """Lexes a Python file only from one function to the next, since few of them hold a match."""

    def __init__(self, client: Client, path: str) -> None:
        self.path = path
        self._language, self._lines = client.language, client.sources.text(path).lines
        self._indentation = Indentation(self._lines) if client.language.name == PYTHON.name else None
        self._lexed: tuple[range, Syntax] | None = None

    def kind_at(self, spot: Spot) -> Why | None:
        if not self._lexed or spot.line not in self._lexed[0]:
            stretch = self._stretch_around(spot.line)
            text = Text("\n".join(self._lines[stretch.start : stretch.stop]), "utf-8")
            self._lexed = stretch, Syntax(self.path, text, self._language)
        stretch, syntax = self._lexed
        return literal_kind(syntax, spot._replace(line=spot.line - stretch.start))

    def _stretch_around(self, line: int) -> range:
        count = len(self._lines)
        if not self._indentation:
            return range(count)
        is_header = self._indentation.is_header
        first = next(filter(is_header, range(line, 0, -1)), 0)
        return range(first, next(filter(is_header, range(line + 1, count)), count))


class _Reasons:
    def __init__(self, client: Client, uses: Uses) -> None:
        self._client, self._uses = client, uses
        self._literals: _Literals | None = None
        self._chances: dict[str, Chance] = {}

    def of(self, spot: Spot, line: str, receiver: str | None) -> tuple[Why, Chance]:
        code, name = self._client.code, self._uses.name
        if spot in self._uses.unchecked:
            return Why.UNCHECKED, max(Chance.FAIR, self._by_receiver(receiver)) if receiver else Chance.LOW
        if code.in_comment(spot):
            return Why.COMMENT, Chance.COMMENT
        if not code.is_served(spot.path):
            return Why.OTHER_LANGUAGE, Chance.FAIR if code.looks_like_code(spot, name) else Chance.PROSE
        if literal := self._literal(spot):
            if literal is Why.COMMENT:
                return literal, Chance.COMMENT
            is_name = code.preceded_by(spot, r"""['"`]([\w.]+(\.|:|__))?""")
            is_name = is_name and code.followed_by(spot, "", r"""[\w.]+['"`]""")
            return literal, Chance.FAIR if is_name else Chance.PROSE
        why = self._in_code(spot, line, receiver)
        if receiver is not None and why in (Why.UNTYPED_RECEIVER, Why.OTHER_PROJECT, Why.IGNORED_FILE):
            return why, self._by_receiver(receiver)
        return why, Chance.FAIR if why in (Why.KEYWORD, Why.UNRESOLVED) else Chance.HIGH

    def _in_code(self, spot: Spot, line: str, receiver: str | None) -> Why:
        client, code, name = self._client, self._client.code, self._uses.name
        if not is_inside(spot.path, client.root):
            return Why.OTHER_PROJECT
        if spot.path in self._ignored:
            return Why.IGNORED_FILE
        if spot in self._uses.stale:
            return Why.UNTYPED_RECEIVER
        if spot in self._uses.disputed or code.in_import(spot):
            return Why.IMPORT
        meanings = [
            meaning
            for span in client.known_definitions(spot)
            if (meaning := code.name_in(span, name))
            and not code.preceded_by(meaning, client.language.foreign_attribute)
        ]
        if meanings:
            if all(map(code.in_import, meanings)):
                return Why.IMPORT
            is_member = receiver is not None or client.outlines.declared_at(spot)
            return Why.OVERRIDE if self._uses.family.role is Role.MEMBER and is_member else Why.NAMESAKE
        if receiver is not None:
            return Why.UNTYPED_RECEIVER
        is_keyword = client.language.keyword_arguments and code.followed_by(spot, "", r"\w+=(?!=)")
        return Why.KEYWORD if is_keyword else Why.UNRESOLVED

    def _literal(self, spot: Spot) -> Why | None:
        # Spots come in order, so one file is enough to hold.
        if not self._literals or self._literals.path != spot.path:
            self._literals = _Literals(self._client, spot.path)
        return self._literals.kind_at(spot)

    def _by_receiver(self, receiver: str) -> Chance:
        """By its name, and by what the server made of that name where it knew the type."""
        if receiver not in self._chances:
            ours, others = (counts[receiver] for counts in self._typed_receivers)
            if ours > others or any(_stands_for(receiver, each) for each in self._owners):
                self._chances[receiver] = Chance.HIGH
            else:
                is_likely_other = others > ours or len(self._uses.unchecked) > len(self._uses.unconfirmed)
                self._chances[receiver] = Chance.LOW if is_likely_other else Chance.FAIR
        return self._chances[receiver]

    @cached_property
    def _typed_receivers(self) -> tuple[Counter[str | None], Counter[str | None]]:
        """The receivers of the confirmed uses, and those of the matches that are other symbols."""
        code, uses = self._client.code, self._uses
        listed = (uses.unchecked, uses.unconfirmed, uses.confirmed)
        others = set(code.matches(uses.name)).difference(*listed)
        ours, theirs = (
            Counter(receiver_of(code.line(spot), spot.col) for spot in spots)
            for spots in (uses.confirmed, others)
        )
        del ours[""], theirs[""]
        return ours, theirs

    @cached_property
    def _owners(self) -> set[str]:
        """The names of the symbol's classes, or else of its module."""
        client, uses = self._client, self._uses
        if uses.family.role is not Role.MEMBER:
            return {client.language.module_name(spot.path) for spot in uses.declarations}
        classes = uses.family.classes or filter(None, map(Hierarchy(client).owner, uses.declarations))
        return {word[0] for spot in classes if (word := client.code.word_at(spot))}

    @cached_property
    def _ignored(self) -> frozenset[str]:
        return frozenset(self._client.code.ignored_files)


def literal_kind(syntax: Syntax, spot: Spot) -> Why | None:
    """A string that is a statement of its own is documentation, and counts as a comment."""
    offset = syntax.offset(spot)
    if not (literal := syntax.literal_at(offset)) or syntax.is_code(offset):
        return None
    before = syntax.text[syntax.offset(syntax.spot(literal.start)._replace(col=0)) : literal.start]
    is_documentation = syntax.text.startswith(('"""', "'''"), literal.start) and not before.strip(" \trRuU")
    return Why.COMMENT if literal.is_comment or is_documentation else Why.STRING


def _stands_for(receiver: str, owner: str) -> bool:
    """As `ctx` does for `Context`, and `cli_runner` for `CliRunner`."""
    ours, theirs = _WORDS.findall(receiver), _WORDS.findall(owner)
    if not ours or not theirs or len(short := ours[-1].lower()) < 2:
        return False
    if short in ("".join(theirs).lower(), "".join(word[0] for word in theirs).lower()):
        return True
    letters = iter(last := theirs[-1].lower())
    return short[0] == last[0] and all(letter in letters for letter in short)
