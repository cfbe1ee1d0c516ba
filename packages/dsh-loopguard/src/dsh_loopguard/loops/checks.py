"""Run checks, reducers and attempts, with a time limit, and leave no process behind."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from textwrap import indent
from typing import IO

from ..errors import LoopguardError
from ..host.terminal import is_forbidden_to_agents

CHECK_SECONDS = 300
_KEPT_BYTES = 64_000
_QUOTED_CHARS = 1_500
_POLL_SECONDS = 0.05
# Waits for the end of its input, which comes when we are done or killed, then ends the process group.
_WATCHDOG = 'read _; kill -s TERM -- "-$0" && sleep 3 && kill -s KILL -- "-$0"'


@dataclass(frozen=True, slots=True)
class Outcome:
    exit_code: int | None
    """None if the time ran out."""
    output: str
    errors: str = ""


Shell = Callable[[str], Outcome]


def local_shell(command: str) -> Outcome:
    # An agent can write a definition, and that must be no way round the operator's deny rules.
    if is_forbidden_to_agents(command):
        raise LoopguardError(
            "LOOPGUARD_DENIED",
            f"Hermes forbids agents to run `{command}`. The user can run this from a shell.",
        )
    return run_program(["/bin/sh", "-c", command], CHECK_SECONDS)


def failure_of(command: str, shell: Shell) -> str | None:
    """What went wrong, with the end of the output, or None if the command succeeds."""
    outcome = shell(command)
    if outcome.exit_code == 0:
        return None
    ending = (
        f"timed out after {CHECK_SECONDS} s" if outcome.exit_code is None else f"exited {outcome.exit_code}"
    )
    printed = "\n".join(
        tail(text.strip(), _QUOTED_CHARS) for text in (outcome.output, outcome.errors)
    ).strip()
    return f"`{command}` {ending}" + (f":\n{printed}" if printed else ".")


def failures_of(commands: Sequence[str], shell: Shell) -> list[str]:
    return [failure for command in commands if (failure := failure_of(command, shell))]


def listed(title: str, items: Sequence[str]) -> str:
    lines = [f"- {indent(str(item), '  ').lstrip()}" for item in items]
    return "\n".join([f"{title}:", *lines]) if lines else ""


def tail(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"…{text[-chars:]}"


def run_program(argv: Sequence[str], seconds: float) -> Outcome:
    """Only the end of each stream is kept."""
    pipe, deadline = subprocess.PIPE, time.monotonic() + seconds
    with (
        subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, start_new_session=True
        ) as child,
        _ending_with_us(child.pid),
    ):
        assert child.stdout
        assert child.stderr
        output, errors = _read_until_exit(child, [child.stdout, child.stderr], deadline)
        return Outcome(child.poll(), output, errors)


def _read_until_exit(child: subprocess.Popen[bytes], streams: list[IO[bytes]], deadline: float) -> list[str]:
    """Does not wait for the streams to close: a process left in the background may hold them open."""
    kept = {stream.fileno(): b"" for stream in streams}
    with selectors.DefaultSelector() as selector:
        for descriptor in kept:
            selector.register(descriptor, selectors.EVENT_READ)
        while selector.get_map() and time.monotonic() < deadline:
            ended = child.poll() is not None
            for key, _ in selector.select(0 if ended else _POLL_SECONDS):
                if chunk := os.read(key.fd, 2**20):
                    kept[key.fd] = (kept[key.fd] + chunk)[-_KEPT_BYTES:]
                else:
                    selector.unregister(key.fd)
            if ended:
                break
    with suppress(subprocess.TimeoutExpired):
        child.wait(max(0, deadline - time.monotonic()))
    return [data.decode(errors="replace").replace("\0", "") for data in kept.values()]


@contextmanager
def _ending_with_us(group: int) -> Iterator[None]:
    argv, quiet = ["/bin/sh", "-c", _WATCHDOG, str(group)], subprocess.DEVNULL
    with subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as watchdog:
        # On Ctrl-C or a crash the watchdog ends the group gently, so that Hermes can close its shells.
        yield
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
        watchdog.kill()
