"""Versioned state files, written so that a crash or a second process never leaves half of one."""

import fcntl
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from ._common.validation import check_value
from .errors import LoopguardError

VERSION = 1
T = TypeVar("T")


class NewerVersionError(Exception):
    """A later release wrote this, so it must be neither used nor written over."""


def parse_state(data: bytes, kind: type[T]) -> T:
    """One JSON record, as the dataclass `kind`. Raises ValueError if it is damaged."""
    record = json.loads(data)
    if not isinstance(record, dict):
        raise ValueError("it must be a JSON object")
    if check_value(int, record.pop("version", VERSION), "version") > VERSION:
        raise NewerVersionError
    state: T = check_value(kind, record, "")
    return state


def read_state(path: Path, kind: type[T], fix: str, code: str = "LOOPGUARD_BAD_STATE") -> T | None:
    """None if there is no such file. `fix` says what to do about a damaged one, which is left as it is."""
    try:
        return parse_state(path.read_bytes(), kind)
    except FileNotFoundError:
        return None
    except NewerVersionError:
        raise LoopguardError(
            code, f"{path} was written by a newer dsh-loopguard. Upgrade this one."
        ) from None
    except OSError as error:
        raise LoopguardError(code, f"Cannot read {path}: {error.strerror}. {fix}") from None
    except (ValueError, RecursionError) as error:
        raise LoopguardError(code, f"{path} is damaged ({str(error).strip('.')}). {fix}") from None


def write_state(path: Path, fields: Mapping[str, object]) -> None:
    write_atomically(path, json.dumps({"version": VERSION, **fields}, ensure_ascii=False, indent=1) + "\n")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace the file in one step, creating its folder. Only its owner can read it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".tmp")
    try:
        # Text from a command line or a model may hold lone surrogates, which UTF-8 cannot carry.
        with open(descriptor, "wb") as file:
            file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold the lock for `path` against other threads and processes. It is not re-entrant.

    The lock is on a file beside `path`, since `path` itself gets replaced. The kernel releases it
    when its holder dies. With `wait=False`, a lock that is taken raises BlockingIOError.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path.with_name(f".{path.name}.lock"), "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
