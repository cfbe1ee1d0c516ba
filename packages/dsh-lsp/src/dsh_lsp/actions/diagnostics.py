"""The errors and warnings of a file or a folder: all of them, or those that the last commit did not have."""

import os
import re
from collections.abc import Sequence

from ..analysis.address import files_under, in_file, named_path
from ..analysis.last_commit import Baseline, last_commit
from ..answers import Diagnostic, Diagnostics, Spot
from ..client.diagnostics import by_severity, diagnostics_of_each, reported
from ..client.imports import note_unresolved_imports
from ..client.requests import Client
from ..client.router import Router
from ..client.unsaved import with_texts
from ..editing.judge import only_new
from ..project.text import Unreadable
from .query import Query

_IMPORT = re.compile(r"\b(import|include|require|from|use|mod)\b")


def run(query: Query, router: Router) -> Diagnostics:
    check = _new if query.new else _all
    folder = os.path.realpath(named_path(router, query.file))
    if not os.path.isdir(folder):
        return Diagnostics(in_file(router, query.file, lambda client, path: check(client, [path])))
    project, paths = files_under(router, folder)
    files = [Spot(path, 0, 0) for path in paths]
    found = router.gather(files, lambda client, spots: check(client, _readable(client, spots)))
    return Diagnostics(
        sorted((each for each in found if each.severity in "ew"), key=by_severity), project.root
    )


def _readable(client: Client, files: Sequence[Spot]) -> list[str]:
    paths = []
    for path, _, _ in files:
        try:
            client.sources.text(path)
            paths.append(path)
        except Unreadable as error:
            client.doubt(str(error).rstrip("."))
    return paths


def _all(client: Client, paths: Sequence[str]) -> list[Diagnostic]:
    found = [each for items in diagnostics_of_each(client, paths).values() for each in items]
    note_unresolved_imports(client, found)
    return found


def _new(client: Client, paths: Sequence[str]) -> list[Diagnostic]:
    """The server is shown the committed texts as if they were unsaved edits, so no file is touched."""
    baseline = last_commit(client)
    if not baseline.texts and not baseline.deleted:
        return []
    # If time runs short, the changed files at least have been checked.
    after = diagnostics_of_each(client, sorted(paths, key=lambda path: path not in baseline.texts))
    with with_texts(client, baseline.texts) as committed:
        before = {path: list(reported(committed, path)) for path, items in after.items() if items}
    client.doubts |= committed.doubts
    # A server cannot be shown a file that is gone, so it misses that one in the committed texts too.
    gone = _names_in_deleted(client, baseline)

    def was_real(problem: Diagnostic) -> bool:
        # A moved file's old text is checked in its new place, where its imports may not hold.
        is_displaced = problem.span.start.path in baseline.moved and _IMPORT.search(problem.source)
        return not is_displaced and gone.isdisjoint(re.findall(r"\w+", problem.message))

    return only_new({path: list(filter(was_real, items)) for path, items in before.items()}, after)


def _names_in_deleted(client: Client, baseline: Baseline) -> set[str]:
    language = client.language
    names = {word for path in baseline.deleted for word in re.findall(r"\w+", language.module_name(path))}
    for text in baseline.deleted.values() if language.folder_is_module else ():
        names.update(re.findall(language.top_level_name, text.served))
    return names
