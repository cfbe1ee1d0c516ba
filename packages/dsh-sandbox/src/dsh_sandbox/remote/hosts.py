"""Read `remote_hosts` from config.yaml. Every field is checked before ssh sees it. No I/O."""

import ipaddress
import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from .._common.validation import Expect, Flag, Problem, Texts, as_list, check_fields, whole_number

SECTION = "remote_hosts"

# The plugin `remote-hosts` takes a blank one for its default.
_MAY_BE_BLANK = ("port", "identity_file", "workdir", "connect_timeout", "command_timeout", "allowed_roots")
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]*")
_USER = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@+-]*")
_ZONE = re.compile(r"[A-Za-z0-9_.-]*")
_HOST_AND_PORT = re.compile(r"(\[.*\]|[^:]*):(\d+)")


@dataclass(frozen=True, slots=True)
class Destination:
    host: str
    user: str | None = None
    port: int | None = None

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return (f"{self.user}@" if self.user else "") + host + (f":{self.port}" if self.port else "")


@dataclass(frozen=True, slots=True)
class Host:
    alias: str
    destination: Destination
    identity_file: str | None = None
    known_hosts_file: str | None = None
    proxy_jump: tuple[Destination, ...] = ()
    workdir: str | None = None
    connect_timeout: int = 10
    command_timeout: int = 120
    strict_host_key_checking: bool = True
    allow_read: bool = False
    allow_write: bool = False
    allowed_roots: tuple[str, ...] = ()
    workdir_only: bool = False

    @property
    def roots(self) -> tuple[str, ...]:
        """Where the file tools may go."""
        return (self.workdir,) if self.workdir_only and self.workdir else self.allowed_roots


@dataclass(frozen=True, slots=True)
class Inventory:
    hosts: Mapping[str, Host]
    broken: Mapping[str, list[Problem]]
    """The enabled hosts that cannot be used, and why."""


def _destination(value: object) -> Destination:
    user, at, host = str(value).strip().rpartition("@")
    port = None
    if with_port := _HOST_AND_PORT.fullmatch(host):
        host, port = with_port[1], int(with_port[2])
        if not 0 < port < 65536:
            raise ValueError("a host whose port is from 1 to 65535")
    if ":" in host:
        host = host.removeprefix("[").removesuffix("]")
    if not isinstance(value, str) or not (_NAME.fullmatch(host) or _is_ipv6(host)):
        raise ValueError(
            "a host name, an address or an alias from ~/.ssh/config, as in me@host or me@host:22"
        )
    return Destination(host, _user(user) if at else None, port)


def _is_ipv6(host: str) -> bool:
    address, _, zone = host.partition("%")
    try:
        ipaddress.IPv6Address(address)
    except ValueError:
        return False
    return bool(_ZONE.fullmatch(zone))


def _user(value: object) -> str:
    if isinstance(value, bool) or not _USER.fullmatch(str(value)):
        raise ValueError("a user name of letters, digits and _.@+- that starts with none of .@+-")
    return str(value)


def _jumps(texts: tuple[str, ...]) -> tuple[Destination, ...]:
    return tuple(_destination(hop) for hops in texts for hop in hops.split(","))


def _local_file(text: str) -> str:
    path = os.path.expandvars(text) if text.startswith("$") else os.path.expanduser(text)
    # ssh would read these as its own syntax.
    if not os.path.isabs(path) or not path.isprintable() or re.search(r'["\\]|\$\{', path):
        raise ValueError('a path that starts with / or ~/, without ", \\ or ${')
    return path


def _remote_folder(text: str) -> str:
    anchor = "~/" if text.startswith("~/") else "/"
    rest = posixpath.normpath(text.removeprefix(anchor).lstrip("/") or ".")
    if not text.startswith(anchor) or not text.isprintable() or rest.split("/")[0] in (".", ".."):
        raise ValueError("a folder that starts with / or ~/, and is neither / nor ~ itself")
    return anchor + rest


_Address = Annotated[Any, Expect("a host", after=_destination)]
_LocalFile = Annotated[str, Expect("a path", after=_local_file)]
_Folder = Annotated[str, Expect("a folder", after=_remote_folder)]


@dataclass(frozen=True, slots=True)
class _Entry:
    """A host as config.yaml spells it. What is left out takes the default of `Host`."""

    host: _Address
    user: Annotated[Any, Expect("a user name", after=_user)] = None
    port: Annotated[int, whole_number(1, 65535)] | None = None
    identity_file: _LocalFile | None = None
    known_hosts_file: _LocalFile | None = None
    proxy_jump: Annotated[Texts, Expect("a list of hosts", after=_jumps)] | None = None
    workdir: _Folder | None = None
    enabled: Flag | None = None
    connect_timeout: Annotated[int, whole_number(1, 3600)] | None = None
    command_timeout: Annotated[int, whole_number(1, 86400)] | None = None
    strict_host_key_checking: Flag | None = None
    allow_read: Flag | None = None
    allow_write: Flag | None = None
    allowed_roots: (
        Annotated[
            tuple[_Folder, ...],
            Expect(
                "a list of folders that start with / or ~/, and are neither / nor ~ itself", before=as_list
            ),
        ]
        | None
    ) = None
    workdir_only: Flag | None = None


def read(hermes_config: Mapping[str, object]) -> Inventory:
    section = hermes_config.get(SECTION)
    if not section:
        return Inventory({}, {})
    entries = (section["hosts"] or {}) if isinstance(section, Mapping) and "hosts" in section else None
    if not isinstance(entries, Mapping):
        problem = Problem("hosts", "remote_hosts must hold `hosts:`, a mapping of aliases to hosts.")
        return Inventory({}, {"remote_hosts": [problem]})
    hosts, broken = {}, {}
    for key, entry in entries.items():
        alias = str(key)
        where = f"remote_hosts.hosts.{alias}"
        if isinstance(entry, Mapping):
            entry = {name: value for name, value in entry.items() if value != "" or name not in _MAY_BE_BLANK}
        values, problems = check_fields(_Entry, {"host": entry} if isinstance(entry, str) else entry, where)
        if not values.pop("enabled", True):
            continue
        if not problems and values.get("workdir_only") and "workdir" not in values:
            problems.append(Problem("workdir", f"{where} needs `workdir`, because workdir_only is true."))
        if problems:
            broken[alias] = problems
            continue
        named = values.pop("host")
        destination = Destination(named.host, values.pop("user", named.user), values.pop("port", named.port))
        hosts[alias] = Host(alias, destination, **values)
    return Inventory(hosts, broken)
