"""What a rename was asked to change: its target and whatever `include` adds, and what is in doubt of them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from ..analysis.address import chosen_places
from ..analysis.hidden_uses import HiddenUses
from ..analysis.labels.reasons import ranked
from ..analysis.likely_uses import LikelyUses
from ..analysis.matches.cross_check import Uses
from ..analysis.related.duck_types import other_meanings
from ..analysis.related.family import Role
from ..answers import Spot
from ..client.requests import Client
from ..editing.wording import Cause, ExactSpot


class Selection:
    def __init__(self, client: Client, target: Uses) -> None:
        self._client, self._target = client, target
        self._chosen = [LikelyUses(client, target)]
        self.included: list[Spot] = []

    @property
    def symbols(self) -> list[Uses]:
        """The target's uses, then those of each declaration that is included."""
        return [each.uses for each in self._chosen]

    def add(self, declaration: Uses) -> None:
        self._chosen.append(LikelyUses(self._client, declaration))

    def include(self, places: Sequence[str], settled: Collection[Spot]) -> list[Spot]:
        """Take the places that `include` names, and return those that declare something."""
        client, doubtful = self._client, self.doubtful()
        members = set(self._other_meanings(doubtful))
        others = members.difference(doubtful)

        def is_likely(spot: Spot) -> bool:
            return spot not in others and self.is_likely(spot)

        named = chosen_places(client, places, [*doubtful, *sorted(others)], is_likely, settled)
        self.included = list(filter(self.is_spelled, named))
        return [spot for spot in self.included if spot in members or client.outlines.declared_at(spot)]

    def doubtful(self, joined: Iterable[Uses] = ()) -> list[Spot]:
        """The unconfirmed places, with those of the symbols that are renamed alongside."""
        listed = (
            place.spot for uses in (*self.symbols, *joined) for place in ranked(self._client, uses).places
        )
        return list(dict.fromkeys([*listed, *self._chosen[0].stand_ins()]))

    def is_spelled(self, spot: Spot) -> bool:
        """A use of an alias is not, and keeps its name."""
        code, name = self._client.code, self._target.name
        return code.spells(spot, name) or (
            self._target.family.role is Role.MEMBER and code.is_lookup(spot, name)
        )

    def is_likely(self, spot: Spot) -> bool:
        return any(each.is_likely(spot) for each in self._chosen)

    def told_apart(self, likely: Sequence[Spot]) -> list[Spot]:
        """In `it.size == "size"`, the string may be only a value, and the line alone stands for both."""
        code = self._client.code

        def in_string(spot: Spot) -> bool:
            syntax = code.syntax(spot.path)
            return not syntax.is_code(syntax.offset(spot))

        kinds = {(spot[:2], in_string(spot)) for spot in likely if code.is_served(spot.path)}
        mixed = {line for line, kind in kinds if (line, not kind) in kinds}
        return [ExactSpot(*spot) if spot[:2] in mixed else spot for spot in likely]

    def causes(
        self, new_name: str, likely: Sequence[Spot], is_renamed: Callable[[Spot], bool]
    ) -> Iterator[Cause]:
        """What a warning names besides the likely uses that are left."""
        unproved, named = [*likely, *self.included], set(likely)
        # In `self.size = it.size`, the line alone stands for the likely use.
        taken = {spot[:2] for spot in unproved}
        others = [
            ExactSpot(*spot) if spot[:2] in taken else spot
            for spot in self._other_meanings(unproved)
            if spot not in named and not is_renamed(spot)
        ]
        yield "An untyped use may also mean these, which then need `include` too", others
        hidden: dict[str, list[Spot]] = {}
        for uses in self.symbols:
            for cause, spots in HiddenUses(self._client, uses, new_name).by_cause():
                hidden.setdefault(cause, []).extend(spots)
        yield from hidden.items()

    def _other_meanings(self, unproved: Sequence[Spot]) -> list[Spot]:
        return other_meanings(self._client, self._target.family, self._target.name, unproved)
