"""Read a result line by line: has it all been shown before, and which error does it end in? No I/O."""

import re
from dataclasses import dataclass, field
from itertools import repeat

from ..host.results import parse_object

_READ_CHARS = 200_000
_READ_LINES = 2_000
_KEPT_LINES = 12_000
_LINE_NUMBER = "0123456789 \t|:-"
_ERROR_TAIL = 2_000
_ERROR_LINE = re.compile(
    r"^(?:E +|FAILED .{0,200}? - |Caused by: )?[\w.]{0,80}(?:Error|Exception)(?::.*)?$"
    r"|^(?:E +|FAILED |panic: |fatal: |Segmentation fault).*"
    r"|^(?:\S{1,200} )?(?:fatal )?(?:error|ERROR)(?:\[\w+\]| TS\d+)?: .*",
    re.MULTILINE,
)
_POSITION = re.compile(r":\d+|line \d+|\(\d+,\d+\)|0x[0-9a-f]+")


def body_of(result: object) -> str:
    """The text that a result carries: in a JSON object, its longest value."""
    if not isinstance(result, str) or len(result) > _READ_CHARS:
        return ""
    if (fields := parse_object(result)) is None:
        return result
    texts = [value for key, value in fields.items() if isinstance(value, str) and not key.startswith("_")]
    return max(texts, key=len, default="")


def last_error(body: str) -> int | None:
    """A digest of the last line that names an error, without the positions that an edit moves."""
    tail = body[-_ERROR_TAIL:]
    if not any(sign in tail for sign in ("rror", "xception", "ERROR", "FAILED", "E  ", "panic", "fa")):
        return None
    lines = _ERROR_LINE.findall(tail)
    return hash(_POSITION.sub("", lines[-1]).strip()) if lines else None


@dataclass(slots=True)
class Shown:
    """Digests of the lines that a turn's results have shown, whatever their line numbers."""

    lines: set[int] = field(default_factory=set)
    latest: tuple[int, ...] = ()

    def add(self, body: str) -> bool:
        """True if every line was known, or if this is the last result with a little more around it."""
        if "\n" not in body:
            return False
        texts = body.split("\n", _READ_LINES)
        lines = set(map(hash, filter(None, map(str.lstrip, texts, repeat(_LINE_NUMBER)))))
        new = lines - self.lines
        widened = len(new) * 4 <= len(lines) and bool(self.latest) and lines.issuperset(self.latest)
        if len(self.lines) > _KEPT_LINES:
            self.lines = set(lines)
        self.lines |= new
        self.latest = tuple(lines)
        return len(lines) > 1 and (not new or widened)
