"""Rewrite imports that are paths in quotes, for Go and C, whose servers offer no edits for a move."""

import os
import re
from collections.abc import Iterator

from ..answers import Spot
from ..client.requests import Client
from ..project.manifests import texts_at
from ..project.paths import is_inside
from .changes import Change
from .draft import Draft
from .steps import Move, relocated


def draft_go_move(client: Client, move: Move) -> Draft:
    """Imports name folders, so only a folder's move changes them. The package keeps its name."""
    draft = Draft(operations=[move])
    old, new = map(_go_import_path, move)
    if not os.path.isdir(move.path) or os.path.exists(f"{move.path}/go.mod") or not old or not new:
        return draft
    for spot in client.code.matches(old):
        is_import = client.code.preceded_by(spot, r'^\s*(import\s*\(?\s*)?([\w.]+\s+)?"')
        if is_import and client.code.followed_by(spot, old, '["/]') and client.code.is_served(spot.path):
            draft.changes.setdefault(spot.path, []).append(_replacing(spot, old, new))
    return draft


def _go_import_path(folder: str) -> str:
    top = os.path.dirname(folder)
    while top != "/" and not os.path.exists(f"{top}/go.mod"):
        top = os.path.dirname(top)
    return "".join(module + folder.removeprefix(top) for module in texts_at(f"{top}/go.mod", "module"))


def draft_c_move(client: Client, move: Move) -> Draft:
    code = client.code
    names = {os.path.basename(path) for path in code.searched_files if is_inside(path, move.path)}
    includers = {spot.path for name in names for spot in code.matches(name)}
    moved = {path for path in code.searched_files if is_inside(path, move.path)}
    changes = {
        path: list(_includes(client, path, move)) for path in filter(code.is_served, includers | moved)
    }
    return Draft(changes, [move])


def _includes(client: Client, path: str, move: Move) -> Iterator[Change]:
    folder = os.path.dirname(path)
    for number, line in enumerate(client.sources.text(path).lines):
        if not (include := re.match(r'\s*#\s*(?:include|import)\s*["<]([^">]+)', line)):
            continue
        spot, written = Spot(path, number, include.start(1)), include[1]
        beside = os.path.normpath(f"{folder}/{written}")
        is_beside = line[spot.col - 1] == '"' and os.path.isfile(beside)
        header = beside if is_beside else next((span.start.path for span in client.definitions(spot)), "")
        new_header, new_folder = relocated(header, [move]), os.path.dirname(relocated(path, [move]))
        # What was found along a search path is named from there, for as long as it stays below it.
        base = header.removesuffix(f"/{written}")
        if header and not is_beside and is_inside(new_header, base):
            new = os.path.relpath(new_header, base) if new_header != header else written
        else:
            new = os.path.relpath(new_header, new_folder) if header else written
        if new != written and (new_header != header or new_folder != folder):
            yield _replacing(spot, written, new)


def _replacing(spot: Spot, old: str, new: str) -> Change:
    return Change(spot.line, spot.col, spot.line, spot.col + len(old), new)
