"""An empty repository of our own that borrows the host's objects and the held ones, and nothing else."""

import os
import re
import stat
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ....errors import SandboxError
from ...policy.git import ask as git
from ..tree import Layer, Tree

Staged = dict[str, tuple[list[str], list[str]]]
"""For each path, its entries in the index before and after, each as "mode id stage"."""

_FEW_PATHS = 200
_FEW_BYTES = 4096
_WHOLE_ROW = re.compile(rb"\0[^\0]+\0")
_SIGNATURE = re.compile(rb"^gpgsig.*\n(?: .*\n)*", re.MULTILINE)


def make_empty(folder: Path, config: str = "") -> None:
    for name in ("objects/info", "objects/pack", "refs", "tree"):
        (folder / name).mkdir(parents=True)
    (folder / "HEAD").write_text("ref: refs/heads/none\n")
    (folder / "config").write_text(config)


class Scratch:
    def __init__(self, folder: Path, id_length: int) -> None:
        self.folder, self._no_id = folder, "0" * id_length

    def ask(
        self, *words: str, stdin: bytes = b"", index: Path | None = None, into: IO[bytes] | None = None
    ) -> bytes | None:
        tree = str(self.folder / "tree")
        places = (f"--git-dir={self.folder}", f"--work-tree={tree}", "-c", "core.splitIndex=false")
        variables = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_INDEX_FILE": str(index or self.folder / "index")}
        return git.ask(*places, *words, cwd=tree, stdin=stdin, variables=variables, into=into)

    def word(self, *words: str, stdin: bytes = b"") -> str | None:
        return (self.ask(*words, stdin=stdin) or b"").decode().strip() or None

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", older, newer) is not None

    def commits(self, tips: Iterable[str], known: Iterable[str], *options: str) -> list[str]:
        lines = "".join([*(f"{tip}\n" for tip in tips), *(f"^{tip}\n" for tip in known)])
        listing = self.ask("rev-list", "--ignore-missing", *options, "--stdin", stdin=lines.encode())
        return (listing or b"").decode(errors="replace").split("\n")[:-1]

    def changed_paths(self, old: str, new: str) -> list[str]:
        return os.fsdecode(self.ask("diff-tree", "-r", "-z", "--name-only", old, new) or b"").split("\0")[:-1]

    def replay(self, old: str, new: str, onto: str) -> str | None:
        """The commits from `old` to `new`, made again on `onto`. None if both sides changed one file."""
        if self.is_ancestor(old, onto) and self.is_ancestor(onto, new):
            return new
        if not self.is_ancestor(old, new):
            return None
        for line in self.commits([new], [old, onto], "--reverse", "--topo-order", "--parents"):
            commit, *parents = line.split()
            (self.folder / "index").unlink(missing_ok=True)
            merge = ("read-tree", "-i", "-m", "--aggressive", *parents, onto, commit)
            if len(parents) != 1 or self.ask(*merge) is None:
                return None
            tree, stored = self.word("write-tree", "--missing-ok"), self.ask("cat-file", "commit", commit)
            if not tree or not stored:
                return None
            headers, _, message = stored.split(b"\n", 2)[2].partition(b"\n\n")
            text = f"tree {tree}\nparent {onto}\n".encode() + _SIGNATURE.sub(b"", headers + b"\n")
            made = self.word("hash-object", "-t", "commit", "-w", "--stdin", stdin=text + b"\n" + message)
            if not made:
                return None
            onto = made
        return onto

    def made_objects(self) -> Iterator[tuple[str, bytes]]:
        """As one pack, the index last, since loose ones would each need a folder."""
        ids = "".join(f"{path.parent.name}{path.name}\n" for path in self.folder.glob("objects/??/*"))
        if ids and not self.ask("pack-objects", "-q", f"{self.folder}/objects/pack/pack", stdin=ids.encode()):
            raise OSError(f"git could not write in {self.folder}")
        for path in sorted(self.folder.glob("objects/pack/pack-*"), reverse=True):
            yield str(path.relative_to(self.folder)), path.read_bytes()

    def difference(self, old: Path, new: Path) -> Staged:
        """Between two index files. A refreshed index has none, nor has one that git can't read."""
        with ThreadPoolExecutor() as pool:
            before, after = pool.map(self._listing, (old, new))
        if before is None or after is None:
            return {}
        olds, news = map(_by_path, unshared_rows(before, after))
        paths = sorted(olds.keys() | news.keys())
        # An unmerged file has several entries, of which some may be the same on both sides.
        if any(not entry.endswith(" 0") for its in (*olds.values(), *news.values()) for entry in its):
            olds, news = _by_path(_rows(before)), _by_path(_rows(after))
        return {path: (olds[path], news[path]) for path in paths}

    def entries(self, index: Path, paths: Collection[str]) -> Mapping[str, list[str]]:
        return _by_path(_rows(self._listing(index, paths if len(paths) <= _FEW_PATHS else ()) or b""))

    def stage(self, index: Path, entries: Mapping[str, Sequence[str]]) -> None:
        """Git takes the index's lock itself, and releases it even if this process is killed."""
        if not entries:
            return
        rows = [f"0 {self._no_id} 0\t{path}\0" for path in entries]
        rows += [f"{entry}\t{path}\0" for path, its in entries.items() for entry in its]
        written = index.stat().st_mtime_ns if index.exists() else 0
        stdin = os.fsencode("".join(rows))
        if self.ask("update-index", "-z", "--index-info", stdin=stdin, index=index) is None:
            message = f"Git could not write {index}. If no git is running there, remove its .lock; try again."
            raise SandboxError("SANDBOX_INTERRUPTED", message)
        if written:  # Git doubts the files that are as new as the index, and must go on doubting them.
            os.utime(index, ns=(written, written))

    def _listing(self, index: Path, paths: Iterable[str] = ()) -> bytes | None:
        words = ("ls-files", "--stage", "-z", "--", *paths)
        # Through a pipe, megabytes would come in thousands of small reads.
        with tempfile.TemporaryFile(dir=self.folder) as file:
            if self.ask(*words, index=index, into=file) is None:
                return self.ask(*words, index=index)  # A full disk must not pass for an unreadable index.
            file.seek(0)
            return file.read()


