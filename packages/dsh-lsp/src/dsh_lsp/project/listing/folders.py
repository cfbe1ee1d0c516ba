"""Walk a project's folders, and tell its own files from those that are ignored or another checkout's."""

import os
import time
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from ...deadline import Deadline
from ..languages import LANGUAGES, PYTHON
from ..text import peek
from .git_files import GitFiles, git_files
from .ignores import GIT_IGNORE_FILES, IGNORE_FILES, Rules, inherited_rules, rules_text
from .stamps import Stamp, Witnesses, stamp_of
from .watcher import Watcher, changes_beneath

MAX_ENTRIES = 500_000
_MAX_IN_ONE_IGNORED_FOLDER = 3_000
_MAX_IN_IGNORED_FOLDERS = 15_000
_MAX_PAST_THAT = 300
"""In each one, so that a folder of data does not crowd out a small one of generated code."""
_FOLDERS_PER_CLOCK_CHECK = 64

VCS = (".git", ".hg", ".jj")
NOT_SOURCE = frozenset(
    {
        *VCS,
        ".svn",
        ".tox",
        ".nox",
        ".gradle",
        "__pycache__",
        "__pypackages__",
        "node_modules",
        "site-packages",
    }
)
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
# A folder that holds one of these is an environment or a cache, whatever its name.
_FOREIGN_MARKS = frozenset({*_ENVIRONMENT_MARKS, "CACHEDIR.TAG"})
_PYTHON_MANIFESTS = frozenset({*PYTHON.markers, "requirements.txt", "Pipfile"})
_TELLING = frozenset({*VCS, *_FOREIGN_MARKS, ".gitignore", ".ignore"})


class Kind(Enum):
    OWN = auto()
    IGNORED = auto()
    """By git. It may be generated code that the project runs."""
    HIDDEN = auto()
    """By `.ignore`, or behind a link to a folder. Servers may still follow imports into it."""


@dataclass(slots=True)
class Folder:
    """What one folder holds. Two are equal if they would be listed alike."""

    files: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    links: frozenset[str] = frozenset()
    marks: frozenset[str] = frozenset()
    git_rules: str = ""
    ignore_rules: str = ""
    error: str = ""
    stamp: Stamp | None = field(default=None, compare=False)
    """None if it cannot vouch for the rest."""
    rule_files: Witnesses | None = field(default=None, compare=False)
    watch: int = field(default=-1, compare=False)

    def predates(self, moment: int) -> bool:
        """Whether it surely held the same names and rules from that moment on."""
        if not self.stamp:
            return self.watch < 0 and not (self.files or self.folders)
        return not self.stamp.is_recent(moment) and not (
            self.rule_files and self.rule_files.is_recent(moment)
        )


def current(path: str, known: Folder | None, watcher: Watcher) -> Folder:
    """The folder is read again only if it has changed."""
    try:
        status = os.stat(path)
        seen = stamp_of(status)
        if known and known.stamp == seen and (not known.rule_files or known.rule_files.hold()):
            return known
        # The watch comes first, so that no change falls between it and the reading.
        folder = Folder(watch=watcher.add(path, status.st_dev))
        is_unsure = seen.is_recent(time.time_ns()) or changes_beneath(path, status.st_dev)
        folder.stamp = None if is_unsure else seen
        _read(path, folder)
    except OSError as error:
        return Folder(error="" if isinstance(error, FileNotFoundError) else str(error.strerror))
    return folder


def _read(path: str, folder: Folder) -> None:
    files: list[str] = []
    folders: list[str] = []
    links = set()
    with os.scandir(path) as entries:
        for entry in entries:
            name = entry.name
            if name in _TELLING:
                folder.marks |= {name}
            if name in NOT_SOURCE:
                continue
            if entry.is_symlink():
                if not entry.path.startswith(os.path.realpath(entry.path).rstrip("/") + "/"):
                    links.add(name)
                    (folders if os.path.isdir(entry.path) else files).append(name)
            elif entry.is_file():
                files.append(name)
            elif entry.is_dir():
                folders.append(name)
    # Python's collector passes over tuples of texts, and a project has thousands of folders.
    folder.files, folder.folders = tuple(sorted(files)), tuple(sorted(folders))
    if links:
        folder.links = frozenset(links)
    if not folder.marks.isdisjoint((".git", ".gitignore", ".ignore")):
        folder.rule_files = Witnesses(f"{path}/{name}" for name in IGNORE_FILES)
        folder.git_rules, folder.ignore_rules = rules_text(path, GIT_IGNORE_FILES), peek(f"{path}/.ignore")


class Scope(NamedTuple):
    """What decides the kind of a folder's entries."""

    kind: Kind
    git: GitFiles | None
    git_rules: Rules
    ignore_rules: Rules
    ignored_top: str = ""
    """The outermost folder around it that is not the project's own."""

    def kind_of(self, path: str, *, is_folder: bool) -> Kind:
        if self.kind is Kind.HIDDEN:
            return self.kind
        if self.ignore_rules.layers:
            verdict = self.ignore_rules.verdict(path, is_folder=is_folder)
            if verdict is not None:
                return Kind.HIDDEN if verdict else self.kind
        if self.git and (path in self.git.files or path in self.git.folders):
            return Kind.OWN
        if self.kind is Kind.IGNORED:
            return self.kind
        if self.git:
            # Git lists no folder that is empty so far, but such a folder has to be watched in full.
            return Kind.OWN if is_folder and path not in self.git.ignored else Kind.IGNORED
        return Kind.IGNORED if self.git_rules.verdict(path, is_folder=is_folder) else Kind.OWN


