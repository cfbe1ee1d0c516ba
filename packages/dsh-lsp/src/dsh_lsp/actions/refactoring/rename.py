"""Rename a symbol with its whole family, unless that is known to break the code."""

import re
from collections.abc import Collection, Iterable, Sequence

from ...analysis.address import at_symbol, chosen_places
from ...analysis.hidden_uses import HiddenUses
from ...analysis.labels.reasons import ranked
from ...analysis.likely_uses import LikelyUses
from ...analysis.matches.cross_check import Uses
from ...analysis.matches.inference import Inference
from ...analysis.related.family import Role
from ...analysis.related.scopes import same_scope
from ...analysis.targets import Target, original
from ...analysis.uses import find_uses
from ...answers import Diagnostic, Places, Spot
from ...client.replies import TYPE_KINDS, WorkspaceEdit
from ...client.requests import Client
from ...client.router import Router
from ...editing.clashes import captures
from ...editing.judge import NOT_YET, judge, judge_later, users_of
from ...editing.pipeline import Proposal, carry_out, listed, warning_of
from ...editing.plan import check_inside, make_plan
from ...editing.renaming import draft_rename, expand_shorthands, is_changed, replace_words
from ...errors import LspError
from ...project.languages import PYTHON
from ...project.sources import whole_word
from ..query import Query

# A rename is rare and its mistakes are costly, so nearly every match is checked.
_CHECKED_MATCHES = 20_000
_MAX_WIDENINGS = 3


def run(query: Query, router: Router) -> Places:
    def propose() -> Proposal:
        return at_symbol(
            router, query, lambda client, target: _Rename(router, client, target, query).propose()
        )

    return carry_out(router, propose, apply=query.apply, force=query.force)


