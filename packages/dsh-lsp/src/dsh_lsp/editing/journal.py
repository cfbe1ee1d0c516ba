"""Record each write before it begins, so that it is all or none even across a kill, and can be undone.

A record is one JSON file in Hermes' home. It lies in `pending` while its write runs, and then in `done`.
"""

import base64
import contextlib
import fcntl
import hashlib
import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._common.profile import homes
from ..deadline import Deadline
from ..errors import LspError
from ..project.paths import is_inside
from . import commit
from .steps import Folder, Move, Step, Write, paths_of

VERSION = 1
KEPT_PER_PROJECT = 20
KEPT_DAYS = 30
_POLL_SECONDS = 0.02


@dataclass(frozen=True, slots=True)
class Record:
    project: str
    """The checkout, which is also what is locked."""
    root: str
    title: str
    """Completes "the …", as in "the rename of a to b"."""
    steps: Sequence[Step]
    digests: Mapping[str, str] = field(default_factory=dict)
    """What each file that was only moved holds, by its new path."""
    undoes: str = ""
    """The name of the record that this one takes back."""
    name: str = field(default_factory=lambda: f"{time.time_ns():020}-{os.getpid()}")

    @property
    def staging(self) -> str:
        folders = [os.path.dirname(path) for step in self.steps for path in paths_of(step)]
        return f"{os.path.commonpath(folders)}/.dsh-lsp-{self.name}"


@contextlib.contextmanager
def locked(project: str, deadline: Deadline) -> Iterator[None]:
    """The lock is on the folder itself, so it leaves no file, and it ends with the process."""
    descriptor = os.open(project, os.O_RDONLY | os.O_DIRECTORY)
    try:
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if deadline.passed():
                raise deadline.timeout(f"Another edit of {project} did not end")
            time.sleep(_POLL_SECONDS)
        yield
    finally:
        os.close(descriptor)


class Journal:
    """`write` and `repair` are called with the project locked."""

    def __init__(self, hermes_home: str) -> None:
        # Profiles share it, since they share projects.
        folder = homes({"HERMES_HOME": hermes_home, "HERMES_SESSION_ID": "any"})[1] / "dsh-lsp" / "journal"
        self._pending, self._done = folder / "pending", folder / "done"

    def state(self) -> list[Path]:
        """It differs once any write has begun or been undone."""
        return _files(self._pending) + _files(self._done)

    def interrupted(self, path: str) -> list[str]:
        """The projects around or below a path in which a write has begun and not ended."""
        return list(dict.fromkeys(project for _, project in _near(self._pending, path)))

    def last(self, path: str) -> Record | None:
        """The latest write that stands in a project around or below a path."""
        return next((_load(file) for file, _ in _near(self._done, path)), None)

    def write(self, record: Record) -> None:
        if not record.steps:
            return
        pending = self._pending / _file_name(record)
        try:
            _save(pending, record)
            self._done.mkdir(0o700, exist_ok=True)
        except OSError as error:
            message = f"The journal cannot be written: {error}. No file was changed."
            raise LspError("LSP_ERROR", message) from None
        try:
            commit.perform(record.steps, record.staging)
            # From here on the write stands, and a repair only tidies up.
            pending = pending.rename(pending.with_suffix(".written"))
        except BaseException as error:
            outcome = self._take_back(pending, record)
            if not isinstance(error, OSError | ValueError):
                raise
            raise LspError(
                "LSP_ERROR", f"The edit failed: {error}. {outcome or 'No file was changed.'}"
            ) from None
        self._finish(pending, record)

    def repair(self, project: str) -> list[str]:
        """Finish or take back each interrupted write, and say which."""
        notes = []
        for file in [file for file, each in _near(self._pending, project) if each == project]:
            record = _load(file)
            # The user may have finished it by hand, and that must not be taken back.
            if file.suffix == ".written" or commit.is_complete(record.steps, record.staging):
                self._finish(file, record)
                notes.append(f"The {record.title} was interrupted, and has been finished.")
            else:
                outcome = self._take_back(file, record)
                notes.append(
                    f"The {record.title} was interrupted, and has been taken back. {outcome}".strip()
                )
        return notes

    def _take_back(self, file: Path, record: Record) -> str:
        try:
            is_there = os.path.isdir(os.path.dirname(record.staging))
            saved = commit.take_back(record.steps, record.staging) if is_there else []
        except OSError as error:
            raise LspError(
                "LSP_ERROR",
                f"The {record.title} stopped half way, and cannot be taken back: {error}. Put that right and "
                f"ask again. To keep the files as they are instead, delete {file}.",
            ) from None
        commit.clear(record.staging)
        file.unlink()
        return f"Saved meanwhile, so left with any part of the edit: {', '.join(saved)}." if saved else ""

    def _finish(self, file: Path, record: Record) -> None:
        commit.clear(record.staging)
        if record.undoes:
            (self._done / _file_name(record, record.undoes)).unlink(missing_ok=True)
            file.unlink()
            return
        file.rename(self._done / _file_name(record))
        oldest = f"{time.time_ns() - KEPT_DAYS * 86_400 * 10**9:020}"
        files = _files(self._done)
        own = [each for each in files if each.stem.endswith(_key(record.project))]
        for each in {*own[KEPT_PER_PROJECT:], *(each for each in files if each.name < oldest)}:
            each.unlink(missing_ok=True)


