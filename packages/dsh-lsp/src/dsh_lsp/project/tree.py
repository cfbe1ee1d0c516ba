"""List a folder's source files, honouring ignore files, quickly enough to do so on every query."""

import os
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from functools import lru_cache

from ..deadline import Deadline
from .ignores import IGNORE_FILES, Rules, inherited_rules
from .stamps import Stamp, stamp

MAX_ENTRIES = 500_000
_MAX_IGNORED_ENTRIES = 3_000

NOT_SOURCE = frozenset(
    {".git", ".hg", ".svn", ".jj", ".tox", ".nox", ".gradle", "__pycache__", "node_modules", "site-packages"}
)
# A folder that holds one of these is an environment or a cache, whatever its name.
_FOREIGN_MARKS = frozenset({"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"})


@dataclass(slots=True)
class Listing:
    files: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    """Not searched, but watched as far as that is cheap: servers follow imports into generated code."""
    links: set[str] = field(default_factory=set)
    """Those of `files` that are symbolic links."""
    gap: str = ""
    """Why source files may be missing from the list."""


@dataclass(slots=True)
class _Folder:
    inherited: Rules | None
    """None inside an ignored folder."""
    witnesses: dict[str, Stamp | None]
    listing: Listing = field(default_factory=Listing)
    children: list[tuple[str, Rules | None]] = field(default_factory=list)
    entries: int = 0
    trusted: bool = True


class Tree:
    """A folder is read again only when it, or a rule that applies to it, has changed."""

    def __init__(self, root: str, repository: str, suffixes: frozenset[str]) -> None:
        self._root = root
        self._repository = repository
        self._suffixes = suffixes
        self._folders: dict[str, _Folder] = {}
        self._lock = threading.Lock()

    def scan(self, deadline: Deadline) -> Listing:
        with self._lock:
            known, self._folders = self._folders, {}
            return self._walk(known, deadline)

    def _walk(self, known: dict[str, _Folder], deadline: Deadline) -> Listing:
        whole = Listing()
        rules = inherited_rules(self._repository, self._root) or Rules()
        queue: deque[tuple[str, Rules | None]] = deque([(self._root, rules)])
        entries = ignored_entries = 0
        while queue:
            path, inherited = queue.popleft()
            if inherited is None and ignored_entries > _MAX_IGNORED_ENTRIES:
                continue
            if entries > MAX_ENTRIES:
                whole.gap = f"{self._root} holds over {MAX_ENTRIES:,} files, and the rest were not searched"
                break
            if deadline.passed():
                raise deadline.timeout(f"The files in {self._root} could not be listed")
            folder = known.get(path)
            if not folder or not _is_current(folder, inherited):
                folder = self._read(path, inherited)
            self._folders[path] = folder
            entries += folder.entries
            ignored_entries += folder.entries if inherited is None else 0
            whole.files += folder.listing.files
            whole.ignored += folder.listing.ignored
            whole.links |= folder.listing.links
            whole.gap = whole.gap or folder.listing.gap
            queue += folder.children
        return whole

    def _read(self, path: str, inherited: Rules | None) -> _Folder:
        now = time.time_ns()
        folder = _Folder(inherited, {path: stamp(path)})
        try:
            with os.scandir(path) as scan:
                entries = {entry.name: entry for entry in scan}
        except OSError as error:
            if inherited is not None and not isinstance(error, FileNotFoundError):
                folder.listing.gap = f"{path} could not be searched ({error.strerror})"
            folder.trusted = False
            return folder
        ignore_files = [name for name in IGNORE_FILES if name.partition("/")[0] in entries]
        folder.witnesses |= {f"{path}/{name}": stamp(f"{path}/{name}") for name in ignore_files}
        folder.trusted = not any(each and each.is_recent(now) for each in folder.witnesses.values())
        if path == self._root or _FOREIGN_MARKS.isdisjoint(entries):
            folder.entries = len(entries)
            rules = inherited.within(path, ignore_files) if inherited else None
            for name in sorted(entries.keys() - NOT_SOURCE):
                self._place(entries[name], rules, folder)
        return folder

    def _place(self, entry: os.DirEntry[str], rules: Rules | None, folder: _Folder) -> None:
        linked = entry.is_symlink()
        if os.path.isdir(entry.path) if linked else entry.is_dir():
            if linked and entry.path.startswith(os.path.realpath(entry.path).rstrip("/") + "/"):
                return
            # As in git and ripgrep, a link to a folder is not searched.
            searched = rules and not linked and not rules.ignore(entry.path + "/")
            folder.children.append((entry.path, rules if searched else None))
        elif suffix(entry.name) in self._suffixes and (linked or entry.is_file()):
            if not rules or rules.ignore(entry.path):
                folder.listing.ignored.append(entry.path)
            else:
                folder.listing.files.append(entry.path)
                if linked:
                    folder.listing.links.add(entry.path)


def _is_current(folder: _Folder, inherited: Rules | None) -> bool:
    return (
        folder.trusted
        and folder.inherited == inherited
        and all(stamp(path) == seen for path, seen in folder.witnesses.items())
    )


def suffix(path: str) -> str:
    """In lower case. A dotfile is its own suffix, and a name with no dot has an empty one."""
    dot = path.rfind(".")
    return path[dot:].lower() if dot > path.rfind("/") else ""


@lru_cache(maxsize=16)
def tree(root: str, repository: str, suffixes: frozenset[str]) -> Tree:
    return Tree(root, repository, suffixes)
