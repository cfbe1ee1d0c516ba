"""Find the Rust uses whose meaning changes with the build, by showing the server another build."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ...answers import Span, Spot
from ...client.requests import Client
from ...client.unsaved import texts_with_conditions, unconditional, with_texts
from ...project.text import Text
from ..matches.cross_check import Uses
from .family import Role

# The space after `#` keeps `unconditional` away from the line.
_NEGATED = "# [cfg(not({}))]"
_CONDITIONAL_ITEM = re.compile(
    r"#\[cfg\((?P<condition>[^\[\]]*)\)\](?P<head>(?:\s|#\[.*\]|//.*)*+(?:pub(?:\([^()]*\))?\s+)?"
    r"(?:use\s[^;{#]*?(?=(?:\b\w++|\*);)"
    r"|(?:(?:async|const|enum|fn|let|mod|mut|static|struct|trait|type|union|unsafe)\s+)*)"
    r"(?P<name>\*|\w*))"
)


def changing_with_build(client: Client, uses: Uses) -> list[Spot] | None:
    """The places that mean the symbol in one build and another in the other. None if time ran out."""
    code = client.code
    if uses.family.role not in (Role.GLOBAL, Role.MEMBER):
        return []
    texts = texts_with_conditions(client)
    swapped = {path: _with_alternatives_swapped(text) for path, text in texts.items()}
    if swapped == texts:
        return []
    ours = {spot[:2] for spot in uses.confirmed | uses.declarations}

    def is_ours(spans: Sequence[Span]) -> bool:
        return any(each.start[:2] in ours for each in spans)

    # What follows a condition on its line moves when that is negated.
    spots = [
        spot
        for spot in code.matches(uses.name)
        if code.is_served(spot.path) and "#[cfg(" not in code.line(spot)
    ]
    here = {spot: is_ours(spans) for spot, spans in client.definitions_of_each(spots).items() if spans}
    with with_texts(client, {path: unconditional(client, text) for path, text in swapped.items()}) as other:
        there = other.definitions_of_each(list(here))
    if len(there) < len(here):
        return None
    return [spot for spot, spans in there.items() if spans and is_ours(spans) != here[spot]]


def _with_alternatives_swapped(text: Text) -> Text:
    """The conditions are negated on each name that the file declares in several ways."""
    counts = Counter(each["name"] for each in _CONDITIONAL_ITEM.finditer(text.original))

    def swap(item: re.Match[str]) -> str:
        is_alternative = counts[item["name"]] > 1 and item["name"] not in (
            "",
            "extern",
            "impl",
            "macro_rules",
            "use",
        )
        return _NEGATED.format(item["condition"]) + item["head"] if is_alternative else item[0]

    return replace(text, original=_CONDITIONAL_ITEM.sub(swap, text.original))
