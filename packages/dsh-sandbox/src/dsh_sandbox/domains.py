"""Decide which names and addresses a list of domains lets through. No I/O."""

import ipaddress
import re
from collections.abc import Collection, Iterable
from typing import Annotated

from ._common.validation import Expect, Texts

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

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
    return tuple(map(_parse_pattern, texts))


Domains = Annotated[Texts, Expect("a list of domains", after=parse_list)]


def _parse_pattern(text: str) -> str:
    wildcard = "*." if text.strip().startswith("*.") else ""
    host = canonical(text.strip().removeprefix(wildcard))
    if host is None or (wildcard and as_address(host)):
        raise ValueError(
            "a list like [example.com, '*.example.com', 192.0.2.7], with no scheme, port or path"
        )
    return wildcard + host


def covers(patterns: Collection[str], host: str) -> bool:
    """Whether the patterns include a canonical host, or everything that another pattern matches."""
    return any(
        host == pattern or (pattern.startswith("*.") and host.endswith(pattern[1:])) for pattern in patterns
    )


def may_connect(address: Address, listed: Collection[str]) -> bool:
    """Whether an allowed name may lead to this address: it is public, or listed itself."""
    return str(address) in listed or _is_public(address)


def _is_public(address: Address) -> bool:
    if isinstance(address, ipaddress.IPv6Address):
        inner = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else address.sixtofour
        if inner:
            return _is_public(inner)
        if address.is_site_local:
            return False
    return address.is_global and not address.is_multicast and not address.is_reserved
