"""Tell whether a same-named symbol is truly another one, or the target in another guise."""

import os
import re
from collections.abc import Collection
from functools import cached_property

from ..answers import Span
from ..client.replies import TYPE_KINDS
from ..client.requests import View
from ..project.paths import is_inside
from ..project.search import Spot
from ..project.workspace import is_dependency
from .targets import module_name

_HEADER_LINES = 12
_MAX_ANCESTORS = 60
_TYPE_KEYWORD = re.compile(r"\b(class|interface|struct|trait|type)\b")
_FOREIGN_ATTRIBUTE = re.compile(r"(?<!\bself)(?<!\bthis)(?<!\bcls)\.$")


class Kinship:
    def __init__(self, view: View, name: str, declarations: Collection[Spot]) -> None:
        self._view = view
        self._name = name
        self._declarations = sorted(declarations)
        self._verdicts: dict[Span, bool] = {}
        self._ancestries: dict[Spot, frozenset[str]] = {}

    def is_stranger(self, definition: Span) -> bool:
        """True only where a use that resolves to `definition` cannot be a use of the target."""
        if definition not in self._verdicts:
            self._verdicts[definition] = self._judge(definition)
        return self._verdicts[definition]

    def may_be_shorthand(self, spot: Spot) -> bool:
        """In `{ name }` one word is a variable and a field, and a server may resolve only the variable."""
        line = self._view.line(spot)
        before, after = line[: spot.col].rstrip()[-1:], line[spot.col + len(self._name) :].lstrip()[:1]
        is_bare = not self._view.language.plain_rename and before in "{," and after in ",}"
        return is_bare and bool(self._own_types) and not self._view.in_import(spot)

    @cached_property
    def _is_injected(self) -> bool:
        for path, line, _ in self._declarations:
            above = "\n".join(self._view.sources.text(path).lines[max(0, line - _HEADER_LINES) : line])
            if re.search(self._view.language.injected, above.rpartition("\n\n")[2]):
                return True
        return False

    def _judge(self, definition: Span) -> bool:
        view = self._view
        spot = view.name_in(definition, self._name)
        if spot is None:
            # A module, or a symbol imported under the target's name. Anything else is a catch-all,
            # such as an index signature or `__getattr__`, and says nothing.
            word = view.word_at(definition.start)
            is_named = (
                word
                and word.end() == definition.end.col
                and not re.fullmatch(view.language.implicit, word[0])
            )
            return bool(is_named) or definition.start[1:] == (0, 0)
        if self._is_copy(spot) or _FOREIGN_ATTRIBUTE.search(view.line(spot)[max(0, spot.col - 8) : spot.col]):
            return False
        # The server stops at an import when it cannot follow it.
        if self._is_ours(spot) and view.in_import(spot):
            return False
        return not (self._is_ours(spot) and self._is_injected) and not self._is_override(spot)

    def _is_ours(self, spot: Spot) -> bool:
        return is_inside(spot.path, self._view.root) and not is_dependency(spot.path[len(self._view.root) :])

    def _is_copy(self, spot: Spot) -> bool:
        """A stub, a build product or an installed copy of the target's own file."""
        is_source = spot.path in self._source_files
        if self._is_ours(spot) and not is_source:
            return True
        return any(
            module_name(spot.path) == module_name(each.path)
            and (not is_source or _is_stub(spot.path) != _is_stub(each.path))
            and spot.path != each.path
            for each in self._declarations
        ) or (
            is_source
            and spot.path.endswith(".d.ts")
            and re.search("/(dist|build|lib|out)/", spot.path) is not None
        )

    @cached_property
    def _source_files(self) -> frozenset[str]:
        return frozenset(self._view.searched_files)

    def _is_override(self, spot: Spot) -> bool:
        """Whether one member overrides the other, so that a call of either may run the other."""
        for ours in self._own_types:
            if not self._is_ours(spot) and not self._ancestry(ours):
                continue
            if theirs := self._type_around(spot):
                structural = self._view.language.structural
                if self._is_ours(spot) and any(
                    re.search(structural, header(self._view, each)) for each in (ours, theirs)
                ):
                    return True
                if (
                    self._descends(ours, theirs)
                    or self._descends(theirs, ours)
                    or self._are_mixed(ours, theirs)
                ):
                    return True
        return False

    @cached_property
    def _own_types(self) -> list[Spot]:
        return list(dict.fromkeys(filter(None, map(self._type_around, self._declarations))))

    def _type_around(self, member: Spot) -> Spot | None:
        """The name of the class that a member belongs to."""
        line = self._view.line(member)
        if member.col == 0 or line.startswith(("def ", "class ", "async def ")):
            return None
        is_attribute = line[: member.col].endswith(".")
        for symbol in self._view.enclosing(member):
            place = self._view.symbol_place(member.path, symbol)
            if place and place.spot != member:
                if symbol.kind in TYPE_KINDS or re.match(r"\s*(export )?type ", place.source):
                    return place.spot
                if not is_attribute:
                    return None
        return None

    def _are_mixed(self, ours: Spot, theirs: Spot) -> bool:
        """Whether some class lists both as its bases, which makes the first override the second."""
        view = self._view
        own, other = view.word_at(ours), view.word_at(theirs)
        if not own or not other or own[0] == other[0] or not self._is_ours(theirs):
            return False
        heirs = (spot for spot in view.matches(own[0]) if _TYPE_KEYWORD.search(view.line(spot), 0, spot.col))
        return any(other[0] in self._bases(spot).values() for spot in heirs if spot != ours)

    def _descends(self, child: Spot, parent: Spot) -> bool:
        name = self._view.word_at(parent)
        return child != parent and name is not None and name[0] in self._ancestry(child)

    def _ancestry(self, start: Spot) -> frozenset[str]:
        """Every name in the headers of a class and its bases, but its own. Names, so that a base that
        the server cannot resolve still counts."""
        if start not in self._ancestries:
            names, seen, queue = set[str](), {start}, [start]
            while queue and len(seen) < _MAX_ANCESTORS:
                bases = self._bases(queue.pop())
                names.update(bases.values())
                for _, spans in self._view.resolve_each(list(bases)):
                    for base in {span.start for span in spans} - seen:
                        word = self._view.word_at(base)
                        if word and _TYPE_KEYWORD.search(self._view.line(base), 0, base.col):
                            names.add(word[0])
                            seen.add(base)
                            queue.append(base)
            self._ancestries[start] = frozenset(names)
        return self._ancestries[start]

    def _bases(self, name: Spot) -> dict[Spot, str]:
        keywords = self._view.language.keywords
        return {
            spot: word[0]
            for offset, line in enumerate(header(self._view, name).split("\n"))
            for word in re.finditer(r"[^\W\d]\w*", line)
            if (spot := Spot(name.path, name.line + offset, word.start())) != name and word[0] not in keywords
        }


def header(view: View, name: Spot) -> str:
    """A class's declaration, up to the end of its bases."""
    lines = view.sources.text(name.path).lines[name.line : name.line + _HEADER_LINES]
    found = re.match(view.language.class_header, "\n".join(lines))
    return found[0] if found else ""


def _is_stub(path: str) -> bool:
    return bool(re.search(r"\.(pyi|d\.[cm]?ts)$", os.path.basename(path)))
