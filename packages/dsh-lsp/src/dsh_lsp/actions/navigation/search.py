"""The symbols whose names hold a text, in any case."""

import os
import re
from collections.abc import Sequence

from ...analysis.address import named_path, search_project
from ...analysis.targets import MAX_OUTLINES, name_parts
from ...answers import Place, Places, Spot
from ...client.replies import VALUE_KINDS
from ...client.requests import Client
from ...client.router import Router
from ...project.sources import Sources
from ...project.text import read_text
from ..query import Query


def run(query: Query, router: Router) -> Places:
    folder = named_path(router, query.file)
    if not os.path.isdir(folder):
        read_text(folder)
        folder = router.route(folder).workspace.root
    part, sources = name_parts(query.symbol)[-1], Sources(router.caller.read_refusal, router.deadline)
    root, matches = search_project(router, folder, sources, lambda files: sources.search_part(files, part))
    found = router.gather(matches, lambda client, spots: _search(client, spots, query.symbol))
    return Places(root, sorted(found, key=lambda place: _closeness(place, part)))


def _closeness(place: Place, text: str) -> tuple[bool, bool, Spot]:
    word = place.name.rpartition(".")[2]
    return word != text, word.lower() != text.lower(), place.spot


def _search(client: Client, matches: Sequence[Spot], symbol: str) -> list[Place]:
    """From outlines, as `workspace/symbol` is fuzzy, absent or silently capped, depending on the server."""
    *owners, part = (each.lower() for each in name_parts(symbol))
    paths: dict[str, None] = {}
    for spot in matches:
        if spot.path not in paths:
            line = client.code.line(spot)
            start = spot.col - len(re.split(r"\W", line[max(0, spot.col - 200) : spot.col])[-1])
            word = re.compile(r"\w*").match(line, start)
            if word and client.language.may_declare(line, start, word[0]):
                paths[spot.path] = None
    most = len(paths) if client.reads_closed_files else MAX_OUTLINES
    found = []
    spare_time = client.deadline.share(0.7)
    for count, path in enumerate(paths):
        if count >= most or spare_time.passed():
            client.doubt(
                f"only {count} of the {len(paths)} files that may declare it were read; give more of the name"
            )
            break
        for each in client.outlines.of(path):
            is_wanted = part in each.word.lower() and each.kind != "impl" and not each.is_local
            if is_wanted and all(owner in f"{path}/{each.qualified}".lower() for owner in owners):
                place = client.outlines.place(path, each)
                if place and not (each.kind in VALUE_KINDS and client.code.in_import(place.spot)):
                    found.append(place._replace(end=None))
        client.outlines.forget(path)
    return found
