"""The classes of a project: their bases, their subclasses, and the members that they declare."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from ...answers import Spot
from ...client.replies import TYPE_KINDS
from ...client.requests import Client
from ...project.code import HEADER_LINES

_MAX_CLASSES = 2_000
_PLAIN_BASES = ("object", "ABC", "Generic", "Protocol")
_NOT_A_BASE = re.compile(r"\[[^\[\]]*\]|<[^<>]*>|#.*|\b\w+\s*=\s*[\w.]+|\b\w+\.")


class Hierarchy:
    """A class is known by the spot of its name."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._type_keyword = re.compile(client.language.type_keyword)
        self._bases: dict[Spot, dict[Spot, list[Spot]]] = {}
        self._subclasses: dict[Spot, list[Spot]] = {}
        self._members: dict[tuple[str, str], dict[Spot, set[Spot]]] = {}

    def owner(self, member: Spot) -> Spot | None:
        """The class that a member belongs to."""
        client = self._client
        line = client.code.line(member)
        if member.col == 0 or re.match(client.language.private_block, line):
            return None
        is_attribute = line[: member.col].endswith(".")
        for symbol in client.outlines.enclosing(member):
            place = client.outlines.place(member.path, symbol)
            if place and place.spot != member:
                if symbol.kind in TYPE_KINDS or re.match(client.language.type_alias, place.source):
                    return place.spot
                if not is_attribute:
                    return None
        return None

    def bases(self, owner: Spot) -> list[Spot]:
        """Those that it names, in their order."""
        return [base for found in self._bases_of(owner).values() for base in found]

    def lineage(self, start: Spot) -> list[Spot]:
        """The class and all its bases."""
        return self._reach(start, self.bases)

    def offspring(self, start: Spot) -> list[Spot]:
        """The class and all its subclasses in the project."""
        return self._reach(start, self._subclasses_of)

    def unknown_bases(self, start: Spot) -> list[Spot]:
        """Where a class of its lineage names a base that the server cannot find."""
        client = self._client
        written = [
            spot for each in self.lineage(start) for spot, found in self._bases_of(each).items() if not found
        ]
        return [
            spot
            for spot, spans in client.definitions_of_each(written).items()
            if all(client.code.is_own(span.start.path) for span in spans)
        ]

    def has_library_base(self, start: Spot) -> bool:
        """Whether it inherits a dependency's code, which may call any of its methods."""
        code = self._client.code
        words = (code.word_at(each) for each in self.lineage(start) if not code.is_own(each.path))
        return any(not word or word[0] not in _PLAIN_BASES for word in words)

    def members(self, owner: Spot, name: str) -> set[Spot]:
        """Where the class itself declares the name, or assigns to it on its own instance."""
        return self._members_in(owner.path, name).get(owner, set())

    def inherits(self, owner: Spot, name: str) -> set[Spot]:
        return {spot for each in self.lineage(owner) for spot in self.members(each, name)}

    def members_named(self, name: str) -> dict[Spot, set[Spot]]:
        """Each class of the project that has the name as a member of its own."""
        code = self._client.code
        declaring = (
            spot.path
            for spot in code.matches(name)
            if code.may_declare(spot, name) or code.sets_own_attribute(spot, name)
        )
        return {
            owner: spots
            for path in dict.fromkeys(declaring)
            for owner, spots in self._members_in(path, name).items()
        }

    def _members_in(self, path: str, name: str) -> dict[Spot, set[Spot]]:
        if (path, name) not in self._members:
            client, found = self._client, defaultdict(set)
            matches = client.sources.search([path], name) if client.code.is_served(path) else []
            spots = [spot for spot in matches if client.code.sets_own_attribute(spot, name)]
            if any(client.code.may_declare(spot, name) for spot in matches):
                spots += client.outlines.named(path, name)
            for spot in spots:
                if owner := self.owner(spot):
                    found[owner].add(spot)
            self._members[path, name] = dict(found)
        return self._members[path, name]

    def header(self, owner: Spot) -> str:
        """With spaces for what names no base: type arguments, keywords, modules and comments."""
        header = self._client.code.class_header(owner)
        while (plain := _NOT_A_BASE.sub(lambda found: re.sub(".", " ", found[0]), header)) != header:
            header = plain
        return header

    def is_protocol(self, owner: Spot) -> bool:
        return bool(re.search(self._client.language.structural, self._client.code.class_header(owner)))

    def fits(self, candidate: Spot, protocol: Spot) -> bool:
        """Whether a class has every member that a protocol asks for."""
        outlines = self._client.outlines
        symbol = outlines.declared_at(protocol)
        required = {each.word for each in outlines.of(protocol.path) if symbol and each.parent is symbol}
        return all(self.inherits(candidate, name) for name in sorted(required))

    def _reach(self, start: Spot, step: Callable[[Spot], Iterable[Spot]]) -> list[Spot]:
        found, seen = [start], {start}
        for each in found:
            if len(found) > _MAX_CLASSES:
                self._client.doubt(f"only {_MAX_CLASSES} related classes were followed")
                break
            found += (fresh := [other for other in dict.fromkeys(step(each)) if other not in seen])
            seen.update(fresh)
        return found

    def _bases_of(self, owner: Spot) -> dict[Spot, list[Spot]]:
        """Each base as it is written, with the classes that it stands for."""
        if owner not in self._bases:
            client, header = self._client, self.header(owner)
            written = [
                spot
                for offset, line in enumerate(header.split("\n"))
                for word in re.finditer(r"[^\W\d]\w*", line)
                if (spot := Spot(owner.path, owner.line + offset, word.start())) > owner
            ]
            self._bases[owner] = {
                spot: [span.start for span in spans if self._is_class(span.start)] or self._aliased(spot)
                for spot, spans in client.definitions_of_each(written).items()
            }
        return self._bases[owner]

    def _aliased(self, base: Spot) -> list[Spot]:
        """The classes behind a base that is a variable, as in `Base = Mapping[str, int]`."""
        client = self._client
        spans = client.type_definitions(base) if client.finds_type_definitions else []
        return [span.start for span in spans if self._is_class(span.start)]

    def _is_class(self, spot: Spot) -> bool:
        return bool(self._type_keyword.search(self._client.code.line(spot), 0, spot.col))

    def _subclasses_of(self, owner: Spot) -> list[Spot]:
        if owner not in self._subclasses:
            code = self._client.code
            word = code.word_at(owner)
            heads = filter(None, map(self._class_headed_at, code.matches(word[0]) if word else ()))
            self._subclasses[owner] = [
                head
                for head in dict.fromkeys(heads)
                if any(owner in found for found in self._bases_of(head).values())
            ]
        return self._subclasses[owner]

    def _class_headed_at(self, spot: Spot) -> Spot | None:
        """The class in whose header a spot lies."""
        code = self._client.code
        # In a header of several lines, a line holds nothing but names.
        is_continued = re.fullmatch(r"\s++[\w.,\[\] ]+(#.*|\):.*)?", code.line(spot))
        for number in range(spot.line, max(-1, spot.line - (HEADER_LINES if is_continued else 1)), -1):
            if head := re.match(r"\s*class\s+", code.sources.line(spot.path, number)):
                name = Spot(spot.path, number, head.end())
                reaches = number + code.class_header(name).count("\n") >= spot.line
                return name if reaches and code.is_served(spot.path) else None
        return None
