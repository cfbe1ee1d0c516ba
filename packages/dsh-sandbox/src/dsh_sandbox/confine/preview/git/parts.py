"""Tell which files of a git folder are not held as files."""

import os
import re
from collections.abc import Collection

from ..tree import Tree

_GIT_FOLDER = re.compile(r"(.*/)?\.git(/modules/.+)?", re.DOTALL)
# Held by their meaning, or not worth holding. The stash is a list that only its log has.
_NOT_FILES = re.compile(
    r"(objects|refs)(/.*)?|logs/(?!refs$|refs/stash$).*|HEAD|index|packed-refs|sharedindex\..*|[^/]*\.lock"
    r"|COMMIT_EDITMSG|ORIG_HEAD|FETCH_HEAD|AUTO_MERGE|gc\.(log|pid)|info/refs",
    re.DOTALL,
)


def is_git_folder(host: Tree, path: str) -> bool:
    """One that keeps its refs in a reftable does not count, and is held as files."""
    if not _GIT_FOLDER.fullmatch(path):
        return False
    names = {os.path.basename(each) for each in host.entries(path)}
    return names >= {"HEAD", "objects", "refs"} and "reftable" not in names


def is_gits_own(path: str, repositories: Collection[str]) -> bool:
    return ".git/" in path and any(
        path.startswith(f"{folder}/") and _NOT_FILES.fullmatch(path, len(folder) + 1)
        for folder in repositories
    )


def git_folder_of(path: str) -> str | None:
    """The outermost `.git` folder that has this path in it."""
    before, found, _ = f"/{path}".partition("/.git/")
    return f"{before}/.git"[1:] if found else None
