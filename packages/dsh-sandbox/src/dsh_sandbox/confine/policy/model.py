"""The policy: all that a back end needs to know, as values that nothing can change."""

from dataclasses import dataclass, field
from typing import NamedTuple

from .git.repository import Repository
from .protected_files import Search
from .rules import Rules

Variables = tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class Network:
    shared: bool = False
    """The host's own network."""
    domains: tuple[str, ...] = ()
    """Reached through the proxy."""
    operator_domains: tuple[str, ...] = ()
    """A private address that is listed here may be what an allowed name resolves to."""
    upstream: Variables = field(default=(), repr=False)
    """The variables that name the user's own proxy. They can hold a login, and stay outside."""
    ports: tuple[int, ...] = ()
    """The servers inside that are reachable on the host's loopback."""

    @property
    def on(self) -> bool:
        return self.shared or bool(self.domains)


class Limits(NamedTuple):
    """0 lifts a limit."""

    memory_mb: int
    processes: int
    file_mb: int
    private_folder_mb: int


@dataclass(frozen=True, slots=True)
class Overlay:
    """Where the changes to the workspace are held."""

    folder: str
    """Holds `upper` and `work`."""
    replaced: frozenset[str] = frozenset()
    """The host's paths in whose place the overlay has something else, or nothing."""
    read_only: bool = False
    """The changes are only shown. Another sandbox may be making them."""

    @property
    def upper(self) -> str:
        return f"{self.folder}/upper"


@dataclass(frozen=True, slots=True)
class Watched:
    """A protected file or folder that is left writable, and checked after each command."""

    path: str
    checkout: Repository | None
    """None for a part of a git folder."""
    tracked: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class ConfigCopy:
    path: str
    copy: str
    """Where the host keeps the copy."""
    link: str
    """Where the sandbox has the copy. The back end puts a symlink to that in the place of `path`."""


@dataclass(frozen=True, slots=True)
class Policy:
    workspace: str
    home: str | None
    files: Rules
    writable: tuple[str, ...]
    """The host folders that a command, or the applying of its preview, can change."""
    overlay: Overlay | None
    network: Network
    variables: Variables = field(repr=False)
    limits: Limits
    search: Search
    """Where the protected files were looked for. Searching again shows the ones that a command made."""
    protected: frozenset[str]
    guarded: frozenset[str]
    """Those of the protected files that only the caller's own rules protect."""
    noted: frozenset[str]
    """A change to one of these is named."""
    repositories: tuple[Repository, ...]
    watched: tuple[Watched, ...]
    config_copies: tuple[ConfigCopy, ...]
    hidden_credentials: tuple[str, ...]
    """The project's files that are hidden because the network is on, or the terminal is confined."""
    outputs: frozenset[str] = frozenset()
    """Writable for a plugin's sake. They lie outside the project, and hold nothing to protect."""
    fixed: frozenset[str] = frozenset()
    """The protected files that git tracks and can't replace."""
    logins: tuple[str, ...] = ()
    """Where the user may have credentials. A change there outdates the policy."""
