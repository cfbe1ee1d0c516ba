"""Put a script in front of git where git would do half of a command's work, and call that a success."""

import os
import shlex
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from ...request import Machine
from .. import known_paths, removal
from ..model import Watched
from ..paths import within
from ..protected_files import served_folder
from ..rules import Draft, Intent, Rule
from . import repository
from .config import UserConfig
from .repository import Repository

_LFS_HOOKS = f"{known_paths.OWN_FOLDER}/lfs-hooks"
_MASKS = (Intent.READ, Intent.HIDE, Intent.FILE, Intent.DENY, Intent.LINK)


def keep_git_whole(
    files: Draft,
    machine: Machine,
    checkout: Repository,
    workspace: str,
    watched: Collection[Watched],
    repositories: Iterable[Repository],
    user: UserConfig,
    staying: Mapping[str, str],
) -> None:
    """Call it when all other rules are made. `staying` is what `removal.unremovable` gives."""
    top = checkout.top or workspace

    def name(path: str) -> str:
        return os.path.relpath(path, top)

    fixed = [
        name(rule.path)
        for rule in files
        if rule.intent in _MASKS and within(rule.path, workspace) and "/.git/" not in f"{rule.path}/"
    ]
    tracked = [
        (name(each.path), name(served_folder(each.path)))
        for each in watched
        if each.tracked and each.checkout == checkout
    ]
    worktrees = list(_keep_worktrees(files, checkout, repositories))
    # LFS installs the hook that uploads its files when it is first used, which it can't do here.
    lacks_lfs_hook = "filter.lfs.required" in dict(user.settings) and not os.path.exists(
        f"{checkout.common}/hooks/pre-push"
    )
    has_clones = any(path.endswith("/.git") and path != checkout.common for path in staying)
    needed = fixed or tracked or worktrees or has_clones or lacks_lfs_hook or top != workspace
    git = needed and shutil.which("git", path=machine.environ.get("PATH", os.defpath))
    if not git:
        return
    variables = {"git": git, "top": top, "inside": name(workspace), "lfs_hooks": _LFS_HOOKS}
    lines = [
        "#!/bin/sh",
        *(f"{key}={shlex.quote(value)}" for key, value in variables.items()),
        _function("in_fixed_files", [fixed] if fixed else []),
        _function("each_watched", tracked),
        _function("each_worktree", [[path] for path in worktrees]),
        removal.shell_functions(staying),
        _script(),
    ]
    files.add(Rule(Intent.FILE, f"{known_paths.OWN_PROGRAMS}/git", "\n".join(lines), executable=True))
    hook = '#!/bin/sh\nexec git lfs pre-push "$@"\n'
    files.add(Rule(Intent.FILE, f"{_LFS_HOOKS}/pre-push", hook, executable=True))


def _keep_worktrees(files: Draft, checkout: Repository, repositories: Iterable[Repository]) -> Iterator[str]:
    """The linked worktrees that a command can't remove whole."""
    for each in repositories:
        linked = each.common == checkout.common != each.folder
        if linked and each.top and repository.of_checkout(each.top) == each:
            if not files.shows(link := f"{each.top}/.git"):
                # Git would take it for deleted, and prune its index and its HEAD.
                files.put(Intent.FILE, link, f"gitdir: {each.folder}\n")
            if not files.can_write(link):
                yield each.top


def _function(name: str, calls: Iterable[Sequence[str]]) -> str:
    """A shell function that runs its arguments once for each of `calls`, with those words added."""
    return "".join([f"{name}() {{ :\n", *(f'  "$@" {shlex.join(words)}\n' for words in calls), "}"])


@cache
def _script() -> str:
    return Path(__file__).with_suffix(".sh").read_text(encoding="utf-8")
