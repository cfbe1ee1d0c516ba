"""The files under $HERMES_HOME/state/skill-envs. A file that can't be read is never written over.

Each conversation has a file of its own, so damage to one file leaves it known which conversations
have an environment and which have none.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

from ..errors import LoopguardError
from ..storage import locked, read_state, write_state
from .environments import Choice, Environment, Record

KEPT_CHOICES = 100
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class _EnvironmentsFile:
    environments: tuple[Environment, ...]


@dataclass(frozen=True, slots=True)
class _ConversationFile:
    session: str
    choices: tuple[Choice, ...]
    invoked: frozenset[str]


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
        stored = _read(self.environments_file, _EnvironmentsFile)
        return stored.environments if stored else ()

    def save_environments(self, environments: Sequence[Environment]) -> None:
        write_state(self.environments_file, {"environments": [asdict(each) for each in environments]})

    def record(self, session_id: str) -> Record:
        stored = _read(self._record_file(session_id), _ConversationFile)
        return Record(stored.choices, stored.invoked) if stored else Record()

    def save_record(self, session_id: str, record: Record) -> None:
        choices = [asdict(choice) for choice in record.choices[-KEPT_CHOICES:]]
        write_state(
            self._record_file(session_id),
            {"session": session_id, "choices": choices, "invoked": sorted(record.invoked)},
        )

    def forget_if_older(self, session_id: str, moment: float) -> None:
        path = self._record_file(session_id)
        if path.exists() and path.stat().st_mtime < moment:
            path.unlink()

    def all_records(self) -> tuple[dict[str, Record], list[LoopguardError]]:
        """Every conversation's record, and what is wrong with those that can't be read."""
        records, damage = {}, []
        for path in sorted(self.folder.glob("conversations/*.json")):
            try:
                if stored := _read(path, _ConversationFile):
                    records[stored.session] = Record(stored.choices, stored.invoked)
            except LoopguardError as error:
                damage.append(error)
        return records, damage

    def _record_file(self, session_id: str) -> Path:
        # A client of the API server can choose its session id, so it is no safe file name.
        digest = hashlib.sha256(session_id.encode(errors="replace")).hexdigest()[:32]
        return self.folder / "conversations" / f"{digest}.json"


def _read(path: Path, kind: type[T]) -> T | None:
    return read_state(path, kind, "Repair it or move it away; it was left unchanged.", "HEV_STORE")
