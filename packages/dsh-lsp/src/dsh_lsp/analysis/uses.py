"""Find every use of a symbol: ask the server, then check its answer against the text."""

import os
import re
from collections.abc import Callable, Iterator, Sequence

from ..answers import Spot
from ..client.imports import check_imports
from ..client.replies import FUNCTION_KINDS
from ..client.requests import Client
from ..project.listing.tree import tree
from ..project.paths import is_inside
from ..project.sources import Files
from .matches.aliases import follow_aliases
from .matches.ambiguous_imports import weigh_fallback_imports, weigh_shadowed_modules
from .matches.cross_check import CrossCheck, Uses
from .matches.export_lists import confirm_exports
from .matches.ignored_files import weigh_ignored_files
from .related.family import Role, call_around, find_family
from .targets import Target, unresolved

CHECKED_MATCHES = 400
"""How many text matches one query puts to the server. A count, not a time, so that answers repeat."""


def find_uses(client: Client, target: Target, budget: int = CHECKED_MATCHES) -> Uses:
    return cross_checked(client, servers_answer(client, target), budget)


def cross_checked(client: Client, uses: Uses, budget: int = CHECKED_MATCHES) -> Uses:
    matches = client.code.matches(uses.name)
    uses.declarations |= _redeclarations(client, uses, matches)
    _add_family(client, uses, budget)
    check = CrossCheck(client, uses, budget)
    check.account_for(_in_scope(client, uses, matches), uses.name)
    if client.server.matches_by_name:
        check.verify_confirmed()
    follow_aliases(client, uses, check)
    if uses.family.role is Role.GLOBAL:
        confirm_exports(client, uses, matches)
    uses.suspect(_in_lookups(client, uses))
    weigh_shadowed_modules(client, uses, matches)
    weigh_fallback_imports(client, uses, matches)
    weigh_ignored_files(client, uses)
    uses.suspect(_elsewhere_in_repository(client, uses))
    # Assigning to a variable again is a use of it, although servers count it as one more definition.
    later = sorted(uses.declarations)[1:]
    again = {spot for spot in later if client.code.followed_by(spot, uses.name, client.language.assignment)}
    uses.declarations -= again
    uses.confirmed = (uses.confirmed | again) - uses.declarations
    return uses


def servers_answer(
    client: Client, target: Target, meanwhile: Callable[[list[Spot]], object] = lambda _: None
) -> Uses:
    """The text is searched while the server works, and then `meanwhile` is given the matches."""
    name = target.name
    client.load_projects_that_mention(name)
    uses = Uses(name, _declarations(client, target))
    _load_importers_of_default(client, uses)
    starts = uses.declarations if client.server.needs_declaration else ()
    references = client.begin_references(min(starts, default=target.spot))
    meanwhile(client.code.matches(name))
    for spot in client.code.names_in(references(), name):
        # A place that is no name at all is an implicit use, or the server's mistake.
        if client.code.line(spot).startswith(name, spot.col) or (
            (word := client.code.word_at(spot)) and word.start() == spot.col
        ):
            uses.confirmed.add(spot)
        else:
            uses.suspect([spot])
    if not uses.confirmed and not uses.declarations:
        unresolved(client, target)
    elif uses.declarations and all(_stops_at_import(client, each, name) for each in uses.declarations):
        client.doubt(f"{client.server.name} could not follow the import of `{name}`")
        check_imports(client, min(uses.declarations).path)
    if re.fullmatch(client.language.implicit, name):
        client.doubt(f"`{name}` is also called without being named; ask for the references to its class")
    return uses


def _add_family(client: Client, uses: Uses, budget: int) -> None:
    name = uses.name
    uses.family = family = find_family(client, uses.declarations, name, budget)
    relatives = sorted(family.members - uses.declarations - uses.confirmed)
    uses.confirmed.update(relatives)
    # The cross-check finds their uses, except past its budget, or after a variable is assigned again.
    if family.role is Role.PARAMETER or len(client.code.matches(name)) > budget:
        for references in [client.begin_references(spot) for spot in relatives]:
            spots = client.code.names_in(references(), name)
            uses.confirmed.update(spot for spot in spots if client.code.spells(spot, name))


def _in_lookups(client: Client, uses: Uses) -> Iterator[Spot]:
    """A field's name as a part of a keyword or a string, as in `filter(author__name__startswith=…)`."""
    code, name, joint = client.code, uses.name, client.language.lookup_separator
    if not joint or uses.family.role is not Role.MEMBER:
        return
    if not any(code.followed_by(spot, name, r"\s*[:=]") for spot in uses.declarations):
        return
    before, after = rf"(?<!\w)(?:[^\W_]\w*{joint})?", rf"(?:{joint}\w+)?(?:\s*=(?!=)|['\"])"
    for spot in client.sources.search_part(filter(code.is_served, client.sources.holding(name)), name):
        if (
            code.is_lookup(spot, name)
            and code.preceded_by(spot, before)
            and code.followed_by(spot, name, after)
        ):
            yield spot


