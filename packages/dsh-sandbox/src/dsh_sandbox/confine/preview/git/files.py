"""Write a repository's refs, index and objects into an overlay's upper layer."""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..tree import Layer, Tree, is_folder, parent
from . import parts
from .refs import HEAD, Refs, Stored, checked_out


@dataclass(slots=True)
class GitFiles:
    """Names are relative to the git folder."""

    host: Tree
    upper: Layer
    folder: str
    mounted: bool
    """No folder may be made or removed, since the kernel would not notice."""
    jobs_go_on: bool = False
    """No file may be taken away. It is given the host's content instead."""

    def is_locked(self) -> bool:
        return any(self._has(f"{name}.lock") for name in (HEAD, "index", "packed-refs"))

    def can_write(self, name: str) -> bool:
        return not self.mounted or is_folder(self.upper.state(parent(self._path(name))))

    def write(self, name: str, content: bytes, modified_ns: int = 0) -> None:
        self.make_folder(parent(self._path(name)))
        self.upper.write(self._path(name), content, modified_ns)

    def write_index(self, source: Path) -> None:
        self.write("index", source.read_bytes(), source.stat().st_mtime_ns)

    def uncover_index(self, hosts: Path) -> None:
        if not self.jobs_go_on:
            self.upper.unlink(self._path("index"))
        elif self._has("index") and hosts.exists():
            self.write_index(hosts)

    def write_refs(self, moved: Mapping[str, str | None], base: Stored) -> None:
        """Every other ref is as the host has it."""
        values = {name: new for name, new in moved.items() if new}
        deleted = moved.keys() - values.keys()
        self._uncover_refs(moved, base.all)
        for name, value in values.items():
            self._write_ref(name, value)
        for name in deleted & base.loose.keys():
            if not any(each.startswith(f"{name}/") or name.startswith(f"{each}/") for each in values):
                self.make_folder(parent(self._path(name)))
                if not self._has(name):
                    self.upper.mark_deleted(self._path(name))
        if deleted & base.packed.keys() or (self.jobs_go_on and self._has("packed-refs")):
            rows = (f"{value} {name}\n" for name, value in base.packed.items() if name not in deleted)
            self.write("packed-refs", os.fsencode("".join(rows)))
        else:
            self.upper.unlink(self._path("packed-refs"))

    def pin(self, held: Refs, index: Path) -> None:
        """Keep the overlay on the commit that it is on, whatever the host does."""
        for name in {HEAD, checked_out(held)} & held.keys():
            if not self._has(name) and self.can_write(name):
                self._write_ref(name, held[name])
        if not self._has("index") and index.exists() and self.can_write("index"):
            self.write_index(index)

    def show_objects(self) -> None:
        """After a held `git gc`, the user's new objects would be hidden with the folders that it removed."""
        top = self._path("objects")
        for path, status in [(top, self.upper.status(top)), *self.upper.below(top)]:
            if status and stat.S_ISCHR(status.st_mode):
                self.upper.unlink(path)
            elif status and stat.S_ISDIR(status.st_mode):
                self.upper.set_opaque(path, False)

    def link_from(self, old: Layer) -> None:
        pending = [self.folder]
        while pending:
            for path, status in old.entries(pending.pop()).items():
                if not parts.is_gits_own(path, [self.folder]):
                    continue
                if stat.S_ISDIR(status.st_mode):
                    self.make_folder(path)
                    self.upper.set_opaque(path, old.is_opaque(path))
                    pending.append(path)
                else:
                    self.make_folder(parent(path))
                    self.upper.mark_deleted(path) if stat.S_ISCHR(status.st_mode) else self.upper.link(
                        path, old
                    )

    def make_folder(self, path: str) -> None:
        """As the kernel would copy it up. The path is relative to the workspace."""
        if not is_folder(self.upper.state(path)):
            self.make_folder(parent(path))
            state = self.host.state(path)
            self.upper.unlink(path)
            self.upper.make_folder(path, state.mode if state and is_folder(state) else 0o755)

    def _uncover_refs(self, moved: Mapping[str, str | None], hosts: Refs) -> None:
        found = [(path, self.upper.status(path)) for path in map(self._path, (HEAD, "refs"))]
        for path, status in reversed([*found, *self.upper.below(self._path("refs"))]):
            name = path.removeprefix(f"{self.folder}/")
            if not status or moved.get(name):
                continue
            if stat.S_ISDIR(status.st_mode):
                self.upper.set_opaque(path, False)
                # An empty folder would hide the user's ref of that name.
                if name.count("/") > 1 and not self.mounted:
                    with suppress(OSError), self.upper.beside(path) as (folder, last):
                        os.rmdir(last, dir_fd=folder)
            elif not self.jobs_go_on or stat.S_ISCHR(status.st_mode):
                self.upper.unlink(path)
            elif name in hosts and name not in moved:
                self._write_ref(name, hosts[name])

    def _write_ref(self, name: str, value: str) -> None:
        self.write(name, os.fsencode(f"{value}\n"))

    def _path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def _has(self, name: str) -> bool:
        return self.upper.status(self._path(name)) is not None
