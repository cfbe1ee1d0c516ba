"""What a way of confining commands must offer. `linux/` is the one that exists."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from ..streams import ShouldStop, Sink, Stop
from .policy import Policy


@dataclass(frozen=True, slots=True)
class Command:
    argv: tuple[str, ...]
    cwd: str
    env: Mapping[str, str] = field(default_factory=dict)
    """Set on top of the policy's variables."""
    stdin: str | int = ""
    """Text, or a pipe's descriptor."""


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


class Process(Protocol):
    def wait(self, stdout: Sink, stderr: Sink) -> Ending:
        """Pass the output on until the command ends or is stopped. Nothing that it started is left."""


class Sandbox(Protocol):
    def spawn(self, command: Command, should_stop: ShouldStop = lambda: None) -> Process:
        """Start a command under the policy, or raise SandboxError without having run it."""

    def close(self) -> None:
        """End every command that still runs, and free what the sandbox holds."""


class Backend(Protocol):
    def start(self, policy: Policy) -> Sandbox:
        """Raises SandboxError if this machine can't carry the whole policy out."""
