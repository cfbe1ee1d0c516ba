"""Both ends of a copy. This runs on the host and, for the other end, on Hermes' machine or in its sandbox.

A copy is a list of entries, and the contents of its files one after another. An entry is a name, a kind, a
mode, a size, and then a link's target or a file's stamp. The copied file or folder itself has the name "".
"""

from __future__ import annotations

import errno
import filecmp
import os
import shutil
import signal
import stat
import sys
from contextlib import ExitStack
from fnmatch import fnmatchcase

from .files import take_the_place
from .protocol import ENDING_SIGNALS, Failure, native, portable, send, send_data, within_roots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import IO, Any

CHUNK_BYTES = 1 << 18
KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}


def kind_of(status: os.stat_result) -> str:
    return KINDS.get(stat.S_IFMT(status.st_mode), "special")


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_dev} {status.st_ino} {status.st_size} {status.st_mtime_ns}"


def below(top: str, name: str) -> str:
    return os.path.join(top, native(name)) if name else top


def walk(top: str, exclude: list[str], stand_ins: str | None) -> Iterator[tuple[str, os.stat_result]]:
    """Each folder comes before what is in it. Only links into the folder `stand_ins` are followed."""
    pending = [""]
    while pending:
        name = pending.pop()
        status = os.lstat(below(top, name))
        if (
            stand_ins
            and kind_of(status) == "link"
            and os.readlink(below(top, name)).startswith(f"{stand_ins}/")
        ):
            status = os.stat(below(top, name))
        yield name, status
        if kind_of(status) == "folder":
            for last in sorted(map(portable, os.listdir(below(top, name))), reverse=True):
                inner = f"{name}/{last}" if name else last
                if not is_excluded(top, inner, exclude):
                    pending.append(inner)


def is_excluded(top: str, name: str, patterns: list[str]) -> bool:
    """As in .gitignore: the last match decides, `!` brings a name back, and a final slash means a folder."""
    for pattern in reversed(patterns):
        is_exception = pattern.startswith("!")
        if matches(name, pattern[is_exception:].rstrip("/")) and (
            not pattern.endswith("/") or kind_of(os.lstat(below(top, name))) == "folder"
        ):
            return not is_exception
    return False


def matches(name: str, pattern: str) -> bool:
    """A pattern with no slash matches at any depth, and `**` is any number of folders."""
    steps = name.split("/")
    if "/" not in pattern:
        return fnmatchcase(steps[-1], pattern)
    if pattern.endswith("/**"):
        pattern += "/*"  # What is in the folder, but not the folder itself.
    reached = [0]  # How many steps the pattern so far can cover.
    for part in filter(None, pattern.split("/")):
        if part == "**" and reached:
            reached = list(range(reached[0], len(steps) + 1))
        else:
            reached = [at + 1 for at in reached if at < len(steps) and fnmatchcase(steps[at], part)]
    return len(steps) in reached


def list_tree(job: dict[str, Any]) -> dict[str, Any]:
    top = within_roots(job["path"], job)
    entries: list[object] = []
    total = 0
    for name, status in walk(top, job["exclude"], job.get("stand_ins")):
        kind = kind_of(status)
        size = status.st_size if kind == "file" else 0
        detail = portable(os.readlink(below(top, name))) if kind == "link" else stamp_of(status)
        entries.append((name, kind, status.st_mode & 0o777, size, detail))
        total += size
        if total > job["max_bytes"] or len(entries) > job["max_entries"]:
            limits = f"{job['max_bytes'] >> 20} MiB and {job['max_entries']:,} entries"
            message = f"A copy holds at most {limits}, and {top} passes that at {name or top}."
            raise Failure("REMOTE_TOO_LARGE", f"{message} Use exclude, or copy it in parts.")
    return {"path": portable(top), "entries": entries}


def pack(job: dict[str, Any]) -> dict[str, Any]:
    top = within_roots(job["path"], job)
    with ExitStack() as cleanup:
        spool = cleanup.enter_context(open(job["descriptor"], "wb")) if "descriptor" in job else None
        for name, kind, _, size, stamp in job["entries"]:
            for chunk in contents(below(top, name), size, stamp) if kind == "file" else ():
                if spool:
                    spool.write(chunk)
                else:
                    send_data("data", chunk)
    return {}


def contents(path: str, size: int, stamp: str) -> Iterator[bytes]:
    """Of the very file that was listed, so that nothing can be put in its place after it was checked."""
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        while size and stamp_of(os.fstat(file.fileno())) == stamp:
            chunk = file.read(min(size, CHUNK_BYTES))
            if not chunk:
                break
            size -= len(chunk)
            yield chunk
        if size or stamp_of(os.fstat(file.fileno())) != stamp:
            message = f"{path} changed during the copy, so nothing was copied."
            raise Failure("REMOTE_CHANGED", f"{message} Try again when nothing writes to it, or exclude it.")


def destination(job: dict[str, Any]) -> str:
    """A file that is sent to a folder keeps its name."""
    top = within_roots(job["path"], job)
    if job["entries"][0][1] == "file" and (os.path.isdir(top) or job["path"].endswith("/")):
        return within_roots(f"{portable(top)}/{job['name']}", job)
    return top


