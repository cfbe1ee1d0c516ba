"""A file's bytes as text, and columns in characters as a server's code units."""

import codecs
import contextlib
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ..errors import LspError

MAX_FILE_BYTES = 5_000_000

_PIECE_BYTES = 1 << 15
_BOM = "\ufeff"
_LONE_CR = re.compile(r"\r(?!\n)")


@dataclass(frozen=True)
class Text:
    original: str
    encoding: str
    bom: str = ""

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

    def encoding_for(self, edited: str) -> str:
        """Plain ASCII is read as UTF-8, but may declare another encoding, which holds for what is added."""
        is_first = self.encoding == "utf-8" and (self.bom + self.original).isascii() and not edited.isascii()
        return _detect(self.original.encode()) if is_first else self.encoding

    def encode(self, edited: str) -> bytes:
        return (self.bom + edited).encode(self.encoding_for(edited))


def decode(data: bytes) -> Text:
    """Raises ValueError for binary data."""
    # Servers take whatever is valid UTF-8 for UTF-8, so we must too. It also saves loading chardet.
    with contextlib.suppress(UnicodeError):
        if b"\0" not in data:
            return _text(data, "utf-8")
    return _text(data, _detect(data))


def _text(data: bytes, encoding: str) -> Text:
    text = data.decode(encoding)
    if (encoding != "utf-8" or b"\0" in data) and "\0" in text:
        raise ValueError("it is a binary file")
    return Text(text.removeprefix(_BOM), encoding, _BOM * text.startswith(_BOM))


def _detect(data: bytes) -> str:
    """The name of a codec that leaves a byte order mark in the text, so that it is written back."""
    try:
        import chardet
    except ImportError:
        raise ValueError("its encoding can't be told without chardet (see `dsh-lsp doctor`)") from None
    era = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
    found = chardet.detect(data, max_bytes=len(data) or 1, compat_names=False, encoding_era=era)["encoding"]
    if not found:
        raise ValueError("it is a binary file")
    name = codecs.lookup(found).name
    order = "le" if data.startswith(codecs.BOM_LE) else "be"
    exact = {"ascii": "utf-8", "utf-8-sig": "utf-8", "utf-16": f"utf-16-{order}", "utf-32": f"utf-32-{order}"}
    return exact.get(name, name)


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


def is_misread(path: str) -> bool:
    """As `Text.misread_from_disk`. One emoji makes a text four times its size, so it is decoded in pieces."""
    try:
        data = read_bytes(path)
        with contextlib.suppress(UnicodeError):
            if b"\0" not in data:
                return any(map(_has_doubtful_break, _whole_lines(data)))
        return decode(data).misread_from_disk
    except (OSError, ValueError):
        return False


def _has_doubtful_break(piece: bytes) -> bool:
    """Raises UnicodeError if it is not UTF-8."""
    text = piece.decode()
    # The last byte of each such break is rare, and a search for one byte is by far the quickest.
    return any(last in piece for last in b"\r\xa8\xa9") and Text(text, "utf-8").misread_from_disk


def _whole_lines(data: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(data):
        end = data.find(b"\n", start + _PIECE_BYTES) + 1 or len(data)
        yield data[start:end]
        start = end


def peek(path: str) -> str:
    """The text of a manifest or an ignore file; empty if there is none to read."""
    try:
        return read_text(path).served
    except Unreadable:
        return ""


def shebang(path: str) -> str:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
            start = file.read(120) or b""
    except OSError:
        return ""
    return start.partition(b"\n")[0].decode(errors="replace") if start.startswith(b"#!") else ""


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
