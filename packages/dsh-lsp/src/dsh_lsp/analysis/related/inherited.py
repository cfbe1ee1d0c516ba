"""Find a member under the name of a class that only inherits it, as in `Flask.route`."""

import re
from collections.abc import Iterator

from ...answers import Place, Spot
from ...client.replies import TYPE_KINDS
from ...client.requests import Client
from .hierarchy import Hierarchy

_MAX_CLASSES = 60


def inherited(client: Client, owner: Spot, name: str) -> list[Place]:
    """The declaration that the class gets, by the order in which its bases are searched."""
    hierarchy = Hierarchy(client)
    order = _ancestry(client, hierarchy, owner)
    found = {each: place for each in order if (place := _member(client, hierarchy, each, name))}
    hidden = {base for each in found for base in _ancestry(client, hierarchy, each)[1:]}
    return [place for each, place in found.items() if each not in hidden][:1]


def member_names(client: Client, owner: Spot) -> set[str]:
    """Its own and its inherited ones."""
    return {
        symbol.word
        for each in _ancestry(client, Hierarchy(client), owner)
        if (word := client.code.word_at(each))
        for symbol in client.outlines.of(each.path)
        if symbol.qualified.split(".")[-2:-1] == [word[0]]
    }


def _ancestry(client: Client, hierarchy: Hierarchy, owner: Spot) -> list[Spot]:
    """The class and its bases, depth first."""
    found: list[Spot] = []
    symbol = client.outlines.declared_at(owner)
    stack = [owner] if symbol and symbol.kind in TYPE_KINDS else []
    while stack and len(found) < _MAX_CLASSES:
        if (each := stack.pop()) not in found and client.code.is_served(each.path):
            found.append(each)
            stack += reversed([*hierarchy.bases(each), *_taken_on(client, each)])
    return found


def _taken_on(client: Client, owner: Spot) -> Iterator[Spot]:
    """The types that a Go type embeds, and the traits that a Rust type implements."""
    code, language, written = client.code, client.language, []
    if symbol := client.outlines.declared_at(owner):
        lines = client.sources.text(owner.path).lines
        for number in range(owner.line + 1, symbol.whole.end_line):
            if found := re.match(language.embedded, lines[number]):
                written.append(Spot(owner.path, number, found.start(1)))
        for spot in code.matches(symbol.word):
            if found := re.compile(f"(?:{language.adopts})$").search(code.line(spot), 0, spot.col):
                written.append(spot._replace(col=found.start(1)))
    for spans in client.definitions_of_each(written).values():
        yield from (span.start for span in spans)


def _member(client: Client, hierarchy: Hierarchy, owner: Spot, name: str) -> Place | None:
    code = client.code
    if not (word := code.word_at(owner)):
        return None
    spots = hierarchy.members(owner, name)
    if not spots and client.language.folder_is_module:
        # A Go method may stand in any file of its type's folder.
        folder = owner.path.rpartition("/")[0]
        paths = {spot.path for spot in code.matches(name) if spot.path.rpartition("/")[0] == folder}
        spots = {
            spot
            for path in sorted(filter(code.is_served, paths | {owner.path}))
            for spot, symbol in client.outlines.named(path, name).items()
            if symbol.qualified == f"{word[0]}.{name}"
        }
    return code.place(min(spots))._replace(name=f"{word[0]}.{name}") if spots else None
