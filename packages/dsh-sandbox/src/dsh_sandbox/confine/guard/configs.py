"""Take the harmless part of a command's changes to git's configuration over to the host."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from ..policy.git import keys, repository
from ..policy.git.config import settings_in
from ..policy.git.keys import Setting
from ..policy.paths import within_any
from ..policy.protected_files import is_guarded_folder
from . import files

UNREADABLE = "a configuration that git can't read"
_WORKTREE = "core.worktree"
_SUBMODULE = re.compile(r"/\.git/(worktrees/[^/]+/)?modules/")
_LOCK_TRIES = 50


def merge(
    host: bytes, shown: bytes, written: bytes, path: str = "", writable: Sequence[str] = ()
) -> tuple[bytes, list[str]]:
    """The host's new text, given that a command turned `shown` into `written`; and the refused keys.

    With the file's `path`, a submodule may lose its checkout, or get one in the `writable` folders.
    """
    ours, old, new = map(settings_in, (host, shown, written))
    if ours is None or old is None or new is None:
        return host, [UNREADABLE]
    before, after = _by_key(old), _by_key(new)
    changed = {key for key in {*before, *after} if before[key] != after[key]}
    # Taking a setting away can be as bad as adding one.
    refused = {
        key for key in changed if not all(map(keys.is_harmless, {*before[key]} ^ {*after[key]} or after[key]))
    }
    if _SUBMODULE.search(path) and all(
        _is_its_checkout(each.value, path, writable) for each in after[_WORKTREE]
    ):
        refused.discard(_WORKTREE)
    if host == shown and not refused and _unsafe(old) == _unsafe(new):
        return written, []
    taken = changed - refused
    # An address that lost its login on the way in gets it back, also under another remote's name.
    logins = {
        clean.value: each.value for each in ours if (clean := keys.without_secret(each)) and clean != each
    }
    merged = [each for each in ours if each.key not in taken]
    merged += [Setting(key, logins.get(value, value)) for key, value in new if key in taken]
    return os.fsencode(keys.as_file(merged)) if taken else host, sorted(refused)


def _is_its_checkout(worktree: str, config: str, writable: Sequence[str]) -> bool:
    folder = os.path.dirname(config)
    named = os.path.join(folder, worktree)
    top = os.path.normpath(named)
    if top != os.path.realpath(named) or not within_any(top, writable) or is_guarded_folder(top):
        return False
    checkout = repository.of_checkout(top)
    return checkout is not None and checkout.folder == folder


def _by_key(settings: Iterable[Setting]) -> defaultdict[str, list[Setting]]:
    grouped = defaultdict(list)
    for setting in settings:
        grouped[setting.key].append(setting)
    return grouped


def _unsafe(settings: Iterable[Setting]) -> list[Setting]:
    """In their order, which decides between a setting and an included one."""
    return [each for each in settings if not keys.is_harmless(each)]


def take_over(path: str, shown: bytes, written: bytes, writable: Sequence[str] = ()) -> list[str]:
    """Returns the refused keys. The file keeps its inode, on which other sandboxes have mounts."""
    name = os.path.basename(path)
    with files.folder_of(path) as folder, _gits_lock(name, folder):
        descriptor = os.open(name, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        with open(descriptor, "r+b", 0) as file:
            host = file.read()
            merged, refused = merge(host, shown, written, path, writable)
            if merged != host:
                os.pwrite(file.fileno(), merged.ljust(len(host), b"\n"), 0)  # Valid at every moment.
                file.truncate(len(merged))
    return refused


@contextmanager
def _gits_lock(name: str, folder: int) -> Iterator[None]:
    for tries_left in reversed(range(_LOCK_TRIES)):
        try:
            os.close(os.open(f"{name}.lock", os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder))
            break
        except FileExistsError:
            if not tries_left:
                raise
            time.sleep(0.02)
    try:
        yield
    finally:
        with suppress(FileNotFoundError):
            os.unlink(f"{name}.lock", dir_fd=folder)
