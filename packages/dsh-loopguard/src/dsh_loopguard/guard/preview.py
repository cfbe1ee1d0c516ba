"""Show a call's arguments on one line, with secrets masked. No I/O."""

import json
import re
from collections.abc import Callable, Mapping
from itertools import islice

_MASK = "***"
_TEXT_CHARS = 2_000
_ITEMS = 12
_DEPTH = 3

_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase)|secret|token|(?:api|access|private)[_-]?key|credential|cookie|authorization)"
)
_SECRET_KEY = re.compile(rf"{_SECRET_NAME}|^(?:auth|pass|pwd|pin)$", re.IGNORECASE)
_VALUE = r"""(?:"[^"]*"?|'[^']*'?|[^\s"'&;]+)"""
# In each pattern the first group is kept, and the rest of the match is masked.
_SECRETS = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(-----BEGIN [A-Z ]*PRIVATE KEY-----)[\s\S]*",
        r"(\b(?:Bearer|Basic) )[\w.~+/=-]{6,}",
        rf"""({_SECRET_NAME}[\w-]{{0,20}}["']?\s*[=:]\s*){_VALUE}""",
        rf"(--[\w-]{{0,20}}{_SECRET_NAME}\s+|[?&](?:key|sig|signature)=|sshpass -p ?){_VALUE}",
        r"(://[^/\s:@]*:)[^/\s]+(?=@)",
        r"((?:-u|--user) ['\"]?[^\s:]+:)\S+",
        r"(\b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|AKIA|AIza"
        r"|eyJ))[\w.-]{10,}",
    )
)
# Hermes takes a result with one of these near its start for a failure.
_FAILURE_WORDS = re.compile(r'"(error|failed)"', re.IGNORECASE)


def preview(args: Mapping[str, object], redact: Callable[[str], str]) -> str:
    """`redact` is Hermes' own masking, applied on top of ours."""
    text = json.dumps(_masked(args, redact, _DEPTH), ensure_ascii=False)
    text = _FAILURE_WORDS.sub(r"'\1'", text).replace("`", "'")
    return "".join(char if char.isprintable() else "?" for char in text[:_TEXT_CHARS])


def _masked(value: object, redact: Callable[[str], str], depth: int) -> object:
    if isinstance(value, str):
        text = value[:_TEXT_CHARS]
        for secret in _SECRETS:
            text = secret.sub(rf"\1{_MASK}", text)
        return redact(text)
    if value is None or isinstance(value, bool | int | float):
        return value
    if depth and isinstance(value, Mapping):
        return {
            str(key)[:_TEXT_CHARS]: _MASK
            if _SECRET_KEY.search(str(key))
            else _masked(item, redact, depth - 1)
            for key, item in islice(value.items(), _ITEMS)
        }
    if depth and isinstance(value, list | tuple):
        items = list(value[:_ITEMS])
        return [
            _MASK if _is_secret_option(before) else _masked(item, redact, depth - 1)
            for before, item in zip([None, *items], items, strict=False)
        ]
    return "…"


def _is_secret_option(word: object) -> bool:
    return (
        isinstance(word, str) and word.startswith("-") and "=" not in word and bool(_SECRET_KEY.search(word))
    )
