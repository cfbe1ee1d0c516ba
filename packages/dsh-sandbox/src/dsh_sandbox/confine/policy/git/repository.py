"""Where a repository keeps its parts, and what its index holds."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..paths import within
from . import ask as git
from .ask import read_start


class Entry(NamedTuple):
    mode: str
    """As git writes it, such as 100644."""
    object_id: str


@dataclass(frozen=True, slots=True)
class Repository:
    folder: str
    """The git folder, which has HEAD."""
    common: str
    """The one with the objects. It is another for a linked worktree."""
    top: str | None
    """The checkout."""

    def ask(self, *words: str, stdin: bytes = b"") -> bytes | None:
        if not self.is_readable():
            return None
        checkout = [f"--work-tree={self.top}"] if self.top else []
        return git.ask(f"--git-dir={self.folder}", *checkout, *words, cwd=self.top or "/", stdin=stdin)

    def is_readable(self) -> bool:
        """Git would wait for ever on a pipe in the place of one of these."""
        parts = (f"{self.common}/config", f"{self.common}/packed-refs", f"{self.folder}/index")
        return os.path.isfile(f"{self.folder}/HEAD") and all(
            map(os.path.isfile, filter(os.path.exists, parts))
        )

    def relative(self, path: str) -> str:
        return os.path.relpath(path, self.top)

    def tracked(self, paths: Iterable[str]) -> dict[str, Entry]:
        """The index's files at or below these paths."""
        names = [self.relative(path) for path in paths]
        # A command line has its limit, and the whole index is not much dearer than this many names.
        listing = self.ask("ls-files", "--stage", "-z", "--", *names * (len(names) < 500)) if names else b""
        rows = [row.split("\t", 1) for row in os.fsdecode(listing or b"").split("\0") if row]
        return {f"{self.top}/{name}": Entry(*about.split()[:2]) for about, name in rows}

    def has_sparsely(self, path: str, content: bytes) -> bool:
        """Whether the index has the file with this content, and a sparse checkout leaves it out."""
        row = (self.ask("ls-files", "--stage", "-t", "--", self.relative(path)) or b"").split()
        return row[:1] == [b"S"] and is_blob(content, row[2].decode())

    def content(self, entry: Entry) -> bytes | None:
        return self.ask("cat-file", "blob", entry.object_id)


def object_id(kind: str, content: bytes, like: str) -> str:
    """The id that git gives this content, with the hash function that made the id `like`."""
    function = hashlib.sha1 if len(like) == 40 else hashlib.sha256
    return function(f"{kind} {len(content)}\0".encode() + content).hexdigest()


def is_blob(content: bytes, blob: str) -> bool:
    """Whether a checkout of the blob gives this content, with either kind of line ends."""
    return any(object_id("blob", each, blob) == blob for each in (content, content.replace(b"\r\n", b"\n")))


def of_checkout(top: str) -> Repository | None:
    link = os.path.join(top, ".git")
    pointer = read_start(link).strip()
    if pointer.startswith("gitdir: "):
        link = os.path.join(top, pointer.removeprefix("gitdir: "))
    return _at(os.path.realpath(link), top) if os.path.isdir(link) else None


def of_git_folder(folder: str) -> Repository:
    """Its checkout can lie anywhere, if it is a linked worktree's."""
    back_link = read_start(f"{folder}/gitdir").strip()
    top = os.path.dirname(os.path.normpath(os.path.join(folder, back_link)))
    return _at(folder, top if (back_link or folder.endswith("/.git")) and os.path.isdir(top) else None)


def _at(folder: str, top: str | None) -> Repository:
    common = read_start(f"{folder}/commondir").strip()
    return Repository(folder, os.path.realpath(os.path.join(folder, common)) if common else folder, top)


def holding(path: str, repositories: Iterable[Repository]) -> Repository | None:
    """The innermost checkout that has this path."""
    around = (each for each in repositories if each.top and within(path, each.top))
    return max(around, key=lambda each: len(each.top or ""), default=None)


def own_git_folder(top: str) -> str | None:
    """The folder that a checkout commits to, if that folder is in the checkout or names it too.

    A command can write any `.git` file, but not the link back from a repository outside its workspace.
    """
    link = os.path.join(top, ".git")
    if os.path.islink(link) or not (repository := of_checkout(top)):
        return None
    folder = repository.folder
    if folder == link:
        return folder if os.path.isfile(f"{folder}/HEAD") else None
    main = os.path.dirname(os.path.dirname(folder))
    if folder.startswith(f"{main}/worktrees/") and os.path.isdir(f"{main}/objects"):
        back_link = os.path.realpath(os.path.join(folder, read_start(f"{folder}/gitdir").strip()))
        return main if back_link == link else None
    # A submodule's.
    named = os.path.isfile(f"{folder}/config") and git.ask(
        "config", "-f", f"{folder}/config", "core.worktree"
    )
    back_link = os.path.realpath(os.path.join(folder, os.fsdecode(named or b"").removesuffix("\n")))
    return folder if named and back_link == top else None
