"""Find every use of a symbol: ask the server, then account for each whole-word match in the source."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from ..answers import Place, Span
from ..project.search import Spot
from ..project.tree import tree
from ..project.uris import is_inside
from ..wire.supervisor import MAX_OPEN
from .kinship import Kinship
from .locate import Target, describe, may_declare, module_name, no_symbol
from .translate import FUNCTION_KINDS
from .view import View

CHECKED_MATCHES = 400
"""How many text matches one query puts to the server. A count, not a time, so that answers repeat."""

_MAX_ALIAS_HOPS = 5
_ASSIGNED = re.compile(r"\s*(:[^=]+)?=(?!=)")
_BLOCK_SCOPED = re.compile(r"\b(let|const|var)\s+(mut\s+)?$")


@dataclass(slots=True)
class Uses:
    name: str
    declarations: set[Spot]
    confirmed: set[Spot] = field(default_factory=set)
    unconfirmed: dict[Spot, None] = field(default_factory=dict)
    unchecked: dict[Spot, None] = field(default_factory=dict)
    """Matches past the budget. They count as unconfirmed."""

    def doubtful(self, view: View) -> list[Place]:
        """Code first, then whole strings, then prose, and last what was not checked."""

        def rank(spot: Spot) -> int:
            if view.in_comment(spot):
                return 2
            line = view.line(spot)
            before, after = line[: spot.col][-1:], line[spot.col + len(self.name) :][:1]
            return 0 if before == "." or after in "(.,\"'" or not line[: spot.col].strip() else 1

        ordered = sorted(self.unconfirmed, key=lambda spot: (rank(spot), spot))
        return list(map(view.place, [*ordered, *self.unchecked]))


def unresolved(view: View, target: Target) -> None:
    """The server made nothing of the target: a mistake if it is no name at all, else a gap in its sight."""
    if target.name in view.language.keywords or target.name[0].isdigit() or view.in_comment(target.spot):
        raise no_symbol(view, target.spot)
    where = describe(view, target.spot).rstrip(".")
    view.doubt(f"{view.session.server.name} could not resolve `{target.name}` at {where}")


def original(view: View, target: Target) -> Target:
    """What the target stands for, if it is an alias made by an import."""
    definitions = view.locate("definition", target.spot)
    if definitions and not any(view.name_in(span, target.name) for span in definitions):
        start, end = definitions[0]
        word = view.word_at(start)
        is_exact = word and word.span() == (start.col, end.col) and word[0] not in view.language.keywords
        if word and is_exact and not re.fullmatch(view.language.implicit, word[0]):
            return Target(start, word[0])
    return target


def find_uses(view: View, target: Target, budget: int = CHECKED_MATCHES) -> Uses:
    name = target.name
    view.load_projects_that_mention(name)
    uses = Uses(name, _declarations(view, target))
    _load_importers_of_default(view, uses)
    everything = {**view.position(target.spot), "context": {"includeDeclaration": True}}
    reply = view.begin("textDocument/references", everything)
    # The text is searched while the server works.
    matches = view.matches(name)
    uses.declarations |= _redeclarations(view, uses, matches)
    for spot in _spots(view, view.spans(reply()), name):
        word = view.word_at(spot)
        # A place that is no name at all is an implicit use, or the server's mistake.
        if view.line(spot).startswith(name, spot.col) or (word and word.start() == spot.col):
            uses.confirmed.add(spot)
        elif spot not in uses.declarations:
            uses.unconfirmed[spot] = None
    if not uses.confirmed and not uses.declarations:
        unresolved(view, target)
    elif uses.declarations and all(_stops_at_import(view, each, name) for each in uses.declarations):
        view.doubt(f"{view.session.server.name} could not follow the import of `{name}`")
    if re.fullmatch(view.language.implicit, name):
        view.doubt(f"`{name}` is also called without being named; ask for the references to its class")
    check = _CrossCheck(view, uses, budget)
    check.account_for(_in_scope(view, uses, matches), name)
    check.follow_aliases()
    uses.unconfirmed |= dict.fromkeys(_elsewhere_in_repository(view, uses))
    # Assigning to a variable again is a use of it, although servers count it as one more definition.
    again = {
        spot
        for spot in sorted(uses.declarations)[1:]
        if _ASSIGNED.match(view.line(spot), spot.col + len(name))
    }
    uses.declarations -= again
    uses.confirmed = (uses.confirmed | again) - uses.declarations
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


def _spots(view: View, spans: Iterable[Span], name: str) -> set[Spot]:
    return {view.name_in(span, name) or span.start for span in spans}


def _declarations(view: View, target: Target) -> set[Spot]:
    definitions = view.locate("definition", target.spot)
    named = {spot for span in definitions if (spot := view.name_in(span, target.name))}
    if view.session.server.splits_declarations:
        for spot in list(named):
            named |= _spots(
                view, view.locate("definition", spot) + view.locate("declaration", spot), target.name
            )
    return named or {span.start for span in definitions}


def _redeclarations(view: View, uses: Uses, matches: Sequence[Spot]) -> set[Spot]:
    """The other branch of an `if`, or a property's setter, where a scope can hold a name only once."""
    found = set()
    paths = set() if view.language.overloads else {spot.path for spot in uses.declarations}
    others = (spot for spot in matches if spot.path in paths and spot not in uses.declarations)
    for path in {
        spot.path for spot in others if may_declare(view.language, view.line(spot), spot.col, uses.name)
    }:
        if view.session.offers("documentSymbolProvider"):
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
    if view.language.lexical_locals and not re.search(
        r"(?m)^\s*global\s", view.sources.text(spot.path).served
    ):
        owner = (
            outer[1] if len(outer) > 1 and re.fullmatch(view.language.implicit, outer[0].word) else outer[0]
        )
        paths |= {each.path for each in view.matches(owner.word)}
    elif not _BLOCK_SCOPED.search(before):
        return matches
    return [each for each in matches if each.path in paths]


