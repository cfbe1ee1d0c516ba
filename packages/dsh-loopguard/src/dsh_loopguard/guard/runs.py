"""Read past runs from Hermes' own store or from a JSONL file."""

import gzip
import io
import json
import re
import zlib
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import LoopguardError
from ..host.database import StoredCall, stored_calls, tokens_used
from ..host.results import called_tool
from .placement import KEY, MARK


@dataclass(frozen=True, slots=True)
class Step:
    tool: str
    args: Mapping[str, object]
    result: str
    turn: int
    batch: str = ""


@dataclass(frozen=True, slots=True)
class Run:
    id: str
    steps: Sequence[Step]
    outcome: str = ""
    source: str = ""
    task: str = ""
    tokens: int | None = None


MAX_LINE_CHARS = 64 * 2**20
_SHELL_TOOLS = ("bash", "execute_bash")
_RUN_FORM = 'Each line must be like {"id": "a", "steps": [{"tool": "t", "args": {}, "result": "text"}]}.'
_REMINDERS = re.compile(rf'\A{re.escape(MARK)} .*\n\n|\n\n{re.escape(MARK)} .*|, "{KEY}": "(?:[^"\\]|\\.)*"')


def runs_in_file(path: Path) -> Iterator[Run]:
    """One run on each line. The file may be gzipped."""
    try:
        with path.open("rb") as raw:
            data = io.BufferedReader(gzip.GzipFile(fileobj=raw)) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            encoding = json.detect_encoding(data.peek(4)[:4])
            with io.TextIOWrapper(data, encoding, errors="surrogateescape") as lines:
                for number, line in enumerate(iter(partial(lines.readline, MAX_LINE_CHARS + 1), ""), start=1):
                    if len(line) > MAX_LINE_CHARS:
                        raise LoopguardError(
                            "LOOPGUARD_BAD_FILE",
                            f"{path}, line {number}: over {MAX_LINE_CHARS // 2**20} MiB. "
                            "Put each run on a line of its own, and shorten its results.",
                        )
                    if line.strip():
                        yield _parse_run(line, path, number)
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise LoopguardError("LOOPGUARD_BAD_FILE", f"Cannot read {path}: {cause}.") from None


def _parse_run(line: str, path: Path, number: int) -> Run:
    try:
        record = json.loads(line)
        if not isinstance(record, dict) or not isinstance(record.get("steps"), list):
            raise ValueError("no list of `steps`")
        starts = record.get("user_turns") or []
        if not isinstance(starts, list) or not all(isinstance(start, int) for start in starts):
            raise ValueError("`user_turns` is not a list of step numbers")
        starts = sorted(starts)
        steps = [
            _parse_step(step, turn=bisect_right(starts, index)) for index, step in enumerate(record["steps"])
        ]
    except (ValueError, RecursionError) as problem:
        cause = f"not JSON ({problem.msg})" if isinstance(problem, json.JSONDecodeError) else problem
        raise LoopguardError("LOOPGUARD_BAD_FILE", f"{path}, line {number}: {cause}. {_RUN_FORM}") from None
    outcome, source, task = (str(record.get(key) or "") for key in ("outcome", "source", "task"))
    return Run(str(record.get("id", f"line {number}")), steps, outcome, source, task)


def _parse_step(step: Any, turn: int) -> Step:
    """The step in the shape in which Hermes would have shown it to the guard."""
    if not isinstance(step, dict) or not isinstance(step.get("tool"), str) or "result" not in step:
        raise ValueError("a step lacks its `tool` or its `result`")
    tool, failed = step["tool"], step.get("error") not in (None, False, "", "false")
    result = step["result"] if isinstance(step["result"], str) else json.dumps(step["result"])
    if tool in _SHELL_TOOLS:
        tool, result = "terminal", json.dumps({"output": result, "exit_code": int(failed), "error": None})
    elif failed:
        result = json.dumps({"error": result})
    batch = step.get("batch")
    return Step(tool, _arguments(step.get("args")), result, turn, "" if batch is None else str(batch))


def _arguments(value: object) -> Mapping[str, object]:
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        parsed = value
    return parsed if isinstance(parsed, dict) else {"args": parsed}


def runs_in_store(prefix: str, last: int) -> Iterator[Run]:
    """Hermes' latest conversations, without the reminders that they got at the time."""
    for session_id, calls in stored_calls(prefix, last):
        yield Run(session_id, list(map(_stored_step, calls)), tokens=tokens_used(session_id))


def _stored_step(call: StoredCall) -> Step:
    tool, args = called_tool(call.tool, _arguments(call.arguments))
    return Step(tool, _arguments(args), _REMINDERS.sub("", call.result), call.turn, call.batch)
