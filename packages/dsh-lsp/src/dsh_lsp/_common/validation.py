"""Check outside values against a dataclass's annotations, and say in our words what is wrong.

pydantic does the checking. It is imported at the first value, since most starts have none to check.
"""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, get_type_hints

if TYPE_CHECKING:
    from pydantic import GetCoreSchemaHandler, TypeAdapter
    from pydantic_core import ErrorDetails

INTERNAL = {"internal": True}
"""The metadata of a field that we fill in ourselves, and that no outside value may set."""

_EXPECTED_BY_ERROR = {
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "dataclass_type": "a mapping of names to values",
    "dict_type": "a mapping of names to values",
    "enum": "one of {expected}",
    "expected": "{words}",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "list_type": "a list",
    "literal_error": "one of {expected}",
    "string_type": "text",
    "string_unicode": "valid Unicode text",
    "tuple_type": "a list",
    "value_error": "{error}",
}


class Problem(NamedTuple):
    key: str
    """The field concerned, such as `timeout` or `loops.auto`. Empty when the whole mapping is wrong."""
    message: str


class Expect:
    """Annotates a type with the words that complete "must be …", and with pydantic's constraints.

    `before` tidies the raw value. `after` gets the valid one, and may raise ValueError with other words.
    """

    def __init__(
        self,
        words: str,
        *,
        before: Callable[[Any], object] = lambda value: value,
        after: Callable[[Any], object] = lambda value: value,
        **constraints: object,
    ) -> None:
        self._words, self._before, self._after, self._constraints = words, before, after, constraints

    def __get_pydantic_core_schema__(self, source: object, handler: "GetCoreSchemaHandler") -> Any:
        from pydantic_core import core_schema

        constrained: Any = {**handler(source), **self._constraints}
        worded = core_schema.custom_error_schema(
            core_schema.no_info_before_validator_function(self._before, constrained),
            "expected",
            custom_error_message="{words}",
            custom_error_context={"words": self._words},
        )
        return core_schema.no_info_after_validator_function(self._after, worded)


def as_word(value: object) -> str:
    """For numbers, flags and choices. As text, `true` is no number, and `" Yes"` is a flag."""
    return str(value).strip().lower()


def as_list(value: object) -> object:
    """A lone text counts as a list of one."""
    return [value] if isinstance(value, str) else value


def whole_number(low: int, high: int) -> Expect:
    return Expect(f"a whole number from {low} to {high}", before=as_word, ge=low, le=high)


Flag = Annotated[bool, Expect("true or false", before=as_word)]
Text = Annotated[str, Expect("text that is not empty", min_length=1)]
Texts = Annotated[tuple[Text, ...], Expect("a list of texts", before=as_list)]


def check_fields(
    kind: type, raw: object, where: str = "", noun: str = "setting"
) -> tuple[dict[str, Any], list[Problem]]:
    """The valid fields of the dataclass `kind` in a mapping, and a problem for each other one.

    A null counts as left out. `where` is the mapping's place, and `noun` is what its keys are called.
    """
    if raw is not None and not isinstance(raw, Mapping):
        return {}, [Problem("", f"{where or 'It'} must be a mapping of names to values, not {raw!r:.60}.")]
    fields, prefix = field_types(kind), f"{where}." if where else ""
    values: dict[str, Any] = {}
    problems: list[Problem] = []
    for key, value in (raw or {}).items():
        if key not in fields:
            problems.append(_unknown_key(str(key), fields, prefix, noun))
        elif value is not None:
            valid, wrong = _check_field(kind, key, value, prefix + key, noun)
            values |= valid
            problems += wrong
    known = {*values, *(problem.key for problem in problems)}
    missing = [key for key in _required(kind) if key not in known]
    return values, problems + [Problem(key, f"{prefix}{key} is required.") for key in missing]


def check_value(annotation: Any, raw: object, where: str) -> Any:
    """One value of any type, such as a whole stored record. Raises ValueError with our wording."""
    return _validate(_adapter(annotation), raw, where)


def did_you_mean(word: str, choices: Collection[str]) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(word.lower(), choices, n=1)), None)


@cache
def field_types(kind: type) -> dict[str, Any]:
    """The fields that an outside value may set."""
    hints = get_type_hints(kind, include_extras=True)
    return {each.name: hints[each.name] for each in dataclasses.fields(kind) if each.metadata != INTERNAL}


def _required(kind: type) -> list[str]:
    return [
        each.name
        for each in dataclasses.fields(kind)
        if each.default is each.default_factory is dataclasses.MISSING and each.metadata != INTERNAL
    ]


def _check_field(
    kind: type, key: str, value: object, where: str, noun: str
) -> tuple[dict[str, Any], list[Problem]]:
    annotation = field_types(kind)[key]
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        # A section keeps its valid fields when others are wrong.
        values, problems = check_fields(annotation, value, where, noun)
        valid = {key: annotation(**values)} if values.keys() >= set(_required(annotation)) else {}
        return valid, [Problem(f"{key}.{each.key}".rstrip("."), each.message) for each in problems]
    try:
        return {key: check_value(annotation, value, where)}, []
    except ValueError as wrong:
        return {}, [Problem(key, str(wrong))]


def _unknown_key(key: str, fields: Collection[str], prefix: str, noun: str) -> Problem:
    meant = did_you_mean(key, fields)
    fix = f"Did you mean {meant}?" if meant else f"The {noun}s are: {', '.join(fields) or 'none'}."
    article = "an" if noun[0] in "aeiou" else "a"
    # A misspelt safety setting must count as a wrong value of the setting that was meant.
    return Problem(meant or key, f"{prefix}{key:.60} is not {article} {noun}. {fix}")


@cache
def _adapter(annotation: Any) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(annotation)


def _validate(adapter: "TypeAdapter[Any]", raw: object, where: str) -> Any:
    from pydantic import ValidationError

    try:
        return adapter.validate_python(raw)
    except ValidationError as failure:
        raise ValueError(_sentence(failure.errors(include_url=False)[0], where)) from None


def _sentence(error: "ErrorDetails", where: str) -> str:
    place = where + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error["loc"])
    if error["type"] == "missing":
        return f"{place} is required."
    if expected := _EXPECTED_BY_ERROR.get(error["type"]):
        return f"{place} must be {expected.format_map(error.get('ctx', {}))}, not {error['input']!r:.60}."
    return f"{place} is wrong: {error['msg']}."
