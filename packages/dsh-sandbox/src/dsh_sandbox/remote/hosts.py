"""Read `remote_hosts` from config.yaml. Every field is checked before ssh sees it. No I/O."""

import ipaddress
import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .. import config
from ..config import Problem

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]*")
_USER = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@+-]*")
_ZONE = re.compile(r"[A-Za-z0-9_.-]*")
_HOST_AND_PORT = re.compile(r"(\[.*\]|[^:]*):(\d+)")
_port = config.integer(1, 65535)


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
        host, port = with_port[1], _port(with_port[2])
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


def _jumps(value: object) -> tuple[Destination, ...]:
    return tuple(_destination(hop) for hops in config.strings(value) for hop in hops.split(","))


def _local_file(value: object) -> str:
    path = os.path.expanduser(value) if isinstance(value, str) else ""
    # ssh would read these as its own syntax.
    if not os.path.isabs(path) or not path.isprintable() or re.search(r'["\\]|\$\{', path):
        raise ValueError('a path that starts with / or ~/, without ", \\ or ${')
    return path


def _remote_folder(value: object) -> str:
    text = value if isinstance(value, str) else ""
    anchor = "~/" if text.startswith("~/") else "/"
    rest = posixpath.normpath(text.removeprefix(anchor).lstrip("/") or ".")
    if not text.startswith(anchor) or not text.isprintable() or rest.split("/")[0] in (".", ".."):
        raise ValueError("a folder that starts with / or ~/, and is neither / nor ~ itself")
    return anchor + rest


def _remote_folders(value: object) -> tuple[str, ...]:
    return tuple(map(_remote_folder, value if isinstance(value, list | tuple) else [value]))


_FIELDS: Mapping[str, config.Parser] = {
    "host": _destination,
    "user": _user,
    "port": _port,
    "identity_file": _local_file,
    "known_hosts_file": _local_file,
    "proxy_jump": _jumps,
    "workdir": _remote_folder,
    "enabled": config.boolean,
    "connect_timeout": config.integer(1, 3600),
    "command_timeout": config.integer(1, 86400),
    "strict_host_key_checking": config.boolean,
    "allow_read": config.boolean,
    "allow_write": config.boolean,
    "allowed_roots": _remote_folders,
    "workdir_only": config.boolean,
}


def read(hermes_config: Mapping[str, object]) -> Inventory:
    section = hermes_config.get("remote_hosts")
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
        checked, problems = config.read_section(
            {"host": entry} if isinstance(entry, str) else entry, _FIELDS, where
        )
        values: dict[str, Any] = dict(checked)
        if not values.pop("enabled", True):
            continue
        if not problems and "host" not in values:
            problems.append(Problem("host", f"{where} needs `host`."))
        if not problems and values.get("workdir_only") and "workdir" not in values:
            problems.append(Problem("workdir", f"{where} needs `workdir`, because workdir_only is true."))
        if problems:
            broken[alias] = problems
            continue
        named = values.pop("host")
        destination = Destination(named.host, values.pop("user", named.user), values.pop("port", named.port))
        hosts[alias] = Host(alias, destination, **values)
    return Inventory(hosts, broken)
