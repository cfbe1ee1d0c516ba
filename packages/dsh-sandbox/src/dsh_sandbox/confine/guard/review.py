"""Choose, among the files that a command made or changed, those that a person should look at."""

import os
import re
from collections.abc import Iterable, Mapping

from ..policy import known_paths, protected_files
from ..policy.git import config, keys
from ..policy.git.ask import read_start
from ..policy.listings import Stamp
from ..policy.protected_files import Found
from ..policy.repositories import CONFIG_NAMES
from . import files

_EXEC_LINE = re.compile(r"^[^\S\n]*(x|exec)\s", re.MULTILINE)


def worth_a_look(found: Found, before: Mapping[str, Stamp]) -> list[str]:
    after = protected_files.stamps(found.protected | found.unlisted | found.noted)
    git_folders = [each.folder for each in found.repositories if each.folder in found.anchors]
    return [
        path for path, stamp in after.items() if before.get(path) != stamp and not is_stock(path, git_folders)
    ]


def is_stock(path: str, git_folders: Iterable[str]) -> bool:
    """Whether it is a file of git's that makes git run nothing, and leads only to these git folders."""
    folder, name = os.path.split(path)
    version = files.read(path)
    if not version or not version.mode or version.git_mode == "120000":
        return False
    if path.endswith(known_paths.REBASE_TODO):
        return not _EXEC_LINE.search(version.text)
    if name == ".git":
        target = read_start(path).strip().removeprefix("gitdir: ")
        return os.path.realpath(os.path.join(folder, target)) in git_folders
    if folder not in git_folders:
        return False
    if name == "commondir":
        return version.text == "../..\n" and os.path.dirname(os.path.dirname(folder)) in git_folders
    if name in CONFIG_NAMES:
        settings = config.settings_in(version.content)
        return settings is not None and all(map(keys.is_stock, settings))
    return name == "gitdir"
