"""Tell which unconfirmed places are likely to be uses, and which are prose or cannot be one."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import takewhile

from ..answers import Spot
from ..client.replies import FUNCTION_KINDS, TYPE_KINDS
from ..client.requests import Client
from .hidden_uses import is_near_reflection
from .matches.cross_check import Uses
from .matches.keywords import helpers
from .matches.text_examples import example_up_to, is_document
from .related.family import Role, call_around, parameters
from .related.hierarchy import Hierarchy

_OPTIONS = re.compile(r"(?i)kw|args|attrs|opt|param|\*\*")
_NAMES_A_TYPE = r"(->|\bexcept|\braises\(|\bisinstance\(.*,|^\s*class\s.*[(,])[\s\w.(]*"
_FIELD_START = r"[{$]|%\(|\{[{%][^{}]*(?<!\.)"
_STAND_IN = re.compile(r"(?i)fake|mock|stub|dummy|spy|namespace")


def _is_in_page_field(before: str) -> bool:
    """As in Jinja's and Django's `{{ box.size }}` and `{% if box.size %}`."""
    return before.rfind("{{") > before.rfind("}}") or before.rfind("{%") > before.rfind("%}")


class LikelyUses:
    def __init__(self, client: Client, uses: Uses) -> None:
        self._client, self.uses = client, uses
        self._name, self._role = uses.name, uses.family.role
        self._helpers = cache(lambda path: helpers(path, client.sources.text(path)))

    def is_likely(self, spot: Spot) -> bool:
        code = self._client.code
        if is_document(spot.path):
            return self._in_document(spot)
        if not code.is_served(spot.path):
            return self._role in (Role.GLOBAL, Role.MEMBER) and self._in_other_file(spot)
        syntax = code.syntax(spot.path)
        offset = syntax.offset(spot)
        if not (literal := syntax.literal_at(offset)) or syntax.is_code(offset):
            return self._in_code(spot)
        if literal.is_comment:
            return self._in_fenced_example(spot)
        before = syntax.text[max(literal.start, offset - 200) : offset]
        after = syntax.text[offset + len(self._name) : min(literal.end, offset + 200)]
        return self._in_example(spot) or (
            not syntax.is_prose(literal) and self._in_string(spot, before, after)
        )

    def stand_ins(self) -> Iterator[Spot]:
        """Members of test doubles, which take a class's place without inheriting from it."""
        client, family = self._client, self.uses.family
        if self._role is Role.MEMBER and client.language.overrides_by_name:
            for owner, members in Hierarchy(client).members_named(self._name).items():
                if (word := client.code.word_at(owner)) and _STAND_IN.search(word[0]):
                    yield from sorted(members - family.members)

    def _in_code(self, spot: Spot) -> bool:
        client, code = self._client, self._client.code
        if self._role is Role.PARAMETER:
            bracket = call_around(client, spot)
            return spot in self.uses.disputed or bool(bracket and self._may_pass_on(bracket))
        is_access = code.preceded_by(spot, client.language.member_access)
        if self._role is Role.LOCAL and (
            is_access or call_around(client, spot) or not self._is_in_reach(spot)
        ):
            return False
        if client.code.is_lookup(spot, self._name):
            return True
        if client.language.keyword_arguments and (bracket := call_around(client, spot)):
            callee = code.word_at(bracket._replace(col=bracket.col - 1))
            if self._role is Role.MEMBER and callee and self._takes_members(callee[0], spot.path):
                return True
            # Any such keyword may reach a template, and must be included together with its field.
            is_format = code.preceded_by(bracket, r"\.format")
            return self._is_template_field or (self._is_keyword_field and not is_format)
        # The compiler objects if another symbol has to keep step with this one, unless this one is optional.
        is_resolved = bool(client.definitions_of_each([spot]).get(spot)) and spot not in self.uses.disputed
        return not (is_resolved and re.search(client.language.checked, spot.path) and not self._is_optional)

    def _takes_members(self, callee: str, path: str) -> bool:
        return bool(_STAND_IN.search(callee)) or callee in self._helpers(path)

    def _is_in_reach(self, spot: Spot) -> bool:
        """Whether a spot lies in the function whose variable this is."""
        outlines = self._client.outlines
        around = [each for declared in self.uses.declarations for each in outlines.enclosing(declared)]
        functions = [each for each in around if each.kind in FUNCTION_KINDS][:1]
        return not functions or functions[0] in outlines.enclosing(spot)

    def _may_pass_on(self, bracket: Spot) -> bool:
        """Whether a keyword of this call could reach the function."""
        code = self._client.code
        callee = code.word_at(bracket._replace(col=bracket.col - 1))
        if callee and callee[0] == "format":
            return False
        return (
            not callee or callee[0] in self._function_names or self._is_forwarded_to or self._is_passed_around
        )

    def _in_string(self, spot: Spot, before: str, after: str) -> bool:
        if self._role is Role.MEMBER and _is_in_page_field(before) and "}" in after:
            return True
        if self._opens_field(before, after):
            # A field of a template: code, or the key of a mapping.
            if self._role is Role.MEMBER or (self._role is Role.GLOBAL and before.endswith(".")):
                return True
            is_filled = re.search(r"\b(locals|globals|vars)\(\)", self._client.sources.text(spot.path).served)
            return bool(is_filled) and self._is_in_reach(spot)
        if self._role is Role.LOCAL or self._client.code.in_import(spot):
            return False
        if self._role is not Role.PARAMETER and re.search(self._client.language.printed, f"{before}@{after}"):
            return True
        if not self._client.language.names_in_strings:
            return is_near_reflection(self._client.code, spot, self._role)
        is_whole = bool(re.fullmatch(r"['\"`]+", before) and re.fullmatch(r"['\"`]+", after))
        if self._role is Role.PARAMETER:
            is_option = _OPTIONS.search(self._client.code.line(spot)) and self._is_passed_around
            return is_whole and (self._is_forwarded_to or bool(is_option) or self._is_in_catch_all(spot))
        is_path = re.fullmatch(r"['\"`]+([\w.]*[.:])?", before) and re.fullmatch(
            r"(\.[\w.]+|__\w+)?['\"`]+", after
        )
        # A type's name also turns up in annotations that are strings, and in what its values print as.
        return bool(is_path) or (self._is_type and self._client.language.prints_type_names)

    def _opens_field(self, before: str, after: str) -> bool:
        """As in `{size}`, `%(size)s` and `string.Template`'s `$size`."""
        if before.endswith("$"):
            return self._uses_dollar_templates
        return bool(re.search(r"\{[^{}\s]*$", before) and "}" in after) or before.endswith("%(")

    def _is_in_catch_all(self, spot: Spot) -> bool:
        """Whether a spot lies in an override that takes the parameter through `**`."""
        client = self._client
        around = (client.outlines.place(spot.path, each) for each in client.outlines.enclosing(spot))
        return any(
            each
            and each.spot in self.uses.family.functions
            and self._name not in parameters(client, each.spot)
            for each in around
        )

    def _in_example(self, spot: Spot) -> bool:
        """Tests may run the examples in documentation."""
        code = self._client.code
        if not code.in_doctest(spot) or self._role is Role.LOCAL:
            return False
        if self._role is Role.PARAMETER:
            return code.followed_by(spot, self._name, "=(?!=)")
        return self._role is Role.GLOBAL or code.preceded_by(spot, r"\.")

    def _in_document(self, spot: Spot) -> bool:
        code = self._client.code
        if not code.in_doctest(spot):
            return self._is_type  # What an example prints.
        words = re.findall(r"\w+", example_up_to(code, spot))
        is_other_call = self._role is Role.PARAMETER and self._function_names.isdisjoint(words)
        return self._in_example(spot) and not is_other_call

    def _in_fenced_example(self, spot: Spot) -> bool:
        code, prefix = self._client.code, re.compile(self._client.language.doc_comment)
        if self._role not in (Role.GLOBAL, Role.MEMBER) or not prefix.match(code.line(spot)):
            return False
        above = takewhile(prefix.match, reversed(code.sources.text(spot.path).lines[: spot.line]))
        fences = [line for line in above if "```" in line]
        if len(fences) % 2 == 0 or re.search("```(?!rust|no_run|should_panic|edition|$)", fences[0].rstrip()):
            return False
        is_member = code.preceded_by(spot, r"\.|::") or code.followed_by(spot, self._name, ":")
        return self._role is Role.GLOBAL or is_member

    def _in_other_file(self, spot: Spot) -> bool:
        """An entry point, a template, or code that the server does not read."""
        code = self._client.code
        return not code.in_comment(spot) and code.looks_like_code(spot, self._name)

    @cached_property
    def _is_type(self) -> bool:
        symbols = map(self._client.outlines.declared_at, sorted(self.uses.declarations)[:1])
        return any(symbol and symbol.kind in TYPE_KINDS for symbol in symbols)

    @cached_property
    def _is_keyword_field(self) -> bool:
        """Whether a decorator, a library's base or `setattr` may turn keywords into this member."""
        client, hierarchy = self._client, Hierarchy(self._client)
        symbols = map(client.outlines.declared_at, self.uses.declarations)
        if self._role is not Role.MEMBER or any(each and each.kind in FUNCTION_KINDS for each in symbols):
            return False
        return any(
            not client.code.is_own(base.path)
            or client.code.decorators(base)
            or hierarchy.unknown_bases(base)
            or re.search(r"setattr|__dict__|metaclass", client.sources.text(base.path).served)
            for each in self.uses.family.classes
            for base in hierarchy.lineage(each)
        )

    @cached_property
    def _is_template_field(self) -> bool:
        code = self._client.code
        fields = (spot for spot in self.uses.unconfirmed if code.preceded_by(spot, _FIELD_START))
        return self._role is Role.MEMBER and any(map(self.is_likely, fields))

    @cached_property
    def _uses_dollar_templates(self) -> bool:
        """Most `$size` in strings are a shell's or a query's."""
        return any(self._client.code.matches(word) for word in ("substitute", "safe_substitute"))

    @cached_property
    def _is_optional(self) -> bool:
        return any(self._client.code.followed_by(each, self._name, r"\?") for each in self.uses.declarations)

    @cached_property
    def _function_names(self) -> set[str]:
        """What a call of the function, whose parameter this is, can be written as."""
        client, family = self._client, self.uses.family
        names = {word[0] for spot in family.functions if (word := client.code.word_at(spot))}
        if not names.isdisjoint(client.language.constructors):
            heirs = (each for owner in family.classes for each in Hierarchy(client).offspring(owner))
            names |= {word[0] for spot in heirs if (word := client.code.word_at(spot))}
        return names

    @cached_property
    def _mentions(self) -> list[Spot]:
        """Where code names the function."""
        code = self._client.code
        return [
            spot
            for name in sorted(self._function_names)
            for spot in code.matches(name)
            if code.is_served(spot.path)
            and not (syntax := code.syntax(spot.path)).literal_at(syntax.offset(spot))
            and not code.in_import(spot)
            and not code.preceded_by(spot, r"\b(def|class)\s+")
        ]

    @cached_property
    def _is_passed_around(self) -> bool:
        code = self._client.code
        is_called_unnamed = "__call__" in self._function_names
        is_decorated = any(code.decorators(spot) for spot in self.uses.family.functions)
        as_values = (
            not code.followed_by(spot, "", r"\w+\s*[(.\[]") and not code.preceded_by(spot, _NAMES_A_TYPE)
            for spot in self._mentions
        )
        return is_called_unnamed or is_decorated or any(as_values)

    @cached_property
    def _is_forwarded_to(self) -> bool:
        """Whether some call of it spreads a mapping, whose keys may have been given anywhere."""
        for spot in self._mentions:
            syntax = self._client.code.syntax(spot.path)
            call = re.compile(r"\w+\s*\(").match(syntax.code, syntax.offset(spot))
            if call and any(item.startswith("**") for _, item in syntax.items(call.end() - 1)):
                return True
        return False
