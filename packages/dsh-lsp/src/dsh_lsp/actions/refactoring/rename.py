"""Rename a symbol with its whole family, unless that is known to break the code."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from ...analysis.address import at_symbol
from ...analysis.labels.reasons import ranked
from ...analysis.matches.cross_check import Ground, Uses
from ...analysis.matches.inference import Inference
from ...analysis.related.family import Family, Role
from ...analysis.related.namesakes import blamed, is_key, loosely_tied, may_be_data, suspects
from ...analysis.related.other_builds import changing_with_build
from ...analysis.related.scopes import same_scope
from ...analysis.related.switched_off import implements, rivals, substitutes, switched_off, twins
from ...analysis.targets import Target, original
from ...analysis.uses import find_uses
from ...answers import Places, Spot
from ...client.replies import TYPE_KINDS, WorkspaceEdit
from ...client.requests import Client
from ...client.router import Router
from ...client.unsaved import switched_on
from ...editing.clashes import captures
from ...editing.draft import Draft
from ...editing.judge import NOT_YET, judge, judge_later, users_of
from ...editing.pipeline import Proposal, carry_out
from ...editing.plan import check_inside, make_plan
from ...editing.renaming import (
    add_changes,
    draft_rename,
    expand_shorthands,
    is_changed,
    own_variable,
    replace_words,
)
from ...editing.wording import Cause, by_cause, listed, warning_of
from ...errors import LspError
from ...project.languages import PYTHON
from ...project.sources import whole_word
from ..optional_fields import meetings
from ..query import Query
from ..selection import Selection
from ..switched_off_uses import rename_switched_off

# A rename is rare and its mistakes are costly, so nearly every match is checked.
_CHECKED_MATCHES = 20_000
_MAX_WIDENINGS = 3
_MAX_TRIALS = 30
_INFERRED_NAMED = 40


def run(query: Query, router: Router) -> Places:
    def propose() -> Proposal:
        return at_symbol(router, query, lambda client, target: _propose(router, client, target, query))

    return carry_out(router, propose, apply=query.apply, force=query.force)


def _propose(router: Router, client: Client, target: Target, query: Query) -> Proposal:
    """A target in code that is switched off is renamed from a declaration that is on, if it has one."""
    if switched_off(client, [target.spot]):
        matches = client.code.matches(target.name)
        active = {spot for spot, spans in client.definitions_of_each(matches).items() if spans}
        with switched_on(client) as whole:
            declared = sorted(whole.code.names_in(whole.definitions(target.spot), target.name))
            starts = [each for spot in declared for each in (spot, *twins(whole, spot)) if each in active]
            if not starts:
                return _Rename(router, whole, target, query).propose_switched_off(active)
        target = Target(starts[0], target.name)
    return _Rename(router, client, target, query).propose()


class _Rename:
    def __init__(self, router: Router, client: Client, target: Target, query: Query) -> None:
        self._router, self._client = router, client
        self._old, self._new = target.name, query.new_name
        self._is_private = self._has_hash(target.spot)
        if self._is_private:
            self._new = self._new.removeprefix("#")
        self._check_name()
        self._joined: dict[Spot, Uses | None] = {}
        """The namesakes that are renamed because of the errors that there would be. A key has no uses."""
        if places := own_variable(client, target.spot, self._old, self._new):
            self._own = uses = Uses(
                self._old, {places[0]}, set(places), family=Family(Role.LOCAL, {places[0]})
            )
            self._is_alias, self._first = True, client.rename(target.spot, self._new)
        else:
            self._own = uses = self._uses_of(target.spot)
            self._is_alias = bool(uses.declarations) and not self._spelled(uses.declarations)
            self._first = self._servers_rename(target)
        self._selection = Selection(client, uses)
        if query.include:
            self._include(query.include)
        self._switched_off = (
            Draft()
            if self._is_alias
            else rename_switched_off(client, uses, self._selection.included, self._new)
        )
        self._rivals: list[Spot] = []

    @property
    def _symbols(self) -> list[Uses]:
        return [*self._selection.symbols, *filter(None, self._joined.values())]

    def propose_switched_off(self, active: Collection[Spot]) -> Proposal:
        """`active` are the matches that mean something in the build that the server loaded."""
        client, wanted = self._client, self._wanted()
        if shared := [spot for spot in wanted if spot in active]:
            raise LspError(
                "LSP_REFUSED",
                f"`cfg` switches this `{self._old}` off, and another takes its place at "
                f"{listed(shared, client.root)}. No file was changed. "
                "Rename that one, with this in `include`.",
            )
        if self._own.declarations:
            others = set(client.code.matches(self._old)).difference(wanted, self._selection.included)
            self._rivals = rivals(client, self._own, sorted(others))
        self._own.inferred |= dict.fromkeys(wanted, Ground.SWITCHED_OFF)
        return self.propose()

    def propose(self) -> Proposal:
        proposal = self._widened()
        trials = by_cause(self._tried_ties(proposal), self._client.root)
        return replace(proposal, warning=f"{proposal.warning} {trials}".strip())

    def _widened(self) -> Proposal:
        """What implements an interface without naming it shows only by the errors that it would get."""
        first = proposal = self._proposal()
        if self._own.family.role is not Role.MEMBER:
            return first
        for _ in range(_MAX_WIDENINGS):
            errors = proposal.verdict.errors
            if not errors or not list(filter(self._join, blamed(self._client, self._old, errors))):
                break
            proposal = self._proposal()
        if self._client.language.field:
            named = list(self._joined)
            proposal = self._drop_needless(self._try_namesakes(proposal), named)
        return first if proposal.verdict.errors else proposal

    def _check_name(self) -> None:
        language, new = self._client.language, self._new
        if new == self._old:
            raise LspError("LSP_BAD_ARGS", f"`new_name` is the name that `{new}` already has.")
        if not re.fullmatch(language.word, new) or new[0].isdigit() or new in language.keywords:
            raise LspError(
                "LSP_BAD_ARGS", f"`new_name` must be a plain name in {language.name}, not {new!r}."
            )

    def _has_hash(self, spot: Spot) -> bool:
        """JavaScript's `#size` is another name than `size`, and no code outside its class can use it."""
        return bool(self._client.language.field) and self._client.code.preceded_by(spot, "#")

    def _spelled(self, spots: Iterable[Spot]) -> list[Spot]:
        return sorted({spot for spot in spots if self._client.code.spells(spot, self._old)})

    def _wanted(self) -> list[Spot]:
        return self._spelled(spot for uses in self._symbols for spot in uses.confirmed | uses.declarations)

    def _uses_of(self, spot: Spot) -> Uses:
        client = self._client
        # Asked at an implementation, some servers give the declaration that it implements.
        if client.code.is_own(spot.path) and (symbol := client.outlines.declared_at(spot)) and symbol.parent:
            spans = client.definitions(spot)
            spans += client.declarations(spot) if client.finds_declarations else []
            named = self._spelled(client.code.names_in(spans, self._old))
            self._refuse_foreign([each for each in named if not client.code.is_own(each.path)])
            if named == [spot] and implements(client, spot):
                raise LspError(
                    "LSP_REFUSED",
                    f"`{self._old}` must keep the name that its trait gives it, and that trait was not found "
                    "in the project. No file was changed.",
                )
        uses = find_uses(client, Target(spot, self._old), _CHECKED_MATCHES)
        for each in self._spelled(uses.declarations):
            check_inside(client, each.path)
        self._refuse_foreign(uses.family.foreign)
        clashes = same_scope(client, uses.family, self._new)
        if clashes := [each for each in clashes if self._has_hash(each) == self._is_private]:
            raise self._clash(clashes)
        if client.language.name == PYTHON.name:
            Inference(client, uses).settle()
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

    def _include(self, places: Sequence[str]) -> None:
        """A declaration takes its own uses along."""
        for spot in self._selection.include(places, self._wanted()):
            if spot not in self._wanted() and not switched_off(self._client, [spot]):
                self._selection.add(self._uses_of(spot))

    def _join(self, spot: Spot) -> bool:
        """Rename a namesake too, if it can be renamed and is not already."""
        if spot in self._wanted() or spot in self._selection.included or spot in self._joined:
            return False
        try:
            self._joined[spot] = None if is_key(self._client, spot, self._old) else self._uses_of(spot)
        except LspError as error:
            if error.code not in ("LSP_REFUSED", "LSP_DENIED"):
                raise
            return False
        return True

    def _try_namesakes(self, proposal: Proposal) -> Proposal:
        """Where the errors name no culprit, each namesake is tried, and stays if an error goes with it."""
        useless: set[Spot] = set()
        for _ in range(_MAX_TRIALS):
            if not (errors := proposal.verdict.errors) or self._is_short_of_time():
                break
            known = {(each.span.start[:2], each.message) for each in errors}
            untried = (each for each in suspects(self._client, self._old, errors) if each not in useless)
            if not (spot := next(filter(self._join, untried), None)):
                break
            trial = self._proposal()
            if trial.verdict.new is not None and known - {
                (each.span.start[:2], each.message) for each in trial.verdict.errors
            }:
                proposal, useless = trial, set()
            else:
                del self._joined[spot]
                useless.add(spot)
        return proposal

    def _drop_needless(self, proposal: Proposal, named: Sequence[Spot]) -> Proposal:
        """An error's line may name a bystander. It keeps its name if no error comes back."""
        for spot in named[:_MAX_TRIALS]:
            if proposal.verdict.errors or len(self._joined) == 1 or self._is_short_of_time():
                break
            uses = self._joined.pop(spot)
            trial = self._proposal()
            if trial.verdict.new is None or trial.verdict.errors:
                self._joined[spot] = uses
            else:
                proposal = trial
        return proposal

    def _is_short_of_time(self) -> bool:
        return self._client.deadline.remaining < self._client.deadline.seconds / 2

    def _proposal(self) -> Proposal:
        client, selection, old, new = self._client, self._selection, self._old, self._new
        wanted = self._wanted()
        spared = {spot for uses in self._symbols for spot in uses.disputed}
        draft = draft_rename(client, self._first, old, new, () if self._is_alias else wanted, spared)
        add_changes(draft, self._switched_off, wanted, len(old))
        keys = [spot for spot, uses in self._joined.items() if not uses]
        replace_words(draft, [*selection.included, *keys], old, new)
        expand_shorthands(client, draft, old, new, is_field=self._own.family.role is Role.MEMBER)
        plan = make_plan(client, draft, f"rename of {old} to {new}")
        declared = self._spelled(spot for uses in self._symbols for spot in uses.family.members)
        renamed = [spot for spot in wanted if is_changed(draft, spot, len(old))]
        self._refuse_mangling(renamed)
        if not draft.operations and (clashes := captures(client, plan, renamed, declared or renamed, new)):
            raise self._clash(clashes)

        def is_renamed(spot: Spot) -> bool:
            return is_changed(draft, spot, len(old))

        doubtful = selection.doubtful(filter(None, self._joined.values()))
        left = [spot for spot in dict.fromkeys([*wanted, *doubtful]) if not is_renamed(spot)]
        likely = set(filter(self._is_likely, sorted(left)))
        left.sort(key=lambda spot: spot not in likely)
        explained = {place.spot: place for place in ranked(client, self._own, left).places}
        places = [explained[spot] for spot in left]

        def reword(text: str) -> str:
            return whole_word(new).sub(lambda _: old, text)

        causes = [*selection.causes(new, sorted(likely), is_renamed), *self._unproved_ties(draft, renamed)]
        users = self._users(declared)
        verdict = NOT_YET if draft.operations else judge(client, plan.texts, users, reword)
        return Proposal(
            plan,
            # The server has the wrong idea of a disputed place, and so of what is wrong there.
            verdict.without({(spot.path, spot.line) for spot in spared}),
            places,
            sum(spot in self._own.unchecked for spot in left),
            warning_of(selection.told_apart(sorted(likely)), causes, client.root),
            judge_written=judge_later(self._router, client, plan, users, reword)
            if draft.operations
            else None,
            inferred=self._inferred(),
        )

    def _is_likely(self, spot: Spot) -> bool:
        selection = self._selection
        return (
            selection.is_spelled(spot)
            and self._has_hash(spot) == self._is_private
            and selection.is_likely(spot)
        )

    def _unproved_ties(self, draft: Draft, renamed: Sequence[Spot]) -> Iterator[Cause]:
        """What the compiler cannot object to, because it sees one build and no data."""
        client, old = self._client, self._old
        left = (spot for spot in client.code.matches(old) if not is_changed(draft, spot, len(old)))
        yield "`cfg` switches it off, and where it is on, it may be meant here too", self._rivals
        if client.language.condition and self._own.family.role is Role.GLOBAL:
            others = (spot for spot in left if spot not in self._rivals)
            yield "In another build, this may take its place", substitutes(client, old, others)
        elif client.language.field and self._joined:
            yield "An optional field may tie this to it", loosely_tied(client, old, renamed, left)
            data = [spot for spot in sorted(self._joined) if may_be_data(client, spot, old)]
            yield "This is renamed with it, and may be a key of stored or received data", data

    def _tried_ties(self, proposal: Proposal) -> Iterator[Cause]:
        """These show only when the server is given altered code, so they are looked for once."""
        client, own = self._client, self._own
        if client.language.condition and not self._is_alias:
            if (changing := changing_with_build(client, own)) is None:
                yield "The server could not check its uses in another build", sorted(own.declarations)
            else:
                spots = [spot for spot in changing if spot not in self._selection.included]
                yield "This means it in one build, and another symbol in another", spots
        if client.language.field and own.family.role is Role.MEMBER and not proposal.verdict.errors:
            fields = self._spelled(spot for uses in self._symbols for spot in uses.family.members)
            if (met := meetings(client, proposal.plan, fields, self._old, self._users(fields))) is None:
                yield "The server could not check whether an optional field depends on it", fields
            else:
                yield f"The value meets another type's `{self._old}`, and one of the two is optional", met

    def _inferred(self) -> str:
        grounds = sorted(pair for uses in self._symbols for pair in uses.inferred.items())
        grounds += [(spot, Ground.COMPILER) for spot in sorted(self._joined)]
        causes = ((ground, [spot for spot, its in grounds if its is ground]) for ground in Ground)
        return by_cause(causes, self._client.root, _INFERRED_NAMED)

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
        if role is Role.LOCAL or self._is_private:
            return []
        around = [each.name for spot in declared for each in client.outlines.enclosing(spot)[:2]]
        words = [self._old, *(word for name in around for word in name.split(".") if word.isidentifier())]
        return users_of(client, {spot.path for spot in declared} if role is Role.MEMBER else (), words)
