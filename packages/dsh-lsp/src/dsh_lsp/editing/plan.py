"""Check a draft, and work out what each file will hold and the steps that write it."""

import hashlib
import os
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..answers import Place
from ..client.requests import Client
from ..errors import LspError
from ..project.text import Text, read_bytes
from .changes import Preview, apply_changes
from .draft import Create, Delete, Draft, Operation
from .journal import Record
from .steps import Folder, Move, Step, Write, relocated


@dataclass(frozen=True)
class Plan:
    record: Record
    previews: Mapping[str, Preview]
    texts: Mapping[str, Text]
    """What each changed file will hold, by the path that it has now."""

    @property
    def changed(self) -> list[Place]:
        """Each change as it will read, in a file that still has its old path."""
        return [place for preview in self.previews.values() for place in preview.changed]

    @cached_property
    def moves(self) -> list[Move]:
        return [step for step in self.record.steps if isinstance(step, Move)]

    def after(self, place: Place) -> Place:
        preview = self.previews.get(place.spot.path)
        moved = preview.place_of(place.spot) if preview else place
        return self.relocated(moved._replace(why=place.why, receiver=place.receiver))

    def relocated(self, place: Place) -> Place:
        return place._replace(spot=place.spot._replace(path=relocated(place.spot.path, self.moves)))


def make_plan(client: Client, draft: Draft, title: str) -> Plan:
    changes = {path: each for path, each in sorted(draft.changes.items()) if each}
    moves = [each for each in draft.operations if isinstance(each, Move)]
    for path in [*changes, *(each.path for each in draft.operations), *(move.to for move in moves)]:
        check_inside(client, path)
    writes, previews, texts = {}, {}, {}
    for path, each in changes.items():
        text = client.sources.text(path)
        edited = apply_changes(text.original, each)
        writes[path] = _rewrite(client, path, edited)
        previews[path] = Preview(path, each, edited)
        texts[path] = Text(edited, text.encoding, text.bom)
    steps = [*writes.values(), *_steps(draft.operations, writes)]
    moved = {path for move in moves for path in files_in(move.path)} - writes.keys()
    digests = {relocated(path, moves): digest(path) for path in moved if "/__pycache__/" not in path}
    record = Record(client.supervisor.workspace.repository, client.root, title, steps, digests)
    return Plan(record, previews, texts)


def check_inside(client: Client, path: str) -> None:
    if path == client.root or not client.code.is_own(path):
        raise LspError(
            "LSP_DENIED", f"The edit would change {path}, which is not part of the workspace {client.root}."
        )


def files_in(path: str) -> list[str]:
    """The file itself, or all that lie in the folder."""
    if os.path.islink(path) or not os.path.isdir(path):
        return [path]
    return [f"{folder}/{name}" for folder, _, files in os.walk(path) for name in files]


def digest(path: str) -> str:
    """Empty for what is no regular file."""
    if os.path.islink(path) or not os.path.isfile(path):
        return ""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _steps(operations: Sequence[Operation], writes: Mapping[str, Write]) -> list[Step]:
    steps: list[Step] = []
    contents = {path: write.after for path, write in writes.items()}

    def origin(path: str) -> str:
        return relocated(path, [(step.to, step.path) for step in reversed(steps) if isinstance(step, Move)])

    def make_folder(folder: str) -> None:
        if not os.path.isdir(origin(folder)) and Folder(folder, True) not in steps:
            make_folder(os.path.dirname(folder))
            steps.append(Folder(folder, True))

    for operation in operations:
        match operation:
            case Create(path, text):
                make_folder(os.path.dirname(path))
                contents[origin(path)] = text.encode()
                steps.append(Write(path, None, text.encode()))
            case Move(_, to):
                make_folder(os.path.dirname(to))
                steps.append(operation)
            case Delete(path) if (source := origin(path)) in contents:
                steps.append(Write(path, contents[source], None))
            case Delete(path):
                source = origin(path)
                steps.append(Write(path, read_bytes(source), None, stat.S_IMODE(os.stat(source).st_mode)))
    return steps


def _rewrite(client: Client, path: str, edited: str) -> Write:
    text, shown = client.sources.text(path), client.shown(path)
    try:
        before, after = text.encode(text.original), text.encode(edited)
    except UnicodeError:
        message = f"The new text cannot be written in {text.encoding_for(edited)}, the encoding of {shown}."
        raise LspError("LSP_BAD_ARGS", message) from None
    except ValueError as problem:
        raise LspError("LSP_ERROR", f"{shown} cannot be changed: {problem}.") from None
    if before != read_bytes(path):
        client.doubt(f"{shown} would not keep its exact bytes in {text.encoding}")
    return Write(path, before, after)
