"""Find a symbol's family: the declarations that must have one name, because a use may mean any of them."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from ...answers import Spot
from ...client.replies import FUNCTION_KINDS, TYPE_KINDS
from ...client.requests import Client
from .hierarchy import Hierarchy

_FIELD_START = r"(^|[{,;])\s*(readonly\s+)?"
_FIELD_MODIFIER = r"\b(private|protected|public|readonly)\s+$"
"""It makes a field of a constructor's parameter too."""
_SAMPLED = 100
"""How many uses on one receiver in one file are asked about."""


class Role(Enum):
    GLOBAL = auto()
    MEMBER = auto()
    PARAMETER = auto()
    LOCAL = auto()


@dataclass(slots=True)
class Family:
    role: Role = Role.GLOBAL
    members: set[Spot] = field(default_factory=set)
    """The project's own declarations, the symbol's among them."""
    foreign: set[Spot] = field(default_factory=set)
    """Members that lie in a dependency."""
    fulfils: set[Spot] = field(default_factory=set)
    """Methods of a dependency's interfaces that it happens to fit, by design or by chance."""
    classes: list[Spot] = field(default_factory=list)
    """Every class that has a member of the family, where the language lets us tell."""
    functions: set[Spot] = field(default_factory=set)
    """Those whose parameter it is."""


def find_family(client: Client, declarations: Collection[Spot], name: str, budget: int) -> Family:
    own = {spot for spot in declarations if client.code.spells(spot, name)}
    if not own or not all(client.code.is_own(spot.path) for spot in own):
        return Family(members=own)
    role, function = _role(client, min(own), name)
    if function and client.language.keyword_arguments:
        return _of_parameter(client, own, name, function, budget)
    family = Family(role, own if role is Role.LOCAL else with_counterparts(client, own, name))
    if role is Role.MEMBER and client.language.overrides_by_name:
        _Relatives(client, family, name, budget).gather()
    elif role is Role.MEMBER and client.language.overrides_by_server and client.finds_implementations:
        _add_implementations(client, family, name)
    elif role is Role.MEMBER and client.language.overrides_quietly:
        hierarchy = Hierarchy(client)
        owners = filter(None, map(hierarchy.owner, sorted(family.members)))
        inherited = (spot for owner in owners for spot in hierarchy.inherits(owner, name))
        family.foreign = {spot for spot in inherited if not client.code.is_own(spot.path)}
    return family


def with_counterparts(client: Client, declarations: Collection[Spot], name: str) -> set[Spot]:
    """With those in a stub of the same file, and those that repeat one in its scope, as overloads do."""
    code, language, found = client.code, client.language, set(declarations)
    if not client.outlines.offered:
        return found
    for path in {spot.path for spot in declarations}:
        stem = f"{os.path.dirname(path)}/{os.path.basename(path).partition('.')[0]}."
        is_stub = bool(re.search(language.stub, path))
        others = {
            spot.path
            for spot in code.matches(name)
            if spot not in found and spot.path.startswith(stem) and code.may_declare(spot, name)
            if (spot.path == path and not language.overloads)
            or (is_stub != bool(re.search(language.stub, spot.path)) and code.is_served(spot.path))
        }
        named = client.outlines.named(path, name) if others else {}
        ours = {symbol.qualified for spot, symbol in named.items() if spot in declarations}
        for other in others:
            found |= {
                spot for spot, each in client.outlines.named(other, name).items() if each.qualified in ours
            }
    return found


def parameters(client: Client, function: Spot) -> dict[str, Spot]:
    """Those that a call can name."""
    syntax = client.code.syntax(function.path)
    head = re.compile(r"\w+\s*(\[[^()]*\]\s*)?\(").match(syntax.code, syntax.offset(function))
    found: dict[str, Spot] = {}
    for offset, item in syntax.items(head.end() - 1) if head else ():
        if item == "/":
            found.clear()
        elif word := re.match(r"\w+", item):
            found[word[0]] = syntax.spot(offset)
    return found


def is_field(client: Client, spot: Spot, name: str) -> bool:
    """As in `{ name: 1 }` or `{ name?: number }`, which an outline may leave out."""
    code, field = client.code, client.language.field
    if not (field and code.followed_by(spot, name, field) and code.preceded_by(spot, _FIELD_START)):
        return False
    syntax = code.syntax(spot.path)
    opening = syntax.opening(offset := syntax.offset(spot))
    return opening is not None and syntax.code[opening] == "{" and not syntax.literal_at(offset)


