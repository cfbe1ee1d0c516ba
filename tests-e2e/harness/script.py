"""What the scripted model does, step by step. No I/O."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from .transcript import Request


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = ""
    calls: tuple[tuple[str, dict[str, Any]], ...] = ()

    def __add__(self, other: "Reply") -> "Reply":
        """Both in one message: `call(…) + call(…)` is a parallel batch."""
        return Reply(self.text + other.text, self.calls + other.calls)

    def routed(self, request: Request) -> "Reply":
        """As a model would send it: a tool that this request lists as deferred goes through `tool_call`."""
        deferred = request.deferred
        calls = [
            ("tool_call", {"calls": [{"name": tool, "arguments": args}]})
            if tool in deferred
            else (tool, args)
            for tool, args in self.calls
        ]
        return Reply(self.text, tuple(calls))


Step = Reply | Callable[[Request], Reply]
Script = Iterable[Step]
"""Each step answers one request. When the steps run out, the model says "Done."."""


def call(tool: str, /, **args: Any) -> Reply:
    return Reply(calls=((tool, args),))


def say(text: str) -> Reply:
    return Reply(text)


class Scripts:
    """The scripts in play, each for the conversation whose user message holds its cue."""

    def __init__(self) -> None:
        self._by_cue: dict[str, Iterator[Step]] = {}
        self._lock = threading.Lock()
        self.side: Callable[[Request], Reply] = lambda request: say("ok")
        """Answers the requests that offer no tools: judges, classifiers and summaries."""

    def add(self, cue: str, script: Script) -> None:
        with self._lock:
            self._by_cue.pop(cue, None)
            self._by_cue[cue] = iter(script)

    def reply(self, request: Request) -> Reply:
        if not request.tools:
            return self.side(request)
        with self._lock:
            step = next(self._script_for(request), say("Done."))
        return (step if isinstance(step, Reply) else step(request)).routed(request)

    def _script_for(self, request: Request) -> Iterator[Step]:
        for text in reversed(request.texts("user")):
            for cue, script in reversed(self._by_cue.items()):
                if cue in text:
                    return script
        return iter(())
