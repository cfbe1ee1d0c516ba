"""Read a node's JSON Schema, and hold its output to it."""

import json
import os
import re
import sys

from ...errors import LoopguardError
from ..checks import run_program, tail
from ..definitions import Plain
from . import validator

_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,99})(?:\.\d+)?(?:[eE][-+]?\d{1,2})?", re.ASCII)
_MAY_RUN_AWAY = re.compile(r'"(?:pattern|patternProperties|uniqueItems|\$ref|\$dynamicRef)"')
SCHEMA_SECONDS = 5


def parse_schema(value: object) -> str:
    """A mapping, or JSON text, as checked JSON text."""
    try:
        schema = json.loads(value) if isinstance(value, str) else _typed(value)
    except (ValueError, RecursionError):
        schema = None
    if not isinstance(schema, dict):
        raise ValueError("a JSON Schema, written in place as a mapping")
    text = json.dumps(schema, ensure_ascii=False)
    try:
        validator.validator_for(text)
    except ImportError:
        raise LoopguardError(
            "LOOPGUARD_UNAVAILABLE", "output_schema needs jsonschema. Run `hermes dsh-loopguard doctor`."
        ) from None
    return text


def schema_problems(schema: str, output: bytes) -> list[str]:
    problems, lacking = (_validate_apart if _MAY_RUN_AWAY.search(schema) else validator.validate)(
        schema, output
    )
    if lacking is not None:
        raise LoopguardError(
            "LOOPGUARD_BAD_FILE",
            f"An output_schema refers to {lacking!r}. Define it in place: nothing is fetched.",
        )
    return problems


def _validate_apart(schema: str, output: bytes) -> tuple[list[str], str | None]:
    """In a process of its own, since nothing can interrupt a regular expression in a thread."""
    seconds = SCHEMA_SECONDS + len(output) // 2**20
    outcome = run_program(
        [sys.executable, "-P", validator.__file__],
        seconds,
        variables={"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        given=f"{json.dumps(schema)}\n".encode() + output,
    )
    if outcome.exit_code is None:
        return [f"Its schema took over {seconds} s on this output. Simplify the schema's `pattern`."], None
    if outcome.exit_code:
        raise LoopguardError("LOOPGUARD_UNAVAILABLE", f"Cannot apply a schema: {tail(outcome.errors, 300)}")
    problems, lacking = json.loads(outcome.output)
    return problems, lacking


def _typed(value: object, key: str = "") -> object:
    """Give unquoted numbers and booleans their types, as YAML 1.2 does."""
    if isinstance(value, dict):
        return {name: _typed(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_typed(item, key) for item in value]
    if isinstance(value, Plain) and (value.lower() in ("true", "false") or _NUMBER.fullmatch(value)):
        return json.loads(value.lower())
    return "null" if value is None and key == "type" else value
