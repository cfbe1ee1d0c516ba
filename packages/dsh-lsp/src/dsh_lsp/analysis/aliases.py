"""Follow `import x as y` to the uses of `y`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

from ..client.requests import View
from ..project.search import Spot
from .cross_check import CrossCheck, Uses
from .targets import module_name

_MAX_HOPS = 5


def follow_aliases(view: View, uses: Uses, check: CrossCheck) -> None:
    followed: set[Spot] = set()
    for _ in range(_MAX_HOPS):
        aliases = _aliases(view, uses, followed)
        if not aliases:
            return
        for word, bindings in aliases.items():
            followed.update(bindings)
            # `import x as y` is one reference, not two.
            check.set_aside(bindings)
            check.account_for(_matches(view, uses.name, word, bindings), word)
    view.doubt(f"aliases were followed through only {_MAX_HOPS} renamings")


def _aliases(view: View, uses: Uses, followed: set[Spot]) -> dict[str, list[Spot]]:
    """Each new name that an import gives to a use, with the places where it does so."""
    renaming = re.compile(rf"([\w$]+)(?:{view.language.alias})")
    found = defaultdict(list)
    for spot in chain(uses.confirmed, uses.unconfirmed, uses.unchecked):
        match = renaming.match(view.line(spot), spot.col)
        if match and match[2] not in (match[1], "_", "default"):
            binding = spot._replace(col=match.start(2))
            if binding not in followed and view.in_import(spot):
                found[match[2]].append(binding)
    return dict(sorted(found.items()))


def _matches(view: View, name: str, alias: str, bindings: Sequence[Spot]) -> list[Spot]:
    own = {spot.path for spot in bindings}
    exporters = {module_name(spot.path) for spot in bindings if _is_top_level(view, spot)}
    # An alias is usually the name with a prefix, so the first search has already met its files.
    reach = view.sources.holding(name) if name in alias else view.searched_files
    matches = view.sources.search(sorted(own.union(reach if exporters else ())), alias)
    others = sorted({spot.path for spot in matches} - own)
    return [spot for spot in matches if spot.path in own] + view.sources.search_near(others, alias, exporters)


def _is_top_level(view: View, binding: Spot) -> bool:
    """Whether other files could import the alias. One made inside a function cannot be."""
    if not view.line(binding)[:1].isspace():
        return True
    lines = view.sources.text(binding.path).lines
    above = (lines[number] for number in range(binding.line, -1, -1))
    opening = next((each for each in above if re.match(r"[^\s#)\"']", each)), "")
    return not opening.startswith(("def ", "async def ", "class "))
