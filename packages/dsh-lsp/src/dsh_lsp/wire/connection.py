"""JSON-RPC with one process. One thread does all its I/O, so nothing a server does can block a caller."""

import contextlib
import os
import re
import selectors
import signal
import threading
from collections.abc import Callable, Iterable
from typing import Protocol

from ..deadline import Deadline
from ..errors import LspError
from .framing import Decoder, Json, encode
from .process import ServerProcess

METHOD_NOT_FOUND = -32601
_STDERR_TAIL_BYTES = 1500
_STDERR_FLOOD_BYTES = 64 * 1024 * 1024
_UNREAD_ANSWER_BYTES = 8 * 1024 * 1024
_CHUNK_BYTES = 256 * 1024
# Go and Rust give the cause first, and then stacks that are far longer than the tail that is kept.
_PANIC = re.compile(rb"(?m)^(?:panic: |fatal error: ).{0,300}|panicked at .{0,200}\n.{0,300}")


class ServerGone(LspError):
    """The server ended, or was ended for breaking the protocol."""


class ServerKilled(ServerGone):
    """Something else ended it, as the kernel does when memory runs short."""


class Refused(LspError):
    """The server answered a request with an error."""

    def __init__(self, server: str, method: str, error: Json) -> None:
        fields = error if isinstance(error, dict) else {"message": error}
        super().__init__("LSP_ERROR", f"{server} refused {method}: {fields.get('message')!s:.600}")
        self.rpc_code = fields.get("code")


class Listener(Protocol):
    def notified(self, method: str, params: Json) -> None: ...

    def answer(self, method: str, params: Json) -> Json:
        """The result for a request from the server. Raises NotImplementedError for an unknown method."""


