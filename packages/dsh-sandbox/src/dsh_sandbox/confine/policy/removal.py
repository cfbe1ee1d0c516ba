"""Put a script in front of `rm`, which would delete all that lies around a protected file, and then fail."""

import os
import shlex
import shutil
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import Path

from ..request import Machine
from . import known_paths
from .model import Watched
from .paths import upwards, within, within_any
from .protected_files import served_folder
from .rules import Draft, Intent, Rule

_MOUNTED = (Intent.READ, Intent.HIDE, Intent.FILE, Intent.DENY)


def unremovable(files: Draft, writable: Collection[str], watched: Iterable[Watched]) -> dict[str, str]:
    """Each path that can't be removed whole, with a file at or below it that has to stay."""
    staying = {
        path: file
        for each in watched
        for file in sorted(each.tracked)
        if os.path.lexists(file)  # One that the user has deleted is not put back.
        for path in upwards(file)
        if not within(served_folder(each.path), path)
    }
    for rule in files if writable else ():
        if rule.intent in _MOUNTED and within_any(rule.path, writable):
            staying.update((path, rule.path) for path in upwards(rule.path) if within_any(path, writable))
    return staying


def shell_functions(staying: Mapping[str, str]) -> str:
    """Defines `look_up` and `staying_in`, for this script and for the one in front of git."""
    rows = [f"  {shlex.quote(path)}) file={shlex.quote(file)} ;;" for path, file in sorted(staying.items())]
    return "\n".join(["look_up() { case $1 in", *rows, "  *) false ;;", "esac; }", _script()])


def keep_rm_whole(files: Draft, machine: Machine, staying: Mapping[str, str]) -> None:
    if staying and (rm := shutil.which("rm", path=machine.environ.get("PATH", os.defpath))):
        lines = ["#!/bin/sh", shell_functions(staying), f'remove {shlex.quote(rm)} "$@"\n']
        files.add(Rule(Intent.FILE, f"{known_paths.OWN_PROGRAMS}/rm", "\n".join(lines), executable=True))


@cache
def _script() -> str:
    return Path(__file__).with_suffix(".sh").read_text(encoding="utf-8")
