"""The function or the type that a place lies in, and whether that is a test."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ...answers import DEFAULT_LIMIT, Place, Places, Spot
from ...client.replies import TYPE_KINDS, Symbol
from ...client.requests import Client
from ...errors import LspError
from ...project.languages import PYTHON, TEST_PATH
from ...project.paths import shown
from ...project.text import Unreadable
from ..targets import MAX_OUTLINES, is_function
from .indentation import Indentation

_NAMES_KEPT = 20_000
# clangd, for one, compiles each file that it has to open.
_FILES_OPENED = 12
_PLAIN_NAME = re.compile(r"[\w$#~:-]+")


def owners(client: Client, spot: Spot) -> list[Symbol]:
    """The named functions and types around a spot, innermost first. A declaration is not its own owner."""
    around = client.outlines.enclosing(spot)[bool(client.outlines.declared_at(spot)) :]
    return [
        each
        for each in around
        if _PLAIN_NAME.fullmatch(each.word)
        and (each.kind in TYPE_KINDS or is_function(client, spot.path, each))
    ]


def in_test(client: Client, spot: Spot) -> bool:
    if TEST_PATH.search(shown(spot.path, client.supervisor.workspace.repository)):
        return True
    module = client.language.test_module
    return bool(module) and any(each.word == module for each in client.outlines.enclosing(spot))


def with_owners(client: Client, places: Places, offset: int, limit: int | None) -> Places:
    """Only the places that can be on this page, as each file has to be read or outlined."""
    known = _known(client)
    window = slice(offset, offset + (limit or places.page_length(offset)))

    def named(listed: Sequence[Place]) -> list[Place]:
        try:
            _learn(client, [each.spot for each in listed[window] if not each.name], known)
        except LspError as error:
            # The places are right without their names.
            if error.code == "LSP_INTERRUPTED":
                raise
        result = list(listed)
        result[window] = [
            each if each.name else each._replace(owner=known.get(each.spot, "")) for each in listed[window]
        ]
        return result

    return replace(places, found=named(places.found), unconfirmed=named(places.unconfirmed))


def foresee_owners(client: Client, matches: Sequence[Spot]) -> None:
    """Done while the server works, for a name so rare that most of its matches will be on the first page."""
    if client.language.name == PYTHON.name and len(matches) <= 2 * DEFAULT_LIMIT:
        with suppress(Unreadable):
            _learn(client, matches, _known(client))


def _known(client: Client) -> dict[Spot, str]:
    known: dict[Spot, str] = client.supervisor.listing.derived("owners", dict)
    if len(known) > _NAMES_KEPT:
        known.clear()
    return known


def _learn(client: Client, spots: Sequence[Spot], known: dict[Spot, str]) -> None:
    wanted: dict[str, list[Spot]] = {}
    for spot in spots:
        wanted.setdefault(spot.path, []).append(spot)
    is_indented = client.language.name == PYTHON.name

    def is_unknown(path: str) -> bool:
        if client.code.is_own(path):
            return not all(spot in known for spot in wanted[path])
        # Such a file can change without the listing, and opening it can load a whole other project.
        return is_indented or client.reads_closed_files

    paths = list(filter(client.code.is_served, wanted))
    if is_indented:
        for path in filter(is_unknown, paths):
            known.update(Indentation(client.sources.text(path).lines).owners(wanted[path]))
        return
    is_cheap = client.reads_closed_files or client.server.loads_projects_on_open
    unknown = list(filter(is_unknown, paths[: MAX_OUTLINES if is_cheap else _FILES_OPENED]))
    for path in client.outlines.each(unknown, client.deadline.share(0.5)):
        for spot in wanted[path]:
            known[spot] = next((each.qualified for each in owners(client, spot)), "")
