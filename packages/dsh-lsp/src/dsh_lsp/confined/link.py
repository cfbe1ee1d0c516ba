"""The end outside the sandbox: one worker for each conversation, and the caller's rules applied for it.

A command in the sandbox could take a worker's place, so what it says is only ever data.
"""

import json
import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, field, replace

from ..caller import Caller
from ..client.lifecycle.reaper import Reaper
from ..deadline import Deadline
from ..errors import LspError
from ..render import MAX_CHARACTERS, Redact
from . import launch
from .launch import Launch
from .visit import Ended, Visit

_GRACE_SECONDS = 15
"""Beyond the query's own time, for starting, and for finishing a write."""
_STOP_SECONDS = 3
# It lasts as long as a query does. Starting it renews the sandbox's protections and its view of the project.
_PRESENCE = ("--wake", "--cwd=/", "--", "/bin/sh", "-c", r"command -p env -0; printf '\0'; read -r _")


@dataclass(slots=True)
class _Worker:
    entry: Sequence[str]
    launch: Launch | None = None
    visit: Visit | None = None
    taken: bool = False
    expires: float = 0.0

    def close(self) -> None:
        visit, self.visit = self.visit, None
        if visit:
            visit.close()

    def retire(self) -> None:
        """Killed, it would leave its servers' files in the sandbox's /tmp."""
        if self.visit and self.visit.is_alive:
            with closing(Visit([*self.entry, *_PRESENCE], os.environ)):
                self.visit.finish(_STOP_SECONDS)
        self.close()


@dataclass(slots=True)
class _Exchange:
    """One query."""

    caller: Caller
    redact: Redact
    deadline: Deadline
    asking_seconds: float = 0
    """Spent on Hermes' checks of a write, which may have asked the user."""
    stopped: float | None = None
    has_written: bool = False
    write: ExitStack = field(default_factory=ExitStack)

    def waiting(self) -> None:
        now = time.monotonic()
        if self.stopped is None and self.caller.interrupted():
            self.stopped = now
        if self.stopped is not None and now > self.stopped + _STOP_SECONDS:
            raise LspError("LSP_INTERRUPTED", "The user interrupted the query.")
        if now > self.deadline.ends + self.asking_seconds + _GRACE_SECONDS:
            raise self.deadline.timeout("The language servers in the sandbox did not answer")

    def run(self, visit: Visit, request: Mapping[str, object]) -> str | LspError:
        """An error is returned if the worker reported it, and so is still sound."""
        outgoing: object = request
        # A write that failed or was cut short may have changed files too, so it is recorded like any other.
        with self.write:
            while True:
                visit.send(json.dumps(outgoing).encode() + b"\n")
                match _parsed(visit.receive(b"\n", self.waiting)):
                    case ["result", str(text)] if len(text) <= 8 * MAX_CHARACTERS:
                        return text
                    case ["error", str(code), str(message), dict(details)]:
                        error = LspError(code, message)
                        error.details = details
                        return error
                    case ["fault", str(trace)]:
                        raise RuntimeError(trace)
                    case question:
                        outgoing = [self._reply(question)]

    def _reply(self, question: object) -> object:
        match question:
            case ["interrupted"]:
                return self.stopped is not None
            case ["read_refusal", str(path)]:
                return self.caller.read_refusal(path)
            case ["write_refusal", str(path)]:
                return self.caller.write_refusal(path)
            case ["redact", list(texts)]:
                return [self.redact(str(text)) for text in texts]
            case ["will_write", list(paths), list(removed)]:
                return self._begin_write(list(map(str, paths)), list(map(str, removed)))
            case ["wrote"]:
                self.write.close()
                return None
        raise Ended("it sent something unexpected")

    def _begin_write(self, paths: list[str], removed: list[str]) -> tuple[str, str] | None:
        began = time.monotonic()
        try:
            self.write.enter_context(self.caller.writing(paths, removed))
        except LspError as error:
            return error.code, str(error)
        finally:
            self.asking_seconds += time.monotonic() - began
        self.has_written = True
        return None


def _parsed(line: bytes) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


