"""Read an overlay's upper layer as a list of changes. Only the paths in that layer are ever looked at."""

import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .store import Preview
from .tree import ROOT, State, is_folder, parent

# Stands for a host file that changed while the command ran: nobody knows which version the command saw.
_UNKNOWN = State("unknown", 0)


@dataclass(frozen=True, slots=True)
class Change:
    path: str
    before: State | None
    after: State | None


def lineage(path: str) -> Iterator[str]:
    """A relative path, then each folder above it, without the root."""
    while path != ROOT:
        yield path
        path = parent(path)


def _layer(preview: Preview) -> dict[str, State | None]:
    """What the upper layer holds, each folder before its contents. None marks a deletion."""
    upper = preview.upper
    return {ROOT: upper.state(ROOT)} | {
        path: None if stat.S_ISCHR(status.st_mode) else upper.state(path)
        for path, status in upper.below(ROOT)
    }


def read(preview: Preview) -> list[Change]:
    """The changes, each folder before its contents."""
    record, layer = preview.record, _layer(preview)
    if record.running_since is not None:
        _record_base(preview, layer, record.running_since)
        record.running_since = None
        preview.save()
    changes = [Change(path, before, layer.get(path)) for path, before in record.base.items()]
    return sorted(
        (c for c in changes if c.before != c.after), key=lambda c: (c.path != ROOT, c.path.split("/"))
    )


def _record_base(preview: Preview, layer: Mapping[str, State | None], started_ns: int) -> None:
    record, host = preview.record, preview.host
    wiped = set(record.wiped)

    def was_wiped(path: str) -> bool:
        return not wiped.isdisjoint(lineage(path))

    def changed_meanwhile(status: os.stat_result | None) -> bool:
        return status is None or status.st_ctime_ns > started_ns

    def host_state(path: str) -> State | None:
        status, state = host.status(path), host.state(path)
        if status is None:
            # The kernel marks what it copied up, so the host must have had that file.
            lost = changed_meanwhile(host.status(parent(path))) and _was_copied_up(preview, path)
            return _UNKNOWN if lost and base.get(parent(path)) is not None else None
        return _UNKNOWN if changed_meanwhile(status) and state != layer.get(path) else state

    base = {path: state for path, state in record.base.items() if path in layer or was_wiped(path)}
    for path, state in layer.items():
        if was_wiped(path):
            base.setdefault(path, None)
            continue
        if path not in base:
            # Below a folder that the host did not have, there is nothing to look up.
            is_new = path != ROOT and base[parent(path)] is None
            base[path] = None if is_new else host_state(path)
        if is_folder(base[path]) and _hides_the_host(preview, path, state):
            wiped.add(path)
            if is_folder(host.state(path)):
                base |= {inner: host_state(inner) for inner, _ in host.below(path) if inner not in base}
    record.base, record.wiped = base, sorted(wiped)


def _hides_the_host(preview: Preview, path: str, state: State | None) -> bool:
    return not is_folder(state) or preview.upper.attribute(path, "user.overlay.opaque") == b"y"


def _was_copied_up(preview: Preview, path: str) -> bool:
    return (
        preview.upper.status(path) is not None
        and preview.upper.attribute(path, "user.overlay.origin") is not None
    )


def replaced(preview: Preview) -> frozenset[str]:
    """The host's absolute paths in whose place the overlay has something else, or nothing."""
    record = preview.record
    paths = {*record.wiped, *(path for path, state in record.base.items() if not is_folder(state))}
    return frozenset(os.path.join(record.workspace, path) for path in paths)


def summarise(changes: Sequence[Change]) -> dict[str, list[str]]:
    """The changed paths by kind of change. A folder that comes or goes is implied by what is in it."""
    occupied = {parent(change.path) for change in changes}
    summary: dict[str, list[str]] = {"added": [], "modified": [], "deleted": []}
    for change in changes:
        how = "added" if change.before is None else "deleted" if change.after is None else "modified"
        if not is_folder(change.after or change.before):
            summary[how].append(change.path)
        elif how == "modified" or change.path not in occupied:
            summary[how].append(f"{change.path}/")
    return summary
