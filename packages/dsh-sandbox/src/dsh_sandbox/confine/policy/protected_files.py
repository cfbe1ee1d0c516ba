"""Find the files in a workspace that the host would later execute or obey, and those that may be secret."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field

from ...errors import Denied
from ..read_ahead import Listing
from ..request import Machine
from . import known_paths, listings
from .git import config, repository
from .git.repository import Repository
from .listings import Stamp
from .paths import within_any

_MAX_FOLDERS = 300_000


@dataclass(frozen=True, slots=True)
class GuardedFiles:
    """More files to protect, by the caller's own rules. Names narrow the search; `applies` decides."""

    names: tuple[str, ...]
    """Shell patterns, in any case."""
    folders: tuple[str, ...]
    """Any file right inside a folder with one of these names is a candidate too."""
    applies: Callable[[str], bool] = field(compare=False)


@dataclass(frozen=True, slots=True)
class Search:
    roots: tuple[str, ...] = ()
    skip: frozenset[str] = frozenset()
    guarded: GuardedFiles | None = None


@dataclass(slots=True)
class Found:
    protected: set[str] = field(default_factory=set)
    guarded: set[str] = field(default_factory=set)
    """Those of the protected files that only `GuardedFiles` protects."""
    noted: set[str] = field(default_factory=set)
    """The host obeys these too, but people edit them on purpose, so a change is only named."""
    anchors: set[str] = field(default_factory=set)
    """Folders whose name gives their protected files their meaning, and so must not be renamed."""
    secrets: set[str] = field(default_factory=set)
    """By their names alone."""
    held_secrets: set[str] = field(default_factory=set)
    """Those that only an overlay has, by their path in the workspace."""
    unlisted: set[str] = field(default_factory=set)
    """Folders whose contents are unknown, and which a command could open with chmod."""
    repositories: list[Repository] = field(default_factory=list)
    searched: list[Mapping[str, Listing]] = field(default_factory=list)
    """Of the folders that were searched, for each root."""
    is_whole: bool = True
    """Whether every folder could be listed."""

    def is_current(self) -> bool:
        """Whether no folder has changed since."""
        return self.is_whole and all(map(listings.are_current, self.searched))


def is_guarded_folder(path: str) -> bool:
    """Whether making this folder the workspace would put protected files outside their protection."""
    parts = path.split("/")
    if {".git", ".husky", *known_paths.EDITOR_FOLDERS}.intersection(parts):
        return True
    return parts[-1] == "hooks" and os.path.exists(os.path.join(os.path.dirname(path), "HEAD"))


def served_folder(path: str) -> str:
    """The folder that a protected file acts on. Where that is gone, so may the file be."""
    folder = os.path.dirname(path)
    return os.path.dirname(folder) if os.path.basename(folder) in known_paths.EDITOR_FOLDERS else folder


def stamps(paths: Iterable[str]) -> dict[str, Stamp]:
    """For each file in these, something that changes when it is created, replaced or edited."""
    found = {}
    for path in (file for each in paths for file in files_in(each)):
        with suppress(OSError):
            status = os.lstat(path)
            found[path] = (status.st_ino, status.st_ctime_ns)
    return found


def files_in(path: str) -> Iterator[str]:
    """The path itself, or if it is a folder that can be searched, the files and symlinks below it."""
    if not os.path.isdir(path) or os.path.islink(path) or os.stat(path).st_mode & 0o500 != 0o500:
        yield path
        return
    for folder, folders, names in os.walk(path):
        yield from (os.path.join(folder, name) for name in names if not name.endswith(".sample"))
        yield from filter(os.path.islink, (os.path.join(folder, name) for name in folders))


def find(search: Search, machine: Machine | None = None, around: Iterable[Repository] = ()) -> Found:
    """Look through everything below the roots, following no symlink.

    With `machine`, git is asked what it would run in each repository, and in those `around` the roots.
    """
    found = Found(repositories=list(around))
    patterns = (search.guarded.names, search.guarded.folders) if search.guarded else ()
    for root in search.roots:
        with closing(listings.Lister(root, *patterns)) as lister:
            _search(root, lister, search, found)
    # A git folder does not always know its checkout.
    by_folder = {each.folder: each for each in sorted(found.repositories, key=lambda each: bool(each.top))}
    found.repositories = sorted(by_folder.values(), key=lambda each: each.folder)
    if machine:
        found.protected.update(*(config.executed_paths(machine, each) for each in found.repositories))
    found.guarded -= found.protected
    found.protected = {path for path in found.protected if within_any(path, search.roots)} | found.guarded
    return found


