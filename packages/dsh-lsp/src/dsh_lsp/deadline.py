"""The time that one query may take, and the user's right to stop it."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from .errors import LspError

# Hermes offers interrupts only as a flag to poll.
_POLL_SECONDS = 0.05


class Deadline(NamedTuple):
    seconds: float
    """The whole allowance, for messages."""
    ends: float
    interrupted: Callable[[], bool]

    @classmethod
    def after(cls, seconds: float, interrupted: Callable[[], bool]) -> "Deadline":
        return cls(seconds, time.monotonic() + seconds, interrupted)

    @property
    def remaining(self) -> float:
        return max(0.0, self.ends - time.monotonic())

    def within(self, seconds: float) -> "Deadline":
        return self._replace(ends=min(self.ends, time.monotonic() + seconds))

    def share(self, fraction: float) -> "Deadline":
        """An earlier deadline, which leaves the rest of the time for what follows."""
        return self.within(self.remaining * fraction)

    def passed(self) -> bool:
        """Whether time has run out. Raises if the user has interrupted."""
        if self.interrupted():
            raise LspError("LSP_INTERRUPTED", "The user interrupted the query.")
        return time.monotonic() >= self.ends

    def wait(self, condition: threading.Condition, until: Callable[[], object]) -> bool:
        """Wait on a held condition. False means that time ran out first."""
        while not until():
            if self.passed():
                return False
            condition.wait(min(_POLL_SECONDS, self.remaining))
        return True

    def timeout(self, what: str) -> LspError:
        return LspError(
            "LSP_TIMEOUT",
            f"{what} within {self.seconds:g} s. Try again; a large project may need a higher `timeout` "
            "in the dsh-lsp settings.",
        )
