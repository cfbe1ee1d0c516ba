"""Stand before and after the commands on a preview, so that they see the user's work and get a base."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

from ..policy import Overlay
from . import changes
from .git import repository
from .git.repository import HeldRepository
from .scan import Scanner, Uncoverer
from .store import Preview
from .tree import parent


class Watch:
    """It remembers what it has seen, so it should last as long as the preview's layer does."""

    def __init__(self, preview: Preview) -> None:
        self._preview = preview
        self._scanner, self._uncoverer = Scanner(preview), Uncoverer(preview)
        self._repositories: dict[str, HeldRepository] = {}
        self._overlay = Overlay(str(preview.layer))
        self._revision = -1
        self._stays_mounted = False

    @property
    def overlay(self) -> Overlay:
        if self._revision != self._preview.base.revision:
            self._revision = self._preview.base.revision
            if (replaced := changes.replaced(self._preview)) != self._overlay.replaced:
                self._overlay = Overlay(self._overlay.folder, replaced)
        return self._overlay

    def before_mounting(self) -> None:
        """For an overlay that stays mounted. From then on, no folder of its layer is made or removed."""
        self.before_commands()
        with suppress(OSError):
            for each in self._held_repositories():
                each.make_folders()
        self._stays_mounted = True
        self._repositories.clear()
        self.after_commands()

    def before_commands(self, *, jobs_go_on: bool = False) -> None:
        """The overlay must be mounted, or remounted, after this."""
        base, began = self._preview.base, time.time_ns()
        self._scanner.catch_up()
        with suppress(
            OSError
        ):  # On a full disk, a command must still run: it may be the one that makes room.
            if not jobs_go_on and (opened := self._uncoverer.open_folders()):
                self._scanner.revisit(map(parent, opened))
                self._scanner.catch_up()
            self._uncoverer.drop_copies(jobs_go_on=jobs_go_on)
            for each in self._held_repositories():
                each.refresh(self._uncoverer.clashes, jobs_go_on=jobs_go_on)
        self._scanner.note_listings()
        base.update(since=began)
        with suppress(OSError):
            base.flush()

    def note_open(self, files: Iterable[tuple[str, os.stat_result]]) -> None:
        root = self._preview.record.workspace
        self._scanner.note_open((os.path.relpath(path, root), seen) for path, seen in files)

    def after_commands(self) -> None:
        """What can't be saved now is saved later, or found again from the layer."""
        self._scanner.catch_up()
        with suppress(OSError):
            self._preview.base.flush()
            if self._repositories.keys() != self._preview.base.repositories:
                for each in self._held_repositories():
                    each.take_first_snapshot()

    def _held_repositories(self) -> list[HeldRepository]:
        found = repository.of(self._preview, mounted=self._stays_mounted)
        self._repositories = {each.folder: self._repositories.get(each.folder, each) for each in found}
        return list(self._repositories.values())
