"""Keep each project's private caches on disk, within a size limit and an expiry."""

import fcntl
import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import SandboxError
from ..settings import Settings
from .folders import disk_use, locked, remove
from .request import Machine

_FORMAT = 1
# Hermes leaves a folder of this name out of its backups.
_FOLDER = ".cache"
# Measuring takes at most one part in this many of the time that passes.
_MEASURING_SHARE = 50


class Entry(NamedTuple):
    project: str
    folder: str
    size: int
    """In bytes."""
    last_used: float


class CacheStore:
    def __init__(self, machine: Machine, settings: Settings) -> None:
        self._root = Path(machine.state_folder, _FOLDER)
        self._max_bytes, self._ttl_days = settings.max_cache_mb << 20, settings.cache_ttl_days

    def folder(self, project: str) -> str:
        """Where the project's caches are, or would be."""
        return str(self._home(project) / "caches")

    @contextmanager
    def using(self, project: str, *, create: bool) -> Iterator[None]:
        """Nothing removes the project's caches meanwhile."""
        home = self._home(project)
        if not create and not home.exists():
            yield
            return
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(home, fcntl.LOCK_SH):
            (home / "caches").mkdir(exist_ok=True)
            if not _project(home):
                (home / "project.json").write_text(json.dumps({"format": _FORMAT, "project": project}))
            os.utime(home / "project.json")
            yield

    def tidy(self, project: str) -> bool:
        """Remove what has expired, and the largest of a project's caches while they are over the limit.

        Returns whether this project lost any.
        """
        self._expire()
        home, start = self._home(project), time.time()
        if not self._is_due(home):
            return False
        with suppress(OSError), locked(home, fcntl.LOCK_EX | fcntl.LOCK_NB):
            sizes = sorted((disk_use(cache), cache) for cache in (home / "caches").iterdir())
            self.measure_after(project, (time.time() - start) * _MEASURING_SHARE)
            kept = list(sizes)
            while sum(size for size, _ in kept) > self._max_bytes:
                remove(kept.pop()[1])
            return kept != sizes
        return False

    def is_too_large(self, project: str) -> bool:
        """For caches in use, which `tidy` must leave alone. After a yes, the next `tidy` measures too."""
        home, start = self._home(project), time.time()
        if not self._is_due(home):
            return False
        if disk_use(home / "caches") > self._max_bytes:
            return True
        self.measure_after(project, (time.time() - start) * _MEASURING_SHARE)
        return False

    def measure_after(self, project: str, seconds: float) -> None:
        with suppress(OSError):
            (due := self._home(project) / "next-measurement").touch()
            os.utime(due, (time.time() + seconds,) * 2)

    def _is_due(self, home: Path) -> bool:
        with suppress(FileNotFoundError):
            if time.time() < (home / "next-measurement").stat().st_mtime:
                return False
        return bool(self._max_bytes)

    def entries(self) -> list[Entry]:
        self._expire()
        found = [
            Entry(project, str(home / "caches"), disk_use(home / "caches"), _last_used(home))
            for home in self._root.glob("*")
            if (project := _project(home))
        ]
        return sorted(found, key=lambda entry: entry.project)

    def clear(self, project: str) -> None:
        try:
            _empty(self._home(project))
        except BlockingIOError:
            message = f"A command is using the caches of {project}. Try again when it has ended."
            raise SandboxError("SANDBOX_BUSY", message) from None

    def _home(self, project: str) -> Path:
        return self._root / hashlib.sha256(os.fsencode(project)).hexdigest()[:16]

    def _expire(self) -> None:
        oldest = time.time() - self._ttl_days * 24 * 3600
        for home in self._root.glob("*"):
            with suppress(OSError):
                if _last_used(home) < oldest:
                    _empty(home)


def _empty(home: Path) -> None:
    """The folder itself stays, since another process may be waiting for its lock."""
    with locked(home, fcntl.LOCK_EX | fcntl.LOCK_NB):
        remove(home / "caches")
        for name in ("next-measurement", "project.json"):
            (home / name).unlink(missing_ok=True)


def _last_used(home: Path) -> float:
    return (home / "project.json").stat().st_mtime


def _project(home: Path) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads((home / "project.json").read_text())["project"])
    return None