class Walk:
    """One pass over the folders below a root."""

    def __init__(
        self, root: str, repository: str, known: Mapping[str, Folder], watcher: Watcher, deadline: Deadline
    ) -> None:
        self.folders: dict[str, Folder] = {}
        self.scopes: dict[str, Scope] = {}
        """For each folder whose files count."""
        self.checkouts: list[str] = []
        self.environments: list[str] = []
        self.cut_short: set[str] = set()
        """The ignored folders that were too large to list whole."""
        self.gap = ""
        self._root, self._repository, self._deadline = root, repository, deadline
        self._began = time.time_ns()
        self._asked_git = False
        above = [root[:end] for end, letter in enumerate(root) if letter == "/" and end >= len(repository)]
        self._sources = [f"{folder}/{name}" for folder in above for name in IGNORE_FILES]
        self._visit_all(known, watcher)
        self.witnesses = Witnesses(self._sources, self._began)
        """What the outcome depends on besides the folders."""
        self.is_settled = not self._asked_git or self.predates(self._began)
        """Otherwise git may have seen other files than we did."""

    def predates(self, moment: int) -> bool:
        return all(folder.predates(moment) for folder in self.folders.values())

    def _visit_all(self, known: Mapping[str, Folder], watcher: Watcher) -> None:
        root, repository = self._root, self._repository
        git_rules = inherited_rules(repository, root, GIT_IGNORE_FILES) or Rules()
        ignore_rules = inherited_rules(repository, root, (".ignore",)) or Rules()
        git = self._git(root, repository)
        # A root that git ignores whole, by the user's own rules say, is a project in its own right.
        queue = deque([(root, Scope(Kind.OWN, git if git and git.files else None, git_rules, ignore_rules))])
        entries, ignored = Counter[str](), 0
        while queue:
            path, scope = queue.popleft()
            top = scope.ignored_top
            most = _MAX_IN_ONE_IGNORED_FOLDER if ignored <= _MAX_IN_IGNORED_FOLDERS else _MAX_PAST_THAT
            if top and entries[top] > most:
                self.cut_short.update([top] * (scope.kind is Kind.IGNORED))
                continue
            if entries[""] > MAX_ENTRIES:
                self.gap = f"{root} holds over {MAX_ENTRIES:,} files, and the rest were not searched"
                break
            if len(self.folders) % _FOLDERS_PER_CLOCK_CHECK == 0 and self._deadline.passed():
                raise self._deadline.timeout(f"The files in {root} could not be listed")
            folder = self.folders[path] = current(path, known.get(path), watcher)
            if folder.error and not top:
                self.gap = self.gap or f"{path} could not be searched ({folder.error})"
            if inner := self._entering(path, folder, scope) if folder.marks else scope:
                self.scopes[path] = inner
                entries[top] += (count := len(folder.files) + len(folder.folders))
                ignored += count if top else 0
                queue += _children(path, folder, inner)

    def _entering(self, path: str, folder: Folder, scope: Scope) -> Scope | None:
        """None for a folder that is no part of the project."""
        if path != self._root:
            if not folder.marks.isdisjoint(_FOREIGN_MARKS):
                self.environments += [path] * (not folder.marks.isdisjoint(_ENVIRONMENT_MARKS))
                # After `python -m venv .`, the source lies in its own environment.
                if "pyvenv.cfg" not in folder.marks or _PYTHON_MANIFESTS.isdisjoint(folder.files):
                    return None
            if not folder.marks.isdisjoint(VCS) and not (scope.git and path in scope.git.folders):
                if not self._belongs(path, scope.git):
                    self.checkouts.append(path)
                    return None
                git = self._git(path, path) if scope.kind is Kind.OWN else None
                scope = scope._replace(git=git, git_rules=Rules())
        return scope._replace(
            git_rules=scope.git_rules.adding(path, folder.git_rules),
            ignore_rules=scope.ignore_rules.adding(path, folder.ignore_rules),
        )

    def _belongs(self, checkout: str, git: GitFiles | None) -> bool:
        """A submodule does, and so does a clone in a folder that only gathers projects."""
        if git:
            return checkout in git.files
        if pointer := peek(f"{checkout}/.git"):
            return "/modules/" in pointer and "/worktrees/" not in pointer
        markers = (*VCS, *(name for language in LANGUAGES for name in language.markers))
        return not any(os.path.lexists(f"{self._repository}/{name}") for name in markers)

    def _git(self, folder: str, checkout: str) -> GitFiles | None:
        if git := git_files(folder, checkout, sorted(NOT_SOURCE), self._deadline):
            self._asked_git = True
            self._sources += git.sources
        return git


def _children(path: str, folder: Folder, scope: Scope) -> Iterator[tuple[str, Scope]]:
    for name in folder.folders:
        child = f"{path}/{name}"
        # As in git and ripgrep, a link to a folder is not searched.
        kind = Kind.HIDDEN if name in folder.links else scope.kind_of(child, is_folder=True)
        if kind is not Kind.OWN:
            yield child, scope._replace(kind=kind, ignored_top=scope.ignored_top or child)
        elif (
            scope.git
            and scope.ignore_rules.layers
            and scope.ignore_rules.verdict(child, is_folder=True) is False
        ):
            # `.ignore` brings back a folder, and git may know nothing of what it holds.
            is_known = child in scope.git.folders or child in scope.git.files
            yield child, scope if is_known else scope._replace(git=None)
        else:
            yield child, scope
