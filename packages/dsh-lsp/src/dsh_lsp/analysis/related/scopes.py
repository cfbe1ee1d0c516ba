"""Find what already has a name in the scopes where a family is declared."""

from ...answers import Spot
from ...client.replies import VALUE_KINDS, Symbol
from ...client.requests import Client
from .family import Family, parameters
from .hierarchy import Hierarchy


def same_scope(client: Client, family: Family, name: str) -> list[Spot]:
    hierarchy = Hierarchy(client)
    found = {spot for each in family.functions if (spot := parameters(client, each).get(name))}
    if not family.functions:
        found |= {spot for each in family.classes for spot in hierarchy.inherits(each, name)}
    for member in sorted(family.members):
        if symbol := client.outlines.declared_at(member):
            scope = symbol.qualified.rpartition(".")[0]
            found |= {
                spot
                for spot, other in client.outlines.named(member.path, name).items()
                if other.qualified.rpartition(".")[0] == scope
                # A type and a value, or a field and a method, may share a name. So may two blocks' variables.
                and (
                    not client.language.overloads
                    or (_namespace(other) == _namespace(symbol) and not symbol.is_local)
                )
            }
    return sorted(found)


def _namespace(symbol: Symbol) -> str:
    return "function" if symbol.kind in VALUE_KINDS else symbol.kind
