"""Keep previews on disk: one folder each, with the overlay's layers and a record."""

import fcntl
import json
import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..._common.validation import check_value
from ...errors import SandboxError
from ..folders import locked, remove
from .tree import State, Tree

_FORMAT = 1
_ID = re.compile(r"p[0-9a-f]{8}")


@dataclass(slots=True)
class Record:
    owner: str
    """The conversation's id."""
    workspace: str
    scripts: list[str] = field(default_factory=list)
    """What the dangerous-command guard must approve before the changes reach the host."""
    base: dict[str, State | None] = field(default_factory=dict)
    """What the host had at each path when the preview first touched it."""
    wiped: list[str] = field(default_factory=list)
    """The host's folders that were deleted or replaced, with all in them."""
    running_since: int | None = None
    """Set from the start of a command until `base` has caught up with it."""
    applying: bool = False


@dataclass(frozen=True, slots=True)
class Preview:
    folder: Path
    record: Record

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def upper(self) -> Tree:
        return Tree(str(self.folder / "upper"))

    @property
    def host(self) -> Tree:
        return Tree(self.record.workspace)

    def save(self) -> None:
        fields = {name: getattr(self.record, name) for name in Record.__slots__}
        draft = self.folder / "record.new"
        draft.write_text(json.dumps({"format": _FORMAT, **fields}))
        draft.replace(self.folder / "record.json")

    def remove(self) -> None:
        _remove(self.folder)


class Store:
    def __init__(self, hermes_home: str, ttl_hours: int) -> None:
        self._root = Path(hermes_home, "dsh-sandbox", "previews")
        self._ttl_hours = ttl_hours

    def create(self, owner: str, workspace: str) -> str:
        self.expire()
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = self._root / f"p{os.urandom(4).hex()}"
        folder.mkdir()
        (folder / "work").mkdir()
        (folder / "upper").mkdir()
        # The overlay's root takes its mode from the upper layer.
        (folder / "upper").chmod(stat.S_IMODE(os.stat(workspace).st_mode))
        Preview(folder, Record(owner, workspace)).save()
        return folder.name

    def ids(self) -> list[str]:
        self.expire()
        return [path.parent.name for path in sorted(self._root.glob("p*/record.json"), key=os.path.getmtime)]

    def peek(self, preview_id: str) -> Record:
        """The record, without waiting for whoever is using the preview."""
        path = self._root / preview_id / "record.json"
        if not _ID.fullmatch(preview_id) or not path.exists():
            raise self.unknown(preview_id)
        try:
            fields = json.loads(path.read_text())
            if fields.pop("format") > _FORMAT:
                message = f"Preview {preview_id} was made by a newer dsh-sandbox. Upgrade to use it."
                raise SandboxError("SANDBOX_BAD_PREVIEW", message)
            record: Record = check_value(Record, fields, "record")
            return record
        except (ValueError, KeyError, TypeError, AttributeError):
            message = (
                f"The record of preview {preview_id} is damaged. Its files are in {path.parent / 'upper'}."
            )
            raise SandboxError("SANDBOX_BAD_PREVIEW", message) from None

    def unknown(self, preview_id: str) -> SandboxError:
        return SandboxError(
            "SANDBOX_UNKNOWN_PREVIEW",
            f"There is no preview {preview_id!r:.60} here. It was applied or discarded, lay unused for "
            f'{self._ttl_hours} hours, or belongs to another conversation. Run again with mode "preview".',
        )

    @contextmanager
    def open(self, preview_id: str) -> Iterator[Preview]:
        """Exclusive use of a preview, among threads and processes."""
        self.expire()
        self.peek(preview_id)
        folder = self._root / preview_id
        with ExitStack() as lock:
            try:
                lock.enter_context(_locked(folder))
            except BlockingIOError:
                message = f"Preview {preview_id} is in use by another call. Try again when that has ended."
                raise SandboxError("SANDBOX_BUSY", message) from None
            yield Preview(folder, self.peek(preview_id))

    def expire(self) -> None:
        oldest = time.time() - self._ttl_hours * 3600
        for folder in self._root.glob("p*"):
            # One that cannot be read, or is half applied, may hold the only copy of someone's work.
            with suppress(OSError, SandboxError):
                if folder.stat().st_mtime < oldest:
                    with _locked(folder):
                        if not (folder / "record.json").exists() or not self.peek(folder.name).applying:
                            _remove(folder)


def _locked(folder: Path) -> AbstractContextManager[None]:
    return locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove(folder: Path) -> None:
    (folder / "record.json").unlink(missing_ok=True)
    with suppress(OSError):
        (folder / "work" / "work").chmod(0o700)  # The kernel makes it with mode 000.
    remove(folder)