class _CrossCheck:
    def __init__(self, view: View, uses: Uses, budget: int) -> None:
        self._view = view
        self._uses = uses
        self._budget = budget
        self._kinship = Kinship(view, uses.name, uses.declarations)
        self._seen: set[Spot] = set()

    def account_for(self, matches: Sequence[Spot], word: str) -> None:
        """File each match as confirmed, unconfirmed or unchecked, unless it is another symbol."""
        view, uses = self._view, self._uses
        known = uses.confirmed | uses.declarations | self._seen
        self._seen.update(matches)
        served = set(filter(view.supervisor.is_served, {spot.path for spot in matches}))
        code = []
        for spot in matches:
            if spot in known:
                continue
            if spot.path in served and not view.in_comment(spot):
                code.append(spot)
            else:
                uses.unconfirmed[spot] = None
        near = {spot.path for spot in uses.confirmed | uses.declarations}
        code.sort(key=lambda spot: spot.path not in near)
        resolutions = dict(view.resolve_each(self._affordable(code)))
        twins = self._twins(resolutions, word)
        for spot in code:
            if spot not in resolutions:
                uses.unchecked[spot] = None
            elif self._is_target(resolutions[spot]):
                uses.confirmed.add(spot)
            elif (
                spot in twins or self._kinship.may_be_shorthand(spot) or not self._is_other(resolutions[spot])
            ):
                uses.unconfirmed[spot] = None

    def _affordable(self, spots: Sequence[Spot]) -> Sequence[Spot]:
        chosen = spots[: self._budget]
        if self._view.session.reads_closed_files:
            return chosen
        paths = set(list(dict.fromkeys(spot.path for spot in chosen))[: max(MAX_OPEN, self._budget // 20)])
        return [spot for spot in chosen if spot.path in paths]

    def _is_target(self, definitions: Sequence[Span]) -> bool:
        return not self._uses.declarations.isdisjoint(_spots(self._view, definitions, self._uses.name))

    def _is_other(self, definitions: Sequence[Span]) -> bool:
        uses = self._uses
        return (
            bool(definitions and uses.declarations)
            and uses.confirmed.isdisjoint(_spots(self._view, definitions, uses.name))
            and all(map(self._kinship.is_stranger, definitions))
        )

    def _twins(self, resolutions: dict[Spot, list[Span]], word: str) -> set[Spot]:
        """Bindings that share their uses with the target, as the fallback for a failed import does."""
        view = self._view
        bindings = {spot.path for spot, spans in resolutions.items() if spot in _spots(view, spans, word)}
        shared = sorted(spot for spot in self._uses.confirmed if spot.path in bindings)[: self._budget]
        return {spot for _, spans in view.resolve_each(shared) for spot in _spots(view, spans, word)}

    def follow_aliases(self) -> None:
        view, uses = self._view, self._uses
        followed: set[Spot] = set()
        renaming = re.compile(rf"[\w$]+(?:{view.language.alias})")
        for _ in range(_MAX_ALIAS_HOPS):
            aliases: dict[str, list[Spot]] = {}
            uses_so_far = chain(uses.confirmed, uses.unconfirmed, uses.unchecked)
            for spot in sorted(each for each in uses_so_far if renaming.match(view.line(each), each.col)):
                if spot in followed:
                    continue
                followed.add(spot)
                if alias := _alias_made_at(view, spot, renaming):
                    aliases.setdefault(alias.name, []).append(alias.spot)
            if not aliases:
                return
            for word, bindings in aliases.items():
                # `import x as y` is one reference, not two.
                self._seen.update(bindings)
                uses.confirmed.difference_update(bindings)
                self.account_for(self._alias_matches(word, bindings), word)
        view.doubt(f"aliases were followed through only {_MAX_ALIAS_HOPS} renamings")

    def _alias_matches(self, word: str, bindings: Sequence[Spot]) -> list[Spot]:
        view = self._view
        own = sorted({spot.path for spot in bindings})
        exporters = {module_name(spot.path) for spot in bindings if _is_top_level(view, spot)}
        # An alias is usually the name with a prefix, so the first search has already met its files.
        paths = view.sources.holding(self._uses.name) if self._uses.name in word else view.searched_files
        others = [path for path in paths if path not in own] if exporters else []
        return view.sources.search_near(own, word, [word]) + view.sources.search_near(others, word, exporters)


def _alias_made_at(view: View, spot: Spot, renaming: re.Pattern[str]) -> Target | None:
    line = view.line(spot)
    alias = renaming.match(line, spot.col)
    if not alias or alias[1] in ("_", "default") or line.startswith(alias[1] + " ", spot.col):
        return None
    return Target(spot._replace(col=alias.start(1)), alias[1]) if view.in_import(spot) else None


def _is_top_level(view: View, binding: Spot) -> bool:
    """Whether other files could import the alias. One made inside a function cannot be."""
    if not view.line(binding)[:1].isspace():
        return True
    lines = view.sources.text(binding.path).lines
    above = (lines[number] for number in range(binding.line, -1, -1))
    opening = next((each for each in above if re.match(r"[^\s#)\"']", each)), "")
    return not opening.startswith(("def ", "async def ", "class "))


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
