"""The network of a lasting sandbox: a proxy and forwarded ports that follow its policy while jobs run."""

import socket
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from . import clients
from .proxy import Proxy
from .refusals import Refusals
from .routes import Router

_LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}


class LiveNetwork:
    def __init__(self, make_socket: Callable[[int], socket.socket]) -> None:
        """`make_socket` gives a socket of an address family, in the sandbox's network."""
        self._make_socket, self._refusals = make_socket, Refusals()
        self._cleanup = ExitStack()
        self._proxy: Proxy | None = None
        self._outward: set[int] = set()
        self._inward: set[int] = set()
        self.ports_in_use: list[int] = []
        """Those that could not be forwarded, because something else listens there."""

    def update(self, router: Router, ports: Collection[int]) -> None:
        """What is added leaves open connections alone. What is taken away cuts them all."""
        kept = self._proxy and {*self._proxy.router.allowed} <= {*router.allowed}
        if not self._proxy or not kept or not self._inward <= {*ports}:
            self.close()
            listener = self._listen_inside(clients.PROXY_PORT)
            self._proxy = self._cleanup.enter_context(Proxy([listener], router, self._refusals))
        self._proxy.router, self.ports_in_use = router, []
        for port in clients.forwarded_ports(router.allowed).keys() - self._outward - {*ports}:
            try:
                self._proxy.forward_out(self._listen_inside(port))
                self._outward.add(port)
            except OSError:
                self.ports_in_use.append(port)
        for port in {*ports} - self._inward - self._outward:
            try:
                listener = socket.create_server((_LOOPBACK[socket.AF_INET], port))
                self._proxy.forward_in(listener, partial(self._connect_inside, port))
                self._inward.add(port)
            except OSError:
                self.ports_in_use.append(port)

    def take_refusals(self) -> Refusals:
        """Those since the last call."""
        taken = replace(live := self._refusals)
        live.hosts, live.connection_limit, live.contacted = {}, 0, {}
        return taken

    def close(self) -> None:
        self._cleanup.close()
        self._proxy, self._outward, self._inward = None, set(), set()

    def _listen_inside(self, port: int) -> socket.socket:
        with ExitStack() as on_failure:
            listener = on_failure.enter_context(self._make_socket(socket.AF_INET))
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((_LOOPBACK[socket.AF_INET], port))
            listener.listen(512)
            on_failure.pop_all()
        return listener

    def _connect_inside(self, port: int) -> socket.socket:
        # A server that listens on "localhost" may have taken either address.
        for family, address in _LOOPBACK.items():
            with suppress(OSError), ExitStack() as on_failure:
                connection = on_failure.enter_context(self._make_socket(family))
                connection.connect((address, port))
                on_failure.pop_all()
                return connection
        raise ConnectionRefusedError
