"""Change the host's files, each only if it is still as expected at the moment that it is replaced."""

import errno
import hashlib
import os
import shutil
import stat
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from io import BufferedReader

from ....errors import SandboxError
from .. import disk
from ..changes import Change
from ..tree import State, Tree, child, is_folder, lineage, parent

_SPECIAL_FILES = {"pipe": stat.S_IFIFO, "socket": stat.S_IFSOCK}
# What a step meets if the user has just made, removed or filled something.
_OVERTAKEN = (errno.EEXIST, errno.ENOENT, errno.ENOTDIR, errno.ENOTEMPTY, errno.EISDIR)


def compare(host: Tree, changes: Sequence[Change]) -> tuple[list[Change], list[str]]:
    """The changes from where the host is now, and the paths at which they would undo what the user did."""
    due, conflicts = [], set()
    after = {change.path: change.after for change in changes}
    for change in changes:
        now = host.state(change.path)
        both_made_it = change.before is None and is_folder(now) and is_folder(change.after)
        if now not in (change.before, change.after) and not both_made_it:
            conflicts.add(change.path)
        elif is_folder(now) and not is_folder(change.after):
            conflicts.update(path for path in host.entries(change.path) if path not in after)
        due.append(Change(change.path, now, change.after))
    folders = {parent(change.path) for change in changes if change.after} - after.keys()
    conflicts.update(folder for folder in folders if not is_folder(host.state(folder)))
    return due, sorted(conflicts)


def is_on_the_way(change: Change, now: State | None) -> bool:
    """Whether the write could have left this: an end, a gap between kinds, or a folder before chmod."""
    if now in (change.before, change.after):
        return True
    if now is None:
        return is_folder(change.before) != is_folder(change.after)
    return is_folder(now) and is_folder(change.after) and not is_folder(change.before)


class _Overtaken(Exception):
    """The user has changed the path since it was compared."""


