"""Read the head of an HTTP message from a socket, with h11."""

import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

import h11

from ... import domains

_MAX_HEAD_BYTES = 65_536
# h11 takes quadratic time over a run of white space in a broken header, and holds up all of Hermes meanwhile.
# So it is fed small pieces, and a long run is refused before the header is complete.
_PIECE = 1024
_LONG_RUN = b" " * 256
_TO_SPACES = bytes.maketrans(b"\t\r\n", b"   ")
_HOP_HEADERS = frozenset(
    {b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"upgrade"}
)


@dataclass(frozen=True, slots=True)
class Head:
    """A request, up to its body."""

    method: str
    host: str
    port: int
    path: str
    version: str
    headers: tuple[tuple[bytes, bytes], ...]
    chunked: bool

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == 80 and self.method != "CONNECT" else f"{host}:{self.port}"


class Peer:
    """A socket, and the HTTP that is read from it."""

    def __init__(self, connection: socket.socket, role: type[h11.SERVER] | type[h11.CLIENT]) -> None:
        self.socket = connection
        self.http = h11.Connection(role, _MAX_HEAD_BYTES)

    def next_event(self) -> object:
        """Raises ValueError for broken HTTP."""
        try:
            while (event := self.http.next_event()) is h11.NEED_DATA:
                if _LONG_RUN in self.unparsed.translate(_TO_SPACES):
                    raise ValueError("too much white space in a header")
                self.http.receive_data(self.socket.recv(_PIECE))
        except h11.RemoteProtocolError as error:
            raise ValueError(f"{error!s:.100}") from None
        return event

    @property
    def unparsed(self) -> bytes:
        return self.http.trailing_data[0]


def read_head(client: Peer) -> Head:
    """Raises ValueError for anything that another server might read differently."""
    request = client.next_event()
    if not isinstance(request, h11.Request) or request.http_version not in (b"1.0", b"1.1"):
        raise ValueError("not an HTTP request")
    method, target = request.method.decode(), request.target.decode()
    url = urlsplit(f"http://{target}" if method == "CONNECT" else target)
    if url.scheme != "http" or not (host := domains.canonical(url.hostname or "")):
        raise ValueError("the target must be an http:// URL, or a host and port after CONNECT")
    names = {name for name, _ in request.headers}
    if names >= {b"transfer-encoding", b"content-length"}:
        raise ValueError("the body's length is ambiguous")
    return Head(
        method,
        host,
        port=url.port or (443 if method == "CONNECT" else 80),
        path=(url.path or "/") + (f"?{url.query}" if url.query else ""),
        version=request.http_version.decode(),
        headers=tuple(each for each in request.headers.raw_items() if each[0].lower() not in _HOP_HEADERS),
        chunked=b"transfer-encoding" in names,
    )
