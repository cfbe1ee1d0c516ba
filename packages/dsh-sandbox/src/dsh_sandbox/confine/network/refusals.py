"""What the proxy turned away, for the result's hint, and what it let through, for the log."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Refusals:
    hosts: dict[str, str] = field(default_factory=dict)
    """Why each was refused."""
    connection_limit: int = 0
    """The limit on open connections, if a connection met it."""
    contacted: dict[str, None] = field(default_factory=dict)
