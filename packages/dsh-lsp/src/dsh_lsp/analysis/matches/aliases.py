"""Follow `import x as y` to the uses of `y`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

from ...answers import Spot
from ...client.requests import Client
from .cross_check import CrossCheck, Uses

_MAX_HOPS = 5


def follow_aliases(client: Client, uses: Uses, check: CrossCheck) -> None:
    followed: set[Spot] = set()
    for _ in range(_MAX_HOPS):
        aliases = _aliases(client, uses, followed)
        if not aliases:
            return
        for word, bindings in aliases.items():
            followed.update(bindings)
            # `import x as y` is one reference, not two.
            check.set_aside(bindings)
            check.account_for(_matches(client, uses.name, word, bindings), word)
    client.doubt(f"aliases were followed through only {_MAX_HOPS} renamings")


def _aliases(client: Client, uses: Uses, followed: set[Spot]) -> dict[str, list[Spot]]:
    """Each new name that an import gives to a use, with the places where it does so."""
    renaming = re.compile(rf"([\w$]+)(?:{client.language.alias})")
    found = defaultdict(list)
    for spot in chain(uses.confirmed, uses.unconfirmed, uses.unchecked):
        match = renaming.match(client.code.line(spot), spot.col)
        if match and match[2] not in (match[1], *client.language.not_aliases):
            binding = spot._replace(col=match.start(2))
            if binding not in followed and client.code.in_import(spot):
                found[match[2]].append(binding)
    return dict(sorted(found.items()))


def _matches(client: Client, name: str, alias: str, bindings: Sequence[Spot]) -> list[Spot]:
    own = {spot.path for spot in bindings}
    exporters = {client.language.module_name(spot.path) for spot in bindings if _is_top_level(client, spot)}
    # An alias is usually the name with a prefix, so the first search has already met its files.
    reach = client.sources.holding(name) if name in alias else client.code.searched_files
    matches = client.sources.search(sorted(own.union(reach if exporters else ())), alias)
    others = sorted({spot.path for spot in matches} - own)
    return [spot for spot in matches if spot.path in own] + client.sources.search_near(
        others, alias, exporters
    )


def _is_top_level(client: Client, binding: Spot) -> bool:
    """Whether other files could import the alias. One made inside a function cannot be."""
    if not client.code.line(binding)[:1].isspace():
        return True

    def look() -> bool:
        above = reversed(client.sources.text(binding.path).lines[: binding.line])
        opening = next(filter(re.compile(r"\w").match, above), "")
        return not re.match(client.language.private_block, opening)

    return client.supervisor.listing.derived(("top level", binding), look)
