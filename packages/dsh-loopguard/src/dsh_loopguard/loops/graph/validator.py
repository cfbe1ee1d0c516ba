"""Hold a JSON text to a JSON Schema. It also runs as a program, so it imports nothing of ours."""

import json
import sys
from functools import lru_cache
from itertools import islice
from typing import Any

_ERRORS_SHOWN = 5


@lru_cache(maxsize=256)
def validator_for(text: str) -> Any:
    """Raises ValueError, with words that complete "must be", if it is no valid schema."""
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry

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


def validate(schema: str, output: bytes) -> tuple[list[str], str | None]:
    """The output's problems, and the reference that the schema lacks, if any."""
    from referencing.exceptions import Unresolvable

    try:
        value = json.loads(output, parse_constant=_not_json)
        errors = list(islice(validator_for(schema).iter_errors(value), _ERRORS_SHOWN))
    except ValueError as error:
        return [f"The output is not JSON ({error}). Write only the JSON value, without a code fence."], None
    except RecursionError:
        return ["The output, or its schema, is nested too deeply."], None
    except Unresolvable as error:
        return [], str(error.ref)
    return [f"The output breaks its schema at {e.json_path[:300]}: {e.message[-300:]}" for e in errors], None


def _not_json(word: str) -> None:
    raise ValueError(f"{word} is no JSON number")


if __name__ == "__main__":
    print(json.dumps(validate(json.loads(sys.stdin.buffer.readline()), sys.stdin.buffer.read())))
