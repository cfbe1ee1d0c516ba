"""What is asked for, and the machine that it is asked on."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

_RUNS_ITS_INPUT = re.compile(
    r"(?<![\w.-])((ba|da|z|k|a|c|tc|fi|s)?sh|eval|source|xargs|psql|mysql|sqlite3)(?![\w.-])"
    r"|\$\{?(SHELL|0)|/dev/stdin"
)


class Mode(StrEnum):
    READ_ONLY = "ro"
    WRITE = "rw-workspace"
    PREVIEW = "preview"


@dataclass(frozen=True, slots=True)
class Lasting:
    """What only a lasting sandbox is asked."""

    ports: tuple[int, ...] = ()
    """Its servers that the host may reach."""
    shown: frozenset[str] = frozenset()
    """What a plugin needs there to read, such as a language server's installation."""
    outputs: frozenset[str] = frozenset()
    """What a plugin needs there to write, such as a graph node's output."""
    own_credentials: frozenset[str] = frozenset()
    """Files such as .env that its own commands wrote, and that therefore hold no secret of the user's."""
    runs_git: bool = False
    """Whether the protected files that git tracks are writable. Meanwhile the user's edits are undone."""


@dataclass(frozen=True, slots=True)
class Scope:
    """What a sandbox is asked to allow, whatever runs in it. Its paths must be resolved already."""

    workspace: str
    mode: Mode = Mode.READ_ONLY
    network: bool = False
    domains: tuple[str, ...] = ()
    cwd: str | None = None
    """Where git is asked for the user's name, which can depend on the repository. Default: the workspace."""
    lasting: Lasting | None = None


@dataclass(frozen=True, slots=True)
class Request:
    command: str | tuple[str, ...]
    workspace: str
    cwd: str
    mode: Mode = Mode.READ_ONLY
    timeout: float | None = 60
    network: bool = False
    domains: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    stdin: str = ""

    @property
    def scope(self) -> Scope:
        return Scope(self.workspace, self.mode, self.network, self.domains, self.cwd)

    @property
    def argv(self) -> tuple[str, ...]:
        return ("/bin/sh", "-c", self.command) if isinstance(self.command, str) else self.command

    @property
    def command_line(self) -> str:
        return self.command if isinstance(self.command, str) else shlex.join(self.command)

    @property
    def scripts(self) -> tuple[str, ...]:
        """Every text that a guard must see: a shell takes commands from its input and variables too."""
        assignments = " ".join(f"{name}={shlex.quote(value)}" for name, value in self.env.items())
        # Mere data would be rejected for a long line, or for one that starts with "reboot".
        executed = self.stdin if _RUNS_ITS_INPUT.search(f"{self.command_line} {assignments}") else ""
        return tuple(filter(None, (self.command_line, executed, assignments)))


@dataclass(frozen=True, slots=True)
class Machine:
    environ: Mapping[str, str]
    homes: tuple[str, ...]
    """HOME, then the account's own home if that is another."""
    hermes_homes: tuple[str, ...]
    """The active profile's folder first."""

    @property
    def state_folder(self) -> str:
        """Where the sandbox keeps what lasts between calls. No command can see it."""
        if self.hermes_homes:
            return os.path.join(self.hermes_homes[0], "dsh-sandbox")
        return os.path.join(next(iter(self.homes), "/run"), ".local/state/dsh-sandbox")

    @property
    def shared_state_folder(self) -> str:
        """The same, for what every profile must know."""
        return os.path.join(self.hermes_homes[-1], "dsh-sandbox") if self.hermes_homes else self.state_folder

    @classmethod
    def current(cls, hermes_homes: Sequence[str]) -> Self:
        homes = [os.path.expanduser("~")]
        with suppress(ImportError, KeyError):
            import pwd

            homes.append(pwd.getpwuid(os.getuid()).pw_dir)
        return cls(
            dict(os.environ),
            tuple(dict.fromkeys(os.path.realpath(home) for home in homes if os.path.isdir(home))),
            tuple(dict.fromkeys(map(os.path.realpath, hermes_homes))),
        )
