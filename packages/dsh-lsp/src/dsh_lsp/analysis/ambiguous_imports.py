"""Python imports that can mean one module to a server and another when the program runs."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from ..client.requests import View
from ..project.paths import is_inside
from ..project.search import Spot
from .cross_check import Uses
from .targets import module_name

_INDENTED_IMPORT = re.compile(r"\s+from\s+[\w.]*?(\w+)\s+import\s")


def weigh_shadowed_modules(view: View, uses: Uses, matches: Sequence[Spot]) -> None:
    """Where `lib.py` and `scripts/lib.py` share an import name, a server picks one for every importer."""
    if contested := _contested_files(view, uses.declarations, matches):
        uses.dispute([spot for spot in uses.confirmed if contested.get(spot.path) is False])
        uses.suspect(spot for spot in matches if contested.get(spot.path))


def _contested_files(view: View, declarations: Collection[Spot], matches: Sequence[Spot]) -> dict[str, bool]:
    """For each importer of such a name: is the target's module the one nearest to it?"""
    paths = {spot.path for spot in matches if spot.path.endswith(".py")}
    verdicts = {}
    for own in paths & {spot.path for spot in declarations}:
        module = _import_name(own)[1]
        namesakes = [path for path in paths if os.path.basename(path) == os.path.basename(own)]
        rivals = {_import_name(path)[0]: path for path in namesakes if _import_name(path)[1] == module}
        package = re.escape(module.partition(".")[0])
        statement = re.compile(rf"{package}\b(?:(?<=from {package})|(?<=import {package}))")
        for path in paths - set(rivals.values()) if len(rivals) > 1 else ():
            nearest = max((top for top in rivals if is_inside(path, top)), key=len, default=None)
            if nearest and statement.search(view.sources.text(path).served):
                verdicts[path] = rivals[nearest] == own
    return verdicts


def _import_name(path: str) -> tuple[str, str]:
    """The folder that a module is imported from, and its dotted name there."""
    top = os.path.dirname(path)
    while top != "/" and os.path.exists(f"{top}/__init__.py"):
        top = os.path.dirname(top)
    return top, os.path.relpath(path, top).removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def weigh_fallback_imports(view: View, uses: Uses, matches: Sequence[Spot]) -> None:
    """After `try: from a import x` and `except: from b import x`, one use of x means both."""
    confirmed = sorted(uses.confirmed)
    paths = {spot.path for spot in confirmed if spot.path.endswith(".py")}
    modules: defaultdict[str, dict[Spot, str]] = defaultdict(dict)
    for spot in matches:
        if spot.path in paths and (statement := _INDENTED_IMPORT.match(view.line(spot))):
            modules[spot.path][spot] = statement[1]
    own = {module_name(spot.path) for spot in uses.declarations}
    for path, imports in modules.items():
        if len(set(imports.values())) > 1:
            resolutions = view.resolve_each([spot for spot in confirmed if spot.path == path])
            others = {module_name(span.start.path) for _, spans in resolutions for span in spans} - own
            rivals = [spot for spot, module in imports.items() if module in others]
            uses.dispute(rivals)
            uses.suspect(rivals)
