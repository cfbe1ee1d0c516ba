"""Make the host's workspace look as the overlay does. Every step can be repeated."""

import os
import shutil
import stat
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from ...errors import SandboxError
from .changes import Change
from .store import Preview
from .tree import ROOT, State, by_descriptor, is_folder, parent

_TO_CHANGE_A_FOLDER = stat.S_IWUSR | stat.S_IXUSR
_SPECIAL_FILES = {"pipe": stat.S_IFIFO, "socket": stat.S_IFSOCK}


def conflicts(preview: Preview, changes: Sequence[Change]) -> list[str]:
    """The paths at which the host has done something that applying would undo."""
    host, found = preview.host, []
    after = {change.path: change.after for change in changes}
    for change in changes:
        now = host.state(change.path)
        if now not in (change.before, change.after) and not (
            preview.record.applying and _is_midway(change, now)
        ):
            found.append(change.path)
        elif is_folder(now) and not is_folder(change.after):
            draft = _draft_name(preview)
            found += [p for p in host.entries(change.path) if p not in after and os.path.basename(p) != draft]
        folder = parent(change.path)
        if change.after and folder not in after and not is_folder(host.state(folder)):
            found.append(folder)
    return sorted(set(found))


def _is_midway(change: Change, now: State | None) -> bool:
    """Whether an interrupted apply could have left this: between removal and creation, or before chmod."""
    if now is None:
        return is_folder(change.before) != is_folder(change.after)
    return is_folder(now) and (is_folder(change.before) or is_folder(change.after))


def _draft_name(preview: Preview) -> str:
    return f".dsh-{preview.id}"


def write(preview: Preview, changes: Sequence[Change], interrupted: Callable[[], bool]) -> None:
    if preview.record.applying:
        _relock_folders(preview)
    preview.record.applying = True
    preview.save()
    twins = _hard_links(preview, changes)
    steps: list[tuple[Callable[[Preview, Change], None], Change]] = [
        *((_clear, change) for change in reversed(changes)),
        *((lambda p, c: _create(p, c, twins.get(c.path)), change) for change in changes if change.after),
        *((_set_folder_mode, change) for change in reversed(changes)),
    ]
    cure = "Part of it is in the workspace, and nothing is lost: apply the same preview again to finish."
    for step, change in steps:
        if interrupted():
            raise SandboxError("SANDBOX_INTERRUPTED", f"Applying {preview.id} was interrupted. {cure}")
        try:
            step(preview, change)
        except OSError as error:
            message = (
                f"Applying {preview.id} stopped at {change.path:.300}: {error.strerror or error}. {cure}"
            )
            raise SandboxError("SANDBOX_INTERRUPTED", message) from None


def _relock_folders(preview: Preview) -> None:
    """A process that was killed while it wrote in a read-only folder has left that folder writable."""
    for path, before in preview.record.base.items():
        if before and is_folder(before) and ~before.mode & stat.S_IRWXU:
            now = preview.host.state(path)
            if now and is_folder(now) and now.mode | stat.S_IRWXU == before.mode | stat.S_IRWXU:
                _set_folder_mode(preview, Change(path, now, before))


def _hard_links(preview: Preview, changes: Sequence[Change]) -> dict[str, str]:
    """For each file that is a hard link to another, the one that will be on the host before it."""
    order = {change.path: position for position, change in enumerate(changes)}
    names = defaultdict(list)
    for path, status in preview.upper.below(ROOT):
        if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
            names[status.st_ino].append(path)
    twins: dict[str, str] = {}
    for paths in names.values():
        first, *others = sorted(paths, key=lambda path: order.get(path, -1))
        twins |= dict.fromkeys(others, first)
    return twins


def _clear(preview: Preview, change: Change) -> None:
    """Remove what a rename could not replace."""
    status = preview.host.status(change.path)
    if status is None:
        return
    was_folder = stat.S_ISDIR(status.st_mode)
    if change.after is None or was_folder != is_folder(change.after):
        with preview.host.held(parent(change.path), _TO_CHANGE_A_FOLDER) as folder:
            (os.rmdir if was_folder else os.unlink)(os.path.basename(change.path), dir_fd=folder)


def _create(preview: Preview, change: Change, twin: str | None) -> None:
    host, state = preview.host, change.after
    now = host.state(change.path)
    if state is None or now == state or (is_folder(now) and is_folder(state)):
        return
    name, draft = os.path.basename(change.path), _draft_name(preview)
    with host.held(parent(change.path), _TO_CHANGE_A_FOLDER) as folder:
        if is_folder(state):
            os.mkdir(name, 0o700, dir_fd=folder)
            return
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)
        try:
            if twin and host.state(twin) == state:
                with host.held(parent(twin), stat.S_IXUSR) as source:
                    os.link(
                        os.path.basename(twin),
                        draft,
                        src_dir_fd=source,
                        dst_dir_fd=folder,
                        follow_symlinks=False,
                    )
            else:
                _make(preview, change.path, state, folder)
            os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)


def _make(preview: Preview, path: str, state: State, folder: int) -> None:
    draft = _draft_name(preview)
    if state.kind == "link":
        os.symlink(state.content, draft, dir_fd=folder)
    elif state.kind == "file":
        created = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
        with open(created, "wb") as copy, preview.upper.reading(path) as original:
            shutil.copyfileobj(original, copy)
            copy.flush()
            os.chmod(created, state.mode)
            written = os.fstat(original.fileno())
            os.utime(created, ns=(written.st_atime_ns, written.st_mtime_ns))  # Build tools compare them.
    else:
        os.mknod(draft, _SPECIAL_FILES[state.kind] | 0o600, dir_fd=folder)
        handle = os.open(draft, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
        try:
            os.chmod(by_descriptor(handle), state.mode)
        finally:
            os.close(handle)


def _set_folder_mode(preview: Preview, change: Change) -> None:
    if change.after and is_folder(change.after):
        with preview.host.held(change.path) as handle:
            os.chmod(by_descriptor(handle), change.after.mode)
