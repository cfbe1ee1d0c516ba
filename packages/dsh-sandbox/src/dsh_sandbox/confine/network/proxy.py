"""An HTTP and CONNECT proxy that serves one sandbox for one command, on a port inside that sandbox."""

import re
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BufferedReader
from typing import Self
from urllib.parse import urlsplit

from .. import domains
from .routes import Refused, Route, Router

_MAX_CONNECTIONS = 128
_MAX_LINE_BYTES = 16_384
_MAX_HEADERS = 200
_MAX_REFUSALS = 10
_CHUNK = 1 << 16
_REQUEST_LINE = re.compile(r"([A-Z-]+) ([!-~]+) (HTTP/1\.[01])")
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([^\r\n\0]*?)[ \t]*")
_HOP_HEADERS = frozenset(
    {"host", "connection", "keep-alive", "proxy-connection", "proxy-authorization", "upgrade"}
)


@dataclass(frozen=True, slots=True)
class Head:
    """A request, up to its body."""

    method: str
    host: str
    port: int
    path: str
    version: str
    headers: tuple[tuple[str, str], ...]
    body_bytes: int | None
    """None for a chunked body."""

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == 80 and self.method != "CONNECT" else f"{host}:{self.port}"


def read_head(reader: BufferedReader) -> Head:
    """Raises ValueError for anything that another server might read differently."""
    if not (request := _REQUEST_LINE.fullmatch(_read_line(reader))):
        raise ValueError("not an HTTP request")
    method, target, version = request.groups()
    headers: list[tuple[str, str]] = []
    while line := _read_line(reader):
        if not (header := _HEADER.fullmatch(line)) or len(headers) == _MAX_HEADERS:
            raise ValueError("a malformed header, or too many")
        headers.append((header[1], header[2]))
    url = urlsplit(f"http://{target}" if method == "CONNECT" else target)
    if url.scheme != "http" or not (host := domains.canonical(url.hostname or "")):
        raise ValueError("the target must be an http:// URL, or a host and port after CONNECT")
    framing = [value.lower() for name, value in headers if name.lower() == "transfer-encoding"]
    lengths = [value for name, value in headers if name.lower() == "content-length"]
    if len(framing + lengths) > 1 or framing not in ([], ["chunked"]) or not all(map(str.isdecimal, lengths)):
        raise ValueError("the body's length is ambiguous")
    return Head(
        method,
        host,
        port=url.port or (443 if method == "CONNECT" else 80),
        path=(url.path or "/") + (f"?{url.query}" if url.query else ""),
        version=version,
        headers=tuple(header for header in headers if header[0].lower() not in _HOP_HEADERS),
        body_bytes=None if framing else sum(map(int, lengths)),
    )


def _read_line(reader: BufferedReader) -> str:
    line = reader.readline(_MAX_LINE_BYTES)
    if not line.endswith(b"\n"):
        raise ValueError("a line is cut off or too long")
    return line.decode("latin-1").removesuffix("\n").removesuffix("\r")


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
            with suppress(OSError), self._holding(client), client.makefile("rb") as reader:
                if opened := self._open(client, reader):
                    with self._holding(opened[1].connection):
                        _relay(*opened, client, reader)
        finally:
            self._slots.release()

    def _open(self, client: socket.socket, reader: BufferedReader) -> tuple[Head, Route] | None:
        try:
            head = read_head(reader)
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


def _relay(head: Head, route: Route, client: socket.socket, reader: BufferedReader) -> None:
    server = route.connection
    if head.method != "CONNECT":
        server.sendall(_forwarded(head, route))
    elif route.upstream_headers is None or _tunnel_upstream(head, route):
        client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
    else:
        _answer(client, "502 Bad Gateway", f"The upstream proxy refused {head.authority}.")
        return
    sender = _start(_send_onward, head, reader, server)
    try:
        while data := server.recv(_CHUNK):
            client.sendall(data)
    finally:
        _shut(client, socket.SHUT_RDWR)
        _shut(server, socket.SHUT_RDWR)
        sender.join()


def _forwarded(head: Head, route: Route) -> bytes:
    target = head.path if route.upstream_headers is None else f"http://{head.authority}{head.path}"
    headers = [("Host", head.authority), *head.headers, ("Connection", "close")]
    lines = [f"{head.method} {target} {head.version}", *(f"{name}: {value}" for name, value in headers), ""]
    return "\r\n".join(lines).encode("latin-1") + (route.upstream_headers or b"") + b"\r\n"


def _tunnel_upstream(head: Head, route: Route) -> bool:
    request = f"CONNECT {head.authority} HTTP/1.1\r\nHost: {head.authority}\r\n".encode()
    route.connection.sendall(request + (route.upstream_headers or b"") + b"\r\n")
    reply = b""
    # Byte by byte, because what follows the blank line belongs to the tunnel.
    while not reply.endswith(b"\r\n\r\n"):
        byte = route.connection.recv(1)
        if not byte or len(reply) > _MAX_LINE_BYTES:
            return False
        reply += byte
    return bool(re.match(rb"HTTP/1\.[01] 2\d\d", reply))


def _send_onward(head: Head, reader: BufferedReader, server: socket.socket) -> None:
    """Of a plain request, send its body and no more: a second request could name another host."""
    try:
        if head.method == "CONNECT":
            while data := reader.read1(_CHUNK):
                server.sendall(data)
            server.shutdown(socket.SHUT_WR)
        elif head.body_bytes is not None:
            _copy(reader, server, head.body_bytes)
        else:
            while (size := int(_read_line(reader).partition(";")[0], 16)) > 0:
                server.sendall(b"%x\r\n" % size)
                _copy(reader, server, size)
                _read_line(reader)
                server.sendall(b"\r\n")
            server.sendall(b"0\r\n\r\n")
    except (OSError, ValueError):
        _shut(server, socket.SHUT_RDWR)


def _copy(reader: BufferedReader, server: socket.socket, count: int) -> None:
    while count:
        if not (data := reader.read1(min(count, _CHUNK))):
            raise ConnectionAbortedError
        server.sendall(data)
        count -= len(data)
