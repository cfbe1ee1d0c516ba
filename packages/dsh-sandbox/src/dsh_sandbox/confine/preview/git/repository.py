"""One of the host's repositories, as a preview holds it.

A snapshot of the host's refs and index is the base, and how the overlay differs from it is what is held. When
the user commits, that difference is put on top of the new state. Where it does not fit there, the overlay
stays on the old commit, so that no held commit ever takes back one of the user's.
"""

import hashlib
import json
import os
import re
import shutil
import stat
from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ..disk import write_synced
from ..store import Preview
from ..tree import child, parent
from . import parts, refs
from .files import GitFiles
from .moves import Moved, Moves
from .refs import HEAD, Refs, Stored, checked_out, is_id
from .scratch import Scratch, Staged, scratch

_OBJECT = re.compile(r"[0-9a-f]{2}/[0-9a-f]{38,62}|pack/pack-[0-9a-f]+\.(pack|idx|rev|mtimes|promisor)")
_MOVING_PARTS = (HEAD, "index", "packed-refs", "refs")
_PACKS = "objects/pack"


@dataclass(frozen=True, slots=True)
class _Snapshot:
    loose: Refs
    packed: Refs
    index: str
    """The name of the copy. It holds the original's time stamps, so an equal name means an equal index."""

    @property
    def refs(self) -> Stored:
        return Stored(self.loose, self.packed)


