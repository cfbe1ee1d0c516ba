"""Find the files in a workspace that the host would later execute, and its `.env` files."""

import fnmatch
import os
import re
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from ...errors import Denied
from . import git
from .paths import within

_EXECUTED = frozenset({".envrc"})
_EDITOR_FILES = frozenset({".husky", ".nvim.lua", ".exrc", ".dir-locals.el"})
_EDITOR_FOLDERS = {
    ".vscode": frozenset({"tasks.json", "launch.json", "settings.json"}),
    ".zed": frozenset({"tasks.json", "debug.json", "settings.json"}),
    ".idea": frozenset({"workspace.xml", "runConfigurations", "watcherTasks.xml"}),
}
# `commondir` and `gitdir` say where git looks for the others.
_GIT_PARTS = frozenset({"hooks", "config", "config.worktree", "commondir", "gitdir"})
_GIT_DATA = frozenset({"objects", "refs", "logs", "hooks", "lfs"})
_BARE_REPOSITORY = frozenset({"HEAD", "objects", "refs"})
_ENV_TEMPLATES = (".example", ".sample", ".template", ".dist")
_NOTABLE = _GIT_PARTS.union(_BARE_REPOSITORY, *_EDITOR_FOLDERS.values())

_MAX_FOLDERS = 300_000
# A folder that changed this recently could change again without getting a new time stamp.
_SETTLED_NS = 2_000_000_000


Stamp = tuple[int, int]


@dataclass(frozen=True, slots=True)
class GuardedFiles:
    """More files to keep read-only, by the caller's own rules. Names narrow the search; `applies` decides."""

    names: tuple[str, ...]
    """Shell patterns, in any case."""
    folders: tuple[str, ...]
    """Any file right inside a folder with one of these names is a candidate too."""
    applies: Callable[[str], bool] = field(compare=False)


@dataclass(frozen=True, slots=True)
class Search:
    root: str
    skip: frozenset[str] = frozenset()
    guarded: GuardedFiles | None = None


@dataclass(slots=True)
class Found:
    protected: set[str] = field(default_factory=set)
    guarded: set[str] = field(default_factory=set)
    """Those of the protected files that only `GuardedFiles` protects."""
    anchors: set[str] = field(default_factory=set)
    """Folders whose name gives their protected files their meaning, and so must not be renamed."""
    env_files: set[str] = field(default_factory=set)
    held_env_files: set[str] = field(default_factory=set)
    """Those that only an overlay has, by their path in the workspace."""
    unlisted: set[str] = field(default_factory=set)
    """Folders whose contents are unknown, and which a command could open with chmod."""


class _Listing(NamedTuple):
    stamp: Stamp | None
    folders: tuple[str, ...]
    notable: tuple[str, ...]
    candidates: tuple[str, ...]
    """For `GuardedFiles`."""


# With the last listings at hand, a search costs one stat for each folder and nothing for a file.
_listings: OrderedDict[object, dict[str, _Listing]] = OrderedDict()
_MAX_REMEMBERED_ROOTS = 16
_MAX_REMEMBERED_FOLDERS = 100_000
_lock = threading.Lock()


def is_guarded_folder(path: str) -> bool:
    """Whether making this folder the workspace would put protected files outside their protection."""
    parts = path.split("/")
    if {".git", ".husky", *_EDITOR_FOLDERS}.intersection(parts):
        return True
    return parts[-1] == "hooks" and os.path.exists(os.path.join(os.path.dirname(path), "HEAD"))


def stamps(paths: Iterable[str]) -> dict[str, Stamp]:
    """For each file in these, something that changes when it is created, replaced or edited."""
    found = {}
    for path in (file for each in paths for file in _files(each)):
        with suppress(OSError):
            status = os.lstat(path)
            found[path] = (status.st_ino, status.st_ctime_ns)
    return found


