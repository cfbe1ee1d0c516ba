"""An HTTP and CONNECT proxy that serves one sandbox, on ports inside that sandbox."""

import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Self

import h11

from ... import domains
from . import clients
from .heads import Head, Peer, read_head
from .refusals import Refusals
from .routes import Refused, Route, Router

_MAX_CONNECTIONS = 128
_SLOT_SECONDS = 2
_MAX_REFUSALS = 10
_MAX_CONTACTS = 100
_CHUNK = 1 << 16


class Proxy:
    """Serves from entry to exit. The first listener speaks HTTP; any other is a forwarded port."""

    def __init__(self, listeners: Sequence[socket.socket], router: Router, refusals: Refusals) -> None:
        self._first_listeners = listeners
        self._acceptors: dict[socket.socket, threading.Thread] = {}
        self.router = router
        self._refusals = refusals
        self._slots = threading.Semaphore(_MAX_CONNECTIONS)
        self._lock = threading.Lock()
        self._connections: set[socket.socket] = set()
        self._workers: list[threading.Thread] = []
        self._closed = False

    def __enter__(self) -> Self:
        http, *forwarded = self._first_listeners
        self._acceptors[http] = _start(self._accept, http, self._serve_http)
        for listener in forwarded:
            self.forward_out(listener)
        return self

    def forward_out(self, listener: socket.socket) -> None:
        """Lead from a port in the sandbox to the same port of the host's loopback."""
        self._acceptors[listener] = _start(self._accept, listener, self._forward)

    def forward_in(self, listener: socket.socket, connect: Callable[[], socket.socket]) -> None:
        """Lead from a port of the host to a server in the sandbox."""
        self._acceptors[listener] = _start(
            self._accept, listener, lambda client: self._join(client, connect())
        )

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
            for connection in (*self._acceptors, *self._connections):
                _shut(connection, socket.SHUT_RDWR)
        self._slots.release(len(self._acceptors))
        for listener, acceptor in self._acceptors.items():
            acceptor.join()
            listener.close()
        # One that is still looking a name up cannot be woken; it ends by itself, having sent nothing.
        for worker in self._workers:
            worker.join(1 / len(self._workers))

    def _accept(self, listener: socket.socket, serve: Callable[[socket.socket], None]) -> None:
        patience = _SLOT_SECONDS
        with suppress(OSError):
            while True:
                client, _ = listener.accept()
                if self._slots.acquire(timeout=patience):
                    patience = _SLOT_SECONDS
                    with self._lock:
                        alive = filter(threading.Thread.is_alive, self._workers)
                        self._workers = [*alive, _start(self._serve, client, serve)]
                    continue
                # The slots are held by connections that last, so those behind this one need not wait too.
                patience = 0
                self._refusals.connection_limit = _MAX_CONNECTIONS
                with client, suppress(OSError):
                    if serve == self._serve_http:
                        _answer(client, "503 Service Unavailable", "The sandbox's proxy is full.", linger=0)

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

    def _serve(self, client: socket.socket, serve: Callable[[socket.socket], None]) -> None:
        try:
            with suppress(OSError), self._holding(client):
                serve(client)
        finally:
            self._slots.release()

    def _serve_http(self, client: socket.socket) -> None:
        if opened := self._open(peer := Peer(client, h11.SERVER)):
            with self._holding(opened[1].connection):
                _relay(*opened, peer)

    def _forward(self, client: socket.socket) -> None:
        port = client.getsockname()[1]
        with suppress(Refused):
            server = self._connect("tcp", clients.forwarded_ports(self.router.allowed)[port], port)
            self._join(client, server.connection)

    def _join(self, client: socket.socket, server: socket.socket) -> None:
        with self._holding(server):
            _exchange(client, server, lambda: _copy(client, server))

    def _connect(self, scheme: str, host: str, port: int) -> Route:
        route = self.router.open(scheme, host, port)
        with self._lock:
            if len(self._refusals.contacted) < _MAX_CONTACTS:
                self._refusals.contacted[_named(host, port)] = None
        return route

    def _open(self, peer: Peer) -> tuple[Head, Route] | None:
        client = peer.socket
        try:
            head = read_head(peer)
            return head, self._connect("https" if head.method == "CONNECT" else "http", head.host, head.port)
        except Refused as reason:
            named = _named(head.host, head.port)
            with self._lock:
                if len(self._refusals.hosts) < _MAX_REFUSALS and not self._closed:
                    self._refusals.hosts[named] = str(reason)
                    if reason.unlisted_address:
                        self._refusals.hosts[reason.unlisted_address] = "not listed"
            _answer(client, "403 Forbidden", f"The sandbox's proxy refused {named}: {reason}.")
        except ValueError as reason:
            _answer(client, "400 Bad Request", f"The sandbox's proxy cannot serve this: {reason}.")
        except OSError as reason:
            _answer(client, "502 Bad Gateway", f"The sandbox's proxy could not connect: {reason}.")
        return None


def _named(host: str, port: int) -> str:
    return domains.join(host, None if port in (80, 443) else port)


def _start(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, name="dsh-sandbox-proxy", daemon=True)
    thread.start()
    return thread


def _shut(connection: socket.socket, how: int) -> None:
    with suppress(OSError):
        connection.shutdown(how)


def _answer(client: socket.socket, status: str, text: str, linger: float = 1) -> None:
    body = f"{text}\n".encode()
    client.sendall(
        f"HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
    )
    # Closing with part of the request unread would reset the connection, and lose the answer.
    client.shutdown(socket.SHUT_WR)
    client.settimeout(linger)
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
    _exchange(client, server, lambda: _send_onward(head, peer, server))


def _exchange(client: socket.socket, server: socket.socket, send: Callable[[], None]) -> None:
    """Pass the server's bytes back while `send` passes the client's on."""

    def send_or_end() -> None:
        try:
            send()
        except (OSError, ValueError):
            _shut(server, socket.SHUT_RDWR)

    sender = _start(send_or_end)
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
    if head.method == "CONNECT":
        server.sendall(client.unparsed)
        _copy(client.socket, server)
        return
    while isinstance(event := client.next_event(), h11.Data):
        server.sendall(b"%x\r\n%s\r\n" % (len(event.data), event.data) if head.chunked else event.data)
    if head.chunked:
        server.sendall(b"0\r\n\r\n")


def _copy(client: socket.socket, server: socket.socket) -> None:
    while data := client.recv(_CHUNK):
        server.sendall(data)
    server.shutdown(socket.SHUT_WR)
