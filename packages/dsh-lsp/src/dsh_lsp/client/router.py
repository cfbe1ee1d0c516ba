"""Send each piece of one query's work to the server and the workspace that its files belong to."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from ..answers import Spot
from ..caller import Caller
from ..catalog.providers import Catalog
from ..catalog.servers import Server
from ..deadline import Deadline
from ..errors import LspError
from ..project.listing.tree import suffix, tree
from ..project.paths import is_utf8, shown
from ..project.sources import Files
from ..project.workspace import Workspace, workspace_of_file
from .lifecycle.pool import Pool
from .requests import Client
from .retries import attempt

_Result = TypeVar("_Result")


class Route(NamedTuple):
    candidates: tuple[Server, ...]
    workspace: Workspace


@dataclass(slots=True)
class Router:
    caller: Caller
    pool: Pool
    catalog: Catalog
    deadline: Deadline
    doubts: dict[str, None] = field(default_factory=dict)
    _links: dict[str, str] = field(default_factory=dict)
    """The project's link to each file that it links to."""

    def doubt(self, reason: str) -> None:
        self.doubts[reason] = None

    def route(self, path: str) -> Route:
        candidates = self.catalog.serving(os.path.realpath(path))
        if not candidates:
            kind = f"{suffix(path)} files" if suffix(path) else path
            raise LspError(
                "LSP_UNAVAILABLE",
                f"No language server is set up for {kind}. "
                f"Use a text search, or add one to {self.catalog.path}.",
            )
        named = self._links.get(path, path)
        return Route(candidates, workspace_of_file(named, candidates[0].language, self.caller.cwd))

    def ask(self, path: str, work: Callable[[Client], _Result]) -> _Result:
        """Do the work with the file's server. It may be done several times, so it must change nothing."""
        if not is_utf8(real := os.path.realpath(path)):
            raise LspError("LSP_BAD_ARGS", f"{_unsendable(real)}. Rename it, or use a text search.")
        with self.pool.lease(*self.route(path), self.caller.settings, self.deadline) as supervisor:
            result, doubts = attempt(supervisor, self.caller, self.deadline, real, work)
            self.doubts |= doubts
            return result

    def gather(
        self, matches: Sequence[Spot], work: Callable[[Client, list[Spot]], list[_Result]]
    ) -> list[_Result]:
        """Put each workspace's share of the matches to its server."""
        routes: dict[tuple[str, str], Route] = {}
        shares: dict[tuple[str, Workspace], list[Spot]] = {}
        for spot in matches:
            if not is_utf8(spot.path):
                self.doubt(_unsendable(spot.path))
                continue
            kind = (os.path.dirname(spot.path), suffix(spot.path) or spot.path)
            route = routes[kind] = routes.get(kind) or self.route(spot.path)
            shares.setdefault((route.candidates[0].name, route.workspace), []).append(spot)
        most = self.caller.settings.max_servers
        if len(shares) > most:
            self.doubt(f"only {most} of the {len(shares)} projects that hold the name were asked")

        def ask_about(spots: list[Spot]) -> list[_Result]:
            return self.ask(spots[0].path, lambda client: work(client, spots))

        found, failures = [], []
        for (_, workspace), spots in list(shares.items())[:most]:
            try:
                found += ask_about(spots)
            except LspError as error:
                if error.code not in ("LSP_UNAVAILABLE", "LSP_SPAWN"):
                    raise
                failures.append(error)
                where = shown(spots[0].path, workspace.root)
                self.doubt(f"the name may also be declared in {where}, which no server could read")
        if failures and not found and len(failures) == min(most, len(shares)):
            raise failures[0]
        return found

    def code_files(self, project: Workspace) -> list[str]:
        """The project's files in every programming language that has a server."""
        languages = [server.language for server in self.catalog.servers]
        suffixes = frozenset(
            {"", *(each for language in languages if language.is_code for each in language.ids)}
        )
        listing = tree(project.root, project.repository, suffixes).scan(self.deadline)
        if listing.gap:
            self.doubt(listing.gap)

        def code() -> tuple[Files, dict[str, str]]:
            links = {
                os.path.realpath(path): path for path in sorted(listing.links.intersection(listing.files))
            }
            files = dict.fromkeys([*(path for path in listing.files if path not in listing.links), *links])
            return Files(
                path
                for path in files
                if (suffix(path) and suffix(path) in suffixes) or self.catalog.serving(path)
            ), links

        files, self._links = listing.derived(("code", *(each.interpreters for each in languages)), code)
        return files


def _unsendable(path: str) -> str:
    name = os.fsencode(path).decode(errors="backslashreplace")
    return f"{name} cannot be put to a language server, because its name is not UTF-8"
