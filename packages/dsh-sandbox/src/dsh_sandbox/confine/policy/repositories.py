"""The rules that let git work in a checkout whose protected files the host would execute.

A protected file is kept in one of three ways. It is mounted read-only. Or, where git has to replace it, it
is *watched*: writable, and checked after each command. Or, if it is git's configuration, the command gets a
*copy*, from which the harmless settings are taken over.
"""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from . import known_paths
from .git import repository
from .git.repository import Entry, Repository
from .model import ConfigCopy, Watched
from .paths import upwards, within, within_any
from .protected_files import Found, files_in
from .rules import Draft, Intent, Rule

MAX_WATCHED_BYTES = 1 << 20
_MAX_WATCHED_FILES = 200
CONFIG_NAMES = ("config", "config.worktree")
COPIES = f"{known_paths.OWN_FOLDER}/config"


@dataclass(frozen=True, slots=True)
class Memory:
    """What the guard knows of earlier commands."""

    copies: str | None
    """The host's folder for this sandbox's copies of git's configuration.

    None if no guard stands around its commands. Then no file is watched or copied.
    """
    made: frozenset[str] = frozenset()
    """The git folders and checkouts that commands made, and so may remove."""
    removed: frozenset[str] = frozenset()
    """The protected files that git took away, and that must not come back with any content."""
    held: Mapping[str, str] = field(default_factory=dict)
    """The files that were put back, each with the blob that the index has instead, or "" if it has none."""
    watches_tracked: bool = True
    """If not, the protected files that git tracks are read-only like the others."""


def tracked(paths: Iterable[str], repositories: Sequence[Repository]) -> dict[str, Entry]:
    """The files at or below these paths that git tracks."""
    asked: dict[Repository, list[str]] = {}
    for path in paths:
        if "/.git/" not in f"{path}/" and (owner := repository.holding(path, repositories)):
            asked.setdefault(owner, []).append(path)
    return {path: entry for owner, its in asked.items() for path, entry in owner.tracked(its).items()}


def left_behind(
    memory: Memory | None, around: Sequence[str], repositories: Sequence[Repository]
) -> list[str]:
    """The files that were put back after git had dropped them. `git add -A` must not bring them in again."""
    dropped = [path for path, blob in memory.held.items() if not blob] if memory else []
    paths = [path for path in dropped if within_any(path, around)]
    return sorted(set(paths).difference(tracked(paths, repositories)))


def protect(
    files: Draft, found: Found, writable: Sequence[str], memory: Memory | None, project: str
) -> tuple[tuple[Watched, ...], frozenset[str]]:
    """Returns what is watched, and the tracked files that are read-only instead."""

    def can_change(path: str) -> bool:
        return files.can_write(path) and path not in writable

    # Where .git is a symlink, the folder that it leads to is protected like any other repository.
    linked = {path for path in found.protected if path.endswith("/.git") and os.path.isdir(path)}
    paths = sorted(filter(can_change, set(map(os.path.realpath, found.protected - linked))))
    present = list(filter(os.path.exists, paths))
    index = tracked(present, found.repositories)
    known = {*index, *left_behind(memory, present, found.repositories)}
    watched = _watched(present, known, found, memory, project) if memory and memory.copies else []
    watched = [each for each in watched if can_change(each.path) and not files.holds(each.path)]
    opened = [each.path for each in watched]
    locked = [
        path for path in (*present, *filter(can_change, found.unlisted)) if not within_any(path, opened)
    ]
    for path in locked:
        files.put(Intent.READ, path)
    held = _mask_held(files, index, found, memory.held) if memory else []
    return (
        tuple(each for each in watched if each.path not in held),
        frozenset(path for path in known if within_any(path, locked)),
    )


def _watched(
    present: Sequence[str], index: Collection[str], found: Found, memory: Memory, project: str
) -> list[Watched]:
    own = {part for each in found.repositories if each.top == project for part in (each.folder, each.common)}
    made = [path for path in memory.made - own if not within(project, path)]
    # Git rewrites a submodule's link whenever it moves the submodule, or switches it with its parent.
    links = {
        f"{each.top}/.git"
        for each in found.repositories
        if each.top and "/.git/modules/" in each.folder and not within(project, each.top)
    }
    watched: list[Watched] = []
    for path in present:
        its = frozenset(each for each in index if within(each, path))
        covered = any(within(path, each.path) for each in watched)
        may_change = (its and memory.watches_tracked) or path in links or _is_made(path, made, found)
        if may_change and not covered and _is_small(path):
            watched.append(Watched(path, _checkout_of(path, found), its))
    # No mount can keep these from being made.
    absent = {
        f"{each.folder}/{name}" for each in found.repositories for name in ("commondir", "config.worktree")
    }
    absent |= {f"{each.common}/hooks" for each in found.repositories} | memory.removed
    opened = [each.path for each in watched]
    for path in sorted(absent):
        if not os.path.lexists(path) and not within_any(path, opened):
            watched.append(Watched(path, _checkout_of(path, found)))
    return watched