@dataclass(slots=True)
class Writer:
    host: Tree
    name: str
    """Starts the names of the drafts."""
    source: Callable[[Change], AbstractContextManager[BufferedReader]]
    keeps_times: bool = True
    twins: Mapping[str, str] = field(default_factory=dict)
    """For a file that is a hard link to another, the one that will be on the host before it."""
    _syncs_each: bool = True

    def write(self, changes: Sequence[Change], interrupted: Callable[[], bool]) -> list[str]:
        """Returns the paths that the user changed meanwhile. They are left as the user has them."""
        steps: list[tuple[Callable[[Change], None], Change]] = [
            *((self._clear, c) for c in reversed(changes) if c.before and not _is_replaced_in_one_step(c)),
            *((self._create, c) for c in changes if c.after),
            *((self._set_mode, c) for c in reversed(changes) if is_folder(c.after)),
        ]
        self._syncs_each = len(changes) <= disk.FEW_TO_SYNC
        overtaken: set[str] = set()
        for step, change in steps:
            if interrupted():
                raise SandboxError("SANDBOX_INTERRUPTED", "was interrupted")
            try:
                if not change.after or overtaken.isdisjoint(lineage(change.path)):
                    step(change)
            except (_Overtaken, OSError) as error:
                if isinstance(error, OSError) and error.errno not in _OVERTAKEN:
                    cause = f"stopped at {change.path:.300}: {error.strerror or error}"
                    raise SandboxError("SANDBOX_INTERRUPTED", cause) from None
                overtaken.add(change.path)
        if not self._syncs_each:
            with suppress(PermissionError):
                disk.sync(self.host.root, whole_file_system=True)
        return sorted(overtaken)

    def tidy(self, changes: Sequence[Change]) -> None:
        """After a kill: remove the drafts, and put back a save that was caught between two renames."""
        for draft in {child(parent(change.path), self.name) for change in changes}:
            if self.host.status(draft):
                self.host.unlink(draft)
        for change in changes:
            aside = child(parent(change.path), self._aside(change))
            if (state := self.host.state(aside)) is None:
                continue
            if state in (change.before, change.after):
                self.host.unlink(aside)
            elif self.host.state(change.path) in (None, change.after):
                with self.host.beside(change.path) as (folder, name):
                    os.rename(self._aside(change), name, src_dir_fd=folder, dst_dir_fd=folder)

    def _aside(self, change: Change) -> str:
        return f"{self.name}-{hashlib.sha256(os.fsencode(change.path)).hexdigest()[:8]}"

    def _checked(self, change: Change) -> tuple[int, ...]:
        """The identity of the file, taken before it is read and found to be the expected one."""
        status = self.host.status(change.path)
        if not status or self.host.state(change.path) != change.before:
            raise _Overtaken
        return _identity(status)

    def _clear(self, change: Change) -> None:
        if not self.host.status(change.path):
            return
        with self.host.beside(change.path) as (folder, name):
            if is_folder(change.before):
                os.rmdir(name, dir_fd=folder)
                return
            expected, aside = self._checked(change), self._aside(change)
            os.rename(name, aside, src_dir_fd=folder, dst_dir_fd=folder)
            if _identity(os.lstat(aside, dir_fd=folder)) != expected:
                disk.rename_to_free_name(folder, aside, name)
                raise _Overtaken
            os.unlink(aside, dir_fd=folder)

    def _create(self, change: Change) -> None:
        with self.host.beside(change.path) as (folder, name):
            if is_folder(change.after):
                if not is_folder(self.host.state(change.path)):
                    os.mkdir(name, 0o700, dir_fd=folder)
                return
            try:
                self._draft(change, folder)
                if _is_replaced_in_one_step(change):
                    self._replace(change, folder, name)
                else:
                    disk.rename_to_free_name(folder, self.name, name)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(self.name, dir_fd=folder)

    def _replace(self, change: Change, folder: int, name: str) -> None:
        """The two are exchanged, so that what was replaced can be looked at once more, and put back."""
        expected, aside = self._checked(change), self._aside(change)
        os.rename(self.name, aside, src_dir_fd=folder, dst_dir_fd=folder)
        try:
            exchanged = disk.exchange(folder, aside, name)
        except OSError:
            os.unlink(aside, dir_fd=folder)
            raise
        unchanged = _identity(os.lstat(aside if exchanged else name, dir_fd=folder)) == expected
        if exchanged == unchanged:
            os.unlink(aside, dir_fd=folder)
        else:
            os.rename(aside, name, src_dir_fd=folder, dst_dir_fd=folder)
        if not unchanged:
            raise _Overtaken

    def _draft(self, change: Change, folder: int) -> None:
        state, twin = change.after, self.twins.get(change.path)
        assert state
        if twin and self.host.state(twin) == state:
            with self.host.held(parent(twin), stat.S_IXUSR) as there:
                name = os.path.basename(twin)
                os.link(name, self.name, src_dir_fd=there, dst_dir_fd=folder, follow_symlinks=False)
        elif state.kind == "link":
            os.symlink(state.content, self.name, dir_fd=folder)
        elif state.kind == "file":
            created = os.open(self.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
            with open(created, "wb") as copy, self.source(change) as original:
                shutil.copyfileobj(original, copy)
                copy.flush()
                os.chmod(created, state.mode)
                if self.keeps_times:  # Build tools compare them.
                    written = os.fstat(original.fileno())
                    os.utime(created, ns=(written.st_atime_ns, written.st_mtime_ns))
                if self._syncs_each:
                    os.fsync(created)
        else:
            os.mknod(self.name, _SPECIAL_FILES[state.kind] | 0o600, dir_fd=folder)
            self.host.chmod(child(parent(change.path), self.name), state.mode)

    def _set_mode(self, change: Change) -> None:
        if not change.after or not is_folder(self.host.state(change.path)):
            raise _Overtaken
        self.host.chmod(change.path, change.after.mode)


def _is_replaced_in_one_step(change: Change) -> bool:
    return bool(change.before and change.after) and is_folder(change.before) == is_folder(change.after)


def _identity(status: os.stat_result) -> tuple[int, ...]:
    """A rename changes none of this."""
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns
