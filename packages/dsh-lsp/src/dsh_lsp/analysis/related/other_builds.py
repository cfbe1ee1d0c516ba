"""Find the Rust uses whose meaning changes with the build, by showing the server another build."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ...answers import Spot
from ...client.requests import Client
from ...client.unsaved import unconditional, with_texts
from ...project.text import Text
from ..matches.cross_check import Uses
from .family import Role

# The space after `#` keeps `unconditional` away from the line.
_NEGATED = "# [cfg(not({}))]"
_CONDITIONAL_ITEM = re.compile(
    r"#\[cfg\((?P<condition>[^\[\]]*)\)\](?P<head>(?:\s|#\[.*\]|//.*)*+(?:pub\S*\s+)?"
    r"(?:use\s[^;{]*?(?=(?:\w+|\*);)|(?:(?:async|const|enum|fn|let|mod|mut|static|struct|type|unsafe)\s+)*)"
    r"(?P<name>\w+|\*))"
)


def changing_with_build(client: Client, uses: Uses) -> list[Spot]:
    """The places that mean the symbol in one build, and a different symbol in the other."""
    code = client.code
    if uses.family.role not in (Role.GLOBAL, Role.MEMBER):
        return []
    paths = dict.fromkeys(spot.path for spot in code.matches("cfg") if code.is_served(spot.path))
    texts = {path: client.sources.text(path) for path in paths}
    swapped = {path: _with_alternatives_swapped(text) for path, text in texts.items()}
    if swapped == texts:
        return []
    ours = {spot[:2] for spot in uses.confirmed | uses.declarations}

    def means_ours(build: Client, spots: Sequence[Spot]) -> dict[Spot, bool]:
        found = build.definitions_of_each(spots).items()
        return {spot: any(each.start[:2] in ours for each in spans) for spot, spans in found if spans}

    # What follows a condition on its line moves when that is negated.
    spots = [spot for spot in code.matches(uses.name) if "#[cfg(" not in code.line(spot)]
    here = means_ours(client, [spot for spot in spots if code.is_served(spot.path)])
    with with_texts(client, {path: unconditional(client, text) for path, text in swapped.items()}) as other:
        there = means_ours(other, list(here))
    return [spot for spot, is_ours in there.items() if is_ours != here[spot]]


def _with_alternatives_swapped(text: Text) -> Text:
    """The conditions are negated on each name that the file declares in several ways."""
    counts = Counter(each["name"] for each in _CONDITIONAL_ITEM.finditer(text.original))

    def swap(item: re.Match[str]) -> str:
        is_alternative = counts[item["name"]] > 1 and item["name"] not in ("impl", "use")
        return _NEGATED.format(item["condition"]) + item["head"] if is_alternative else item[0]

    return replace(text, original=_CONDITIONAL_ITEM.sub(swap, text.original))