class Workers:
    def __init__(self) -> None:
        self._workers: dict[tuple[str, ...], _Worker] = {}
        self._changed = threading.Condition()
        self._reaper = Reaper(self._changed, self._workers, self._retire)

    def ask(
        self,
        entry: Sequence[str],
        arguments: Mapping[str, object],
        caller: Caller,
        redact: Redact,
        shown: Sequence[str] = (),
    ) -> str:
        """The tool's result. `entry` starts a `dsh-sandbox exec` in the conversation's sandbox."""
        deadline = Deadline.after(caller.settings.timeout, caller.interrupted)
        with self._lease(entry, caller, deadline) as worker:
            caller = replace(caller, journal_home=launch.journal_home(entry, caller.hermes_home))
            exchange = _Exchange(caller, redact, Deadline.after(deadline.seconds, caller.interrupted))
            if (wanted := launch.plan(entry, caller, shown)) != worker.launch:
                worker.retire()
                worker.launch = wanted
            while True:
                was_running = bool(worker.visit)
                try:
                    outcome = _put(worker, wanted, arguments, exchange)
                    break
                except Ended as cause:
                    # It may have ended long ago, with a sandbox that has been replaced since.
                    if exchange.has_written or not was_running:
                        raise _unavailable(str(cause), has_written=exchange.has_written) from None
        if isinstance(outcome, LspError):
            raise outcome
        return outcome

    def close(self) -> None:
        with self._changed:
            for key in [key for key, each in self._workers.items() if not each.taken]:
                self._workers.pop(key).retire()
            self._changed.notify_all()

    @contextmanager
    def _lease(self, entry: Sequence[str], caller: Caller, deadline: Deadline) -> Iterator[_Worker]:
        key, new = (caller.hermes_home, *entry), _Worker(entry)
        with self._changed:
            if not deadline.wait(self._changed, lambda: not self._workers.setdefault(key, new).taken):
                raise deadline.timeout("Another query of this conversation did not end")
            worker = self._workers[key]
            worker.taken = True
        try:
            yield worker
        finally:
            with self._changed:
                worker.taken, worker.expires = False, time.monotonic() + caller.settings.idle_seconds
                self._reaper.wake()

    def _retire(self, key: tuple[str, ...]) -> None:
        threading.Thread(target=self._workers.pop(key).retire, daemon=True).start()


def _put(
    worker: _Worker, wanted: Launch, arguments: Mapping[str, object], exchange: _Exchange
) -> str | LspError:
    caller = exchange.caller
    try:
        with closing(Visit([*worker.entry, *_PRESENCE], caller.env)) as presence:
            variables = presence.receive(b"\0\0", exchange.waiting)
            worker.visit = worker.visit or Visit(wanted.words, caller.env)
            request = {
                "arguments": arguments,
                "settings": asdict(replace(caller.settings, problems=())),
                "cwd": caller.cwd,
                "hermes_home": caller.hermes_home,
                "journal_home": caller.journal_home,
                "env": _environment(variables, caller),
            }
            return exchange.run(worker.visit, request)
    except BaseException:
        worker.close()
        raise


def _environment(listing: bytes, caller: Caller) -> dict[str, str]:
    """The agent's shell's variables, with the folders in which Hermes keeps programs."""
    entries = (each.partition("=") for each in os.fsdecode(listing).split("\0"))
    variables = {name: value for name, _, value in entries}
    folders = [
        each for source in (variables, caller.env) for each in source.get("PATH", "").split(os.pathsep)
    ]
    return variables | {"PATH": os.pathsep.join(dict.fromkeys(filter(None, folders)))}


def _unavailable(cause: str, *, has_written: bool) -> LspError:
    cause = cause.removeprefix("dsh-sandbox: ").rstrip(".")
    if has_written:
        message = f"The edit was cut short: {cause}. The next query finishes it or takes it back."
        return LspError("LSP_ERROR", message)
    return LspError(
        "LSP_UNAVAILABLE",
        f"Language servers run only in the sandbox, and could not run there: {cause}. "
        "Try again, or use a text search.",
    )


WORKERS = Workers()
"""They need no ending at exit, since the sandboxes end with this process."""