class HeldRepository:
    def __init__(self, preview: Preview, folder: str, *, mounted: bool = False) -> None:
        self.folder, self._preview = folder, preview
        self._files = GitFiles(preview.host, preview.upper, folder, mounted)
        self._host, self._upper = preview.host, preview.upper
        self._own = preview.layer / "git" / hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
        self._watched: list[str] = []
        self._seen: object = None

    def scratch(self) -> AbstractContextManager[Scratch]:
        return scratch(self._host, self._upper, self.folder)

    def host_refs(self) -> Refs:
        return refs.on_host(self._host, self.folder).all

    def moved(self) -> Moved:
        base = self._stored() or self._reconstructed()
        before, after = base.refs.all, refs.on_overlay(self._upper, self.folder, base.refs)
        names = sorted(before.keys() | after.keys())
        return {
            name: (before.get(name), after.get(name)) for name in names if before.get(name) != after.get(name)
        }

    def held(self) -> Moves:
        """From the snapshot to the overlay."""
        self.take_first_snapshot()
        if not self._upper.status(f"{self.folder}/index"):
            return Moves(self.folder, self.moved())
        with self.scratch() as git:
            return Moves(self.folder, self.moved(), self._staged(git))

    def objects(self) -> list[str]:
        """The held ones that the host lacks, each pack before its index. None is ever deleted."""
        top = f"{self.folder}/objects"
        held = (path for path, status in self._upper.below(top) if stat.S_ISREG(status.st_mode))
        new = (path for path in held if _OBJECT.fullmatch(path, len(top) + 1) and not self._host.status(path))
        return sorted(new, key=lambda path: (path.endswith(".idx"), path))

    def for_the_host(self) -> tuple[Moves, dict[str, str]]:
        """What to apply, and for each ref whose commits don't fit on the user's, the branch they go to."""
        fits = self.catch_up()
        held, now = self.held(), self.host_refs()
        moved = {name: its for name, its in held.refs.items() if now.get(name) == its[0]}
        if fits:
            return replace(held, refs=moved), {}
        moved.pop(HEAD, None)
        aside = {}
        for name, (_, new) in held.refs.items():
            if new and is_id(new) and name not in moved and not name.startswith("refs/remotes/"):
                aside[name] = f"refs/heads/held/{refs.short(name)}-{new[:7]}"
                moved |= {} if aside[name] in now else {aside[name]: (None, new)}
        return Moves(self.folder, moved), aside

    def is_whole(self, moves: Moves) -> bool:
        """False if the held commits stand on one that the user has since dropped, and pruned."""
        tips = [new for _, new in moves.refs.values() if new and is_id(new)]
        if not tips:
            return True
        lines = [*tips, *(f"^{each}" for each in self.host_refs().values() if is_id(each))]
        with self.scratch() as git:
            stdin = "".join(f"{line}\n" for line in lines).encode()
            return git.ask("rev-list", "--ignore-missing", "--count", "--stdin", stdin=stdin) is not None

    def refresh(self, clashes: Collection[str], *, jobs_go_on: bool) -> None:
        """Catch up if the user has used git since the last time. If not, it costs a few `stat` calls."""
        self._files.jobs_go_on = jobs_go_on
        if jobs_go_on and self._files.is_locked():
            return
        if [*map(self._host.stamp, self._watched), *sorted(clashes)] != self._seen:
            folders = (
                path for path, each in self._host.below(f"{self.folder}/refs") if stat.S_ISDIR(each.st_mode)
            )
            self._watched = [*(f"{self.folder}/{name}" for name in _MOVING_PARTS), *folders]
            seen = [*map(self._host.stamp, self._watched), *sorted(clashes)]
            self.catch_up(clashes)
            self._seen = seen

    def catch_up(self, clashes: Collection[str] = ()) -> bool:
        """Whether what is held now stands on the host's state. `clashes` are files that both have changed."""
        base, now = self.take_first_snapshot(), self._look()
        if base == now:
            return True
        self._files.show_objects()
        if not clashes and not self._is_touched():
            self._save(self._with_index(now))
            return True
        with self.scratch() as git:
            was, top = base.refs.all, parent(self.folder)
            held = refs.on_overlay(self._upper, self.folder, base.refs)
            old, new = was.get(checked_out(was)), now.refs.all.get(checked_out(now.refs.all))
            committed = git.changed_paths(old, new) if old and new and old != new and clashes else []
            clash = any(child(top, path) in clashes for path in committed)
            moved = None if clash else _on_top(git, self.moved(), was, held, now.refs.all)
            made = dict(git.made_objects()) if moved else {}
            if moved is None or not all(map(self._files.can_write, [*moved, *made])):
                self._files.pin(held, self._own / base.index)
                return False
            for path, content in made.items():
                self._files.write(path, content)
            now = self._with_index(now)
            self._put(git, Moves(self.folder, moved, self._still_staged(git, base, now)), now)
        return True

    def hold(self, moves: Moves) -> None:
        """In a new layer, whose objects are in place."""
        now = self._with_index(self._look())
        olds = {name: old for name, (old, _) in moves.refs.items() if old and now.refs.all.get(name) != old}
        with self.scratch() as git:
            self._put(git, moves, replace(now, loose=now.loose | olds))

    def take_over(self, earlier: "HeldRepository") -> None:
        """Into a new layer, all that an earlier one has of git's own files."""
        self._files.link_from(earlier._upper)
        if earlier._own.exists():
            shutil.copytree(earlier._own, self._own, copy_function=os.link)

    def make_folders(self) -> None:
        """Those that catching up writes in. They can't be made once the overlay is mounted."""
        for path in (_PACKS, "refs/heads", os.path.dirname(checked_out(self.host_refs()))):
            self._files.make_folder(os.path.normpath(f"{self.folder}/{path}"))

    def take_first_snapshot(self) -> _Snapshot:
        if base := self._stored():
            return base
        base = self._reconstructed()
        if base.index:
            base = self._with_index(base)
        else:
            self._own.mkdir(parents=True, exist_ok=True)
            base = replace(base, index="guessed")
            self._guess_index(base)
        self._save(base)
        return base

    def _reconstructed(self) -> _Snapshot:
        """A repository that is not the workspace's own is first seen after a command has written to it."""
        now, since = self._look(), self._preview.base.since
        paths = [f"{self.folder}/{name}" for name in _MOVING_PARTS]
        statuses = [*map(self._host.status, paths), *dict(self._host.below(paths[-1])).values()]
        if not self._is_touched() or all(each.st_ctime_ns <= since for each in statuses if each):
            return now
        held, was = refs.on_overlay(self._upper, self.folder, now.refs), now.refs.all
        with self.scratch() as git:
            for name, value in now.refs.all.items():
                if name not in held:
                    del was[name]
                elif value != held[name] and is_id(value) and is_id(held[name]):
                    was[name] = git.word("merge-base", value, held[name]) or held[name]
        if self._upper.status(f"{self.folder}/packed-refs"):
            return _Snapshot({}, was, "")
        return _Snapshot(was, {}, "")

    def _guess_index(self, base: _Snapshot) -> None:
        """As little counts as staged as the held commits need."""
        was, held = base.refs.all, refs.on_overlay(self._upper, self.folder, base.refs)
        commit, copy = was.get(checked_out(was)), self._own / base.index
        copy.unlink(missing_ok=True)
        if commit == held.get(checked_out(held)):
            if content := self._upper.read(f"{self.folder}/index"):
                copy.write_bytes(content)
        elif commit:
            with self.scratch() as git:
                git.ask("read-tree", commit, index=copy)

    def _look(self) -> _Snapshot:
        status = self._host.status(f"{self.folder}/index")
        name = f"index-{status.st_ino}-{status.st_ctime_ns}" if status else "none"
        return _Snapshot(*refs.on_host(self._host, self.folder), name)

    def _with_index(self, snapshot: _Snapshot) -> _Snapshot:
        self._own.mkdir(parents=True, exist_ok=True)
        if not (self._own / snapshot.index).exists():
            with suppress(FileNotFoundError):
                shutil.copy2(Path(self._host.root, self.folder, "index"), self._own / "draft")
                (self._own / "draft").replace(self._own / snapshot.index)
        return snapshot

    def _stored(self) -> _Snapshot | None:
        path = self._own / "snapshot.json"
        return _Snapshot(**json.loads(path.read_text())) if path.exists() else None

    def _save(self, snapshot: _Snapshot) -> None:
        write_synced(self._own / "snapshot.json", json.dumps(asdict(snapshot)))
        for path in self._own.iterdir():
            if path.name not in ("snapshot.json", snapshot.index):
                path.unlink()

    def _is_touched(self) -> bool:
        paths = [f"{self.folder}/{name}" for name in _MOVING_PARTS]
        found = [*((path, self._upper.status(path)) for path in paths), *self._upper.below(paths[-1])]
        return any(
            its and (not stat.S_ISDIR(its.st_mode) or self._upper.is_opaque(path)) for path, its in found
        )

    def _put(self, git: Scratch, moves: Moves, base: _Snapshot) -> None:
        """Leave in the overlay these moves and no more, so that all else of the host's shows."""
        if moves.staged:
            with suppress(FileNotFoundError):
                shutil.copy2(self._own / base.index, git.folder / "merged")
            git.stage(git.folder / "merged", {path: new for path, (_, new) in moves.staged.items()})
            self._files.write_index(git.folder / "merged")
        else:
            self._files.uncover_index(self._own / base.index)
        self._files.write_refs({name: new for name, (_, new) in moves.refs.items()}, base.refs)
        self._save(base)

    def _still_staged(self, git: Scratch, was: _Snapshot, now: _Snapshot) -> Staged:
        """A command can copy the index after the user has committed, and so seem to stage their file."""
        staged, top = self._staged(git), parent(self.folder)
        doubtful = {path for path in staged if not self._upper.status(child(top, path))}
        if doubtful and was.index != now.index:
            for path in doubtful & git.difference(self._own / was.index, self._own / now.index).keys():
                del staged[path]
        return staged

    def _staged(self, git: Scratch) -> Staged:
        if not (content := self._upper.read(f"{self.folder}/index")):
            return {}
        (git.folder / "held").write_bytes(content)
        return git.difference(self._own / self.take_first_snapshot().index, git.folder / "held")


