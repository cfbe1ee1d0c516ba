"""The record of one apply: what it changes, and a copy of each file that it replaces."""

import hashlib
import json
import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field, replace
from io import BufferedReader

from .. import disk
from ..changes import Change
from ..git.moves import Moves
from ..store import Preview
from ..tree import State, Tree, is_folder, lineage, parent


@dataclass(frozen=True, slots=True)
class Journal:
    layer: str
    """Has the files as they were applied."""
    copies: str
    """The folder with the replaced files, each named by its digest."""
    changes: list[Change]
    moves: list[Moves] = field(default_factory=list)
    objects: list[str] = field(default_factory=list)
    """Git's. They stay after an undo, since the user's own commits may have come to need them."""
    locked: dict[str, int] = field(default_factory=dict)
    """The modes of the read-only folders, which are opened for a moment to be written in."""
    same: list[str] = field(default_factory=list)
    """The chosen paths at which the host already had what is held."""
    undoing: bool = False
    continues: bool = False
    """It finished an interrupted apply, and the two are undone together."""

    def save(self, preview: Preview) -> str:
        name = f"journal-{os.urandom(4).hex()}.json"
        fields = asdict(replace(self, changes=[])) | {
            "changes": [(c.path, c.before, c.after) for c in self.changes]
        }
        disk.write_synced(preview.folder / name, json.dumps(fields))
        return name

    def copy_of(self, preview: Preview, state: State | None) -> AbstractContextManager[BufferedReader]:
        assert state
        return Tree(str(preview.folder / self.copies)).reading(state.content)


def load(preview: Preview, name: str) -> Journal:
    fields = json.loads((preview.folder / name).read_text())
    changes = [Change(path, *(its and State(*its) for its in states)) for path, *states in fields["changes"]]
    moves = [
        Moves(
            each["folder"],
            *({key: tuple(its) for key, its in each[part].items()} for part in ("refs", "staged")),
        )
        for each in fields["moves"]
    ]
    return Journal(**fields | {"changes": changes, "moves": moves})


def keep_copies(preview: Preview, changes: Sequence[Change]) -> tuple[str, list[str]]:
    """The name of the folder, and the files that the user changed before they could be copied."""
    folder, overtaken = preview.folder / f"copies-{os.urandom(4).hex()}", []
    folder.mkdir()
    for change in changes:
        if change.before and change.before.kind == "file" and not (folder / change.before.content).exists():
            try:
                with preview.host.reading(change.path) as original, open(folder / "draft", "w+b") as copy:
                    shutil.copyfileobj(original, copy)
                    copy.seek(0)
                    digest = hashlib.file_digest(copy, "sha256").hexdigest()
            except (FileNotFoundError, NotADirectoryError):
                overtaken.append(change.path)
                continue
            (folder / "draft").replace(folder / digest)
            overtaken += [change.path] * (digest != change.before.content)
    disk.sync_all([folder, *folder.iterdir()])
    return folder.name, overtaken


def locked_folders(host: Tree, changes: Sequence[Change]) -> dict[str, int]:
    folders = {each for change in changes for each in (parent(change.path), *lineage(parent(change.path)))}
    states = {folder: host.state(folder) for folder in folders}
    return {
        path: its.mode for path, its in states.items() if its and is_folder(its) and ~its.mode & stat.S_IRWXU
    }