def find(search: Search) -> Found:
    """Look through everything below the root, following no symlink."""
    root, skip, guarded = search.root, search.skip, search.guarded
    key = (root, guarded and (guarded.names, guarded.folders))
    with _lock:
        known = _listings.pop(key, {})
    found, listings = Found(), {}
    pending = [root]
    while pending:
        folder = pending.pop()
        if folder in skip:
            continue
        try:
            listing = listings[folder] = _list(folder, known.get(folder), guarded)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            with suppress(OSError):
                if os.lstat(folder).st_uid == os.getuid():
                    found.unlisted.add(folder)
            continue
        below = _classify(folder, listing, found) if listing.notable else listing.folders
        if guarded and listing.candidates and "/node_modules/" not in f"{folder}/":
            found.guarded.update(filter(guarded.applies, (f"{folder}/{name}" for name in listing.candidates)))
        if below:
            pending += [f"{folder.rstrip('/')}/{name}" for name in below]
        if len(listings) > _MAX_FOLDERS:
            raise Denied(
                f"{root} has over {_MAX_FOLDERS:,} folders, too many to search for the files that must be "
                "protected. Name a smaller workspace."
            )
    _remember(key, listings)
    found.guarded -= found.protected
    found.protected = {path for path in found.protected if within(path, root)} | found.guarded
    return found


def _list(folder: str, known: _Listing | None, guarded: GuardedFiles | None) -> _Listing:
    status = os.lstat(folder)
    stamp = (status.st_ino, status.st_ctime_ns)
    if known and known.stamp == stamp:
        return known
    settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NS
    if not status.st_mode & 0o100 and status.st_uid == os.getuid():
        raise PermissionError(folder)  # It can be listed but not entered, so nothing in it can be mounted on.
    entries = list(os.scandir(folder))
    folders = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    notable = [name for entry in entries if (name := entry.name)[0] == "." or name in _NOTABLE]
    candidates: Iterable[str] = ()
    if guarded:
        files = {entry.name for entry in entries}.difference(folders)
        whole_folder = os.path.basename(folder) in guarded.folders
        candidates = files if whole_folder else filter(_any_of(guarded.names).match, files)
    return _Listing(stamp if settled else None, tuple(folders), tuple(notable), tuple(candidates))


@lru_cache(maxsize=8)
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)", re.IGNORECASE)


def _classify(folder: str, listing: _Listing, found: Found) -> Collection[str]:
    """Record what one folder holds, and return the subfolders that could hold more."""
    names = set(listing.notable)
    own_name = os.path.basename(folder)
    protected = names & _EXECUTED
    if ".git" in names and ".git" not in listing.folders:
        protected.add(".git")
    # No editor opens a dependency, and a read-only file there would stop the next install.
    if "/node_modules/" not in folder:
        protected |= names & _EDITOR_FILES
        if tasks := names & _EDITOR_FOLDERS.get(own_name, frozenset()):
            protected |= tasks
            found.anchors.add(folder)
        for linked in (names & _EDITOR_FOLDERS.keys()).difference(listing.folders):
            protected.add(linked)
    below: Collection[str] = listing.folders
    if _is_git_folder(folder, names):
        protected |= names & _GIT_PARTS
        found.anchors.add(folder)
        found.protected.update(filter(os.path.lexists, git.configured_paths(folder)))
        # Elsewhere, a command could dress a folder up as a repository to keep its subfolders from us.
        if "/.git/" in f"{folder}/":
            below = set(below) - _GIT_DATA
    found.protected.update(os.path.join(folder, name) for name in protected)
    found.env_files.update(
        os.path.join(folder, name) for name in names.difference(listing.folders) if _is_env_file(name)
    )
    return below


def _is_git_folder(folder: str, names: set[str]) -> bool:
    # Inside .git the place decides, since a command could remove HEAD to disguise a submodule.
    inner = "/.git/" in folder and not folder.endswith("/.git/modules") and bool(names & _GIT_PARTS)
    return inner or folder.endswith("/.git") or names >= _BARE_REPOSITORY or names >= {"HEAD", "commondir"}


def _is_env_file(name: str) -> bool:
    return name == ".env" or (name.startswith(".env.") and not name.endswith(_ENV_TEMPLATES))


def _files(path: str) -> Iterator[str]:
    if os.path.islink(path) or not os.path.isdir(path) or os.stat(path).st_mode & 0o500 != 0o500:
        yield path
        return
    for folder, _, names in os.walk(path):
        yield from (os.path.join(folder, name) for name in names if not name.endswith(".sample"))


def _remember(key: object, listings: dict[str, _Listing]) -> None:
    with _lock:
        _listings[key] = listings
        while (
            len(_listings) > _MAX_REMEMBERED_ROOTS
            or sum(map(len, _listings.values())) > _MAX_REMEMBERED_FOLDERS
        ):
            _listings.popitem(last=False)
