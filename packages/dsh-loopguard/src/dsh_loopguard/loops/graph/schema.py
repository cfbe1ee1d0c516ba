"""Read a node's JSON Schema, and hold its output to it. No I/O."""

import json
import re
from functools import lru_cache
from itertools import islice
from typing import Any

from ...errors import LoopguardError
from ..definitions import Plain

_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,99})(?:\.\d+)?(?:[eE][-+]?\d{1,2})?", re.ASCII)
_ERRORS_SHOWN = 5


def parse_schema(value: object) -> str:
    """A mapping, or JSON text, as checked JSON text."""
    try:
        schema = json.loads(value) if isinstance(value, str) else _typed(value)
    except (ValueError, RecursionError):
        schema = None
    if not isinstance(schema, dict):
        raise ValueError("a JSON Schema, written in place as a mapping")
    text = json.dumps(schema, ensure_ascii=False)
    _validator(text)
    return text


def schema_problems(schema: str, output: bytes) -> list[str]:
    from referencing.exceptions import Unresolvable

    try:
        value = json.loads(output, parse_constant=_not_json)
        errors = list(islice(_validator(schema).iter_errors(value), _ERRORS_SHOWN))
    except ValueError as error:
        return [f"The output is not JSON ({error}). Write only the JSON value, without a code fence."]
    except RecursionError:
        return ["The output, or its schema, is nested too deeply."]
    except Unresolvable as error:
        raise LoopguardError(
            "LOOPGUARD_BAD_FILE",
            f"An output_schema refers to {error.ref!r}. Define it in place: nothing is fetched.",
        ) from None
    return [f"The output breaks its schema at {error.json_path}: {error.message[-300:]}" for error in errors]


def _not_json(word: str) -> None:
    raise ValueError(f"{word} is no JSON number")


def _typed(value: object, key: str = "") -> object:
    """Give unquoted numbers and booleans their types, as YAML 1.2 does."""
    if isinstance(value, dict):
        return {name: _typed(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_typed(item, key) for item in value]
    if isinstance(value, Plain) and (value.lower() in ("true", "false") or _NUMBER.fullmatch(value)):
        return json.loads(value.lower())
    return "null" if value is None and key == "type" else value


@lru_cache(maxsize=256)
def _validator(text: str) -> Any:
    try:
        from jsonschema import Draft202012Validator, SchemaError, validators
        from referencing import Registry
    except ImportError:
        raise LoopguardError(
            "LOOPGUARD_UNAVAILABLE",
            "output_schema needs jsonschema. Run `hermes dsh-loopguard doctor`.",
        ) from None
    schema = json.loads(text)
    dialect = {"$schema": str(schema.get("$schema"))}
    validator = validators.validator_for(dialect, default=Draft202012Validator)
    try:
        validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"a valid JSON Schema (at {error.json_path}: {error.message[:200]})") from None
    except RecursionError:
        raise ValueError("a JSON Schema that is less deeply nested") from None
    return validator(schema, registry=Registry())  # An empty registry fetches no remote reference.
