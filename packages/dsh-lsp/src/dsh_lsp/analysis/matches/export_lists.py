"""Confirm a name where a module lists its exports as strings, as `__all__` does."""

import re
from collections import defaultdict
from collections.abc import Sequence

from ...answers import Spot
from ...client.requests import Client
from .cross_check import Uses


def confirm_exports(client: Client, uses: Uses, matches: Sequence[Spot]) -> None:
    code, name = client.code, uses.name
    listed = [spot for spot in uses.unconfirmed if is_export(client, spot, name)]
    by_file = defaultdict(list)
    for spot in matches if listed else ():
        by_file[spot.path].append(spot)
    for spot in listed:
        # The string means whatever the module itself has under that name.
        bindings = [
            each
            for each in by_file[spot.path]
            if (code.in_import(each) and not code.followed_by(each, name, rf"\s+as\s+(?!{name}\b)"))
            or (
                (symbol := code.may_declare(each, name) and client.outlines.declared_at(each))
                and not symbol.parent
            )
        ]
        is_ours = all(each in uses.confirmed or each in uses.declarations for each in bindings)
        if is_ours and (bindings or _imports_all_of(client, spot.path, uses)):
            del uses.unconfirmed[spot]
            uses.confirmed.add(spot)


def is_export(client: Client, spot: Spot, name: str) -> bool:
    code, export_list = client.code, client.language.export_list
    if not (export_list and code.preceded_by(spot, "['\"]") and code.followed_by(spot, name, "['\"]")):
        return False
    if not code.is_served(spot.path) or export_list not in client.sources.text(spot.path).served:
        return False
    syntax = code.syntax(spot.path)
    start = syntax.offset(spot)
    while (outer := syntax.opening(start)) is not None:
        start = outer
    return code.line(syntax.spot(start)).lstrip().startswith(export_list)


def _imports_all_of(client: Client, path: str, uses: Uses) -> bool:
    modules = "|".join(re.escape(client.language.module_name(spot.path)) for spot in uses.declarations)
    return bool(re.search(rf"\b({modules})\s+import\s+\*", client.sources.text(path).served))
