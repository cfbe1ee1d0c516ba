"""Find every use of a symbol: ask the server, then check its answer against the text."""

import os
import re
from collections.abc import Sequence

from ..client.replies import FUNCTION_KINDS
from ..client.requests import View
from ..project.paths import is_inside
from ..project.search import Spot
from ..project.tree import tree
from .aliases import follow_aliases
from .ambiguous_imports import weigh_fallback_imports, weigh_shadowed_modules
from .cross_check import CrossCheck, Uses
from .targets import Target, may_declare, module_name, unresolved

CHECKED_MATCHES = 400
"""How many text matches one query puts to the server. A count, not a time, so that answers repeat."""

_ASSIGNED = re.compile(r"\s*(:[^=]+)?=(?!=)")
_BLOCK_SCOPED = re.compile(r"\b(let|const|var)\s+(mut\s+)?$")
_GLOBAL_STATEMENT = re.compile(r"(?m)^\s*global\s")


def find_uses(view: View, target: Target, budget: int = CHECKED_MATCHES) -> Uses:
    uses = _servers_answer(view, target)
    matches = view.matches(uses.name)
    uses.declarations |= _redeclarations(view, uses, matches)
    check = CrossCheck(view, uses, budget)
    check.account_for(_in_scope(view, uses, matches), uses.name)
    if view.session.server.matches_by_name:
        check.verify_confirmed()
    follow_aliases(view, uses, check)
    weigh_shadowed_modules(view, uses, matches)
    weigh_fallback_imports(view, uses, matches)
    uses.suspect(_elsewhere_in_repository(view, uses))
    # Assigning to a variable again is a use of it, although servers count it as one more definition.
    later = sorted(uses.declarations)[1:]
    again = {spot for spot in later if _ASSIGNED.match(view.line(spot), spot.col + len(uses.name))}
    uses.declarations -= again
    uses.confirmed = (uses.confirmed | again) - uses.declarations
    return uses


def _servers_answer(view: View, target: Target) -> Uses:
    name = target.name
    view.load_projects_that_mention(name)
    uses = Uses(name, _declarations(view, target))
    _load_importers_of_default(view, uses)
    everything = {**view.position(target.spot), "context": {"includeDeclaration": True}}
    reply = view.begin("textDocument/references", everything)
    view.matches(name)  # The text is searched while the server works.
    for spot in view.names_in(view.spans(reply()), name):
        # A place that is no name at all is an implicit use, or the server's mistake.
        if view.line(spot).startswith(name, spot.col) or (
            (word := view.word_at(spot)) and word.start() == spot.col
        ):
            uses.confirmed.add(spot)
        else:
            uses.suspect([spot])
    if not uses.confirmed and not uses.declarations:
        unresolved(view, target)
    elif uses.declarations and all(_stops_at_import(view, each, name) for each in uses.declarations):
        view.doubt(f"{view.session.server.name} could not follow the import of `{name}`")
    if re.fullmatch(view.language.implicit, name):
        view.doubt(f"`{name}` is also called without being named; ask for the references to its class")
    return uses


def _load_importers_of_default(view: View, uses: Uses) -> None:
    """A default export may be imported under any name, so only its module's name leads to the importers."""
    if view.session.server.loads_projects_on_open:
        export = rf"(export\s+default\b[\w\s*]*|module\.exports\s*=[\w\s]*)(?<![\w$]){re.escape(uses.name)}"
        for path in {spot.path for spot in uses.declarations}:
            if re.search(export, view.sources.text(path).served):
                view.load_projects_that_mention(module_name(path))


def _stops_at_import(view: View, declaration: Spot, name: str) -> bool:
    line = view.line(declaration)
    is_alias = re.search(r"\bas\s+$", line[: declaration.col])
    return line.startswith(name, declaration.col) and not is_alias and view.in_import(declaration)


def _declarations(view: View, target: Target) -> set[Spot]:
    definitions = view.locate("definition", target.spot)
    named = {spot for span in definitions if (spot := view.name_in(span, target.name))}
    for spot in list(named) if view.session.server.splits_declarations else ():
        named |= view.names_in(
            view.locate("definition", spot) + view.locate("declaration", spot), target.name
        )
    return named or {span.start for span in definitions}


def _redeclarations(view: View, uses: Uses, matches: Sequence[Spot]) -> set[Spot]:
    """The other branch of an `if`, or a property's setter, where a scope can hold a name only once."""
    if view.language.overloads or not view.session.offers("documentSymbolProvider"):
        return set()
    found = set()
    for path in {spot.path for spot in uses.declarations}:
        others = (spot for spot in matches if spot.path == path and spot not in uses.declarations)
        if any(may_declare(view.language, view.line(spot), spot.col, uses.name) for spot in others):
            named = [view.symbol_place(path, each) for each in view.outline(path) if each.word == uses.name]
            ours = {place.name for place in named if place and place.spot in uses.declarations}
            found |= {place.spot for place in named if place and place.name in ours}
    return found


def _in_scope(view: View, uses: Uses, matches: list[Spot]) -> list[Spot]:
    """Other files cannot use a local variable, nor a parameter without naming its function."""
    if len(paths := {spot.path for spot in uses.declarations}) != 1:
        return matches
    spot = min(uses.declarations)
    before = view.line(spot)[: spot.col]
    is_top_level = not before[:1].isspace() and "(" not in before
    if is_top_level or before.endswith("."):
        return matches
    outer = [each for each in view.enclosing(spot) if each.word != uses.name]
    if not outer or outer[0].kind not in FUNCTION_KINDS:
        return matches
    if view.language.lexical_locals and not _GLOBAL_STATEMENT.search(view.sources.text(spot.path).served):
        is_constructor = len(outer) > 1 and re.fullmatch(view.language.implicit, outer[0].word)
        paths |= {each.path for each in view.matches(outer[1 if is_constructor else 0].word)}
    elif not _BLOCK_SCOPED.search(before):
        return matches
    return [each for each in matches if each.path in paths]


def _elsewhere_in_repository(view: View, uses: Uses) -> list[Spot]:
    """Matches outside the server's workspace, in files that also name the target's module or project."""
    repository = view.supervisor.workspace.repository
    if repository == view.root:
        return []
    listing = tree(repository, repository, view.supervisor.suffixes).scan(view.deadline)
    if listing.gap:
        view.doubt(listing.gap)
    outside = [
        path for path in listing.files if not is_inside(path, view.root) and view.supervisor.is_served(path)
    ]
    clues = {os.path.basename(view.root)}
    for spot in uses.declarations:
        clues |= {module_name(spot.path), *view.shown(spot.path).split("/")[:-1]} - {"src", "lib", ""}
    return view.sources.search_near([path for path in outside if path not in listing.links], uses.name, clues)
