"""`remote_copy`: list the source, check both ends, pack into a temporary file, and unpack."""

import mmap
import os
import posixpath
import tempfile
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import IO

from ...errors import SandboxError
from ...host import commands
from ...remote import manifest, session
from ...remote.hosts import Host
from ...remote.manifest import Entry, Selection
from ..calls import Call, Result
from . import files, permissions
from .arguments import CopyCall, Direction
from .local_end import OnTheHost, local_end

_MAX_NAMED = 30
_NAME_CHARS = 200


def copy(call: Call, given: CopyCall, remote: Host) -> Result:
    is_upload = given.direction is Direction.UPLOAD
    place = (permissions.to_write if is_upload else permissions.to_read)(remote, given.remote_path)
    call.admit(allow_host=call.settings.allow_host, toolset="file")
    with local_end(call) as local, tempfile.TemporaryFile(buffering=0) as spool:
        move = _upload if is_upload else _download
        answer, (entries, left_out) = move(call, given, remote, place, local, spool)
    named = {call.redact(name)[-_NAME_CHARS:]: why for name, why in islice(left_out.items(), _MAX_NAMED)}
    more = len(left_out) - len(named)
    return {
        **answer,
        "files": sum(entry.kind != "folder" for entry in entries),
        "bytes": manifest.size_of(entries),
        **({"left_out": named} if named else {}),
        **({"truncated": f"{more:,} more were left out."} if more else {}),
    }


def _upload(
    call: Call, given: CopyCall, remote: Host, place: dict[str, object], local: OnTheHost, spool: IO[bytes]
) -> tuple[Result, Selection]:
    there = partial(session.perform, remote, timeout=remote.command_timeout, interrupted=call.interrupted)
    why_withheld = local.withholder()
    named = os.path.realpath(os.path.join(local.here, os.path.expanduser(given.local_path)))
    _refuse(call, named, why_withheld(named))
    listed = local.perform(_listing(given, given.local_path))
    source = listed["path"]
    selection = manifest.select(
        manifest.read(listed["entries"]), lambda name: why_withheld(_below(source, name))
    )
    _refuse(call, source, selection.left_out.get(""))
    entries = selection.entries
    job = place | _arrival(given, given.local_path, entries)
    found = there(job | {"do": "check"})
    job["path"] = target = found["path"]
    _keep_the_masks(call, source, target, entries)
    permissions.get_consent(call, remote, _files_below(target, entries))
    local.perform({"do": "pack", "path": source, "entries": entries}, spool)
    _check_length(spool, entries)
    size = manifest.size_of(entries)
    payload = memoryview(mmap.mmap(spool.fileno(), size, access=mmap.ACCESS_READ) if size else b"")
    for name, text in _texts(entries, payload, set(found["old_files"])):
        files.refuse_masks(call, remote, place | {"path": _below(target, name)}, text)
    return there(job | {"do": "unpack"}, payload=payload), selection


def _download(
    call: Call, given: CopyCall, remote: Host, place: dict[str, object], local: OnTheHost, spool: IO[bytes]
) -> tuple[Result, Selection]:
    there = partial(session.perform, remote, timeout=remote.command_timeout, interrupted=call.interrupted)
    listed = there(place | _listing(given, given.remote_path))
    source, selection = listed["path"], manifest.select(manifest.read(listed["entries"]), lambda name: None)
    _refuse(call, source, selection.left_out.get(""))
    entries = selection.entries
    job = {"path": given.local_path, **_arrival(given, given.remote_path, entries)}
    job["path"] = target = local.perform(job | {"do": "check"})["path"]
    _keep_the_masks(call, source, target, entries)
    paths = _files_below(target, entries)
    local.admit_writes(paths + _empty_folders(target, entries))
    size = manifest.size_of(entries)

    def keep(data: bytes) -> None:
        if spool.tell() <= size:
            spool.write(data)

    there(place | {"do": "pack", "path": source, "entries": entries}, sinks={"data": keep})
    _check_length(spool, entries)
    spool.seek(0)
    return local.unpack(job | {"do": "unpack"}, spool, paths), selection


def _listing(given: CopyCall, path: str) -> dict[str, object]:
    limits = {"max_bytes": manifest.MAX_BYTES, "max_entries": manifest.MAX_ENTRIES}
    exclude = [
        pattern.removeprefix(".") if pattern.startswith("./") else pattern for pattern in given.exclude
    ]
    return {"do": "list_tree", "path": path, "exclude": [each.rstrip("/") for each in exclude], **limits}


def _arrival(given: CopyCall, source: str, entries: Sequence[Entry]) -> dict[str, object]:
    return {
        "name": posixpath.basename(posixpath.normpath(source)),
        "entries": entries,
        "overwrite": given.overwrite,
    }


def _texts(
    entries: Sequence[Entry], contents: memoryview, names: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Of these files, those that the model could have written from what it read."""
    start = 0
    for entry in (each for each in entries if each.kind == "file"):
        if entry.name in names and entry.size <= files.MAX_BYTES:
            data = contents[start : start + entry.size].tobytes()
            if b"\0" not in data:
                yield entry.name, data.decode(errors="replace")
        start += entry.size


def _below(top: str, name: str) -> str:
    return posixpath.join(top, name) if name else top


def _files_below(top: str, entries: Sequence[Entry]) -> list[str]:
    return [_below(top, entry.name) for entry in entries if entry.kind != "folder"]


def _empty_folders(top: str, entries: Sequence[Entry]) -> list[str]:
    parents = {posixpath.dirname(entry.name) for entry in entries if entry.name}
    return [
        _below(top, entry.name) for entry in entries if entry.kind == "folder" and entry.name not in parents
    ]


def _refuse(call: Call, path: str, reason: str | None) -> None:
    call.refuse_if(reason and f"{path:.500} can't be copied: {reason}. Tell the user if you need it.")


def _keep_the_masks(call: Call, source: str, target: str, entries: Sequence[Entry]) -> None:
    """In a folder every file keeps its name, and so its masks."""
    before, after = (commands.masks_settings(commands.file_redactor(path)) for path in (source, target))
    if entries[0].kind == "file" and before and not after:
        call.refuse_if(
            f"Hermes masks the secrets in {source} because of its name. Give the copy the same name."
        )


def _check_length(spool: IO[bytes], entries: Sequence[Entry]) -> None:
    if os.fstat(spool.fileno()).st_size != manifest.size_of(entries):
        raise SandboxError(
            "REMOTE_CHANGED", "What was read is not what was listed, so nothing was copied. Retry."
        )
