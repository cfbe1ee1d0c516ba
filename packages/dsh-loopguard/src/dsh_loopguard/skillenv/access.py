"""Decide which skills, and which of their files, a conversation may view."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from ..host.skills import Skill


def viewable(installed: Sequence[Skill], shown: frozenset[str], invoked: frozenset[str]) -> frozenset[str]:
    return frozenset(
        skill.name
        for skill in installed
        if skill.name in shown or skill.name in invoked or str(skill.folder) in invoked
    )


def may_view(installed: Sequence[Skill], allowed: frozenset[str], name: str, file_path: str) -> bool:
    """Decided before Hermes loads anything: loading can run a skill's shell snippets and ask for secrets."""
    alias = str(PurePosixPath(name))
    named = [skill for skill in installed if alias in skill.aliases and skill.name in allowed]
    if not named or not file_path:
        return bool(named)
    # One skill's folder can hold another's, so a file belongs to the innermost.
    owners = {os.path.realpath(skill.folder): skill.name for skill in installed}
    for skill in named:
        folders = Path(os.path.realpath(skill.folder / file_path)).parents
        if (
            next((owners[str(folder)] for folder in folders if str(folder) in owners), skill.name)
            not in allowed
        ):
            return False
    return True
