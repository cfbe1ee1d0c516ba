"""Find the folder that a server should be given: the nearest project, or the monorepo that it is part of."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .languages import LANGUAGES, Key, Language
from .listing.folders import NOT_SOURCE, VCS
from .listing.ignores import inherited_rules
from .listing.stamps import names_in, stamp, until_changed
from .listing.tree import suffix
from .manifests import mentions, values_at
from .paths import is_inside
from .text import peek

_ANY_MARKER = (*dict.fromkeys(name for language in LANGUAGES for name in language.markers), *VCS)
# These stand in subfolders too, so they count only where nothing better is found.
_WEAK_MARKERS = ("requirements.txt", "Pipfile", ".venv", "venv")
_MEMBER_FOLDERS = ("packages", "crates")
_DEPENDENCY_FOLDER = re.compile(
    r"/(site-packages|dist-packages|node_modules|typeshed|pkg/mod|\.cargo/registry|rustlib|lib/python3[\d.]*)/"
    r"|^/usr/(local/)?(include|lib)/"
)
_MAX_NEIGHBOURS = 500


class Workspace(NamedTuple):
    root: str
    repository: str
    """The checkout or the outermost project around the root, or else the root itself."""


def is_dependency(path: str) -> bool:
    return bool(_DEPENDENCY_FOLDER.search(path))


def is_too_wide(folder: str) -> bool:
    """A stray marker in one of these does not make all that lies below it one project."""
    # Hermes may have set TMPDIR to a folder of its own.
    wide = ("/", os.path.expanduser("~"), tempfile.gettempdir(), "/tmp", "/var/tmp")
    return folder in map(os.path.realpath, wide)


def workspace_of_file(path: str, language: Language, cwd: str) -> Workspace:
    """`path` is absolute, but may lead through links."""
    real, here = os.path.realpath(path), os.path.realpath(cwd)
    folder = os.path.dirname(real)
    if not is_too_wide(here):
        current = find_workspace(here, language, here)
        linked_in = is_inside(path, current.root) and not is_inside(real, current.root)
        # A library is explored from the project that uses it, unless the agent has moved into the library.
        checkout = _nearest(_ancestors(folder), VCS) or ""
        is_library = is_dependency(real.removeprefix(checkout)) and not is_dependency(here + "/")
        if is_library or (linked_in and not _nearest(_ancestors(folder), _ANY_MARKER)):
            return current
    return find_workspace(folder, language, here)


def find_workspace(folder: str, language: Language, cwd: str) -> Workspace:
    ancestors = _ancestors(folder)
    root = (
        _nearest(ancestors, (*language.markers, *VCS))
        or _nearest(ancestors, _ANY_MARKER)
        or _unmarked_root(folder, ancestors, cwd)
    )
    above = _ancestors(root)[1:]
    repository = _nearest([root, *above], VCS)
    if repository and inherited_rules(repository, root) is None:
        # A project in an ignored folder is no part of the checkout around it.
        above = [each for each in above if inherited_rules(repository, each) is None]
        repository = None
    if language.manifest and not _holds(root, language.manifest):
        root = _nearest(above, [language.manifest]) or root
    for ancestor in above:
        if is_inside(root, ancestor) and _absorbs(ancestor, root, language, repository):
            root = ancestor
    outermost = repository or _nearest(reversed(above), _ANY_MARKER) or root
    return Workspace(root, outermost if is_inside(root, outermost) else root)


def current_project(cwd: str) -> Workspace:
    """The project that the agent is in, in whatever language."""
    ancestors = _ancestors(cwd)
    nearest = _nearest(ancestors, _ANY_MARKER) or cwd
    languages = [each for each in LANGUAGES if _nearest([nearest], each.markers)] or [LANGUAGES[0]]
    return min((find_workspace(nearest, each, cwd) for each in languages), key=lambda found: len(found.root))


def _ancestors(folder: str) -> list[str]:
    """The folder and those above it, up to the top of its checkout."""
    found = []
    while not is_too_wide(folder):
        found.append(folder)
        if any(_holds(folder, name) for name in VCS):
            break
        folder = os.path.dirname(folder)
    return found


def _holds(folder: str, name: str) -> bool:
    if name.startswith("*"):
        return suffix(name) in _suffixes_in(folder)
    # Inside a package, setup.py is an ordinary module.
    return os.access(f"{folder}/{name}", os.F_OK) and not (
        name == "setup.py" and _holds(folder, "__init__.py")
    )


@until_changed
def _suffixes_in(folder: str) -> frozenset[str]:
    return frozenset(suffix(name) for name in names_in(folder) if not name.startswith("."))


def _nearest(folders: Iterable[str], names: Iterable[str]) -> str | None:
    return next((folder for folder in folders if any(_holds(folder, name) for name in names)), None)


def _unmarked_root(folder: str, ancestors: list[str], cwd: str) -> str:
    root = _nearest(reversed(ancestors), _WEAK_MARKERS) or folder
    if cwd in ancestors and is_inside(root, cwd):
        root = cwd
    while _holds(root, "__init__.py") and os.path.dirname(root) in ancestors:
        root = os.path.dirname(root)
    return root


def _absorbs(ancestor: str, member: str, language: Language, repository: str | None) -> bool:
    """Whether `ancestor` is a monorepo that `member` belongs to."""
    for name, mark in language.monorepo_marks:
        path = f"{ancestor}/{name}"
        if _holds(ancestor, name) and (
            values_at(path, mark) if isinstance(mark, Key) else re.search(mark, peek(path))
        ):
            return True
    if os.path.dirname(member) in [f"{ancestor}/{name}" for name in _MEMBER_FOLDERS]:
        return True
    if not language.manifest or not (repository or _nearest([ancestor], _ANY_MARKER)):
        return False
    ours = f"{member}/{language.manifest}"
    neighbours = (f"{each}/{language.manifest}" for each in _neighbours(ancestor, member))
    return bool(stamp(ours)) and any(
        mentions(ours, theirs) or mentions(theirs, ours) for theirs in neighbours if stamp(theirs)
    )


def _neighbours(ancestor: str, member: str) -> Iterator[str]:
    """`ancestor` and the folders up to two levels below it, apart from `member`."""
    yield ancestor
    children = _subfolders(ancestor, member)
    yield from children
    yield from [each for child in children for each in _subfolders(child, member)][:_MAX_NEIGHBOURS]


def _subfolders(folder: str, member: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            found = [entry.path for entry in entries if entry.name not in NOT_SOURCE and entry.is_dir()]
    except OSError:
        return []
    return sorted(path for path in found if path != member)[:_MAX_NEIGHBOURS]
