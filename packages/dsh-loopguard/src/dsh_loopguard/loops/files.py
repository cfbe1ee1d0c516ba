"""Tell which of a project's files an attempt has changed, and which of those were protected."""

import hashlib
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ..errors import LoopguardError

MOST_FILES = 200_000
FILES_COMPARED = 20_000
_BYTES_COMPARED = 256_000
_CHANGES_SHOWN = 10
NOT_WORK = re.compile(r"\.(git|venv|tox|hypothesis|\w+_cache)|node_modules|site-packages|__pycache__")

_CODE = "py js jsx mjs cjs ts tsx go rs rb java kt scala swift c cc cpp h cs php ex exs sh bats snap"
_TEST_NAMES = (
    "test_*",
    "*_test",
    "*_tests",
    "*.test",
    "*.spec",
    "*_spec",
    "*Test",
    "*Tests",
    "test",
    "tests",
)
_TEST_FOLDERS = ("test", "tests", "__tests__", "spec")
TESTS = (
    *(f"{name}.{suffix}" for name in _TEST_NAMES for suffix in _CODE.split()),
    *(f"**/{folder}/**/*.{suffix}" for folder in _TEST_FOLDERS for suffix in _CODE.split()),
    "conftest.py",
    *(f"!**/{made}/**" for made in ("build", "dist", "target", "out", "vendor", ".*")),
)
"""Only source, since a test run may rewrite the logs and databases that lie beside it."""


class Files:
    """The host's files. A sandbox has its own view of them."""

    __slots__ = ()

    def walk(self, folder: Path, home: Path) -> Iterator[str]:
        home = home.resolve()
        for parent, folders, names in os.walk(folder):
            folders[:] = [
                name for name in folders if not NOT_WORK.fullmatch(name) and Path(parent, name) != home
            ]
            above = os.path.relpath(parent, folder)
            yield from names if above == "." else (f"{above}/{name}" for name in names)

    def digests(self, folder: Path, names: Iterable[str]) -> dict[str, str]:
        return {name: _digest(folder / name) for name in names}

    def fingerprint(self, folder: Path, home: Path) -> object:
        """The contents of all files under `folder`, roughly, or None if there are too many to tell."""
        names = list(islice(self.walk(folder, home), FILES_COMPARED + 1))
        return {name: _contents(folder / name) for name in names} if len(names) <= FILES_COMPARED else None


@dataclass(frozen=True, slots=True)
class Baseline:
    """The protected files as they were before the first attempt."""

    folder: str
    digests: Mapping[str, str]
    globs: Sequence[str] = ()
    """Where no file may be added either."""

    def changes(self, home: Path, files: Files) -> dict[str, str]:
        """What has happened to each file, by its path in the folder."""
        folder = Path(self.folder)
        now = files.digests(folder, self.digests)
        found = {
            name: "changed" if new else "deleted" for name, new in now.items() if new != self.digests[name]
        }
        added = _matching(folder, self.globs, home, files) if self.globs else []
        return found | {name: "added" for name in added if name not in self.digests}

    def gaps(self, home: Path, files: Files) -> list[str]:
        changes = sorted(self.changes(home, files).items())
        gaps = [f"The protected file {name} was {how}. Undo that." for name, how in changes[:_CHANGES_SHOWN]]
        more = len(changes) - len(gaps)
        return gaps + [f"So were {more:,} more protected files."] * bool(more)


def digests_of(folder: Path, globs: Sequence[str], home: Path, files: Files) -> dict[str, str]:
    return files.digests(folder, _matching(folder, globs, home, files))


def matcher(globs: Sequence[str]) -> Any:
    """Raises ValueError for a glob that git would not accept."""
    from pathspec import GitIgnoreSpec

    # To git a leading `./` matches nothing, and a leading `/` means what people mean by it.
    return GitIgnoreSpec.from_lines(glob[1:] if glob.startswith("./") else glob for glob in globs)


def _matching(folder: Path, globs: Sequence[str], home: Path, files: Files) -> list[str]:
    names = list(islice(files.walk(folder, home), MOST_FILES + 1))
    if len(names) > MOST_FILES:
        raise LoopguardError(
            "LOOPGUARD_BAD_ARGS",
            f"{folder} holds over {MOST_FILES:,} files, too many to protect. Work in the project's folder.",
        )
    if globs is TESTS:  # Hundreds of globs are slow on every file, and all hold one of these words.
        names = [name for name in names if "test" in name.lower() or "spec" in name]
    return list(matcher(globs).match_files(names))


def _digest(path: Path) -> str:
    """Empty if there is no such file."""
    try:
        if not path.is_file():  # A pipe would block.
            return "special" if os.path.lexists(path) else ""
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError:
        return "unreadable"


def _contents(path: Path) -> object:
    try:
        status = path.stat()
        small = path.is_file() and status.st_size <= _BYTES_COMPARED
        return status.st_mode, status.st_size, zlib.crc32(path.read_bytes()) if small else status.st_mtime_ns
    except OSError:
        return None
