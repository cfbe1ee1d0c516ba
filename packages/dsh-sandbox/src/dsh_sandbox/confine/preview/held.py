"""The preview that holds all that one conversation does to one project."""

import os
import threading
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import NamedTuple

from ...errors import SandboxError
from ..policy import Overlay
from . import changes, log, review
from .apply import transfer
from .store import Preview, Store
from .watch import Watch


class Count(NamedTuple):
    id: str
    workspace: str
    files: int
    commits: int
    folded: int
    """The ignored trees, whose files are not counted."""

    def __str__(self) -> str:
        numbers = {"file": self.files, "commit": self.commits, "ignored folder": self.folded}
        *first, last = [f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in numbers.items() if n] or [
            "a branch change"
        ]
        return f"{', '.join(first)} and {last}" if first else last


class Hold:
    """It has the preview's lock until it is closed."""

    def __init__(self, preview: Preview, watch: Watch, lock: ExitStack) -> None:
        self.id = preview.id
        self._preview, self._cleanup, self._watch = preview, lock, watch
        self._mutex = threading.Lock()
        self._jobs_go_on = self._is_running = False

    @classmethod
    def open(cls, store: Store, conversation: str, workspace: str) -> "Hold":
        """Before the overlay is mounted."""
        preview_id = store.find_or_create_held(conversation, workspace)
        with ExitStack() as lock:
            preview = lock.enter_context(store.open(preview_id))
            os.utime(preview.folder)
            transfer.settle(preview)
            _expire_empty(store)
            (watch := Watch(preview)).before_mounting()
            return cls(preview, watch, lock.pop_all())

    @property
    def overlay(self) -> Overlay:
        with self._mutex:
            return self._watch.overlay

    def before_commands(self) -> None:
        """Remount the overlay after this, and read `overlay` again."""
        with self._mutex:
            self._watch.before_commands(jobs_go_on=self._jobs_go_on or self._is_running)
            self._is_running = True

    def note_open(self, files: Iterable[tuple[str, os.stat_result]]) -> None:
        """What jobs kept open across the remount, by absolute path."""
        with self._mutex:
            self._watch.note_open(files)

    def after_commands(self, jobs_go_on: bool) -> None:
        with self._mutex:
            self._jobs_go_on, self._is_running = jobs_go_on, False
            self._watch.after_commands()

    def log_start(self, command: str) -> None:
        with self._mutex:
            log.begin(self._preview, command)

    def log(
        self, command: str, exit_code: int | None, contacted: Iterable[str] = (), refused: Iterable[str] = ()
    ) -> None:
        with self._mutex:
            log.add(self._preview, command, exit_code, contacted, refused)

    def close(self) -> None:
        """After its sandbox has ended."""
        with self._mutex, self._cleanup, suppress(OSError):
            self._watch.after_commands()
            os.utime(self._preview.folder)


def count(store: Store, conversation: str) -> list[Count]:
    """One for each project in which the conversation holds something. It needs no lock."""
    found = []
    for preview_id, record in store.records().items():
        if (
            record.held
            and record.owner == conversation
            and (seen := review.of(store.look(preview_id), quick=True))
        ):
            files = sum(map(len, changes.summarise(seen.shown, seen.changes).values()))
            found.append(Count(preview_id, record.workspace, files, seen.commits, len(seen.folded)))
    return found


def _expire_empty(store: Store) -> None:
    for preview_id, record in store.records().items():
        with suppress(OSError, SandboxError):
            if record.held and not record.applying and store.is_stale(preview_id):
                with store.open(preview_id) as preview:
                    if review.of(preview, quick=True):
                        os.utime(preview.folder)  # So that it is not read again each time.
                    else:
                        preview.remove()
