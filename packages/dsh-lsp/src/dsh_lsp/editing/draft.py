"""Work out what a workspace edit does to the files as they are now. An action may amend the result."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from ..client.replies import CreateFile, DeleteFile, EditFile, IfExists, MoveFile, TextEdit, WorkspaceEdit
from ..client.requests import Client
from ..errors import LspError
from ..project.paths import is_inside
from ..project.text import Text
from .changes import Change, apply_changes, changes_from
from .steps import Move


class Create(NamedTuple):
    path: str
    text: str


class Delete(NamedTuple):
    path: str


Operation = Create | Move | Delete


@dataclass(slots=True)
class Draft:
    changes: dict[str, list[Change]] = field(default_factory=dict)
    """In order, for each file by the real path that it has now."""
    operations: list[Operation] = field(default_factory=list)
    """Done in order, after the changes."""


def draft_edit(client: Client, edit: WorkspaceEdit) -> Draft:
    operations: list[Operation] = []
    edits: defaultdict[str | int, list[TextEdit]] = defaultdict(list)
    for step in edit.steps:
        if not isinstance(step, EditFile):
            operations += _operations_for(step, operations)
        elif (origin := _origin(os.path.realpath(step.path), operations)) is None:
            raise _unworkable(step.path, "has been moved or deleted")
        else:
            # A file that a link also leads to is edited under both names.
            known = set(edits[origin])
            edits[origin] += [each for each in step.edits if each not in known]

    def changes(path: str, text: Text, its_edits: list[TextEdit]) -> list[Change]:
        try:
            return changes_from(text, its_edits, edit.encoding, client.language.word)
        except ValueError as problem:
            raise untrusted(client, path, str(problem)) from None

    draft = Draft(operations=operations)
    for origin, its_edits in edits.items():
        if isinstance(origin, int):
            path = operations[origin].path
            operations[origin] = Create(path, apply_changes("", changes(path, Text("", "utf-8"), its_edits)))
        elif client.supervisor.listing.in_other_checkout(origin):
            continue
        elif refusal := client.caller.read_refusal(origin):
            raise LspError("LSP_DENIED", refusal)
        elif client.documents.agree_on(origin, (each.where for each in its_edits)):
            draft.changes[origin] = changes(origin, client.sources.text(origin), its_edits)
    return draft


def untrusted(client: Client, path: str, reason: str) -> LspError:
    message = f"The server's edit cannot be trusted in {client.shown(path)}: {reason}."
    return LspError("LSP_ERROR", f"{message} Use `references` and edit each place.")


def _operations_for(step: CreateFile | MoveFile | DeleteFile, earlier: list[Operation]) -> list[Operation]:
    path = _entry(step.path)
    if isinstance(step, CreateFile):
        return _onto(path, Create(path, ""), step.if_exists, earlier)
    if (origin := _existing(path, earlier)) is None:
        if isinstance(step, DeleteFile) and step.missing_ok:
            return []
        raise _unworkable(path, "does not exist")
    if isinstance(step, MoveFile):
        to = _entry(step.to)
        return [] if to == path else _onto(to, Move(path, to), step.if_exists, earlier)
    if not _is_plain_file(origin):
        raise _unworkable(path, "is a folder or a link, whose deletion could not be undone")
    return [Delete(path)]


def _onto(path: str, operation: Operation, if_exists: IfExists, earlier: list[Operation]) -> list[Operation]:
    if (origin := _existing(path, earlier)) is None:
        return [operation]
    if if_exists is IfExists.SKIP:
        return []
    if if_exists is IfExists.FAIL or not _is_plain_file(origin):
        raise _unworkable(path, "already exists")
    return [Delete(path), operation]


def _entry(path: str) -> str:
    """The real path, but of a link itself: moving one leaves its target alone."""
    folder, name = os.path.split(os.path.normpath(path))
    return os.path.join(os.path.realpath(folder), name)


def _origin(path: str, earlier: list[Operation]) -> str | int | None:
    """What will be at the path after these operations: a path of now, a `Create` by its index, or nothing."""
    for index, operation in reversed(list(enumerate(earlier))):
        if isinstance(operation, Move) and is_inside(path, operation.to):
            path = operation.path + path.removeprefix(operation.to)
        elif is_inside(path, operation.path):
            return index if isinstance(operation, Create) else None
    return path


def _existing(path: str, earlier: list[Operation]) -> str | int | None:
    origin = _origin(path, earlier)
    return None if isinstance(origin, str) and not os.path.lexists(origin) else origin


def _is_plain_file(origin: str | int) -> bool:
    return isinstance(origin, int) or (os.path.isfile(origin) and not os.path.islink(origin))


def _unworkable(path: str, problem: str) -> LspError:
    return LspError("LSP_ERROR", f"The edit cannot be made: {path} {problem}. No file was changed.")
