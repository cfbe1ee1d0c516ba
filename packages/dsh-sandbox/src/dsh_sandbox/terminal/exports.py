"""Read what a bash exports from its own listing, which is quicker than starting `env`. No I/O."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache

REPORT = r"builtin declare -px; builtin printf '\0'; builtin declare -fx; builtin printf '\0'"

_NAME = r"[A-Za-z_]\w*+"
# Arrays do not match, and no program inherits one.
_VARIABLE = re.compile(
    rf"""^declare -\w++ ({_NAME})=(?:"((?:[^"\\]++|\\.)*+)"|\$'((?:[^'\\]++|\\.)*+)')""",
    re.ASCII | re.DOTALL | re.MULTILINE,
)
_FUNCTION = re.compile(r"(?:function )?([^\s=]++) \(\) \n(\{.*?)\ndeclare -f\w* \1\n", re.DOTALL)
_REPORTED = re.compile(rf"{_NAME}|BASH_FUNC_.+%%", re.ASCII)
_IN_DOUBLE_QUOTES = re.compile(r'\\([\\"$`])')
_IN_DOLLAR_QUOTES = re.compile(rb"\\(?:([0-3][0-7]{2})|(.))", re.DOTALL)
_CONTROLS = bytes.maketrans(b"abEfnrtv", b"\a\b\x1b\f\n\r\t\v")


@lru_cache(maxsize=1)  # Most commands change nothing.
def parse(report: str) -> Mapping[str, str] | None:
    """The environment that the bash would give to a program. None if the report was cut short."""
    if report.count("\0") < 2:
        return None
    variables, functions, _ = report.split("\0", 2)
    found = {}
    for match in _VARIABLE.finditer(variables):
        name, double_quoted, dollar_quoted = match.groups()
        if double_quoted is not None:
            found[name] = _IN_DOUBLE_QUOTES.sub(r"\1", double_quoted)
        elif dollar_quoted is not None:
            found[name] = os.fsdecode(_IN_DOLLAR_QUOTES.sub(_unescape, os.fsencode(dollar_quoted)))
    position = 0
    while function := _FUNCTION.match(functions, position):
        found[f"BASH_FUNC_{function[1]}%%"], position = f"() {function[2]}", function.end()
    return {name: value for name, value in found.items() if "\0" not in value}


def is_reported(name: str) -> bool:
    """Bash passes a variable such as `a.b` on to its programs, but does not list it."""
    return bool(_REPORTED.fullmatch(name))


def _unescape(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 8)]) if escape[1] else escape[2].translate(_CONTROLS)