def _search(root: str, lister: listings.Lister, search: Search, found: Found) -> None:
    skip, guarded = search.skip, search.guarded
    pending = [root]
    while pending:
        folder = pending.pop()
        if folder in skip:
            continue
        try:
            _, below, notable, candidates = lister.list(folder)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            found.is_whole = False
            with suppress(OSError):
                if os.lstat(folder).st_uid == os.getuid():
                    found.unlisted.add(folder)
            continue
        if notable:
            below = _classify(folder, below, set(notable), found)
        if candidates and guarded and "/node_modules/" not in f"{folder}/":
            found.guarded.update(filter(guarded.applies, (f"{folder}/{name}" for name in candidates)))
        if below:
            inside = f"{folder.rstrip('/')}/"
            pending += [inside + name for name in below]
            if len(lister.seen) + len(pending) > _MAX_FOLDERS:
                raise Denied(
                    f"{root} has over {_MAX_FOLDERS:,} folders, too many to search for the files that must "
                    "be protected. Name a smaller workspace."
                )
    lister.remember()
    found.searched.append(lister.seen)


def _classify(folder: str, folders: tuple[str, ...], names: set[str], found: Found) -> tuple[str, ...]:
    """Record what one folder holds, and return the subfolders that could hold more."""
    own_name = os.path.basename(folder)
    protected, noted = names & known_paths.EXECUTED, set()
    if ".git" in names:
        found.repositories += filter(None, [repository.of_checkout(folder)])
        protected |= {".git"}.difference(folders)
    # No editor opens a dependency, and a mount there would stop the next install.
    if "/node_modules/" not in folder:
        protected |= names & known_paths.EDITOR_FILES
        if tasks := names & known_paths.EDITOR_FOLDERS.get(own_name, frozenset()):
            protected |= tasks
            found.anchors.add(folder)
        protected |= (names & known_paths.EDITOR_FOLDERS.keys()).difference(folders)
        if "/site-packages/" not in folder:
            noted = names & (known_paths.NOTED | known_paths.NOTED_FOLDERS.get(own_name, frozenset()))
            noted |= (names & known_paths.NOTED_FOLDERS.keys()).difference(folders)
            secrets = filter(_may_be_secret, names.difference(folders))
            found.secrets.update(os.path.join(folder, name) for name in secrets)
    below = folders
    if _is_git_folder(folder, names):
        protected |= names & known_paths.GIT_PARTS
        noted.add(known_paths.REBASE_TODO)
        found.anchors.add(folder)
        found.repositories.append(repository.of_git_folder(folder))
        # Elsewhere, a command could dress a folder up as a repository to keep its subfolders from us.
        if "/.git/" in f"{folder}/":
            below = tuple(name for name in folders if name not in known_paths.GIT_DATA)
    found.protected.update(os.path.join(folder, name) for name in protected)
    found.noted.update(os.path.join(folder, name) for name in noted)
    return below


def _is_git_folder(folder: str, names: set[str]) -> bool:
    # Inside .git the place decides, since a command could remove HEAD to disguise a submodule.
    inner = (
        "/.git/" in folder and not folder.endswith("/.git/modules") and bool(names & known_paths.GIT_PARTS)
    )
    bare = names >= known_paths.BARE_REPOSITORY
    return inner or folder.endswith("/.git") or bare or names >= {"HEAD", "commondir"}


def _may_be_secret(name: str) -> bool:
    if name.startswith((*known_paths.SECRET_BEGINNINGS, *known_paths.KEY_BEGINNINGS)):
        return not name.endswith(known_paths.TEMPLATES)
    return name.endswith(known_paths.SECRET_ENDINGS) and not name.startswith(("example.", "sample."))
