"""What a way of confining commands must offer. `linux/` is the one that exists."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Protocol

from ..streams import ShouldStop, Sink, Stop
from .policy import Policy


class Afterwards(Enum):
    """What becomes of the processes that a command leaves behind in a lasting sandbox."""

    END = auto()
    STAY = auto()
    FOLLOW_WRAPPER = auto()
    """They stay until one that the command itself started is killed."""


@dataclass(frozen=True, slots=True)
class Command:
    argv: tuple[str, ...]
    cwd: str
    env: Mapping[str, str] = field(default_factory=dict)
    """Set on top of the policy's variables."""
    stdin: str | int = ""
    """Text, or a pipe's descriptor."""
    unset: frozenset[str] = frozenset()
    """Variables to leave out. This and the next two count only in a lasting sandbox."""
    descriptors: Mapping[int, int] = field(default_factory=dict)
    """Ours that the command gets, by their numbers there. With 1 or 2, that output is not passed on."""
    afterwards: Afterwards = Afterwards.END


@dataclass(frozen=True, slots=True)
class Streams:
    stdout: Sink
    stderr: Sink
    interrupted: Callable[[], bool] = lambda: False
    stdin: int | None = None
    """A pipe to read instead of the request's text."""


@dataclass(frozen=True, slots=True)
class Ending:
    exit_code: int
    stop: Stop | None = None
    refused_hosts: Mapping[str, str] = field(default_factory=dict)
    """Each host that the command tried in vain to reach, and why."""
    connection_limit: int = 0
    """The proxy's limit on open connections, if the command met it."""
    contacted_hosts: tuple[str, ...] = ()


class Process(Protocol):
    def wait(self, stdout: Sink, stderr: Sink) -> Ending:
        """Pass the output on until the command ends or is stopped. Stopping ends all that it started."""


class Sandbox(Protocol):
    def spawn(self, command: Command, should_stop: ShouldStop = lambda: None) -> Process:
        """Start a command under the policy, or raise SandboxError without having run it."""

    def close(self) -> None:
        """End every command that still runs, and free what the sandbox holds."""


class LastingSandbox(Sandbox, Protocol):
    """Its commands share their temporary folders, their loopback and their processes."""

    cause_of_end: str | None
    """None while it lives."""

    @property
    def ports_in_use(self) -> Sequence[int]:
        """Those of the policy that could not be opened."""

    def variables_of(self, command: Command) -> Mapping[str, str]:
        """All that the command would start with."""

    def ping(self) -> None:
        """Raises SandboxError if it has ended, even so lately that `cause_of_end` did not say so yet."""

    def is_busy(self) -> bool:
        """Whether any process runs in it. One that is paused does not."""

    def pause(self, jobs: int) -> bool:
        """Hold all still, if it has just so many jobs and they were quiet since the last try. True if so."""

    def resume(self) -> None:
        """Let what was paused go on."""

    def has_lost_a_mount(self) -> bool:
        """Whether the host has undone a protection, by replacing the file that it stood on."""

    def refresh(self) -> None:
        """Make an overlay show the host's files as they are now."""

    def open_files(self) -> list[tuple[str, os.stat_result]]:
        """What its processes have open or stand in, as they see it. `refresh` does not reach these."""

    def renew(self, policy: Policy) -> None:
        """Change to a policy with the same writable folders and limits. If this raises, close the sandbox."""


class Blueprint(Protocol):
    """How this machine carries a policy out at present. Equal blueprints give equal sandboxes."""

    @property
    def policy(self) -> Policy: ...

    def start(self, confirm: Callable[[], None] = lambda: None) -> Sandbox:
        """`confirm` is called while the sandbox is being set up. If it raises, the command does not run."""


class Backend(Hashable, Protocol):
    def start_lasting(self, policy: Policy, on_loss: Callable[[], None]) -> LastingSandbox:
        """`on_loss` is called on another thread whenever a mount may have gone, and must not block."""

    def blueprint(self, policy: Policy) -> Blueprint:
        """Raises SandboxError if this machine can't carry the whole policy out."""
