"""Find the skills that Hermes can load, and narrow what `skills_list` and `skill_view` return."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..errors import LoopguardError
from . import hermes, needs
from .catalog import GUIDE_CATEGORY, GUIDE_DESCRIPTION, GUIDE_NAME

# Hermes opens a plugin's skill with the names of that plugin's other skills.
_SIBLINGS = re.compile(r"\A\[Bundle context: .*?\]\n\n", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Skill:
    """One that Hermes can load."""

    name: str
    folder: Path
    path: str = ""
    """Its folder below the skills folder, such as `devops/deploy`; empty for a plugin's skill."""

    @property
    def aliases(self) -> set[str]:
        """Every name by which `skill_view` finds it."""
        if not self.path:
            return {self.name}
        return {self.name, self.folder.name, self.path, self.path.replace("/", ":", 1)}

    @property
    def categories(self) -> set[str]:
        """Each folder that it is in, or the plugin that it comes from."""
        if not self.path:
            return {self.name.partition(":")[0]}
        return {parent.as_posix() for parent in Path(self.path).parents[:-1]}


def installed() -> list[Skill]:
    if not hermes.is_installed():
        raise LoopguardError(
            "HEV_UNAVAILABLE",
            "Hermes finds the skills, and it is not in this Python. Run `hermes dsh-loopguard hev …`.",
        )
    skills = [
        Skill(_name(file, file.stat().st_mtime_ns), file.parent, file.parent.relative_to(root).as_posix())
        for root in needs.SKILL_FOLDERS()
        for file in needs.SKILL_FILES(root, "SKILL.md")
        if file.is_file()
    ]
    needs.LOAD_PLUGINS()
    of_plugins = needs.PLUGIN_SKILLS.of(needs.PLUGIN_MANAGER())
    return skills + [Skill(name, Path(entry["path"]).parent) for name, entry in of_plugins.items()]


@lru_cache(maxsize=8192)
def _name(file: Path, modified: int) -> str:
    try:
        front_matter, _ = needs.FRONT_MATTER(file.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError):
        return file.parent.name
    return str(front_matter.get("name", file.parent.name))


def full_catalog() -> str:
    """The part of the system prompt that lists the skills."""
    return str(needs.SKILL_CATALOG())


def narrowed_list(result: Mapping[str, Any], shown: frozenset[str], category: object) -> dict[str, Any]:
    skills = [skill for skill in result["skills"] if skill["name"] in shown]
    if category in (None, "", GUIDE_CATEGORY):
        skills.append({"name": GUIDE_NAME, "description": GUIDE_DESCRIPTION, "category": GUIDE_CATEGORY})
    categories = sorted({skill["category"] for skill in skills if skill.get("category")})
    kept = {key: value for key, value in result.items() if key != "message"}
    return kept | {"skills": skills, "categories": categories, "count": len(skills)}


def narrowed_view(result: Mapping[str, Any], allowed: frozenset[str]) -> dict[str, Any]:
    """Without the names of other skills, which Hermes adds as suggestions."""
    view = {key: value for key, value in result.items() if key != "metadata"}
    for key in ("available_skills", "related_skills"):
        if key in view:
            view[key] = [name for name in view[key] if name in allowed]
    if "content" in view and "file" not in view:
        view["content"] = _SIBLINGS.sub("", view["content"])
    return view