class Connection:
    def __init__(self, name: str, process: ServerProcess, listener: Listener) -> None:
        self.name = name
        self.failure: str | None = None
        """Why the server is gone, once it is."""
        self._process = process
        self._listener = listener
        self._changed = threading.Condition()
        self._outbox = bytearray()
        self._last_id = 0
        self._methods: dict[int, str] = {}
        self._replies: dict[int, dict[str, Json]] = {}
        self._stderr_tail = b""
        self._stderr_bytes = 0
        self._panic = b""
        self._unread_answers = 0
        self._closing = False
        self._was_killed = False
        self._wake_read, self._wake_write = os.pipe()
        for descriptor in (process.stdin, process.stdout, process.stderr, self._wake_write):
            os.set_blocking(descriptor, False)
        self._thread = threading.Thread(target=self._run, name=f"dsh-lsp {name}", daemon=True)
        self._thread.start()

    def notify(self, method: str, params: Json) -> None:
        self._write(encode({"method": method, "params": params}))

    def send(self, method: str, each_params: Iterable[Json]) -> list[int]:
        """Start one request for each of `each_params`, without waiting. Returns their ids."""
        with self._changed:
            self._stderr_bytes, self._panic = 0, b""
            ids, frames = [], []
            for params in each_params:
                self._last_id += 1
                self._methods[self._last_id] = method
                ids.append(self._last_id)
                frames.append(encode({"id": self._last_id, "method": method, "params": params}))
            self._write(b"".join(frames))
            return ids

    def answered(self, request: int, deadline: Deadline) -> bool:
        return self.wait(lambda: request in self._replies, deadline)

    def result(self, request: int, deadline: Deadline) -> Json:
        method = self._methods[request]
        if not self.answered(request, deadline):
            raise deadline.timeout(f"{self.name} did not answer {method}")
        with self._changed:
            del self._methods[request]
            reply = self._replies.pop(request)
        if reply.get("error") is not None:
            raise Refused(self.name, method, reply["error"])
        return reply.get("result")

    def cancel_pending(self) -> bool:
        """Give up on every request whose result was not taken. Returns whether any was unanswered."""
        with self._changed:
            unanswered = self._methods.keys() - self._replies.keys()
            self._methods.clear()
            self._replies.clear()
        for request in unanswered:
            self.notify("$/cancelRequest", {"id": request})
        return bool(unanswered)

    def wait(self, until: Callable[[], object], deadline: Deadline) -> bool:
        """Wait for something that a message brings about. False means that time ran out."""
        with self._changed:
            deadline.wait(self._changed, lambda: until() or self.failure)
            if until():
                return True
            if self.failure:
                raise (ServerKilled if self._was_killed else ServerGone)("LSP_ERROR", self.failure)
            return False

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._wake()
        self._thread.join()

    def _write(self, frames: bytes) -> None:
        with self._changed:
            if not self.failure:
                self._outbox += frames
                self._flush()
                if self._outbox:
                    self._wake()

    def _flush(self) -> None:
        try:
            del self._outbox[: os.write(self._process.stdin, self._outbox)]
        except BlockingIOError:
            return
        except BrokenPipeError:
            # The end of its stdout, or a timeout, tells the caller.
            self._outbox.clear()
        if not self._outbox:
            self._unread_answers = 0

    def _wake(self) -> None:
        if not self.failure:
            with contextlib.suppress(BlockingIOError):
                os.write(self._wake_write, b".")

    def _run(self) -> None:
        try:
            cause = self._pump()
        except ValueError as junk:
            cause = f"wrote something that is not LSP to its stdout: {junk}"
        except (OSError, LookupError, TypeError, AttributeError) as error:
            cause = f"sent a message that could not be handled ({error!r})"
        with self._changed:
            self._read_stderr()
            status = self._process.kill()
            self._was_killed = not cause and status == -signal.SIGKILL
            cause = cause or (f"was killed by signal {-status}" if status < 0 else f"exited with {status}")
            tail = self._stderr_tail.decode(errors="replace").strip()
            panic = " ".join(self._panic.decode(errors="replace").split())
            said = f" It said: {panic}" if panic else f" Its stderr ends: {tail}" * bool(tail)
            self.failure = f"{self.name} {cause}.{said}"
            self._outbox.clear()
            os.close(self._wake_read)
            os.close(self._wake_write)
            self._changed.notify_all()

    def _pump(self) -> str | None:
        """Move bytes until the end. Returns our reason to end the server, or None if it ended itself."""
        process, decoder = self._process, Decoder()
        with selectors.DefaultSelector() as selector:
            for descriptor in (process.stdout, process.stderr, self._wake_read):
                selector.register(descriptor, selectors.EVENT_READ)
            while not self._closing:
                if writing := bool(self._outbox):
                    selector.register(process.stdin, selectors.EVENT_WRITE)
                ready = {key.fd for key, _ in selector.select()}
                if writing:
                    selector.unregister(process.stdin)
                    with self._changed:
                        self._flush()
                if self._wake_read in ready:
                    os.read(self._wake_read, _CHUNK_BYTES)
                if process.stderr in ready and not self._read_stderr():
                    selector.unregister(process.stderr)
                if self._stderr_bytes > _STDERR_FLOOD_BYTES:
                    return "flooded its stderr"
                if self._unread_answers > _UNREAD_ANSWER_BYTES:
                    return "kept sending requests without reading the answers"
                if process.stdout in ready:
                    if not (chunk := os.read(process.stdout, _CHUNK_BYTES)):
                        return None
                    self._dispatch(decoder.feed(chunk))
        return "was stopped"

    def _read_stderr(self) -> bool:
        """Returns whether more may come."""
        try:
            chunk = os.read(self._process.stderr, _CHUNK_BYTES)
        except BlockingIOError:
            return True
        self._stderr_bytes += len(chunk)
        if not self._panic and (panic := _PANIC.search(self._stderr_tail + chunk)):
            self._panic = panic[0]
        self._stderr_tail = (self._stderr_tail + chunk)[-_STDERR_TAIL_BYTES:]
        return bool(chunk)

    def _dispatch(self, messages: list[dict[str, Json]]) -> None:
        with self._changed:
            for message in messages:
                if "method" not in message:
                    if message.get("id") in self._methods:
                        self._replies[message["id"]] = message
                elif "id" in message:
                    frame = encode({"id": message["id"], **self._outcome(message)})
                    self._unread_answers += len(frame)
                    self._write(frame)
                else:
                    self._listener.notified(message["method"], message.get("params"))
            self._changed.notify_all()

    def _outcome(self, request: dict[str, Json]) -> dict[str, Json]:
        try:
            return {"result": self._listener.answer(request["method"], request.get("params"))}
        except NotImplementedError:
            return {"error": {"code": METHOD_NOT_FOUND, "message": "This client does not offer that."}}
