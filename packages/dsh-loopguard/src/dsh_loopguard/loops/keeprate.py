"""Record how each loop ended, and tell which workflows are worth keeping."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from ..errors import LoopguardError
from ..storage import VERSION, NewerVersionError, locked, now, parse_state

DONE: Final = "done"
NO_CHANGE: Final = "done:no_change"
AT_CAP: Final = "stopped:max_attempts"
NO_PROGRESS: Final = "stopped:no_progress"
OUT_OF_TIME: Final = "stopped:max_time"
OUT_OF_TOKENS: Final = "stopped:max_tokens"
_LOW_RATE = 0.5
_RECENT_BYTES = 64_000


@dataclass(frozen=True, slots=True)
class Rate:
    loop: str
    runs: int
    """Those that had something to do."""
    kept: int
    no_change: int
    rate: float | None
    flagged: bool


@dataclass(frozen=True, slots=True)
class _Entry:
    loop: str
    kept: bool | None
    outcome: str = ""
    run: str = ""


def _log(home: Path) -> Path:
    return home / "state" / "keep-rate.jsonl"


def record(home: Path, loop: str, outcome: str, run: str = "") -> None:
    """A `run` that ends twice, as it can after a crash, is counted once, by its last ending."""
    kept = None if outcome == NO_CHANGE else outcome == DONE
    ending = {"outcome": outcome, "version": VERSION} | ({"run": run} if run else {})
    line = json.dumps({"ts": now(), "loop": loop, "kept": kept, **ending})
    with locked(_log(home)), _log(home).open("a+b") as log:
        log.seek(max(0, log.tell() - _RECENT_BYTES))
        recent = log.read()
        earlier = [each for each in recent.splitlines() if run and run.encode() in each]
        if earlier and earlier[-1].endswith(json.dumps(ending)[1:].encode()):
            return
        after_a_torn_line = recent[-1:] not in (b"", b"\n")
        log.write(b"\n" * after_a_torn_line + line.encode() + b"\n")
        log.flush()
        os.fsync(log.fileno())


def rates(home: Path) -> tuple[list[Rate], int]:
    """Each workflow's rate, and the number of lines that could not be read."""
    endings: dict[str | int, _Entry] = {}
    unreadable = 0
    lines = _log(home).read_bytes().splitlines() if _log(home).exists() else []
    for number, line in enumerate(filter(bytes.strip, lines)):
        try:
            entry = parse_state(line, _Entry)
            endings[entry.run or number] = entry
        except NewerVersionError:
            message = f"{_log(home)} has lines of a newer dsh-loopguard. Upgrade this one."
            raise LoopguardError("LOOPGUARD_BAD_STATE", message) from None
        except (ValueError, RecursionError):
            unreadable += 1
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for entry in endings.values():
        counts[entry.loop][
            "no_change" if entry.outcome == NO_CHANGE else "kept" if entry.kept else "lost"
        ] += 1
    return [_rate(loop, counts[loop]) for loop in sorted(counts)], unreadable


def _rate(loop: str, count: Counter[str]) -> Rate:
    runs = count["kept"] + count["lost"]
    rate = count["kept"] / runs if runs else None
    return Rate(loop, runs, count["kept"], count["no_change"], rate, rate is not None and rate < _LOW_RATE)


def render(found: Sequence[Rate]) -> Iterator[str]:
    if not found:
        yield "No loop has ended yet."
        return
    width = max(len("workflow"), *(len(rate.loop) for rate in found))
    yield f"{'workflow':<{width}}  rate  kept  runs  no change"
    for rate in found:
        share = "-" if rate.rate is None else f"{rate.kept * 100 // rate.runs}%"
        flag = "  under 50%: mend it or retire it" if rate.flagged else ""
        yield f"{rate.loop:<{width}}  {share:>4}  {rate.kept:>4}  {rate.runs:>4}  {rate.no_change:>9}{flag}"