def _is_made(path: str, made: Collection[str], found: Found) -> bool:
    """The innermost repository decides: the user may have put one of their own into a command's."""
    places = {place for each in found.repositories for place in (each.folder, each.top)}
    return next((folder for folder in upwards(path) if folder in places), None) in made


def _checkout_of(path: str, found: Found) -> Repository | None:
    in_git = path.endswith("/.git") or any(within(path, each.folder) for each in found.repositories)
    return None if in_git else repository.holding(path, found.repositories)


def _is_small(path: str) -> bool:
    with suppress(OSError):
        sizes = [os.lstat(each).st_size for each in files_in(path)]
        return len(sizes) <= _MAX_WATCHED_FILES and max(sizes, default=0) <= MAX_WATCHED_BYTES
    return False


def _mask_held(files: Draft, index: Mapping[str, Entry], found: Found, held: Mapping[str, str]) -> list[str]:
    """Git must not see that a file was put back, or the next `commit -a` would commit that."""
    masked = []
    for path in held.keys() & index.keys():
        if index[path].object_id == held[path] and differs(path, index[path]):
            show_committed(files, path, index[path], found.repositories)
            masked.append(path)
    return masked


def differs(path: str, entry: Entry) -> bool:
    if os.path.islink(path) or not os.path.isfile(path):
        return False
    try:
        return not repository.is_blob(Path(path).read_bytes(), entry.object_id)
    except OSError:
        return True


def show_committed(files: Draft, path: str, entry: Entry, repositories: Sequence[Repository]) -> None:
    owner = repository.holding(path, repositories)
    if owner and (content := owner.content(entry)) is not None:
        intent = Intent.LINK if entry.mode == "120000" else Intent.FILE
        files.add(Rule(intent, path, os.fsdecode(content), executable=entry.mode == "100755"))
    else:
        files.put(Intent.DENY if os.path.isfile(path) else Intent.HIDE, path)


def pin(files: Draft, anchors: Iterable[str], writable: Sequence[str]) -> None:
    """A folder with a rule of its own can't be renamed, and so keeps the mounts in it where they are."""
    if not writable:
        return
    rules = [rule for rule in files if within_any(rule.path, writable)]
    fixed = {folder for rule in rules if rule.intent is not Intent.SHOW for folder in upwards(rule.path)}
    # Otherwise one command could move a secret's folder, and the next read it under its new name.
    masked = [rule.path for rule in rules if rule.intent in (Intent.HIDE, Intent.FILE, Intent.DENY)]
    for folder in fixed.intersection(anchors).union(*(upwards(os.path.dirname(path)) for path in masked)):
        # On an overlay, no folder of the host can be renamed anyway.
        if files.can_write(folder) and folder not in writable and not files.holds(folder):
            files.put(Intent.WRITE, folder)


def copy_configs(files: Draft, found: Found, folder: str) -> tuple[ConfigCopy, ...]:
    """Git replaces its configuration by renaming, which a mount forbids. But it follows a symlink."""
    paths = sorted(f"{each.folder}/{name}" for each in found.repositories for name in CONFIG_NAMES)
    fixed = [
        path for path in paths if files.rule(path).path == path and files.can_write(os.path.dirname(path))
    ]
    fixed = [path for path in fixed if files.rule(path).intent in (Intent.READ, Intent.FILE)]
    fixed = [path for path in fixed if not files.holds(path)]
    copies = []
    for number, path in enumerate(fixed):
        files.put(Intent.CACHE, COPIES, folder)
        if files.rule(path).intent is Intent.FILE:
            files.put(Intent.DENY, path)  # Nothing can be mounted on a file of ours.
        copies.append(ConfigCopy(path, f"{folder}/{number}", f"{COPIES}/{number}"))
    return tuple(copies)
