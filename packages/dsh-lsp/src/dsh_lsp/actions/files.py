"""Read a query's `file` as a model means it, where it names nothing as it stands."""

import os
from dataclasses import replace

from ..client.router import Router
from ..errors import LspError
from ..project.paths import is_inside, to_path
from ..project.workspace import current_project, is_too_wide
from .query import POSITION, Query, check_complete


def with_existing_file(query: Query, router: Router) -> Query:
    """It may be a URI, end in `:line:col` or `::symbol`, or be relative to an earlier result's `root`."""
    if query.file and not _exists(router.caller.cwd, query.file):
        query = _rebased(_split(query), router)
    check_complete(query)
    return query


def _exists(folder: str, file: str) -> bool:
    return os.path.lexists(os.path.join(folder, os.path.expanduser(file)))


def _split(query: Query) -> Query:
    file = to_path(query.file) or query.file
    if not (found := POSITION.search(file)):
        return replace(query, file=file)
    line, col = (int(each or 0) or None for each in found.group("line", "col"))
    symbol = query.symbol or found["symbol"] or ""
    return replace(
        query, file=file[: found.start()], line=query.line or line, col=query.col or col, symbol=symbol
    )


def _rebased(query: Query, router: Router) -> Query:
    cwd = os.path.realpath(router.caller.cwd)
    if _exists(cwd, query.file) or query.file.startswith(("/", "~", ".")):
        return query
    # The pool also serves other conversations, so only a root near this one's folder counts.
    running = {root for _, root in router.pool.running() if is_inside(root, cwd) or is_inside(cwd, root)}
    roots = [root for root in running if _exists(root, query.file)]
    if not roots and not is_too_wide(cwd):
        ending = f"/{query.file}"
        paths = [path for path in router.code_files(current_project(cwd)) if path.endswith(ending)]
        roots = [path.removesuffix(ending) for path in paths]
        roots = [root for root in roots if router.route(root + ending).workspace.root == root]
    if len(roots) > 1:
        choices = " or ".join(f"{root}/{query.file}" for root in sorted(roots)[:5])
        raise LspError("LSP_BAD_ARGS", f"`file` may mean {choices}. Give its full path.")
    if not roots:
        return query
    # Both paths of a move are read from the same folder, unless the second already leads into it.
    to = os.path.normpath(os.path.join(cwd, os.path.expanduser(query.new_name)))
    if (
        query.action == "move"
        and not query.new_name.startswith("~")
        and not (is_inside(to, roots[0]) and not is_inside(cwd, roots[0]))
    ):
        query = replace(query, new_name=os.path.join(roots[0], query.new_name))
    return replace(query, file=f"{roots[0]}/{query.file}")
