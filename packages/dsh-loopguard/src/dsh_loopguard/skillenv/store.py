"""The files under $HERMES_HOME/state/skill-envs. A file that can't be read is never written over.

Each conversation has a file of its own, so damage to one file leaves it known which conversations
have an environment and which have none.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from ..errors import LoopguardError
from ..storage import locked, write_atomically
from .environments import Choice, Environment, Record

VERSION = 1
KEPT_CHOICES = 100
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Store:
    folder: Path

    @property
    def environments_file(self) -> Path:
        return self.folder / "environments.json"

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Hold this from reading what will be changed until it is saved."""
        try:
            with locked(self.environments_file):
                yield
        except OSError as failure:
            raise LoopguardError(
                "HEV_STORE",
                f"Can't write in {self.folder}: {failure.strerror}. Check its permissions and disk.",
            ) from failure

    def environments(self) -> tuple[Environment, ...]:
        return _read(self.environments_file, _environments) or ()

    def save_environments(self, environments: Sequence[Environment]) -> None:
        _write(self.environments_file, environments=[asdict(each) for each in environments])

    def record(self, session_id: str) -> Record:
        stored = _read(self._record_file(session_id), _conversation)
        return stored[1] if stored else Record()

    def save_record(self, session_id: str, record: Record) -> None:
        choices = [asdict(choice) for choice in record.choices[-KEPT_CHOICES:]]
        _write(
            self._record_file(session_id), session=session_id, choices=choices, invoked=sorted(record.invoked)
        )

    def forget_if_older(self, session_id: str, moment: float) -> None:
        path = self._record_file(session_id)
        if path.exists() and path.stat().st_mtime < moment:
            path.unlink()

    def survey(self) -> tuple[dict[str, Record], list[LoopguardError]]:
        """Every conversation's record, and what is wrong with those that can't be read."""
        records, damage = {}, []
        for path in sorted(self.folder.glob("conversations/*.json")):
            try:
                if stored := _read(path, _conversation):
                    records[stored[0]] = stored[1]
            except LoopguardError as error:
                damage.append(error)
        return records, damage

    def _record_file(self, session_id: str) -> Path:
        # A client of the API server can choose its session id, so it is no safe file name.
        digest = hashlib.sha256(session_id.encode(errors="replace")).hexdigest()[:32]
        return self.folder / "conversations" / f"{digest}.json"


def _write(path: Path, **content: object) -> None:
    write_atomically(path, json.dumps({"version": VERSION, **content}, indent=2, ensure_ascii=False) + "\n")


def _read(path: Path, build: Callable[[Any], T]) -> T | None:
    try:
        content: T = _parsed(path.read_bytes(), build)
    except FileNotFoundError:
        return None
    except _NewerFormatError:
        raise LoopguardError(
            "HEV_STORE",
            f"{path} was written by a newer dsh-loopguard. Upgrade this one; the file is unchanged.",
        ) from None
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as failure:
        cause = f"it lacks {failure}" if isinstance(failure, KeyError) else str(failure)
        raise LoopguardError(
            "HEV_STORE", f"{path} is damaged ({cause}). Repair it or move it away; it was left unchanged."
        ) from failure
    return content


class _NewerFormatError(Exception):
    pass


@lru_cache(maxsize=32)
def _parsed(raw: bytes, build: Callable[[Any], Any]) -> Any:
    """Cached by content, so a change by another process counts at once, whatever its time stamp."""
    document = _typed(json.loads(raw), dict)
    if _typed(document["version"], int) > VERSION:
        raise _NewerFormatError
    return build(document)


def _environments(document: Any) -> tuple[Environment, ...]:
    return tuple(
        Environment(
            _typed(entry["id"], str),
            _typed(entry["name"], str),
            {name: _one_of(policy, "auto", "off") for name, policy in _typed(entry["skills"], dict).items()},
        )
        for entry in _typed(document["environments"], list)
    )


def _conversation(document: Any) -> tuple[str, Record]:
    choices = tuple(
        Choice(
            float(entry["at"]),
            None if entry["environment"] is None else _typed(entry["environment"], str),
            _one_of(entry["by"], "user", "agent"),
            _typed(entry["pending"], bool),
        )
        for entry in _typed(document["choices"], list)
    )
    invoked = frozenset(_typed(name, str) for name in _typed(document["invoked"], list))
    return _typed(document["session"], str), Record(choices, invoked)


def _typed(value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}, found {value!r:.40}")
    return value


def _one_of(value: Any, *allowed: str) -> Any:
    if value not in allowed:
        raise ValueError(f"expected {' or '.join(allowed)}, found {value!r:.40}")
    return value
