"""Run checks, reducers and attempts, with a time limit, and leave no process behind."""

import os
import selectors
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from textwrap import indent
from typing import Any

from ..errors import LoopguardError
from ..host.terminal import is_forbidden_to_agents

CHECK_SECONDS = 300
KEPT_BYTES = 64_000
_QUOTED_CHARS = 1_500
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 5
_ARGUMENT_BYTES = 100_000  # Linux allows one argument 128 KiB.
# Waits for the end of its input, which comes when we are done or killed, then ends the process group.
_WATCHDOG = 'read _; kill -s TERM -- "-$0" && sleep 3 && kill -s KILL -- "-$0"'


@dataclass(frozen=True, slots=True)
class Outcome:
    exit_code: int | None
    """None if the time ran out."""
    output: str
    errors: str = ""

    @classmethod
    def of(cls, exit_code: int | None, *streams: bytes) -> "Outcome":
        return cls(exit_code, *(data.decode(errors="replace").replace("\0", "") for data in streams))


@dataclass(frozen=True, slots=True)
class Command:
    """A check or a reducer."""

    text: str
    variables: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        """For a shell that we don't start. It sets the variables that the text names."""
        named = [
            f"{name}={shlex.quote(value)}" for name, value in self.variables.items() if name in self.text
        ]
        return f"(export {' '.join(named)}; {self.text}\n)" if named else self.text


Shell = Callable[[Command], Outcome]


def local_shell(command: Command) -> Outcome:
    words, given = shell_words(command)
    return run_program(words, CHECK_SECONDS, variables=command.variables, given=given)


def shell_words(command: Command) -> tuple[list[str], bytes]:
    """The one way to start a check or a reducer of a definition: a program's words, and its input."""
    # An agent can write a definition, and that must be no way round the operator's deny rules.
    if is_forbidden_to_agents(command.text):
        raise LoopguardError(
            "LOOPGUARD_DENIED",
            f"Hermes forbids agents to run `{_shortened(command)}`. The user can run this from a shell.",
        )
    text = os.fsencode(command.text)
    script, given = (command.text, b"") if len(text) < _ARGUMENT_BYTES else ('eval "$(cat)"', text)
    return ["/bin/sh", "-c", script], given


def _shortened(command: Command) -> str:
    return command.text if len(command.text) <= _QUOTED_CHARS else f"{command.text[:_QUOTED_CHARS]}…"


def failure_of(command: Command | str, shell: Shell) -> str | None:
    """What went wrong, with the end of the output, or None if the command succeeds."""
    command = Command(command) if isinstance(command, str) else command
    outcome = shell(command)
    if outcome.exit_code == 0:
        return None
    ending = (
        f"timed out after {CHECK_SECONDS} s" if outcome.exit_code is None else f"exited {outcome.exit_code}"
    )
    printed = "\n".join(
        tail(text.strip(), _QUOTED_CHARS) for text in (outcome.output, outcome.errors)
    ).strip()
    return f"`{_shortened(command)}` {ending}" + (f":\n{printed}" if printed else ".")


def failures_of(commands: Sequence[Command | str], shell: Shell) -> list[str]:
    return [failure for command in commands if (failure := failure_of(command, shell))]


def listed(title: str, items: Sequence[object]) -> str:
    lines = [f"- {indent(str(item), '  ').lstrip()}" for item in items]
    return "\n".join([f"{title}:", *lines]) if lines else ""


def tail(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"…{text[-chars:]}"


def run_program(argv: Sequence[str], seconds: float, **how: Any) -> Outcome:
    """`run_for_bytes`, with the streams as text."""
    return Outcome.of(*run_for_bytes(argv, seconds, **how))


def run_for_bytes(
    argv: Sequence[str],
    seconds: float,
    *,
    variables: Mapping[str, str] | None = None,
    given: bytes = b"",
    must_stop: Callable[[], bool] = lambda: False,
    folder: str | None = None,
    kept: int = KEPT_BYTES,
) -> tuple[int | None, bytes, bytes]:
    """`given` is its input, and `must_stop` is asked each second. Only the end of each stream is kept."""
    pipe, deadline, env = subprocess.PIPE, time.monotonic() + seconds, {**os.environ, **(variables or {})}
    with tempfile.TemporaryFile() as stdin:
        stdin.write(given)
        stdin.seek(0)
        with (
            subprocess.Popen(
                argv, stdin=stdin, stdout=pipe, stderr=pipe, cwd=folder, env=env, start_new_session=True
            ) as child,
            _ending_with_us(child.pid),
        ):
            output, errors = _read_until_exit(child, deadline, must_stop, kept)
            if (exit_code := child.poll()) is None:
                # Gently first, so that Hermes can close its shells and store its conversation.
                os.killpg(child.pid, signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_GRACE_SECONDS)
            return exit_code, output, errors


def _read_until_exit(
    child: subprocess.Popen[bytes], deadline: float, must_stop: Callable[[], bool], most: int
) -> list[bytes]:
    """Does not wait for the streams to close: a process left in the background may hold them open."""
    streams = [stream for stream in (child.stdout, child.stderr) if stream]
    asked = time.monotonic()
    kept = {stream.fileno(): bytearray() for stream in streams}
    with selectors.DefaultSelector() as selector:
        for descriptor in kept:
            selector.register(descriptor, selectors.EVENT_READ)
        while selector.get_map() and time.monotonic() < deadline:
            if time.monotonic() - asked >= 1:
                asked = time.monotonic()
                deadline = asked if must_stop() else deadline
            ended = child.poll() is not None
            for key, _ in selector.select(0 if ended else _POLL_SECONDS):
                if chunk := os.read(key.fd, 2**20):
                    kept[key.fd] += chunk
                    del kept[key.fd][:-most]
                else:
                    selector.unregister(key.fd)
            if ended:
                break
    with suppress(subprocess.TimeoutExpired):
        child.wait(max(0, deadline - time.monotonic()))
    return list(map(bytes, kept.values()))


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
