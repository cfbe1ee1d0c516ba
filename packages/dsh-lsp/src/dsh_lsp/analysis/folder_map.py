"""Choose the symbols that say most about a folder: those that the rest of the project uses most."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..answers import MappedFile, Place, Spot
from ..client.replies import TYPE_KINDS
from ..client.requests import Client
from ..client.router import Router
from ..project.languages import TEST_PATH
from ..project.paths import shown
from ..project.text import Unreadable
from ..project.vocabulary import words_by_file
from .labels.source import signature
from .targets import MAX_OUTLINES, is_function

_SIGNATURE_WIDTH = 100
# The signatures' share of what a plain list of all the definitions would take, and its bounds in characters.
_SHARE, _LEAST, _MOST = 0.2, 800, 12_000
_OVERHEAD_PER_SYMBOL, _OVERHEAD_PER_FILE = 18, 25
_PRIVATE_WEIGHT, _MEMBER_WEIGHT, _TEST_WEIGHT = 0.2, 0.5, 0.3


class Declared(NamedTuple):
    spot: Spot
    signature: str
    word: str
    context: frozenset[str]
    """Another file that uses it is likely to hold one of these words: its class, or else its module."""
    parent: Spot | None


def declared_in(client: Client, files: Sequence[Spot], depth: int) -> list[Declared]:
    """The functions and types of these files."""
    paths = [each.path for each in files]
    found, count = [], 0
    readable = paths if client.reads_closed_files else paths[:MAX_OUTLINES]
    for path in client.outlines.each(readable, client.deadline.share(0.6)):
        count += 1
        try:
            found += _declared(client, path, depth)
        except Unreadable as error:
            client.doubt(str(error).rstrip("."))
    if count < len(paths):
        client.doubt(f"only {count} of {len(paths)} files were outlined; ask for a smaller folder")
    return found


def _declared(client: Client, path: str, depth: int) -> list[Declared]:
    module = frozenset({client.language.module_name(path), os.path.basename(os.path.dirname(path))})
    found: dict[str, Declared] = {}
    for symbol in client.outlines.of(path):
        outer = [each for each in symbol.lineage[1:] if each.kind in TYPE_KINDS]
        if symbol.is_local or len(outer) >= depth or not re.fullmatch(r"[\w$#~]+", symbol.word):
            continue
        is_type = symbol.kind in TYPE_KINDS
        place = client.outlines.place(path, symbol)
        if not place or client.code.in_import(place.spot) or client.code.is_overload(place.spot):
            continue
        if is_type or is_function(client, path, symbol) or re.match(client.language.type_alias, place.source):
            parent = found.get(outer[0].qualified) if outer else None
            owner = symbol.qualified.split(".")[-2:-1]
            text = " " * bool(parent) + signature(client, place, symbol)
            entry = Declared(
                place.spot, text, symbol.word, frozenset(owner) or module, parent and parent.spot
            )
            found.setdefault(symbol.qualified, entry)
    return list(found.values())


def chosen(
    router: Router, root: str, paths: Sequence[str], declared: Sequence[Declared], project: Sequence[str]
) -> list[MappedFile]:
    """Every one of the paths. The project's files are those in which uses are counted."""
    scores = _scores(router, root, declared, project)
    by_spot = {each.spot: each for each in declared}
    listing = sum(len(shown(each.spot.path, root)) + _width(each) for each in declared)
    room = min(_MOST, max(_LEAST, _SHARE * listing))
    taken: dict[str, dict[Spot, Declared]] = {}
    for best in sorted(declared, key=lambda each: (-scores[each.spot], each.spot)):
        path = best.spot.path
        lineage = [best]
        while parent := lineage[-1].parent:
            lineage.append(by_spot[parent])
        new = [each for each in lineage if each.spot not in taken.get(path, ())]
        room -= sum(_width(each) + _OVERHEAD_PER_SYMBOL for each in new)
        room -= 0 if path in taken else len(shown(path, root)) + _OVERHEAD_PER_FILE
        if room < 0:
            break
        taken.setdefault(path, {}).update((each.spot, each) for each in new)
    counts, weights = Counter[str](), defaultdict[str, float](float)
    for each in declared:
        counts[each.spot.path] += 1
        weights[each.spot.path] += scores[each.spot]
    return [
        MappedFile(
            path,
            [Place(spot, each.signature) for spot, each in sorted(taken.get(path, {}).items())],
            counts[path] - len(taken.get(path, ())),
        )
        for path in sorted(paths, key=lambda path: (path not in taken, -weights[path], path))
    ]


def _width(symbol: Declared) -> int:
    return min(_SIGNATURE_WIDTH, len(symbol.signature))


def _scores(
    router: Router, root: str, declared: Sequence[Declared], project: Sequence[str]
) -> dict[Spot, float]:
    """From the text, as asking a server for the references of every symbol would take minutes."""
    by_word = defaultdict[bytes, list[Declared]](list)
    for each in declared:
        by_word[each.word.encode()].append(each)
    scores = {each.spot: 0.0 for each in declared}
    for path, words in words_by_file(project, router.caller.read_refusal, router.deadline.share(0.5)):
        counts, weight = Counter(words), _TEST_WEIGHT if TEST_PATH.search(shown(path, root)) else 1
        folder = os.path.dirname(path)
        for word in counts.keys() & by_word.keys():
            here = [each for each in by_word[word] if each.spot.path == path]
            meant = here or [
                each
                for each in by_word[word]
                if any(os.fsencode(clue) in counts for clue in each.context)
                or (not each.parent and os.path.dirname(each.spot.path) == folder)
            ]
            for each in meant:
                uses = max(0, counts[word] - len(here))
                scores[each.spot] += weight * math.log2(1 + uses) / len(meant) / (2 if here else 1)
    for each in declared:
        scores[each.spot] *= _PRIVATE_WEIGHT if each.word[0] in "_#" else 1
        scores[each.spot] *= _MEMBER_WEIGHT if each.parent else 1
    return scores
