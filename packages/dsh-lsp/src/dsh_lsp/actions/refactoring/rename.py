"""Rename a symbol: the server's edit, checked against every use, and the places that it leaves alone."""

import re
from collections.abc import Iterable
from dataclasses import replace

from ...analysis.address import at_symbol
from ...analysis.targets import Target, original
from ...analysis.uses import find_uses
from ...answers import Places, Renaming, Spot
from ...client.requests import Client
from ...client.router import Router
from ...editing.changes import Change, touches
from ...editing.commit import Move
from ...editing.draft import Draft, draft_edit, untrusted
from ...editing.plan import Plan, check_inside, make_plan
from ...errors import LspError
from ...project.sources import whole_word
from ..query import Query

# A rename is rare and its mistakes are costly, so nearly every match is checked.
_CHECKED_MATCHES = 20_000


def run(query: Query, router: Router) -> Places:
    plan, places = at_symbol(router, query, lambda client, target: _plan(client, target, query.new_name))
    if not query.apply:
        return places
    plan.apply(router.caller, router.doubts)
    renaming = replace(places.renaming or Renaming(), applied=True)
    return replace(places, unconfirmed=list(map(plan.after, places.unconfirmed)), renaming=renaming)


def _plan(client: Client, target: Target, new_name: str) -> tuple[Plan, Places]:
    name, code = target.name, client.code
    _check_name(client, name, new_name)
    uses = find_uses(client, target, _CHECKED_MATCHES)

    def spelled(spots: Iterable[Spot]) -> list[Spot]:
        return sorted(spot for spot in spots if whole_word(name).match(code.line(spot), spot.col))

    def is_left(spot: Spot) -> bool:
        return not touches(draft.changes.get(spot.path, ()), spot, len(name))

    named = spelled(uses.declarations)
    for spot in named:
        check_inside(client, spot.path)
    # Asked at a use, TypeScript would rename only the local import.
    edit = client.rename(named[0] if named and target.spot not in named else target.spot, new_name)
    draft = draft_edit(client, edit)
    is_alias = bool(uses.declarations) and not named
    if is_alias and not draft.operations and not _is_bound_by_import(client, target):
        raise LspError("LSP_BAD_ARGS", f"`{name}` is a module. Move its file, and edit its `references`.")
    if not edit.steps:
        raise LspError("LSP_ERROR", f"{client.server.name} cannot rename `{name}` here.")
    _check_is_renaming(client, draft, name)
    for path, changes in draft.changes.items():
        changes[:] = [each for each in changes if Spot(path, *each.start) not in uses.disputed]
    missed = list(filter(is_left, spelled(uses.confirmed | uses.declarations)))
    # Servers' renames skip uses that their own `references` or `definition` confirm.
    if client.language.plain_rename and not is_alias:
        for path, line, col in missed:
            draft.changes.setdefault(path, []).append(Change(line, col, line, col + len(name), new_name))
        for changes in draft.changes.values():
            changes.sort()
    plan = make_plan(client, draft)
    left = [place for place in [*map(code.place, missed), *uses.doubtful(client)] if is_left(place.spot)]
    renaming = Renaming(moves=plan.moves, warning=_clash(client, plan.previews, new_name))
    unchecked = sum(place.spot in uses.unchecked for place in left)
    return plan, Places(client.root, plan.changed, left, unchecked, renaming)


def _check_name(client: Client, old: str, new: str) -> None:
    language = client.language
    if new == old:
        raise LspError("LSP_BAD_ARGS", f"`new_name` is the name that `{old}` already has.")
    if not re.fullmatch(language.word, new) or new[0].isdigit() or new in language.keywords:
        raise LspError("LSP_BAD_ARGS", f"`new_name` must be a plain name in {language.name}, not {new!r}.")


def _is_bound_by_import(client: Client, target: Target) -> bool:
    """Whether an import gave the target its name, so that changing the name needs no file to move."""
    alias = rf"{client.language.alias_prefix}{re.escape(target.name)}\b"
    text = client.sources.text(target.spot.path).served
    return original(client, target) != target or bool(re.search(alias, text))


def _check_is_renaming(client: Client, draft: Draft, name: str) -> None:
    """The pipeline can do much that no renaming needs. A server that asks for it has gone wrong."""
    for operation in draft.operations:
        if not isinstance(operation, Move):
            raise untrusted(client, operation.path, f"it would {type(operation).__name__.lower()} a file")
    for path, changes in draft.changes.items():
        if any(each.end_line != each.line or "\n" in each.new for each in changes):
            raise untrusted(client, path, "its edits add or remove lines")
        if any(name not in client.sources.line(path, each.line) for each in changes):
            raise untrusted(client, path, f"it edits a line that does not hold `{name}`")


def _clash(client: Client, paths: Iterable[str], new_name: str) -> str:
    taken = [spot for spot in client.sources.search(paths, new_name) if not client.code.in_comment(spot)]
    if not taken:
        return ""
    where = ", ".join(f"{client.shown(spot.path)}:{spot.line + 1}" for spot in taken[:5])
    return f"`{new_name}` is already used at {where}. Check that the two do not clash."
