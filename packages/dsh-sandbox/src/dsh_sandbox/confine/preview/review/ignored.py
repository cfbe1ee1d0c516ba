"""Find the trees that the host's git ignores. A held `.gitignore` could hide a change, and is not read."""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ...policy.git import ask as git
from ...policy.paths import upwards
from ..changes import Change
from ..git.scratch import make_empty
from ..tree import is_folder, lineage, parent

# Tools put a .gitignore in these, so projects leave them out of their own.
_SELF_IGNORING = frozenset(
    {".venv", ".tox", ".nox", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"}
)


def trees(workspace: str, changes: Sequence[Change]) -> dict[str, str]:
    """For each changed path that is ignored and not tracked, the outermost ignored folder that has it."""
    folders = {each for c in changes for each in lineage(c.path if _is_only_a_folder(c) else parent(c.path))}
    if not (tops := among(workspace, [f"{folder}/" for folder in folders])):
        return {}
    inside = {}
    for change in changes:
        path = change.path
        above = [
            each
            for each in lineage(path if _is_only_a_folder(change) else parent(path))
            if f"{each}/" in tops
        ]
        if above:
            inside[f"{path}/" if _is_only_a_folder(change) else path] = above[-1]
    # Git's answer for a folder can be that of the pattern `*`, to which files in it are exceptions.
    ignored = among(workspace, inside)
    names = sorted(set(inside.values()))
    listing = git.ask("ls-files", "-z", "--", *names * (len(names) < 500), cwd=workspace) or b""
    ignored -= set(os.fsdecode(listing).split("\0"))
    return {path.removesuffix("/"): top for path, top in inside.items() if path in ignored}


def among(workspace: str, paths: Collection[str]) -> set[str]:
    """A folder ends with a slash."""
    by_name = {path for path in paths if not _SELF_IGNORING.isdisjoint(path.split("/")[:-1])}
    return by_name | _by_rule(workspace, [path for path in paths if path not in by_name])


def _by_rule(workspace: str, paths: Collection[str]) -> set[str]:
    folders = {each for path in paths for each in lineage(parent(path))}
    links = {folder for folder in folders if os.path.islink(f"{workspace}/{folder}")}
    asked = [path for path in paths if not links or links.isdisjoint(lineage(parent(path)))]
    if not asked:
        return set()
    with suppress(OSError), _repository(workspace) as options:  # With a full disk, nothing is folded.
        answer = git.ask(
            *(*options, "--no-literal-pathspecs", "check-ignore", "--no-index", "-z", "--stdin"),
            cwd=workspace,
            stdin=os.fsencode("".join(f"./{path}\0" for path in asked)),
            variables={name: os.environ[name] for name in ("HOME", "XDG_CONFIG_HOME") if name in os.environ},
        )
        return {path.removeprefix("./") for path in os.fsdecode(answer or b"").split("\0")[:-1]}
    return set()


@contextmanager
def _repository(workspace: str) -> Iterator[Iterable[str]]:
    """Git's options. A project without a repository can still have a `.gitignore`."""
    home = [*upwards(os.path.realpath(Path.home()))]
    if any(os.path.lexists(f"{folder}/.git") for folder in upwards(workspace) if folder not in home):
        yield ()
        return
    with tempfile.TemporaryDirectory(prefix="dsh-git-") as folder:
        make_empty(Path(folder))
        yield (f"--git-dir={folder}", f"--work-tree={workspace}")


def _is_only_a_folder(change: Change) -> bool:
    return all(is_folder(state) for state in (change.before, change.after) if state)
