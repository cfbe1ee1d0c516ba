"""Narrow what `skills_list` and `skill_view` give the model."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from ..host.catalog import GUIDE_CATEGORY, GUIDE_DESCRIPTION, GUIDE_NAME
from .environments import Skill

# Hermes opens a plugin's skill with the names of that plugin's other skills.
_SIBLINGS = re.compile(r"\A\[Bundle context: .*?\]\n\n", re.DOTALL)


def narrowed_list(result: Mapping[str, Any], shown: frozenset[str], category: object) -> dict[str, Any]:
    skills = [skill for skill in result["skills"] if skill["name"] in shown]
    if category in (None, "", GUIDE_CATEGORY):
        skills.append({"name": GUIDE_NAME, "description": GUIDE_DESCRIPTION, "category": GUIDE_CATEGORY})
    categories = sorted({skill["category"] for skill in skills if skill.get("category")})
    kept = {key: value for key, value in result.items() if key != "message"}
    return kept | {"skills": skills, "categories": categories, "count": len(skills)}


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


def narrowed_view(result: Mapping[str, Any], allowed: frozenset[str]) -> dict[str, Any]:
    """Without the names of other skills, which Hermes adds as suggestions."""
    view = {key: value for key, value in result.items() if key != "metadata"}
    for key in ("available_skills", "related_skills"):
        if key in view:
            view[key] = [name for name in view[key] if name in allowed]
    if "content" in view and "file" not in view:
        view["content"] = _SIBLINGS.sub("", view["content"])
    return view