def _key(project: str) -> str:
    return hashlib.sha256(os.fsencode(project)).hexdigest()[:16]


def _file_name(record: Record, name: str = "") -> str:
    return f"{name or record.name}-{_key(record.project)}.jsonl"


def _files(folder: Path) -> list[Path]:
    """The latest first."""
    try:
        return [folder / name for name in sorted(os.listdir(folder), reverse=True) if name[0] != "."]
    except (FileNotFoundError, NotADirectoryError):
        return []


def _near(folder: Path, path: str) -> Iterator[tuple[Path, str]]:
    for file in _files(folder):
        # Another process may finish it, or drop it, at any moment.
        with contextlib.suppress(FileNotFoundError), _reading(file), file.open("rb") as lines:
            project = json.loads(lines.readline())["project"]
            if is_inside(path, project) or is_inside(project, path):
                yield file, project


@contextlib.contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError) as error:
        message = (
            f"The journal's record {file} cannot be read ({error}). Upgrade dsh-lsp, or delete the file."
        )
        raise LspError("LSP_ERROR", message) from None


def _save(file: Path, record: Record) -> None:
    def encoded(value: object) -> object:
        return base64.b64encode(value).decode() if isinstance(value, bytes) else value

    head = {"version": VERSION} | {
        key: getattr(record, key) for key in ("project", "root", "title", "undoes", "name")
    }
    steps = [[type(step).__name__.lower(), *map(encoded, step)] for step in record.steps]
    # It holds the project's source, so only its owner may read it.
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    partial = file.with_name(f".{_key(record.project)}")
    with partial.open("w") as out:
        out.write(f"{json.dumps(head)}\n{json.dumps({'steps': steps, 'digests': record.digests})}\n")
        out.flush()
        os.fsync(out.fileno())
    partial.rename(file)


def _load(file: Path) -> Record:
    def step(kind: str, path: str, *rest: Any) -> Step:
        if kind == "write":
            before, after = (None if each is None else base64.b64decode(each) for each in rest[:2])
            return Write(path, before, after, rest[2])
        return Move(path, *rest) if kind == "move" else Folder(path, *rest)

    with _reading(file):
        head, body = map(json.loads, file.read_bytes().splitlines())
        if (version := head.pop("version")) != VERSION:
            raise ValueError(f"its version is {version}, not {VERSION}")
        return Record(**head, steps=[step(*each) for each in body["steps"]], digests=body["digests"])
