"""Follow a query's address to a file, a project or a symbol, and do an action's work there."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from typing import Protocol, TypeVar

from ..answers import Spot
from ..client.requests import Client
from ..client.router import Router
from ..errors import LspError
from ..project.paths import shown
from ..project.sources import Sources
from ..project.text import read_text
from ..project.workspace import current_project, is_too_wide
from . import targets
from .targets import Target

_Result = TypeVar("_Result")


class Address(Protocol):
    @property
    def file(self) -> str: ...
    @property
    def line(self) -> int | None: ...
    @property
    def col(self) -> int | None: ...
    @property
    def symbol(self) -> str: ...


def named_path(router: Router, file: str) -> str:
    """Absolute, with its links kept. With no `file` it is the current folder."""
    named = os.path.join(router.caller.cwd, os.path.expanduser(file))
    # `link/..` is not the folder that holds the link, so only the file system can shorten such a path.
    named = os.path.realpath(named) if ".." in named.split("/") else os.path.normpath(named)
    if refusal := file and router.caller.read_refusal(os.path.realpath(named)):
        raise LspError("LSP_DENIED", refusal)
    return named


def in_file(router: Router, file: str, work: Callable[[Client, str], _Result]) -> _Result:
    named = named_path(router, file)
    path = os.path.realpath(named)
    read_text(path)  # What is not source is refused before any server starts.
    return router.ask(named, lambda client: work(client, path))


def at_symbol(router: Router, address: Address, work: Callable[[Client, Target], _Result]) -> _Result:
    named = named_path(router, address.file)
    if os.path.isdir(named) and not address.line:
        target = _in_project(router, named, address.symbol)
        return router.ask(target.spot.path, lambda client: work(client, targets.as_written(client, target)))

    def in_its_file(client: Client, path: str) -> _Result:
        found = targets.locate(client, path, address.symbol, address.line, address.col)
        return work(client, targets.as_written(client, found))

    return in_file(router, address.file, in_its_file)


def chosen_places(
    client: Client,
    named: Sequence[str],
    offered: Sequence[Spot],
    is_likely: Callable[[Spot], bool],
    settled: Collection[Spot] = (),
) -> list[Spot]:
    """Those of the offered places that `file`, `file:line` or `file:line:col` names.

    A file stands for its likely places, and so does a line that has any. A settled place is passed over.
    """
    chosen: list[Spot] = []
    for text in named:
        file, *numbers = re.split(r":(?=\d+(?::\d+)?$)", text)
        paths = [os.path.realpath(os.path.join(folder, file)) for folder in (client.root, client.caller.cwd)]
        key = (next(filter(os.path.exists, paths), file), *(int(each) - 1 for each in numbers))
        there = [spot for spot in offered if spot[: len(key)] == key]
        found = list(filter(is_likely, there)) or (there if numbers else [])
        if not found and not any(spot[: len(key)] == key for spot in settled):
            raise LspError(
                "LSP_BAD_ARGS",
                f"`include` names {text}, where there is no likely use. "
                "Give file:line of a place that a preview lists in `warning` or `unconfirmed`.",
            )
        chosen += found
    return chosen


def search_project(
    router: Router, folder: str, sources: Sources, search: Callable[[list[str]], list[Spot]]
) -> tuple[str, list[Spot]]:
    """The root of the project around the folder, and what a search of its files finds."""
    if is_too_wide(folder := os.path.realpath(folder)):
        raise LspError("LSP_BAD_ARGS", f"{folder} is not a project. Give `file`, or cd into the project.")
    project = current_project(folder)
    matches = search(router.code_files(project))
    for path, reason in list(sources.unsearched.items())[:3]:
        router.doubt(f"{shown(path, project.root)} was not searched: {reason}")
    return project.root, matches


def _in_project(router: Router, folder: str, symbol: str) -> Target:
    """With no file to go by, a text search tells which languages and workspaces to ask."""
    parts, sources = targets.name_parts(symbol), Sources(router.caller.read_refusal, router.deadline)
    root, matches = search_project(router, folder, sources, lambda files: sources.search(files, parts[-1]))
    languages = {path: router.catalog.serving(path)[0].language for path in {spot.path for spot in matches}}
    likely = [
        spot
        for spot in matches
        if languages[spot.path].may_declare(sources.line(spot.path, spot.line), spot.col, parts[-1])
    ]
    found = router.gather(likely, lambda client, spots: targets.declarations(client, spots, parts))
    found = found or router.gather(matches, lambda client, spots: targets.resolved(client, spots, parts))
    scope = root + "".join(f" ({doubt})" for doubt in router.doubts)
    return targets.the_one(sorted(found), symbol, root, scope)
