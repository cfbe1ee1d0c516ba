"""`remote_copy`: list the source, check both ends, pack into a temporary file, and unpack."""

import mmap
import os
import posixpath
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, islice, starmap
from typing import IO, Any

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
_WITHOUT_THEM = (
    " Nothing was copied. The other files need no approval: put these in exclude to copy the rest."
)

_Pack = Callable[[Sequence[Entry], IO[bytes]], None]
"""Puts the contents of these files into an empty temporary file."""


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
        **local.notes(),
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
    _keep_the_masks(call, (given.local_path, source), (given.remote_path, target), entries)
    permissions.get_consent(call, remote, _files_below(target, entries), _advice(entries))
    _pack_here(local, source, entries, spool)
    _refuse_masks(target, entries, spool, found["old_files"], partial(_pack_there, there, place, target))
    size = manifest.size_of(entries)
    payload = memoryview(mmap.mmap(spool.fileno(), size, access=mmap.ACCESS_READ) if size else b"")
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
    found = local.perform(job | {"do": "check"})
    job["path"] = target = found["path"]
    _keep_the_masks(call, (given.remote_path, source), (given.local_path, target), entries)
    paths = _files_below(target, entries)
    local.admit_writes(paths + _empty_folders(target, entries), _advice(entries))
    _pack_there(there, place, source, entries, spool)
    _refuse_masks(target, entries, spool, found["old_files"], partial(_pack_here, local, target))
    spool.seek(0)
    return local.unpack(job | {"do": "unpack"}, spool, paths), selection


def _pack_here(local: OnTheHost, top: str, entries: Sequence[Entry], spool: IO[bytes]) -> None:
    local.perform({"do": "pack", "path": top, "entries": entries}, spool)
    _check_length(spool, entries)


def _pack_there(
    there: Callable[..., object],
    place: dict[str, object],
    top: str,
    entries: Sequence[Entry],
    spool: IO[bytes],
) -> None:
    size = manifest.size_of(entries)

    def keep(data: bytes) -> None:
        if spool.tell() <= size:
            spool.write(data)

    there(place | {"do": "pack", "path": top, "entries": entries}, sinks={"data": keep})
    _check_length(spool, entries)


def _advice(entries: Sequence[Entry]) -> str:
    """Hermes' refusal says not to try again, and most projects have an AGENTS.md."""
    return _WITHOUT_THEM if entries[1:] else ""


def _listing(given: CopyCall, path: str) -> dict[str, object]:
    limits = {"max_bytes": manifest.MAX_BYTES, "max_entries": manifest.MAX_ENTRIES}
    exclude = [re.sub(r"^(!?)\./", r"\1/", pattern) for pattern in given.exclude]
    return {"do": "list_tree", "path": path, "exclude": exclude, **limits}


def _arrival(given: CopyCall, source: str, entries: Sequence[Entry]) -> dict[str, object]:
    return {
        "name": posixpath.basename(posixpath.normpath(source)),
        "entries": entries,
        "overwrite": given.overwrite,
    }


def _refuse_masks(
    target: str, entries: Sequence[Entry], spool: IO[bytes], old_files: Sequence[Sequence[Any]], pack: _Pack
) -> None:
    """The model could have written any small text file from what it read."""
    old = {entry.name: entry for entry in starmap(Entry, old_files)}
    places = {
        entry.name: (entry.size, start)
        for entry, start in _packed(entries)
        if entry.name in old and entry.size <= files.MAX_BYTES
    }

    def new(name: str) -> bytes:
        return os.pread(spool.fileno(), *places[name])

    suspects = [old[name] for name in places if _looks_masked(new(name))]
    if not suspects:
        return
    for entry in suspects:
        if entry.size > files.MAX_BYTES:
            files.refuse_masks(_below(target, entry.name), None, "")
    with tempfile.TemporaryFile(buffering=0) as olds:
        pack(suspects, olds)
        for entry, start in _packed(suspects):
            before, after = os.pread(olds.fileno(), entry.size, start), new(entry.name)
            if before != after:
                files.refuse_masks(_below(target, entry.name), before, after.decode(errors="replace"))


def _looks_masked(data: bytes) -> bool:
    return b"\0" not in data and bool(commands.MASK.search(data.decode(errors="replace")))


def _packed(entries: Sequence[Entry]) -> Iterator[tuple[Entry, int]]:
    """Each file, and where its contents start."""
    regular = [entry for entry in entries if entry.kind == "file"]
    return zip(regular, accumulate((entry.size for entry in regular), initial=0), strict=False)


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


def _keep_the_masks(
    call: Call, sources: Sequence[str], targets: Sequence[str], entries: Sequence[Entry]
) -> None:
    """Each end has two paths: the one that was named, and the resolved one."""

    def is_masked(tops: Sequence[str], name: str) -> bool:
        return commands.masks_settings(commands.file_redactor(*(_below(top, name) for top in tops)))

    for name in (entry.name for entry in entries if entry.kind == "file"):
        if is_masked(sources, name) and not is_masked(targets, name):
            cause = f"Hermes masks the secrets in {_below(sources[0], name)} because of its name"
            call.refuse_if(f"{cause}. Give the copy the same name, in a folder of the same name.")


def _check_length(spool: IO[bytes], entries: Sequence[Entry]) -> None:
    if os.fstat(spool.fileno()).st_size != manifest.size_of(entries):
        raise SandboxError(
            "REMOTE_CHANGED", "What was read is not what was listed, so nothing was copied. Retry."
        )
