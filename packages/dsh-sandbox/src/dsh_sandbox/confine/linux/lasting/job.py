"""One command in a lasting sandbox, and whatever it leaves running."""

import marshal
import os
import signal
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress

from ....streams import ShouldStop, Sink, Stop, pump, stopper
from ...backend import Afterwards, Command, Ending
from ..launch import memory_file
from .keepers import Keepers

_KILL_SECONDS = 5
_PIPE_BYTES = 1 << 20


class Job:
    def __init__(
        self, keepers: Keepers, should_stop: ShouldStop, describe: Callable[[int, Stop | None], Ending]
    ) -> None:
        self._keepers, self._should_stop, self._describe = keepers, should_stop, describe
        self._cleanup = ExitStack()
        self._pipes: dict[int, int] = {}
        self._is_over = False

    def start(self, command: Command, variables: Mapping[str, str]) -> None:
        with ExitStack() as theirs, ExitStack() as ours:
            self._channel, channel = socket.socketpair()
            ours.enter_context(self._channel)
            theirs.enter_context(channel)
            stdin = command.stdin
            if isinstance(stdin, str):
                stdin = memory_file(os.fsencode(stdin))
                theirs.callback(os.close, stdin)
            streams = {0: stdin, **command.descriptors}
            for target in {1, 2}.difference(streams):
                self._pipes[target], streams[target] = os.pipe()
                ours.callback(os.close, self._pipes[target])
                theirs.callback(os.close, streams[target])
            self._keeper = self._keepers.hand_over([channel.fileno(), *streams.values()])
            ours.callback(self._release_keeper)
            order = marshal.dumps(
                (
                    list(map(os.fsencode, command.argv)),
                    os.fsencode(command.cwd),
                    {os.fsencode(name): os.fsencode(value) for name, value in variables.items()},
                    list(streams),
                    command.afterwards is not Afterwards.END,
                    command.afterwards is Afterwards.FOLLOW_WRAPPER,
                )
            )
            theirs.close()
            with suppress(ConnectionError):  # The sandbox has died, which `wait` reports.
                self._channel.settimeout(_KILL_SECONDS)
                self._channel.sendall(len(order).to_bytes(4) + order)
                self._channel.settimeout(None)
            self._cleanup = ours.pop_all()

    def wait(self, stdout: Sink, stderr: Sink) -> Ending:
        sinks = {pipe: stdout if target == 1 else stderr for target, pipe in self._pipes.items()}
        with self._cleanup as cleanup:
            if stop := pump(sinks, self._should_stop, bell=self._channel.fileno()):
                self._channel.shutdown(socket.SHUT_WR)
                pump(sinks, stopper(_KILL_SECONDS, lambda: False), bell=self._channel.fileno())
            _drain(sinks)
            answer = self._answer()
            code, left = answer or (128 + signal.SIGKILL, False)
            self._is_over = bool(answer) and not left
            if left:
                threading.Thread(
                    target=self._outlast, args=(cleanup.pop_all(),), name="dsh-sandbox-job", daemon=True
                ).start()
        return self._describe(code, stop)

    def _answer(self) -> tuple[int, bool] | None:
        """The exit code, and whether anything still runs. A keeper that was killed gives no answer."""
        with suppress(OSError, ValueError):
            code, left = map(int, self._channel.recv(16, socket.MSG_DONTWAIT).split())
            return code, bool(left)
        return None

    def _release_keeper(self) -> None:
        if self._is_over:
            self._keepers.give_back(self._keeper)
        else:
            self._keeper.close()

    def _outlast(self, cleanup: ExitStack) -> None:
        """What is left running would die of a closed pipe, or hang on a full one."""
        with cleanup, suppress(OSError):
            pump(
                dict.fromkeys(self._pipes.values(), len), lambda: None, bell=self._channel.fileno(), tick=None
            )


def _drain(sinks: Mapping[int, Sink]) -> None:
    """What the command wrote before it ended. A job that it left may go on writing for ever."""
    for pipe, sink in sinks.items():
        os.set_blocking(pipe, False)
        with suppress(BlockingIOError):
            if data := os.read(pipe, _PIPE_BYTES):
                sink(data)
        os.set_blocking(pipe, True)
