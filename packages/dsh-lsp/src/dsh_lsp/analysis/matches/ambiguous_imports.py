"""Imports that can mean one module to a server and another when the program runs."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from ...answers import Spot
from ...client.requests import Client
from ...project.listing.tree import suffix
from ...project.paths import is_inside
from .cross_check import Uses


def weigh_shadowed_modules(client: Client, uses: Uses, matches: Sequence[Spot]) -> None:
    """Where `lib.py` and `scripts/lib.py` share an import name, a server picks one for every importer."""
    if contested := _contested_files(client, uses.declarations, matches):
        uses.dispute([spot for spot in uses.confirmed if contested.get(spot.path) is False])
        uses.suspect(spot for spot in matches if contested.get(spot.path))


def _contested_files(
    client: Client, declarations: Collection[Spot], matches: Sequence[Spot]
) -> dict[str, bool]:
    """For each importer of such a name: is the target's module the one nearest to it?"""
    if not (package_file := client.language.package_file):
        return {}
    paths = {path for path in {spot.path for spot in matches} if path.endswith(suffix(package_file))}
    verdicts = {}
    for own in paths & {spot.path for spot in declarations}:
        module = _import_name(own, package_file)[1]
        namesakes = [path for path in paths if os.path.basename(path) == os.path.basename(own)]
        rivals = {
            _import_name(path, package_file)[0]: path
            for path in namesakes
            if _import_name(path, package_file)[1] == module
        }
        package = re.escape(module.partition(".")[0])
        behind = "|".join(f"(?<={keyword}{package})" for keyword in client.language.import_keywords)
        statement = re.compile(rf"{package}\b(?:{behind})")
        for path in paths - set(rivals.values()) if len(rivals) > 1 else ():
            nearest = max((top for top in rivals if is_inside(path, top)), key=len, default=None)
            if nearest and statement.search(client.sources.text(path).served):
                verdicts[path] = rivals[nearest] == own
    return verdicts


def _import_name(path: str, package_file: str) -> tuple[str, str]:
    """The folder that a module is imported from, and its dotted name there."""
    top = os.path.dirname(path)
    while top != "/" and os.path.exists(f"{top}/{package_file}"):
        top = os.path.dirname(top)
    module = os.path.relpath(path, top).removesuffix(f"/{package_file}").removesuffix(suffix(package_file))
    return top, module.replace("/", ".")


def weigh_fallback_imports(client: Client, uses: Uses, matches: Sequence[Spot]) -> None:
    """After `try: from a import x` and `except: from b import x`, one use of x means both."""
    confirmed = sorted(uses.confirmed)
    paths = set(filter(client.code.is_served, {spot.path for spot in confirmed}))
    guarded_import = re.compile(client.language.guarded_import)
    modules: defaultdict[str, dict[Spot, str]] = defaultdict(dict)
    for spot in matches:
        if spot.path in paths and (statement := guarded_import.match(client.code.line(spot))):
            modules[spot.path][spot] = statement[1]
    own = {client.language.module_name(spot.path) for spot in uses.declarations}
    for path, imports in modules.items():
        if len(set(imports.values())) > 1:
            resolutions = client.definitions_of_each([spot for spot in confirmed if spot.path == path])
            others = {
                client.language.module_name(span.start.path)
                for spans in resolutions.values()
                for span in spans
            } - own
            rivals = [spot for spot, module in imports.items() if module in others]
            uses.dispute(rivals)
            uses.suspect(rivals)
