"""Keep a preview's base in step with its upper layer. A folder that has not changed costs one `stat`."""

import os
import stat
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ..policy.git import ask as git
from .base import UNKNOWN
from .git import parts
from .store import Preview
from .tree import ROOT, State, is_folder, lineage, parent

# Tools fill these with thousands of files, and nobody edits in them.
_GENERATED = ("/node_modules/", "/site-packages/", "/__pycache__/")


def is_generated(path: str) -> bool:
    return any(name in f"/{path}/" for name in _GENERATED)


class _Visit(NamedTuple):
    stamp: object
    merged: list[str]
    """The subfolders through which the host's files show."""
    new: list[str]
    """Those that the host did not have."""


class Scanner:
    def __init__(self, preview: Preview) -> None:
        self._preview, self._base = preview, preview.base
        self._host, self._upper = preview.host, preview.upper
        self._visits: dict[str, _Visit] = {}
        self._listings: dict[str, tuple[object, Collection[str]]] = {}
        self._stale: set[str] = set()

    def catch_up(self) -> None:
        """Give a base to each path that commands have touched. Nothing is written."""
        if ROOT not in self._base.states:
            self._base.update(states={ROOT: self._host_state(ROOT)})
        pending, visits = [ROOT], {}
        while pending:
            folder = pending.pop()
            stamp, visit = self._upper.stamp(folder), self._visits.get(folder)
            if not visit or visit.stamp != stamp:
                visit = self._visit(folder, stamp)
            for path in [each for each in visit.new if self._host.stamp(each) and self._merge(each)]:
                visit.new.remove(path)
                visit.merged.append(path)
            visits[folder] = visit
            pending += visit.merged
        self._visits = visits

    def note_listings(self) -> None:
        """Before a command. They will tell a file that it adds from one that the user takes away."""
        listings = {}
        for folder in self._visits:
            if not is_generated(folder):
                stamp, known = self._host.stamp(folder), self._listings.get(folder)
                fresh = known and known[0] == stamp
                listings[folder] = known if known and fresh else (stamp, set(self._host.entries(folder)))
        self._listings = listings

    def note_open(self, files: Iterable[tuple[str, os.stat_result]]) -> None:
        """Before a command. While a job has a path open, all commands see it as it was before a save."""
        self._stale = {path for path, seen in files if path != ROOT and self._is_stale(path, seen)}

    def _is_stale(self, path: str, seen: os.stat_result) -> bool:
        if stat.S_ISDIR(seen.st_mode):
            return not seen.st_nlink
        if self._upper.status(path):
            return False
        now = self._host.status(path)
        return not (now and seen.st_nlink) or (now.st_mtime_ns, now.st_size) != (
            seen.st_mtime_ns,
            seen.st_size,
        )

    def revisit(self, folders: Iterable[str]) -> None:
        self._visits |= {folder: _Visit(None, [], []) for folder in folders}

    def _visit(self, folder: str, stamp: object) -> _Visit:
        base, visit = self._base, _Visit(stamp, [], [])
        if folder not in base.repositories and parts.is_git_folder(self._host, folder):
            base.update(repositories=[folder])
        entries = {
            path: status
            for path, status in self._upper.entries(folder).items()
            if not parts.is_gits_own(path, base.repositories)
        }
        states = {path: self._host_state(path) for path in entries if path not in base.states}
        absent = [path for path, state in states.items() if state is None]
        states |= dict.fromkeys(self._taken_away(folder, absent), UNKNOWN)
        base.update(forget=base.children[folder] - entries.keys(), states=states)
        for path, status in entries.items():
            before, is_still_folder = base.states[path], stat.S_ISDIR(status.st_mode)
            if path in base.wiped:
                continue
            if before is None:
                visit.new.extend([path] * is_still_folder)
            elif is_still_folder and not self._upper.is_opaque(path):
                visit.merged.append(path)
            elif is_folder(before):
                inside = (each for each, _ in self._host.below(path) if each not in base.states)
                base.update(states={each: self._host_state(each) for each in inside}, wiped=[path])
        return visit

    def _merge(self, folder: str) -> bool:
        """The user has made a folder that the preview has made too. From now on, both show in it."""
        state = self._host.state(folder)
        if not is_folder(state) or self._upper.is_opaque(folder):
            return False
        self._base.update(states={folder: state, **dict.fromkeys(self._upper.entries(folder))})
        return True

    def _host_state(self, path: str) -> State | None:
        # In this order, so that a save between the two is noticed.
        state, status = self._host.state(path), self._host.status(path)
        changed = state is not None and (status is None or status.st_ctime_ns > self._base.since)
        changed = changed or not self._stale.isdisjoint(lineage(path) if state else [path])
        return UNKNOWN if changed and state != self._upper.state(path) else state

    def _taken_away(self, folder: str, absent: list[str]) -> list[str]:
        """Of the paths that the host lacks, those that it may have had when the command began."""
        status = self._host.status(folder) if absent else None
        if not absent or (status and status.st_ctime_ns <= self._base.since):
            return []
        if folder in self._listings:
            return [path for path in absent if path in self._listings[folder][1]]
        copied = [path for path in absent if self._upper.was_copied_up(path)]
        if is_generated(folder) or parts.git_folder_of(f"{folder}/"):
            return copied
        # What `sed -i` writes bears no mark of the file that it replaces. So unless a plain save is all
        # that happened in the folder, each file is in doubt.
        since = self._base.since
        touched = [each for each in self._host.entries(folder).values() if each.st_ctime_ns > since]
        if not touched or any(each.st_mtime_ns <= since for each in touched):
            return [path for path in absent if not is_folder(self._upper.state(path)) or path in copied]
        listing = git.ask("ls-tree", "-z", "--name-only", "HEAD", cwd=f"{self._host.root}/{folder}") or b""
        committed = set(os.fsdecode(listing).split("\0"))
        return [path for path in absent if path in copied or os.path.basename(path) in committed]


