"""A file's outline without its local variables, or a map of a folder."""

import os

from ...analysis.address import files_under, in_file, named_path
from ...analysis.folder_map import chosen, declared_in
from ...answers import FolderMap, Outline, Spot
from ...client.replies import VALUE_KINDS
from ...client.requests import Client
from ...client.router import Router
from ...project.languages import TEST_PATH
from ...project.paths import shown
from ..query import Query

_MAP_DEPTH = 2


def run(query: Query, router: Router) -> Outline | FolderMap:
    folder = os.path.realpath(named_path(router, query.file))
    if os.path.isdir(folder):
        return _map(router, folder, query.depth or _MAP_DEPTH)
    return in_file(router, query.file, lambda client, path: _outline(client, path, query.depth))


def _outline(client: Client, path: str, depth: int | None) -> Outline:
    wanted = [
        each
        for each in client.outlines.of(path)
        if not (each.is_local and each.kind in VALUE_KINDS) and (not depth or len(each.lineage) <= depth)
    ]
    return Outline(sorted(filter(None, (client.outlines.place(path, each) for each in wanted))))


def _map(router: Router, folder: str, depth: int) -> FolderMap:
    project, paths = files_under(router, folder)
    # Tests are only named, unless there is nothing else.
    sources = [path for path in paths if not TEST_PATH.search(shown(path, folder))] or paths
    files = [Spot(path, 0, 0) for path in sources]
    declared = router.gather(files, lambda client, spots: declared_in(client, spots, depth))
    return FolderMap(project.root, chosen(router, project.root, paths, declared, router.code_files(project)))
