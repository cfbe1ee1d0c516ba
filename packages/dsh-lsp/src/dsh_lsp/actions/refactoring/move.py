"""Move a file or a package, and have the imports follow."""

import os
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from ...analysis.address import chosen_places, named_path
from ...answers import Places, Spot, Why
from ...client.requests import Client
from ...client.router import Router
from ...editing.changes import Change
from ...editing.draft import Draft, draft_edit
from ...editing.judge import NOT_YET, judge_later, users_of
from ...editing.path_imports import draft_c_move, draft_go_move
from ...editing.pipeline import Proposal, carry_out
from ...editing.plan import check_inside, make_plan
from ...editing.python_imports import PythonMove
from ...editing.steps import Move
from ...editing.wording import warning_of
from ...errors import LspError
from ...project.languages import GO, PYTHON, C
from ...project.listing.tree import suffix
from ...project.paths import is_inside, shown
from ...project.workspace import current_project, is_too_wide
from ..move_hazards import Spelling, cautions, mentions
from ..query import Query

_OWN_DRAFTS: dict[str, Callable[[Client, Move], Draft]] = {GO.name: draft_go_move, C.name: draft_c_move}


def run(query: Query, router: Router) -> Places:
    move = _move(router, query)
    first = _first_source(router, move.path)

    def propose() -> Proposal:
        return router.ask(first, lambda client: _propose(router, client, move, query))

    return carry_out(router, propose, apply=query.apply, force=query.force)


def _move(router: Router, query: Query) -> Move:
    named, to = named_path(router, query.file), named_path(router, query.new_name)
    if not os.path.exists(named):
        raise LspError("LSP_BAD_ARGS", f"{named} does not exist. Check `file`.")
    if os.path.islink(named):
        raise LspError("LSP_BAD_ARGS", f"{named} is a link. Give the file that it leads to.")
    path, to = os.path.realpath(named), os.path.realpath(to)
    if path != to and (os.path.isdir(to) or (query.new_name.endswith("/") and not os.path.isdir(path))):
        to = f"{to}/{os.path.basename(path)}"
    if is_inside(to, path) or os.path.lexists(to):
        problem = "already exists" if os.path.lexists(to) else "lies inside what is moved"
        raise LspError("LSP_BAD_ARGS", f"{to} {problem}. Give another path as `new_name`.")
    if not os.path.isdir(path) and suffix(path) and _kind(router, to) != _kind(router, path):
        raise LspError(
            "LSP_BAD_ARGS", f"`new_name` must be a path that ends in {suffix(path)}, or a folder with a /."
        )
    return Move(path, to)


def _kind(router: Router, path: str) -> object:
    servers = router.catalog.serving(path)
    return servers, [bool(re.search(each.language.stub, path)) for each in servers]


def _first_source(router: Router, path: str) -> str:
    """The file whose server is asked: for a folder, one of the kind that it has most of."""
    if not os.path.isdir(path):
        return path
    files = [] if is_too_wide(path) else router.code_files(current_project(path))
    inside = [each for each in files if is_inside(each, path)]
    if not inside:
        raise LspError("LSP_BAD_ARGS", f"{path} holds no source that a server reads. Move it with `mv`.")
    [(commonest, _)] = Counter(map(suffix, inside)).most_common(1)
    return next(each for each in inside if suffix(each) == commonest)


def _propose(router: Router, client: Client, move: Move, query: Query) -> Proposal:
    for path in move:
        check_inside(client, path)
    code, (old, new) = client.code, (shown(path, client.root) for path in move)
    moved = [path for path in code.searched_files if is_inside(path, move.path)]
    spellings = [Spelling(old, new)]
    causes = list(cautions(client, move))
    if client.language.name == PYTHON.name:
        python = PythonMove(client, move)
        draft = python.draft()
        spellings.append(Spelling(python.old_name, python.new_name))
        scripts = [Spot(path, *draft.changes[path][0].start) for path in sorted(python.former_neighbours)]
        causes.append(("It was imported as a neighbour, and now needs the project on `sys.path`", scripts))
    else:
        draft = _OWN_DRAFTS.get(client.language.name, _servers_draft)(client, move)
    left = mentions(client, draft, move, spellings)
    for spot in chosen_places(client, query.include, list(left), lambda spot: True):
        if spelling := left.pop(spot, None):
            change = Change(spot.line, spot.col, spot.line, spot.col + len(spelling.old), spelling.new)
            draft.changes[spot.path] = sorted([*draft.changes.get(spot.path, ()), change])
    plan = make_plan(client, draft, f"move of {old} to {new}")
    # The new name, or a new folder's, may hide another module from those who import that.
    names = [os.path.basename(move.path).partition(".")[0], client.language.module_name(move.to)]
    names += [each.name for each in Path(move.to).parents if not each.is_dir()]
    users = [*moved, *users_of(client, moved, names)]
    return Proposal(
        plan,
        NOT_YET,
        [
            code.place(spot)._replace(why=Why.STRING if code.is_served(spot.path) else Why.OTHER_LANGUAGE)
            for spot in left
        ],
        warning=warning_of(list(left), causes, client.root),
        judge_written=judge_later(router, client, plan, users),
    )


def _servers_draft(client: Client, move: Move) -> Draft:
    module = (
        os.path.basename(move.path) if os.path.isdir(move.path) else client.language.module_name(move.path)
    )
    client.load_projects_that_mention(module)
    edit = client.edits_for_move(*move)
    if not edit or not edit.steps:
        users = [spot for spot in client.code.matches(module) if not is_inside(spot.path, move.path)]
        if importer := next((spot for spot in users if client.code.names_module(spot)), None):
            raise LspError(
                "LSP_REFUSED",
                f"{client.server.name} cannot rewrite the imports for this move, such as the one at "
                f"{client.shown(importer.path)}:{importer.line + 1}. No file was changed. "
                "Move it with `mv`, edit the imports, and check with `diagnostics`.",
            )
    draft = draft_edit(client, edit) if edit else Draft()
    # rust-analyzer also moves the folder that goes with a module's file.
    if not any(is_inside(move.path, each.path) for each in draft.operations):
        draft.operations.append(move)
    return draft