class _Rename:
    def __init__(self, router: Router, client: Client, target: Target, query: Query) -> None:
        self._router, self._client = router, client
        self._old, self._new = target.name, query.new_name
        self._check_name()
        self._symbols: list[Uses] = []
        """The target's uses, then those of each namesake that is renamed with it."""
        self._included: list[Spot] = []
        self._own = uses = self._add(target.spot)
        self._is_alias = bool(uses.declarations) and not self._spelled(uses.declarations)
        self._first = self._servers_rename(target)
        self._likely = LikelyUses(client, uses)
        if query.include:
            self._include(query.include)

    def propose(self) -> Proposal:
        """What implements an interface without naming it shows only by the errors that it would get."""
        first = proposal = self._proposal()
        for _ in range(_MAX_WIDENINGS):
            if not proposal.verdict.errors or not self._add_blamed(proposal.verdict.errors):
                break
            proposal = self._proposal()
        return first if proposal.verdict.errors else proposal

    def _check_name(self) -> None:
        language, new = self._client.language, self._new
        if new == self._old:
            raise LspError("LSP_BAD_ARGS", f"`new_name` is the name that `{new}` already has.")
        if not re.fullmatch(language.word, new) or new[0].isdigit() or new in language.keywords:
            raise LspError(
                "LSP_BAD_ARGS", f"`new_name` must be a plain name in {language.name}, not {new!r}."
            )

    def _spelled(self, spots: Iterable[Spot]) -> list[Spot]:
        word, line = whole_word(self._old), self._client.code.line
        return sorted({spot for spot in spots if word.match(line(spot), spot.col)})

    def _wanted(self) -> list[Spot]:
        return self._spelled(spot for uses in self._symbols for spot in uses.confirmed | uses.declarations)

    def _add(self, spot: Spot) -> Uses:
        client = self._client
        # Asked at an implementation, some servers give the declaration that it implements.
        if client.code.is_own(spot.path) and (symbol := client.outlines.declared_at(spot)) and symbol.parent:
            spans = client.definitions(spot)
            spans += client.declarations(spot) if client.finds_declarations else []
            named = self._spelled(client.code.names_in(spans, self._old))
            self._refuse_foreign([each for each in named if not client.code.is_own(each.path)])
        uses = find_uses(client, Target(spot, self._old), _CHECKED_MATCHES)
        for each in self._spelled(uses.declarations):
            check_inside(client, each.path)
        self._refuse_foreign(uses.family.foreign)
        if clashes := same_scope(client, uses.family, self._new):
            raise self._clash(clashes)
        if client.language.name == PYTHON.name:
            Inference(client, uses).settle()
        self._symbols.append(uses)
        return uses

    def _refuse_foreign(self, members: Collection[Spot]) -> None:
        if firsts := sorted({spot.path: spot for spot in sorted(members, reverse=True)}.values()):
            raise LspError(
                "LSP_REFUSED",
                f"`{self._old}` must keep the name that it has at {listed(firsts, self._client.root)}, "
                "which is not part of the project. No file was changed.",
            )

    def _clash(self, spots: Sequence[Spot]) -> LspError:
        return LspError(
            "LSP_REFUSED",
            f"`{self._new}` would clash with the `{self._new}` at {listed(spots, self._client.root)}. "
            "No file was changed. Choose another name, or rename that one first.",
        )

    def _servers_rename(self, target: Target) -> WorkspaceEdit:
        client, uses = self._client, self._own
        named = self._spelled(uses.declarations)
        # Asked at a use, TypeScript renames only the local import. gopls wants to begin at an interface.
        spot = named[0] if named and target.spot not in named else target.spot
        if client.language.overrides_by_server:
            abstract = (each for each in sorted(uses.family.members) if client.outlines.is_abstract(each))
            spot = next(abstract, spot)
        edit = client.rename(spot, self._new)
        if self._is_alias and not edit.moves_files and not self._is_bound_by_import(target):
            raise LspError("LSP_BAD_ARGS", f"`{self._old}` is a module. Use `move` on its file.")
        if not edit.steps:
            raise LspError("LSP_ERROR", f"{client.server.name} cannot rename `{self._old}` here.")
        return edit

    def _is_bound_by_import(self, target: Target) -> bool:
        """Whether an import gave the target its name, so that changing the name needs no file to move."""
        client = self._client
        alias = rf"{client.language.alias_prefix}{re.escape(target.name)}\b"
        text = client.sources.text(target.spot.path).served
        return original(client, target) != target or bool(re.search(alias, text))

    def _doubtful(self) -> list[Spot]:
        listed_ones = (place.spot for uses in self._symbols for place in ranked(self._client, uses).places)
        return list(dict.fromkeys([*listed_ones, *self._likely.stand_ins()]))

    def _include(self, places: Sequence[str]) -> None:
        client, doubtful = self._client, self._doubtful()
        for spot in chosen_places(client, places, doubtful, self._likely.is_likely, self._wanted()):
            if not client.code.line(spot).startswith(self._old, spot.col):
                continue  # A use of an alias, which keeps its name.
            self._included.append(spot)
            # A declaration takes its own uses along.
            if client.outlines.declared_at(spot) and spot not in self._wanted():
                self._add(spot)

    def _add_blamed(self, errors: Sequence[Diagnostic]) -> bool:
        """Add the namesakes whose class or object an error names. Returns whether there were any."""
        client, count = self._client, len(self._symbols)
        if self._own.family.role is not Role.MEMBER:
            return False
        words = {word for each in errors for word in re.findall(r"[\w$]+", f"{each.message} {each.source}")}
        # An error may name a subclass of the class that has the member.
        headers = [re.findall(r"[\w$]+", client.code.line(spot)) for spot in client.code.matches("extends")]
        for _ in range(_MAX_WIDENINGS):
            for header in headers:
                if "class" in header[:-1] and header[header.index("class") + 1] in words:
                    words.update(header)
        paths = dict.fromkeys(spot.path for spot in client.code.matches(self._old))
        for path in filter(client.code.is_served, paths):
            for spot, symbol in client.outlines.named(path, self._old).items():
                if any(outer.word in words for outer in symbol.lineage[1:]) and spot not in self._wanted():
                    try:
                        self._add(spot)
                    except LspError as error:
                        if error.code != "LSP_REFUSED":
                            raise
        return len(self._symbols) > count

    def _proposal(self) -> Proposal:
        client, old, new = self._client, self._old, self._new
        wanted = self._wanted()
        spared = {spot for uses in self._symbols for spot in uses.disputed}
        draft = draft_rename(client, self._first, old, new, () if self._is_alias else wanted, spared)
        replace_words(draft, self._included, old, new)
        expand_shorthands(client, draft, old, new, is_field=self._own.family.role is Role.MEMBER)
        plan = make_plan(client, draft, f"rename of {old} to {new}")
        declared = self._spelled(spot for uses in self._symbols for spot in uses.family.members)
        renamed = [spot for spot in wanted if is_changed(draft, spot, len(old))]
        self._refuse_mangling(renamed)
        if not draft.operations and (clashes := captures(client, plan, renamed, declared or renamed, new)):
            raise self._clash(clashes)
        left = [
            spot
            for spot in dict.fromkeys([*wanted, *self._doubtful()])
            if not is_changed(draft, spot, len(old))
        ]
        likely = {spot for spot in left if client.code.line(spot).startswith(old, spot.col)}
        likely = set(filter(self._likely.is_likely, sorted(likely)))
        left.sort(key=lambda spot: spot not in likely)
        explained = {place.spot: place for place in ranked(client, self._own, left).places}
        places = [explained[spot] for spot in left]

        def reword(text: str) -> str:
            return whole_word(new).sub(lambda _: old, text)

        users = self._users(declared)
        verdict = NOT_YET if draft.operations else judge(client, plan.texts, users, reword)
        return Proposal(
            plan,
            # The server has the wrong idea of a disputed place, and so of what is wrong there.
            verdict.without({(spot.path, spot.line) for spot in spared}),
            places,
            sum(spot in self._own.unchecked for spot in left),
            warning_of(sorted(likely), HiddenUses(client, self._own, new).by_cause(), client.root),
            judge_written=judge_later(self._router, client, plan, users, reword)
            if draft.operations
            else None,
        )

    def _refuse_mangling(self, renamed: Sequence[Spot]) -> None:
        """In each class Python turns `__name` into a name of that class's own. No server knows."""
        client = self._client
        if not re.fullmatch(client.language.private_member, self._new):
            return
        by_class: dict[str, Spot] = {}
        for spot in renamed:
            around = (each for each in client.outlines.enclosing(spot) if each.kind in TYPE_KINDS)
            itself = client.outlines.declared_at(spot)
            by_class.setdefault(next((each.word for each in around if each != itself), ""), spot)
        if len(by_class) > 1:
            raise LspError(
                "LSP_REFUSED",
                f"`{self._new}` would be private to each class, so it would not mean the same at "
                f"{listed(by_class.values(), client.root)}. No file was changed. "
                "Begin it with one underscore.",
            )

    def _users(self, declared: Sequence[Spot]) -> list[str]:
        """The files in which the rename could cause a problem, the likeliest first."""
        client, role = self._client, self._own.family.role
        if role is Role.LOCAL:
            return []
        around = [each.name for spot in declared for each in client.outlines.enclosing(spot)[:2]]
        words = [self._old, *(word for name in around for word in name.split(".") if word.isidentifier())]
        return users_of(client, {spot.path for spot in declared} if role is Role.MEMBER else (), words)