class Uncoverer:
    """Takes out of the upper layer what hides the user's saves without being a change."""

    def __init__(self, preview: Preview) -> None:
        self._base, self._host, self._upper = preview.base, preview.host, preview.upper
        self._revision = -1
        self._stamps: dict[str, object] = {}
        self.clashes: set[str] = set()
        """The files that the user and the commands have both changed."""

    def open_folders(self) -> list[str]:
        """Let each folder that was deleted and made again hide only what was deleted. Returns those.

        Not while a job runs: a folder that it has open would stay opaque, and its deletions be lost.
        """
        opened, pending = [], sorted(self._base.wiped, reverse=True)
        while pending:
            folder = pending.pop()
            if is_generated(folder) or folder.endswith(".git") or not self._upper.is_opaque(folder):
                continue
            if self._base.wiped.isdisjoint(lineage(parent(folder))):
                pending += self._open(folder)
                opened.append(folder)
        return opened

    def drop_copies(self, *, jobs_go_on: bool) -> None:
        """A job may have one open, and be about to write to it. Until the jobs end, it counts as a clash."""
        base = self._base
        if self._revision != base.revision:
            self._stamps = {path: self._stamps.get(path, ()) for path in self._files()}
            self.clashes &= self._stamps.keys()
        for path, seen in self._stamps.items():
            stamp = self._host.stamp(path), path in self.clashes and (self._upper.stamp(path), jobs_go_on)
            if stamp != seen:
                self._stamps[path] = stamp
                self._compare(path, jobs_go_on)
        self._revision = base.revision if self._stamps.keys() <= base.states.keys() else -1

    def _files(self) -> list[str]:
        base, files, pending = self._base, [], [ROOT]
        while pending:
            for path in base.children[pending.pop()] - base.wiped:
                if not is_folder(base.states[path]):
                    files.append(path)
                elif not is_generated(path):
                    pending.append(path)
        return files

    def _compare(self, path: str, jobs_go_on: bool) -> None:
        before, now = self._base.states[path], self._host.state(path)
        self.clashes.discard(path)
        if now == before or is_folder(held := self._upper.state(path)):
            return
        if held == now and jobs_go_on:
            self._base.update(states={path: now})
        elif held in (before, now) and not jobs_go_on:
            self._upper.unlink(path)
            self._base.update(forget=[path])
        else:
            self.clashes.add(path)

    def _open(self, folder: str) -> list[str]:
        """Returns the host's folders in it, which are then the opaque ones."""
        base, upper = self._base, self._upper
        entries = upper.entries(folder)
        inner = [path for path in base.children[folder] if is_folder(base.states[path])]
        for path in base.children[folder] - entries.keys():
            if base.states[path] is not None:
                upper.mark_deleted(path)
        for path in inner:
            if path in entries and stat.S_ISDIR(entries[path].st_mode):
                upper.set_opaque(path, True)
        upper.set_opaque(folder, False)
        new = dict.fromkeys(entries.keys() - base.states.keys())
        base.update(states=new, wiped=inner, unwiped=[folder])
        return inner
