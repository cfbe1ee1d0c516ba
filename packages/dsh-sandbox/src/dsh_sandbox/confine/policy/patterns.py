"""Turn the globs and relative paths of `hide` and `expose` into the paths that they mean now."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase


def expand(patterns: Iterable[str], projects: Sequence[str]) -> tuple[str, ...]:
    found: list[str] = []
    for pattern in patterns:
        # As in .gitignore, a glob with no slash matches at any depth.
        anywhere = "/" not in pattern and glob.has_magic(pattern)
        for base in ("/",) if os.path.isabs(pattern) else projects:
            found.append(os.path.normpath(os.path.join(base, pattern)))  # A name can hold a bracket.
            if glob.has_magic(pattern):
                found += _matches(base, ["**"] * anywhere + [part for part in pattern.split("/") if part])
    return tuple(dict.fromkeys(found))


def _matches(folder: str, parts: Sequence[str]) -> Iterator[str]:
    """Unlike glob's, this ** follows no symlink, with which a command could send it round the whole disk."""
    if not parts or parts == ["**"]:
        yield os.path.normpath(folder)
    elif parts[:2] == ["**", "**"] and parts[2:]:
        yield from _matches(folder, parts[1:])
    elif parts[0] == "**":
        for below, folders, names in os.walk(folder):
            folders[:] = [name for name in folders if name != ".git"]
            yield from _among(below, [*folders, *names], parts[1:])
    elif glob.has_magic(parts[0]):
        _, folders, names = next(os.walk(folder), ("", [], []))
        yield from _among(folder, [*folders, *names], parts)
    elif os.path.lexists(path := os.path.join(folder, parts[0])):
        yield from _matches(path, parts[1:])


def _among(folder: str, names: Iterable[str], parts: Sequence[str]) -> Iterator[str]:
    for name in names:
        if fnmatchcase(name, parts[0]):
            yield from _matches(os.path.join(folder, name), parts[1:])
