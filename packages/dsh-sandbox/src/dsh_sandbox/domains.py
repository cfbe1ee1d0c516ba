"""Decide which names, addresses and ports a list of domains lets through. No I/O."""

import ipaddress
import re
from collections.abc import Collection, Iterable
from typing import Annotated

from ._common.validation import Expect, Texts

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

LOOPBACK = ("localhost", "127.0.0.1", "::1")

_PORT = re.compile(r"[0-9]{1,5}")
_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
# Resolvers read such a name as an IPv4 address in disguise: 2130706433, 0x7f.1.
_ENDS_IN_A_NUMBER = re.compile(r"(.*\.)?(\d+|0x[0-9a-f]*)")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def as_address(host: str) -> Address | None:
    """The IP address that `host` spells, with an IPv4 address unwrapped from its IPv6 form."""
    try:
        address = ipaddress.ip_address(host.removeprefix("[").removesuffix("]"))
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def canonical(host: str) -> str | None:
    """The one spelling of a host name or address; None if it is neither."""
    if address := as_address(host):
        return str(address)
    try:
        name = host.removesuffix(".").encode("idna").decode().lower()
    except UnicodeError:
        return None
    valid = len(name) <= 253 and _NAME.fullmatch(name) and not _ENDS_IN_A_NUMBER.fullmatch(name)
    return name if valid else None


def parse_list(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(_parse_entry, texts))


Domains = Annotated[Texts, Expect("a list of domains", after=parse_list)]


def _parse_entry(text: str) -> str:
    name, port = split(text.strip())
    wildcard = "*." if name.startswith("*.") else ""
    host = canonical(name.removeprefix(wildcard))
    if host is None or (wildcard and as_address(host)) or not (port is None or 0 < port < 65536):
        raise ValueError(
            "a list like [example.com, '*.example.com', 192.0.2.7, 'localhost:8000'], with no scheme or path"
        )
    return join(wildcard + host, port)


def split(entry: str) -> tuple[str, int | None]:
    """The host, and the port if the entry names one."""
    host, _, port = entry.rpartition(":")
    if host and _PORT.fullmatch(port) and (":" not in host or host.endswith("]")):
        return host.removeprefix("[").removesuffix("]"), int(port)
    return entry, None


def join(host: str, port: int | None) -> str:
    if port is None:
        return host
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def covers(listed: Collection[str], entry: str) -> bool:
    """Whether the list includes everything that a canonical entry matches."""
    host, port = split(entry)
    return any(_includes(name, host) and only in (None, port) for name, only in map(split, listed))


def _includes(name: str, host: str) -> bool:
    if name == "localhost":
        return host in LOOPBACK
    return host == name or (name.startswith("*.") and host.endswith(name[1:]))


def may_connect(address: Address, listed: Collection[str], port: int | None = None) -> bool:
    """Whether an allowed name may lead to this address: it is public, or listed itself."""
    return covers(listed, join(str(address), port)) or _is_public(address)


def _is_public(address: Address) -> bool:
    if isinstance(address, ipaddress.IPv6Address):
        inner = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else address.sixtofour
        if inner:
            return _is_public(inner)
        if address.is_site_local:
            return False
    return address.is_global and not address.is_multicast and not address.is_reserved
