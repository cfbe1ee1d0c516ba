"""The errors and warnings of a file or a folder: all of them, or those that the last commit did not have."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from ..analysis.address import files_under, in_file, named_path
from ..analysis.last_commit import Baseline, changed_files, last_commit
from ..answers import Diagnostic, Diagnostics
from ..client.diagnostics import by_severity, diagnostics_of_each, reported
from ..client.imports import note_unresolved_imports
from ..client.requests import Client
from ..client.router import Router
from ..client.unsaved import with_texts
from ..editing.judge import only_new
from ..errors import LspError
from ..project.listing.tree import suffix
from ..project.paths import is_inside, is_utf8, shown
from ..project.text import Unreadable
from ..project.workspace import Workspace
from .query import Query

_IMPORT = re.compile(r"\b(import|include|require|from|use|mod)\b")
_WORD = re.compile(r"\w+")
_MAX_FAILURES = 5

_Shares = dict[tuple[str, str], list[str]]
"""Files by their server's name and their project's root."""
_Check = Callable[[Client, Sequence[str]], list[Diagnostic]]


def run(query: Query, router: Router) -> Diagnostics:
    check = _new if query.new else _all
    folder = os.path.realpath(named_path(router, query.file))
    if not os.path.isdir(folder):
        return Diagnostics(in_file(router, query.file, lambda client, path: check(client, [path])))
    project, paths = files_under(router, folder)
    shares = _by_project(router, paths)
    if query.new:
        shares = _changed(router, project, shares)
    found = _check_each(router, shares, check, project.root)
    return Diagnostics(
        sorted((each for each in found if each.severity in "ew"), key=by_severity), project.root
    )


def _by_project(router: Router, paths: Sequence[str]) -> _Shares:
    """The largest first, in case time runs short."""
    keys: dict[tuple[str, str], tuple[str, str]] = {}
    shares: _Shares = defaultdict(list)
    for path in paths:
        if not is_utf8(path):
            router.doubt(
                f"{os.fsencode(path).decode(errors='backslashreplace')} has a name that is not UTF-8"
            )
            continue
        if (kind := (os.path.dirname(path), suffix(path) or path)) not in keys:
            servers, workspace = router.route(path)
            keys[kind] = servers[0].name, workspace.root
        shares[keys[kind]].append(path)
    return dict(sorted(shares.items(), key=lambda share: -len(share[1])))


def _changed(router: Router, project: Workspace, shares: _Shares) -> _Shares:
    """Nothing is new where nothing has changed, so no server need start there."""
    if not os.path.exists(f"{project.repository}/.git"):
        return shares  # A folder of checkouts: each is asked for itself.
    changed = changed_files(router, project.root, router.code_files(project))
    kinds = {
        (each[0].name, os.path.dirname(path)) for path in changed if (each := router.catalog.serving(path))
    }
    return {
        (server, root): paths
        for (server, root), paths in shares.items()
        if (root != project.root and is_inside(project.root, root))
        or any(name == server and is_inside(folder, root) for name, folder in kinds)
    }


def _check_each(router: Router, shares: _Shares, check: _Check, root: str) -> list[Diagnostic]:
    def ask(paths: list[str]) -> list[Diagnostic]:
        return router.ask(paths[0], lambda client: check(client, _readable(client, paths)))

    found: list[Diagnostic] = []
    failures: dict[str, LspError] = {}
    for paths in shares.values():
        try:
            found += ask(paths)
        except LspError as error:
            if error.code not in ("LSP_UNAVAILABLE", "LSP_SPAWN", "LSP_TIMEOUT"):
                raise
            failures[shown(paths[0], root) + f" and {len(paths) - 1} more" * (len(paths) > 1)] = error
    if failures and len(failures) == len(shares):
        raise next(iter(failures.values()))
    for files, failure in list(failures.items())[:_MAX_FAILURES]:
        router.doubt(f"{files} could not be checked: {failure!s:.200}".rstrip("."))
    if len(failures) > _MAX_FAILURES:
        router.doubt(f"{len(failures) - _MAX_FAILURES} more projects could not be checked")
    return found


def _readable(client: Client, files: Sequence[str]) -> list[str]:
    paths = []
    for path in files:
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

    real = {path: list(filter(was_real, items)) for path, items in before.items()}
    return only_new(real, after, others=[_apart_from_renames])


def _apart_from_renames(problem: Diagnostic) -> tuple[str, ...]:
    """A name that was changed around an old problem is changed in its line and in its message alike."""
    start, end = problem.span
    flagged = problem.source[start.col : end.col if end.line == start.line else None]
    around = set(_WORD.findall(problem.source)) - set(_WORD.findall(flagged))
    message = _WORD.sub(lambda word: "" if word[0] in around else word[0], problem.message)
    return problem.code, flagged, message, _WORD.sub("", problem.source).strip()


def _names_in_deleted(client: Client, baseline: Baseline) -> set[str]:
    language = client.language
    names = {word for path in baseline.deleted for word in re.findall(r"\w+", language.module_name(path))}
    for text in baseline.deleted.values() if language.folder_is_module else ():
        names.update(re.findall(language.top_level_name, text.served))
    return names
