"""Move a file or a package, and have the imports follow."""

import os
import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from ...analysis.address import chosen_places, named_path
from ...answers import Places, Spot, Why
from ...client.requests import Client
from ...client.router import Router
from ...editing.changes import Change
from ...editing.draft import Draft, draft_edit
from ...editing.judge import NOT_YET, judge_later, users_of
from ...editing.path_imports import draft_c_move, draft_go_move
from ...editing.pipeline import Proposal, carry_out, likely_warning
from ...editing.plan import check_inside, make_plan
from ...editing.python_imports import PythonMove
from ...editing.renaming import is_changed
from ...editing.steps import Move
from ...errors import LspError
from ...project.languages import GO, PYTHON, C
from ...project.paths import is_inside, shown
from ...project.tree import suffix
from ...project.workspace import current_project, is_too_wide
from ..query import Query

_OWN_DRAFTS: dict[str, Callable[[Client, Move], Draft]] = {GO.name: draft_go_move, C.name: draft_c_move}
_BUILD_FILES = re.compile(
    r"(?i)(makefile.*|cmakelists\.txt|meson\.build|dockerfile|.*\.(json|toml|mk|cmake))"
)


class _Spelling(NamedTuple):
    """How text outside imports names what moves, and how it would after the move."""

    old: str
    new: str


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
    if (
        not os.path.isdir(path)
        and suffix(path)
        and router.catalog.serving(to) != router.catalog.serving(path)
    ):
        raise LspError(
            "LSP_BAD_ARGS", f"`new_name` must be a path that ends in {suffix(path)}, or a folder with a /."
        )
    return Move(path, to)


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
    spellings = [_Spelling(old, new)]
    if client.language.name == PYTHON.name:
        python = PythonMove(client, move)
        draft = python.draft()
        spellings.append(_Spelling(python.old_name, python.new_name))
    else:
        draft = _OWN_DRAFTS.get(client.language.name, _servers_draft)(client, move)
    left = _mentions(client, draft, spellings)
    for spot in chosen_places(client, query.include, list(left), lambda spot: True):
        if spelling := left.pop(spot, None):
            change = Change(spot.line, spot.col, spot.line, spot.col + len(spelling.old), spelling.new)
            draft.changes[spot.path] = sorted([*draft.changes.get(spot.path, ()), change])
    plan = make_plan(client, draft, f"move of {old} to {new}")
    users = [*moved, *users_of(client, moved, [os.path.basename(move.path).partition(".")[0]])]
    return Proposal(
        plan,
        NOT_YET,
        [
            code.place(spot)._replace(why=Why.STRING if code.is_served(spot.path) else Why.OTHER_LANGUAGE)
            for spot in left
        ],
        warning=likely_warning(list(left), client.root),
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


def _mentions(client: Client, draft: Draft, spellings: list[_Spelling]) -> dict[Spot, _Spelling]:
    """Strings, settings and build files that name what moves."""
    code, found = client.code, {}
    builds = [
        entry.path
        for entry in os.scandir(client.root)
        if _BUILD_FILES.fullmatch(entry.name) and entry.is_file()
    ]
    for spelling in spellings:
        is_word = spelling.old.isidentifier()
        for spot in client.sources.search(dict.fromkeys([*code.searched_files, *builds]), spelling.old):
            if (
                is_changed(draft, spot, len(spelling.old))
                or code.in_comment(spot)
                or code.preceded_by(spot, r"\w[./-]")
            ):
                continue
            is_quoted = code.preceded_by(spot, r"""['"](\./)?""") and code.followed_by(
                spot, spelling.old, r"""[\w./:]*['"]"""
            )
            if is_quoted or not (is_word or code.is_served(spot.path)):
                found[spot] = spelling
    return dict(sorted(found.items()))
