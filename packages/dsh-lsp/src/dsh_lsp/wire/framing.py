"""JSON-RPC messages to and from LSP's Content-Length frames. No I/O."""

import json
import re
from typing import Any

Json = Any
"""A value as a server sent it. It is turned into typed values in `client.replies`."""

MAX_MESSAGE_BYTES = 128 * 1024 * 1024
_MAX_HEADER_BYTES = 4096
_HEADER = re.compile(rb"([A-Za-z][A-Za-z0-9-]*):[ \t]*+(.*)")


def encode(message: dict[str, Json]) -> bytes:
    # JSON-RPC allows no null in place of parameters.
    fields = {name: value for name, value in message.items() if name != "params" or value is not None}
    body = json.dumps({"jsonrpc": "2.0", **fields}, separators=(",", ":")).encode()
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


class Decoder:
    """Collects messages from chunks cut anywhere. Raises ValueError at the first byte that is not LSP."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._length: int | None = None
        self._header_bytes = 0
        self._in_body = False

    def feed(self, chunk: bytes) -> list[dict[str, Json]]:
        self._buffer += chunk
        messages = []
        while self._in_body or self._read_headers():
            if self._length is None or len(self._buffer) < self._length:
                break
            messages.append(_parse(self._take(self._length)))
            self._length, self._header_bytes, self._in_body = None, 0, False
        return messages

    def _take(self, count: int) -> bytes:
        taken = bytes(self._buffer[:count])
        del self._buffer[:count]
        return taken

    def _read_headers(self) -> bool:
        while (end := self._buffer.find(b"\n", 0, _MAX_HEADER_BYTES - self._header_bytes)) >= 0:
            line = self._take(end + 1)
            self._header_bytes += len(line)
            if line.strip():
                self._read_header(line)
            elif self._length is not None:
                self._in_body = True
                return True
        if self._header_bytes + len(self._buffer) >= _MAX_HEADER_BYTES:
            raise ValueError(f"endless headers, ending {bytes(self._buffer[:80])!r}")
        return False

    def _read_header(self, line: bytes) -> None:
        header = _HEADER.fullmatch(line.rstrip())
        if not header:
            raise ValueError(repr(line[:200]))
        if header[1].lower() == b"content-length":
            if not header[2].isdigit() or int(header[2]) > MAX_MESSAGE_BYTES:
                raise ValueError(f"an impossible length, {line[:80]!r}")
            self._length = int(header[2])


def _parse(body: bytes) -> dict[str, Json]:
    try:
        message = json.loads(body.decode(errors="replace"))
    except (ValueError, RecursionError):
        message = None
    if not isinstance(message, dict):
        raise ValueError(repr(body[:200]))
    return message
