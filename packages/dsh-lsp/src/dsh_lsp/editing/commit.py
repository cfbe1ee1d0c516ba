"""Change, create, move and delete several files: all of them, or none."""

import contextlib
import os
import secrets
import shutil
import threading
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import LspError
from ..project.paths import is_inside
from ..project.stamps import Snapshot
from ..project.text import read_bytes

_ONE_AT_A_TIME = threading.Lock()


class Rewrite(NamedTuple):
    path: str
    before: bytes
    after: bytes


class Create(NamedTuple):
    path: str
    text: str


class Move(NamedTuple):
    path: str
    to: str


class Delete(NamedTuple):
    path: str


Operation = Create | Move | Delete


def relocated(path: str, move: Move) -> str:
    return move.to + path.removeprefix(move.path) if is_inside(path, move.path) else path


def with_contents(path: str) -> list[str]:
    folders = () if os.path.islink(path) else os.walk(path)
    return [path, *(f"{folder}/{name}" for folder, inner, files in folders for name in inner + files)]


def doomed_files(operations: Sequence[Operation]) -> Snapshot:
    """The files that would be deleted, as they are now."""
    paths = []
    for count, operation in enumerate(operations):
        if isinstance(operation, Delete):
            path = operation.path
            for move in (each for each in reversed(operations[:count]) if isinstance(each, Move)):
                path = relocated(path, Move(move.to, move.path))
            paths += with_contents(path)
    return Snapshot(path for path in paths if not os.path.isdir(path))


def commit(rewrites: Sequence[Rewrite], operations: Sequence[Operation], deleted: Snapshot) -> None:
    """Both versions of every file are written out first, so that undoing needs no space, only renames."""
    with _ONE_AT_A_TIME, contextlib.closing(_Transaction()) as transaction:
        try:
            stale = doomed_files(operations).changes_since(deleted).paths
            copies = [transaction.stage(each) for each in rewrites]
            stale += [each.path for each in rewrites if read_bytes(each.path) != each.before]
            if stale:
                raise ValueError(f"{stale[0]} has changed since it was read")
            for each, (new, old) in zip(rewrites, copies, strict=True):
                os.replace(new, each.path)
                transaction.undo.append(Move(old, each.path))
            for operation in operations:
                transaction.perform(operation)
        except BaseException as error:
            stuck = transaction.roll_back()
            if not isinstance(error, OSError | ValueError):
                raise
            kept = ", ".join(f"{each.to} is kept as {each.path}" for each in stuck)
            outcome = f"Some files could not be put back: {kept}." if stuck else "No file was changed."
            raise LspError("LSP_ERROR", f"The edit failed: {error}. {outcome}") from None


class _Transaction:
    """Every step is a rename, so a list of renames takes them all back."""

    def __init__(self) -> None:
        self.undo: list[Move] = []
        self._temporary: list[str] = []
        self._new_folders: list[str] = []

    def stage(self, rewrite: Rewrite) -> tuple[str, str]:
        """The new version and the old one, beside the file and with its owner and mode."""
        path, status = rewrite.path, os.stat(rewrite.path)
        if not status.st_mode & 0o222 or not os.access(path, os.W_OK):
            raise ValueError(f"{path} is read-only")
        copies = (
            self._write_beside(path, rewrite.after, 0o600),
            self._write_beside(path, rewrite.before, 0o600),
        )
        for copy in copies:
            # Only root may give a file away. Owner before mode: changing the owner clears the setuid bits.
            with contextlib.suppress(PermissionError):
                os.chown(copy, status.st_uid, status.st_gid)
            shutil.copystat(path, copy)
            os.utime(copy)
        return copies

    def perform(self, operation: Operation) -> None:
        match operation:
            case Create(path, text):
                self._make_folder(os.path.dirname(path))
                move = Move(self._write_beside(path, text.encode(), 0o666), path)
            case Move(_, to):
                self._make_folder(os.path.dirname(to))
                move = operation
            case Delete(path):
                move = Move(path, self._name_beside(path))
        if os.path.lexists(move.to):
            raise ValueError(f"{move.to} already exists")
        self._rename(move)
        self.undo.append(Move(move.to, move.path))

    def roll_back(self) -> list[Move]:
        """Returns the renames that failed. Their files are not cleared away."""
        stuck = []
        for move in reversed(self.undo):
            try:
                self._rename(move)
            except OSError:
                stuck.append(move)
        kept = {move.path for move in stuck}
        self._temporary = [path for path in self._temporary if path not in kept]
        self.close()
        for folder in reversed(self._new_folders):
            with contextlib.suppress(OSError):
                os.rmdir(folder)
        return stuck

    def close(self) -> None:
        while self._temporary:
            path = self._temporary.pop()
            with contextlib.suppress(OSError):
                (shutil.rmtree if _is_folder(path) else os.unlink)(path)

    def _rename(self, move: Move) -> None:
        os.replace(*move)
        if _is_folder(move.to):
            # Our files inside it have moved too. One that is the folder itself is still to be cleared there.
            self._temporary = [
                path if path == move.path else relocated(path, move) for path in self._temporary
            ]

    def _name_beside(self, path: str) -> str:
        self._temporary.append(f"{os.path.dirname(path)}/.dsh-lsp-{secrets.token_hex(8)}.tmp")
        return self._temporary[-1]

    def _write_beside(self, path: str, content: bytes, mode: int) -> str:
        name = self._name_beside(path)
        with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content)
        return name

    def _make_folder(self, folder: str) -> None:
        if not os.path.isdir(folder):
            self._make_folder(os.path.dirname(folder))
            os.mkdir(folder)
            self._new_folders.append(folder)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)
