"""An HTTP and CONNECT proxy that serves one sandbox for one command, on a port inside that sandbox."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

import h11

from ... import domains
from .routes import Refused, Route, Router

_MAX_CONNECTIONS = 128
_MAX_HEAD_BYTES = 65_536
_MAX_REFUSALS = 10
_CHUNK = 1 << 16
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


class Proxy:
    """Serves from entry to exit, and records in `refusals` why it turned each host away."""

    def __init__(self, listener: socket.socket, router: Router, refusals: dict[str, str]) -> None:
        self._listener = listener
        self._router = router
        self._refusals = refusals
        self._slots = threading.Semaphore(_MAX_CONNECTIONS)
        self._lock = threading.Lock()
        self._connections: set[socket.socket] = set()
        self._workers: list[threading.Thread] = []
        self._closed = False

    def __enter__(self) -> Self:
        self._acceptor = _start(self._accept)
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
            for connection in (self._listener, *self._connections):
                _shut(connection, socket.SHUT_RDWR)
        self._slots.release()
        self._acceptor.join()
        self._listener.close()
        # One that is still looking a name up cannot be woken; it ends by itself, having sent nothing.
        for worker in self._workers:
            worker.join(1 / len(self._workers))

    def _accept(self) -> None:
        with suppress(OSError):
            while self._slots.acquire():
                client, _ = self._listener.accept()
                self._workers = [
                    *filter(threading.Thread.is_alive, self._workers),
                    _start(self._serve, client),
                ]

    @contextmanager
    def _holding(self, connection: socket.socket) -> Iterator[None]:
        with connection:
            with self._lock:
                if self._closed:
                    raise ConnectionAbortedError
                self._connections.add(connection)
            try:
                connection.settimeout(None)
                yield
            finally:
                with self._lock:
                    self._connections.remove(connection)

    def _serve(self, client: socket.socket) -> None:
        try:
            with suppress(OSError), self._holding(client):
                if opened := self._open(peer := Peer(client, h11.SERVER)):
                    with self._holding(opened[1].connection):
                        _relay(*opened, peer)
        finally:
            self._slots.release()

    def _open(self, peer: Peer) -> tuple[Head, Route] | None:
        client = peer.socket
        try:
            head = read_head(peer)
            return head, self._router.open(
                "https" if head.method == "CONNECT" else "http", head.host, head.port
            )
        except Refused as reason:
            with self._lock:
                if len(self._refusals) < _MAX_REFUSALS and not self._closed:
                    self._refusals[head.host] = str(reason)
            _answer(client, "403 Forbidden", f"The sandbox's proxy refused {head.host}: {reason}.")
        except ValueError as reason:
            _answer(client, "400 Bad Request", f"The sandbox's proxy cannot serve this: {reason}.")
        except OSError as reason:
            _answer(client, "502 Bad Gateway", f"The sandbox's proxy could not connect: {reason}.")
        return None


def _start(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, name="dsh-sandbox-proxy", daemon=True)
    thread.start()
    return thread


def _shut(connection: socket.socket, how: int) -> None:
    with suppress(OSError):
        connection.shutdown(how)


def _answer(client: socket.socket, status: str, text: str) -> None:
    body = f"{text}\n".encode()
    client.sendall(
        f"HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
    )
    # Closing with part of the request unread would reset the connection, and lose the answer.
    client.shutdown(socket.SHUT_WR)
    client.settimeout(1)
    while client.recv(_CHUNK):
        pass


def _relay(head: Head, route: Route, peer: Peer) -> None:
    client, server = peer.socket, route.connection
    if head.method != "CONNECT":
        server.sendall(_forwarded(head, route))
    elif (early := b"" if route.upstream_headers is None else _tunnel_upstream(head, route)) is not None:
        client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n" + early)
    else:
        _answer(client, "502 Bad Gateway", f"The upstream proxy refused {head.authority}.")
        return
    sender = _start(_send_onward, head, peer, server)
    try:
        while data := server.recv(_CHUNK):
            client.sendall(data)
    finally:
        _shut(client, socket.SHUT_RDWR)
        _shut(server, socket.SHUT_RDWR)
        sender.join()


def _forwarded(head: Head, route: Route) -> bytes:
    # h11 writes only HTTP/1.1, and the reply, which is passed on unread, must suit the client's version.
    target = head.path if route.upstream_headers is None else f"http://{head.authority}{head.path}"
    headers = [(b"Host", head.authority.encode()), *head.headers, (b"Connection", b"close")]
    lines = (b"%s: %s\r\n" % header for header in (*headers, *(route.upstream_headers or ())))
    return f"{head.method} {target} HTTP/{head.version}\r\n".encode() + b"".join(lines) + b"\r\n"


def _tunnel_upstream(head: Head, route: Route) -> bytes | None:
    """What has already come through the tunnel; None if the upstream proxy refused."""
    upstream = Peer(route.connection, h11.CLIENT)
    headers = [(b"Host", head.authority.encode()), *(route.upstream_headers or ())]
    request = h11.Request(method="CONNECT", target=head.authority, headers=headers)
    route.connection.sendall(upstream.http.send(request) + upstream.http.send(h11.EndOfMessage()))
    with suppress(ValueError):
        if isinstance(reply := upstream.next_event(), h11.Response) and reply.status_code < 300:
            return upstream.unparsed
    return None


def _send_onward(head: Head, client: Peer, server: socket.socket) -> None:
    """Of a plain request, send its body and no more: a second request could name another host."""
    try:
        if head.method == "CONNECT":
            server.sendall(client.unparsed)
            while data := client.socket.recv(_CHUNK):
                server.sendall(data)
            server.shutdown(socket.SHUT_WR)
            return
        while isinstance(event := client.next_event(), h11.Data):
            server.sendall(b"%x\r\n%s\r\n" % (len(event.data), event.data) if head.chunked else event.data)
        if head.chunked:
            server.sendall(b"0\r\n\r\n")
    except (OSError, ValueError):
        _shut(server, socket.SHUT_RDWR)