def _on_top(git: Scratch, moved: Moved, was: Refs, held: Refs, now: Refs) -> Moved | None:
    """The same moves from where the host is now. None if one of them does not fit there."""
    fitted: Moved = {}
    for name, (old, new) in moved.items():
        host = now.get(name)
        if host == new or (host != old and name.startswith("refs/remotes/")):
            continue
        if host != old:
            is_branch = name == HEAD or name.startswith("refs/heads/")
            if not (is_branch and old and new and host and all(map(is_id, (old, new, host)))):
                return None
            if not (new := git.replay(old, new, host)):
                return None
        fitted[name] = (host, new)
    # The user's files show in the overlay, so a branch that was started there follows their commits too.
    branch, users = checked_out(held), checked_out(now)
    start, onto, (old, tip) = was.get(users), now.get(users), fitted.get(branch, ("", None))
    if HEAD in fitted and old is None and start and onto and tip and start != onto:
        if git.is_ancestor(start, tip) and not (tip := git.replay(start, tip, onto)):
            return None
        fitted[branch] = (None, tip)
    return fitted


def of(preview: Preview, *, mounted: bool = False) -> list[HeldRepository]:
    """Those that commands have written to, and the workspace's own."""
    if ".git" not in preview.base.repositories and parts.is_git_folder(preview.host, ".git"):
        preview.base.update(repositories=[".git"])
    return [HeldRepository(preview, folder, mounted=mounted) for folder in sorted(preview.base.repositories)]
