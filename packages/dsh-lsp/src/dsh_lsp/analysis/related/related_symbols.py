"""Tell whether a same-named symbol is truly another one, or an override, a stub or a copy of the target."""

import re
from collections.abc import Collection
from functools import cached_property

from ...answers import Span, Spot
from ...client.requests import Client
from ...project.code import HEADER_LINES
from .hierarchy import Hierarchy

_MAX_ANCESTORS = 60


class RelatedSymbols:
    def __init__(self, client: Client, name: str, declarations: Collection[Spot]) -> None:
        self._client = client
        self._name = name
        self._declarations = sorted(declarations)
        self._type_keyword = re.compile(client.language.type_keyword)
        self._hierarchy = Hierarchy(client)
        self._verdicts: dict[Span, bool] = {}
        self._ancestries: dict[Spot, frozenset[str]] = {}

    def is_unrelated(self, definition: Span) -> bool:
        """True only where a use that resolves to `definition` cannot be a use of the target."""
        if definition not in self._verdicts:
            self._verdicts[definition] = self._judge(definition)
        return self._verdicts[definition]

    def may_be_shorthand(self, spot: Spot) -> bool:
        """In `{ name }` one word is a variable and a field, and a server may resolve only the variable."""
        code, language = self._client.code, self._client.language
        before, after = language.shorthand
        return (
            not language.plain_rename
            and code.preceded_by(spot, before)
            and code.followed_by(spot, self._name, after)
            and bool(self._own_types)
            and not code.in_import(spot)
        )

    @cached_property
    def _is_injected(self) -> bool:
        for path, line, _ in self._declarations:
            above = "\n".join(self._client.sources.text(path).lines[max(0, line - HEADER_LINES) : line])
            if re.search(self._client.language.injected, above.rpartition("\n\n")[2]):
                return True
        return False

    def _judge(self, definition: Span) -> bool:
        client = self._client
        spot = client.code.name_in(definition, self._name)
        if spot is None:
            # A module, or a symbol imported under the target's name. Anything else is a catch-all,
            # such as an index signature or `__getattr__`, and says nothing.
            word = client.code.word_at(definition.start)
            is_named = (
                word
                and word.end() == definition.end.col
                and not re.fullmatch(client.language.implicit, word[0])
            )
            return bool(is_named) or definition.start[1:] == (0, 0)
        if self._is_copy(spot) or client.code.preceded_by(spot, client.language.foreign_attribute):
            return False
        # The server stops at an import when it cannot follow it.
        if self._is_ours(spot) and client.code.in_import(spot):
            return False
        return not (self._is_ours(spot) and self._is_injected) and not self._is_override(spot)

    def _is_ours(self, spot: Spot) -> bool:
        return self._client.code.is_own(spot.path)

    def _is_copy(self, spot: Spot) -> bool:
        """A stub, a build product or an installed copy of the target's own file."""
        language, is_source = self._client.language, spot.path in self._source_files
        if self._is_ours(spot) and not is_source:
            return True
        is_stub = bool(re.search(language.stub, spot.path))
        return bool(is_source and re.search(language.built, spot.path)) or any(
            language.module_name(spot.path) == language.module_name(each.path)
            and (not is_source or is_stub != bool(re.search(language.stub, each.path)))
            and spot.path != each.path
            for each in self._declarations
        )

    @cached_property
    def _source_files(self) -> frozenset[str]:
        return frozenset(self._client.code.searched_files)

    def _is_override(self, spot: Spot) -> bool:
        """Whether one member overrides the other, so that a call of either may run the other."""
        for ours in self._own_types:
            if not self._is_ours(spot) and not self._ancestry(ours):
                continue
            if not (theirs := self._hierarchy.owner(spot)):
                # An object literal fits an interface as well as a class does.
                symbol = self._hierarchy.is_protocol(ours) and self._client.outlines.declared_at(spot)
                if symbol and symbol.parent and symbol.kind in ("method", "property"):
                    return True
            else:
                if self._is_ours(spot) and (self._fulfils(ours, theirs) or self._fulfils(theirs, ours)):
                    return True
                if (
                    self._descends(ours, theirs)
                    or self._descends(theirs, ours)
                    or self._are_mixed(ours, theirs)
                ):
                    return True
        return False

    def _fulfils(self, candidate: Spot, protocol: Spot) -> bool:
        """Only where members override by name is it known what a class inherits."""
        return self._hierarchy.is_protocol(protocol) and (
            not self._client.language.overrides_by_name or self._hierarchy.fits(candidate, protocol)
        )

    @cached_property
    def _own_types(self) -> list[Spot]:
        return list(dict.fromkeys(filter(None, map(self._hierarchy.owner, self._declarations))))

    def _are_mixed(self, ours: Spot, theirs: Spot) -> bool:
        """Whether some class lists both as its bases, which makes the first override the second."""
        client = self._client
        own, other = client.code.word_at(ours), client.code.word_at(theirs)
        if not own or not other or own[0] == other[0] or not self._is_ours(theirs):
            return False
        subclasses = (
            spot
            for spot in client.code.matches(own[0])
            if self._type_keyword.search(client.code.line(spot), 0, spot.col)
        )
        return any(other[0] in self._bases(spot).values() for spot in subclasses if spot != ours)

    def _descends(self, child: Spot, parent: Spot) -> bool:
        name = self._client.code.word_at(parent)
        return child != parent and name is not None and name[0] in self._ancestry(child)

    def _ancestry(self, start: Spot) -> frozenset[str]:
        """Every name in the headers of a class and its bases, but its own. Names, so that a base that
        the server cannot resolve still counts."""
        if start not in self._ancestries:
            names, seen, queue = set[str](), {start}, [start]
            while queue and len(seen) < _MAX_ANCESTORS:
                bases = self._bases(queue.pop())
                names.update(bases.values())
                for spans in self._client.definitions_of_each(list(bases)).values():
                    for base in {span.start for span in spans} - seen:
                        word = self._client.code.word_at(base)
                        if word and self._type_keyword.search(self._client.code.line(base), 0, base.col):
                            names.add(word[0])
                            seen.add(base)
                            queue.append(base)
            self._ancestries[start] = frozenset(names)
        return self._ancestries[start]

    def _bases(self, name: Spot) -> dict[Spot, str]:
        keywords = self._client.language.keywords
        return {
            spot: word[0]
            for offset, line in enumerate(self._hierarchy.header(name).split("\n"))
            for word in re.finditer(r"[^\W\d]\w*", line)
            if (spot := Spot(name.path, name.line + offset, word.start())) != name and word[0] not in keywords
        }
