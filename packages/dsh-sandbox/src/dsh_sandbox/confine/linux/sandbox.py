"""A sandbox made with bubblewrap. Each command gets namespaces of its own, built from the one policy."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from ...streams import ShouldStop
from ..backend import Command, LastingSandbox
from ..policy import Policy
from . import launch, mounts
from .features import Features
from .mounts import Mount
from .process import LinuxProcess


@dataclass(frozen=True, slots=True)
class LinuxBackend:
    features: Features

    def blueprint(self, policy: Policy) -> "LinuxBlueprint":
        needed = mounts.mounts_for(
            policy.files,
            programs=launch.python_needs(),
            sockets=() if self.features.landlock else mounts.host_sockets(),
        )
        return LinuxBlueprint(policy, self.features, tuple(mounts.binds_first(needed)))

    def start_lasting(self, policy: Policy, on_loss: Callable[[], None]) -> LastingSandbox:
        from .lasting import LastingLinuxSandbox

        return LastingLinuxSandbox(policy, self.features, on_loss)


@dataclass(frozen=True, slots=True)
class LinuxBlueprint:
    policy: Policy
    features: Features
    mounts: tuple[Mount, ...]

    def start(self, confirm: Callable[[], None] = lambda: None) -> "LinuxSandbox":
        return LinuxSandbox(self, confirm)


class LinuxSandbox:
    """A command dies with the thread that spawned it, so that thread must live until the command ends."""

    def __init__(self, blueprint: LinuxBlueprint, confirm: Callable[[], None]) -> None:
        self._blueprint, self._confirm = blueprint, confirm
        self._processes = ExitStack()

    def spawn(self, command: Command, should_stop: ShouldStop = lambda: None) -> LinuxProcess:
        process = LinuxProcess(self._blueprint.policy, self._blueprint.features, should_stop)
        with ExitStack() as on_failure:
            on_failure.callback(process.close)
            process.start(command, self._blueprint.mounts, self._confirm)
            self._processes.push(on_failure.pop_all())
        return process

    def close(self) -> None:
        self._processes.close()