def _load_importers_of_default(client: Client, uses: Uses) -> None:
    """A default export may be imported under any name, so only its module's name leads to the importers."""
    if client.server.loads_projects_on_open:
        export = rf"(?:{client.language.default_export})(?<![\w$]){re.escape(uses.name)}"
        for path in {spot.path for spot in uses.declarations}:
            if re.search(export, client.sources.text(path).served):
                client.load_projects_that_mention(client.language.module_name(path))


def _stops_at_import(client: Client, declaration: Spot, name: str) -> bool:
    is_alias = client.code.preceded_by(declaration, client.language.alias_prefix)
    return client.code.spells(declaration, name) and not is_alias and client.code.in_import(declaration)


def _declarations(client: Client, target: Target) -> set[Spot]:
    definitions = client.definitions(target.spot)
    named = {spot for span in definitions if (spot := client.code.name_in(span, target.name))}
    for spot in list(named) if client.server.splits_declarations else ():
        named |= client.code.names_in(client.definitions(spot) + client.declarations(spot), target.name)
    return named or {span.start for span in definitions}


def _redeclarations(client: Client, uses: Uses, matches: Sequence[Spot]) -> set[Spot]:
    """The other branch of an `if`, or a property's setter, where a scope can hold a name only once."""
    if client.language.overloads or not client.outlines.offered:
        return set()
    found = set()
    for path in {spot.path for spot in uses.declarations}:
        others = (spot for spot in matches if spot.path == path and spot not in uses.declarations)
        if any(client.code.may_declare(spot, uses.name) for spot in others):
            named = [
                client.outlines.place(path, each)
                for each in client.outlines.of(path)
                if each.word == uses.name
            ]
            ours = {place.name for place in named if place and place.spot in uses.declarations}
            found |= {place.spot for place in named if place and place.name in ours}
    return found


def _in_scope(client: Client, uses: Uses, matches: list[Spot]) -> list[Spot]:
    """Other files cannot use a local variable, nor a parameter without naming its function."""
    if len(paths := {spot.path for spot in uses.declarations}) != 1:
        return matches
    spot = min(uses.declarations)
    before = client.code.line(spot)[: spot.col]
    is_top_level = not before[:1].isspace() and "(" not in before
    if is_top_level or before.endswith("."):
        return matches
    outer = [each for each in client.outlines.enclosing(spot) if each.word != uses.name]
    if not outer or outer[0].kind not in FUNCTION_KINDS:
        return matches
    if client.language.lexical_locals and not re.search(
        client.language.global_statement, client.sources.text(spot.path).served
    ):
        is_constructor = len(outer) > 1 and re.fullmatch(client.language.implicit, outer[0].word)
        paths |= {each.path for each in client.code.matches(outer[1 if is_constructor else 0].word)}
    elif not client.code.preceded_by(spot, client.language.block_scoped):
        return matches
    # A keyword can be passed on by a function that does not name it.
    is_passed = uses.family.role is Role.PARAMETER and _is_spread_into(client, paths)
    return [
        each
        for each in matches
        if each.path in paths or (is_passed and _may_be_keyword(client, each, uses.name))
    ]


def _is_spread_into(client: Client, paths: set[str]) -> bool:
    return any(re.search(r"[(,]\s*\*\*\w", client.sources.text(path).served) for path in paths)


def _may_be_keyword(client: Client, spot: Spot, name: str) -> bool:
    is_key = client.code.preceded_by(spot, "['\"]") and client.code.followed_by(spot, name, "['\"]")
    return is_key or bool(call_around(client, spot))


def _elsewhere_in_repository(client: Client, uses: Uses) -> list[Spot]:
    """Matches outside the server's workspace, in files that also name the target's module or project."""
    repository = client.supervisor.workspace.repository
    if repository == client.root:
        return []
    listing = tree(repository, repository, client.supervisor.suffixes).scan(client.deadline)
    if listing.gap:
        client.doubt(listing.gap)

    def outside() -> Files:
        others = (path for path in listing.files if not is_inside(path, client.root))
        return Files(path for path in others if client.code.is_served(path) and path not in listing.links)

    clues = {os.path.basename(client.root)}
    for spot in uses.declarations:
        clues |= {client.language.module_name(spot.path), *client.shown(spot.path).split("/")[:-1]} - {
            "src",
            "lib",
            "",
        }
    return client.sources.search_near(listing.derived(("outside", client.root), outside), uses.name, clues)
