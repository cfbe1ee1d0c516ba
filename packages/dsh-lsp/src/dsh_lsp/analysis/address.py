"""Follow a query's address to a file, a project or a symbol, and do an action's work there."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from typing import Protocol, TypeVar

from ..answers import Place, Spot
from ..client.replies import TYPE_KINDS
from ..client.requests import Client
from ..client.router import Router
from ..errors import LspError
from ..project.paths import is_inside, shown
from ..project.sources import Sources
from ..project.text import read_text
from ..project.workspace import Workspace, current_project, is_too_wide
from . import targets
from .related.inherited import member_names
from .targets import Target

_Result = TypeVar("_Result")
# Around a name where it gets members: `class Store`, `impl X for Store`, `(s *Store) Load`, `Store::load`.
_BEFORE_OWNER = (
    r"\b(class|interface|struct|trait|type|enum|object|module|namespace|mod|def|function|const|let|var)\s+$"
    r"|\bimpl\b"
)
_AFTER_OWNER = r"(?:[<\[][^()]*[>\]])?(?:\)\s*|::?|\.(?:prototype\.)?(?=\w+\s*=[^=]))"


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


def _project_around(folder: str) -> Workspace:
    if is_too_wide(folder := os.path.realpath(folder)):
        raise LspError("LSP_BAD_ARGS", f"{folder} is not a project. Give `file`, or cd into the project.")
    return current_project(folder)


def files_under(router: Router, folder: str) -> tuple[Workspace, list[str]]:
    """The project around the folder, and the source files in the folder that may be read."""
    project, refusal = _project_around(folder), router.caller.read_refusal
    paths = [path for path in router.code_files(project) if is_inside(path, folder) and not refusal(path)]
    if not paths:
        router.doubt(f"{folder} holds no source file that a server is set up for")
    return project, paths


def search_project(
    router: Router, folder: str, sources: Sources, search: Callable[[list[str]], list[Spot]]
) -> tuple[str, list[Spot]]:
    """The root of the project around the folder, and what a search of its files finds."""
    project = _project_around(folder)
    matches = search(router.code_files(project))
    for path, reason in list(sources.unsearched.items())[:3]:
        router.doubt(f"{shown(path, project.root)} was not searched: {reason}")
    return project.root, matches


def _in_project(router: Router, folder: str, symbol: str) -> Target:
    """With no file to go by, a text search tells which languages and workspaces to ask."""
    parts, project = targets.name_parts(symbol), _Project(router, folder)
    found = project.declared(parts)
    owners = project.declared(parts[:-1]) if not found and len(parts) > 1 else []
    spots = [each.spot for each in owners if each.kind in TYPE_KINDS]
    found = found or router.gather(spots, lambda client, each: targets.inherited_by(client, each, parts[-1]))
    if not found and not spots and len(parts) > 1:
        found = project.declared(parts, anywhere=True)
    found = found or router.gather(
        project.matches(parts[-1]), lambda client, each: targets.resolved(client, each, parts)
    )
    scope = project.root + "".join(f" ({doubt})" for doubt in router.doubts)
    if not found:
        members = router.gather(spots[:1], lambda client, each: list(member_names(client, each[0])))
        files = router.code_files(_project_around(folder))
        raise targets.not_found(symbol, scope, members, files, router.caller, router.deadline)
    return targets.the_one(sorted(found), symbol, project.root)


class _Project:
    def __init__(self, router: Router, folder: str) -> None:
        self.root = folder
        self._router, self._folder = router, folder
        self._sources = Sources(router.caller.read_refusal, router.deadline)

    def matches(self, word: str) -> list[Spot]:
        sources = self._sources
        self.root, found = search_project(
            self._router, self._folder, sources, lambda files: sources.search(files, word)
        )
        return found

    def declared(self, parts: Sequence[str], *, anywhere: bool = False) -> list[Place]:
        """An outline can cost a second, so a member is looked for first where its owner may be declared."""
        router, line = self._router, self._sources.line
        matches = self.matches(parts[-1])
        languages = {
            path: router.catalog.serving(path)[0].language for path in {each.path for each in matches}
        }
        likely = [
            spot
            for spot in matches
            if languages[spot.path].may_declare(line(spot.path, spot.line), spot.col, parts[-1])
        ]
        if len(parts) > 1 and not anywhere:
            likely = self._beside_owner(likely, parts[-2], parts[-1])
        return router.gather(likely, lambda client, spots: targets.declarations(client, spots, parts))

    def _beside_owner(self, members: Sequence[Spot], owner: str, name: str) -> list[Spot]:
        paths = dict.fromkeys(spot.path for spot in members)
        homes = {
            path for path in paths if owner.replace("-", "_") in re.split(r"[/.]", path.replace("-", "_"))
        }
        before, after = re.compile(_BEFORE_OWNER), re.compile(rf"{_AFTER_OWNER}{re.escape(name)}\b")
        for spot in self._sources.search(paths, owner):
            line, end = self._sources.line(spot.path, spot.line), spot.col + len(owner)
            is_imported = re.compile(r"\s*[,}]").match(line, end)
            if (before.search(line, max(0, spot.col - 200), spot.col) and not is_imported) or after.match(
                line, end
            ):
                homes.add(spot.path)
        return [spot for spot in members if spot.path in homes]
