"""What the guard keeps on disk, where no command can reach it."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from ...errors import SandboxError
from ..policy.git.repository import Repository
from ..policy.model import ConfigCopy, Watched
from .files import Version

_FORMAT = 1


@dataclass(slots=True)
class Notes:
    """One for all projects. `policy.Memory` says what the first three are."""

    made: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    held: dict[str, str] = field(default_factory=dict)
    named: list[str] = field(default_factory=list)
    """Digests of the protected files that commands have made."""


@dataclass(slots=True)
class Ledger:
    """One for each repository: whose commits are whose."""

    users: list[str] = field(default_factory=list)
    """The tips that appeared while no command ran."""
    known: list[str] = field(default_factory=list)
    """The tips at the last look."""
    open: bool = False
    """Whether a command may have run since that look."""
    made: list[str] = field(default_factory=list)
    """The commits that commands made or fetched."""
    seen: dict[str, list[str]] = field(default_factory=dict)
    """For each watched file, digests of what the host has had there, such as an edit that is now stashed."""


@dataclass(slots=True)
class Journal:
    """One for each running command: all that is needed to settle it, also after a crash."""

    roots: list[str]
    skip: list[str]
    repositories: list[Repository]
    watched: list[Watched]
    copies: list[ConfigCopy]
    before: dict[str, Version]
    """The watched files."""
    shown: dict[str, str]
    """What each copy held at first."""

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        def checkout(about: dict[str, Any] | None) -> Repository | None:
            return Repository(**about) if about else None

        return cls(
            fields["roots"],
            fields["skip"],
            [Repository(**each) for each in fields["repositories"]],
            [Watched(w["path"], checkout(w["checkout"]), frozenset(w["tracked"])) for w in fields["watched"]],
            [ConfigCopy(**each) for each in fields["copies"]],
            {path: Version(*each) for path, each in fields["before"].items()},
            fields["shown"],
        )


class Records:
    """Change them only under the lock on `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sandboxes = folder / "sandboxes"
        self.refused = folder / "refused"

    def notes(self) -> Notes:
        return Notes(**_load(self.folder / "notes.json"))

    def save_notes(self, notes: Notes) -> None:
        if notes != self.notes():
            _save(self.folder / "notes.json", notes)

    @contextmanager
    def ledger(self, repository: Repository) -> Iterator[Ledger]:
        path = self.folder / f"{hashlib.sha256(os.fsencode(repository.common)).hexdigest()[:16]}.json"
        ledger = Ledger(**_load(path))
        yield ledger
        _save(path, ledger)

    def journals(self) -> dict[Path, Journal]:
        """By their sandboxes' folders."""
        found = {folder: _load(folder / "journal.json") for folder in self.sandboxes.glob("*")}
        return {folder: Journal.from_json(fields) for folder, fields in found.items() if fields}

    def save_journal(self, sandbox: Path, journal: Journal) -> None:
        # It may hold the only copy of a file of the user's.
        _save(sandbox / "journal.json", asdict(journal), sync=any(each.tracked for each in journal.watched))

    def drop_journal(self, sandbox: Path) -> None:
        (sandbox / "journal.json").unlink()


def _load(path: Path) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = json.loads(path.read_text())
        known = fields.pop("format") <= _FORMAT
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError, AttributeError):
        message = f"The sandbox's record {path} is damaged. Have the user remove it."
        raise SandboxError("SANDBOX_ERROR", message) from None
    if not known:
        raise SandboxError("SANDBOX_ERROR", f"{path} was made by a newer dsh-sandbox. Upgrade to use it.")
    return fields


def _save(path: Path, record: Notes | Ledger | dict[str, Any], *, sync: bool = False) -> None:
    fields = (
        record if isinstance(record, dict) else {name: getattr(record, name) for name in record.__slots__}
    )
    draft = path.with_suffix(".new")
    with draft.open("w") as file:
        file.write(json.dumps({"format": _FORMAT, **fields}, default=sorted))
        file.flush()
        if sync:
            os.fsync(file.fileno())
    draft.replace(path)
