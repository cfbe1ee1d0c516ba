"""Long-lived Hermes processes on this machine: the gateway, the interactive CLI and the TUI's backend."""

import contextlib
import itertools
import json
import os
import pty
import re
import shutil
import socket
import subprocess
import termios
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, TypeVar

from .runner import HermesRunner
from .script import Script
from .transcript import Run

T = TypeVar("T")
_TERMINAL_CODES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))|\r")

# A Hermes that is packaged without its translations shows a message's key in place of its text.
_MESSAGE_KEYS = {
    "Allow once": "cli.tui.approval_title",
    "Branched": "branch.branch_session",
    "New session": "cli.session.new_session",
}


class Surface:
    def __init__(self, runner: HermesRunner, process: subprocess.Popen[bytes]) -> None:
        self.runner = runner
        self.process = process

    def wait_until(self, condition: Callable[[], T]) -> T:
        """The condition's first true value. Fails if Hermes ends or the time runs out first."""
        deadline = time.monotonic() + self.runner.timeout
        while not (value := condition()):
            assert self.process.poll() is None, f"Hermes ended:\n{self.log()[-3000:]}"
            assert time.monotonic() < deadline, f"Hermes took too long:\n{self.log()[-3000:]}"
            time.sleep(0.01)
        return value

    def log(self) -> str:
        return (self.runner.root / "surface.log").read_text(errors="replace")


class Gateway(Surface):
    """`hermes gateway run`, with the platform `loopback`. Each chat name is one conversation."""

    def __init__(self, runner: HermesRunner, process: subprocess.Popen[bytes], listener: socket.socket):
        super().__init__(runner, process)
        self._events: list[dict[str, Any]] = []
        self._posted: Counter[str] = Counter()
        self._link = self.wait_until(lambda: _accept(listener))
        _collect(self._link.makefile("rb"), self._events)
        self.wait_until(lambda: self._events)

    def send(self, chat: str, text: str, script: Script = (), **play: Any) -> Run:
        """Send a message to an idle chat and wait until it is idle again. Threads may use different chats."""
        self.settle(chat)
        self.runner.play(text, script, **play)
        first_request, first_event = len(self.runner.endpoint.requests), len(self._events)
        self.post(chat, text)
        self.settle(chat)
        return self.runner.run_since(first_request, "\n".join(self.replies(chat, first_event)))

    def post(self, chat: str, text: str) -> None:
        """Send a message without waiting, such as `/stop`."""
        self._posted[chat] += 1
        self._link.sendall(json.dumps({"chat": chat, "text": text}).encode() + b"\n")

    def settle(self, chat: str) -> None:
        """Wait until Hermes is done with every message of the chat. That is later than its last reply."""
        self.wait_until(lambda: self._events.count({"chat": chat, "idle": True}) == self._posted[chat])

    def replies(self, chat: str, first_event: int = 0) -> list[str]:
        return [e["text"] for e in self._events[first_event:] if e.get("chat") == chat and "text" in e]


class Terminal(Surface):
    """The interactive `hermes chat`, on a pseudo-terminal."""

    def __init__(self, runner: HermesRunner, process: subprocess.Popen[bytes], keyboard: int) -> None:
        super().__init__(runner, process)
        self._keyboard = keyboard
        self._printed = bytearray()
        threading.Thread(target=self._read, daemon=True).start()
        self.wait_until(lambda: "❯" in self.log())

    def send(self, line: str, script: Script = (), *, until: str = "Done.", **play: Any) -> Run:
        """Type a line and wait until the screen shows `until`, which must not be part of the line."""
        self.runner.play(line, script, **play)
        first_request, start = len(self.runner.endpoint.requests), len(self._printed)
        self.type(line)
        self.wait_until(lambda: line[-12:] in self.log(start))
        time.sleep(0.2)  # The CLI takes an Enter that follows text at once for part of a paste.
        self.type("\r")
        self.wait_until(
            lambda: any(text in self.log(start) for text in (until, _MESSAGE_KEYS.get(until, until)))
        )
        return self.runner.run_since(first_request, self.log(start))

    def type(self, keys: str) -> None:
        os.write(self._keyboard, keys.encode())

    def log(self, start: int = 0) -> str:
        return _TERMINAL_CODES.sub("", self._printed[start:].decode(errors="replace"))

    def _read(self) -> None:
        with contextlib.suppress(OSError):  # Linux reports a closed terminal as an error.
            while chunk := os.read(self._keyboard, 65536):
                self._printed += chunk


