"""A few questions to ask of a path."""

import os
import platform
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ...errors import Unavailable
from .known_paths import SYSTEM_FOLDERS, SYSTEM_TREES


def within(path: str, folder: str) -> bool:
    """Whether a normalised path is the folder or lies below it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def within_any(path: str, folders: Iterable[str]) -> bool:
    return any(within(path, folder) for folder in folders)


def relative(paths: Iterable[str], folder: str) -> list[str]:
    """In order, and for those that lie in the folder, as seen from there."""
    return sorted(os.path.relpath(path, folder) if within(path, folder) else path for path in paths)


def upwards(path: str) -> Iterator[str]:
    """An absolute path, then each folder above it."""
    while path != "/":
        yield path
        path = path[: path.rindex("/")] or "/"
    yield "/"


def resolve(path: str) -> str | None:
    """Where a path leads, or None if nowhere. The kernel answers ten times faster than realpath does."""
    if not os.access(path, os.F_OK):
        return None
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return None
    try:
        return os.readlink(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)


def holds_something(folder: str) -> bool:
    with suppress(OSError), os.scandir(folder) as entries:
        return any(entries)
    return False


def is_system(path: str) -> bool:
    nearest = next(p for p in upwards(path) if p in SYSTEM_TREES or p in SYSTEM_FOLDERS)
    return nearest == path or nearest in SYSTEM_TREES


def system_program(name: str) -> str | None:
    """Find a program without PATH, which may name a folder that an earlier command could write to."""
    return shutil.which(name, path="/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin")


def require_linux() -> None:
    """The tables of paths are Linux's, and so is the only back end."""
    if platform.system() != "Linux":
        raise Unavailable(
            f"The sandbox needs Linux, and this is {platform.system()}.",
            "Run Hermes on Linux (a virtual machine or WSL 2 will do), or use its Docker terminal backend.",
        )
