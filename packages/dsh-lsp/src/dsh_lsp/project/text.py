"""A file's bytes as text, and columns in characters as a server's code units."""

import codecs
import os
import re
import stat
from dataclasses import dataclass
from functools import cached_property

from ..errors import LspError

MAX_FILE_BYTES = 5_000_000

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
BOMS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_CODING_LINE = re.compile(rb"(?:[^\r\n]*(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)")
_LONE_CR = re.compile(r"\r(?!\n)")


@dataclass(frozen=True)
class Text:
    original: str
    encoding: str
    bom: bytes = b""

    @cached_property
    def served(self) -> str:
        """What servers are given: the same characters at the same offsets, with no doubtful line break."""
        text = _LONE_CR.sub("\n", self.original) if "\r" in self.original else self.original
        # TypeScript breaks lines at these two, and LSP does not.
        for separator in "\u2028\u2029":
            if separator in text:
                text = text.replace(separator, " ")
        return text

    @cached_property
    def lines(self) -> list[str]:
        return (self.served.replace("\r\n", "\n") if "\r" in self.served else self.served).split("\n")

    @property
    def misread_from_disk(self) -> bool:
        """Whether a server that read the file itself could see other text or other lines."""
        return self.encoding != "utf-8" or self.served != self.original

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.encoding)


def decode(data: bytes) -> Text:
    """Raises ValueError for binary data."""
    bom = next((mark for mark in BOMS if data.startswith(mark)), b"")
    declared = BOMS.get(bom) or _declared_encoding(data)
    # Latin-1 takes any bytes and gives them back unchanged.
    for encoding in (declared, "utf-8", "latin-1"):
        try:
            text = data[len(bom) :].decode(encoding)
        except (UnicodeError, LookupError):
            continue
        # Bytes are much quicker to look through, but UTF-16 is full of zero bytes.
        if b"\0" not in data or "\0" not in text:
            return Text(text, encoding, bom)
    raise ValueError("it is a binary file")


def _declared_encoding(data: bytes) -> str:
    coding = _CODING_LINE.match(data, 0, 400)
    try:
        return codecs.lookup(coding[1].decode()).name if coding else "utf-8"
    except LookupError:
        return "utf-8"


def read_bytes(path: str) -> bytes:
    """Raises OSError, or ValueError for what is too large or not a regular file."""
    # Without O_NONBLOCK, opening a FIFO would wait for a writer.
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("it is not a regular file")
        if status.st_size > MAX_FILE_BYTES:
            raise ValueError(f"it has {status.st_size:,} bytes, and the limit is {MAX_FILE_BYTES:,}")
        data = os.read(descriptor, status.st_size)
        while len(data) < status.st_size and (more := os.read(descriptor, status.st_size - len(data))):
            data += more
        return data
    finally:
        os.close(descriptor)


class Unreadable(LspError):
    """A file that cannot be taken as source text."""


def read_text(path: str) -> Text:
    try:
        return decode(read_bytes(path))
    except FileNotFoundError:
        raise Unreadable("LSP_BAD_ARGS", f"The file {path} does not exist. Check `file`.") from None
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise Unreadable("LSP_BAD_ARGS", f"The file {path} cannot be read as source: {cause}.") from None


def peek(path: str) -> str:
    """The text of a manifest or an ignore file; empty if there is none to read."""
    try:
        return read_text(path).served
    except Unreadable:
        return ""


def to_units(line: str, col: int, encoding: str) -> int:
    """A column in characters as an offset in the position encoding of a server."""
    if encoding == "utf-32" or line.isascii():
        return col
    if encoding == "utf-8":
        return len(line[:col].encode(errors="surrogatepass"))
    return len(line[:col].encode("utf-16-le", errors="surrogatepass")) // 2


def to_col(line: str, units: int, encoding: str) -> int:
    """The reverse. An offset past the end means the end, and one inside a character means its start."""
    if encoding == "utf-32" or line.isascii():
        return min(units, len(line))
    if encoding == "utf-8":
        return len(line.encode(errors="replace")[:units].decode(errors="ignore"))
    return len(line.encode("utf-16-le", errors="replace")[: units * 2].decode("utf-16-le", errors="ignore"))
