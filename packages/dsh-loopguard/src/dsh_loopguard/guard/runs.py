"""Read past runs from Hermes' own store or from a JSONL file."""

import gzip
import io
import json
import re
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import LoopguardError
from ..host.results import as_hooks_saw_it, called_tool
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


_SHELL_TOOLS = ("bash", "execute_bash")
_RUN_FORM = 'Each line must be like {"id": "a", "steps": [{"tool": "t", "args": {}, "result": "text"}]}.'
_REMINDERS = re.compile(rf'\A{re.escape(MARK)} .*\n\n|\n\n{re.escape(MARK)} .*|, "{KEY}": "(?:[^"\\]|\\.)*"')


def runs_in_file(path: Path) -> Iterator[Run]:
    """One run on each line. The file may be gzipped."""
    try:
        with path.open("rb") as raw:
            data = io.BufferedReader(gzip.GzipFile(fileobj=raw)) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            encoding = "utf-16" if data.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
            with io.TextIOWrapper(data, encoding, errors="surrogateescape") as lines:
                for number, line in enumerate(lines, start=1):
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
        steps = [
            _parse_step(step, turn=sum(start <= index for start in starts))
            for index, step in enumerate(record["steps"])
        ]
    except (ValueError, RecursionError) as problem:
        cause = f"not JSON ({problem.msg})" if isinstance(problem, json.JSONDecodeError) else problem
        raise LoopguardError("LOOPGUARD_BAD_FILE", f"{path}, line {number}: {cause}. {_RUN_FORM}") from None
    labels = (str(record.get(key) or "") for key in ("outcome", "source", "task"))
    return Run(str(record.get("id", f"line {number}")), steps, *labels)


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
    return Step(tool, _arguments(step.get("args")), result, turn)


def _arguments(value: object) -> Mapping[str, object]:
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        parsed = value
    return parsed if isinstance(parsed, dict) else {"args": parsed}


def runs_in_store(database: Path, session: str, last: int) -> Iterator[Run]:
    """The latest conversations with tool calls whose id starts with `session`, newest first."""
    if not database.is_file():
        raise LoopguardError(
            "LOOPGUARD_BAD_FILE", f"{database} does not exist. Set HERMES_HOME, or name a JSONL file of runs."
        )
    try:
        with closing(sqlite3.connect(f"{database.resolve().as_uri()}?mode=ro", uri=True)) as store:
            conversations = store.execute(
                "SELECT session_id FROM messages WHERE role = 'tool' AND instr(session_id, ?) = 1 "
                "GROUP BY session_id ORDER BY max(id) DESC LIMIT ?",
                (session, last),
            ).fetchall()
            for (conversation,) in conversations:
                yield Run(conversation, list(_stored_steps(store, conversation)))
    except (sqlite3.Error, ValueError) as error:
        raise LoopguardError(
            "LOOPGUARD_BAD_FILE", f"Cannot read Hermes' store {database}: {error}."
        ) from None


def _stored_steps(store: sqlite3.Connection, conversation: str) -> Iterator[Step]:
    rows = store.execute(
        "SELECT id, role, content, tool_call_id, tool_calls FROM messages WHERE session_id = ? ORDER BY id",
        (conversation,),
    )
    turn, batch = 0, ""
    asked: dict[str, Any] = {}
    replayed: set[tuple[str, str]] = set()
    for row, role, content, call_id, tool_calls in rows:
        if role == "user":
            turn += 1
        elif tool_calls:
            batch, asked = str(row), {call.get("id"): call.get("function") for call in json.loads(tool_calls)}
        elif role == "tool" and (function := asked.get(call_id)):
            # Compression stores the messages that it keeps a second time. Short ids may be reused.
            identity = (call_id, str(function))
            if identity not in replayed or len(call_id) < 16:
                replayed.add(identity)
                result = _REMINDERS.sub("", as_hooks_saw_it(str(content or "")))
                tool, args = called_tool(str(function.get("name")), _arguments(function.get("arguments")))
                yield Step(tool, _arguments(args), result, turn, batch)
