"""After a command: keep each change to a protected file that may stay, and put the others back."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..folders import remove
from ..policy.git.repository import Repository, is_blob
from ..policy.model import Watched
from ..policy.paths import within
from ..policy.protected_files import served_folder
from ..policy.repositories import CONFIG_NAMES
from . import configs, files, history, review
from .files import OTHER, Version
from .records import Journal, Notes, Records

_KEEP_REFUSED_SECONDS = 30 * 24 * 3600
_EMPTY = Version(0o100644)


@dataclass(slots=True)
class Report:
    """Its paths are absolute."""

    put_back: list[str] = field(default_factory=list)
    saved_in: str = ""
    """The folder with what those files held."""
    not_put_back: list[str] = field(default_factory=list)
    refused_settings: list[str] = field(default_factory=list)
    to_review: list[str] = field(default_factory=list)
    """New or changed files that the host may execute or obey."""


class Settlement:
    def __init__(self, records: Records, journal: Journal, notes: Notes, report: Report) -> None:
        self._records, self._journal, self._notes = records, journal, notes
        self.report = report
        self.settled = {each.path for each in journal.copies}
        """The paths that need no review."""

    def git_folders(self, known: list[str]) -> None:
        """These come first, because git is asked about the rest."""
        for copy in self._journal.copies:
            shown, written = self._journal.shown[copy.path], files.read(copy.copy)
            try:
                if not written or not written.mode or written.git_mode == "120000":
                    self.report.refused_settings.append(configs.UNREADABLE)
                elif written.text != shown:
                    refused = configs.take_over(
                        copy.path, os.fsencode(shown), written.content, self._journal.roots
                    )
                    self.report.refused_settings += refused
            except OSError as error:
                self.report.refused_settings.append(f"all of {copy.path} ({error.strerror})")
        for watched in self._journal.watched:
            for path, old, new in () if watched.checkout else self._changes(watched):
                # A repository that a command made can be removed. So can a link that leads nowhere new.
                if new is None or (
                    old
                    and os.path.basename(path) not in CONFIG_NAMES
                    and review.is_stock(path, _may_lead_to(path, old) or known)
                ):
                    self.settled.add(path)
                elif (
                    path == watched.path
                    and os.path.basename(path) in CONFIG_NAMES
                    and new.git_mode == "100644"
                    and new.mode
                ):
                    self._filter_config(path, old.content if old else b"", new)
                else:
                    self._put_back(path, old, new)

    def checkouts(self) -> None:
        for watched in self._journal.watched:
            for path, old, new in self._changes(watched) if watched.checkout else ():
                assert watched.checkout
                if not self._may_stay(watched, watched.checkout, path, old, new):
                    self._undo(watched, watched.checkout, path, old, new)
                elif new is None:
                    self._notes.removed.append(path)
                elif new.digest not in self._notes.named:
                    self.settled.add(path)

    def _changes(self, watched: Watched) -> list[tuple[str, Version | None, Version | None]]:
        old = {path: each for path, each in self._journal.before.items() if within(path, watched.path)}
        new = files.read_all(watched.path)
        self.settled.update(path for path in old if old[path] == new.get(path))
        return [
            (path, old.get(path), new.get(path))
            for path in sorted({*old, *new})
            if (path in old and old[path].digest) != (path in new and new[path].digest)
        ]

    def _may_stay(
        self, watched: Watched, checkout: Repository, path: str, old: Version | None, new: Version | None
    ) -> bool:
        if new is None and not os.path.lexists(served_folder(watched.path)):
            return True
        if new is None and old and checkout.has_sparsely(path, old.content):
            return True
        with self._records.ledger(checkout) as ledger:
            if new is None:
                return path in watched.tracked and history.lacks_by_the_users_will(checkout, ledger, path)
            had = new != OTHER and new.digest in ledger.seen.get(checkout.relative(path), ())
            return had or history.has_users_version(checkout, ledger, path, new)

    def _filter_config(self, path: str, old: bytes, new: Version) -> None:
        merged, refused = configs.merge(old, old, new.content, path, self._journal.roots)
        if merged != new.content:
            files.write(path, Version(new.mode, os.fsdecode(merged)))
        self.report.refused_settings += refused
        self.settled.add(path)

    def _put_back(self, path: str, old: Version | None, new: Version | None) -> None:
        if new and new != OTHER:
            with suppress(OSError):  # A full disk must not keep the file from being put back.
                self._save(path, new)
        try:
            files.write(path, None if old == OTHER else old)
        except OSError:
            self.report.not_put_back.append(path)
        else:
            self.report.put_back.append(path)
            self.settled.add(path)

    def _save(self, path: str, version: Version) -> None:
        """The change may be the user's own, saved while the command ran."""
        if not self.report.saved_in:
            for old in self._records.refused.glob("*"):
                if old.stat().st_mtime < time.time() - _KEEP_REFUSED_SECONDS:
                    remove(old)
            name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
            self.report.saved_in = str(self._records.refused / name)
        saved = Path(f"{self.report.saved_in}{path}.txt")
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_bytes(version.content)

    def _undo(
        self, watched: Watched, checkout: Repository, path: str, old: Version | None, new: Version | None
    ) -> None:
        """Where git's index has the change, note that, so that no later commit reverts it by accident."""
        entry = checkout.tracked([path]).get(path)
        if entry and new and is_blob(new.content, entry.object_id):
            self._notes.held[path] = entry.object_id
            old = old or _EMPTY  # Git's version can be shown only in the place of a file.
        elif not entry and not new and path in watched.tracked:
            self._notes.held[path] = ""
        self._put_back(path, old, new)


def _may_lead_to(path: str, old: Version) -> list[str]:
    """A checkout's link keeps its git folder. Another one could hold what an earlier command planted."""
    folder, name = os.path.split(path)
    target = old.text.strip().removeprefix("gitdir: ")
    return [os.path.realpath(os.path.join(folder, target))] if name == ".git" else []