def existing(top: str, job: dict[str, Any]) -> dict[str, os.stat_result]:
    """What is already there. Raises if any of it may not be replaced."""
    found = {}
    for name, kind, *_ in job["entries"]:
        path = below(top, name)
        if not os.path.lexists(path):
            continue
        found[name] = os.lstat(path)
        there = kind_of(found[name])
        if there == "special" or (there == "folder") != (kind == "folder"):
            message = (
                f"{path} is a {there.replace('special', 'special file')}, and the copy has a {kind} there."
            )
            raise Failure("REMOTE_EXISTS", f"{message} Nothing was copied. Move it, or name another place.")
    taken = [name for name, status in found.items() if kind_of(status) != "folder"]
    if taken and not job["overwrite"]:
        more = f", as do {len(taken) - 1:,} more of the files" if taken[1:] else ""
        message = f"{below(top, taken[0])} exists{more}, so nothing was copied."
        raise Failure("REMOTE_EXISTS", f"{message} Set overwrite to true, or name another place.")
    return found


def check(job: dict[str, Any]) -> dict[str, Any]:
    top = destination(job)
    files = [
        (name, "file", 0, status.st_size, stamp_of(status))
        for name, status in existing(top, job).items()
        if kind_of(status) == "file"
    ]
    return {"path": portable(top), "old_files": files}


def unpack(job: dict[str, Any]) -> dict[str, Any]:
    """All arrives in a folder beside the destination, and only then is moved into place."""
    top = within_roots(job["path"], job)
    before = existing(top, job)
    with ExitStack() as cleanup:
        drafts = place_drafts(top, job["entries"], cleanup)
        send("ready")
        source = cleanup.enter_context(open(job["descriptor"], "rb")) if "descriptor" in job else None
        for entry in job["entries"]:
            if entry[0] in drafts:
                receive(drafts[entry[0]], entry, before.get(entry[0]), source or sys.stdin.buffer)
        signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)
        try:
            replaced = commit(drafts, top, job)
        except OSError as error:
            kept = [f"{draft}.old" for draft in drafts.values() if os.path.lexists(f"{draft}.old")]
            if not kept:
                raise
            cleanup.pop_all()  # They are the only copies.
            message = (
                f"The copy failed and could not be undone: {error}. Replaced files are kept, as {kept[0]}."
            )
            raise Failure("REMOTE_FILE", f"{message} Tell the user.") from None
    return {"path": portable(top), "replaced": replaced}


def place_drafts(top: str, entries: list[Any], cleanup: ExitStack) -> dict[str, str]:
    """Where each file and link arrives. No rename crosses mounts, so each mount gets a temporary folder."""
    near = top
    while not os.path.isdir(near):
        near = os.path.dirname(near)
    stages, drafts, made = {"": near}, {}, set()
    for number, (name, kind, *_) in enumerate(entries):
        path, folder = below(top, name), stages[os.path.dirname(name)]
        if kind == "folder":
            stages[name] = path if os.path.isdir(path) and is_another_mount(path, folder) else folder
            continue
        stage = os.path.join(folder, f".dsh-{sys.argv[1]}")
        if stage not in made:
            os.mkdir(stage, 0o700)
            made.add(stage)
            cleanup.callback(shutil.rmtree, stage, ignore_errors=True)
        drafts[name] = f"{stage}/{number}"
    return drafts


def is_another_mount(one: str, other: str) -> bool:
    """A bind mount, of which the sandbox has many, has its source's device. Only a rename tells it."""
    try:
        os.rename(*(os.path.join(folder, f".dsh-none-{sys.argv[1]}") for folder in (one, other)))
    except OSError as error:
        if error.errno == errno.EXDEV:
            return True
    return os.stat(one).st_dev != os.stat(other).st_dev


def receive(draft: str, entry: list[Any], old: os.stat_result | None, source: IO[bytes]) -> None:
    _, kind, mode, size, target = entry
    if kind == "link":
        os.symlink(native(target), draft)
    elif kind == "file":
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            while size:
                chunk = source.read(min(size, CHUNK_BYTES))
                if not chunk:
                    raise Failure("REMOTE_DISCONNECTED", "The copy was cut short, so nothing was copied.")
                size -= file.write(chunk)
            if old and kind_of(old) == "file":
                take_the_place(file, old)


def commit(drafts: dict[str, str], top: str, job: dict[str, Any]) -> int:
    """Returns how many files were replaced. If a step fails, those before it are undone."""
    old, replaced = existing(top, job), 0
    with ExitStack() as undo:
        make_parents(top, undo)
        for name, kind, mode, *_ in job["entries"]:
            path = below(top, name)
            if kind == "folder":
                if name not in old:
                    os.mkdir(path, mode | 0o700)
                    undo.callback(os.rmdir, path)
                continue
            if name in old and is_the_same(path, drafts[name]):
                continue
            replaced += name in old
            # A lone file is replaced in one step, which needs no undoing.
            if name and name in old:
                os.rename(path, f"{drafts[name]}.old")
                undo.callback(os.rename, f"{drafts[name]}.old", path)
            elif name and os.path.lexists(path):  # As where `a` and `A` are one name.
                raise Failure("REMOTE_EXISTS", f"{path} appeared during the copy, so nothing was copied.")
            os.rename(drafts[name], path)
            undo.callback(os.unlink, path)
        undo.pop_all()
    return replaced


def is_the_same(path: str, draft: str) -> bool:
    """Such a file is left alone, so that no build takes it for changed."""
    if os.path.islink(path) or os.path.islink(draft):
        return os.path.islink(path) and os.path.islink(draft) and os.readlink(path) == os.readlink(draft)
    return filecmp.cmp(path, draft, shallow=False)


def make_parents(path: str, undo: ExitStack) -> None:
    parent = os.path.dirname(path)
    if not os.path.isdir(parent):
        make_parents(parent, undo)
        os.mkdir(parent)
        undo.callback(os.rmdir, parent)


JOBS = {"list_tree": list_tree, "pack": pack, "check": check, "unpack": unpack}
