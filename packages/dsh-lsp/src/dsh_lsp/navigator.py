"""Answer a query: choose the workspace and the server, and repeat the work until nothing moved under it."""

import atexit
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from .actions import callers as calls
from .actions import lookups
from .actions.implementations import implementations
from .actions.query import Query
from .actions.rename import Plan, rename
from .actions.servers import inventory
from .analysis import targets as locate
from .analysis.targets import Target
from .answers import Answer, Body, Place, Places
from .caller import Caller
from .catalog.providers import Catalog, load_catalog
from .catalog.servers import Server
from .client.diagnostics import diagnostics
from .client.pool import Pool
from .client.requests import View
from .client.retries import attempt
from .deadline import Deadline
from .errors import LspError
from .project.paths import shown
from .project.search import Spot
from .project.sources import Sources
from .project.text import read_text
from .project.tree import suffix, tree
from .project.workspace import Workspace, current_project, is_too_wide, workspace_of_file

_Result = TypeVar("_Result")
_Seat = tuple[tuple[Server, ...], Workspace]
_AT_TARGET: dict[str, Callable[[View, Target, Query], Body | Plan]] = {
    "definitions": lookups.definitions,
    "type_definitions": lookups.type_definitions,
    "implementations": implementations,
    "references": lookups.references,
    "hover": lookups.hover,
    "callers": calls.callers,
    "callees": calls.callees,
    "rename": rename,
}

POOL = Pool()
atexit.register(POOL.close)


def navigate(query: Query, caller: Caller, pool: Pool = POOL) -> Answer:
    deadline = Deadline.after(caller.settings.timeout, caller.interrupted)
    run = _Run(query, caller, pool, load_catalog(caller.hermes_home), deadline)
    return Answer(run.body(), list(run.doubts))