def _role(client: Client, spot: Spot, name: str) -> tuple[Role, Spot | None]:
    """With the function, for a parameter that a call can name."""
    before = client.code.line(spot)[: spot.col]
    if is_field(client, spot, name) or (client.language.field and re.search(_FIELD_MODIFIER, before)):
        return Role.MEMBER, None
    if not before[:1].isspace() and not re.search(r"[({:]", before):
        return Role.GLOBAL, None
    if before.endswith("."):
        return Role.MEMBER, None
    around = client.outlines.enclosing(spot)
    if own := client.outlines.declared_at(spot):
        if "." in own.name:
            return Role.MEMBER, None
        around = around[1:]
    if not around or around[0].kind not in FUNCTION_KINDS:
        is_member = around and (own or around[0].kind in TYPE_KINDS) and around[0].kind != "module"
        return (Role.MEMBER if is_member else Role.GLOBAL), None
    place = client.outlines.place(spot.path, around[0])
    if place and client.language.keyword_arguments and parameters(client, place.spot).get(name) == spot:
        return Role.PARAMETER, place.spot
    return Role.LOCAL, None


def _of_parameter(client: Client, own: set[Spot], name: str, function: Spot, budget: int) -> Family:
    word = client.code.word_at(function)
    called = word[0] if word else ""
    if called in client.language.constructors:
        kin = _of_constructor(client, function, called, name)
    else:
        kin = find_family(client, {function}, called, budget)

    def same_in(functions: set[Spot]) -> set[Spot]:
        return {spot for each in sorted(functions) if (spot := parameters(client, each).get(name))}

    # The language itself passes the arguments of its special methods by position.
    foreign = set() if re.fullmatch(client.language.implicit, called) else same_in(kin.foreign)
    return Family(Role.PARAMETER, own | same_in(kin.members), foreign, set(), kin.classes, kin.members)


def _of_constructor(client: Client, function: Spot, called: str, parameter: str) -> Family:
    """A subclass's constructor stands in for its base's only where a class is called through a variable."""
    hierarchy, family = Hierarchy(client), Family(Role.MEMBER, with_counterparts(client, {function}, called))
    if not (owner := hierarchy.owner(function)):
        return family
    related = [each for each in hierarchy.lineage(owner) if client.code.is_own(each.path)]
    family.classes = [owner]
    for base in related:
        calls = (call_around(client, spot) for spot in client.sources.search([base.path], parameter))
        if any(call and client.code.preceded_by(call, client.language.own_class) for call in calls):
            family.classes = hierarchy.offspring(base)
    for each in family.classes:
        for constructor in client.language.constructors:
            family.members |= hierarchy.members(each, constructor)
    return family


def call_around(client: Client, spot: Spot) -> Spot | None:
    """The opening bracket of the call, if the name at the spot is one of its keywords."""
    if not client.code.followed_by(spot, "", r"\w+\s*=(?!=)") or not client.code.is_served(spot.path):
        return None
    syntax = client.code.syntax(spot.path)
    opening = syntax.opening(offset := syntax.offset(spot))
    if opening is None or syntax.code[opening] != "(" or syntax.literal_at(offset):
        return None
    bracket = syntax.spot(opening)
    return None if client.code.preceded_by(bracket, r"\bdef\s+\w+\s*") else bracket


def _add_implementations(client: Client, family: Family, name: str) -> None:
    queue = [
        spot
        for spot in sorted(family.members)
        if (symbol := client.outlines.declared_at(spot)) and symbol.kind in FUNCTION_KINDS
    ]
    code = client.code
    for spot in queue:
        named = {each for span in client.implementations(spot) if (each := code.name_in(span, name))}
        for other in sorted(named - family.members):
            if code.is_own(other.path):
                family.members.add(other)
                queue.append(other)
            elif re.search(client.language.structural, _owner_line(client, other)):
                family.fulfils.add(other)
    # An interface without a name, as in `it.(interface{ Close() })`, is in no server's index.
    for spot in code.matches(name) if queue else ():
        is_inline = spot not in family.members and code.preceded_by(spot, rf"{client.language.structural}\s*")
        if is_inline and not family.members.isdisjoint(code.names_in(client.implementations(spot), name)):
            family.members.add(spot)


def _owner_line(client: Client, member: Spot) -> str:
    """The nearest line at or above a member that is not indented."""
    lines = client.sources.text(member.path).lines
    return next((lines[n] for n in range(member.line, -1, -1) if lines[n][:1].strip()), "")