def unshared_rows(before: bytes, after: bytes) -> tuple[set[bytes], set[bytes]]:
    """Those that only one listing has. Halving both at a common row passes over the equal stretches."""
    olds: set[bytes] = set()
    news: set[bytes] = set()
    pending = [(before, after)]
    while pending:
        old, new = pending.pop()
        if old == new:
            continue
        middle = _WHOLE_ROW.search(old, len(old) // 2) if len(old) > _FEW_BYTES else None
        if middle and (in_new := new.find(middle[0]) + 1):
            in_old = middle.start() + 1
            pending += [(old[:in_old], new[:in_new]), (old[in_old:], new[in_new:])]
        else:
            olds |= _rows(old)
            news |= _rows(new)
    return olds - news, news - olds


def _rows(listing: bytes) -> set[bytes]:
    return set(listing.split(b"\0")[:-1])


def _by_path(rows: set[bytes]) -> defaultdict[str, list[str]]:
    found = defaultdict(list)
    for row in sorted(rows):
        entry, _, path = os.fsdecode(row).partition("\t")
        found[path].append(entry)
    return found


@contextmanager
def scratch(host: Tree, upper: Layer, git_folder: str) -> Iterator[Scratch]:
    is_sha256 = re.search(rb"(?i)objectformat\s*=\s*sha256", host.read(f"{git_folder}/config") or b"")
    config = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n" if is_sha256 else ""
    with tempfile.TemporaryDirectory(prefix="dsh-git-") as name:
        make_empty(folder := Path(name), config)
        lenders = [host, upper] if _is_plain(upper, f"{git_folder}/objects") else [host]
        for number, tree in enumerate(lenders):
            (folder / f"lent{number}").symlink_to(f"{tree.root}/{git_folder}/objects")
        (folder / "objects/info/alternates").write_text("".join(f"../lent{n}\n" for n in range(len(lenders))))
        for tree in (host, upper):
            for path in tree.entries(git_folder):
                part = os.path.basename(path)
                if part.startswith("sharedindex.") or (part == "shallow" and tree is host):
                    (folder / part).write_bytes(tree.read(path) or host.read(path) or b"")
        yield Scratch(folder, 64 if is_sha256 else 40)


def _is_plain(upper: Layer, objects: str) -> bool:
    """Whether git would find only files there, and not be led elsewhere or kept waiting on a pipe."""
    plain = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFCHR)
    status = upper.status(objects)
    return bool(status and stat.S_ISDIR(status.st_mode)) and all(
        stat.S_IFMT(each.st_mode) in plain and path != f"{objects}/info/alternates"
        for path, each in upper.below(objects)
    )