@dataclass(slots=True)
class _Run:
    query: Query
    caller: Caller
    pool: Pool
    catalog: Catalog
    deadline: Deadline
    doubts: dict[str, None] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    """The project's link to each file that it links to."""

    def body(self) -> Body:
        query = self.query
        named = os.path.join(self.caller.cwd, os.path.expanduser(query.file))
        # `link/..` is not the folder that holds the link, so only the file system can shorten such a path.
        named = os.path.realpath(named) if ".." in named.split("/") else os.path.normpath(named)
        path = os.path.realpath(named)
        if query.action == "servers":
            return inventory(self.catalog, self.pool.running(), self.caller)
        if refusal := query.file and self.caller.read_refusal(path):
            raise LspError("LSP_DENIED", refusal)
        if os.path.isdir(path) and not query.line and query.action not in ("symbols", "diagnostics"):
            return self._in_project(path)
        read_text(path)
        seat = self._seat(named)
        if query.action == "search":
            return self._in_project(seat[1].root)
        if query.action == "symbols":
            return self._ask(seat, lambda view: lookups.symbols(view, path), path)
        if query.action == "diagnostics":
            return self._ask(seat, lambda view: diagnostics(view, path), path)
        return self._act(seat, path, lambda view: locate.locate_in_file(view, path, query))

    def _doubt(self, reason: str) -> None:
        self.doubts[reason] = None

    def _seat(self, path: str) -> _Seat:
        candidates = self.catalog.serving(os.path.realpath(path))
        if not candidates:
            kind = f"{suffix(path)} files" if suffix(path) else path
            raise LspError(
                "LSP_UNAVAILABLE",
                f"No language server is set up for {kind}. "
                f"Use a text search, or add one to {self.catalog.path}.",
            )
        return candidates, workspace_of_file(
            self.links.get(path, path), candidates[0].language, self.caller.cwd
        )

    def _ask(self, seat: _Seat, work: Callable[[View], _Result], first_file: str) -> _Result:
        with self.pool.lease(*seat, self.caller.settings, self.deadline) as supervisor:
            result, doubts = attempt(supervisor, self.caller, self.deadline, first_file, work)
            self.doubts |= doubts
            return result

    def _act(self, seat: _Seat, path: str, find: Callable[[View], Target]) -> Body:
        action = _AT_TARGET[self.query.action]
        result = self._ask(seat, lambda view: action(view, find(view), self.query), path)
        if not isinstance(result, Plan):
            return result
        if not self.query.apply:
            return result.preview
        if self.doubts:
            reasons = "; ".join(self.doubts)
            raise LspError(
                "LSP_ERROR",
                f"No file was changed, because the rename may be incomplete: {reasons}. "
                "Ask again with `file`, or preview it and edit by hand.",
            )
        return result.apply(self.caller)

    def _in_project(self, folder: str) -> Body:
        """With no file to go by, a text search tells which languages and workspaces to ask."""
        if is_too_wide(folder):
            raise LspError("LSP_BAD_ARGS", f"{folder} is not a project. Give `file`, or cd into the project.")
        project, query = current_project(folder), self.query
        parts = locate.name_parts(query.symbol)
        sources = Sources(self.caller.read_refusal, self.deadline)
        files = self._code_files(project)
        if query.action == "search":
            matches = sources.search_part(files, parts[-1])
            self._note(sources, project)
            found = self._gather(matches, partial(lookups.search, symbol=query.symbol))
            return Places(project.root, sorted(found, key=lambda place: _closeness(place, parts[-1])))
        matches = sources.search(files, parts[-1])
        self._note(sources, project)
        languages = {path: self.catalog.serving(path)[0].language for path in {spot.path for spot in matches}}
        likely = [
            spot
            for spot in matches
            if locate.may_declare(
                languages[spot.path], sources.line(spot.path, spot.line), spot.col, parts[-1]
            )
        ]
        found = self._gather(likely, partial(locate.declarations, parts=parts))
        found = found or self._gather(matches, partial(locate.resolved, parts=parts))
        scope = project.root + "".join(f" ({doubt})" for doubt in self.doubts)
        target = locate.the_one(sorted(found), query.symbol, project.root, scope)
        return self._act(
            self._seat(target.spot.path), target.spot.path, partial(locate.as_written, target=target)
        )

    def _code_files(self, project: Workspace) -> list[str]:
        languages = [server.language for server in self.catalog.servers]
        suffixes = frozenset(
            {"", *(each for language in languages if language.is_code for each in language.ids)}
        )
        listing = tree(project.root, project.repository, suffixes).scan(self.deadline)
        if listing.gap:
            self._doubt(listing.gap)
        self.links = {os.path.realpath(path): path for path in sorted(listing.links)}
        files = dict.fromkeys([*(path for path in listing.files if path not in listing.links), *self.links])
        return [
            path
            for path in files
            if (suffix(path) and suffix(path) in suffixes) or self.catalog.serving(path)
        ]

    def _note(self, sources: Sources, project: Workspace) -> None:
        for path, reason in list(sources.unsearched.items())[:3]:
            self._doubt(f"{shown(path, project.root)} was not searched: {reason}")

    def _gather(self, matches: Sequence[Spot], work: Callable[..., list[Place]]) -> list[Place]:
        """Put each workspace's share of the matches to its server."""
        seats: dict[tuple[str, str], _Seat] = {}
        shares: dict[tuple[str, Workspace], tuple[_Seat, list[Spot]]] = {}
        for spot in matches:
            kind = (os.path.dirname(spot.path), suffix(spot.path) or spot.path)
            seat = seats[kind] = seats.get(kind) or self._seat(spot.path)
            shares.setdefault((seat[0][0].name, seat[1]), (seat, []))[1].append(spot)
        most = self.caller.settings.max_servers
        if len(shares) > most:
            self._doubt(f"only {most} of the {len(shares)} projects that hold the name were asked")
        found: list[Place] = []
        failures = []
        for seat, spots in list(shares.values())[:most]:
            try:
                found += self._ask(seat, partial(work, matches=spots), spots[0].path)
            except LspError as error:
                if error.code not in ("LSP_UNAVAILABLE", "LSP_SPAWN"):
                    raise
                failures.append(error)
                where = shown(spots[0].path, seat[1].root)
                self._doubt(f"the name may also be declared in {where}, which no server could read")
        if failures and not found and len(failures) == min(most, len(shares)):
            raise failures[0]
        return found


def _closeness(place: Place, text: str) -> tuple[bool, bool, Spot]:
    word = place.name.rpartition(".")[2]
    return word != text, word.lower() != text.lower(), place.spot
