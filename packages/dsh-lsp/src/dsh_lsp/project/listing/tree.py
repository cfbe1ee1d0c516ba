"""List a project's source files. While the system proves that nothing changed, that costs nothing."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from ...deadline import Deadline
from .folders import NOT_SOURCE, VCS, Folder, Kind, Walk, current
from .ignores import IGNORE_FILES
from .stamps import Witnesses, stamp
from .watcher import Watcher

_Value = TypeVar("_Value")
_TREES_KEPT = 16
_FOLDERS_PER_CLOCK_CHECK = 256
_UNWATCHED = NOT_SOURCE - {*VCS}


@dataclass(slots=True, eq=False)
class Listing:
    """A scan gives the very same object again only if none of its files has changed in any way."""

    files: list[str] = field(default_factory=list)
    """What git tracks or would add, in submodules too, less what `.ignore` hides."""
    ignored: list[str] = field(default_factory=list)
    """What git ignores, as far as that is cheap to list. Generated code is among it."""
    hidden: list[str] = field(default_factory=list)
    """Not searched, but watched: servers follow imports into it."""
    links: set[str] = field(default_factory=set)
    """Those of all three that are symbolic links."""
    checkouts: tuple[str, ...] = ()
    """Worktrees and clones that lie inside the project without being a part of it. Each ends in a slash."""
    environments: list[str] = field(default_factory=list)
    """The virtual and conda environments that lie inside the project."""
    cut_short: tuple[str, ...] = ()
    """The ignored folders that were too large to list whole."""
    gap: str = ""
    """Why source files may be missing from the list."""
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def derived(self, key: Hashable, compute: Callable[[], _Value]) -> _Value:
        """Something that depends only on these files, worked out once."""
        if key not in self._derived:
            self._derived[key] = compute()
        value: _Value = self._derived[key]
        return value

    def in_other_checkout(self, path: str) -> bool:
        return path.startswith(self.checkouts)


class Tree:
    def __init__(self, root: str, repository: str) -> None:
        self._root = root
        self._repository = repository
        self._lock = threading.Lock()
        self._watcher: Watcher | None = None
        self._walk: Walk | None = None
        self._folders: dict[str, Folder] = {}
        self._listings: dict[frozenset[str], tuple[Listing, Witnesses | None]] = {}
        """With the targets of its links, or with None once one of its files has been edited."""

    def scan(self, suffixes: frozenset[str], deadline: Deadline) -> Listing:
        with self._lock:
            try:
                walk = self._catch_up(deadline)
            except BaseException:
                self._walk = None  # The events are taken, and were not acted on.
                raise
            listing, targets = self._listings.get(suffixes) or (_listing(walk, suffixes), None)
            if not targets or not targets.hold():
                listing = replace(listing)
                self._listings[suffixes] = listing, Witnesses(listing.links)
            return listing

    @property
    def is_walked(self) -> bool:
        return self._walk is not None

    def predates(self, moment: int) -> bool:
        """Whether the folders that the last scan saw were surely so from that moment on."""
        walk = self._walk
        return walk is not None and walk.predates(moment)

    def release(self) -> None:
        """Give back the system's watches, unless a scan is using them. The next scan starts afresh."""
        if self._lock.acquire(blocking=False):
            if self._watcher:
                self._watcher.close()
            self._watcher, self._walk, self._folders, self._listings = None, None, {}, {}
            self._lock.release()

    def _catch_up(self, deadline: Deadline) -> Walk:
        watcher = self._watcher = self._watcher or Watcher()
        events = [each for each in watcher.drain() if each.name not in _UNWATCHED]
        # No event tells that a folder above the root was moved.
        top = self._folders.get(self._root)
        is_reshaped = not (top and top.stamp and top.stamp == stamp(self._root)) or any(
            not each.is_edit or each.name in IGNORE_FILES for each in events
        )
        edited = {suffix(each.name) for each in events}
        for suffixes, (listing, _) in self._listings.items():
            if is_reshaped or not edited.isdisjoint(suffixes):
                self._listings[suffixes] = listing, None
        walk = self._walk
        if not (walk and walk.is_settled and walk.witnesses.hold()) or (
            is_reshaped and not self._is_unchanged(watcher, deadline)
        ):
            walk = self._walk = Walk(self._root, self._repository, self._folders, watcher, deadline)
            self._folders, self._listings = dict(walk.folders), {}
        if is_reshaped or not self._listings:
            watcher.keep_only({folder.watch for folder in self._folders.values()})
        return walk

    def _is_unchanged(self, watcher: Watcher, deadline: Deadline) -> bool:
        """Whether each folder holds the same names and rules, as after a file is saved by renaming."""
        for count, (path, known) in enumerate(self._folders.items()):
            if count % _FOLDERS_PER_CLOCK_CHECK == 0 and deadline.passed():
                raise deadline.timeout(f"The files in {self._root} could not be listed")
            folder = self._folders[path] = current(path, known, watcher)
            if folder is not known and folder != known:
                return False
        return True


def _listing(walk: Walk, suffixes: frozenset[str]) -> Listing:
    listing = Listing(
        checkouts=tuple(f"{each}/" for each in walk.checkouts),
        environments=walk.environments,
        cut_short=tuple(sorted(walk.cut_short)),
        gap=walk.gap,
    )
    lists = {Kind.OWN: listing.files, Kind.IGNORED: listing.ignored, Kind.HIDDEN: listing.hidden}
    for parent, scope in walk.scopes.items():
        folder = walk.folders[parent]
        for name in folder.files:
            if suffix(name) in suffixes:
                path = f"{parent}/{name}"
                lists[scope.kind_of(path, is_folder=False)].append(path)
                if name in folder.links:
                    listing.links.add(path)
    return listing


def suffix(path: str) -> str:
    """In lower case. A dotfile is its own suffix, and a name with no dot has an empty one."""
    dot = path.rfind(".")
    return path[dot:].lower() if dot > path.rfind("/") else ""


class View(NamedTuple):
    """The files of a tree that have one of these suffixes."""

    tree: Tree
    suffixes: frozenset[str]

    def scan(self, deadline: Deadline) -> Listing:
        return self.tree.scan(self.suffixes, deadline)


_trees: OrderedDict[tuple[str, str], Tree] = OrderedDict()
_lock = threading.Lock()


def tree(root: str, repository: str, suffixes: frozenset[str]) -> View:
    with _lock:
        found = _trees.setdefault((root, repository), Tree(root, repository))
        _trees.move_to_end((root, repository))
        if len(_trees) > _TREES_KEPT:
            _trees.popitem(last=False)
    return View(found, suffixes)


def release_trees(repository: str) -> None:
    with _lock:
        trees = [each for (_, around), each in _trees.items() if around == repository]
    for each in trees:
        each.release()