class _Relatives:
    """Joins the members of classes that share a lineage, a subclass, a use or a protocol."""

    def __init__(self, client: Client, family: Family, name: str, budget: int) -> None:
        self._client, self._family, self._name, self._budget = client, family, name, budget
        self._hierarchy = Hierarchy(client)
        self._owners: set[Spot] = set()

    def gather(self) -> None:
        client, family, hierarchy, name = self._client, self._family, self._hierarchy, self._name
        if re.fullmatch(client.language.private_member, name) or name in client.language.constructors:
            return
        namesakes = list(hierarchy.members_named(name))
        self._owners = set(filter(None, map(hierarchy.owner, family.members)))
        known = -1
        while known != len(self._owners):
            known = len(self._owners)
            self._join_by_inheritance(namesakes)
            others = [each for each in namesakes if each not in self._owners]
            if others:
                self._owners.update(
                    [*self._fitting(others), *self._sharing_a_use(others), *self._sharing_a_base(others)]
                )
        family.members = with_counterparts(client, family.members, name)

    def _join_by_inheritance(self, namesakes: list[Spot]) -> None:
        hierarchy, family = self._hierarchy, self._family
        # A class that imports its base under another name is found only among the namesakes.
        heirs = [each for owner in sorted(self._owners) for each in hierarchy.offspring(owner)]
        heirs += [each for each in namesakes if not self._owners.isdisjoint(hierarchy.lineage(each))]
        family.classes = list(dict.fromkeys(heirs))
        for each in dict.fromkeys(base for heir in family.classes for base in hierarchy.lineage(heir)):
            if not (found := hierarchy.members(each, self._name)):
                continue
            if self._client.code.is_own(each.path):
                self._owners.add(each)
                family.members |= found
            else:
                family.foreign |= found

    def _fitting(self, others: list[Spot]) -> Iterator[Spot]:
        """One that also overrides a dependency's member may fit by chance, and is left to the reader."""
        hierarchy, is_own = self._hierarchy, self._client.code.is_own
        protocols = list(filter(hierarchy.is_protocol, sorted(self._owners)))
        for other in others:
            fits = any(hierarchy.fits(other, protocol) for protocol in protocols) or (
                hierarchy.is_protocol(other)
                and any(hierarchy.fits(each, other) for each in self._family.classes)
            )
            if fits and all(is_own(spot.path) for spot in hierarchy.inherits(other, self._name)):
                yield other

    def _sharing_a_base(self, others: list[Spot]) -> Iterator[Spot]:
        """A base that uses a member without having it leads to the member of each subclass."""
        code, hierarchy, name = self._client.code, self._hierarchy, self._name
        bases = {base for each in self._family.classes for base in hierarchy.lineage(each)}
        paths = {base.path for base in bases}
        users = {
            hierarchy.owner(spot)
            for spot in code.matches(name)
            if spot.path in paths and code.preceded_by(spot, code.language.own_attribute)
        }
        for base in sorted(bases.intersection(users)):
            if not hierarchy.inherits(base, name):
                kin = {each for heir in hierarchy.offspring(base) for each in hierarchy.lineage(heir)}
                yield from filter(kin.__contains__, others)

    def _sharing_a_use(self, others: list[Spot]) -> Iterator[Spot]:
        """A use on a value of one class or another leads to both."""
        client, family, name = self._client, self._family, self._name
        homes = {spot.path for spot in family.members}
        by_receiver: defaultdict[tuple[str, str], list[Spot]] = defaultdict(list)
        for spot in client.code.matches(name):
            before = client.code.line(spot)[max(0, spot.col - 40) : spot.col]
            if before.endswith(".") and client.code.is_served(spot.path):
                by_receiver[spot.path, re.split(r"[\s(,]", before)[-1]].append(spot)
        # Each question costs a server more in a longer file. A union that is missed shows as a new error.
        accesses = [spot for same in by_receiver.values() for spot in same[:: 1 + len(same) // _SAMPLED]]
        accesses.sort(key=lambda spot: spot.path not in homes)
        distinct = {tuple(spans) for spans in client.definitions_of_each(accesses[: self._budget]).values()}
        for spans in distinct:
            meanings = {named for span in spans if (named := client.code.name_in(span, name))}
            if not meanings.isdisjoint(family.members):
                family.foreign |= {spot for spot in meanings if not client.code.is_own(spot.path)}
                yield from (each for each in others if meanings & self._hierarchy.members(each, name))
