"""Open a connection for the proxy, to an allowed host only, directly or through the user's own proxy."""

import base64
import ipaddress
import os
import socket
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from ... import domains

_CONNECT_SECONDS = 30

Headers = tuple[tuple[bytes, bytes], ...]


class Refused(Exception):
    """The list does not allow this host; the message says why."""

    def __init__(self, reason: str, unlisted_address: str = "") -> None:
        super().__init__(reason)
        self.unlisted_address = unlisted_address
        """The entry that the list lacks, if it has the name itself."""


@dataclass(frozen=True, slots=True)
class Route:
    connection: socket.socket
    upstream_headers: Headers | None = None
    """What to add to a request when the connection leads to another proxy; None when it is direct."""


def resolve(host: str) -> list[str]:
    return [str(info[4][0]) for info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


def connect(host: str, port: int) -> socket.socket:
    return socket.create_connection((host, port), _CONNECT_SECONDS)


@dataclass(frozen=True, slots=True)
class Router:
    allowed: Collection[str]
    operator_list: Collection[str]
    """An address listed here may be what an allowed name resolves to."""
    environ: Mapping[str, str]
    resolve: Callable[[str], list[str]] = resolve
    connect: Callable[[str, int], socket.socket] = connect

    def open(self, scheme: str, host: str, port: int) -> Route:
        """Raises Refused, or OSError when an allowed host cannot be reached."""
        # Before any look-up: a DNS query alone can carry a secret out.
        if not domains.covers(self.allowed, domains.join(host, port)):
            raise Refused("not listed")
        upstream = self._upstream(scheme, host, port)
        try:
            addresses = self._addresses(host, port)
        except socket.gaierror:
            # Behind a proxy, often only the proxy can resolve outside names.
            if not upstream or f".{host}".endswith(".localhost"):
                raise
        if upstream:
            return Route(self.connect(upstream.hostname or "", upstream.port or 80), _login(upstream))
        failure = OSError(f"{host} has no address")
        # To the addresses that were checked: a second look-up could give others.
        for address in addresses:
            try:
                return Route(self.connect(address, port))
            except OSError as error:
                failure = error
        raise failure

    def _addresses(self, host: str, port: int) -> list[str]:
        found = [host] if domains.as_address(host) else self.resolve(host)
        listed = {*self.allowed, *self.operator_list}
        usable = [
            a
            for a in found
            if (address := domains.as_address(a)) and domains.may_connect(address, listed, port)
        ]
        if found and not usable:
            raise Refused(
                f"resolves to {found[0]}, which is not public and not listed", domains.join(found[0], port)
            )
        return usable

    def _upstream(self, scheme: str, host: str, port: int) -> SplitResult | None:
        def variable(name: str) -> str:
            return self.environ.get(name) or self.environ.get(name.upper(), "")

        url = variable(f"{scheme}_proxy") or variable("all_proxy")
        if not url or host in domains.LOOPBACK or _is_exempt(host, port, variable("no_proxy")):
            return None
        try:
            upstream = urlsplit(url if "://" in url else f"http://{url}")
            is_valid = upstream.hostname and upstream.port != 0
        except ValueError:  # Its message may quote a part of the password.
            is_valid = False
        if not is_valid:
            raise OSError(f"the host's {scheme}_proxy or all_proxy is not like http://proxy.example:3128")
        if upstream.scheme != "http":
            raise OSError(f"the upstream proxy must be an http:// one, not {upstream.scheme}://")
        return upstream


def _is_exempt(host: str, port: int, no_proxy: str) -> bool:
    """Python's own rule knows names and ports; curl and Go also know ranges of addresses."""
    entries = no_proxy.replace(",", " ").split()
    if address := domains.as_address(host):
        for entry in entries:
            with suppress(ValueError):
                if address in ipaddress.ip_network(entry, strict=False):
                    return True
    names = ",".join(entry.removeprefix("*") for entry in entries)
    return "*" in entries or bool(proxy_bypass_environment(domains.join(host, port), {"no": names}))


def _login(upstream: SplitResult) -> Headers:
    if upstream.username is None:
        return ()
    login = f"{unquote(upstream.username)}:{unquote(upstream.password or '')}"
    return ((b"Proxy-Authorization", b"Basic " + base64.b64encode(os.fsencode(login))),)
