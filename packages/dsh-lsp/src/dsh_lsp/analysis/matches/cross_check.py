"""Account for each whole-word match of a name: it is a use, it may be one, or it is another symbol."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from ...answers import Span, Spot
from ...client.lifecycle.supervisor import MAX_OPEN
from ...client.requests import Client
from ..related.family import Family
from ..related.related_symbols import RelatedSymbols


class Ground(StrEnum):
    """Why a place that the server could not resolve is a use."""

    TRACED = "The value or the keyword was traced to it"
    CALLERS = "Every call in the project passes a value that has it"
    UNIQUE_NAME = "Nothing else in the project, its dependencies or the standard library has this name"
    EXAMPLE = "An example that has it in scope names it"
    COMPILER = "The compiler would object if it kept the name"
    SWITCHED_OFF = "The server found it when shown the code that `cfg` switches off"


@dataclass(slots=True)
class Uses:
    name: str
    declarations: set[Spot]
    confirmed: set[Spot] = field(default_factory=set)
    unconfirmed: dict[Spot, None] = field(default_factory=dict)
    unchecked: dict[Spot, None] = field(default_factory=dict)
    """Matches past the budget. They count as unconfirmed."""
    disputed: set[Spot] = field(default_factory=set)
    """What the server confirmed and we doubt. They are among the unconfirmed, and a rename spares them."""
    stale: set[Spot] = field(default_factory=set)
    """Those of the disputed whose receiver may have changed since its class was checked."""
    family: Family = field(default_factory=Family)
    """Its members, apart from `declarations`, are among the confirmed."""
    inferred: dict[Spot, Ground] = field(default_factory=dict)
    """Those of the confirmed that rest on our own reasoning."""

    def infer(self, spot: Spot, ground: Ground) -> None:
        del self.unconfirmed[spot]
        self.confirmed.add(spot)
        self.inferred[spot] = ground

    def suspect(self, spots: Iterable[Spot]) -> None:
        """Make these unconfirmed, unless they are already accounted for."""
        for spot in spots:
            if not any(spot in known for known in (self.confirmed, self.declarations, self.unchecked)):
                self.unconfirmed[spot] = None

    def dispute(self, spots: Iterable[Spot]) -> None:
        for spot in self.confirmed.intersection(spots):
            self.confirmed.remove(spot)
            self.disputed.add(spot)
            self.unconfirmed[spot] = None


class CrossCheck:
    def __init__(self, client: Client, uses: Uses, budget: int) -> None:
        self._client = client
        self._uses = uses
        self._budget = budget
        self._related = RelatedSymbols(client, uses.name, uses.declarations | uses.family.members)
        self._seen: set[Spot] = set()

    def account_for(self, matches: Sequence[Spot], word: str) -> None:
        """File each match as confirmed, unconfirmed or unchecked, unless it is another symbol."""
        client, uses = self._client, self._uses
        known = uses.confirmed | uses.declarations | self._seen
        self._seen.update(matches)
        served = set(filter(client.code.is_served, {spot.path for spot in matches}))
        code = []
        for spot in matches:
            if spot in known:
                continue
            if spot.path in served and not client.code.in_comment(spot):
                code.append(spot)
            else:
                uses.unconfirmed[spot] = None
        near = {spot.path for spot in uses.confirmed | uses.declarations}
        code.sort(key=lambda spot: spot.path not in near)
        resolutions = client.definitions_of_each(self._affordable(code))
        fallbacks = self._fallbacks(resolutions, word)
        for spot in code:
            if spot not in resolutions:
                uses.unchecked[spot] = None
            elif self._is_target(resolutions[spot]):
                uses.confirmed.add(spot)
            elif spot in fallbacks or not self._is_other(spot, resolutions[spot]):
                uses.unconfirmed[spot] = None

    def verify_confirmed(self) -> None:
        """Keep as confirmed only what resolves into the target's file, where it may be assigned again."""
        uses = self._uses
        homes = {spot.path for spot in uses.declarations}
        listed = sorted(uses.confirmed - uses.declarations)
        resolutions = self._client.definitions_of_each(self._affordable(listed))
        verified = {
            spot for spot, spans in resolutions.items() if any(span.start.path in homes for span in spans)
        }
        uses.dispute(spot for spot in listed if spot not in verified)

    def set_aside(self, spots: Sequence[Spot]) -> None:
        """Leave these out of every list."""
        self._seen.update(spots)
        self._uses.confirmed.difference_update(spots)

    def _affordable(self, spots: Sequence[Spot]) -> Sequence[Spot]:
        chosen = spots[: self._budget]
        if self._client.reads_closed_files:
            return chosen
        paths = set(list(dict.fromkeys(spot.path for spot in chosen))[: max(MAX_OPEN, self._budget // 20)])
        return [spot for spot in chosen if spot.path in paths]

    def _is_target(self, definitions: Sequence[Span]) -> bool:
        uses = self._uses
        meanings = self._client.code.names_in(definitions, uses.name)
        return not (meanings.isdisjoint(uses.declarations) and meanings.isdisjoint(uses.family.members))

    def _is_other(self, spot: Spot, definitions: Sequence[Span]) -> bool:
        uses = self._uses
        return (
            bool(definitions and uses.declarations)
            and uses.confirmed.isdisjoint(self._client.code.names_in(definitions, uses.name))
            and all(map(self._related.is_unrelated, definitions))
            and not self._related.may_be_shorthand(spot)
        )

    def _fallbacks(self, resolutions: dict[Spot, list[Span]], word: str) -> set[Spot]:
        """Bindings that share their uses with the target, as the fallback for a failed import does."""
        client = self._client
        bindings = {
            spot.path for spot, spans in resolutions.items() if spot in client.code.names_in(spans, word)
        }
        shared = sorted(spot for spot in self._uses.confirmed if spot.path in bindings)[: self._budget]
        return {
            spot
            for spans in client.definitions_of_each(shared).values()
            for spot in client.code.names_in(spans, word)
        }
