"""A sandbox made with bubblewrap. Each command gets namespaces of its own, built from the one policy."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from ...streams import ShouldStop
from ..backend import Command, LastingSandbox
from ..policy import Policy
from . import launch, mounts
from .features import Features
from .process import LinuxProcess


@dataclass(frozen=True, slots=True)
class LinuxBackend:
    features: Features

    def start(self, policy: Policy, confirm: Callable[[], None] = lambda: None) -> "LinuxSandbox":
        return LinuxSandbox(policy, self.features, confirm)

    def start_lasting(self, policy: Policy, on_loss: Callable[[], None]) -> LastingSandbox:
        from .lasting import LastingLinuxSandbox

        return LastingLinuxSandbox(policy, self.features, on_loss)


class LinuxSandbox:
    """A command dies with the thread that spawned it, so that thread must live until the command ends."""

    def __init__(self, policy: Policy, features: Features, confirm: Callable[[], None]) -> None:
        self._policy, self._features, self._confirm = policy, features, confirm
        self._processes = ExitStack()

    def spawn(self, command: Command, should_stop: ShouldStop = lambda: None) -> LinuxProcess:
        policy, features = self._policy, self._features
        needed = mounts.mounts_for(
            policy.files,
            programs=launch.python_needs(),
            sockets=() if features.landlock else mounts.host_sockets(),
        )
        process = LinuxProcess(policy, features, should_stop)
        with ExitStack() as on_failure:
            on_failure.callback(process.close)
            process.start(command, mounts.binds_first(needed), self._confirm)
            self._processes.push(on_failure.pop_all())
        return process

    def close(self) -> None:
        self._processes.close()
