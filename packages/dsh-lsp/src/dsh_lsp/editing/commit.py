"""Change several files: all of them, or none."""

import contextlib
import os
import shutil
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import LspError
from ..project.text import read_bytes

_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True, slots=True)
class Rewrite:
    path: str
    before: bytes
    after: bytes


def commit(rewrites: Sequence[Rewrite], moves: Sequence[tuple[str, str]]) -> None:
    with _ONE_AT_A_TIME:
        _commit(rewrites, moves)


def _commit(rewrites: Sequence[Rewrite], moves: Sequence[tuple[str, str]]) -> None:
    """Both versions of every file are written out first, so that undoing needs no space, only renames."""
    staged: list[str] = []
    undo: list[tuple[str, str]] = []
    try:
        copies = [
            (_stage(each.path, each.after, staged), _stage(each.path, each.before, staged))
            for each in rewrites
        ]
        for each in rewrites:
            if read_bytes(each.path) != each.before:
                raise ValueError(f"{each.path} has changed since it was read")
        for each, (new, old) in zip(rewrites, copies, strict=True):
            os.replace(new, each.path)
            undo.append((old, each.path))
        for source, destination in moves:
            if os.path.lexists(destination):
                raise ValueError(f"{destination} already exists")
            os.rename(source, destination)
            undo.append((destination, source))
    except BaseException as error:
        stuck = _undo(undo)
        staged = [path for path in staged if path not in stuck]
        if not isinstance(error, OSError | ValueError):
            raise
        kept = ", ".join(f"{path} is kept as {copy}" for copy, path in stuck.items())
        outcome = f"Some files could not be put back: {kept}." if stuck else "No file was changed."
        raise LspError("LSP_ERROR", f"The rename failed: {error}. {outcome}") from None
    finally:
        for path in staged:
            with contextlib.suppress(OSError):
                os.unlink(path)


def _stage(path: str, content: bytes, staged: list[str]) -> str:
    status = os.stat(path)
    if not status.st_mode & 0o222 or not os.access(path, os.W_OK):
        raise ValueError(f"{path} is read-only")
    descriptor, copy = tempfile.mkstemp(dir=os.path.dirname(path), prefix=".dsh-lsp-", suffix=".tmp")
    staged.append(copy)
    with open(descriptor, "wb") as file:
        file.write(content)
    # Only root may give a file away. Owner before mode: changing the owner clears the setuid bits.
    with contextlib.suppress(PermissionError):
        os.chown(copy, status.st_uid, status.st_gid)
    shutil.copystat(path, copy)
    os.utime(copy)
    return copy


def _undo(renames: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Returns the renames that failed."""
    stuck = {}
    for source, destination in reversed(renames):
        try:
            os.replace(source, destination)
        except OSError:
            stuck[source] = destination
    return stuck