class Tui(Surface):
    """The process behind `hermes --tui`, driven by the JSON-RPC that its front end speaks."""

    def __init__(self, runner: HermesRunner, process: subprocess.Popen[bytes]) -> None:
        super().__init__(runner, process)
        self._messages: list[dict[str, Any]] = []
        self._ids = itertools.count(1)
        assert process.stdout
        _collect(process.stdout, self._messages)

    def rpc(self, method: str, **params: Any) -> Any:
        request = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        assert self.process.stdin
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        [answer] = self.wait_until(lambda: [m for m in self._messages if m.get("id") == request["id"]])
        assert "result" in answer, answer
        return answer["result"]

    def new_session(self) -> str:
        return str(self.rpc("session.create")["session_id"])

    def wait_for_command(self, name: str) -> None:
        """While Hermes 0.19 loads its plugins, it gives their commands to a process that has no session."""
        self.wait_until(lambda: name in str(self.rpc("complete.slash", text=f"/{name}")["items"]))

    def send(self, session: str, text: str, script: Script = (), **play: Any) -> Run:
        """Submit a prompt or a slash command, and wait for its answer."""
        self.runner.play(text, script, **play)
        first_request, first_message = len(self.runner.endpoint.requests), len(self._messages)
        if text.startswith("/"):
            output = self.rpc("slash.exec", session_id=session, command=text[1:])["output"]
            return self.runner.run_since(first_request, output)
        self.rpc("prompt.submit", session_id=session, text=text)

        def final_events() -> list[dict[str, Any]]:
            events = [message.get("params", {}) for message in self._messages[first_message:]]
            return [
                e for e in events if (e.get("type"), e.get("session_id")) == ("message.complete", session)
            ]

        return self.runner.run_since(first_request, self.wait_until(final_events)[0]["payload"]["text"])


@contextlib.contextmanager
def gateway(runner: HermesRunner, toolsets: Sequence[str] = ("hermes-cli",)) -> Iterator[Gateway]:
    """`toolsets` are those that the operator gave the platform."""
    plugin = runner.hermes_home / "plugins" / "loopback-platform"
    shutil.copytree(Path(__file__).with_name("loopback_platform"), plugin, dirs_exist_ok=True)
    runner.configure(
        plugins={"enabled": list(dict.fromkeys([*runner.config["plugins"]["enabled"], plugin.name]))},
        platforms={"loopback": {"enabled": True}},
        platform_toolsets={"loopback": list(toolsets)},
        terminal={"cwd": str(runner.workspace)},
        display={"tool_progress": "off"},
        approvals={"destructive_slash_confirm": False},
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        env = {
            "LOOPBACK_PORT": str(listener.getsockname()[1]),
            "LOOPBACK_ALLOW_ALL_USERS": "true",
            "LOOPBACK_HOME_CHANNEL": "home",
        }
        with _started(runner, ["hermes", "gateway", "run"], env) as process:
            yield Gateway(runner, process, listener)


@contextlib.contextmanager
def terminal(runner: HermesRunner, *args: str) -> Iterator[Terminal]:
    """`args` are more arguments of `hermes chat`."""
    runner.configure(approvals={"destructive_slash_confirm": False})
    keyboard, screen = pty.openpty()
    termios.tcsetwinsize(screen, (50, 200))
    env = {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "HERMES_NONINTERACTIVE": "1"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), screen)
    try:
        with _started(runner, ["hermes", "chat", "--cli", *args], env, **streams) as process:
            yield Terminal(runner, process, keyboard)
    finally:
        os.close(screen)
        os.close(keyboard)


@contextlib.contextmanager
def tui(runner: HermesRunner) -> Iterator[Tui]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with _started(runner, ["python", "-m", "tui_gateway.entry"], {}, **pipes) as process:
        yield Tui(runner, process)


@contextlib.contextmanager
def _started(
    runner: HermesRunner, argv: Sequence[str], env: dict[str, str], **streams: int
) -> Iterator[subprocess.Popen[bytes]]:
    with (runner.root / "surface.log").open("ab") as log:
        all_streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log} | streams
        process = subprocess.Popen(
            argv, cwd=runner.workspace, env=runner.env | env, start_new_session=True, **all_streams
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _accept(listener: socket.socket) -> socket.socket | None:
    try:
        link = listener.accept()[0]
    except BlockingIOError:
        return None
    link.setblocking(True)
    return link


def _collect(lines: IO[bytes], into: list[dict[str, Any]]) -> None:
    def read() -> None:
        with contextlib.suppress(ConnectionError), lines:
            for line in lines:
                into.append(json.loads(line))

    threading.Thread(target=read, daemon=True).start()
