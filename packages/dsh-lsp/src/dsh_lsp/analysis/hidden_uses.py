"""Find what may depend on a symbol's name without spelling it, so that no search for the name shows it."""

import re
from collections.abc import Iterator

from ..answers import Spot
from ..client.replies import FUNCTION_KINDS, TYPE_KINDS
from ..client.requests import Client
from ..project.code import HEADER_LINES, Code
from ..project.languages import PYTHON, C
from .matches.cross_check import Uses
from .matches.made_members import attributes_from_data
from .name_parts import QUOTE, endings, ends, openings
from .related.family import Role
from .related.hierarchy import Hierarchy


class HiddenUses:
    def __init__(self, client: Client, uses: Uses, new_name: str) -> None:
        self._client, self._code, self._hierarchy = client, client.code, Hierarchy(client)
        self._uses, self._family = uses, uses.family
        self._name, self._new = uses.name, new_name

    def by_cause(self) -> Iterator[tuple[str, list[Spot]]]:
        family, name, language = self._family, self._name, self._client.language
        yield "It may be called through a dependency's interface", sorted(family.fulfils)
        yield "A string prints the name", list(self._self_describing_fields())
        if family.role is Role.MEMBER and re.fullmatch(language.implicit, self._new):
            yield f"The language may call `{self._new}` by itself", sorted(family.members)
        if family.role in (Role.GLOBAL, Role.MEMBER):
            yield "The name may be put together at run time", list(self._fragments())
            yield "Another name may be made from it", [*self._derived_names(), *self._mangled_names()]
            if self._is_found_by_prefix():
                yield "A framework may find it by the start of its name", sorted(family.members)
        if family.role is Role.GLOBAL:
            yield "Another module offers it under the old name", list(self._mirrors())
        if family.role is Role.GLOBAL and language.name == C.name:
            yield f"The linker may find another `{self._new}`", list(self._linked_namesakes())
        if family.role is Role.GLOBAL and name in language.entry_points:
            yield "The runtime calls it by this name", sorted(family.members)
        if family.role is Role.MEMBER:
            stored = {*filter(self._is_encoded, family.members), *self._filled_fields()}
            yield "It may be a key of stored data", sorted(stored)
            if name in language.conventional_members:
                yield "A library or the runtime may call it by this name", sorted(family.members)
            unknown = {spot for each in family.classes for spot in self._hierarchy.unknown_bases(each)}
            yield "It may override a member of a base that was not found", sorted(unknown)
            yield "Its enumeration's members are looked up by name", list(self._enum_lookups())
        if family.role is Role.PARAMETER:
            injected = [each for each in sorted(family.functions) if self._code.is_injected(each)]
            yield f"A framework passes `{name}` by its name", injected

    def _self_describing_fields(self) -> Iterator[Spot]:
        """Python's `f"{size=}"` holds its own source."""
        code = self._code
        for spot in sorted(self._uses.confirmed) if self._client.language.name == PYTHON.name else ():
            if code.followed_by(spot, self._name, r"[^{}]*?(?<![=!<>])=\s*[}!:]"):
                syntax = code.syntax(spot.path)
                if syntax.literal_at(syntax.offset(spot)):
                    yield spot

    def _mirrors(self) -> Iterator[Spot]:
        """As in `load = cached(store.load)`, where code may expect both modules to have the same names."""
        for spot in sorted(self._uses.confirmed):
            start = spot._replace(col=0)
            is_ours = start in self._uses.confirmed or start in self._uses.declarations
            if not is_ours and re.match(rf"{re.escape(self._name)}\s*=(?!=)", self._code.line(spot)):
                yield start

    def _linked_namesakes(self) -> Iterator[Spot]:
        """A server sees one file's code at a time, and not which files are linked together."""
        code, outlines = self._code, self._client.outlines

        def is_linked(spot: Spot) -> bool:
            symbol = code.is_served(spot.path) and outlines.declared_at(spot)
            return bool(symbol and not symbol.parent) and not code.preceded_by(spot, r"\bstatic\b.*")

        if any(map(is_linked, self._family.members)):
            yield from filter(
                is_linked, (each for each in code.matches(self._new) if code.may_declare(each, self._new))
            )

    def _fragments(self) -> Iterator[Spot]:
        """Strings such as `"visit_" + kind` and `f"{kind}_handler"` that hold one end of the name."""
        code, name = self._code, self._name
        for start, end in ends(name):
            yield from filter(self._is_near_reflection, [*openings(code, start), *endings(code, end)])
            yield from self._picked_by_rest(start, name[len(start) :])
            # Whoever picks names by one end still finds a new name that has it.
            if not self._new.startswith(start):
                yield from filter(self._is_near_reflection, self._filters("starts", start))
            if not self._new.endswith(end):
                yield from filter(self._is_near_reflection, self._filters("ends", end))

    def _picked_by_rest(self, start: str, rest: str) -> Iterator[Spot]:
        """Code that picks `t_PLUS` by its start may match the rest with a `"PLUS"` beside it."""
        code, homes = self._code, {each.path for each in self._family.members}
        if any(self._filters("starts", start)):
            spots = (
                each for each in code.matches(rest) if each.path in homes and code.preceded_by(each, QUOTE)
            )
            yield from (each for each in spots if code.followed_by(each, rest, QUOTE))

    def _filters(self, side: str, part: str) -> Iterator[Spot]:
        call = rf"({side}[wW]ith\(|\[-?\d*:\d*\] == ){QUOTE}"
        return (each for each in self._code.matches(part) if self._code.preceded_by(each, call))

    def _is_near_reflection(self, spot: Spot) -> bool:
        return is_near_reflection(self._code, spot, self._family.role)

    def _derived_names(self) -> Iterator[Spot]:
        """A type's own name picks a method, as `visit_Name` is picked, or a key in another case."""
        code, language = self._code, self._client.language
        symbols = map(self._client.outlines.declared_at, sorted(self._uses.declarations)[:1])
        if not language.own_name or not any(each and each.kind in TYPE_KINDS for each in symbols):
            return
        readers = [each for each in code.matches(language.own_name) if code.preceded_by(each, r"\.")]
        is_recased = any(re.search(r"(?i)lower|snake", line) for line in code.lines(readers))
        snake = re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", self._name)
        for spelling in dict.fromkeys([self._name, snake]):
            for spot in code.sources.search_part(filter(code.is_served, code.searched_files), spelling):
                line, end = code.line(spot), spot.col + len(spelling)
                is_exact = line[spot.col : end] == self._name
                if not is_exact and not is_recased:
                    continue
                if method := re.fullmatch(r"\s*(?:async )?def (\w+)", line[: spot.col]):
                    is_picked = method[1] == "visit_" or (readers and openings(code, method[1]))
                    if is_picked and line[end:].startswith("("):
                        yield spot
                elif not is_exact and code.preceded_by(spot, QUOTE) and re.match(QUOTE, line[end:]):
                    yield spot

    def _mangled_names(self) -> Iterator[Spot]:
        """Outside its class, Python's `__size` is spelled `_Box__size`."""
        code, name = self._code, self._name
        if not self._client.language.own_name:
            return
        is_private = re.fullmatch(self._client.language.private_member, name)
        part = name if is_private else f"_{name.lstrip('_')}__"
        for spot in code.sources.search_part(filter(code.is_served, code.sources.holding(name)), part):
            word = self._word(spot)
            holds_part = word.endswith(part) if is_private else word.startswith(part)
            if holds_part and re.fullmatch(r"_[^\W_](?>\w*?__)\w+", word):
                yield spot

    def _is_found_by_prefix(self) -> bool:
        """A test, a hook, or a method to which a library's base class dispatches."""
        language, name = self._client.language, self._name
        if kept := re.match(language.collected_prefix, name):
            is_test = any("test" in self._client.shown(each.path) for each in self._family.members)
            return is_test and not self._new.startswith(kept[0])
        return bool(re.match(language.dispatched_prefix, name)) and any(
            map(self._hierarchy.has_library_base, self._family.classes)
        )

    def _is_encoded(self, field: Spot) -> bool:
        """Whether a file that names the field's type also encodes values, with this name as the key."""
        code, language = self._code, self._client.language
        symbol = self._client.outlines.declared_at(field)
        if not symbol or not symbol.parent or symbol.kind in FUNCTION_KINDS:
            return False
        above = code.sources.line(field.path, max(0, field.line - 1))
        if re.search(language.own_key, f"{above}\n{code.line(field)[field.col :]}"):
            return False
        users = code.matches(symbol.parent.word) if language.folder_is_module else []
        paths = {field.path, *(each.path for each in users)}
        return any(re.search(language.encoder, code.sources.text(path).served) for path in paths)

    def _filled_fields(self) -> list[Spot]:
        """Their class makes attributes of a mapping's keys, and no method sets them by their name."""
        code, hierarchy, name, members = self._code, self._hierarchy, self._name, self._family.members
        if self._client.language.name != PYTHON.name:
            return []
        starts = (each for each in members if code.preceded_by(each, r"^\s+"))
        fields = [each for each in starts if code.followed_by(each, name, r"\s*[:=]")]
        if not fields or any(code.sets_own_attribute(each, name) for each in self._uses.confirmed | members):
            return []
        kin = {base for each in self._family.classes for base in hierarchy.lineage(each)}
        fillers = attributes_from_data(code, "self") if kin else []
        outlines = self._client.outlines
        around = (outlines.place(spot.path, each) for spot in fillers for each in outlines.enclosing(spot))
        return fields if any(each and each.spot in kin for each in around) else []

    def _enum_lookups(self) -> Iterator[Spot]:
        code = self._code
        for owner in self._family.classes:
            if any(self._word(base) == "Enum" for base in self._hierarchy.lineage(owner)):
                word = self._word(owner)
                lookup = r"""\[(?!['"]\w+['"]\])|\.__members__"""
                yield from (each for each in code.matches(word) if code.followed_by(each, word, lookup))

    def _word(self, spot: Spot) -> str:
        return word[0] if (word := self._code.word_at(spot)) else ""


def is_near_reflection(code: Code, spot: Spot, role: Role) -> bool:
    """Whether the lines around a spot reach a symbol of this role through a string."""
    nearby = "\n".join(code.sources.text(spot.path).lines[max(0, spot.line - 3) : spot.line + HEADER_LINES])
    is_for_members = role is Role.GLOBAL and re.search(r"attr\((self|cls)\b|\bthis\[", nearby)
    return bool(re.search(code.language.reflection, nearby)) and not is_for_members
