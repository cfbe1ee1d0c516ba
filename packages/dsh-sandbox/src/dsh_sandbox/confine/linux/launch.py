"""Execute bubblewrap, with all that it and the first process read handed over as descriptors."""

import ctypes
import os
import resource
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from ...errors import Unavailable
from ..backend import Command
from ..network import clients
from ..policy import Limits, Policy
from . import bwrap, landlock, seccomp
from .features import Features, fix_for
from .mounts import Mount

_MFD_CLOEXEC = 1


def bubblewrap(
    policy: Policy, features: Features, mounts: Sequence[Mount], command: Command, channel: int, status: int
) -> "subprocess.Popen[bytes]":
    """The first process reports in on `channel`, and bubblewrap names that process on `status`."""
    with ExitStack() as cleanup:
        inherited = [channel, status]

        def hand_over(descriptor: int) -> int:
            cleanup.callback(os.close, descriptor)
            inherited.append(descriptor)
            return descriptor

        def attach(data: bytes) -> int:
            return hand_over(memory_file(data))

        # The variables reach only the command: LD_PRELOAD must not touch what confines it.
        variables = "\0".join(f"{name}={value}" for name, value in _variables(policy, command).items())
        ruleset = hand_over(landlock.open_ruleset()) if features.landlock else -1
        setup = [*map(str, (attach(os.fsencode(variables)), channel, ruleset)), _limits(policy.limits)]
        options = [
            *bwrap.options(policy, mounts, features, command.cwd, attach),
            "--json-status-fd",
            str(status),
        ]
        # Through a descriptor, so that the list of what is hidden shows in no process list.
        packed = attach(os.fsencode("\0".join([*options, ""])))
        stdin = command.stdin
        if isinstance(stdin, str):
            stdin = memory_file(stdin.encode()) if stdin else os.open(os.devnull, os.O_RDONLY)
            cleanup.callback(os.close, stdin)
        first_process = _first_process(policy, features, setup)
        try:
            return subprocess.Popen(
                [
                    *bwrap.launcher(policy, mounts, features),
                    "--args",
                    str(packed),
                    "--",
                    *first_process,
                    *command.argv,
                ],
                bufsize=0,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=inherited,
                env={},
                cwd="/",
                start_new_session=True,
            )
        except OSError as error:
            raise Unavailable(f"{features.bwrap} does not start: {error.strerror}.", fix_for("")) from None


def python_needs() -> tuple[str, ...]:
    """What must be in sight for the first process, which is Python where the faster Perl won't do.

    Every command sees it, or a virtual environment that one made with it would be broken in the next.
    """
    return os.path.realpath(sys.executable), os.path.join(sys.base_prefix, "lib")


def python_running(script: str) -> tuple[str, ...]:
    """The command that runs a script of this folder in the sandbox, where the folder may be out of sight."""
    return os.path.realpath(sys.executable), "-I", "-S", "-c", _source(script)


def _perl(policy: Policy, features: Features) -> str | None:
    return features.perl if seccomp.supports(features.machine) and not policy.network.domains else None


def calls_for_perl(machine: str) -> str:
    return ",".join(str(seccomp.number(name, machine)) for name in ("prlimit64", "exit_group"))


def _first_process(policy: Policy, features: Features, setup: list[str]) -> list[str]:
    if perl := _perl(policy, features):
        return [perl, "-e", _source("first_process.pl"), "--", *setup, calls_for_perl(features.machine)]
    listed = policy.network.domains
    ports = [clients.PROXY_PORT, *clients.forwarded_ports(listed)] if listed else []
    return [*python_running("first_process.py"), *setup, ",".join(map(str, ports))]


def _variables(policy: Policy, command: Command) -> dict[str, str]:
    chosen = dict(policy.variables, PWD=command.cwd) | dict(command.env)
    if listed := policy.network.domains:
        return clients.variables(listed, chosen)
    return chosen


def memory_file(data: bytes) -> int:
    # Through libc, since a Python built for old systems, as conda's is, has no os.memfd_create.
    descriptor: int = landlock.libc().memfd_create(b"dsh-sandbox", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    os.pwrite(descriptor, data, 0)
    return descriptor


@cache
def _source(name: str) -> str:
    return (Path(__file__).parent / name).read_text(encoding="utf-8")


def _limits(limits: Limits) -> str:
    # RLIMIT_DATA, because Node and the JVM reserve far more address space than they use.
    wanted = {
        resource.RLIMIT_DATA: limits.memory_mb << 20,
        resource.RLIMIT_FSIZE: limits.file_mb << 20,
        resource.RLIMIT_NPROC: limits.processes,
    }
    pairs = [f"{resource.RLIMIT_CORE}=0"]
    for kind, value in wanted.items():
        ceiling = resource.getrlimit(kind)[1]
        if value:
            pairs.append(f"{kind}={value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)}")
    return ",".join(pairs)
