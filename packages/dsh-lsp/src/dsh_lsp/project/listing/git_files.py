"""Ask git which files it tracks or would add."""

import os
import subprocess
from collections.abc import Iterable
from contextlib import ExitStack
from typing import NamedTuple

from ...deadline import Deadline

_POLL_SECONDS = 0.05
# The others, such as the GIT_DIR that a hook inherits, could lead git to another checkout.
_VARIABLES = (
    "PATH",
    "HOME",
    "XDG_CONFIG_HOME",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "DEVELOPER_DIR",
    "SUDO_UID",
)


class GitFiles(NamedTuple):
    files: frozenset[str]
    """Absolute paths. A submodule counts as one file."""
    folders: frozenset[str]
    """Those that have any of the files below them."""
    ignored: frozenset[str]
    """The outermost folders that hold only what is ignored."""
    sources: tuple[str, ...]
    """Git's own files on which the answer depends."""


def git_files(folder: str, checkout: str, skipped: Iterable[str], deadline: Deadline) -> GitFiles | None:
    """For a folder of the checkout, less what is untracked and named in `skipped`. None if git fails."""
    if not os.path.lexists(f"{checkout}/.git"):
        return None
    env = _environment(checkout)
    others = ["ls-files", "-z", "--others", "--exclude-standard", *(f"-x{name}" for name in skipped)]
    commands = (
        [*others, "--cached"],
        [*others, "--ignored", "--directory"],
        ["rev-parse", "--git-path", "index", "--git-path", "info/exclude", "--git-path", "config"],
        ["config", "--path", "core.excludesFile"],
    )
    listed, ignored, own, excludes = _outputs(commands, folder, env, deadline)
    if listed is None or own is None:
        return None
    # An untracked checkout is listed with a slash at its end.
    files = frozenset(f"{folder}/{name}" for name in listed.split("\0") if name and name[-1] != "/")
    folders = {folder}
    for path in files:
        while (path := path[: path.rfind("/")]) not in folders:
            folders.add(path)
    home = os.path.expanduser("~")
    settings = env.get("XDG_CONFIG_HOME") or f"{home}/.config"
    users = [env.get("GIT_CONFIG_GLOBAL") or f"{home}/.gitconfig", f"{settings}/git/config"]
    users.append(os.path.join(checkout, (excludes or "").rstrip("\n") or f"{settings}/git/ignore"))
    return GitFiles(
        files,
        frozenset(folders),
        frozenset(f"{folder}/{name[:-1]}" for name in (ignored or "").split("\0") if name.endswith("/")),
        tuple(os.path.join(folder, each) for each in [*own.splitlines(), *users]),
    )


def tracked_files(folder: str, checkout: str, deadline: Deadline) -> list[str]:
    """From git's index alone, which is quick. Empty if git fails."""
    if not os.path.lexists(f"{checkout}/.git"):
        return []
    [listed] = _outputs([["ls-files", "-z"]], folder, _environment(checkout), deadline)
    return [f"{folder}/{name}" for name in (listed or "").split("\0") if name]


def _environment(checkout: str) -> dict[str, str]:
    return {
        **{name: os.environ[name] for name in _VARIABLES if name in os.environ},
        "GIT_CEILING_DIRECTORIES": os.path.dirname(checkout),
        "GIT_NO_LAZY_FETCH": "1",
    }


def _outputs(
    commands: Iterable[list[str]], folder: str, env: dict[str, str], deadline: Deadline
) -> list[str | None]:
    """The commands run at once. One that fails has None."""

    def output(process: subprocess.Popen[bytes]) -> str | None:
        while not deadline.passed():
            try:
                printed = process.communicate(timeout=_POLL_SECONDS)[0]
            except subprocess.TimeoutExpired:
                continue
            return None if process.returncode else os.fsdecode(printed)
        raise deadline.timeout(f"git did not list the files in {folder}")

    with ExitStack() as stack:
        processes = []
        for command in commands:
            try:
                process = subprocess.Popen(
                    # A checkout's configuration can name a program as its file system monitor.
                    ["git", "-c", "core.fsmonitor=", "-C", folder, *command],
                    cwd="/",
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                )
            except OSError:
                return [None for _ in commands]
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        return list(map(output, processes))
