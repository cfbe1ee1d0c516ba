"""The end inside the sandbox. It answers one query at a time, and asks outside for the caller's rules.

Each message is a line of JSON. A query comes in. `[name, *arguments]` goes out, and unless it ends the query,
`[value]` comes back. The names are those in `link.py`.
"""

import json
import os
import sys
import threading
import time
import traceback
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, BinaryIO

from .. import render
from ..actions.query import parse_query
from ..caller import Caller
from ..errors import LspError
from ..navigator import navigate
from ..settings import Settings

_POLL_SECONDS = 0.05


class _Outside:
    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._asking = threading.Lock()
        self._polled, self._stopped = 0.0, False
        self._read_refusal = lru_cache(maxsize=16_384)(lambda path: self._ask("read_refusal", path))

    def serve(self) -> None:
        while line := self._incoming.readline():
            try:
                self._send("result", self._answer(**json.loads(line)))
            except LspError as error:
                self._send("error", error.code, str(error), error.details)
            except Exception:  # noqa: BLE001 - it is logged outside, as a fault of ours
                self._send("fault", traceback.format_exc())

    def _answer(self, arguments: dict[str, object], settings: dict[str, Any], **places: Any) -> str:
        self._polled, self._stopped = time.monotonic(), False
        caller = Caller(
            settings=Settings(**settings),
            interrupted=self._interrupted,
            read_refusal=self._read_refusal,
            write_refusal=lambda path: self._ask("write_refusal", path),
            writing=self._writing,
            **places,
        )
        query = parse_query(arguments)
        answer = navigate(query, caller)
        # A trial page tells which texts need masking, so that one question serves them all.
        texts: list[str] = []
        render.fitted(answer, query, lambda text: texts.append(text) or text)  # type: ignore[func-returns-value]
        masked = dict(zip(texts, self._ask("redact", texts), strict=True))
        return render.fitted(
            answer, query, lambda text: masked[text] if text in masked else self._ask("redact", [text])[0]
        )

    def _interrupted(self) -> bool:
        if not self._stopped and time.monotonic() - self._polled > _POLL_SECONDS:
            self._stopped, self._polled = self._ask("interrupted"), time.monotonic()
        return self._stopped

    @contextmanager
    def _writing(self, paths: Collection[str], removed: Collection[str]) -> Iterator[None]:
        if refusal := self._ask("will_write", list(paths), list(removed)):
            raise LspError(*refusal)
        yield
        self._ask("wrote")

    def _ask(self, name: str, *arguments: object) -> Any:
        with self._asking:
            self._send(name, *arguments)
            return json.loads(self._incoming.readline())[0]

    def _send(self, *message: object) -> None:
        self._outgoing.write(json.dumps(message).encode() + b"\n")
        self._outgoing.flush()


def main() -> None:
    # No program that the core starts may inherit the link.
    with open(os.dup(0), "rb") as incoming, open(os.dup(1), "wb") as outgoing, open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
        os.dup2(sys.stderr.fileno(), 1)
        _Outside(incoming, outgoing).serve()
