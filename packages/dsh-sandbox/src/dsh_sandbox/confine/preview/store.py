"""Keep previews on disk: one folder each, with the overlay's layers and a record."""

import fcntl
import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..._common.validation import check_value
from ...errors import SandboxError
from ..folders import locked, remove
from .base import Base, as_states
from .disk import write_synced
from .tree import ROOT, Layer, State, Tree

_FORMAT = 2
ID = re.compile(r"p[0-9a-f]{8}")


@dataclass(slots=True)
class Record:
    owner: str
    """The conversation's id."""
    workspace: str
    scripts: list[str] = field(default_factory=list)
    """What the dangerous-command guard must approve before the changes reach the host."""
    applying: bool = False
    """Set from the first write to the host, by an apply or an undo, until the last is accounted for."""
    held: bool = False
    """It holds all that a conversation does, and only a person decides about it."""
    layer: str = "."
    """The folder with the overlay's layers and the base. Naming another replaces them all at once."""
    history: list[str] = field(default_factory=list)
    """The journal of each apply that can be undone, the latest last."""
    pending: str = ""
    """The journal that is being carried out."""
    closed: bool = False
    """All of it was applied. It is kept for `undo` and `log`."""


@dataclass(slots=True)
class Preview:
    folder: Path
    record: Record
    base: Base

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def layer(self) -> Path:
        return self.folder / self.record.layer

    @property
    def upper(self) -> Layer:
        return Layer(str(self.layer / "upper"))

    @property
    def host(self) -> Tree:
        return Tree(self.record.workspace)

    def save(self) -> None:
        write_synced(self.folder / "record.json", json.dumps({"format": _FORMAT, **asdict(self.record)}))

    def make_layer(self) -> None:
        """An empty one."""
        (self.layer / "work").mkdir(parents=True, exist_ok=True)
        root = self.host.state(ROOT) or State("folder", 0o755)
        self.base = Base(self.layer, since=time.time_ns())
        self.base.update(states={ROOT: root})
        self.base.save()
        (self.layer / "upper").mkdir()
        self.upper.chmod(ROOT, root.mode)  # The overlay's root takes its mode from the upper layer.

    def remove(self) -> None:
        _remove(self.folder)


class Store:
    def __init__(self, hermes_home: str, ttl_hours: int) -> None:
        self._root = Path(hermes_home, "dsh-sandbox", "previews")
        self._ttl_hours = ttl_hours

    def create(self, owner: str, workspace: str, *, held: bool = False) -> str:
        self.expire()
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = self._root / f"p{os.urandom(4).hex()}"
        folder.mkdir()
        preview = Preview(folder, Record(owner, workspace, held=held), Base(folder))
        preview.make_layer()
        preview.save()
        return folder.name

    def find_or_create_held(self, owner: str, workspace: str) -> str:
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(self._root):
            for preview_id, record in self.records().items():
                if record.held and (record.owner, record.workspace) == (owner, workspace):
                    return preview_id
            return self.create(owner, workspace, held=True)

    def ids(self) -> list[str]:
        self.expire()
        dated = {}
        for path in self._root.glob("p*/record.json"):
            with suppress(FileNotFoundError):
                dated[path.parent.name] = path.stat().st_mtime_ns
        return sorted(dated, key=dated.__getitem__)

    def records(self) -> dict[str, Record]:
        """Those that can be read, the oldest first."""
        found = {}
        for preview_id in self.ids():
            with suppress(SandboxError):
                found[preview_id] = self.peek(preview_id)
        return found

    def peek(self, preview_id: str) -> Record:
        """The record, without waiting for whoever is using the preview."""
        return self._read(preview_id)[0]

    def look(self, preview_id: str) -> Preview:
        """For reading, also while another is using it. Nothing may be saved."""
        self.expire()
        record, inline = self._read(preview_id)
        folder = self._root / preview_id
        if inline and not inline.since and _git_is_as_it_was(inline, Tree(record.workspace)):
            inline.since = time.time_ns()
        with _unless_damaged(folder):
            return Preview(folder, record, inline or Base.load(folder / record.layer))

    def _read(self, preview_id: str) -> tuple[Record, Base | None]:
        """Format 1 has the base within the record."""
        folder = self._root / preview_id
        if not ID.fullmatch(preview_id) or not (folder / "record.json").exists():
            raise self.unknown(preview_id)
        with _unless_damaged(folder):
            fields, inline = json.loads((folder / "record.json").read_text()), None
            if (version := fields.pop("format")) > _FORMAT:
                message = f"Preview {preview_id} was made by a newer dsh-sandbox. Upgrade to use it."
                raise SandboxError("SANDBOX_BAD_PREVIEW", message)
            if version == 1:
                inline = Base(folder, since=fields.pop("running_since") or 0)
                inline.update(states=as_states(fields.pop("base")), wiped=fields.pop("wiped"))
            return check_value(Record, fields, "record"), inline

    def unless_closed(self, preview: Preview) -> Preview:
        if preview.record.closed and not preview.record.applying:
            raise self.unknown(preview.id)
        return preview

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
            preview = self.look(preview_id)
            if self._read(preview_id)[1]:
                with suppress(OSError):  # On a full disk, it must still be possible to discard it.
                    preview.base.save()
                    preview.save()
            if not (preview.layer / "upper").exists():  # A discard was cut short.
                preview.make_layer()
            yield preview

    def is_stale(self, preview_id: str) -> bool:
        return (self._root / preview_id).stat().st_mtime < time.time() - self._ttl_hours * 3600

    def expire(self) -> None:
        for folder in self._root.glob("p*"):
            # One that cannot be read, is held, or is half applied may have the only copy of someone's work.
            with suppress(OSError, SandboxError):
                if self.is_stale(folder.name):
                    record = self.peek(folder.name) if (folder / "record.json").exists() else None
                    if not (record and (record.applying or record.held)):
                        with _locked(folder):
                            _remove(folder)


def _git_is_as_it_was(base: Base, host: Tree) -> bool:
    """Format 1 does not say when its commands ran, but has the digests of git's files."""
    parts = {
        path: state for path, state in base.states.items() if ".git/" in path and "/objects/" not in path
    }
    return all(host.state(path) == state for path, state in parts.items())


@contextmanager
def _unless_damaged(folder: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError):
        message = f"The record of preview {folder.name} is damaged. Its files are in {folder}."
        raise SandboxError("SANDBOX_BAD_PREVIEW", message) from None


def _locked(folder: Path) -> AbstractContextManager[None]:
    return locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove(folder: Path) -> None:
    (folder / "record.json").unlink(missing_ok=True)
    for work in (folder / "work/work", *folder.glob("*/work/work")):
        with suppress(OSError):
            work.chmod(0o700)  # The kernel makes it with mode 000.
    remove(folder)
